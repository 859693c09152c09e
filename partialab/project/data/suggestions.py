"""Suggestions from another model: storing them, and choosing whose the annotators see."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from partialab.labels.annotation import Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.tokens import snap
from partialab.project.workspace import Workspace
from partialab.store import corpus, label_types
from partialab.store.rows import chunks
from partialab.store.suggestions import store_suggestions, suggestions_of

OWN_AFTER = 200
"""With this many labelled sentences, the project's model takes over from imported suggestions."""


def import_suggestions(
    space: Workspace, connection: Connection, records: Iterable[Record], *, source: str
) -> int:
    """Store the records' spans as suggestions, and count the sentences whose suggestion changed.

    A sentence must be stored already. It keeps one suggestion, the newest.
    """
    count, types = 0, Schema()
    for chunk in chunks(records):
        guesses = {}
        for record in chunk:
            stated = [each for each in record.annotations if each.kind != "sentence"]
            spans = first_labels(span for each in stated for span in each.spans)
            if spans or any(each.complete for each in stated):
                guesses[record.text] = spans
        types = types.extended(p for spans in guesses.values() for s in spans for p in s.label)
        count += store_suggestions(connection, guesses, source)
    label_types.add_types(connection, types)
    return count


def with_suggestions(
    space: Workspace, chosen: Sequence[tuple[int, Question]]
) -> list[tuple[int, Question]]:
    """The questions, each with its sentence's id, showing what partialab.toml asks for."""
    wanted = space.config.suggestions
    if wanted == "none":
        return [(key, replace(question, suggestion=None)) for key, question in chosen]
    with space.database.transaction() as connection:
        if wanted == "auto" and len(corpus.trainable_ids(connection, labelled=True)) >= OWN_AFTER:
            wanted = "model"
        imported = {} if wanted == "model" else suggestions_of(connection, dict(chosen))
    return [
        # The project's model knows what has been said of a sentence, and the other does not.
        (key, question)
        if key not in imported or question.sentence.annotations
        else (key, replace(question, suggestion=_fitted(imported[key], question)))
        for key, question in chosen
    ]


def _fitted(spans: Sequence[Span], question: Question) -> tuple[Span, ...]:
    """The spans that the question is about, on whole tokens and without overlap."""
    low, high = question.highlight or (0, len(question.text))
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if place := snap(question.sentence.tokens, span.start, span.end):
            start, end = place
            if (
                start < high
                and low < end
                and not any(s.start < end and start < s.end for s in kept)
            ):
                kept.append(Span(start, end, () if question.kind == "segmentation" else span.label))
    return tuple(sorted(kept, key=lambda span: span.start))
