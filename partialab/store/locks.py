"""Locks that make commands wait for each other. A lock is released when its process ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from partialab.store.database import Database

# This differs from the key of a write transaction, which the holder of this lock also takes.
_ADVISORY_KEY = int.from_bytes(b"command")
_POLL_SECONDS = 0.2


@contextmanager
def file_lock(lock: FileLock, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold ``lock``. If another process has it, call ``waiting`` and then wait."""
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
def database_lock(
    database: Database, waiting: Callable[[], None], number: int = 0
) -> Iterator[None]:
    """Hold a lock that is shared by all users of a database. Each ``number`` is another lock."""
    if database.dialect == "postgresql":
        # The session holds the lock, so no transaction stays open. It polls, because a
        # statement that waited for the lock would itself be an open transaction.
        attempt = select(func.pg_try_advisory_lock(_ADVISORY_KEY + number))
        with database.session() as session:
            if not session.scalar(attempt):
                waiting()
                while not session.scalar(attempt):
                    time.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                try:
                    session.execute(select(func.pg_advisory_unlock(_ADVISORY_KEY + number)))
                except DBAPIError:  # a session that has ended holds no lock
                    session.rollback()
    elif database.file:
        with file_lock(FileLock(f"{database.file}.lock{number or ''}"), waiting):
            yield
    else:
        yield
