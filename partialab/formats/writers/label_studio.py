"""A list of tasks that Label Studio can import, with an answer for each complete label."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TextIO

from partialab.formats.writers.jsonl import line
from partialab.labels import documents
from partialab.labels.annotation import Annotation
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Record
from partialab.labels.settle import gap_in, settle
from partialab.screens.names import MODEL_VERSION, SPAN
from partialab.screens.results import region_item

joins = True


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write a task for each record. A partial label is left out, as it would look complete."""
    left_out: Counter[str] = Counter()
    stream.write("[")
    for index, record in enumerate(documents.joined(records, schema)):
        stream.write(("," if index else "") + "\n" + line(_task(record, schema, left_out)))
    stream.write("\n]\n")
    return +left_out


def _task(record: Record, schema: Schema, left_out: Counter[str]) -> dict[str, Any]:
    data = {
        "text": record.text,
        "id": record.id,
        "document": record.document,
        "split": None if record.split == "pool" else record.split,
        "held_out": record.held_out,
        "meta": record.all_meta,
    }
    task: dict[str, Any] = {"data": {k: v for k, v in data.items() if v is not None}}
    settled = settle(record.text, record.annotations, schema, record.tokens)
    gap = gap_in(settled, record, schema)
    task["annotations"] = []
    if settled and not gap:
        task["annotations"].append({"result": _result(settled, record.text, schema)})
        left_out["labels written without their annotators and times"] += any(
            each.annotator is not None or each.seconds is not None for each in record.annotations
        )
    elif record.annotations or any(part.annotations for part in record.parts):
        phrase = gap if record.annotations else "with partial labels"
        left_out[f"tasks {phrase} written without an answer"] += 1
    if record.predicted:
        result = _result(record.predicted, record.text, schema)
        task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
    return task


def _result(annotation: Annotation, text: str, schema: Schema) -> list[dict[str, Any]]:
    """A ``<Labels>`` control for each facet, named after it, on a ``<Text name="text">``."""
    return [
        region_item(f"span{index}", span, facet, name, text)
        for index, span in enumerate(annotation.spans)
        for facet, name in span.label or ((UNNAMED, SPAN),)
    ]
