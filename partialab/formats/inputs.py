"""What can be read: a file, a folder, standard input, or a pandas frame in memory."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

from partialab.errors import DataError, UsageError
from partialab.formats.notes import TextNote
from partialab.labels.predictions import is_pandas

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|notice)([._-].*)?|~\$.*|thumbs\.db|dataset_infos?\.json"
    r"|.*\.(md|conf|toml|ini|ya?ml|py|ipynb|html|db|bak|config\.xml)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Frame:
    """A frame's rows as native JSON Lines, so that they pass the same checks as a file."""

    name: str
    content: bytes
    index: list[Any]

    @classmethod
    def of(cls, frame: Any, name: str | None = None) -> Self:
        """Convert a frame or a series. Without a ``name``, it is named by a hash of its content.

        A series is the column ``text``. An index that has a name counts as a column.
        """
        if not is_pandas(frame):
            raise UsageError(f"Expected a pandas frame or series, not a {type(frame).__name__}.")
        if name is not None and not re.fullmatch(r"\w[\w .-]{0,80}", name):
            raise UsageError(f"Invalid frame name {name!r}. Use letters, digits, _ and -.")
        table = frame.to_frame("text") if frame.ndim == 1 else frame
        if all(each is not None and each not in table.columns for each in table.index.names):
            table = table.reset_index()
        if not table.columns.is_unique:
            raise UsageError("Two columns of the frame have the same name. Rename or drop one.")
        # One missing value turns a column of integers into floats, so an id of 7 would become 7.0.
        rows = table.convert_dtypes().to_dict("records")
        content = "".join(json.dumps(json_value(row)) + "\n" for row in rows).encode()
        name = name or f"frame-{hashlib.sha256(content).hexdigest()[:12]}"
        return cls(name, content, list(frame.index))

    def __str__(self) -> str:
        return "the frame"


Input: TypeAlias = str | Path | Frame
"""A file, a folder, ``-`` for standard input, or a frame."""


def as_input(given: Any) -> Input:
    """Convert a pandas frame or series to a :class:`Frame`, and leave a path as it is."""
    path: Input = given
    return Frame.of(given) if is_pandas(given) else path


def error_in(origin: Input, line: int | None, cause: str) -> DataError:
    """An error that names a file and its line, or a frame and its row."""
    if isinstance(origin, Frame) and line:
        return DataError(f"{origin}, row {origin.index[line - 1]!r}", None, cause)
    return DataError(name_of(origin), line, cause)


def name_of(origin: Input) -> str:
    """What messages call an input."""
    return "standard input" if str(origin) == "-" else str(origin)


def json_value(value: Any) -> Any:
    """Convert a cell to JSON values. A missing value is left out of its object."""
    import pandas

    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        cells = ((str(key), json_value(each)) for key, each in value.items())
        return {key: each for key, each in cells if each is not None}
    if isinstance(value, list | tuple):
        return [json_value(each) for each in value]
    if pandas.isna(value) is True:
        return None
    return value if isinstance(value, str | int | float) else str(value)


def files_of(paths: Iterable[Input], notes: Counter[str]) -> list[Input]:
    """Replace each folder with its files, sorted by name. A brat pair counts as one file."""
    files: list[Input] = []
    for path in paths:
        if isinstance(path, Frame) or str(path) == "-" or not Path(path).is_dir():
            files.append(path)
        elif found := list(_walk(Path(path), notes)):
            files += found
        else:
            raise DataError(str(path), None, "the folder contains no data files; check the path")
    on_disk = (Path(file) for file in files if not isinstance(file, Frame))
    read_with_text = {partner(file) for file in on_disk if file.suffix.lower() == ".txt"}
    return [file for file in files if isinstance(file, Frame) or Path(file) not in read_with_text]


def partner(path: Path) -> Path | None:
    """The other file of a brat pair, if ``path`` is one of a pair."""
    suffix = {".txt": ".ann", ".ann": ".txt"}.get(path.suffix.lower())
    others = (path.with_suffix(suffix), path.with_suffix(suffix.upper())) if suffix else ()
    return next(filter(Path.is_file, others), None)


def with_partner(path: str | Path) -> list[str | Path]:
    """``path``, and the other file of its brat pair, which is read with it."""
    return [path, other] if (other := partner(Path(path))) else [path]


def _walk(folder: Path, notes: Counter[str]) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise DataError(str(error.filename), None, f"cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=fail):
        skipped = ("__MACOSX", *(("models",) if "partialab.toml" in names else ()))
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n not in skipped)
        for name in sorted(name for name in names if not name.startswith(".")):
            path = Path(parent, name)
            if _NOT_DATA.fullmatch(name) or not path.is_file():
                notes[TextNote(f"files named {name!r} skipped because they are not data")] += 1
            else:
                yield path
