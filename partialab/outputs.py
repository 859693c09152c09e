"""Refusing an output that would overwrite an input, or a file that partialab depends on.

Such files are recognised by what is on disk, so those of any project are safe, not only those of
the one in use. Call these checks before the work whose result is to be written.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from partialab.errors import PartialabError, UsageError


class _Layout(NamedTuple):
    """A folder that has any of the ``marks`` keeps ``what`` under the ``names``."""

    what: str
    marks: tuple[str, ...]
    names: tuple[str, ...]


_MODEL, _DATABASE, _PROJECT_DATABASE = "a saved model", "a SQLite database", "a project's database"
_PROJECT = ("partialab.toml", "partialab.db")
_MODEL_FILES = ("model.json", "model.safetensors", "vocabulary.json", "README.md", "encoder")
_ENCODER_FILES = ("*.safetensors*", "config.json", "*token*.json", "vocab.*", "merges.*", "*.model")
_STUDIO = ("server.lock", "data/label_studio.sqlite3")
_STUDIO_FILES = ("server.json", "server.json.lock", "server.lock", "server.log", "data")
_LAYOUTS = (
    _Layout("a project's settings", _PROJECT, ("partialab.toml",)),
    _Layout(_PROJECT_DATABASE, _PROJECT, ("partialab.db",)),
    _Layout("a project's cache", _PROJECT, (".cache",)),
    _Layout(_MODEL, _PROJECT, ("models/latest",)),
    _Layout(_MODEL, ("model.safetensors",), _MODEL_FILES),
    _Layout("the private Label Studio's data", _STUDIO, _STUDIO_FILES),
    _Layout("the private Label Studio's installation", ("partialab-installed.txt",), (".",)),
)
_BESIDE_DATABASE = re.compile(r"(-wal|-shm|-journal|\.lock|\.\d+\.bak)$", re.IGNORECASE)

Inputs = Iterable[str | Path | None]
"""Files and folders that the command reads. ``-`` is standard input."""


def check_file(path: Path, *, project: Path | None = None, inputs: Inputs = ()) -> None:
    """Refuse a file that must not be written.

    ``project`` is the folder in use, whose files may be linked to from anywhere.
    """
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():  # a pipe or a device loses nothing
        return
    _check_place(path, _protected(path, project), replaced=True)
    for given in filter(None, inputs):
        if path.exists() and (_is_stdin(path) if str(given) == "-" else _holds(Path(given), path)):
            raise _refusal(path, "an input of this command", Path(given))


def check_folder(path: Path, *, project: Path | None = None) -> None:
    """Refuse a folder to which no files may be added."""
    _check_place(path, _protected(path, project), replaced=False)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file. Give a folder to write to.")


def check_model_folder(path: Path, *, inputs: Inputs = ()) -> None:
    """Refuse a folder that a model must not replace. It may replace an earlier model."""
    parts, names = list(_protected(path, None)), {each.name for each in path.glob("*")}
    # A project's own model may be damaged, and have lost its description.
    own = (_MODEL, path.absolute()) in _own_files(path.absolute().parent.parent)
    foreign_names = {name for name in names - set(_MODEL_FILES) if not name.startswith(".")}
    is_model = "model.json" in names or (own and not foreign_names)
    for inner in (path, *path.rglob("*")) if is_model else ():
        parts += _own_files(inner)
    foreign = [(what, part) for what, part in parts if what != _MODEL or not _within(part, path)]
    foreign += [("an input of this command", Path(given)) for given in inputs if given]
    _check_place(path, foreign, replaced=True)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file. Move it, or save the model to another folder.")
    if names and not is_model:
        raise PartialabError(
            f"{path} holds other files, which a model would replace. Move them, or save the model "
            "to a new folder."
        )


def _check_place(path: Path, parts: Iterable[tuple[str, Path]], *, replaced: bool) -> None:
    name = _BESIDE_DATABASE.sub("", str(path.resolve()))
    for what, part in parts:
        beside = what in (_DATABASE, _PROJECT_DATABASE) and _within(Path(name), part)
        if (
            beside
            or _within(path, part)
            or _holds(part, path)
            or (replaced and _within(part, path))
        ):
            raise _refusal(path, what, part)
    parent = next((each for each in path.resolve().parents if each.exists()), None)
    if parent and not parent.is_dir():
        raise UsageError(
            f"{path} cannot be written, because {parent} is a file. Give another path."
        )


def _refusal(path: Path, what: str, part: Path) -> UsageError:
    return UsageError(
        f"Writing to {path} would overwrite {what} ({part}). Nothing was written. "
        "Choose another path for the output."
    )


def _protected(path: Path, project: Path | None) -> Iterator[tuple[str, Path]]:
    """What the project keeps, and each folder on the way to ``path``, with links and without."""
    real = path.resolve()
    places = [*([project] if project else []), *path.absolute().parents, *real.parents]
    for place in dict.fromkeys(places):
        yield from _own_files(place)
    # This comes last, for closing a file drops the locks that this process's SQLite has on it.
    for file in dict.fromkeys([real, Path(_BESIDE_DATABASE.sub("", str(real)))]):
        if file.is_file():
            yield from _own_files(file)


def _own_files(place: Path) -> list[tuple[str, Path]]:
    """What a folder keeps for partialab, or the file itself if it is a database."""
    with suppress(OSError):
        if place.is_file():
            with place.open("rb") as file:
                return [(_DATABASE, place)] if file.read(16) == b"SQLite format 3\0" else []
        found = [each for each in _LAYOUTS if any((place / mark).exists() for mark in each.marks)]
        own = [(each.what, place / name) for each in found for name in each.names]
        if (place / "config.json").exists() and any(place.glob("*.safetensors")):
            own += [(_MODEL, path) for pattern in _ENCODER_FILES for path in place.glob(pattern)]
        return own
    return []


def _within(inner: Path, outer: Path) -> bool:
    """By name, for either may not exist yet. Many disks ignore letter case."""
    return Path(str(inner.resolve()).casefold()).is_relative_to(str(outer.resolve()).casefold())


def _holds(outer: Path, path: Path) -> bool:
    """Whether ``path`` is ``outer`` or lies in it, under any name, such as a hard link's."""
    real = path.resolve()
    if any(_same(outer, each) for each in (real, *real.parents)):
        return True
    linked = real.is_file() and real.stat().st_nlink > 1
    return linked and any(_same(each, real) for each in outer.rglob("*"))


def _same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)
    return False


def _is_stdin(path: Path) -> bool:
    with suppress(OSError, AttributeError, ValueError):  # it may be closed, or a stand-in
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return False
