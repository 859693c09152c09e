"""The rules that the current answers to term questions make. They are derived, never stored."""

from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection, select

from partialab.labels.questions import TERM
from partialab.labels.sentence import Sentence
from partialab.labels.terms import Occurrence, Rule, rule_of
from partialab.labels.tokens import split_at
from partialab.store.label_types import LateTypes
from partialab.store.rows import AS_ANSWERED, annotation_from, current, stretches_from
from partialab.store.tables import annotation_rows, answers, questions, sentences

_ANSWERS = (
    select(annotation_rows, answers.c.question_id, answers.c.outcome, questions.c.highlight)
    .add_columns(sentences.c.text, sentences.c.tokens, questions.c.task_id)
    .select_from(questions.join(answers).join(sentences, questions.c.sentence_id == sentences.c.id))
    .outerjoin(annotation_rows, AS_ANSWERED)
    .where(questions.c.kind == TERM, current(answers), answers.c.outcome.in_(("label", "unsure")))
    .order_by(questions.c.id, answers.c.id)
)


def stored_rules(connection: Connection, late: LateTypes | None = None) -> list[Rule]:
    """The rule of each term that was answered with one, in the order in which they were asked."""
    rules = []
    for _, group in groupby(connection.execute(_ANSWERS).all(), key=lambda row: row.question_id):
        rows, late = list(group), late or LateTypes(connection)
        said = [
            late.applied(annotation_from(row), row.before_type) if row.outcome == "label" else None
            for row in rows
        ]
        text, (start, end) = rows[0].text, rows[0].highlight
        tokens = split_at(
            Sentence.of(text, (), stretches_from(rows[0].tokens)).tokens, (start, end)
        )
        if rule := rule_of(Occurrence(Sentence(text, tokens), (start, end)), said):
            rules.append(replace(rule, task=rows[0].task_id))
    return rules
