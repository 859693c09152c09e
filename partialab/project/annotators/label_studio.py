"""People who answer on a Label Studio server."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from partialab.errors import PartialabError, StudioError
from partialab.project.annotators.protocol import Sent
from partialab.project.annotators.sync import Sync
from partialab.project.workspace import Workspace
from partialab.screens.results import Json
from partialab.screens.terms import contexts_html
from partialab.store import queues
from partialab.store.answers import Response
from partialab.store.queues import Asked
from partialab.studio.client import Studio
from partialab.studio.server import PrivateServer, ServerInfo


class LabelStudio:
    """The server at ``url`` or ``LABEL_STUDIO_URL``, or else the private one, which is started."""

    def __init__(self, space: Workspace, url: str | None, api_key: str | None = None) -> None:
        self._space, self._address = space, (url, api_key)
        self._server = connect(space, url, api_key)
        self._sync: Sync | None = None

    def collect(self, questions: Sequence[Asked]) -> Iterator[Sequence[Response]]:
        """The tasks that have changed since the last pull, whether or not they were open."""
        if self._sync:
            # A restart can change the private server's port. If a user stopped it, it stays so.
            self._server = connect(self._space, *self._address, start=False)
        self._sync = self._server.sync(self._space)
        return self._sync.pull()

    def ask(self, questions: Sequence[Asked]) -> Sent:
        """Create a task for each question that the server lacks."""
        sync = self._sync or self._server.sync(self._space)
        asked = sync.push(questions)
        projects = sync.projects
        links = {kind: self._server.studio.link(key) for kind, key in projects.items()}
        return Sent(asked, projects, links, login=self._server.private, queues=sync.open_queues())


PRIVATE = "private"
"""Stands for the private server's address, whose port can change."""


@dataclass(frozen=True)
class Server:
    """A client, and the account if the server is the private one."""

    studio: Studio
    private: ServerInfo | None

    def sync(self, space: Workspace) -> Sync:
        """Find the project's queues on this server."""
        return Sync(space, self.studio, PRIVATE if self.private else self.studio.url)


def has_tasks(space: Workspace, url: str | None) -> bool:
    """Whether a server may hold tasks. A missing project is looked for only at a ``url``."""
    with space.database.transaction() as connection:
        known = queues.all_queues(connection)
    named = url or os.environ.get("LABEL_STUDIO_URL")
    return any(named or not queue.retired or queue.url == PRIVATE for queue in known)


def connect(
    space: Workspace, url: str | None, api_key: str | None, *, start: bool = True
) -> Server:
    """The server at ``url`` or ``LABEL_STUDIO_URL``, or else the private one.

    With ``start``, the private one is set up and started if need be.
    """
    url = url or os.environ.get("LABEL_STUDIO_URL")
    api_key = api_key or os.environ.get("LABEL_STUDIO_API_KEY")
    with space.database.transaction() as connection:
        places = [queue.url for queue in queues.all_queues(connection) if not queue.retired]
    if not url and places and PRIVATE not in places:
        raise PartialabError(
            f"This project's questions are in the Label Studio at {places[-1]}. "
            "Set LABEL_STUDIO_URL (or --url) and LABEL_STUDIO_API_KEY to reach it."
        )
    own = PrivateServer()
    private = own.status()
    same = url and private and private.url == url.rstrip("/") and (private.running or not api_key)
    if url and not same:
        if not api_key:
            raise PartialabError(
                "Set LABEL_STUDIO_API_KEY to a token from Account & Settings in your Label Studio."
            )
        return Server(Studio(url, api_key), None)
    if start:
        private = own.start(progress=space.progress)
    elif not (private and private.running):
        raise StudioError(
            "Label Studio is not running. `partialab studio start` starts it.", transient=True
        )
    if not (url and api_key) or api_key == private.api_key:
        from partialab.studio.accounts import with_working_key

        private = with_working_key(own, private, space.progress)
        api_key = private.api_key
    return Server(Studio(private.url, api_key, direct=True), private)


def erase_tasks(space: Workspace, ids: Iterable[int], url: str | None, api_key: str | None) -> int:
    """Delete the tasks about these sentences, and their text in others. Returns how many.

    Call it before erasing them from the store, and outside any transaction. It can be
    repeated. No server is contacted if none was ever sent one of the sentences.
    """
    gone = set(ids)
    with space.exclusive():
        with space.database.transaction() as connection:
            showing = {asked.key: asked for asked in queues.questions_showing(connection, gone)}
            retired = any(queue.retired for queue in queues.all_queues(connection))
        if any(q.queue_id is None and q.state == "open" for q in showing.values()):
            space.progress.warn(
                "Some of this text was written to task files by `annotate --to`, or given to an "
                "--annotator. Delete their copies, and any that were imported into Label Studio."
            )
        # A question forgets its queue when the project seems to be gone, which it may not be.
        unplaced = showing and retired and has_tasks(space, url)
        if not (unplaced or any(asked.queue_id for asked in showing.values())):
            return 0
        server = connect(space, url, api_key)
        sync, studio, deleted = server.sync(space), server.studio, 0
        for place in dict.fromkeys(queue.url for queue in sync.elsewhere):
            space.progress.warn(f"Another Label Studio ({place}) may hold this text too.")
        sync.finish_imports()
        for project in sync.all_projects:
            for task_id, data in _to_erase(studio, project, showing, gone):
                if data is None:
                    studio.delete_task(task_id)
                    deleted += 1
                else:
                    studio.rewrite_task(task_id, data)
            for task_id, _ in _to_erase(studio, project, showing, gone):
                raise StudioError(
                    f"Label Studio at {studio.url} accepted the erasure, but task {task_id} of "
                    f"project {project} still holds the text. Delete it there, and try again."
                )
        return deleted


def _to_erase(
    studio: Studio, project: int, showing: Mapping[str, Asked], gone: set[int]
) -> Iterator[tuple[int, Json | None]]:
    """Each task that now holds erased text, with the data to give it, or None to delete it."""
    tasks = studio.our_tasks(project)
    for key, asked in showing.items():
        sides = zip(("before", "after"), asked.neighbours, strict=True)
        # A sentence that another document shares stays, but not this document's meta.
        asides = ["about", *(side for side, other in sides if other in gone)]
        erased = dict.fromkeys(asides, "")
        if any(each.sentence.id in gone for each in asked.question.contexts):
            left = (each for each in asked.question.shown if each.sentence.id not in gone)
            erased["html"] = contexts_html(left)
        for task in tasks.get(key, ()):
            if asked.sentence_id in gone:
                yield task["id"], None
            elif any((task["data"].get(field) or "") != kept for field, kept in erased.items()):
                yield task["id"], {**task["data"], **erased}
