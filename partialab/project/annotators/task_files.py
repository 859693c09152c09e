"""Label Studio without its API: questions go out as files, and answers come back as an export."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Any

from partialab import outputs
from partialab.atomic import new_file
from partialab.errors import DataError, UsageError
from partialab.labels.questions import QUEUE_KINDS
from partialab.project.annotators.protocol import Pulled, store_answers
from partialab.project.annotators.tasks import Screens
from partialab.project.workspace import Workspace
from partialab.screens.names import KEY
from partialab.store import queues
from partialab.studio.tasks import key_of, remote_task
from partialab.units import counted

_HEAD = 1 << 20
_KEYS = re.compile(r"\b[0-9a-f]{32}\b")
_AS_JSON = "In Label Studio, export the project as JSON (not JSON-MIN or CSV), and import that."


def check_folder(folder: Path, project: Path | None = None) -> None:
    """Refuse a place that cannot hold task files."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give --to a folder.")
    outputs.check_folder(folder, project=project)
    for rewritten in (*folder.glob("*.config.xml"), *folder.glob("*.instructions.html")):
        outputs.check_file(rewritten, project=project)


def write_tasks(space: Workspace, folder: Path) -> dict[str, int]:
    """Write the waiting questions that ``folder`` lacks. Gives each new file's number of tasks.

    Task files are numbered and never rewritten, for Label Studio would take a task twice.
    """
    written = {
        key for path in folder.glob("*.tasks.json") for key in _KEYS.findall(_text(path) or "")
    }
    with space.database.transaction() as connection:
        screens = Screens(space, connection)
        waiting = queues.questions_in(connection, queues.WAITING)
    files = {}
    for kind in QUEUE_KINDS:
        own = [asked for asked in waiting if asked.queue_kind == kind]
        earlier = [path.name for path in folder.glob(f"{kind}-*.tasks.json")]
        if own or earlier:
            screen = screens.screen(kind)
            _write(folder / f"{kind}.config.xml", screen.config)
            _write(folder / f"{kind}.instructions.html", screen.instructions)
        if batch := [asked for asked in own if asked.key not in written]:
            with space.database.transaction(write=True) as connection:
                tasks = screens.tasks(connection, batch)
            numbers = (int(digits) for name in earlier for digits in re.findall(r"\d+", name))
            path = folder / f"{kind}-{max(numbers, default=0) + 1:03}.tasks.json"
            _write(path, json.dumps(tasks, indent=1))
            files[str(path)] = len(tasks)
    with space.database.transaction(write=True) as connection:
        queues.update_questions(connection, {asked.id: {"state": "open"} for asked in waiting})
    return files


def take_answers(space: Workspace, path: str | Path, *, dry_run: bool = False) -> Pulled | None:
    """Store the answers in an export of this project's questions. None if ``path`` is not one.

    Call it outside any transaction. Importing an export again, or an older one, changes nothing.
    """
    text = _text(Path(path)) if str(path) != "-" else None
    if text is None:
        return None
    with space.exclusive(), space.database.transaction(write=True) as connection:
        known = queues.questions_by_key(connection, set(_KEYS.findall(text)))
        if not known:
            return None
        items = _items(text, str(path))
        tasks = []
        for number, item in enumerate(items, start=1):
            try:
                if key_of(item) in known:
                    tasks.append(remote_task(item, "user {}".format))
            except ValueError as error:
                raise DataError(str(path), None, f"task {number}: {error}. {_AS_JSON}") from None
        if not tasks:
            raise DataError(str(path), None, f"this export leaves out too much. {_AS_JSON}")
        if others := len(items) - len(tasks):
            space.progress.warn(
                f"Left out of {path}: {counted(others, 'task')} that this project did not ask."
            )
        pulled = store_answers(space, connection, tasks, exported=True)
        if dry_run:
            connection.rollback()
    return pulled


def _text(path: Path) -> str | None:
    """A file's text, if it names our key early on. Any other file is left to the usual readers."""
    if not path.is_file():
        return None
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            head = stream.read(_HEAD)
            encoding = json.detect_encoding(head)
            start = head.decode(encoding, errors="replace")
            # The tasks of a Label Studio project may begin with someone else's.
            exported = re.match(r"\s*\[", start) and '"annotations"' in start
            if KEY not in start and not exported:
                return None
            text = (head + stream.read()).decode(encoding, errors="replace")
    except (OSError, EOFError, zlib.error):
        return None
    return text if KEY in text else None


def _items(text: str, name: str) -> list[Any]:
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"this holds questions of this project, but is not whole JSON ({error.msg})"
        raise DataError(name, error.lineno, f"{cause}. {_AS_JSON}") from None
    except RecursionError:
        raise DataError(name, None, f"this is nested too deeply. {_AS_JSON}") from None
    return items if isinstance(items, list) else [items]


def _write(path: Path, text: str) -> None:
    with new_file(path) as stream:
        stream.write(text + "\n")
