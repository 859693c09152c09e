"""Writing a DocBin. A token is outside only if the labels say so, and otherwise missing."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import settle
from partialab.labels.tokens import Tokens, split_at, token_range
from partialab_spacy import UNTYPED, USER_DATA

if TYPE_CHECKING:
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

binary = True
suffix = ".spacy"


def write(records: Iterable[Record], stream: BinaryIO, schema: Schema) -> Counter[str]:
    """Write a Doc for each sentence, with its exact text."""
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    left_out: Counter[str] = Counter()
    docs, vocab = DocBin(attrs=["ENT_IOB", "ENT_TYPE"], store_user_data=True), Vocab()
    for record in records:
        known = record.predicted or settle(record.text, record.annotations, schema, record.tokens)
        left_out["sentences written as unknown, as their labels are inconclusive"] += bool(
            record.annotations and not known
        )
        tokens = Sentence.of(record.text, (known,) if known else (), record.tokens).tokens
        doc, places = _doc(vocab, record.text, tokens, known)
        if known:
            _tag(doc, places, known, schema, left_out)
        own = {key: getattr(record, key) for key in ("id", "document", "offset", "split")}
        own["meta"], own["held_out"] = record.all_meta, record.held_out or None
        own["predicted"] = True if record.predicted else None
        # As JSON, because msgpack cannot hold every number that meta can.
        doc.user_data[USER_DATA] = json.dumps({k: v for k, v in own.items() if v is not None})
        docs.add(doc)
    stream.write(docs.to_bytes())
    return +left_out


def _doc(vocab: Vocab, text: str, tokens: Tokens, known: Annotation | None) -> tuple[Doc, Tokens]:
    """A Doc and its tokens' offsets. As in spaCy, whitespace beyond one space is a token."""
    from spacy.tokens import Doc

    cuts = (offset for gap in (known.outside if known else ()) for offset in gap)
    places: list[tuple[int, int]] = []
    spaces: list[bool] = []
    reached = 0
    for start, end in (*split_at(tokens, cuts), (len(text), len(text))):
        if places and reached < start and text[reached] == " ":
            spaces[-1], reached = True, reached + 1
        new = [place for place in ((reached, start), (start, end)) if place[0] < place[1]]
        places += new
        spaces += [False] * len(new)
        reached = end
    return Doc(vocab, words=[text[a:b] for a, b in places], spaces=spaces), tuple(places)


def _tag(
    doc: Doc, places: Tokens, known: Annotation, schema: Schema, left_out: Counter[str]
) -> None:
    from spacy.tokens import Span as Entity

    if known.kind == "sentence" and known.labels:
        left_out["sentence labels written as unknown"] += 1
        return
    outside = set(range(len(doc))) if known.complete else set()
    outside.update(at for gap in known.outside for at in range(*token_range(places, *gap)))
    if known.unasked:
        left_out["sentences labelled before a type was added, written with no outside"] += 1
        outside.clear()
    ranges = {span: range(*token_range(places, span.start, span.end)) for span in known.spans}
    covers = Counter(at for indices in ranges.values() for at in indices)
    entities = []
    for span, indices in ranges.items():
        if reason := _why_not_entity(span, known, schema, any(covers[at] > 1 for at in indices)):
            left_out[f"spans written as unknown, as they {reason}"] += 1
        elif indices:
            left_out["labels written with their facets joined by /"] += len(span.label) > 1
            name = label_name(span.label) if span.label else UNTYPED
            entities.append(Entity(doc, indices.start, indices.stop, name))
    rest = [doc[at : at + 1] for at in outside - covers.keys()]
    doc.set_ents(entities, outside=rest, default="missing")


def _why_not_entity(span: Span, known: Annotation, schema: Schema, overlaps: bool) -> str | None:
    """Why a span cannot be an entity."""
    if known.kind == "type":
        return "have no boundaries"
    if len(span.label) < len(schema.facets):
        return "lack a type"
    return "overlap or have several labels" if overlaps else None
