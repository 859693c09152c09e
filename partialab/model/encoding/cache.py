"""A disposable cache of features on disk: a SQLite file for each encoder, under one size cap."""

import hashlib
import math
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from partialab.errors import UsageError
from partialab.labels.sentence import Sentence
from partialab.model.batches import Features
from partialab.progress import Progress

CAP_VARIABLE = "PARTIALAB_CACHE_GB"
_DEFAULT_GB = 4
_FILES = "features-*.sqlite"
# A full cache is reduced to this share of its cap, so that not every write has to evict.
_EVICT_TO = 0.9
# The most that SQLite adds to a row: the rest of its last page, and its index entries.
_OVERHEAD = 4096 + 200
_FULL_AUTO_VACUUM = 1


class FeatureCache:
    """The cached features of the encoder identified by ``name``, opened for one operation.

    When the files in ``folder`` would exceed the cap, the least recently used sentences of any
    encoder are evicted. Sentences used by this operation are never evicted. Otherwise an operation
    larger than the cache would evict its own features, and find none when it is repeated.
    """

    def __init__(self, folder: Path, name: str, progress: Progress) -> None:
        self.path = folder / f"features-{hashlib.sha256(name.encode()).hexdigest()[:16]}.sqlite"
        self._progress = progress
        self._cap = _cap()
        self._now = time.time_ns()
        self.full = False

    def read(self, wanted: Mapping[bytes, Sentence]) -> dict[bytes, Features]:
        """The features of the sentences that are cached, by key."""
        query = "SELECT data FROM features WHERE key = ?"
        found: dict[bytes, Features] = {
            key: np.frombuffer(data, dtype="<f2").reshape(len(sentence.tokens), -1)
            for key, sentence in wanted.items()
            for (data,) in self._connection.execute(query, (key,))
        }
        # A cache that cannot be written to can still be read.
        with suppress(sqlite3.OperationalError), self._connection:
            self._record_use(found)
        return found

    def write(self, features: Mapping[bytes, Features]) -> None:
        """Store all these features. If they do not fit, store none and set ``full``."""
        rows = [(key, each.astype("<f2").tobytes()) for key, each in features.items()]
        if self.full or not self._make_room(sum(len(data) + _OVERHEAD for _, data in rows)):
            if self._cap and not self.full:
                self._progress.warn(
                    f"These features do not all fit the cache's {self._cap / 1e9:g} GB, so some "
                    f"will be encoded again each time. Raise {CAP_VARIABLE}."
                )
            self.full = True
            return
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
            self._record_use(features)

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        return _connect(self.path)

    def _record_use(self, keys: Iterable[bytes]) -> None:
        rows = ((key, self._now) for key in keys)
        self._connection.executemany("INSERT OR REPLACE INTO uses VALUES (?, ?)", rows)

    def _make_room(self, size: int) -> bool:
        """Evict older features until ``size`` more bytes fit. Returns whether they do."""
        while (excess := self._stored() + size - self._cap) > 0:
            if not self._evict(excess + (1 - _EVICT_TO) * self._cap):
                return False
        return True

    def _stored(self) -> int:
        return sum(path.stat().st_size for path in self.path.parent.glob(_FILES))

    def _evict(self, size: float) -> bool:
        """Remove about ``size`` bytes that this operation has not used. False if there are none."""
        query = """
            SELECT coalesce(time, 0), length(data), key FROM features LEFT JOIN uses USING (key)
            WHERE coalesce(time, 0) != ?"""
        rows: list[tuple[Any, ...]] = []
        for path in self.path.parent.glob(_FILES):
            # Another encoder's damaged file is reported when that encoder is next used.
            with suppress(sqlite3.DatabaseError), closing(_connect(path)) as connection:
                rows += [(*row, path) for row in connection.execute(query, (self._now,))]
        evicted: dict[Path, list[tuple[bytes, bytes]]] = defaultdict(list)
        for _, length, key, path in sorted(rows):
            evicted[path].append((key, key))
            if (size := size - length) <= 0:
                break
        for path, ranges in evicted.items():
            with closing(_connect(path)) as connection:
                _delete(connection, ranges)
                # The file of an earlier release does not shrink by itself until it is rebuilt.
                if connection.execute("PRAGMA auto_vacuum").fetchone()[0] != _FULL_AUTO_VACUUM:
                    connection.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
        return bool(evicted)


def key_of(sentence: Sentence) -> bytes:
    """A sentence's key. It starts with the text's hash, so `erase` finds every tokenisation."""
    return _digest(sentence.text) + _digest(str(sentence.tokens))


def erase(cache: Path, texts: Iterable[str]) -> int:
    """Securely delete every encoder's features of ``texts``. Returns the number of rows deleted."""
    ranges = [(_digest(text), _digest(text) + b"\xff" * 12) for text in texts]
    erased = 0
    for path in cache.glob(_FILES):
        try:
            with closing(_connect(path)) as connection:
                erased += _delete(connection, ranges)
        except sqlite3.DatabaseError:  # a damaged cache may still hold them
            path.unlink()
    return erased


def _cap() -> float:
    """The size limit of the cache, in bytes."""
    text = os.environ.get(CAP_VARIABLE) or str(_DEFAULT_GB)
    with suppress(ValueError):
        if 0 <= float(text) <= math.inf:
            return float(text) * 1e9
    raise UsageError(
        f"Invalid {CAP_VARIABLE} {text!r}. Use a number of gigabytes, such as 4 or 0.5."
    )


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=60)
    try:
        # Evicted rows must leave no trace, because `erase` could not find them later.
        connection.execute("PRAGMA secure_delete = ON")
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, data BLOB)")
        # This is a separate table, because updating a row would rewrite its features.
        with suppress(sqlite3.OperationalError):
            connection.execute(
                "CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time INTEGER) WITHOUT ROWID"
            )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _delete(connection: sqlite3.Connection, ranges: list[tuple[bytes, bytes]]) -> int:
    """Delete and count the features whose keys lie in these ranges."""
    with connection:
        connection.executemany("DELETE FROM uses WHERE key BETWEEN ? AND ?", ranges)
        statement = "DELETE FROM features WHERE key BETWEEN ? AND ?"
        return connection.executemany(statement, ranges).rowcount
