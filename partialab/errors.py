"""Errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Sequence


class PartialabError(Exception):
    """An error in the data or the environment. The message says what is wrong and how to fix it."""


class UsageError(PartialabError, ValueError):
    """An argument or option has an invalid value."""


class DataError(PartialabError):
    """A file, or one record in it, cannot be read."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.cause}"


class BadRecordsError(DataError):
    """Records that cannot be read. Its own file, line and cause are those of the first."""

    def __init__(self, faults: Sequence[DataError], more: bool = False) -> None:
        super().__init__(faults[0].file, faults[0].line, faults[0].cause)
        self.args = (faults, more)
        self.faults = list(faults)
        self.more = more

    def __str__(self) -> str:
        lines = [*map(str, self.faults), *(["There are more."] if self.more else [])]
        them = "it" if len(lines) == 1 else "them"
        return "\n".join([*lines, f"Nothing was imported. Fix {them}, or use --skip-bad."])


def cause_of(error: BaseException, *, with_type: bool = False) -> str:
    """The first line of another library's error, to be quoted inside a sentence."""
    name = type(error).__name__
    if not (lines := str(error).strip().splitlines()):
        return name
    return (f"{name}: {lines[0]}" if with_type else lines[0]).rstrip(".")


class StudioError(PartialabError):
    """A request failed with the HTTP ``status``. If it is ``transient``, a retry may succeed."""

    def __init__(self, message: str, status: int | None = None, *, transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
