"""Label Studio's JSON export, and pages of its API. Skips and drafts are not labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from partialab.errors import DataError
from partialab.formats.records import objects
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.studio_answers import Answer, Controls, Region, mark_of, source_of, values_of
from partialab.formats.tables import fields
from partialab.labels.sentence import Record

_CHOICES = ("choices", "taxonomy")


def recognises(source: Source) -> bool:
    """Whether most of the first records are tasks, with their text under ``data``."""
    sample = objects.sampled_objects(source)
    tasks = [each for each in sample if isinstance(each.get("data"), dict) and "text" not in each]
    return not objects.is_table(source) and len(tasks) * 2 > len(sample)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each task, with an annotation for each answer."""
    sample = [each["data"] for each in objects.sampled_objects(source) if "data" in each]
    names = list(dict.fromkeys(key for data in sample if isinstance(data, dict) for key in data))
    text_key = objects.text_key(source, names, "$undefined$", *(names if len(names) == 1 else ()))
    stated = source.options.id_column is not None
    id_key = objects.id_key(source, names) if stated else fields.named(names, "id")

    def all_answers() -> Iterator[tuple[str, Answer]]:
        for _, task, _ in objects.items(source):
            with suppress(BadRecord):
                if isinstance(task, dict):
                    text = objects.text_of(_data(task), text_key)
                    yield from ((text, answer) for answer in _answers(task, quiet))

    quiet = source.without_notes()
    controls = Controls(all_answers(), source)

    def record(value: Any, line: int) -> Record:
        task = objects.as_object(value, "a task")
        data = _data(task)
        text = objects.text_of(data, text_key)
        said = (controls.annotation(answer, text, data) for answer in _answers(task, source))
        return Record(
            text,
            tuple(filter(None, said)),
            id=objects.id_of(data, id_key) if id_key in data else objects.id_of(task, "id"),
            meta=objects.others(data, text_key, id_key),
            line=line,
        )

    return objects.records(source, record)


def _data(task: Object) -> Object:
    return objects.as_object(task.get("data"), 'the "data" of a task')


def _answers(task: Object, source: Source) -> list[Answer]:
    given = objects.list_of(task, "annotations") or objects.list_of(task, "completions")
    made = [objects.as_object(each, "an annotation") for each in given]
    kept = [each for each in made if not (each.get("was_cancelled") or each.get("skipped"))]
    if len(kept) < len(made):
        source.notes["skips left out"] += len(made) - len(kept)
    predicted = [each for each in objects.list_of(task, "predictions") if isinstance(each, dict)]
    if not kept and predicted and source.options.keep_predicted:
        kept = [predicted[-1]]
    elif not kept and (predicted or task.get("drafts")):
        source.notes["tasks with only a draft or a prediction, read unlabelled"] += 1
    return [_answer(each, source) for each in kept]


def _answer(given: Object, source: Source) -> Answer:
    answer = source_of(given.get("completed_by"), given.get("lead_time"))
    for item in objects.list_of(given, "result"):
        entry = objects.as_object(item, "a result")
        value = objects.as_object(entry.get("value") or {}, 'the "value" of a result')
        control = str(entry.get("from_name") or "label")
        chosen = [value[key] for key in _CHOICES if key in value]
        choices = {control: values_of(chosen[0], control, source)} if chosen else {}
        if "start" in value and (chosen or entry.get("type") in ("labels", None)):
            labels = (
                {} if chosen else {control: values_of(value.get("labels", []), control, source)}
            )
            locked = entry.get("readonly") is True
            answer.regions.append(Region(mark_of(value), labels, choices, locked))
        elif chosen:
            answer.choices.update(choices)
        elif str(entry.get("type")).endswith("labels"):
            raise BadRecord(
                f"{entry['type']!r} marks no plain text; label it with <Labels> on <Text>"
            )
        else:
            source.notes["relations, comments and other results left out"] += 1
    return answer
