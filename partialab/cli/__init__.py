"""The command line. Each command parses its arguments, calls one function and prints.

Commands import what they need only when they run, so that --help stays fast.
"""

import atexit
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
    history,
    machines,
    mistakes,
    models,
    project,
    simulate,
    studio,
)
from partialab.cli.options import Invocation, flag, option
from partialab.cli.terminal import warn
from partialab.errors import PartialabError, UsageError
from partialab.progress import logger

app = typer.Typer(
    name="partialab",
    help="Train a span tagger with little annotation. Start with init, import and annotate.",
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
    folder: Annotated[Path, option("DIR", "The project folder.", "-C")] = Path(),
    db: Annotated[
        str | None, option("URL", "A SQLAlchemy URL. Default: $PARTIALAB_DB, or partialab.db.")
    ] = None,
    as_json: Annotated[bool, flag("--json", "Print the result as one JSON object.")] = False,
    debug: Annotated[bool, flag("--debug", "Show a traceback on errors.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = Invocation(folder, db, as_json)


# --help lists the commands in this order. Each is named after its function, except for `import`.
app.command()(project.init)
app.command("import")(data.import_files)
for _commands in (
    (data.export, data.imports, data.undo, data.forget, project.status),
    (annotate.select, annotate.annotate, annotate.pull, annotate.review, annotate.audit),
    (models.train, models.evaluate, models.predict, models.serve, models.encode),
    (mistakes.errors, mistakes.find, mistakes.relabel, annotate.reask),
    (simulate.simulate, simulate.report, simulate.demo, project.plugins, project.doctor),
):
    for _command in _commands:
        app.command()(_command)
app.add_typer(history.app, name="models")
app.add_typer(machines.app, name="machine")
app.add_typer(project.types_app, name="types")
app.add_typer(studio.app, name="studio")


class _Warnings(logging.Handler):
    """Prints the warnings of code that has no ``Progress``, such as the plugin loader."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Exit with 0 on success, 1 on an error, and 2 on incorrect usage."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        # Torch creates so many objects that garbage collection would add seconds to a round.
        gc.set_threshold(100_000)
        # The last collection, as Python exits, would take another half second.
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # These two flags are accepted after the command as well as before it.
    end = words.index("--") if "--" in words else len(words)
    anywhere = [flag for flag in ("--json", "--debug") if flag in words[:end]]
    words = [*anywhere, *(word for word in words[:end] if word not in anywhere), *words[end:]]
    logger.addHandler(handler := _Warnings(logging.WARNING))
    try:
        app(words, prog_name="partialab")
    except Exception as error:
        if _is_broken_windows_pipe(error):  # as in `partialab export | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        if "--debug" in anywhere:
            raise
        warn(_message(error), label="Error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        logger.removeHandler(handler)


def _is_broken_windows_pipe(error: Exception) -> bool:
    """Typer handles a closed pipe, except on Windows, which reports it as an invalid argument."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return invalid and sys.platform == "win32" and not sys.stdout.seekable()


def _message(error: Exception) -> str:
    if isinstance(error, PartialabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Check the path, its permissions and the free space."
    return f"{type(error).__name__}: {error}. This is unexpected. Add --debug for a traceback."
