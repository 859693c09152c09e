"""Spans that count tokens and not characters, as in the data of GLiNER and SpERT."""

from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

from partialab.formats.native.parser import tokens_of
from partialab.formats.readers import doccano
from partialab.formats.records import objects, offsets
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Annotation, Span
from partialab.labels.tokens import Tokens


def flat(data: objects.Object, key: str) -> list[Any]:
    """A list of tokens or spans. DyGIE has one for each sentence, and counts through them all."""
    items = objects.list_of(data, key)
    inner = {"sentences": str, "ner": list}.get(key)
    is_nested = inner and all(type(row) is list and {*map(type, row)} <= {inner} for row in items)
    return [*chain(*items)] if is_nested else items


def key_of(source: Source, tokens: str) -> str | None:
    """The key of such spans. Beside a text, they must fit its tokens and not its characters."""
    sample, names = objects.sampled_objects(source), objects.keys(source)
    keys = doccano.span_keys(sample, objects.label_keys(source, names) or names)
    text = min(fields.text_names([name for name in names if name != tokens]), default=None)
    for key in keys or {"ner"}.intersection(names):
        beyond, between = [], []
        for data in sample:
            words, marks = _marked(data, tokens, key, source)
            edges = {*chain(*tokens_of(list(words), objects.cell_in(data, text)) or ())}
            beyond += [mark.end > len(words) for mark in marks]
            between += [m.start == m.end or not {m.start, m.end} <= edges for m in marks]
        if any(between) and sum(beyond) * 2 <= (0 if text else len(beyond)):
            return key
    return None


def is_inclusive(source: Source, tokens: str, key: str) -> bool:
    """Whether the end of a span is its last token, by the spans or else by the tool's keys."""
    if source.options.offsets:
        return source.options.offsets.endswith("inclusive")
    records = (item.value for item in objects.items(source) if isinstance(item.value, dict))
    marked = (_marked(data, tokens, key, source) for data in records)
    # A span of one token fits only an inclusive end, and one that ends its sentence only the other.
    votes = [_fits(m, words, 1) - _fits(m, words, 0) for words, marks in marked for m in marks]
    found = sum(votes) * 20 > len(votes) or (sum(votes) >= 0 and tokens == "tokenized_text")
    if not found and sum(votes) >= 0 and not {"entities", "relations"} <= {*objects.keys(source)}:
        raise source.error(
            None,
            "the spans count tokens, and nothing shows where they end; use --offsets inclusive "
            "if the end is a span's last token, or --offsets code-points if it is the next one",
        )
    end = "an inclusive" if found else "an exclusive"
    source.notes[f"files whose spans count tokens, read with {end} end (see --offsets)"] += 1
    return found


def annotations(
    data: objects.Object, key: str, words: list[str], tokens: Tokens, extra: int, source: Source
) -> tuple[Annotation, ...]:
    """The spans under ``key``, with ``extra`` added to each end. Blank words have no ``tokens``."""
    before, spans = list(accumulate((bool(word.strip()) for word in words), initial=0)), []
    for mark in offsets.marks_of(flat(data, key), source):
        if not _fits(mark._replace(text=None), words, extra):
            cause = f"the span {mark.start}-{mark.end} does not fit the {len(words)} tokens"
            raise BadRecord(f"{cause}; fix its indices, which count tokens from 0")
        covered = tokens[before[mark.start] : before[mark.end + extra]]
        spans.append(Span(covered[0][0], covered[-1][1], mark.label))
    return doccano.unless_empty(tuple(spans), source)


def _marked(
    data: objects.Object, tokens: str, key: str, source: Source
) -> tuple[list[str], list[offsets.Mark]]:
    with suppress(BadRecord):
        words, spans = (flat(data, each) for each in (tokens, key))
        return [*map(str, words)], offsets.marks_of(spans, source.without_notes())
    return [], []


def _fits(mark: offsets.Mark, words: list[str], extra: int) -> bool:
    covered = "".join("".join(words[mark.start : mark.end + extra]).split())
    quoted = mark.text is None or "".join(mark.text.split()).casefold() == covered.casefold()
    return bool(covered) and quoted and mark.start >= 0 and 0 < mark.end + extra <= len(words)
