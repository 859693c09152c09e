"""Word vectors from a GloVe or word2vec text file."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partialab.errors import DataError

_COMMONEST = 100_000
_WAY_OUT = "Give a text file with a word and its numbers on each line; convert a binary one first."


def read_vectors(path: Path, wanted: Container[str]) -> dict[str, NDArray[np.float32]]:
    """By lower-cased word: the first 100,000, which are the commonest, and the ``wanted`` ones."""
    vectors: dict[str, NDArray[np.float32]] = {}
    size = 0
    for number, line in _lines(path):
        if not size:
            fields = line.split()
            if number == 1 and len(fields) == 2 and all(field.isdecimal() for field in fields):
                size = int(fields[1])
                continue
            size = len(fields) - 1
        line = line.replace("\t", " ")
        if len(vectors) >= _COMMONEST and line[: line.find(" ")].lower() not in wanted:
            continue
        # Some tables have words with spaces in them.
        word, *numbers = line.rsplit(" ", size)
        try:
            vector = np.array(numbers, dtype=np.float32)
        except ValueError:
            vector = np.array([], dtype=np.float32)
        if not size or len(vector) != size or not np.isfinite(vector).all():
            shape = f"{size} numbers" if size else "numbers"
            raise DataError(str(path), number, f"this is not a word and {shape}. {_WAY_OUT}")
        vectors.setdefault(word.lower(), vector)
    if not vectors:
        raise DataError(str(path), None, f"it holds no word vectors. {_WAY_OUT}")
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            for number, raw in enumerate(file, start=1):
                if line := raw.decode("utf-8-sig", errors="replace").rstrip(" \t\r\n"):
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(str(path), None, f"it cannot be read ({error}). Check --vectors.") from None
