"""Atomic writes of files and folders, which appear complete or not at all.

A draft is written in a hidden ``.part`` folder beside its target. Its writer holds a lock in that
folder, which the system releases however the process ends, so a free lock means it is dead.
"""

import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from partialab.errors import PartialabError

_PART = re.compile(r"\.(?P<target>.+)\.[0-9a-f]{8}\.part")
_LOCK, _NEW, _OLD = "lock", "new", "old"
_DAY = 24 * 3600
_PAUSES = (0.05, 0.2, 0.5, 1, 2) if sys.platform == "win32" else ()


@contextmanager
def new_file(path: Path) -> Iterator[TextIO]:
    """A UTF-8 stream whose text replaces ``path`` only if the block ends without an error."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    with new_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        yield stream


@contextmanager
def new_path(path: Path) -> Iterator[Path]:
    """An empty file to write, which replaces ``path`` only if the block ends without an error."""
    path = path.resolve()
    with _part_beside(path) as part:
        (draft := part / _NEW).touch()
        yield draft
        _flush(draft)
        if path.exists():
            shutil.copymode(path, draft)
        _move(draft, path, path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """An empty folder that replaces ``path`` only if the block ends without an error.

    No portable call swaps two folders, so for an instant ``path`` is absent, but never partial.
    After a kill in that instant, :func:`recover` puts the old folder back.
    """
    path = path.resolve()
    with _part_beside(path) as part:
        (draft := part / _NEW).mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        if path.exists():
            _move(path, part / _OLD, path)
        _move(draft, path, path)


def recover(path: Path) -> None:
    """Clean up after writers that were killed in the folder of ``path``, if permissions allow."""
    path = path.resolve()
    for part in list(path.parent.glob(".*.part")):
        if not (match := _PART.fullmatch(part.name)):
            continue
        target = path.with_name(match["target"])
        with suppress(OSError, NotImplementedError):  # also the timeout of a lock that is held
            # A writer makes its draft only once it has the lock.
            if (part / _NEW).exists() or (part / _OLD).exists():
                with FileLock(part / _LOCK, timeout=0):
                    _restore(part, target)
                shutil.rmtree(part)
            # Release 0.1.0 did not lock its drafts, so only their age shows that they are dead.
            elif target.name.startswith(path.name) and time.time() - part.stat().st_mtime > _DAY:
                if part.is_file():
                    part.unlink()
                elif target.exists():  # or else this may be the only copy
                    shutil.rmtree(part)


@contextmanager
def _part_beside(path: Path) -> Iterator[Path]:
    recover(path)
    part = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        part.mkdir(parents=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    with ExitStack() as lock:
        with suppress(OSError, NotImplementedError):  # a disk without locks can still be written
            lock.enter_context(FileLock(part / _LOCK))
        try:
            yield part
        finally:
            _restore(part, path)
            lock.close()  # Windows cannot delete an open file
            shutil.rmtree(part, ignore_errors=True)


def _restore(part: Path, target: Path) -> None:
    """Undo a swap of folders that stopped half way."""
    if (part / _OLD).exists() and (part / _NEW).exists() and not target.exists():
        (part / _OLD).rename(target)


def _flush(file: Path) -> None:
    with file.open("r+b") as written:
        os.fsync(written.fileno())


def _move(source: Path, destination: Path, target: Path) -> None:
    """Rename, and retry on Windows, where a virus scanner may briefly have either path open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(pause)
    try:
        source.replace(destination)
    except PermissionError as error:
        raise PartialabError(
            f"{target} cannot be replaced ({error.strerror}), so it was left as it was. Close any "
            "program that has it open, check its permissions, and run the command again."
        ) from error
