"""Suggestions from another model: storing them, and choosing whose the annotators see."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from partialab.labels.annotation import Span, first_labels, without_overlap
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.tokens import snap
from partialab.project.workspace import Workspace
from partialab.sampling.question_types import question_type
from partialab.store import label_types, relabels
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


def with_suggestions(space: Workspace, chosen: Sequence[Question]) -> list[Question]:
    """The questions, showing the suggestions that partialab.toml asks for."""
    wanted = space.config.suggestions
    if wanted == "none":
        return [replace(question, suggestion=None) for question in chosen]
    with space.database.transaction() as connection:
        if wanted == "auto" and len(relabels.learned_ids(connection)) >= OWN_AFTER:
            wanted = "model"
        # The project's model knows a sentence's labels so far, and the other model does not.
        ids = (q.sentence.id for q in chosen if q.sentence.id and not q.sentence.annotations)
        imported = {} if wanted == "model" else suggestions_of(connection, ids)
    return [
        _showing(q, imported[q.sentence.id]) if q.sentence.id in imported and not q.contexts else q
        for q in chosen
    ]


def _showing(question: Question, spans: Sequence[Span]) -> Question:
    """The question with the ``spans`` that it is about, on whole tokens and without overlap."""
    tokens = question.sentence.tokens
    whole = [Span(*place, s.label) for s in spans if (place := snap(tokens, s.start, s.end))]
    shown = question_type(question.kind).suggestion(whole, question.highlight)
    return replace(question, suggestion=without_overlap(shown))
