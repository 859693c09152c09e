"""Storing what Label Studio's tasks hold, whether they were pulled or exported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from sqlalchemy import Connection

from partialab.labels.sentence import quoted
from partialab.project.annotators.tasks import Screens
from partialab.project.workspace import Workspace
from partialab.store import answers, queues
from partialab.studio.tasks import RemoteTask


@dataclass(frozen=True)
class Pulled:
    """New or edited answers (``pulled``), and what else changed on the server."""

    pulled: int = 0
    skipped: int = 0
    rejected: int = 0
    deleted: int = 0

    def __add__(self, other: Pulled) -> Pulled:
        return Pulled(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def as_dict(self) -> dict[str, Any]:
        """The counts as JSON values."""
        return dict(vars(self))


def store_answers(
    space: Workspace, connection: Connection, tasks: Sequence[RemoteTask], *, exported: bool = False
) -> Pulled:
    """Record what is new in ``tasks``. One that asks no question of this project is passed over."""
    screens = Screens(space, connection)
    answered = answers.answered_keys(connection) if tasks else set()
    telling = [task for task in tasks if task.answers or task.key in answered]
    known = queues.questions_by_key(connection, (task.key for task in telling))
    outcomes: Counter[str] = Counter()
    for task in telling:
        if (asked := known.get(task.key)) is None:
            continue
        replies = [screens.reply(raw, asked) for raw in task.answers]
        changed = answers.record_replies(
            connection,
            asked,
            replies,
            created=task.created,
            updated=task.updated,
            exported=exported,
        )
        for reply in changed:
            outcomes[reply.outcome] += 1
            if reply.outcome == "rejected":
                space.progress.warn(
                    f"The answer about {quoted(asked.question.text)} (task {task.task_id}) is "
                    f"set aside: {reply.reason}. Edit it in Label Studio."
                )
    given = outcomes["label"] + outcomes["unsure"]
    return Pulled(given, outcomes["skip"], outcomes["rejected"], outcomes["deleted"])
