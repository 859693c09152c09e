"""Files and folders that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")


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
    """The name of a file to write, which replaces ``path`` only if the block ends well."""
    path = path.resolve()
    draft = _beside(path)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """An empty folder that replaces ``path`` only if the block ends without an error.

    No portable call swaps two folders, so for an instant ``path`` is absent, but never partial.
    """
    path = path.resolve()
    draft, old = _beside(path), _beside(path)
    draft.mkdir()
    try:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        if path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
