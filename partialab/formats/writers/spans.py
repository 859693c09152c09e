"""CSV with one span per row, which joins to the user's own table by the document's id."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from partialab.formats.native import edits
from partialab.formats.notes import Written
from partialab.formats.tables.output import Row, cell_of, column_for, write_table
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Record
from partialab.labels.settle import gap_in, settle, stated_spans, undisputed

SOURCES = HUMAN, CONFLICT, TYPE_ONLY, MODEL = "human", "conflict", "type-only", "model"
_BEFORE = ("id", "start", "end", "text")
_AFTER = ("source", "score", "split", "held_out", edits.KEY)
OWN_COLUMNS = (*_BEFORE, *_AFTER, "span", "document", "row")
_INCOMPLETE = "documents not fully labelled, which may have more spans than their rows"


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every span, with offsets into its whole document."""
    notes: Counter[str] = Counter()

    def cells() -> Iterator[Row]:
        for _, _, values, more in rows(records, schema, notes):
            notes[Written("span")] += 1
            yield [cell_of(value) for value in values], more

    notes[Written("span")] = 0
    notes.update(write_table(stream, columns(schema), cells()))
    return notes


def columns(schema: Schema) -> list[str]:
    """The columns that every table has."""
    return [*_BEFORE, *map(facet_column, schema.names or (UNNAMED,)), *_AFTER]


def facet_column(facet: str) -> str:
    """The heading of a facet's types."""
    return f"{facet}_type" if facet in OWN_COLUMNS else facet


def rows(
    records: Iterable[Record], schema: Schema, notes: Counter[str]
) -> Iterator[tuple[int, str, list[Any], dict[str, Any]]]:
    """For each span: its document's number and text, its ``columns``, and any further ones."""
    facets, taken = schema.names or (UNNAMED,), {*OWN_COLUMNS, *map(str.lower, columns(schema))}
    for number, group in enumerate(documents.grouped(records)):
        first = group[0]
        found, whole = sourced(group, schema)
        if not whole:
            notes[_INCOMPLETE] += 1
        if not found:
            continue
        text, base = documents.text_of(group)
        name = None if documents.is_default_name(first.document) else first.document
        key = name if first.id is None else first.id
        more: dict[str, Any] = {"row": number} if first.id is None else {}
        more |= {"document": name} if name is not None else {}
        more |= {column_for(k, taken): value for k, value in first.metadata.items()}
        stored = first.edited is not None and documents.is_whole(group)
        checksum = f"c{text_checksum(group)}{checksum_of(found)}" if stored else ""
        held_out = [(start_of(r), start_of(r) + len(r.text)) for r in group if r.held_out]
        for span, source in found:
            start, end = span.start, span.end
            types = map(dict(span.label).get, facets)
            score = span.score if source == MODEL else None
            held = any(a <= start < b for a, b in held_out)
            known = [source, score, first.split or "pool", held]
            known.append((checksum + guess_checksum(span) * (source == MODEL)) if stored else None)
            words = text[start - base : end - base]
            yield number, text, [key, start, end, words, *types, *known], more


def sourced(group: Sequence[Record], schema: Schema) -> tuple[list[tuple[Span, str]], bool]:
    """A document's spans in order, each with one of ``SOURCES``, and whether that is all."""
    by_source: dict[str, list[Span]] = defaultdict(list)
    whole = True
    for record in group:
        settled = settle(record.text, record.annotations, schema, record.tokens)
        whole &= not gap_in(record.predicted or settled, record, schema)
        start = start_of(record)
        for s, source in _sentence_spans(record, settled, schema):
            by_source[source].append(Span(s.start + start, s.end + start, s.label, s.score))
    found = [
        (span, source)
        for source, spans in by_source.items()
        for span in documents.rejoined(Annotation("full", tuple(spans)), group).spans
    ]
    return sorted(found, key=lambda each: (each[0].start, each[0].end)), whole


def text_checksum(group: Sequence[Record]) -> str:
    """The start of a row's checksum, which tells apart the documents that share an id."""
    first = group[0]
    return (first.piece.whole if first.piece else documents.fingerprint(first.text))[: edits.WIDTH]


def checksum_of(found: Sequence[tuple[Span, str]]) -> str:
    """Its middle, which changes with the document's labelled spans."""
    spans = ([span for span, source in found if source == each] for each in (HUMAN, CONFLICT))
    return edits.checksum([edits.span_values(each) for each in spans])


def guess_checksum(span: Span) -> str:
    """Its end, if the row is a prediction. It shows whether someone has corrected the row."""
    return edits.checksum(edits.span_values([span]))


def start_of(record: Record) -> int:
    """Where a sentence starts in the text that it was split from."""
    return record.piece.start if record.piece else 0


def _sentence_spans(
    record: Record, settled: Annotation | None, schema: Schema
) -> Iterable[tuple[Span, str]]:
    if record.predicted:
        known = stated_spans(settled)
        return ((span, HUMAN if span in known else MODEL) for span in record.predicted.spans)
    if settled:
        return ((span, TYPE_ONLY if settled.kind == "type" else HUMAN) for span in settled.spans)
    agreed = undisputed(record.text, record.annotations, schema, record.tokens)
    spans = (s for each in record.annotations if each.kind != "type" for s in each.spans)
    return ((span, HUMAN if span in agreed else CONFLICT) for span in dict.fromkeys(spans))
