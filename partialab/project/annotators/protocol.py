"""The annotator protocol, annotators by name, and the two steps that use one: ask and collect."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Protocol

from sqlalchemy import Connection

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.labels.sentence import quoted
from partialab.plugins import Registry
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import answers, label_types, queues
from partialab.store.answers import Reply
from partialab.store.answers import Response as Response
from partialab.store.queues import Asked as Asked
from partialab.studio.server import ServerInfo


class Annotator(Protocol):
    """Anything that answers questions. The two methods may be called in different processes."""

    def ask(self, questions: Sequence[Asked]) -> Sent | None:
        """Pass on the unanswered questions. Those whose ``state`` is ``planned`` are new."""

    def collect(self, questions: Sequence[Asked]) -> Iterable[Sequence[Response]]:
        """Yield batches of answers to ``questions``, which are open or have a rejected answer.

        Each batch is stored before the next is requested, and storing one twice changes nothing.
        """


@dataclass(frozen=True)
class OpenQueue:
    """A Label Studio project, and how many questions of each kind are ``open`` in it."""

    name: str
    link: str
    open: dict[str, int]


@dataclass(frozen=True)
class Sent:
    """How many questions were newly ``asked``, and where the annotators find them."""

    asked: int = 0
    projects: dict[str, int] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)
    login: ServerInfo | None = None
    queues: list[OpenQueue] = field(default_factory=list)


@dataclass(frozen=True)
class Pulled(Result):
    """The number of new or edited answers (``pulled``), and of the other changes."""

    pulled: int = 0
    skipped: int = 0
    rejected: int = 0
    deleted: int = 0
    flagged: int = 0
    """How many of the ``pulled`` answers may be slips."""

    def __add__(self, other: Pulled) -> Pulled:
        return Pulled(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


ANNOTATORS: Registry[Callable[[Workspace, str], Annotator]] = Registry("annotator")


def open_annotator(space: Workspace, annotator: str | Annotator) -> Annotator:
    """The annotator named ``NAME`` or ``NAME:ARGUMENT``. An object is returned as it is."""
    if not isinstance(annotator, str):
        return annotator
    name, _, argument = annotator.partition(":")
    return ANNOTATORS.named(name)(space, argument)


def ask(space: Workspace, annotator: Annotator) -> Sent:
    """Give the annotator the unanswered questions, and record them as open."""
    with space.database.transaction(write=True) as connection:
        waiting = queues.questions_in(connection, queues.WAITING)
        if waiting:  # an answer must stay readable if its type is later removed from the settings
            label_types.add_types(connection, space.schema(connection))
            space.note_guidelines(connection)
    sent = annotator.ask(waiting)
    with space.database.transaction(write=True) as connection:
        queues.mark_open(connection, waiting)
    return sent or Sent(sum(asked.state == "planned" for asked in waiting))


def collect(space: Workspace, annotator: Annotator) -> Pulled:
    """Store the annotator's new, edited and deleted answers."""
    with space.database.transaction() as connection:
        rejected = [a.asked for a in answers.current_answers(connection) if a.outcome == "rejected"]
        questions = [*queues.questions_in(connection, ["open"]), *rejected]
    pulled = Pulled()
    for batch in filter(None, annotator.collect(questions)):
        with space.database.transaction(write=True) as connection:
            pulled += store_responses(space, connection, batch)
    return pulled


def store_responses(space: Workspace, connection: Connection, batch: Iterable[Response]) -> Pulled:
    """Store what is new in ``batch``. An invalid answer is kept, but gives no label."""
    schema = space.schema(connection)
    outcomes: Counter[str] = Counter()
    for response in batch:
        text = response.asked.question.text
        replies = [
            replace(reply, outcome="rejected", reason=reason, annotation=None)
            if reply.annotation and (reason := _problem(reply.annotation, text, schema))
            else reply
            for reply in response.replies
        ]
        for reply in answers.record(connection, replace(response, replies=replies)):
            outcomes[reply.outcome] += 1
            if reply.outcome == "rejected":
                space.progress.warn(_warning(response, reply, "was rejected", "Correct"))
            elif reply.outcome == "label" and reply.reason:
                outcomes["flagged"] += 1
                space.progress.warn(_warning(response, reply, "may be a slip", "Check"))
    given = outcomes["label"] + outcomes["unsure"]
    return Pulled(given, *(outcomes[name] for name in ("skip", "rejected", "deleted", "flagged")))


def _problem(annotation: Annotation, text: str, schema: Schema) -> str | None:
    for facet, name in set(annotation.pairs()) - set(schema.pairs()):
        return f"{name!r} is not a type of {facet!r}"
    return annotation.fault(text)


def _warning(response: Response, reply: Reply, verdict: str, action: str) -> str:
    message = f"The answer about {quoted(response.asked.question.text)} {verdict}"
    task = f" {action} task {response.task_id} in Label Studio." if response.task_id else ""
    return f"{message}: {reply.reason}.{task}"
