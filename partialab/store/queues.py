"""Stored questions, and their queues: the Label Studio projects that show them."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    func,
    insert,
    select,
    update,
)

from partialab.labels.questions import QUESTION_KINDS, REVIEW, SHARED, TERM, Question
from partialab.labels.terms import Occurrence
from partialab.store.corpus import load_sentences
from partialab.store.rows import chunks, select_in, spans_from, spans_json
from partialab.store.tables import (
    annotation_rows,
    answers,
    questions,
    queue_rows,
    suggestions,
    term_contexts,
    votes,
)

Purpose = Literal["train", "holdout", "review", "audit"]
State = Literal["reserved", "planned", "open", "answered", "skipped", "withdrawn"]
"""A question is ``planned`` until its annotator has received it, and ``withdrawn`` if its task was
deleted without an answer. Held-out questions are ``reserved`` until there is budget for them."""

WAITING: tuple[State, ...] = ("planned", "open")


@dataclass(frozen=True)
class Queue:
    """A Label Studio project, for one or more kinds of question. ``marker`` detects a reused id."""

    id: int
    marker: str
    kind: str
    url: str
    remote_id: int | None = None
    config: str | None = None
    cursor: str | None = None
    surplus: int = 0
    last_task_id: int = 0
    retired: bool = False
    """Whether its Label Studio project was missing at the last check."""


@dataclass(frozen=True)
class Asked:
    """A stored question."""

    id: int
    key: str
    sentence_id: int
    queue_id: int | None
    purpose: Purpose
    state: State
    question: Question
    task_id: int | None = None
    before_type: int | None = None
    neighbours: tuple[int | None, int | None] = (None, None)
    guidelines: int | None = None
    """The version that it was sent with, unless that is the newest."""

    @property
    def queue_kind(self) -> str:
        """The kind of screen that shows this question."""
        return "review" if self.purpose == "review" else self.question.kind

    def queue_name(self, *, shared: bool) -> str:
        """The queue to send it to, if the usual kinds are ``shared`` or else each on its own."""
        return SHARED if shared and self.queue_kind in QUESTION_KINDS else self.queue_kind


def all_queues(connection: Connection) -> list[Queue]:
    """Every queue, oldest first."""
    columns = (queue_rows.c[name] for name in Queue.__dataclass_fields__)
    return [Queue(*row) for row in connection.execute(select(*columns).order_by(queue_rows.c.id))]


def queues_with_open_questions(connection: Connection) -> set[int]:
    """The ids of the queues that are waiting for an answer."""
    query = select(questions.c.queue_id).where(questions.c.state == "open").distinct()
    return set(connection.scalars(query)) - {None}


def waiting_places(connection: Connection) -> list[tuple[int | None, str]]:
    """The queue and the screen of each waiting question: reviews first, then the best."""
    is_review = questions.c.purpose == "review"
    query = (
        select(questions.c.queue_id, case((is_review, REVIEW), else_=questions.c.kind))
        .where(questions.c.state.in_(WAITING))
        .order_by(is_review.desc(), questions.c.value.desc(), questions.c.id)
    )
    return [(queue_id, kind) for queue_id, kind in connection.execute(query)]


def kinds_on_queue(connection: Connection, queue: Queue) -> list[str]:
    """A queue's own kind, or the kinds of question that the shared one has been sent."""
    if queue.kind != SHARED:
        return [queue.kind]
    query = select(questions.c.kind).where(questions.c.queue_id == queue.id).distinct()
    return list(connection.scalars(query))


def add_queue(connection: Connection, kind: str, url: str) -> Queue:
    """Record a queue before its project is created, so that a crash cannot orphan the project."""
    marker = uuid.uuid4().hex
    statement = insert(queue_rows).values(marker=marker, kind=kind, url=url, retired=False)
    key = connection.execute(statement.returning(queue_rows.c.id)).scalar_one()
    return Queue(key, marker, kind, url)


def update_queue(connection: Connection, queue_id: int, **values: Any) -> None:
    """Update the given columns of a queue."""
    connection.execute(update(queue_rows).where(queue_rows.c.id == queue_id).values(**values))


def add_questions(
    connection: Connection, chosen: Iterable[Question], purpose: Purpose, state: State
) -> None:
    """Store questions about stored sentences."""
    keyed = {uuid.uuid4().hex: question for question in chosen}
    rows = [
        {
            "key": key,
            "sentence_id": question.sentence.id,
            "kind": question.kind,
            "purpose": purpose,
            "state": state,
            "highlight": question.highlight,
            "suggestion": None if question.suggestion is None else spans_json(question.suggestion),
            "seconds": question.seconds,
            "cost": question.cost,
            "value": question.value,
            "reason": question.reason,
            "annotators": question.annotators,
        }
        for key, question in keyed.items()
    ]
    if rows:
        connection.execute(insert(questions), rows)
    terms = [key for key, question in keyed.items() if question.contexts]
    ids = select_in(connection, select(questions.c.key, questions.c.id), questions.c.key, terms)
    contexts = [
        {"question_id": question_id, "sentence_id": each.sentence.id, "highlight": each.highlight}
        for key, question_id in ids
        for each in keyed[key].contexts
    ]
    if contexts:
        connection.execute(insert(term_contexts), contexts)


def clear_reserve(connection: Connection) -> None:
    """Delete the reserved questions, which no annotator has seen."""
    connection.execute(delete(questions).where(questions.c.state == "reserved"))


def count_asked(connection: Connection) -> int:
    """How many questions annotators have been asked."""
    query = select(func.count()).where(questions.c.state != "reserved")
    return connection.execute(query).scalar_one()


def count_on_queue(connection: Connection, queue_id: int) -> int:
    """How many tasks a queue's Label Studio project should contain."""
    query = select(func.count(questions.c.task_id)).where(questions.c.queue_id == queue_id)
    return connection.execute(query).scalar_one()


def questions_in(connection: Connection, states: Collection[State]) -> list[Asked]:
    """The questions in any of ``states``, oldest first."""
    return _load(connection, questions.c.state.in_(states))


def reviews(connection: Connection) -> list[Asked]:
    """The questions that were sent to a reviewer."""
    return _load(connection, questions.c.purpose == "review")


def audits(connection: Connection) -> list[Asked]:
    """The questions that measure the guessed labels."""
    return _load(connection, questions.c.purpose == "audit")


def questions_by_key(connection: Connection, keys: Iterable[str]) -> dict[str, Asked]:
    """The questions with these keys. Unknown keys are left out."""
    return {
        asked.key: asked
        for chunk in chunks(keys)
        for asked in _load(connection, questions.c.key.in_(chunk))
    }


def _load(connection: Connection, condition: ColumnElement[bool]) -> list[Asked]:
    rows = connection.execute(select(questions).where(condition).order_by(questions.c.id)).all()
    query, terms = select(term_contexts).order_by("id"), (r.id for r in rows if r.kind == TERM)
    shown = list(select_in(connection, query, term_contexts.c.question_id, terms))
    sentences = load_sentences(connection, {row.sentence_id for row in (*rows, *shown)})
    contexts = defaultdict(list)
    for _, question_id, sentence_id, (start, end) in shown:
        contexts[question_id].append(Occurrence(sentences[sentence_id], (start, end)))
    return [
        Asked(
            row.id,
            row.key,
            row.sentence_id,
            row.queue_id,
            row.purpose,
            row.state,
            Question(
                row.kind,
                sentences[row.sentence_id],
                None if row.highlight is None else (row.highlight[0], row.highlight[1]),
                None if row.suggestion is None else spans_from(row.suggestion),
                row.seconds,
                row.cost,
                row.value,
                row.reason,
                row.annotators,
                tuple(contexts.get(row.id, ())),
            ),
            row.task_id,
            row.before_type,
            (row.previous_id, row.next_id),
            row.guidelines,
        )
        for row in rows
    ]


def update_questions(connection: Connection, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Change the same columns of many questions, given by their ids."""
    if changes:
        rows = [{"target": key, **values} for key, values in changes.items()]
        connection.execute(update(questions).where(questions.c.id == bindparam("target")), rows)


def mark_open(connection: Connection, sent: Iterable[Asked]) -> None:
    """Record that the planned questions among these have reached their annotator."""
    update_questions(connection, {q.id: {"state": "open"} for q in sent if q.state == "planned"})


def match_tasks(connection: Connection, queue_id: int, tasks: Mapping[str, int]) -> None:
    """Update the questions to match the keys and ids of the tasks that are now in a queue.

    An open question whose task is gone is withdrawn, and is reopened if the task reappears.
    """
    rows = select(*(questions.c[name] for name in ("id", "key", "state", "queue_id", "task_id")))
    sent = (questions.c.queue_id == queue_id) & questions.c.task_id.is_not(None)
    changes = {}
    for row in connection.execute(rows.where(sent | questions.c.queue_id.is_(None))):
        task = tasks.get(row.key)
        if task != row.task_id:
            after = {"withdrawn": "open"} if task else {"open": "withdrawn"}
            place = {"queue_id": task and queue_id, "task_id": task}
            changes[row.id] = {**place, "state": after.get(row.state, row.state)}
    update_questions(connection, changes)


def unconfirmed(connection: Connection) -> list[Asked]:
    """The questions whose upload was started but never confirmed."""
    return _load(connection, questions.c.queue_id.is_not(None) & questions.c.task_id.is_(None))


def questions_showing(connection: Connection, sentence_ids: Iterable[int]) -> list[Asked]:
    """The questions about these sentences, and those that show one of them as context."""
    columns = (questions.c.sentence_id, questions.c.previous_id, questions.c.next_id)
    found: dict[int, Asked] = {}
    for chunk in chunks(sentence_ids):
        terms = select(term_contexts.c.question_id).where(term_contexts.c.sentence_id.in_(chunk))
        for condition in (*(column.in_(chunk) for column in columns), questions.c.id.in_(terms)):
            found |= {asked.id: asked for asked in _load(connection, condition)}
    return list(found.values())


def erase(connection: Connection, sentence_ids: Iterable[int]) -> None:
    """Delete every label, vote, answer, question and suggestion that these sentences have had."""
    for chunk in chunks(sentence_ids):
        asked = select(questions.c.id).where(questions.c.sentence_id.in_(chunk))
        connection.execute(delete(annotation_rows).where(annotation_rows.c.sentence_id.in_(chunk)))
        for table in (answers, term_contexts):
            connection.execute(delete(table).where(table.c.question_id.in_(asked)))
        for table in (term_contexts, questions, suggestions, votes):
            connection.execute(delete(table).where(table.c.sentence_id.in_(chunk)))
        for column in (questions.c.previous_id, questions.c.next_id):
            connection.execute(update(questions).where(column.in_(chunk)).values({column: None}))
