"""Label Studio's JSON export, and pages of its API. Skips and drafts are not labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.readers.label_studio_answers import AnswerReader
from partialab.formats.records import objects
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.labels.sentence import Record
from partialab.screens.names import KEY
from partialab.screens.results import outdated, raw_answer


def recognises(source: Source) -> bool:
    """Whether most of the first records are tasks, with their text under ``data``."""
    sample = objects.sampled_objects(source)
    tasks = [each for each in sample if isinstance(each.get("data"), dict) and "text" not in each]
    return not objects.is_table(source) and len(tasks) * 2 > len(sample)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each task, with an annotation for each answer."""
    sample = [t["data"] for t in objects.sampled_objects(source) if type(t.get("data")) is dict]
    names = list(dict.fromkeys(key for data in sample for key in data))
    text_key = objects.text_key(source, names, "$undefined$", *(names if len(names) == 1 else ()))
    stated = source.options.id_column is not None
    id_key = objects.id_key(source, names) if stated else fields.named(names, "id")

    def all_answers() -> Iterator[tuple[str, Object]]:
        for _, task, _ in objects.items(source):
            with suppress(BadRecord):
                if isinstance(task, dict):
                    text = objects.text_of(_data(task), text_key)
                    yield from ((text, answer) for answer in _answers(task, quiet))

    quiet = source.without_notes()
    reader = AnswerReader(all_answers(), source)
    reader.check_texts(sample, text_key)

    def record(value: Any, line: int) -> Record:
        task = objects.as_object(value, "a task")
        data = _data(task)
        text = objects.text_of(data, text_key)
        labels = (reader.read(answer, data, text_key) for answer in _answers(task, source))
        # Only partialab's own export has this key, and its split and document are not metadata.
        marker = objects.held_out_key(data)
        native = {key: data[key] for key in ("document", "split") if marker and key in data}
        return replace(
            parse_record({"text": text, **native}, line, source),
            annotations=tuple(filter(None, labels)),
            id=objects.id_of(data, id_key) if id_key in data else objects.id_of(task, "id"),
            meta=objects.others(data, text_key, id_key, marker, *native),
        )

    return objects.records(source, record)


def _data(task: Object) -> Object:
    return objects.as_object(task.get("data"), 'the "data" of a task')


def _answers(task: Object, source: Source) -> list[Object]:
    given = objects.list_of(task, "annotations") or objects.list_of(task, "completions")
    made = [objects.as_object(each, "an annotation") for each in given]
    kept = [each for each in made if not raw_answer(each).skipped]
    if len(kept) < len(made):
        source.notes["skips left out"] += len(made) - len(kept)
    if len(kept) > 1 and KEY in _data(task):
        raws = [raw_answer(each) for each in kept]
        if old := outdated(raws):
            source.notes["answers left out, as their annotator answered again"] += len(old)
            kept = [each for each, raw in zip(kept, raws, strict=True) if raw not in old]
    predicted = [each for each in objects.list_of(task, "predictions") if isinstance(each, dict)]
    if not kept and predicted and source.options.keep_predicted:
        kept = [predicted[-1]]
    elif not kept and (predicted or task.get("drafts")):
        source.notes["tasks with only a draft or a prediction, read unlabelled"] += 1
    return kept
