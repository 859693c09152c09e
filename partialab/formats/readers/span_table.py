"""A table with one span per row. It gives the text of the span's document, or only its id."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.readers import doccano
from partialab.formats.readers.sentence_table import Identity, types_in
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object, cell_in, whole_number
from partialab.formats.records.offsets import Mark
from partialab.formats.records.quotes import Quote
from partialab.formats.records.unread import Unread
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Annotation, Span
from partialab.labels.sentence import Record

_COMPARED = 20
"""How many rows are compared with the project's documents, to tell what their columns are."""


def recognises(source: Source) -> bool:
    """Whether the rows have offsets, or quote words of documents that the project has."""
    return source.once(_Columns).hold_spans


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each document, with the spans of all its rows."""
    table, columns = _Table(source), source.once(_Columns)
    if not columns.labels:
        source.notes["files whose spans have no type (if a column has it, use --label-column)"] += 1
    for error in objects.records(source, table.add):
        if error.line != table.line:  # the row is unreadable, so it could belong to any document
            source.once(Unread).add("a skipped row", "fix the row, and import the file again")
        yield error
    for rows in table.documents.values():
        for record in rows.records.values():
            located, all_found = quotes.located(rows.quotes, record.text, source)
            spans = (*rows.spans, *located)
            whole = rows.complete and all_found
            labels = (doccano.unless_empty if whole else doccano.incomplete)(spans, source)
            yield replace(record, annotations=labels)


def span_at(row: Object, edges: list[str], mark: Mark, text: str, source: Source) -> Span | None:
    """The span of ``mark``, at the offsets that a row has under ``edges``. None if it has none."""
    cells = [cell_in(row, name) for name in edges]
    if not "".join(cells).strip():
        return None
    start, end = map(whole_number, cells)
    if start is None or end is None:
        raise objects.wrong("the start and the end", "whole numbers", cells)
    (span,) = offsets.placed([mark._replace(start=start, end=end)], text, source)
    if not source.lenient and (problem := Annotation("spans", (span,)).fault(text)):
        raise BadRecord(problem)
    return span


class _Columns:
    """The role of each column. Without ``text``, ``key`` names one of the project's documents."""

    def __init__(self, source: Source) -> None:
        names, sample = objects.keys(source), objects.sampled_objects(source)
        self.hold_spans = False
        edges = [name for each in (fields.START, fields.END) if (name := fields.first(names, each))]
        counted = any(whole_number(row.get(name)) is not None for name in edges for row in sample)
        self.edges = edges if counted and len(edges) == 2 else []
        self.term = fields.first(names, fields.TERM)
        lists = doccano.span_keys(sample, names) or fields.matching(names, fields.SPANS)
        stated = objects.label_keys(source, names) if self.edges or self.term else []
        self.labels = stated or fields.matching(names, fields.CLASSES)
        if lists or "kind" in names or not (self.edges or self.term or self.labels):
            return
        self.identity = Identity(source, names)
        self.key, known = objects.known_ids(source, sample[:_COMPARED])
        pairs = [(row, text) for row, text in zip(sample, known, strict=False) if text]
        given = fields.text_names(names)
        if source.options.text_column or (given and self.edges):
            given = [objects.text_key(source, names)]
        self.text = fields.named(given, "text") or next(iter(given), None)
        if self.edges and self.term and not self.labels:
            texts = pairs or [(row, cell_in(row, self.text)) for row in sample if self.text]
            cells = [(cell_in(row, self.term).casefold(), text.casefold()) for row, text in texts]
            if cells and not any(cell and cell in text for cell, text in cells):
                self.labels, self.term = [self.term], None  # a column "entity" may hold the type
        if self.text and self._text_is_the_span(self.text, sample, pairs):
            self.text, self.term = None, self.text
        if self.text is None:
            self.hold_spans = bool(self.key and (self.edges or self.term))
        elif self.edges:
            self.hold_spans = objects.is_table(source) or bool(pairs and self.labels)
        elif self.term and pairs and not self._is_metadata(self.term, pairs[0][0], source):
            found = [cell_in(row, self.term).casefold() in text.casefold() for row, text in pairs]
            self.hold_spans = sum(found) * 2 > len(known)

    def _fills(self, name: str, sample: list[Object]) -> bool:
        """Whether a column's cells are as long as their spans, give or take another unit."""
        places = [[whole_number(row.get(edge)) or 0 for edge in self.edges] for row in sample]
        sizes = (len(cell_in(row, name)) for row in sample)
        gaps = [b - a - size for (a, b), size in zip(places, sizes, strict=True) if b]
        return sum(abs(gap) <= 1 for gap in gaps) * 2 > len(gaps)

    def _text_is_the_span(
        self, name: str, sample: list[Object], pairs: list[tuple[Object, str]]
    ) -> bool:
        cells = [(cell_in(row, name).strip(), text.strip()) for row, text in pairs]
        inside = [c for c, text in cells if c != text and c.casefold() in text.casefold()]
        if self.edges:
            beyond = any((whole_number(row.get(self.edges[0])) or 0) > 1 for row in sample)
            return bool(beyond or inside) and self._fills(name, sample)
        phrases = sum(cell[-1:] not in ".!?" for cell in inside)
        return not self.term and phrases * 2 > len(sample[:_COMPARED])

    def _is_metadata(self, name: str, row: Object, source: Source) -> bool:
        """Whether the project has this column as metadata of the row's document."""
        found = source.stored.labelled(cell_in(row, self.key), None) if source.stored else ()
        return any(name in sentences[0].metadata for sentences in found)


@dataclass
class _Rows:
    """The rows about one text. Documents with several ids may share it."""

    records: dict[object, Record] = field(default_factory=dict)
    spans: dict[Span, None] = field(default_factory=dict)
    quotes: list[Quote] = field(default_factory=list)
    complete: bool = True


class _Table:
    """Gathers the rows of each document, which need not be next to each other."""

    def __init__(self, source: Source) -> None:
        self._source, self._columns = source, source.once(_Columns)
        self._in_table = objects.is_table(source)
        self.documents: dict[object, _Rows] = {}
        self.line = 0
        """The last line whose cells could be told apart."""

    def add(self, value: Any, line: int) -> None:
        row, columns, self.line = objects.as_object(value), self._columns, line
        if columns.text:
            used = [columns.text, columns.term, *columns.labels, *columns.edges]
            record = columns.identity.record(row, objects.text_of(row, columns.text), used, line)
        else:
            name = objects.id_of(row, columns.key, in_table=self._in_table)
            record = Record(self._source.text_of(name), id=name, line=line)
        rows = self.documents.setdefault(record.text if columns.text else record.id, _Rows())
        rows.records.setdefault(record.id, record)
        # If the row is skipped or is a guess, its words are not known to be outside.
        complete, rows.complete = rows.complete, False
        if not objects.skips_labels(row, self._source, is_row=True):
            self._add_span(row, record.text, rows)
            rows.complete = complete

    def _add_span(self, row: Object, text: str, rows: _Rows) -> None:
        edges, words = self._columns.edges, cell_in(row, self._columns.term)
        labels = types_in({n: [cell_in(row, n)] for n in self._columns.labels}, self._source)
        mark = Mark(0, 0, tuple(sorted(label[0] for label in labels)), words or None)
        if span := span_at(row, edges, mark, text, self._source):
            rows.spans[span] = None
        elif words.strip() and not (edges and words.strip().upper() == "NULL"):
            rows.quotes.append(Quote(words, mark.label, whole_number(row.get("occurrence"))))
