"""Opening a database, bringing it up to date, and transactions on it."""

from __future__ import annotations

import glob
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from partialab.atomic import new_path
from partialab.bundled import bundled
from partialab.errors import PartialabError

REVISION = "0003"
"""The newest revision in migrations/. Knowing it spares most commands the import of Alembic."""

_WRITER_LOCK = 0x7061727469616C


class Database:
    """A project's database at any SQLAlchemy URL, created or migrated when it is opened."""

    def __init__(self, url: str | sa.URL) -> None:
        try:
            # With no pool, no file or socket stays open between transactions.
            self._engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (ArgumentError, ValueError):
            raise PartialabError(
                "The database URL cannot be read. Write it as sqlite:///path/partialab.db or "
                "postgresql+psycopg://user@host/name."
            ) from None
        except ImportError as error:
            raise PartialabError(
                f"The database driver is missing ({error}). For PostgreSQL, install partialab's "
                "`postgres` extra and begin the URL with postgresql+psycopg://."
            ) from error
        if self._engine.dialect.name == "sqlite":
            if self._engine.url.database in (None, "", ":memory:"):
                self._engine = sa.create_engine(url, poolclass=sa.StaticPool)
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
            sa.event.listen(self._engine, "begin", _begin_sqlite)
        self._migrate()

    @property
    def name(self) -> str:
        """The database for messages, without a password."""
        url = self._engine.url.set(query={})
        return str(url.database if url.drivername == "sqlite" else url)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """A connection whose work is committed whole, or not at all if an error ends it."""
        try:
            with self._engine.execution_options(write=write).begin() as connection:
                if write and self._engine.dialect.name == "postgresql":
                    # One writer at a time, as in SQLite: two folders may share this database.
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITER_LOCK)))
                yield connection
        except DBAPIError as error:
            cause = next(iter(str(error.orig).strip().splitlines()), "no reason given")
            raise PartialabError(
                f"The database {self.name} cannot be used: {cause}. Nothing was changed by this "
                "step. Check its address, its permissions and the free space on its disk."
            ) from error

    def backups(self) -> list[Path]:
        """The copies that were made before migrations."""
        file = self._file
        return sorted(file.parent.glob(f"{glob.escape(file.name)}.*.bak")) if file else []

    def compact(self) -> None:
        """Give up the space of deleted rows, so that SQLite's file holds no trace of them."""
        if self._engine.dialect.name not in ("sqlite", "postgresql"):
            return
        try:
            with self._engine.execution_options(isolation_level="AUTOCOMMIT").connect() as session:
                session.exec_driver_sql("VACUUM")
        except DBAPIError as error:
            raise PartialabError(
                f"The rows are deleted, but traces may be left in {self.name} ({error.orig}). "
                "Run VACUUM on it."
            ) from error

    @property
    def _file(self) -> Path | None:
        name = self._engine.url.database if self._engine.dialect.name == "sqlite" else None
        return Path(name) if name and Path(name).is_file() else None

    def _back_up(self, revision: str) -> None:
        if (file := self._file) is None:
            return
        backup = file.with_name(f"{file.name}.{revision}.bak")
        try:
            with (
                new_path(backup) as draft,
                closing(sqlite3.connect(file)) as original,
                closing(sqlite3.connect(draft)) as copy,
            ):
                shutil.copymode(file, draft)
                original.backup(copy)
        except (sqlite3.Error, OSError) as error:
            raise PartialabError(
                f"The database {file} is from an older release, and cannot be backed up before "
                f"it is upgraded ({error}). It was left untouched. Free some space in its folder, "
                "and check that you may write there."
            ) from error

    def _migrate(self) -> None:
        with self.transaction() as connection:
            found = _revision(connection)
        if found == REVISION:
            return
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if found is not None and found not in known:
            raise PartialabError(
                f"The database {self.name} has format {found}, which this release does not know. "
                "It was left untouched. Upgrade partialab to open it."
            )
        with self.transaction(write=True) as connection:
            # Another command may have upgraded it meanwhile, and none can write to it now.
            if found is not None and _revision(connection) == found:
                self._back_up(found)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return found


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver would begin transactions late and leave schema changes out of them.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA busy_timeout = 60000")
    connection.execute("PRAGMA cache_size = -131072")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A reader that turns writer fails at once if another writes; a declared writer waits.
    options = connection.get_execution_options()
    if options.get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("write") else "BEGIN")
