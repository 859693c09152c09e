"""Questions, the Label Studio projects that show them, and their answers."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from partialab.labels.annotation import Annotation
from partialab.labels.questions import Question, QuestionKind
from partialab.store.corpus import load_sentences
from partialab.store.rows import (
    annotation_from,
    annotation_values,
    chunks,
    current,
    spans_from,
    spans_json,
)
from partialab.store.tables import annotation_rows, answers, boards, questions

Purpose = Literal["train", "holdout"]
State = Literal["reserved", "planned", "open", "answered", "skipped", "withdrawn"]
"""A question is ``planned`` until the server is known to have it, and ``withdrawn`` if its task
was deleted unanswered. Held-out questions are ``reserved`` until there is budget for them."""

WAITING: tuple[State, ...] = ("planned", "open")


@dataclass(frozen=True)
class Board:
    """The Label Studio project for one kind of question. Its ``marker`` outlives a reused id."""

    id: int
    marker: str
    kind: QuestionKind
    url: str
    remote_id: int | None
    config: str | None
    cursor: str | None


@dataclass(frozen=True)
class Asked:
    """A stored question."""

    id: int
    key: str
    sentence_id: int
    board_id: int | None
    purpose: Purpose
    state: State
    question: Question


@dataclass(frozen=True)
class Reply:
    """One answer as the server gave it, and the annotation that it came to, if any."""

    remote_id: int
    outcome: str
    reason: str | None = None
    annotator: str | None = None
    seconds: float | None = None
    result: Any = None
    annotation: Annotation | None = None


def active_boards(connection: Connection) -> list[Board]:
    """The boards that have not been found deleted, oldest first."""
    columns = (boards.c[name] for name in Board.__dataclass_fields__)
    query = select(*columns).where(~boards.c.retired).order_by(boards.c.id)
    return [Board(*row) for row in connection.execute(query)]


def add_board(connection: Connection, kind: QuestionKind, url: str) -> Board:
    """Record a board before its project is created, so that a crash cannot orphan the project."""
    marker = uuid.uuid4().hex
    statement = insert(boards).values(marker=marker, kind=kind, url=url, retired=False)
    key = connection.execute(statement.returning(boards.c.id)).scalar_one()
    return Board(key, marker, kind, url, None, None, None)


def update_board(connection: Connection, board_id: int, **values: Any) -> None:
    """Change columns of a board."""
    connection.execute(update(boards).where(boards.c.id == board_id).values(**values))


def add_questions(
    connection: Connection, chosen: Iterable[tuple[int, Question]], purpose: Purpose, state: State
) -> None:
    """Store questions, each with its sentence's id."""
    rows = [
        {
            "key": uuid.uuid4().hex,
            "sentence_id": sentence_id,
            "kind": question.kind,
            "purpose": purpose,
            "state": state,
            "highlight": question.highlight,
            "suggestion": None if question.suggestion is None else spans_json(question.suggestion),
            "seconds": question.seconds,
            "cost": question.cost,
            "value": question.value,
            "reason": question.reason,
        }
        for sentence_id, question in chosen
    ]
    if rows:
        connection.execute(insert(questions), rows)


def clear_reserve(connection: Connection) -> None:
    """Forget the reserved questions. Nobody has seen them."""
    connection.execute(delete(questions).where(questions.c.state == "reserved"))


def count_asked(connection: Connection) -> int:
    """How many questions have been put to annotators."""
    return connection.execute(
        select(func.count()).where(questions.c.state != "reserved")
    ).scalar_one()


def count_on_board(connection: Connection, board_id: int) -> int:
    """How many tasks a board's project should hold."""
    return connection.execute(
        select(func.count()).where(questions.c.board_id == board_id)
    ).scalar_one()


def update_question(connection: Connection, question_id: int, **values: Any) -> None:
    """Change columns of a question."""
    connection.execute(update(questions).where(questions.c.id == question_id).values(**values))


def questions_in(connection: Connection, states: Collection[State]) -> list[Asked]:
    """The questions in any of ``states``, oldest first."""
    return _load(connection, questions.c.state.in_(states))


def questions_by_key(connection: Connection, keys: Iterable[str]) -> dict[str, Asked]:
    """The questions with these keys. Unknown keys are left out."""
    return {
        asked.key: asked
        for chunk in chunks(keys)
        for asked in _load(connection, questions.c.key.in_(chunk))
    }


def _load(connection: Connection, condition: ColumnElement[bool]) -> list[Asked]:
    rows = connection.execute(select(questions).where(condition).order_by(questions.c.id)).all()
    sentences = load_sentences(connection, {row.sentence_id for row in rows})
    return [
        Asked(
            row.id,
            row.key,
            row.sentence_id,
            row.board_id,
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
            ),
        )
        for row in rows
    ]


def record_replies(connection: Connection, asked: Asked, replies: Sequence[Reply]) -> list[Reply]:
    """Bring a question up to date with all that its task now holds. Gives what changed.

    Nothing is overwritten: an edit or a deletion adds a row that supersedes the old one.
    """
    query = (
        select(answers, annotation_rows.c.id.label("annotation_id"))
        .outerjoin(annotation_rows, annotation_rows.c.answer_id == answers.c.id)
        .where(answers.c.question_id == asked.id, current(answers))
    )
    stored: Mapping[int, Any] = {row.remote_id: row for row in connection.execute(query)}
    present = {reply.remote_id for reply in replies}
    gone = [Reply(remote_id, "deleted") for remote_id in stored if remote_id not in present]
    changed = []
    for reply in [*replies, *gone]:
        values = {key: value for key, value in vars(reply).items() if key != "annotation"}
        old = stored.get(reply.remote_id)
        if old is not None and all(getattr(old, key) == value for key, value in values.items()):
            continue
        changed.append(reply)
        statement = insert(answers).values(
            question_id=asked.id, supersedes_id=old.id if old else None, **values
        )
        answer_id = connection.execute(statement.returning(answers.c.id)).scalar_one()
        superseded = old.annotation_id if old else None
        if reply.annotation or superseded:
            links = {"answer_id": answer_id, "supersedes_id": superseded}
            connection.execute(
                insert(annotation_rows).values(
                    sentence_id=asked.sentence_id, **links, **annotation_values(reply.annotation)
                )
            )
    outcomes = {reply.outcome for reply in replies}
    state = "answered" if outcomes - {"skip"} else "skipped" if outcomes else "open"
    update_question(connection, asked.id, state=state)
    return changed


@dataclass(frozen=True)
class Spent:
    """One present answer: what was asked, what came of it and how long it took."""

    asked: Asked
    outcome: str
    seconds: float | None
    annotation: Annotation | None


def spending(connection: Connection) -> list[Spent]:
    """Every answer that has not been edited away or deleted, oldest first."""
    by_id = {asked.id: asked for asked in questions_in(connection, ("answered", "skipped"))}
    own = (answers.c.question_id, answers.c.outcome, answers.c.seconds.label("taken"))
    query = (
        select(*own, annotation_rows)
        .outerjoin_from(answers, annotation_rows, annotation_rows.c.answer_id == answers.c.id)
        .where(current(answers), answers.c.outcome != "deleted")
        .order_by(answers.c.id)
    )
    return [
        Spent(
            by_id[row.question_id],
            row.outcome,
            row.taken,
            annotation_from(row) if row.outcome == "label" else None,
        )
        for row in connection.execute(query)
        if row.question_id in by_id
    ]
