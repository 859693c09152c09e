"""Taking turns with other commands. A lock ends with its process, however that ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import func, make_url, select

from partialab.store.database import Database

# Not the key of a write transaction, which the holder of this one goes on to take.
_ADVISORY_KEY = int.from_bytes(b"command")


@contextmanager
def file_lock(lock: FileLock, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold ``lock``, calling ``waiting`` first if someone else has it."""
    try:
        lock.acquire(timeout=0)
    except Timeout:
        waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def database_lock(database: Database, url: str, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold a lock that every user of the SQLite or PostgreSQL database at ``url`` shares."""
    address = make_url(url)
    backend = address.get_backend_name()
    if backend == "postgresql":
        with database.transaction() as connection:
            if not connection.scalar(select(func.pg_try_advisory_xact_lock(_ADVISORY_KEY))):
                waiting()
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_KEY)))
            yield
    elif backend == "sqlite" and address.database not in (None, "", ":memory:"):
        with file_lock(FileLock(f"{address.database}.lock"), waiting):
            yield
    else:
        yield
