"""Encode each sentence once: a disposable cache of features on disk."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from partialab.labels.sentence import Sentence
from partialab.model.encoder import Features, Source
from partialab.progress import SILENT, Progress

RECIPE = 1
"""Names the way features are computed. Caches and saved models depend on it."""

_CHUNK = 128


def features_of(
    sentences: Sequence[Sentence],
    encoder: Source,
    *,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> list[Features]:
    """The features of each sentence, read from the ``cache`` folder or computed and kept there.

    There is one SQLite file for each encoder and revision, written in small transactions, so an
    interrupted run keeps what it had encoded. A cache that cannot be used is worked around.
    """
    found: dict[bytes, Features] = {}
    keys = [_key(sentence) for sentence in sentences]
    wanted = dict(zip(keys, sentences, strict=True))
    if cache is not None and encoder.cached:
        name = hashlib.sha256(f"{encoder.name}@{encoder.revision}#{RECIPE}".encode()).hexdigest()
        path = cache / f"features-{name[:16]}.sqlite"
        try:
            with closing(_connect(path)) as connection:
                _read(connection, wanted, found)
                _encode(wanted, found, encoder, progress, connection)
        except (sqlite3.Error, OSError) as error:
            progress.warn(f"Going on without the feature cache ({error}). Delete {path}.")
    _encode(wanted, found, encoder, progress, None)
    return [found[key] for key in keys]


def erase(cache: Path, texts: Iterable[str]) -> int:
    """Overwrite and remove the features of ``texts`` under every encoder. Gives their number."""
    ranges = [(_digest(text), _digest(text) + b"\xff" * 12) for text in texts]
    erased = 0
    for path in cache.glob("features-*.sqlite"):
        try:
            with closing(_connect(path)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.executemany("DELETE FROM features WHERE key BETWEEN ? AND ?", ranges)
                erased += connection.total_changes
        except sqlite3.DatabaseError:  # a damaged cache may still hold them
            path.unlink()
    return erased


def _key(sentence: Sentence) -> bytes:
    """Begins with the text's own digest, so that a text can be erased however it was split."""
    return _digest(sentence.text) + _digest(str(sentence.tokens))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=60)
    connection.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, data BLOB)")
    return connection


def _read(
    connection: sqlite3.Connection, wanted: dict[bytes, Sentence], found: dict[bytes, Features]
) -> None:
    for key, sentence in wanted.items():
        for (data,) in connection.execute("SELECT data FROM features WHERE key = ?", (key,)):
            found[key] = np.frombuffer(data, dtype="<f2").reshape(len(sentence.tokens), -1)


def _encode(
    wanted: dict[bytes, Sentence],
    found: dict[bytes, Features],
    encoder: Source,
    progress: Progress,
    connection: sqlite3.Connection | None,
) -> None:
    # Sentences of like length share a batch, which halves the time spent on padding.
    missing = sorted((key for key in wanted if key not in found), key=lambda k: len(wanted[k].text))
    if not missing:
        return
    with progress.task("Encoding", len(missing)) as advance:
        for start in range(0, len(missing), _CHUNK):
            chunk = missing[start : start + _CHUNK]
            found.update(zip(chunk, encoder.encode([wanted[key] for key in chunk]), strict=True))
            if connection is not None:
                rows = [(key, found[key].astype("<f2").tobytes()) for key in chunk]
                with connection:
                    connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
            advance(len(chunk))
