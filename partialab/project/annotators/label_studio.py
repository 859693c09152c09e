"""People who answer on a Label Studio server."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from partialab.errors import PartialabError
from partialab.project.annotators.protocol import Sent
from partialab.project.annotators.sync import Sync
from partialab.project.workspace import Workspace
from partialab.store import queues
from partialab.store.answers import Response
from partialab.store.queues import Asked
from partialab.studio.client import Studio
from partialab.studio.errors import StudioError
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
        links = {kind: self._server.studio.link(key) for kind, key in sync.projects.items()}
        return Sent(asked, sync.projects, links, login=self._server.private)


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
