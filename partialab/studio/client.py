"""A Label Studio server, through its SDK. No other module imports the SDK, which loads slowly."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from partialab.errors import PartialabError
from partialab.labels.questions import QuestionKind
from partialab.labels.schema import Schema
from partialab.studio.answers import RawAnswer, RemoteTask
from partialab.studio.configs import label_config, project_instructions, project_title
from partialab.studio.names import KEY, MODEL_VERSION
from partialab.studio.tasks import Json

T = TypeVar("T")

_PAGE = 500
_TIMEOUT = httpx.Timeout(180, connect=10)
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"  # the only one that the server's filters take
# An answer is stamped before it is committed, so a cursor stays this far behind the clock.
_OVERLAP = timedelta(seconds=30)
# The server applies one list of fields both to a task and to the annotations inside it.
_ANSWER_FIELDS = "id,data,updated_at,annotations,result,was_cancelled,lead_time,completed_by"


class StudioError(PartialabError):
    """A request failed. ``status`` is the server's HTTP status, if it gave one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Studio:
    """The server at ``url``. ``api_key`` is a legacy token or a personal access token."""

    def __init__(self, url: str, api_key: str) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._key = api_key.strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise StudioError("the Label Studio key is empty or garbled; set LABEL_STUDIO_API_KEY")
        self._clock: datetime | None = None
        self._emails: dict[int, str | None] = {}
        self._http = httpx.Client(
            timeout=_TIMEOUT,
            follow_redirects=True,
            # A proxy cannot reach this machine's loopback, and must not see the key.
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
            # With no connection left open, there is nothing for a caller to close.
            limits=httpx.Limits(max_keepalive_connections=0),
            event_hooks={"response": [self._read_clock]},
        )
        # The SDK would repeat a failed import, and the server would store it twice.
        self._sdk = self._call(
            "connect",
            lambda: LabelStudio(  # type: ignore[no-untyped-call]
                base_url=f"{self.url}/",
                api_key=self._key,
                max_retries=0,
                timeout=_TIMEOUT.read,
                httpx_client=self._http,
            ),
        )

    def create_project(self, name: str, kind: QuestionKind, schema: Schema, *, marker: str) -> int:
        """The id of a new project for one kind of question. Ids get reused; ``marker`` does not."""
        create = partial(
            self._sdk.projects.create,
            title=project_title(name, kind),
            description=f"Questions from partialab, which finds them by this mark: {_mark(marker)}",
            label_config=label_config(kind, schema),
            expert_instruction=project_instructions(kind, schema),
            sampling="Sequential sampling",
            show_collab_predictions=True,
            enable_empty_annotation=True,
        )
        return self._call("create a project", lambda: int(_plain(create())["id"]))

    def has_project(self, project_id: int, marker: str) -> bool:
        """Whether the project with this id exists and is the one that was made with ``marker``."""
        try:
            return _mark(marker) in (self._project(project_id).get("description") or "")
        except StudioError as error:
            if error.status != 404:
                raise
        # A wrong address gives 404 too, and must not pass for a deleted project.
        self._call("list projects", lambda: self._sdk.projects.list(page_size=1, include="id"))
        return False

    def find_project(self, marker: str) -> int | None:
        """The id of the oldest project that was made with ``marker``, if there is one."""
        found: list[int] = []
        page, more = 1, True
        while more:
            fetch = partial(
                self._sdk.projects.list, page=page, page_size=100, include="id,description"
            )
            body = self._call("list projects", partial(_page_body, fetch, "results"))
            found += [p["id"] for p in body["results"] if _mark(marker) in (p["description"] or "")]
            page, more = page + 1, bool(body.get("next"))
        return min(found, default=None)

    def update_project(self, project_id: int, kind: QuestionKind, schema: Schema) -> None:
        """Give a project the screen and instructions for ``schema``."""
        update = partial(
            self._sdk.projects.update,
            project_id,
            label_config=label_config(kind, schema),
            expert_instruction=project_instructions(kind, schema),
        )
        self._call(f"update project {project_id}", update)

    def link(self, project_id: int) -> str:
        """The address of a project's labelling stream."""
        return f"{self.url}/projects/{project_id}/data?labeling=1"

    def push(self, project_id: int, tasks: Sequence[Json]) -> dict[str, int]:
        """Queue tasks behind the open ones, the most valuable first. Gives each key's task id.

        The server never deduplicates, and may have stored tasks even if this fails. Look at
        :meth:`task_keys` before sending any of them again.
        """
        ordered = sorted(tasks, key=lambda task: -task.get("meta", {}).get("value", 0.0))
        ids: dict[str, int] = {}
        for start in range(0, len(ordered), _PAGE):
            send = partial(self._import, project_id, ordered[start : start + _PAGE])
            ids |= self._call(f"add tasks to project {project_id}", send)
        if any(task.get("predictions") for task in tasks):
            self._show_suggestions(project_id)
        return ids

    def task_keys(self, project_id: int) -> dict[str, int]:
        """The task id of every key that is in the project now."""
        keys: dict[str, int] = {}
        for page in self._pages(project_id, "id,data"):
            for task in page:
                if (key := _key_of(task)) is not None:
                    keys.setdefault(key, task["id"])
        return keys

    def task_count(self, project_id: int) -> int:
        """How many tasks the project holds, answered or not, ours or not."""
        return int(self._task_page(project_id, "id", [], size=1)["total"])

    def changed(self, project_id: int, since: str | None) -> tuple[list[RemoteTask], str | None]:
        """The tasks updated after the cursor ``since`` (None for all), and the next cursor.

        Nothing is missed, at the price that a task updated in the last half minute comes again
        next time. Deleted tasks do not come at all.
        """
        filters = [] if since is None else [_greater("updated_at", "Datetime", since)]
        tasks: list[Json] = []
        began = None
        for page in self._pages(project_id, _ANSWER_FIELDS, filters):
            began = began or self._clock
            tasks += page
        remote = [
            RemoteTask(key, task["id"], self._answers(task))
            for task in tasks
            if (key := _key_of(task)) is not None
        ]
        if not tasks:
            return remote, since
        newest = max(datetime.fromisoformat(str(task["updated_at"])) for task in tasks)
        # Whatever was saved while the pages were read is later than `began`.
        safe = min(newest, (began or newest) - _OVERLAP)
        return remote, max(since or "", safe.astimezone(UTC).strftime(_TIME_FORMAT))

    def _project(self, project_id: int) -> Json:
        return self._call(
            f"read project {project_id}", lambda: _plain(self._sdk.projects.get(project_id))
        )

    def _import(self, project_id: int, batch: list[Json]) -> dict[str, int]:
        request: Any = batch
        reply = self._sdk.projects.import_tasks(project_id, request=request, return_task_ids=True)
        ids = _plain(reply).get("task_ids") or []
        return dict(zip((task["data"][KEY] for task in batch), ids, strict=True))

    def _show_suggestions(self, project_id: int) -> None:
        # An import sets the version only if the project has none.
        if self._project(project_id).get("model_version") != MODEL_VERSION:
            update = partial(self._sdk.projects.update, project_id, model_version=MODEL_VERSION)
            self._call(f"update project {project_id}", update)

    def _pages(
        self, project_id: int, include: str, filters: Sequence[Json] = ()
    ) -> Iterator[list[Json]]:
        # Page numbers and totals shift when tasks change meanwhile, and would skip one. So each
        # page starts after the last id, and only an empty page is the end.
        last = 0
        while True:
            after = [*filters, _greater("id", "Number", last)]
            body = self._task_page(project_id, include, after, size=_PAGE)
            if not body["tasks"]:
                return
            yield body["tasks"]
            last = body["tasks"][-1]["id"]

    def _task_page(self, project_id: int, include: str, filters: list[Json], *, size: int) -> Json:
        query = {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": filters}}
        fetch = partial(
            self._sdk.tasks.list,
            project=project_id,
            fields="all" if "annotations" in include else "task_only",
            include=include,
            page_size=size,
            query=json.dumps(query),
            resolve_uri=False,
        )
        return self._call(f"read project {project_id}", partial(_page_body, fetch, "tasks"))

    def _answers(self, task: Json) -> tuple[RawAnswer, ...]:
        annotations = task.get("annotations")
        # A missing field would otherwise read as a deleted answer, or as one that says "no spans".
        if annotations is None or any({"result", "was_cancelled"} - set(a) for a in annotations):
            raise StudioError(
                f"Label Studio at {self.url} sent task {task['id']} without its answers; "
                "partialab is made for version 1.23"
            )
        return tuple(
            RawAnswer(
                id=annotation["id"],
                annotator=self._email(annotation.get("completed_by")),
                seconds=annotation.get("lead_time"),
                skipped=bool(annotation["was_cancelled"]),
                result=annotation["result"] or [],
            )
            for annotation in sorted(annotations, key=lambda a: a["id"])
        )

    def _email(self, user: int | Json | None) -> str | None:
        if not isinstance(user, int):
            return user.get("email") if user else None
        if user not in self._emails:
            users = self._call("list users", lambda: [_plain(u) for u in self._sdk.users.list()])
            self._emails |= {user: None} | {u["id"]: u.get("email") for u in users}
        return self._emails[user]

    def _read_clock(self, response: httpx.Response) -> None:
        with suppress(ValueError):
            sent = parsedate_to_datetime(response.headers.get("date", "")).replace(tzinfo=UTC)
            # The header is written last, and the query may have run long before it.
            response.read()
            self._clock = sent - response.elapsed

    def _call(self, doing: str, request: Callable[[], T]) -> T:
        """Run a request, and turn any failure into one line that holds no secret."""
        status = None
        try:
            return request()
        except ApiError as error:
            status, cause = error.status_code, _refusal(error)
        except httpx.TimeoutException:
            cause = "it did not answer in time; try again"
        except httpx.HTTPError as error:
            cause = f"it cannot be reached ({error}); check the address and that it is running"
        except Exception as error:  # the SDK fails in many ways on a reply of another shape
            cause = f"its reply is not Label Studio's ({type(error).__name__}); check the address"
        # Raised out here so as not to chain the SDK's error, whose text holds a session cookie.
        message = f"could not {doing} on Label Studio at {self.url}: {cause}"
        raise StudioError(" ".join(message.replace(self._key, "***").split()), status)


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host:
            return address.copy_with(query=None, fragment=None)
    raise StudioError("the Label Studio address must look like http://HOST:PORT or https://HOST")


def _refusal(error: ApiError) -> str:
    body = error.body if isinstance(error.body, dict) else {}
    detail = str(body.get("validation_errors") or body.get("detail") or "")[:300].rstrip(".")
    if error.status_code == 401:
        return (
            f"it refused the key ({detail or 'HTTP 401'}); "
            "set LABEL_STUDIO_API_KEY to a token from its Account & Settings page"
        )
    if not detail:
        return f"it answered HTTP {error.status_code}; check the address and the server's log"
    return f"it answered HTTP {error.status_code}: {detail}"


def _plain(model: Any) -> Json:
    """An SDK model as plain data. Its types describe the paid edition, and often do not fit."""
    return dict(model if isinstance(model, dict) else model.model_dump(warnings=False))


def _page_body(fetch: Callable[[], Any], items: str) -> Json:
    body = _plain(fetch().response)
    return {**body, items: list(body[items])}


def _key_of(task: Json) -> str | None:
    key = (task.get("data") or {}).get(KEY)
    return key if isinstance(key, str) else None


def _greater(column: str, column_type: str, value: object) -> Json:
    name = f"filter:tasks:{column}"
    return {"filter": name, "operator": "greater", "type": column_type, "value": value}


def _mark(marker: str) -> str:
    return f"[{marker}]"
