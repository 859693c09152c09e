"""Reading a DocBin. A token whose entity tag is missing is unknown, and not outside."""

from __future__ import annotations

import json
import shlex
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from partialab.errors import DataError, cause_of
from partialab.formats.limits import TOO_COMPRESSED, max_unpacked
from partialab.formats.records.unread import Unread
from partialab.formats.source import Source
from partialab.labels import segmenter
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import SPLITS, Part, Record
from partialab_spacy import UNTYPED, USER_DATA

if TYPE_CHECKING:
    from spacy.tokens import Doc

binary = True

_SPANCAT = "sc"
_MISSING = 0
_KEPT: dict[str, Any] = {"id": str | int, "document": str, "offset": int, "meta": object}


def recognises(source: Source) -> bool:
    """Whether the input is compressed with zlib, and starts like a DocBin."""
    if not source.start.startswith(b"\x78\x9c"):
        return False
    with source.open_bytes() as raw:
        try:
            start = zlib.decompressobj().decompress(raw.read(4096), 64)
        except zlib.error:
            start = b""
    return source.suffix == ".spacy" or (b"\xa7version" in start and b"\xa5attrs" in start)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each Doc, whose number is used as its line in messages."""
    groups = _groups(source)
    for number, doc in enumerate(_docs(source), start=1):
        try:
            yield _record(doc, number, groups, source)
        except (ValueError, KeyError, TypeError) as error:
            yield source.error(number, f"this Doc is damaged ({cause_of(error):.100}); recreate it")


def _groups(source: Source) -> Sequence[str]:
    """The span groups that are read in place of the entities. Any others with spans are named."""
    found: dict[str, set[tuple[int, int, int]]] = {}
    entities = set()
    for number, doc in enumerate(_docs(source)):
        entities |= {(number, span.start, span.end) for span in doc.ents}
        for key, group in doc.spans.items():
            found.setdefault(key, set()).update((number, span.start, span.end) for span in group)
    stated = source.options.label_columns
    if absent := sorted({*stated} - found.keys()):
        cause = f"no Doc has the span group {absent[0]!r}"
        raise source.error(None, f"{cause}; the groups are {sorted(found) or 'none'}")
    filled = [key for key in found if found[key]]
    usual = filled if len(filled) == 1 else [key for key in found if key == _SPANCAT]
    chosen = stated or ([] if entities else usual)
    covered = set().union(*(found[key] for key in chosen)) if chosen else entities
    for key in (key for key in filled if not found[key] <= covered):
        advice = f"read them with --label-column {shlex.quote(key)}"
        source.once(Unread).add(f"the span group {key!r}", advice, lacking=not stated)
    return chosen


def _docs(source: Source) -> Iterator[Doc]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    with source.open_bytes() as raw:
        packed = raw.read()
    try:
        _check_size(packed, source)
        yield from DocBin().from_bytes(packed).get_docs(Vocab())
    except DataError:
        raise
    except Exception as error:  # zlib, msgpack, NumPy and spaCy each have their own
        cause = f"this is not a DocBin, or is damaged ({cause_of(error):.100}); copy it again"
        raise source.error(None, cause) from error


def _check_size(packed: bytes, source: Source) -> None:
    limit, unpacker = max_unpacked(len(packed)), zlib.decompressobj()
    if len(unpacker.decompress(packed, limit + 1)) > limit:
        raise source.error(None, f"{TOO_COMPRESSED}; if you trust it, split it into several files")
    if not unpacker.eof:
        raise zlib.error("it ends too soon")
    if unpacker.unused_data.strip():
        raise source.error(None, "more data follows the DocBin; import each file separately")


def _record(doc: Doc, number: int, groups: Sequence[str], source: Source) -> Record:
    text, own = doc.text, json.loads(doc.user_data.get(USER_DATA, "{}"))
    if not isinstance(own, dict):
        raise ValueError(f"user_data[{USER_DATA!r}] is not an object")
    tokens = tuple(_offsets(token) for token in doc if token.text.strip())
    annotation = _annotation(doc, groups)
    if annotation and own.get("predicted") and not source.options.keep_predicted:
        source.notes["sentences whose predicted labels were left out"] += 1
        annotation = None
    source.notes["Docs whose cats were left out"] += bool(doc.cats)
    record = Record(
        text,
        (annotation,) if annotation else (),
        tokens=tokens or None,
        line=number,
        split=own["split"] if own.get("split") in SPLITS else None,
        **{
            key: own[key]
            for key, kind in _KEPT.items()
            if key in own and isinstance(own[key], kind)
        },
    )
    if source.options.sentences == "auto" and len(text) > segmenter.LONG:
        parts = tuple(Part(*place) for place in segmenter.sentences(text, tokens))
        return replace(record, parts=parts if len(parts) > 1 else ())
    return record


def _offsets(token: Any) -> tuple[int, int]:
    start = token.idx + len(token.text) - len(token.text.lstrip())
    return start, start + len(token.text.strip())


def _annotation(doc: Doc, groups: Sequence[str]) -> Annotation | None:
    words = [token for token in doc if token.text.strip()]
    keys = [key for key in groups if key in doc.spans]
    if not (keys if groups else any(token.ent_iob != _MISSING for token in words)):
        return None
    found = [span for key in keys for span in doc.spans[key]] if groups else doc.ents
    spans = tuple(
        dict.fromkeys(
            Span(
                s.start_char,
                s.end_char,
                make_label(None if s.label_ in ("", UNTYPED) else s.label_),
            )
            for s in found
        )
    )
    if groups or all(token.ent_iob != _MISSING for token in words):
        untyped = spans and not any(span.label for span in spans)
        return Annotation("segmentation" if untyped else "full", spans)
    # A blocked token is tagged B with no type, and is outside too.
    runs = groupby(words, key=lambda token: token.ent_iob != _MISSING and not token.ent_type)
    places = [[_offsets(token) for token in run] for is_outside, run in runs if is_outside]
    return Annotation("spans", spans, tuple((run[0][0], run[-1][1]) for run in places))
