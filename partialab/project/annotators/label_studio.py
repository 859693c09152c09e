"""People who answer on a Label Studio server."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from partialab.project.annotators.connection import connect
from partialab.project.annotators.protocol import Sent
from partialab.project.annotators.sync import Sync
from partialab.project.workspace import Workspace
from partialab.store.answers import Response
from partialab.store.queues import Asked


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
        self._sync = Sync(self._space, self._server)
        return self._sync.pull()

    def ask(self, questions: Sequence[Asked]) -> Sent:
        """Create a task for each question that the server lacks."""
        sync = self._sync or Sync(self._space, self._server)
        asked = sync.push(questions)
        links = {kind: self._server.studio.link(key) for kind, key in sync.projects.items()}
        return Sent(asked, sync.projects, links, login=self._server.private)
