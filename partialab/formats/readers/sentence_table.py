"""A table with one text per row, and optionally its labels or spans."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from partialab.errors import DataError
from partialab.formats.native.parser import SPLITS
from partialab.formats.readers import doccano
from partialab.formats.records import objects, offsets, unread
from partialab.formats.records.objects import Object, cell_in
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import delimited, fields
from partialab.formats.tokens import columns
from partialab.labels.annotation import Annotation
from partialab.labels.schema import UNNAMED, Label, make_label
from partialab.labels.sentence import Record

_LABELS = re.compile(r"((sentence|span)_)?labels?|types")
_NONE = ("none", "o", "[]")


def recognises(source: Source) -> bool:
    """Whether there is a header, or the user has said which column holds the text."""
    headed = source.once(delimited.layout).header is not None
    return objects.is_table(source) and (headed or source.options.text_column is not None)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each row."""
    return objects.records(source, _Table(source).record)


def types_in(cells: dict[str, list[str]], source: Source) -> list[Label]:
    """A label for each value that names a type. If there are several columns, each is a facet."""
    facets = {key: fields.plain(key) or key if len(cells) > 1 else UNNAMED for key in cells}
    names = [(key, name) for key in cells for name in cells[key] if names_type(name, source)]
    return [make_label({facets[key]: offsets.type_name(name, source)}) for key, name in names]


def names_type(value: str, source: Source) -> bool:
    """Whether a value is a type, as opposed to blank or a way of saying that there is none."""
    default = (source.options.default_label or "").casefold()
    return value.strip().casefold() not in ("", *_NONE, default)


class Identity:
    """The columns that say which text a row is about."""

    def __init__(self, source: Source, names: list[str], text: str | None = None) -> None:
        self.id, self._in_table = objects.id_key(source, names), objects.is_table(source)
        self.document = fields.first([name for name in names if name != text], fields.DOCUMENT)
        self._split = fields.named(names, "split")

    def record(self, row: Object, text: str, used: Iterable[str | None], line: int) -> Record:
        """An unlabelled record, whose metadata is what is not ``used``."""
        split = SPLITS.get(cell_in(row, self._split).strip().lower())
        return Record(
            text,
            id=objects.id_of(row, self.id, in_table=self._in_table),
            document=cell_in(row, self.document).strip() or None,
            meta=objects.others(row, *used, self.id, self.document, split and self._split),
            split=split,
            line=line,
        )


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
        self._identity = Identity(source, layout.names, self._text)
        self._term = fields.first(names, fields.TERM)
        stated = objects.label_keys(source, layout.names)
        lists = doccano.span_keys(sample, stated or names, stated=bool(stated))
        self._spans = objects.without_guesses(lists, source) or fields.matching(names, fields.SPANS)
        if len(self._spans) > 1 and not stated:
            source.notes[columns.TOGETHER.format(fields.listed(self._spans))] += 1
        classes = fields.matching(names, fields.CLASSES)
        others = [n for n in {*stated, *classes} if unread.holds_spans(source, n, self._text)]
        # Nothing says which of the classes 0 and 1 means that there is no span, if either does.
        numbered = [n for n in names if any(objects.whole_number(r.get(n)) == 0 for r in sample)]
        numbered = numbered if source.options.default_label is None else []
        usual = [name for name in fields.matching(names, _LABELS) if name not in numbered]
        self._labels = [] if self._spans else [n for n in stated or usual if n not in others]
        for name in classes:
            if name not in (*self._labels, *self._spans, *others):
                advice = "--label-column" + " and --default-label" * (name in numbered)
                advice = "" if self._spans else f" (see {advice})"
                source.notes[f"files whose {name!r} is kept as meta{advice}"] += 1
        if not (self._identity.id or self._identity.document):
            for name in fields.matching(names, fields.OTHER_ID):
                source.notes[f"files with no id, whose {name!r} is meta (see --id-column)"] += 1

    def record(self, row: Object, line: int) -> Record:
        row = objects.with_text(row, self._source)
        text = row.get(self._text, "")
        if self._spans:
            annotations = doccano.annotations_under(row, self._spans, text, self._source)
        else:
            annotations = self._sentence_labels(row)
        used = [self._text, *self._labels, *self._spans]
        return replace(self._identity.record(row, text, used, line), annotations=annotations)

    def _sentence_labels(self, row: Object) -> tuple[Annotation, ...]:
        cells = {name: cell for name in self._labels if (cell := row.get(name, "").strip())}
        if not self._labels or objects.skips_labels(row, self._source, is_row=True):
            return ()
        if not cells and not self._source.options.empty_is_labelled:
            self._source.notes[doccano.EMPTY_NOTE] += 1
            return ()
        listed: dict[str, list[str]] = {name: [] for name in self._labels}
        for name, cell in cells.items():
            values = objects.nested(cell) if cell[0] in "[{" else re.split(r"[,;|]", cell)
            if not isinstance(values, list) or any(isinstance(v, list | dict) for v in values):
                raise BadRecord(f"the cell under {name!r} must contain type names; fix it")
            listed[name] += map(str, values)
        labels = types_in(listed, self._source)
        self._source.notes["rows whose label is read as the types of the spans in them"] += 1
        # With a term column, the label belongs to that term, and other rows may add more.
        complete = self._term is None
        return (Annotation("sentence", labels=tuple(dict.fromkeys(labels)), complete=complete),)
