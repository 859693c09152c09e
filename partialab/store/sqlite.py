"""SQLite details: finding the database file, opening it and choosing its journal mode."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import psutil
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from partialab.errors import PartialabError

WAIT_SECONDS = 60
"""How long a connection waits for a lock that another one holds."""

_LOCAL_DISKS = ("ext", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay", "apfs", "hfs", "ntfs")


def file_of(url: sa.URL) -> Path | None:
    """The file that a URL names. None for a database on a server or in memory."""
    name = url.database if url.get_backend_name() == "sqlite" else None
    if name and name.startswith("file:") and "uri" in url.query:
        name = url2pathname(urlsplit(name).path)
    if not name or name == ":memory:" or url.query.get("mode") == "memory":
        return None
    return Path(name).absolute()


def has_content(file: Path) -> bool:
    """Whether a file exists, and is not empty."""
    return file.exists() and file.stat().st_size > 0


def choose_journal(session: sa.Connection, file: Path) -> bool:
    """Use a write-ahead log if the disk is local. Returns whether the file now has one.

    The log's index is in shared memory, so two machines that used it would corrupt the file.
    """
    session.exec_driver_sql("PRAGMA busy_timeout = 0")
    with suppress(DBAPIError):  # a file that is read-only or in use keeps its mode
        session.exec_driver_sql(f"PRAGMA journal_mode = {'WAL' if _is_local(file) else 'DELETE'}")
    session.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
    return session.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def connect(file: Path | None, *arguments: Any, **options: Any) -> sqlite3.Connection:
    """Open a database, even on a disk that is full or read-only.

    A reader in WAL mode must create two files next to the database. If it cannot, and no journal
    has pending changes, the database is opened as immutable.
    """
    if file and not os.access(file, os.W_OK) and _is_idle(file):
        return _open_immutable(file)
    try:
        return _prepared(sqlite3.connect(*arguments, **options))
    except sqlite3.OperationalError as error:
        if file and error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY and _is_idle(file):
            return _open_immutable(file)
        raise


@contextmanager
def failing_on_change(file: Path | None) -> Iterator[None]:
    """Fail if a file changes while it is read without locks, as the rows may be inconsistent."""
    if not file or not _is_idle(file) or all(os.access(p, os.W_OK) for p in (file, file.parent)):
        yield
        return
    before = file.stat().st_mtime_ns
    try:
        yield
    finally:
        if file.stat().st_mtime_ns != before:
            raise PartialabError(
                f"The database {file} changed while it was being read. Run the command again, or "
                "get write access to the project so that you can read it while it changes."
            )


def begin(connection: sa.Connection) -> None:
    """Begin a transaction. A writer waits for the lock, but a reader that then writes fails."""
    options = connection.get_execution_options()
    if options.get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("write") else "BEGIN")


def _is_local(file: Path) -> bool:
    path = file.resolve()  # on Windows, a network share resolves to a path with no mount point
    disks = [each for each in psutil.disk_partitions(True) if path.is_relative_to(each.mountpoint)]
    disk = max(reversed(disks), key=lambda each: len(each.mountpoint), default=None)
    return disk is not None and disk.fstype.lower().startswith(_LOCAL_DISKS)


def _is_idle(file: Path) -> bool:
    journals = (Path(f"{file.resolve()}{suffix}") for suffix in ("-wal", "-journal"))
    return file.exists() and not any(map(has_content, journals))


def _open_immutable(file: Path) -> sqlite3.Connection:
    return _prepared(sqlite3.connect(f"file:{quote(str(file), safe='')}?immutable=1", uri=True))


def _prepared(connection: sqlite3.Connection) -> sqlite3.Connection:
    # The driver would begin transactions late and leave schema changes out of them.
    connection.isolation_level = None
    try:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        connection.execute("PRAGMA cache_size = -131072")  # this reads the file
    except sqlite3.Error:
        connection.close()
        raise
    return connection
