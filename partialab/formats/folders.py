"""The files that a list of files and folders stands for."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from partialab.errors import DataError
from partialab.formats.inputs import Frame, Input
from partialab.formats.notes import TextNote
from partialab.formats.readers.brat import partner

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|notice)([._-].*)?|~\$.*|thumbs\.db|dataset_infos?\.json"
    r"|.*\.(md|conf|toml|ini|ya?ml|py|ipynb|html|db|bak|config\.xml)",
    re.IGNORECASE,
)


def files_of(paths: Iterable[Input], notes: Counter[str]) -> list[Input]:
    """Each file, and those in each folder in the order of their names. A brat pair counts once."""
    files: list[Input] = []
    for path in paths:
        if isinstance(path, Frame) or str(path) == "-" or not Path(path).is_dir():
            files.append(path)
        elif found := list(_walk(Path(path), notes)):
            files += found
        else:
            raise DataError(str(path), None, "the folder holds no file of text; check the path")
    named = {Path(file) for file in files if not isinstance(file, Frame)}
    return [f for f in files if isinstance(f, Frame) or partner(Path(f), ".txt") not in named]


def with_partner(path: str | Path) -> list[str | Path]:
    """``path``, and the other file of its brat pair, which is read with it."""
    return [path, *filter(None, (partner(Path(path), suffix) for suffix in (".txt", ".ann")))]


def _walk(folder: Path, notes: Counter[str]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(str(error.filename), None, f"cannot be read: {error.strerror}")

    for place, folders, names in os.walk(folder, onerror=refuse):
        own = ("__MACOSX", *(("models",) if "partialab.toml" in names else ()))
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n not in own)
        for name in sorted(name for name in names if not name.startswith(".")):
            path = Path(place, name)
            if _NOT_DATA.fullmatch(name) or not path.is_file():
                notes[TextNote(f"files named {name!r} skipped because they are not data")] += 1
            else:
                yield path
