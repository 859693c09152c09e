"""Choosing the Label Studio server to use, and connecting to it."""

from __future__ import annotations

import os
from dataclasses import dataclass

from partialab.errors import PartialabError
from partialab.project.workspace import Workspace
from partialab.store import queues
from partialab.studio.client import Studio
from partialab.studio.errors import StudioError
from partialab.studio.server import PrivateServer, ServerInfo

PRIVATE = "private"
"""Stands for the private server's address, whose port can change."""


@dataclass(frozen=True)
class Server:
    """A client, and the account if the server is the private one."""

    studio: Studio
    private: ServerInfo | None

    @property
    def place(self) -> str:
        """What the project's queues call this server."""
        return PRIVATE if self.private else self.studio.url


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
