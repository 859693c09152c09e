"""People who answer in a Label Studio that partialab cannot reach: files out, and an export in."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from partialab import outputs
from partialab.atomic import new_file
from partialab.errors import DataError, UsageError
from partialab.formats.options import Reading
from partialab.formats.source import opened
from partialab.labels.questions import REVIEW, SHARED, in_order
from partialab.project.annotators.protocol import Pulled, Sent, store_responses
from partialab.project.annotators.tasks import Screens
from partialab.project.workspace import Workspace
from partialab.sampling.question_types import question_kinds
from partialab.screens.names import KEY
from partialab.store import queues
from partialab.store.answers import Response
from partialab.store.queues import Asked
from partialab.studio.tasks import key_of, remote_task
from partialab.units import counted

_HEAD = 1 << 20
_KEYS = re.compile(r"\b[0-9a-f]{32}\b")
_AS_JSON = "In Label Studio, export the project as JSON (not JSON-MIN or CSV), and import that."


class TaskFiles:
    """A folder of task files and label configs, and of any exports that are saved into it."""

    def __init__(self, space: Workspace, folder: str | Path) -> None:
        self._space, self._folder = space, Path(folder)
        if not folder:
            raise UsageError("The task-files annotator needs a folder, as in task-files:tasks.")
        outputs.check_folder(self._folder, project=space.folder)
        for pattern in ("*.config.xml", "*.instructions.html"):
            for rewritten in self._folder.glob(pattern):
                outputs.check_file(rewritten, project=space.folder)

    def collect(self, questions: Sequence[Asked]) -> Iterator[Sequence[Response]]:
        """Read the exports in the folder that still have the name that Label Studio gave them."""
        for path in sorted(self._folder.glob("project-*-at-*.json")):
            try:
                yield _read_export(self._space, path) or ()
            except DataError as error:
                self._space.progress.warn(f"Skipped {error}")

    def ask(self, questions: Sequence[Asked]) -> Sent:
        """Write the questions that the folder lacks.

        Task files are numbered and never rewritten, because Label Studio would import a task twice.
        """
        space, folder = self._space, self._folder
        earlier = list(folder.glob("*-*.tasks.json"))
        written = {key for path in earlier for key in _KEYS.findall(_text(path))}
        with space.database.transaction() as connection:
            screens = Screens(space, connection)
        files, shared = {}, space.config.queues == "one"
        names = [asked.queue_name(shared=shared) for asked in questions]
        for kind in in_order([*names, *question_kinds(), REVIEW, SHARED]):
            own = [asked for asked, name in zip(questions, names, strict=True) if name == kind]
            pattern = re.compile(rf"{re.escape(kind)}-(\d+)\.tasks\.json")
            numbers = [int(found[1]) for path in earlier if (found := pattern.fullmatch(path.name))]
            if own or numbers:
                screen = screens.screen(kind)
                _write(folder / f"{kind}.config.xml", screen.config)
                _write(folder / f"{kind}.instructions.html", screen.instructions)
            if batch := [asked for asked in own if asked.key not in written]:
                with space.database.transaction(write=True) as connection:
                    tasks = screens.tasks(connection, batch, shared=kind == SHARED)
                path = folder / f"{kind}-{max(numbers, default=0) + 1:03}.tasks.json"
                _write(path, json.dumps(tasks, indent=1))
                files[str(path)] = len(tasks)
        return Sent(sum(files.values()), files=files)


def import_answers(space: Workspace, path: str | Path, *, dry_run: bool = False) -> Pulled | None:
    """Store the answers in an export of this project's questions. None if ``path`` is not one.

    Call it outside any transaction. Importing an export again, or an older one, changes nothing.
    """
    with space.exclusive():
        if (responses := _read_export(space, Path(path))) is None:
            return None
        with space.database.transaction(write=True) as connection:
            pulled = store_responses(space, connection, responses)
            if dry_run:
                connection.rollback()
    return pulled


def _read_export(space: Workspace, path: Path) -> list[Response] | None:
    if KEY not in (text := _text(path)):
        return None
    with space.database.transaction() as connection:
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
            raise DataError(str(path), None, f"this export lacks the tasks' data. {_AS_JSON}")
        if others := len(items) - len(tasks):
            space.progress.warn(
                f"Skipped {counted(others, 'task')} in {path} that this project did not ask."
            )
        return Screens(space, connection).responses(connection, tasks, exported=True)


def _text(path: Path) -> str:
    """A file's text, if it may hold our tasks. Any other file is left to the usual readers."""
    if not path.is_file():
        return ""
    # Those readers also report whatever is wrong with the file.
    with suppress(DataError), opened(path, Reading(), Counter()) as source:
        with source.open_bytes() as raw:
            start = raw.read(_HEAD).replace(b"\0", b"")  # UTF-16 pads ASCII with zeros
        # The tasks of a Label Studio project may begin with someone else's.
        if KEY.encode() in start or (b"[" in start[:16] and b'"annotations"' in start):
            with source.open() as stream:
                return stream.read().removeprefix("\ufeff")
    return ""


def _items(text: str, name: str) -> list[Any]:
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"this file has questions of this project, but is not valid JSON ({error.msg})"
        raise DataError(name, error.lineno, f"{cause}. {_AS_JSON}") from None
    except RecursionError:
        raise DataError(name, None, f"the JSON is nested too deeply. {_AS_JSON}") from None
    return items if isinstance(items, list) else [items]


def _write(path: Path, text: str) -> None:
    with new_file(path) as stream:
        stream.write(text + "\n")
