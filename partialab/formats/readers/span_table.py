"""A table with one span per row. It gives the text of the span's document, or only its id."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.native import edits
from partialab.formats.native.parser import PREDICTED_NOTE, SPLITS
from partialab.formats.readers import doccano, span_edits
from partialab.formats.readers.sentence_table import types_in
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object, whole_number
from partialab.formats.records.offsets import Mark
from partialab.formats.records.quotes import Quote
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.formats.tables.output import unescape_formula
from partialab.formats.writers import spans as export
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import UNNAMED, Label
from partialab.labels.sentence import Record


def recognises(source: Source) -> bool:
    """Whether the rows have offsets, or quote words of documents that the project has."""
    return source.once(_Columns).hold_spans


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each document, with the spans of all its rows."""
    table = _Table(source)
    for error in objects.records(source, table.add):
        yield error
    for rows in table.documents.values():
        for record in rows.records.values():
            try:
                yield table.labelled(record, rows)
            except BadRecord as error:
                yield source.error(record.line, f"{error} (id {record.id})")


class _Columns:
    """The role of each column. Without ``text``, the project has the documents."""

    def __init__(self, source: Source) -> None:
        names, sample = objects.keys(source), objects.sampled_objects(source)
        self.hold_spans = False
        edges = [fields.matching(names, each)[:1] for each in (fields.START, fields.END)]
        numbers = (whole_number(row.get(name)) for edge in edges for name in edge for row in sample)
        counted = all(edges) and any(number is not None for number in numbers)
        self.edges = [edge[0] for edge in edges] if counted else []
        self.term = next(iter(fields.matching(names, fields.TERM)), None)
        stated = objects.label_keys(source, names) if self.edges or self.term else []
        self.labels = stated or fields.matching(names, fields.CLASSES)
        lists = doccano.span_keys(sample, names) or fields.matching(names, fields.SPANS)
        if lists or "kind" in names or not (self.edges or self.term or self.labels):
            return
        self.id = objects.id_key(source, names)
        self.document = next(iter(fields.matching(names, fields.DOCUMENT)), None)
        self.split = fields.named(names, "split")
        sources = {row.get("source") for row in sample if isinstance(row.get("source"), str)}
        self.is_export = bool(self.edges and sources) and sources <= {*export.SOURCES, ""}
        if self.is_export and not stated:
            facets = names[: names.index("source")] + [UNNAMED] * (UNNAMED in names)
            self.labels = [n for n in dict.fromkeys(facets) if n not in export.OWN_COLUMNS]
        given = fields.text_names(names) or source.options.text_column
        self.text = objects.text_key(source, names) if given and self.edges else None
        if given and not self.edges:
            self.text = fields.named(names, source.options.text_column or "text") or given[0]
        pairs = [(row, self._stored(row, source)) for row in sample[:20]]
        known = [(row, text) for row, text in pairs if text is not None]
        if self.text and self._text_is_the_span(sample, known):
            self.text, self.term = None, self.text
        if self.text is None:
            named = bool(self.id or self.document)
            self.hold_spans = (
                named and bool(self.edges or self.term) and not (given and not self.term)
            )
        elif self.edges:
            self.hold_spans = objects.is_table(source) or bool(known and self.labels)
        elif self.term:
            found = [str(row.get(self.term)).casefold() in text.casefold() for row, text in known]
            self.hold_spans = sum(found) * 2 > len(pairs)

    def name_in(self, row: Object, source: Source) -> str | int | None:
        """The id of a row's document."""
        key = self.id or self.document
        if key and self.is_export and isinstance(row.get(key), str):
            row = {key: unescape_formula(row[key])}
        return objects.id_of(row, key, in_table=objects.is_table(source))

    def _stored(self, row: Object, source: Source) -> str | None:
        try:
            return source.text_of(self.name_in(row, source))
        except BadRecord:
            return None

    def _text_is_the_span(self, sample: list[Object], known: list[tuple[Object, str]]) -> bool:
        if self.edges:
            places = [[whole_number(row.get(name)) or 0 for name in self.edges] for row in sample]
            sizes = (len(unescape_formula(str(row.get(self.text or "")))) for row in sample)
            # An offset may be in another unit, so it need not match exactly.
            alike = [abs(b - a - size) <= 1 for (a, b), size in zip(places, sizes, strict=True)]
            beyond = any(start > 1 for start, _ in places) or self.is_export
            return beyond and sum(alike) * 2 > len(alike)
        cells = [(str(row.get(self.text or "")).strip(), text.strip()) for row, text in known]
        phrases = [
            cell != text and cell.casefold() in text.casefold() and cell[-1:] not in ".!?"
            for cell, text in cells
        ]
        return not self.term and sum(phrases) * 2 > len(sample[:20])


@dataclass
class _Rows:
    """The rows about one text. Documents with several ids may share it."""

    records: dict[object, Record] = field(default_factory=dict)
    spans: list[tuple[Span, str]] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    checksum: str | None = None
    complete: bool = True


class _Table:
    """Gathers the rows of each document, which need not be next to each other."""

    def __init__(self, source: Source) -> None:
        self._source, self._columns = source, source.once(_Columns)
        self.documents: dict[object, _Rows] = {}

    def add(self, value: Any, line: int) -> None:
        row, source, columns = objects.as_object(value), self._source, self._columns
        name = columns.name_in(row, source)
        if columns.text:
            record = self._with_text(row, columns.text, line)
        else:
            record = Record(source.text_of(name), id=name, line=line)
        by_text = columns.text and not columns.is_export
        rows = self.documents.setdefault(record.text if by_text else (name, record.text), _Rows())
        rows.records.setdefault(record.id, record)
        rows.checksum = rows.checksum or row.get(edits.KEY) or None
        try:
            self._add_span(row, record.text, rows)
        except BadRecord:
            rows.complete = False  # if the row is skipped, its words are not known to be outside
            raise

    def labelled(self, record: Record, rows: _Rows) -> Record:
        """One of the records of ``rows``, with their spans."""
        source = self._source
        located, all_found = quotes.located(rows.quotes, record.text, source)
        if self._columns.is_export:
            found = [*dict.fromkeys(rows.spans), *((span, export.HUMAN) for span in located)]
            return span_edits.with_edits(record, found, rows.checksum, source)
        spans = tuple(dict.fromkeys(span for span, _ in rows.spans))
        if rows.complete and all_found:
            return replace(record, annotations=doccano.unless_empty(spans + located, source))
        return replace(record, annotations=doccano.partial(spans + located))

    def _with_text(self, row: Object, key: str, line: int) -> Record:
        columns = self._columns
        split = SPLITS.get(str(row.get(columns.split or "", "")).strip().lower())
        used = [key, columns.id, columns.document, columns.term, *columns.labels, *columns.edges]
        meta = objects.others(row, *used, columns.split if split else None)
        return Record(
            objects.text_of(row, key),
            id=objects.id_of(row, columns.id, in_table=objects.is_table(self._source)),
            document=str(row.get(columns.document or "", "")).strip() or None,
            meta=None if columns.is_export else meta,
            split=split,
            line=line,
        )

    def _add_span(self, row: Object, text: str, rows: _Rows) -> None:
        source, columns = self._source, self._columns
        origin = row.get("source") or export.HUMAN if columns.is_export else export.HUMAN
        if origin == export.MODEL:
            if not source.options.keep_predicted:
                source.notes[PREDICTED_NOTE] += 1
                return
            origin = export.HUMAN
        words = _cell(row, columns.term)
        words = unescape_formula(words) if columns.is_export else words
        cells = [_cell(row, name) for name in columns.edges]
        if not "".join(cells).strip():
            if words.strip() and not (columns.edges and words.strip().upper() == "NULL"):
                number = whole_number(row.get("occurrence"))
                rows.quotes.append(Quote(words, self._label(row), number))
            return
        start, end = map(whole_number, cells)
        if start is None or end is None:
            raise objects.wrong("the start and the end", "whole numbers", cells)
        (span,) = offsets.placed([Mark(start, end, self._label(row), words or None)], text, source)
        if problem := Annotation("spans", (span,)).fault(text):
            raise BadRecord(problem)
        rows.spans.append((span, origin))

    def _label(self, row: Object) -> Label:
        names, pairs = self._columns.labels, []
        for name in names:
            cell = _cell(row, name)
            if not self._columns.is_export:
                facet = fields.plain(name) or name if len(names) > 1 else UNNAMED
                pairs += [label[0] for label in types_in([cell], facet, self._source)]
            elif cell.strip():
                renamed = name.removesuffix("_type") in export.OWN_COLUMNS
                facet = name.removesuffix("_type") if renamed else name
                pairs.append((facet, offsets.type_name(unescape_formula(cell), self._source)))
        return tuple(sorted(pairs))


def _cell(row: Object, name: str | None) -> str:
    value = row.get(name or "")
    return "" if value is None else str(value)
