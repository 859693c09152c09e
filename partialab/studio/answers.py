"""What annotators submit, read as annotations and checked, for the server checks nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal
from urllib.parse import unquote

from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.questions import Question
from partialab.labels.schema import Label, Schema
from partialab.labels.tokens import snap
from partialab.studio.names import HIGHLIGHT, NONE, SPAN, UNSURE, control_name, stored_value
from partialab.studio.remote import RawAnswer
from partialab.studio.tasks import Json, highlight_of

Outcome = Literal["label", "unsure", "skip", "rejected"]


@dataclass(frozen=True)
class Answer:
    """What an answer comes to: a label with its ``annotation``, a rejection with its ``reason``."""

    outcome: Outcome
    annotation: Annotation | None = None
    reason: str | None = None


class _UnreadableError(Exception):
    """The reason why an answer is set aside."""


def read_answer(raw: RawAnswer, question: Question, schema: Schema) -> Answer:
    """Read an answer to ``question``, given under ``schema`` or any that it was extended from."""
    if raw.skipped:  # a skip can hold the untouched suggestion
        return Answer("skip")
    try:
        annotation = _annotation(_entries(raw.result), question, schema)
    except _UnreadableError as error:
        return Answer("rejected", reason=str(error))
    if annotation is None:
        return Answer("unsure")
    return Answer("label", replace(annotation, annotator=raw.annotator, seconds=raw.seconds))


def _entries(result: object) -> list[Json]:
    if not isinstance(result, list) or not all(isinstance(entry, dict) for entry in result):
        raise _UnreadableError("the result is not a list of regions and choices")
    # The editor lets anyone draw relations between spans, and they say nothing about the spans.
    return [e for e in result if e.get("type") != "relation" and e.get("from_name") != HIGHLIGHT]


def _annotation(entries: list[Json], question: Question, schema: Schema) -> Annotation | None:
    if question.kind == "type":
        return _type_answer(entries, highlight_of(question), schema)
    if question.kind == "sentence":
        return Annotation("sentence", labels=tuple((pair,) for pair in _ticked(entries, schema)))
    spans = _spans(entries, question, schema)
    if question.kind == "full":
        return Annotation("full", spans)
    if question.kind == "segmentation":
        return Annotation("segmentation", tuple(dict.fromkeys(Span(s.start, s.end) for s in spans)))
    start, end = highlight_of(question)
    touched = any(span.start < end and start < span.end for span in spans)
    return Annotation("spans", spans, outside=() if touched else ((start, end),))


def _type_answer(entries: list[Json], highlight: Stretch, schema: Schema) -> Annotation | None:
    # These two overrule the other facets, which may still hold the suggestion.
    chosen = [value for entry in entries for value in _values(entry, "choices")]
    if UNSURE in chosen:
        return None
    if NONE in chosen or not chosen:
        return Annotation("type", outside=(highlight,), complete=False)
    spans = tuple(Span(*highlight, label) for label in _labels(_ticked(entries, schema)))
    return Annotation("type", spans, complete=False)


def _ticked(entries: list[Json], schema: Schema) -> list[tuple[str, str]]:
    pairs = (pair for entry in entries for pair in _pairs(entry, "choices", schema))
    return list(dict.fromkeys(pairs))


def _spans(entries: list[Json], question: Question, schema: Schema) -> tuple[Span, ...]:
    # The facets of one span come as separate entries. Drawing over a span again adds to it.
    marked: dict[Stretch, list[tuple[str, str]]] = {}
    for entry in entries:
        untyped = entry.get("from_name") == SPAN and _values(entry, "labels") in ([], [SPAN])
        pairs = [] if untyped else _pairs(entry, "labels", schema)
        # A slip of the mouse can mark a lone space, which says nothing.
        if stretch := snap(question.sentence.tokens, *_offsets(entry, question.text)):
            marked.setdefault(stretch, []).extend(pairs)
    return tuple(
        Span(*stretch, label) for stretch in sorted(marked) for label in _labels(marked[stretch])
    )


def _labels(pairs: list[tuple[str, str]]) -> list[Label]:
    """The labels that ``pairs`` make. Several types of one facet are alternatives."""
    facets: dict[str, list[tuple[str, str]]] = {}
    for pair in dict.fromkeys(pairs):
        facets.setdefault(pair[0], []).append(pair)
    return list(product(*(facets[name] for name in sorted(facets))))


def _offsets(entry: Json, text: str) -> Stretch:
    start, end = entry["value"].get("start"), entry["value"].get("end")
    if type(start) is not int or type(end) is not int or not 0 <= start < end <= len(text):
        raise _UnreadableError(
            f"offsets {start!r}-{end!r} do not fit a text of {len(text)} characters"
        )
    return start, end


def _values(entry: Json, field: str) -> list[Any]:
    value = entry.get("value")
    values = value.get(field) if isinstance(value, dict) else None
    if not isinstance(values, list):
        raise _UnreadableError(f"an entry for {entry.get('from_name')!r} has no list of {field}")
    return values


def _pairs(entry: Json, field: str, schema: Schema) -> list[tuple[str, str]]:
    control = entry.get("from_name")
    facet = next((f for f in schema.facets if control_name(f.name) == control), None)
    if facet is None:
        raise _UnreadableError(f"{control!r} does not ask for any facet of this project")
    names = {stored_value(name): name for name in facet.types}
    values = _values(entry, field)
    for value in values:
        if not isinstance(value, str) or value not in names:
            raise _UnreadableError(f"{unquote(str(value))!r} is not a type of {facet.name!r}")
    return [(facet.name, names[value]) for value in values]
