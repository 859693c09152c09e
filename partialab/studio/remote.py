"""Tasks and their answers as Label Studio gives them, from its API or in an export."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from partialab.studio.names import KEY
from partialab.studio.tasks import Json


@dataclass(frozen=True)
class RawAnswer:
    """One annotation as the server holds it. An edit keeps the ``id``.

    ``annotator`` is an e-mail address, if known. ``seconds`` is clock time, idle time included.
    """

    id: int
    annotator: str | None
    seconds: float | None
    skipped: bool
    result: list[Json]


@dataclass(frozen=True)
class RemoteTask:
    """A task with all of its present answers: one that is missing has been deleted."""

    key: str
    task_id: int
    answers: tuple[RawAnswer, ...]
    created: str = ""
    updated: str = ""


def key_of(task: Any) -> str | None:
    """The question that a task asks, or None if the task is someone else's."""
    data = task.get("data") if isinstance(task, dict) else None
    key = data.get(KEY) if isinstance(data, dict) else None
    return key if isinstance(key, str) else None


def server_time(moment: datetime | str) -> str:
    """A time in the only form that the server's filters take. Such strings sort by time."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def remote_task(task: Json, person: Callable[[int], str | None]) -> RemoteTask:
    """Read one of our tasks, naming users by ``person``. A ``ValueError`` says what is wrong."""
    annotations = task.get("annotations")
    # A missing field would otherwise read as a deleted answer, or as one that says "no spans".
    if not isinstance(annotations, list) or not all(
        isinstance(each, dict) and "result" in each and type(each.get("id")) is int
        for each in annotations
    ):
        raise ValueError("its annotations are missing, or lack an id or a result")
    answers = {
        each["id"]: RawAnswer(
            each["id"],
            _annotator(each.get("completed_by"), person),
            _seconds(each.get("lead_time")),
            bool(each.get("was_cancelled")),
            each["result"] or [],
        )
        for each in sorted(annotations, key=lambda each: each["id"])
    }
    created, updated = (
        server_time(str(task[name])) if task.get(name) else ""
        for name in ("created_at", "updated_at")
    )
    return RemoteTask(task["data"][KEY], task.get("id", 0), (*answers.values(),), created, updated)


def _annotator(user: Any, person: Callable[[int], str | None]) -> str | None:
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    return person(user) if isinstance(user, int) else user if isinstance(user, str) else None


def _seconds(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None
