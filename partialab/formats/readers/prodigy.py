"""The output of Prodigy's ``db-out``. Only an accepted example is a label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import tokens_of
from partialab.formats.readers.doccano import complete
from partialab.formats.records import objects, offsets
from partialab.formats.records.objects import Object
from partialab.formats.source import Source
from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Record

_ANSWERS = ("accept", "reject", "ignore")
_MANUAL = ("ner_manual", "spans_manual", "pos_manual", "relations")
_MAYBE_MANUAL = ("blocks", "review")
_ONE_SPAN = ("ner", "spans", "pos")


def is_example(data: Object) -> bool:
    """Whether an object has Prodigy's own keys."""
    answer = str(data.get("answer")).strip().lower()
    return "kind" not in data and (answer in _ANSWERS or "_task_hash" in data)


def recognises(source: Source) -> bool:
    """Whether most of the first records are Prodigy's."""
    sample = objects.sampled_objects(source)
    return not objects.is_table(source) and sum(map(is_example, sample)) * 2 > len(sample)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each example."""
    names = objects.keys(source)
    text_key, id_key = objects.text_key(source, names), objects.id_key(source, names)

    def record(value: Any, line: int) -> Record:
        data = objects.as_object(value)
        text = objects.text_of(data, text_key)
        tokens = objects.list_of(data, "tokens")
        own = [key for key in data if key.startswith("_")]
        return Record(
            text,
            _annotations(data, text, source),
            id=objects.id_of(data, id_key),
            meta=objects.others(data, text_key, id_key, "tokens", "spans", "answer", *own),
            tokens=tokens_of(tokens, text) if tokens else None,
            line=line,
        )

    return objects.records(source, record)


def _annotations(data: Object, text: str, source: Source) -> tuple[Annotation, ...]:
    answer, view = str(data.get("answer") or "").strip().lower(), data.get("_view_id")
    if objects.skips_labels(data, source):
        return ()
    if view == "review":  # the answer is the reviewer's, to the question of the original view
        view = data.get("view_id", view)
    if answer not in (*_ANSWERS, ""):
        raise objects.wrong('"answer"', "accept, reject or ignore", data["answer"])
    if answer != "accept" and (answer or not source.options.keep_predicted):
        why = {"reject": "rejected", "ignore": "ignored"}.get(answer, "unanswered")
        source.notes[f"{why} examples, read without their spans"] += 1
        return ()
    items = [objects.as_object(item, "a span") for item in objects.list_of(data, "spans")]
    kept = [item for item in items if item.get("answer", "accept") == "accept"]
    spans = offsets.placed(offsets.marks_of(kept, source, text), text, source)
    found: tuple[Annotation, ...]
    scored = len(items) == 1 and "score" in items[0]
    if view in _ONE_SPAN or (view is None and scored) or len(kept) < len(items):
        # Accepting one suggestion says nothing about the rest of the sentence.
        source.notes["examples that confirm some spans and leave the rest unknown"] += 1
        found = (Annotation("spans", spans),) if spans else ()
    elif view in _MANUAL or (view in (None, *_MAYBE_MANUAL) and data.keys() & {"spans", "tokens"}):
        found = complete(spans)
    else:
        source.notes["examples that did not ask for spans, read unlabelled"] += 1
        found = ()
    who = data.get("_annotator_id") or data.get("_session_id")
    return tuple(replace(each, annotator=who if isinstance(who, str) else None) for each in found)
