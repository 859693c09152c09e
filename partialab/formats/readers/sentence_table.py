"""A table with one sentence per row, and optionally its labels or spans."""

import re
from collections.abc import Iterator
from dataclasses import replace

from partialab.errors import DataError
from partialab.formats.native.parser import SPLITS
from partialab.formats.readers import doccano
from partialab.formats.records import objects, offsets
from partialab.formats.records.objects import Object
from partialab.formats.records.offsets import Mark
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import delimited, fields
from partialab.labels.annotation import Annotation
from partialab.labels.schema import UNNAMED, Label, make_label
from partialab.labels.sentence import Record

_LABELS = re.compile(r"((sentence|span)_)?labels?|types")
_CLASSES = re.compile(r"(\w+_)?(labels?|tags?|type|class|category|sentiment|polarity)")
_SPANS = re.compile(r"spans|entities|ents")
_START = re.compile(r"((span|char)_)?(start|begin|from)(_(offset|char|index))?")
_END = re.compile(r"((span|char)_)?(end|to)(_(offset|char|index))?")
_TERM = re.compile(r"(aspect_)?term|aspect|target|entity|mention|span(_text)?")
_NONE = ("none", "o")


def recognises(source: Source) -> bool:
    """Whether there is a header, or the user has said which column holds the text."""
    headed = source.once(delimited.layout).header is not None
    return objects.is_table(source) and (headed or source.options.text_column is not None)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each row. If each row is a span, rows with the same text are merged."""
    table = _Table(source)
    found = objects.records(source, table.record)
    return _merged(found) if table.edges else found


def _merged(found: Iterator[Record | DataError]) -> Iterator[Record | DataError]:
    """Merge the records that have the same text, and combine their spans."""
    texts: dict[str, Record] = {}
    for record in found:
        if isinstance(record, DataError):
            yield record
            continue
        first = texts.setdefault(record.text, record)
        spans = tuple(s for r in (first, record) for each in r.annotations for s in each.spans)
        if spans and first is not record:
            texts[record.text] = replace(first, annotations=doccano.complete(spans))
    yield from texts.values()


class _Table:
    """The role of each column."""

    def __init__(self, source: Source) -> None:
        self._source = source
        layout = source.once(delimited.layout)
        names, sample = layout.names, objects.sampled_objects(source)
        if layout.header is None and source.options.text_column is None and len(names) > 1:
            raise source.error(
                None,
                f"the text column is unknown (the table has {len(names)} columns and starts "
                f"{fields.listed(layout.sample[0])}); set --text-column to its heading or its "
                "number, or if each line is a sentence, use --format text",
            )
        alone = layout.header is None and len(names) == 1
        self._text = names[0] if alone else objects.text_key(source, names)
        names = [name for name in names if name != self._text]
        self._id = objects.id_key(source, layout.names)
        self._document = next(iter(fields.matching(names, fields.DOCUMENT)), None)
        self._split = fields.named(names, "split")
        self._term = next(iter(fields.matching(names, _TERM)), None)
        stated = objects.label_keys(source, layout.names)
        self._spans = doccano.span_keys(sample, stated or names) or fields.matching(names, _SPANS)
        edges = [fields.matching(names, pattern)[:1] for pattern in (_START, _END)]
        numbers = [str(row.get(name, "")) for edge in edges for name in edge for row in sample]
        counted = all(edges) and any(_whole(number) is not None for number in numbers)
        self.edges = [edge[0] for edge in edges] if counted else []
        usual = fields.matching(names, _CLASSES if self.edges else _LABELS)
        if not self.edges and source.options.default_label is None:
            # Nothing says which of the classes 0 and 1 means that there is no span, if either does.
            usual = [n for n in usual if not any(_whole(str(row.get(n))) == 0 for row in sample)]
        self._labels = [] if self._spans else stated or usual
        for name in fields.matching(names, _CLASSES):
            if name not in (*self._labels, *self._spans):
                source.notes[f"files whose {name!r} is kept as meta (see --label-column)"] += 1

    def record(self, row: Object, line: int) -> Record:
        text = row.get(self._text, "")
        used = [self._text, self._id, self._document, *self._labels, *self._spans, *self.edges]
        if self._spans:
            annotations = doccano.annotations_under(row, self._spans, text, self._source)
        elif self.edges:
            annotations = self._span(row, text)
            used.append(self._term)
        else:
            annotations, text = self._sentence_labels(row), text.strip()
        split = SPLITS.get(row.get(self._split or "", "").strip().lower())
        return Record(
            text,
            annotations,
            id=objects.id_of(row, self._id, in_table=True),
            document=row.get(self._document or "", "").strip() or None,
            meta=objects.others(row, *used, self._split if split else None),
            split=split,
            line=line,
        )

    def _span(self, row: Object, text: str) -> tuple[Annotation, ...]:
        cells = [row.get(name, "") for name in self.edges]
        if not "".join(cells).strip():
            return doccano.unless_empty((), self._source)
        start, end = map(_whole, cells)
        if start is None or end is None:
            raise objects.wrong("the start and the end", "whole numbers", cells)
        named = (label for name in self._labels for label in self._types(name, [row.get(name, "")]))
        label = tuple(sorted(pair for each in named for pair in each))
        mark = Mark(start, end, label, row.get(self._term or "") or None)
        return doccano.complete(offsets.placed([mark], text, self._source))

    def _sentence_labels(self, row: Object) -> tuple[Annotation, ...]:
        cells = {name: cell for name in self._labels if (cell := row.get(name, "").strip())}
        if not cells:
            if not self._labels:
                return ()
            if not self._source.options.empty_is_labelled:
                self._source.notes[doccano.EMPTY_NOTE] += 1
                return ()
        labels: list[Label] = []
        for name, cell in cells.items():
            values = objects.nested(cell) if cell[0] == "[" else re.split(r"[,;|]", cell)
            if not isinstance(values, list) or any(isinstance(v, list | dict) for v in values):
                raise BadRecord(f"the cell under {name!r} must contain type names; fix it")
            labels += self._types(name, [str(value) for value in values])
        self._source.notes["rows whose label is read as the types of the spans in them"] += 1
        # With a term column, the label belongs to that term, and other rows may add more.
        complete = self._term is None
        return (Annotation("sentence", labels=tuple(dict.fromkeys(labels)), complete=complete),)

    def _types(self, column: str, values: list[str]) -> list[Label]:
        none = ("", *_NONE, (self._source.options.default_label or "").casefold())
        facet = fields.plain(column) or column if len(self._labels) > 1 else UNNAMED
        names = [value for value in values if value.strip().casefold() not in none]
        return [make_label({facet: offsets.type_name(name, self._source)}) for name in names]


def _whole(cell: str) -> int | None:
    """The whole number in a cell, however a spreadsheet has formatted it."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() else None
