"""The error that is raised when a request to Label Studio fails."""

from __future__ import annotations

from partialab.errors import PartialabError


class StudioError(PartialabError):
    """A request failed with the HTTP ``status``. If it is ``transient``, a retry may succeed."""

    def __init__(self, message: str, status: int | None = None, *, transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
