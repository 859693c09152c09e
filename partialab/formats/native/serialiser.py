"""Converting a record to a native JSON object."""

from collections.abc import Sequence
from typing import Any

from partialab.formats.native import edits
from partialab.labels.annotation import Annotation, Span
from partialab.labels.predictions import Evidence
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Part, Record
from partialab.labels.settle import settle

ANNOTATION_KEYS = frozenset(
    ("kind", "spans", "outside", "labels", "complete", "unasked", "annotator", "seconds")
)
RECORD_KEYS = ANNOTATION_KEYS.union(
    ("text", "id", "document", "offset", "meta", "tokens", "split", "annotations")
)


def record_json(record: Record, schema: Schema) -> dict[str, Any]:
    """The record with its merged annotations, and also their list if merging loses anything."""
    merged = record.predicted or settle(record.text, record.annotations, schema, record.tokens)
    label_keys: dict[str, Any] = _annotation_json(merged, schema) if merged else {"kind": "none"}
    attributed = any(a.annotator is not None or a.seconds is not None for a in record.annotations)
    if record.predicted:
        label_keys["predicted"] = True
    if record.sourced:
        for span in label_keys.setdefault("spans", []) if merged else ():
            span["source"] = "model" if span.get("score", 1) < 1 else "human"
    listed = record.annotations
    if attributed or record.predicted or (len(listed) > 1 and len(set(listed)) > 1):
        label_keys["annotations"] = [_annotation_json(each, schema) for each in listed]
    if record.parts:
        label_keys["sentences"] = [_part_json(part, schema) for part in record.parts]
    data = _with_record_keys(label_keys, record)
    labelled = merged or listed or any(part.annotations for part in record.parts)
    if labelled and record.edited is not None:
        data[edits.KEY] = edits.checksums(record, merged)
    return data


def prediction_json(
    record: Record, schema: Schema, evidence: Sequence[Evidence] | None = None
) -> dict[str, Any]:
    """A record whose one annotation is a prediction. ``spans`` and ``labels`` are always there."""
    (prediction,) = record.annotations
    spans = [predicted_json(span, record.text, schema) for span in prediction.spans]
    labels = [label_json(label, schema) for label in prediction.labels if label]
    label_keys: dict[str, Any] = {"kind": prediction.kind, "spans": spans, "labels": labels}
    label_keys["predicted"] = True
    if evidence is not None:
        label_keys["evidence"] = [
            {
                "label": label_json(each.label, schema),
                "score": each.score,
                "tokens": [{**quoted_json(t, record.text), "score": t.score} for t in each.tokens],
            }
            for each in evidence
        ]
    return _with_record_keys(label_keys, record)


def predicted_json(span: Span, text: str, schema: Schema) -> dict[str, Any]:
    """A predicted span, with its text and score."""
    label = label_json(span.label, schema) if span.label else None
    return {**quoted_json(span, text), "label": label, "score": span.score}


def quoted_json(span: Span, text: str) -> dict[str, Any]:
    """The offsets and the text of a span."""
    return {"start": span.start, "end": span.end, "text": text[span.start : span.end]}


def label_json(label: Label, schema: Schema) -> str | dict[str, str]:
    """A name if the schema has one facet, or else an object with a name for each facet."""
    return label[0][1] if len(label) == 1 and len(schema.facets) <= 1 else dict(label)


def _with_record_keys(label_keys: dict[str, Any], record: Record) -> dict[str, Any]:
    """Add the record's own keys, such as its id and text, to the keys of its labels."""
    tokens = record.tokens and [record.text[start:end] for start, end in record.tokens]
    data = {
        "id": record.id,
        "text": record.text,
        **label_keys,
        "document": record.document,
        "offset": record.offset,
        "split": None if record.split == "pool" else record.split,
        "held_out": record.held_out or None,
        "tokens": record.extra.get("tokens", tokens or None),
        "meta": record.meta,
    }
    present = {key: value for key, value in data.items() if value is not None}
    taken = RECORD_KEYS.union(present) if record.extra else RECORD_KEYS
    return present | {key: value for key, value in record.extra.items() if key not in taken}


def _part_json(part: Part, schema: Schema) -> dict[str, Any]:
    data: dict[str, Any] = {"start": part.start, "end": part.end}
    if part.held_out:
        data["held_out"] = True
    if part.annotations is not None:
        data["annotations"] = [_annotation_json(each, schema) for each in part.annotations]
    return data


def _annotation_json(annotation: Annotation, schema: Schema) -> dict[str, Any]:
    data: dict[str, Any] = {"kind": annotation.kind}
    if annotation.kind != "sentence":
        data["spans"] = [_span_json(span, schema) for span in annotation.spans]
    if annotation.outside:
        data["outside"] = [list(each) for each in annotation.outside]
    if annotation.labels or annotation.kind == "sentence":
        data["labels"] = [label_json(label, schema) for label in annotation.labels]
    if not annotation.complete and annotation.kind != "spans":
        data["complete"] = False
    if annotation.unasked:
        data["unasked"] = [label_json((pair,), schema) for pair in annotation.unasked]
    if annotation.annotator is not None:
        data["annotator"] = annotation.annotator
    if annotation.seconds is not None:
        data["seconds"] = annotation.seconds
    return data


def _span_json(span: Span, schema: Schema) -> dict[str, Any]:
    data: dict[str, Any] = {"start": span.start, "end": span.end}
    if span.label:
        data["label"] = label_json(span.label, schema)
    if span.score is not None:
        data["score"] = span.score
    return data
