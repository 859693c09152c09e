"""What goes wrong with a Label Studio server."""

from __future__ import annotations

from partialab.errors import PartialabError


class StudioError(PartialabError):
    """A request failed. ``status`` is its HTTP status, and a ``passing`` fault may go away."""

    def __init__(self, message: str, status: int | None = None, *, passing: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.passing = passing
