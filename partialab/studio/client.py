"""Reading and changing the projects and tasks of a Label Studio server."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_exponential

from partialab.errors import StudioError
from partialab.screens.names import KEY, MODEL_VERSION, QUESTION
from partialab.screens.results import Json
from partialab.screens.screen import ASIDES, Screen
from partialab.studio.tasks import RemoteTask, key_of, remote_task, server_time

if TYPE_CHECKING:
    from label_studio_sdk import LabelStudio

_BATCH = 500
_PAGE = 10_000
_IMPORT_SECONDS = 600
# An answer gets its timestamp before it is committed, so a cursor lags by this much.
_OVERLAP = timedelta(seconds=30)
# The server applies one list of fields both to a task and to the annotations inside it.
_ANSWER_FIELDS = (
    "id,data,created_at,updated_at,annotations,result,was_cancelled,lead_time,completed_by"
)
_HIDDEN_COLUMNS = (
    *("inner_id", "annotations_ids", "annotations_results", "avg_lead_time", "draft_exists"),
    *("predictions_score", "predictions_results", "predictions_model_versions", "file_upload"),
    *("storage_filename", "created_at", "updated_at", "updated_by", "total_predictions"),
    *(f"data.{name}" for name in (*ASIDES, "html", KEY, QUESTION)),
)
_SPACER = Screen(
    "partialab: temporary, do not label", '<View><Text name="text" value="$text"/></View>', ""
)


@dataclass(frozen=True)
class RemoteProject:
    """A project's id, how many tasks it holds, and whether its stream shows our suggestions."""

    id: int
    description: str
    tasks: int
    suggesting: bool

    def marked(self, marker: str) -> bool:
        """Whether it was created with ``marker``. Ids are reused, but markers are not."""
        return f"[{marker}]" in self.description


class Studio:
    """The server at ``url``. ``api_key`` is a legacy token or a personal access token."""

    def __init__(self, url: str, api_key: str, *, direct: bool = False) -> None:
        from partialab.studio.session import Session

        self._session = Session(url, api_key, direct=direct)
        self._call = self._session.call
        self._emails: dict[int, str] | None = None
        self.url = self._session.url

    def projects(self, ids: Sequence[int] | None = None) -> list[RemoteProject]:
        """The existing projects with these ``ids``, or all projects, oldest first."""
        options: Json = {
            "ids": None if ids is None else ",".join(map(str, sorted(set(ids)))),
            "include": "id,description,task_number,model_version",
            "ordering": "id",
            "page_size": 100,
        }
        found: list[Json] = []
        more = True
        while more:
            options["page"] = options.get("page", 0) + 1
            body = self._page("list projects", lambda sdk: sdk.projects.list(**options), "results")
            found += body["results"]
            more = bool(body.get("next"))
        return [
            RemoteProject(
                each["id"],
                each["description"] or "",
                each["task_number"] or 0,
                each["model_version"] == MODEL_VERSION,
            )
            for each in found
        ]

    def find_project(self, marker: str) -> int | None:
        """The id of the oldest project that was created with ``marker``, if there is one."""
        return min((each.id for each in self.projects() if each.marked(marker)), default=None)

    def create_project(self, screen: Screen, *, marker: str) -> int:
        """Create a project that serves tasks in the order they were added, and return its id."""
        options: Json = {
            **_shown(screen),
            "description": f"{screen.title}. Keep this marker for partialab: [{marker}]",
            "sampling": "Sequential sampling",
            "show_collab_predictions": True,
            "enable_empty_annotation": True,
        }
        return self._call(
            "create a project", lambda sdk: int(_plain(sdk.projects.create(**options))["id"])
        )

    def update_project(self, project_id: int, screen: Screen) -> None:
        """Replace a project's title, label config and instructions."""
        self._update(project_id, **_shown(screen))

    def hide_columns(self, project_id: int) -> None:
        """Keep markup and keys out of a project's task list, unless it already has a tab."""
        hidden = [f"tasks:{name}" for name in _HIDDEN_COLUMNS]
        tab: Any = {
            "title": "Questions",
            "hiddenColumns": {"explore": hidden, "labeling": hidden},
            "columnsWidth": {"tasks:data.text": 600},
        }
        action = f"arrange the task list of project {project_id}"
        if not self._call(action, lambda sdk: sdk.views.list(project=project_id)):
            self._call(action, lambda sdk: sdk.views.create(project=project_id, data=tab))

    def show_suggestions(self, project_id: int) -> None:
        """Make the labelling stream show our predictions. Only the first import does so itself."""
        self._update(project_id, model_version=MODEL_VERSION, show_collab_predictions=True)

    def link(self, project_id: int) -> str:
        """The address of a project's labelling stream."""
        return f"{self.url}/projects/{project_id}/data?labeling=1"

    def push(
        self,
        project_id: int,
        tasks: Sequence[Json],
        *,
        queued: Callable[[int], object] = lambda import_id: None,
    ) -> dict[str, int]:
        """Add tasks after the existing ones, in order. Returns the task id of each key.

        The server never deduplicates, and may have stored tasks even if this fails, so check
        :meth:`task_keys` before resending. The paid editions import in the background, so first
        call :meth:`wait_for_import` with the last id that was passed to ``queued``.
        """
        keys, action = [task["data"][KEY] for task in tasks], f"add tasks to project {project_id}"
        ids: list[int] = []
        for start in range(0, len(tasks), _BATCH):
            made, import_id = self._import(project_id, tasks[start : start + _BATCH])
            ids += made
            if import_id is not None:
                queued(import_id)
                if (failure := self.wait_for_import(project_id, import_id)) is not None:
                    cause = f"its import {import_id} failed ({failure}). Fix that, and try again"
                    raise self._session.error(action, cause)
        found = dict(zip(keys, ids, strict=True)) if ids or not keys else self.task_keys(project_id)
        if not found.keys() >= set(keys):
            raise self._session.error(action, "some were not stored. Try again", transient=True)
        return {key: found[key] for key in keys}

    def wait_for_import(self, project_id: int, import_id: int) -> str | None:
        """Wait for a background import to end. Returns the cause if it failed."""
        action = f"finish import {import_id} of project {project_id}"
        poll = Retrying(
            retry=retry_if_result(lambda state: state["status"] not in ("completed", "failed")),
            wait=wait_exponential(multiplier=0.2, exp_base=1.5, max=10),
            stop=stop_after_delay(_IMPORT_SECONDS),
        )
        try:
            state = poll(
                self._call,
                action,
                lambda sdk: _plain(sdk.tasks.create_many_status(project_id, import_id)),
            )
        except RetryError:
            cause = "it is still running. Check the server's workers, and try again later"
            raise self._session.error(action, cause, transient=True) from None
        return None if state["status"] == "completed" else str(state["error"] or "no cause")[:300]

    @contextmanager
    def ids_above(self, last: int, *, marker: str) -> Iterator[None]:
        """Within this block, new tasks get ids above ``last``.

        The server reuses the ids of deleted tasks, so a browser that still shows a deleted task
        would save its answer on the new one. A temporary project occupies those ids meanwhile.
        """
        spacer = self.find_project(marker)  # a crash may have left one
        if last and not self._has_task(last):
            spacer = spacer or self.create_project(_SPACER, marker=marker)
            blank = {"data": {"text": ""}}
            # A paid edition returns no ids here, but its PostgreSQL never reuses them.
            count = 1
            while (ids := self._import(spacer, [blank] * count)[0]) and ids[-1] < last:
                count = min(last - ids[-1], _PAGE)
        yield
        if spacer is not None:
            self._call(f"delete project {spacer}", lambda sdk: sdk.projects.delete(spacer))

    def ask_several(self, task_id: int, annotators: int) -> None:
        """Make the labelling stream serve a task until this many people have answered it."""
        self._edit(task_id, overlap=annotators, is_labeled=False)

    def rewrite_task(self, task_id: int, data: Mapping[str, Any]) -> None:
        """Replace what a task shows."""
        self._edit(task_id, data=dict(data))

    def delete_task(self, task_id: int) -> None:
        """Delete a task with its answers, drafts and predictions."""
        self._call(f"delete task {task_id}", lambda sdk: sdk.tasks.delete(str(task_id)))

    def our_tasks(self, project_id: int) -> dict[str, list[Json]]:
        """The ``id``, ``data`` and ``total_annotations`` of each key's tasks, oldest first."""
        found = defaultdict(list)
        for page in self._pages(project_id, "id,data,total_annotations"):
            for task in page:
                if (key := key_of(task)) is not None:
                    found[key].append(task)
        return dict(found)

    def task_keys(self, project_id: int) -> dict[str, int]:
        """The task id of every key that is in the project now."""
        return {key: tasks[0]["id"] for key, tasks in self.our_tasks(project_id).items()}

    def changed(self, project_id: int, since: str | None) -> tuple[list[RemoteTask], str | None]:
        """The tasks updated after the cursor ``since`` (None for all), and the next cursor.

        So that nothing is missed, a task updated in the last 30 seconds is returned again next
        time. Deleted tasks are not returned.
        """
        filters = [] if since is None else [_greater("updated_at", "Datetime", since)]
        tasks: list[Json] = []
        began = None
        for page in self._pages(project_id, _ANSWER_FIELDS, filters):
            began = began or self._session.http.clock
            tasks += page
        if not tasks:
            return [], since
        try:
            ours = (task for task in tasks if key_of(task) is not None)
            remote = [remote_task(task, partial(self._email, task["id"])) for task in ours]
        except ValueError as error:
            raise StudioError(
                f"Label Studio at {self.url} sent a task that cannot be read ({error}). "
                "Use version 1.23, which partialab supports."
            ) from None
        newest = max(server_time(str(task["updated_at"])) for task in tasks)
        # Whatever was saved while the pages were read is later than `began`.
        safe = min(newest, server_time(began - _OVERLAP)) if began else ""
        return remote, max(since or "", safe) or None

    def _update(self, project_id: int, **values: Any) -> None:
        action = f"update project {project_id}"
        self._call(action, lambda sdk: sdk.projects.update(project_id, **values))

    def _edit(self, task_id: int, **values: Any) -> None:
        self._call(f"update task {task_id}", lambda sdk: sdk.tasks.update(str(task_id), **values))

    def _has_task(self, task_id: int) -> bool:
        try:
            self._call(f"read task {task_id}", lambda sdk: sdk.tasks.get(str(task_id)))
        except StudioError as error:
            if error.status not in (403, 404):
                raise
            return error.status == 403
        return True

    def _import(self, project_id: int, batch: Any) -> tuple[list[int], int | None]:
        """The ids of the new tasks, or the id of the background import that will create them."""

        def send(sdk: LabelStudio) -> tuple[list[int], int | None]:
            reply = sdk.projects.import_tasks(project_id, request=batch, return_task_ids=True)
            if reply.import_ is not None:
                return [], reply.import_
            return [key for _, key in zip(batch, _plain(reply)["task_ids"], strict=True)], None

        return self._call(f"add tasks to project {project_id}", send)

    def _pages(
        self, project_id: int, include: str, filters: Sequence[Json] = ()
    ) -> Iterator[list[Json]]:
        # Page numbers and totals shift when tasks change meanwhile, and would skip one. So each
        # page starts after the last id, and only an empty page is the end.
        last = 0
        while tasks := self._tasks(project_id, include, [*filters, _greater("id", "Number", last)]):
            yield tasks
            last = tasks[-1]["id"]

    def _tasks(self, project_id: int, include: str, filters: list[Json]) -> list[Json]:
        query = {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": filters}}
        options: Json = {
            "project": project_id,
            "fields": "all" if "result" in include else "task_only",
            "include": include,
            "page_size": _PAGE,
            "query": json.dumps(query),
            "resolve_uri": False,
        }
        action = f"read project {project_id}"
        return list(self._page(action, lambda sdk: sdk.tasks.list(**options), "tasks")["tasks"])

    def _page(self, action: str, fetch: Callable[[LabelStudio], Any], items: str) -> Json:
        def read(sdk: LabelStudio) -> Json:
            body = _plain(fetch(sdk).response)
            return {**body, items: list(body[items])}

        return self._call(action, read)

    def _email(self, task_id: int, user: int) -> str:
        """A user's email address, from the list of users or else from a task they answered."""

        def authors(sdk: LabelStudio) -> list[Any]:
            return [a["completed_by"] for a in _plain(sdk.tasks.get(str(task_id)))["annotations"]]

        if self._emails is None:
            self._emails = self._users("list users", lambda sdk: [*map(_plain, sdk.users.list())])
        if user not in self._emails:
            self._emails |= self._users(f"read task {task_id}", authors)
        return self._emails.setdefault(user, f"user {user}")

    def _users(self, action: str, request: Callable[[LabelStudio], list[Any]]) -> dict[int, str]:
        try:
            users = self._call(action, request)
        except StudioError as error:
            # Continuing after any other error could give a known person a second name.
            if error.status not in (403, 404):
                raise
            return {}
        return {u["id"]: u["email"] for u in users if isinstance(u, dict) and u.get("email")}


def _shown(screen: Screen) -> Json:
    return {
        "title": screen.title,
        "label_config": screen.config,
        "expert_instruction": screen.instructions,
    }


def _plain(model: Any) -> Json:
    """An SDK model as plain data. Its types describe the paid edition, and often do not fit."""
    return dict(model if isinstance(model, dict) else model.model_dump(warnings=False))


def _greater(column: str, column_type: str, value: object) -> Json:
    name = f"filter:tasks:{column}"
    return {"filter": name, "operator": "greater", "type": column_type, "value": value}
