"""Label Studio's JSON_MIN and CSV exports: one answer per record, with a key for each control.

These do not distinguish a control's choices from the task's data, so a key only counts as a
control if its values show that it is one, or if the user names it.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from partialab.errors import DataError
from partialab.formats.readers.label_studio_answers import AnswerReader
from partialab.formats.records import objects
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.labels.sentence import Record
from partialab.screens.names import CHOICE, KEY, SPAN, facet_name, own_name

_OWN = ("annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement")
_REGION_KEYS = {"labels", "taxonomy", "paragraphlabels", "hypertextlabels"}


def recognises(source: Source) -> bool:
    """Whether the records have the keys that Label Studio adds, or spans in its form."""
    names = {fields.plain(name) for name in objects.keys(source)}
    sample = objects.sampled_objects(source)
    if any("kind" in data and "spans" in data for data in sample):
        return False
    marked = any(_lists_regions(value) for data in sample for value in data.values())
    return marked or names >= {"annotation_id", "annotator"}


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each answer."""
    return objects.records(source, _Export(source).record)


class _Export:
    """Works out which keys hold the text, the spans and the choices, and reads the records."""

    def __init__(self, source: Source) -> None:
        self._source, self._in_table = source, objects.is_table(source)
        self._text = objects.text_key(source, objects.keys(source), "$undefined$")
        names = list(dict.fromkeys([*objects.keys(source), *(k for r in self._rows() for k in r)]))
        self._own = {fields.plain(name): name for name in names if fields.plain(name) in _OWN}
        stated = source.options.id_column is not None
        self._id = objects.id_key(source, names) if stated else fields.named(names, "id")
        free = [name for name in names if name not in (self._text, self._id, *self._own.values())]
        self._spans: list[str] = []
        self._per_task: list[str] = []
        for row in self._rows():
            self._spans += [n for n in free if n not in self._spans and _lists_regions(row.get(n))]
            self._per_task += [n for n in free if n not in self._per_task and _wrapped(row.get(n))]
        free = [name for name in free if name not in (*self._spans, *self._per_task)]
        self._per_region = self._one_for_each_span(free)
        named = [*objects.label_keys(source, names), *filter(_is_own_choice, free)]
        self._per_task += [n for n in free if n in named and n not in self._per_region]
        self._reader = self._survey()
        self._reader.check_texts(objects.sampled_objects(source), self._text)
        if self._per_task or KEY in names or source.options.ignore_labels:
            return
        if self._own and (self._reader.one_span_per_task or not self._spans):
            self._per_task = self._only_choice(free)
            self._reader = self._survey()
        elif self._reader.untyped:
            for name in (name for name in free if not fields.plain(name).endswith("id")):
                source.notes[f"files whose {name!r} is kept as meta (see --label-column)"] += 1

    def record(self, value: Any, line: int) -> Record:
        row = self._parsed(objects.as_object(value))
        text = objects.text_of(row, self._text)
        answer = self._answer(row, self._source)
        label = answer and self._reader.read(answer, row, self._text)
        used = (*self._own.values(), *self._spans, *self._per_region, *self._per_task)
        return Record(
            text,
            (label,) if label else (),
            id=objects.id_of(row, self._id, in_table=self._in_table),
            meta=objects.others(row, self._text, self._id, *used),
            line=line,
        )

    def _rows(self) -> Iterator[Object]:
        values = (item.value for item in objects.items(self._source))
        return (self._parsed(value) for value in values if isinstance(value, dict))

    def _parsed(self, row: Object) -> Object:
        if not self._in_table:
            return row
        cells = {key: objects.nested_or_plain(cell.strip()) for key, cell in row.items()}
        return {**cells, self._text: row.get(self._text)}

    def _survey(self) -> AnswerReader:
        quiet = self._source.without_notes()

        def answers() -> Iterator[tuple[str, Object]]:
            for row in self._rows():
                with suppress(BadRecord):
                    if answer := self._answer(row, quiet):
                        yield str(row.get(self._text)), answer

        return AnswerReader(answers(), self._source)

    def _one_for_each_span(self, names: list[str]) -> list[str]:
        """The keys that hold as many names as there are spans, in most records with several."""
        votes = dict.fromkeys(names, 0)
        for row in self._rows():
            count = sum(len(row[name]) for name in self._spans if _lists_regions(row.get(name)))
            for name in names if count > 1 else ():
                votes[name] += 2 if type(row.get(name)) is list and len(row[name]) == count else -1
        return [name for name in names if votes[name] > 0]

    def _only_choice(self, names: list[str]) -> list[str]:
        filled = {name for row in self._rows() for name in names if row.get(name)}
        likely = [n for n in names if n in filled and not fields.plain(n).endswith("id")]
        if len(likely) > 1:
            cause = f"this export does not say which of {fields.listed(likely)} holds the answers"
            advice = "name it with --label-column, or export the project as JSON"
            raise self._source.error(None, f"{cause}; {advice}")
        return likely

    def _answer(self, row: Object, source: Source) -> Object | None:
        """A record's answer in the form of the JSON export, or None if nobody answered."""
        regions = [(name, value) for name in self._spans for value in objects.list_of(row, name)]
        values = [objects.as_object(value, "a span") for _, value in regions]
        result = [{"from_name": name, "type": "labels", "value": value} for name, value in regions]
        for name in self._per_region:
            given = row.get(name) or []
            given = given if isinstance(given, list) else [given]
            if len(given) == len(regions):
                result += [_choices(name, *pair) for pair in zip(given, values, strict=True)]
            elif given:
                source.notes["answers whose choices cannot be paired with their spans"] += 1
        result += [_choices(name, row[name], {}) for name in self._per_task if row.get(name)]
        own = {name: row.get(key) for name, key in self._own.items()}
        user, seconds = own.get("annotator"), own.get("lead_time")
        if result or own.get("annotation_id") or user or source.options.empty_is_labelled:
            return {"completed_by": user, "lead_time": seconds, "result": result}
        return None


def _choices(control: str, cell: Any, region: Object) -> dict[str, Any]:
    chosen = cell if _wrapped(cell) else {"choices": cell}
    return {"from_name": control, "value": {**region, **chosen}}


def _is_own_choice(name: str) -> bool:
    control = own_name(name)
    return bool(facet_name(control.removeprefix(CHOICE))) or control == CHOICE + SPAN


def _wrapped(value: object) -> bool:
    return isinstance(value, dict) and "choices" in value


def _lists_regions(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    keys = first.keys() if isinstance(first, dict) else set()
    return keys >= {"start", "end"} and not keys.isdisjoint(_REGION_KEYS)
