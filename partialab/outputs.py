"""Checks that an output will not overwrite an input, or a file that partialab depends on.

Such files are recognised by what is on disk, so every project is protected, not only the current
one. Call these checks before doing the work whose result will be written.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path

from partialab.errors import PartialabError, UsageError


class _Role(Enum):
    """Why a path is protected. The values are for messages."""

    INPUT = "an input of this command"
    MODEL = "a saved model"
    DATABASE = "a SQLite database"
    PROJECT_DATABASE = "a project's database"
    SETTINGS = "a project's settings"
    CACHE = "a project's cache"
    STUDIO_DATA = "the private Label Studio's data"
    STUDIO = "the private Label Studio's installation"


_PROJECT = ("partialab.toml", "partialab.db")
_MODEL_FILES = (
    *("model.json", "model.safetensors", "vocabulary.json", "README.md"),
    *("encoder", "partner"),
)
_STUDIO = ("server.lock", "data/label_studio.sqlite3")
_STUDIO_FILES = ("server.json", "server.json.lock", "server.lock", "server.log", "data")
# A role, the files of which any one identifies such a folder, and the names protected in it.
_LAYOUTS = (
    (_Role.SETTINGS, _PROJECT, ("partialab.toml",)),
    (_Role.PROJECT_DATABASE, _PROJECT, ("partialab.db",)),
    (_Role.CACHE, _PROJECT, (".cache",)),
    (_Role.MODEL, _PROJECT, ("models/latest", "models/preset-best", "models/kept")),
    (_Role.MODEL, ("model.safetensors",), _MODEL_FILES),
    (_Role.STUDIO_DATA, _STUDIO, _STUDIO_FILES),
    (_Role.STUDIO, ("partialab-installed.txt",), (".",)),
)
_SIDECAR_SUFFIX = re.compile(r"(-wal|-shm|-journal|\.lock|\.\d+\.bak)$", re.IGNORECASE)

ENCODER_FILES = ("*.safetensors", "*.json", "*.model", "vocab.txt", "merges.txt")
"""Patterns for the files that a Hugging Face model and its tokenizer are loaded from."""

Inputs = Iterable[str | Path | None]
"""Files and folders that the command reads. ``-`` is standard input."""


def check_file(path: Path, *, project: Path | None = None, inputs: Inputs = ()) -> None:
    """Raise ``UsageError`` if the file ``path`` must not be written.

    ``project`` is the folder in use, whose files may be linked to from anywhere.
    """
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():  # a pipe or a device loses nothing
        return
    _check_path(path, _protected(path, project), replaced=True)
    for given in filter(None, inputs):
        if path.exists() and (
            _is_stdin(path) if str(given) == "-" else _contains(Path(given), path)
        ):
            raise _overwrite_error(path, _Role.INPUT, Path(given))


def check_folder(path: Path, *, project: Path | None = None) -> None:
    """Raise ``UsageError`` if no files may be added to the folder ``path``."""
    _check_path(path, _protected(path, project), replaced=False)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file. Give a folder to write to.")


def check_model_folder(path: Path, *, inputs: Inputs = ()) -> None:
    """Raise an error if a model must not replace ``path``. It may replace an earlier model."""
    parts, names = list(_protected(path, None)), {each.name for each in path.glob("*")}
    # A project's own model may be damaged, and have lost its description.
    own = (_Role.MODEL, path.absolute()) in _own_files(path.absolute().parent.parent)
    foreign_names = {name for name in names - set(_MODEL_FILES) if not name.startswith(".")}
    is_model = "model.json" in names or (own and not foreign_names)
    for inner in (path, *path.rglob("*")) if is_model else ():
        parts += _own_files(inner)
    foreign = [(role, p) for role, p in parts if role != _Role.MODEL or not _within(p, path)]
    foreign += [(_Role.INPUT, Path(given)) for given in inputs if given]
    _check_path(path, foreign, replaced=True)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file. Move it, or save the model to another folder.")
    if names and not is_model:
        raise PartialabError(
            f"{path} holds other files, which a model would replace. Move them, or save the model "
            "to a new folder."
        )


def _check_path(path: Path, parts: Iterable[tuple[_Role, Path]], *, replaced: bool) -> None:
    name = _SIDECAR_SUFFIX.sub("", str(path.resolve()))
    for role, part in parts:
        is_sidecar = role in (_Role.DATABASE, _Role.PROJECT_DATABASE) and _within(Path(name), part)
        is_inside = _within(path, part) or _contains(part, path)
        if is_sidecar or is_inside or (replaced and _within(part, path)):
            raise _overwrite_error(path, role, part)
    parent = next((each for each in path.resolve().parents if each.exists()), None)
    if parent and not parent.is_dir():
        raise UsageError(f"Cannot write {path}, because {parent} is a file. Choose another path.")


def _overwrite_error(path: Path, role: _Role, part: Path) -> UsageError:
    return UsageError(
        f"Writing to {path} would overwrite {role.value} ({part}). Nothing was written. "
        "Choose another path for the output."
    )


def _protected(path: Path, project: Path | None) -> Iterator[tuple[_Role, Path]]:
    """The protected files of the project and of the parents of ``path``, also through links."""
    real = path.resolve()
    locations = [*([project] if project else []), *path.absolute().parents, *real.parents]
    for location in dict.fromkeys(locations):
        yield from _own_files(location)
    # This comes last, because closing a file drops the locks that this process's SQLite has on it.
    for file in dict.fromkeys([real, Path(_SIDECAR_SUFFIX.sub("", str(real)))]):
        if file.is_file():
            yield from _own_files(file)


def _own_files(location: Path) -> list[tuple[_Role, Path]]:
    """The protected files in a folder, or the file itself if it is a database."""
    with suppress(OSError):
        if location.is_file():
            with location.open("rb") as file:
                return [(_Role.DATABASE, location)] if file.read(16) == b"SQLite format 3\0" else []
        own = []
        for role, markers, names in _LAYOUTS:
            if any((location / marker).exists() for marker in markers):
                own += [(role, location / name) for name in names]
        if (location / "config.json").exists() and any(location.glob("*.safetensors")):
            own += [
                (_Role.MODEL, path) for pattern in ENCODER_FILES for path in location.glob(pattern)
            ]
        return own
    return []


def _within(inner: Path, outer: Path) -> bool:
    """Compares names, because either may not exist yet, and ignores case, as many disks do."""
    return Path(str(inner.resolve()).casefold()).is_relative_to(str(outer.resolve()).casefold())


def _contains(outer: Path, path: Path) -> bool:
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
    with suppress(OSError, AttributeError, ValueError):  # it may be closed, or not a real file
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return False
