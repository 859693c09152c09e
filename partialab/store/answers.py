"""Answers as they were given. Nothing is overwritten: a later row supersedes an earlier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sqlalchemy import Connection, insert, select

from partialab.labels.annotation import Annotation
from partialab.store.queues import Asked, questions_in, update_questions
from partialab.store.rows import AS_ANSWERED, annotation_from, annotation_values, current
from partialab.store.tables import annotation_rows, answers, questions


@dataclass(frozen=True)
class Reply:
    """One annotator's answer as it was given, and the annotation that it was read as, if any.

    ``reason`` says why it is ``rejected``, or why its ``label`` may be a slip. It is ``replaced``
    once its annotator has answered the same task again.
    """

    remote_id: int
    outcome: str
    reason: str | None = None
    annotator: str | None = None
    seconds: float | None = None
    result: Any = None
    annotation: Annotation | None = None


@dataclass(frozen=True)
class Response:
    """All the replies that one task now has. A stored one that is missing has been deleted.

    A question can have several tasks, as when two servers were given the same file. They are told
    apart by the time when they were ``created``. An ``exported`` task may be an old copy, and
    counts only if it was ``updated`` after the one that is stored.
    """

    asked: Asked
    replies: Sequence[Reply]
    task_id: int | None = None
    created: str = ""
    updated: str = ""
    exported: bool = False

    @classmethod
    def of(
        cls, asked: Asked, label: Annotation | None, *, annotator: str, seconds: float | None = None
    ) -> Self:
        """A single answer. None is "mixed or unsure", which counts as work but gives no label."""
        label = label and replace(label, annotator=annotator, seconds=seconds)
        outcome = "label" if label else "unsure"
        # An edit is recognised by its ``result``, which differs from the stored one.
        return cls(asked, [Reply(0, outcome, None, annotator, seconds, repr(label), label)])

    @classmethod
    def skip(cls, asked: Asked, *, annotator: str) -> Self:
        """A refusal to answer. The sentence is not asked about again."""
        return cls(asked, [Reply(0, "skip", annotator=annotator)])


def answered_keys(connection: Connection) -> set[str]:
    """The keys of the questions that have ever had an answer."""
    return set(connection.scalars(select(questions.c.key).join(answers)))


def record(connection: Connection, response: Response) -> list[Reply]:
    """Store a response to a question, and return the replies that changed."""
    asked, replies = response.asked, response.replies
    created, updated = response.created, response.updated
    query = (
        select(answers, annotation_rows.c.id.label("annotation_id"))
        .outerjoin(annotation_rows, annotation_rows.c.answer_id == answers.c.id)
        .where(answers.c.question_id == asked.id, current(answers))
        .order_by(annotation_rows.c.id)  # an edit supersedes a relabel's copy, if there is one
    )
    rows = connection.execute(query).all()
    stored = {row.remote_id: row for row in rows if row.task_created in (None, created)}
    newest = max((row.task_updated or "" for row in stored.values()), default="")
    if response.exported and updated and updated <= newest:
        return []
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
            question_id=asked.id,
            supersedes_id=old.id if old else None,
            task_created=created,
            task_updated=updated,
            **values,
        )
        answer_id = connection.execute(statement.returning(answers.c.id)).scalar_one()
        superseded = old.annotation_id if old else None
        if reply.annotation or superseded:
            links = {"answer_id": answer_id, "supersedes_id": superseded}
            links["sentence_id"] = asked.sentence_id
            # The annotator may have seen only the types and guidelines that were sent with it.
            links |= {"before_type": asked.before_type, "guidelines": asked.guidelines}
            connection.execute(
                insert(annotation_rows).values(**links, **annotation_values(reply.annotation))
            )
    if changed:
        elsewhere = (row.outcome for row in rows if row.task_created not in (None, created))
        outcomes = {*elsewhere, *(reply.outcome for reply in replies)} - {"deleted"}
        state = "answered" if outcomes - {"skip"} else "skipped" if outcomes else "open"
        update_questions(connection, {asked.id: {"state": state}})
    return changed


@dataclass(frozen=True)
class StoredAnswer:
    """A current answer: its question, annotator, outcome and time."""

    asked: Asked
    outcome: str
    seconds: float | None
    annotation: Annotation | None
    annotator: str | None = None
    reason: str | None = None

    @property
    def flagged(self) -> bool:
        """Whether it gives a label that may be a slip."""
        return self.outcome == "label" and self.reason is not None


def current_answers(connection: Connection) -> list[StoredAnswer]:
    """Every answer that has not been edited, deleted or replaced by a newer one, oldest first."""
    by_id = {asked.id: asked for asked in questions_in(connection, ("answered", "skipped"))}
    own = (answers.c.question_id, answers.c.outcome, answers.c.reason)
    source = (answers.c.seconds.label("taken"), answers.c.annotator.label("person"))
    query = (
        select(*own, *source, annotation_rows)
        .outerjoin_from(answers, annotation_rows, AS_ANSWERED)
        .where(current(answers), answers.c.outcome.not_in(("deleted", "replaced")))
        .order_by(answers.c.id)
    )
    return [
        StoredAnswer(
            by_id[row.question_id],
            row.outcome,
            row.taken,
            annotation_from(row) if row.outcome == "label" else None,
            row.person,
            row.reason,
        )
        for row in connection.execute(query)
        if row.question_id in by_id
    ]
