"""Questions as Label Studio tasks, and annotations as the results that its editor holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span, Stretch, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Label, Schema
from partialab.studio.names import (
    ASIDES,
    HIGHLIGHT,
    KEY,
    MODEL_VERSION,
    NONE,
    SPAN,
    TEXT,
    UNSURE,
    control_name,
    stored_value,
)

Json = dict[str, Any]


def task_of(
    key: str, question: Question, schema: Schema, asides: Mapping[str, str] | None = None
) -> Json:
    """The task that asks ``question``. ``asides`` are the lines shown around its sentence."""
    data = {"text": question.text, **dict.fromkeys(ASIDES, ""), **(asides or {}), KEY: key}
    if question.kind == "type":
        start, end = highlight_of(question)
        before, marked, after = (
            escape(question.text[part])
            for part in (slice(start), slice(start, end), slice(end, None))
        )
        data["html"] = f'<p dir="auto">{before}<mark>{marked}</mark>{after}</p>'
    task: Json = {"data": data}
    if question.suggestion is not None or question.kind == "focus":
        result = _result(question.suggestion or (), (), question, schema)
        task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
    return task


def result_of(annotation: Annotation | None, question: Question, schema: Schema) -> list[Json]:
    """What a person who gives this answer submits. None is a type question's "mixed or unsure".

    The annotation may say more than was asked, as gold labels do. The rest is left out.
    """
    if annotation is not None:
        return _result(annotation.spans, annotation.labels, question, schema)
    if question.kind != "type":
        raise UsageError(f'a {question.kind} question has no "mixed or unsure" answer; skip it')
    return [_choices(schema.names[0], [UNSURE])]


def highlight_of(question: Question) -> Stretch:
    """The stretch that a type or focus question is about."""
    if question.highlight is None:
        raise UsageError(f"a {question.kind} question needs a highlight")
    return question.highlight


def _result(
    spans: Sequence[Span], labels: Sequence[Label], question: Question, schema: Schema
) -> list[Json]:
    spans = first_labels(spans)
    if question.kind == "sentence":
        return _ticks([*labels, *(span.label for span in spans)], schema)
    result = []
    if question.kind in ("type", "focus"):
        start, end = highlight_of(question)
        spans = [span for span in spans if span.start < end and start < span.end]
        if question.kind == "type":
            return (
                _ticks([spans[0].label], schema) if spans else [_choices(schema.names[0], [NONE])]
            )
        # A locked region is the only way to single out a word in text that can also be marked.
        region = _region(HIGHLIGHT, Span(start, end), HIGHLIGHT, HIGHLIGHT, question.text)
        result.append({**region, "readonly": True})
    # In the schema's order, since the editor colours a span by its first entry.
    asked = [] if question.kind == "segmentation" else schema.pairs()
    for index, span in enumerate(spans):
        pairs = [(control_name(f), stored_value(t)) for f, t in asked if (f, t) in span.label]
        for control, value in pairs or [(SPAN, SPAN)]:
            result.append(_region(f"span{index}", span, control, value, question.text))
    return result


def _ticks(labels: Iterable[Label], schema: Schema) -> list[Json]:
    pairs = {pair for label in labels for pair in label}
    ticked = {
        facet.name: [stored_value(name) for name in facet.types if (facet.name, name) in pairs]
        for facet in schema.facets
    }
    return [_choices(facet, values) for facet, values in ticked.items() if values]


def _choices(facet: str, values: list[str]) -> Json:
    control = control_name(facet)
    return {"from_name": control, "to_name": TEXT, "type": "choices", "value": {"choices": values}}


def _region(region_id: str, span: Span, control: str, value: str, text: str) -> Json:
    start, end = int(span.start), int(span.end)
    return {
        "id": region_id,
        "from_name": control,
        "to_name": TEXT,
        "type": "labels",
        "value": {"start": start, "end": end, "text": text[start:end], "labels": [value]},
    }
