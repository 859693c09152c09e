"""Terminal output. Users' text is never interpreted as markup or as escape codes."""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO, cast

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from partialab.errors import PartialabError
from partialab.progress import Progress
from partialab.units import plain

_LOG_EVERY = 15
_ERRORS = Console(stderr=True, highlight=False)


def say(message: object = "") -> None:
    """Print a result to standard output."""
    print(plain(message))


def show(renderable: RenderableType) -> None:
    """Print a Rich object, with its colours, to standard output."""
    Console().print(renderable, soft_wrap=True)


class _EscapedOutput(io.TextIOBase):
    def write(self, text: str) -> int:
        sys.stdout.write(plain(text.replace("\r\n", "\n")))
        return len(text)


def records_stream() -> TextIO:
    """Standard output, for writing records. On a terminal, control characters are escaped."""
    if sys.stdout.isatty():
        return cast(TextIO, _EscapedOutput())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")  # Windows would add a CR to each LF, even in a text
    return sys.stdout


def warn(message: str, label: str = "Warning") -> None:
    """Print a warning or an error to standard error."""
    _ERRORS.print(Text.assemble((f"{label}: ", "bold yellow"), plain(message)), soft_wrap=True)


def confirm(question: str, done: str) -> None:
    """Ask on standard error, and fail unless the answer is yes. ``done`` is a past participle."""
    print(plain(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    with suppress(OSError):  # there may be no standard input
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise PartialabError(f"Nothing was {done}. Answer y, or add --yes.")


def one_line(text: str) -> str:
    """The text with one space for each run of whitespace."""
    return " ".join(text.split())


def in_context(text: str, start: int, end: int, width: int = 40) -> str:
    """A part of a text in guillemets, on one line with what surrounds it."""
    before = "…" * (start > width) + text[max(0, start - width) : start]
    after = text[end : end + width] + "…" * (end + width < len(text))
    return one_line(f"{before}«{text[start:end]}»{after}")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: range) -> None:
    """Print a table to standard output, with the columns in ``numbers`` aligned right."""
    grid = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        grid.add_column(
            Text(plain(heading)), justify="right" if index in numbers else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(grid)


class TerminalProgress(Progress):
    """Shows progress bars on a terminal, or an occasional line if the output is redirected."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
            bars.TimeElapsedColumn(),
        )
        shown = _ERRORS.is_terminal
        display = bars.Progress(*columns, console=_ERRORS, transient=True, redirect_stdout=False)
        task = display.add_task(description, total=total)
        logged = time.monotonic()

        def advance(units: int) -> None:
            nonlocal logged
            display.advance(task, units)
            if not shown and time.monotonic() - logged > _LOG_EVERY:
                logged = time.monotonic()
                done = f"{display.tasks[0].completed:,.0f}"
                self.note(f"{description}: {done}" + (f" of {total:,}" if total else ""))

        if shown:
            with display:
                yield advance
        else:
            yield advance

    def note(self, message: str) -> None:
        _ERRORS.print(Text(plain(message)), soft_wrap=True)

    def warn(self, message: str) -> None:
        warn(message)
