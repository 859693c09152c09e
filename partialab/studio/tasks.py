"""Tasks and their answers, as they come from Label Studio's API or from an export."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from partialab.screens.names import KEY, QUESTION
from partialab.screens.results import Json, RawAnswer, raw_answer


@dataclass(frozen=True)
class RemoteTask:
    """A task with all of its current answers. An answer that is missing has been deleted."""

    key: str
    task_id: int
    answers: tuple[RawAnswer, ...]
    created: str = ""
    updated: str = ""
    facets: tuple[str, ...] = ()
    """The project's facets when the task was made, if it states them."""


def key_of(task: Any) -> str | None:
    """The key of a task's question, or None if partialab did not create the task."""
    data = task.get("data") if isinstance(task, dict) else None
    key = data.get(KEY) if isinstance(data, dict) else None
    return key if isinstance(key, str) else None


def server_time(moment: datetime | str) -> str:
    """A time in the only format that the server's filters accept. Such strings sort by time."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def remote_task(task: Json, user_name: Callable[[int], str]) -> RemoteTask:
    """Read one of our tasks, or raise ``ValueError``. ``user_name`` names a user by their id."""
    annotations = task.get("annotations")
    # A missing field would otherwise be read as a deleted answer, or as one that says "no spans".
    if not isinstance(annotations, list) or not all(
        isinstance(each, dict) and "result" in each and type(each.get("id")) is int
        for each in annotations
    ):
        raise ValueError("its annotations are missing, or lack an id or a result")
    answers = {
        each["id"]: raw_answer(each, user_name)
        for each in sorted(annotations, key=lambda each: each["id"])
    }
    created, updated = (
        server_time(str(task[name])) if task.get(name) else ""
        for name in ("created_at", "updated_at")
    )
    match task["data"].get(QUESTION):
        case {"facets": [*names]}:
            facets = tuple(map(str, names))
        case _:
            facets = ()
    key, given = task["data"][KEY], tuple(answers.values())
    return RemoteTask(key, task.get("id", 0), given, created, updated, facets)
