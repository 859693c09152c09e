"""The command line. Each command parses its arguments, calls one function and prints.

Commands import what they need when they run, so that asking for help stays quick.
"""

from __future__ import annotations

import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from partialab import __version__
from partialab.cli import (
    annotate,
    data,
    doctor,
    init,
    label_types,
    models,
    plugins,
    removal,
    review,
    simulate,
    status,
    studio,
)
from partialab.cli.invocation import Invocation
from partialab.cli.terminal import warn
from partialab.errors import PartialabError, UsageError
from partialab.progress import logger

app = typer.Typer(
    name="partialab",
    help="A good span tagger for the least annotator time. Start with import, annotate and train.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"partialab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="The project's folder.")
    ] = Path(),
    db: Annotated[
        str | None, typer.Option(metavar="URL", help="Any SQLAlchemy URL. Also PARTIALAB_DB.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback on errors.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = Invocation(folder, db, as_json)


_MODULES = (init, data, removal, status, annotate, review, models, simulate)
for _module in (*_MODULES, plugins, doctor):
    for _name, _command in _module.COMMANDS.items():
        app.command(_name)(_command)
app.add_typer(label_types.app, name="types")
app.add_typer(studio.app, name="studio")


class _Warnings(logging.Handler):
    """Shows what is logged by code that has no progress to tell, such as a plugin's loader."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Exits 0 on success, 1 on a fault in the data or surroundings, 2 on misuse."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        # Searching torch's many objects for cycles as often as usual would cost a round seconds.
        gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # These two are taken anywhere on the line, before the command or after it.
    end = words.index("--") if "--" in words else len(words)
    anywhere = [flag for flag in ("--json", "--debug") if flag in words[:end]]
    words = [*anywhere, *(word for word in words[:end] if word not in anywhere), *words[end:]]
    logger.addHandler(handler := _Warnings(logging.WARNING))
    try:
        app(words, prog_name="partialab")
    except Exception as error:
        if _is_broken_pipe(error):  # as in `partialab export | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        if "--debug" in anywhere:
            raise
        warn(_message(error), label="Error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        logger.removeHandler(handler)


def _is_broken_pipe(error: Exception) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    on_windows = invalid and sys.platform == "win32" and not sys.stdout.seekable()
    return on_windows or isinstance(error, BrokenPipeError)


def _message(error: Exception) -> str:
    if isinstance(error, PartialabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Check the path, its permissions and the free space."
    return f"{type(error).__name__}: {error}. This is unexpected; --debug shows where it happened."
