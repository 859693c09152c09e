"""A record as a native JSON object."""

from __future__ import annotations

from typing import Any

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Record
from partialab.labels.settle import settle

ANNOTATION_KEYS = frozenset(
    ("kind", "spans", "outside", "labels", "complete", "annotator", "seconds")
)
RECORD_KEYS = ANNOTATION_KEYS.union(
    ("text", "id", "document", "offset", "meta", "tokens", "split", "annotations")
)


def record_json(record: Record, schema: Schema) -> dict[str, Any]:
    """What the annotations settle together, and their list where that does not hold it all."""
    settled = settle(record.text, record.annotations, schema, record.tokens)
    said: dict[str, Any] = _annotation_json(settled, schema) if settled else {"kind": "none"}
    sourced = any(a.annotator is not None or a.seconds is not None for a in record.annotations)
    if sourced or len(set(record.annotations)) > 1:
        said["annotations"] = [_annotation_json(each, schema) for each in record.annotations]
    return _around(said, record)


def prediction_json(record: Record, schema: Schema) -> dict[str, Any]:
    """A record whose one annotation is a prediction. ``spans`` and ``labels`` are always there."""
    (prediction,) = record.annotations
    spans = [
        {
            "start": span.start,
            "end": span.end,
            "text": record.text[span.start : span.end],
            "label": _label_json(span.label, schema) if span.label else None,
            "score": span.score,
        }
        for span in prediction.spans
    ]
    labels = [_label_json(label, schema) for label in prediction.labels if label]
    return _around({"kind": prediction.kind, "spans": spans, "labels": labels}, record)


def _around(said: dict[str, Any], record: Record) -> dict[str, Any]:
    """Put a record's own keys around what is said about its text."""
    tokens = record.tokens and [record.text[start:end] for start, end in record.tokens]
    data = {
        "id": record.id,
        "text": record.text,
        **said,
        "document": record.document,
        "offset": record.offset,
        "split": None if record.split == "pool" else record.split,
        "tokens": record.extra.get("tokens", tokens or None),
        "meta": record.meta,
    }
    present = {key: value for key, value in data.items() if value is not None}
    return present | {key: value for key, value in record.extra.items() if key not in RECORD_KEYS}


def _annotation_json(annotation: Annotation, schema: Schema) -> dict[str, Any]:
    data: dict[str, Any] = {"kind": annotation.kind}
    if annotation.kind != "sentence":
        data["spans"] = [_span_json(span, schema) for span in annotation.spans]
    if annotation.outside:
        data["outside"] = [list(stretch) for stretch in annotation.outside]
    if annotation.labels or annotation.kind == "sentence":
        data["labels"] = [_label_json(label, schema) for label in annotation.labels]
    if not annotation.complete and annotation.kind != "spans":
        data["complete"] = False
    if annotation.annotator is not None:
        data["annotator"] = annotation.annotator
    if annotation.seconds is not None:
        data["seconds"] = annotation.seconds
    return data


def _span_json(span: Span, schema: Schema) -> dict[str, Any]:
    data: dict[str, Any] = {"start": span.start, "end": span.end}
    if span.label:
        data["label"] = _label_json(span.label, schema)
    if span.score is not None:
        data["score"] = span.score
    return data


def _label_json(label: Label, schema: Schema) -> str | dict[str, str]:
    return label[0][1] if len(label) == 1 and len(schema.facets) <= 1 else dict(label)
