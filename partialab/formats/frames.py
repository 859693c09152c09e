"""A pandas frame as a file of native records, so that it passes the checks that a file does."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partialab.errors import BadRecordsError, DataError, UsageError
from partialab.labels.predictions import is_pandas

# Windows takes a file of such a name for a device, whatever its suffix.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class FrameFile:
    """The file, and the frame's index: a key for each line."""

    path: Path
    keys: list[Any]

    def reworded(self, message: str) -> str:
        """The message, with rows of the frame in place of lines of the file."""

        def place(match: re.Match[str]) -> str:
            line = int(match[1] or 0)
            return f"the frame, row {self.keys[line - 1]!r}" if line else "the frame"

        return re.sub(rf"{re.escape(str(self.path))}(?::(\d+))?", place, message)

    def fault(self, error: DataError) -> DataError:
        """The error in terms of the frame, if it is about this file."""
        if isinstance(error, BadRecordsError):
            return BadRecordsError([self.fault(each) for each in error.faults], error.more)
        if error.file != str(self.path):
            return error
        return DataError(self.reworded(f"{error.file}:{error.line or 0}"), None, error.cause)


@contextmanager
def as_file(frame: Any, folder: Path, name: str | None = None) -> Iterator[FrameFile]:
    """A file in ``folder`` while the block lasts, called ``name`` or else after what it holds.

    A series is the column ``text``. An index that has a name counts as a column.
    """
    if not is_pandas(frame):
        raise UsageError(f"This takes a pandas frame or series, not a {type(frame).__name__}.")
    if name is not None and not re.fullmatch(r"\w[\w .-]{0,80}", name):
        raise UsageError(f"{name!r} is no name for a frame. Use letters, digits, _ and -.")
    table = frame.to_frame("text") if frame.ndim == 1 else frame
    if all(each is not None and each not in table.columns for each in table.index.names):
        table = table.reset_index()
    if not table.columns.is_unique:
        raise UsageError("Two columns of the frame have one name. Rename or drop one.")
    # One gap turns a column of whole numbers into floats, which would make an id of 7 into 7.0.
    rows = table.convert_dtypes().to_dict("records")
    lines = "".join(json.dumps(_plain(row)) + "\n" for row in rows).encode()
    if sys.platform == "win32" and name and _DEVICE.fullmatch(name):
        name = f"_{name}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.resolve() / f"{name or 'frame-' + hashlib.sha256(lines).hexdigest()[:12]}.jsonl"
    file = FrameFile(path, list(frame.index))
    path.write_bytes(lines)
    try:
        yield file
    except DataError as error:
        raise file.fault(error) from None
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def as_path(given: Any, folder: Path) -> Iterator[Any]:
    """A frame's file as under :func:`as_file`, and anything else as it is."""
    if not is_pandas(given):
        yield given
        return
    with as_file(given, folder) as file:
        yield file.path


def _plain(value: Any) -> Any:
    """A cell as JSON values. A missing one is left out of its object."""
    import pandas

    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        cells = ((str(key), _plain(each)) for key, each in value.items())
        return {key: each for key, each in cells if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if pandas.isna(value) is True:
        return None
    return value if isinstance(value, str | int | float) else str(value)
