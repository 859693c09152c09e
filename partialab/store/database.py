"""Opening and migrating a database, and running transactions on it."""

import glob
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from partialab.atomic import new_path
from partialab.bundled import bundled
from partialab.errors import PartialabError, cause_of
from partialab.store import sqlite

REVISION = "0008"
"""The newest revision in migrations/. Keeping it here saves most commands importing Alembic."""

_WRITER_LOCK = 0x7061727469616C


class Database:
    """A project's database at any SQLAlchemy URL, migrated when it is opened.

    A missing or empty database is created. If ``create`` is false, it is an error instead.
    Without ``migrate``, so is one in another format.
    """

    def __init__(self, url: str | sa.URL, *, create: bool = True, migrate: bool = True) -> None:
        try:
            # With no pool, no file or socket stays open between transactions.
            self._engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (ArgumentError, ValueError):
            raise PartialabError(
                "Invalid database URL. Write it as sqlite:///path/partialab.db or "
                "postgresql+psycopg://user@host/name."
            ) from None
        except ImportError as error:
            raise PartialabError(
                f"The database driver is missing ({error}). For PostgreSQL, install partialab's "
                "`postgres` extra and begin the URL with postgresql+psycopg://."
            ) from error
        self.file = sqlite.file_of(self._engine.url)
        self.dialect = self._engine.dialect.name
        if self.dialect == "sqlite":
            if self.file is None:  # in memory, and so always new
                self._engine, create = sa.create_engine(url, poolclass=sa.StaticPool), True
            sa.event.listen(
                self._engine,
                "do_connect",
                lambda _, __, arguments, options: sqlite.connect(self.file, *arguments, **options),
            )
            sa.event.listen(self._engine, "begin", sqlite.begin)
        # Readers use a transaction only if it gives them a snapshot without blocking writers.
        self._snapshots = self.dialect != "postgresql"
        self._creating = create
        self._migrate(allowed=migrate)
        self._creating = False
        if self.file:
            with self.session() as session:
                self._snapshots = sqlite.choose_journal(session, self.file)

    @property
    def name(self) -> str:
        """The database's name for messages, without its password."""
        url = self._engine.url.set(query={})
        return str(url.database if url.drivername == "sqlite" else url)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """A connection whose changes are all committed, or all rolled back after an error.

        A reader can keep its connection for as long as it likes without blocking a writer.
        """
        opened = self._connection(write=write) if write or self._snapshots else self.session()
        with opened as connection:
            if write and self.dialect == "postgresql":
                # An import must be one transaction, even if its input arrives slowly.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                # One writer at a time, as in SQLite: two folders may share this database.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITER_LOCK)))
            yield connection

    @contextmanager
    def session(self) -> Iterator[sa.Connection]:
        """A connection with no transaction, which can stay idle indefinitely."""
        with self._connection(isolation_level="AUTOCOMMIT") as connection:
            version = connection.dialect.server_version_info or ()
            if self.dialect == "postgresql" and version >= (14,):
                connection.exec_driver_sql("SET idle_session_timeout = 0")
            yield connection

    @contextmanager
    def _connection(self, **options: str | bool) -> Iterator[sa.Connection]:
        # SQLite would create a missing file, and delete the journal next to an empty one.
        if self.file and not self._creating and not sqlite.has_content(self.file):
            raise self._lost("is empty" if self.file.exists() else "is missing")
        engine = self._engine.execution_options(**options)
        try:
            with sqlite.failing_on_change(self.file), engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            cause = cause_of(error.orig or error)
            raise PartialabError(
                f"The database {self.name} cannot be used: {cause}. This step changed nothing. "
                "Check its URL, its permissions and the free space on its disk."
            ) from error

    def _lost(self, state: str) -> PartialabError:
        copies = "".join(f", such as {path.name}" for path in self.backups()[-1:])
        log = ""
        if self.file and sqlite.has_content(Path(f"{self.file}-wal")):
            log = (
                f" Before you restore a backup, move {self.file.name}-wal and "
                f"{self.file.name}-shm away, because they would corrupt the backup."
            )
        return PartialabError(
            f"The database {self.name} {state}. Nothing was changed. Restore it from a "
            f"backup{copies}, or point to the right one with --db or PARTIALAB_DB. To start with "
            f"no text or labels, run `partialab init --recreate`.{log}"
        )

    def backups(self) -> list[Path]:
        """The copies that were made before migrations."""
        file = self.file
        return sorted(file.parent.glob(f"{glob.escape(file.name)}.*.bak")) if file else []

    def compact(self) -> None:
        """Free the space of deleted rows, so that their data is no longer in the file."""
        if self.dialect not in ("sqlite", "postgresql"):
            return
        traces = f"The rows were deleted, but their data may still be recoverable from {self.name}"
        with self.session() as session:
            try:
                session.exec_driver_sql("VACUUM")
                # The old pages stay in the file and its log for as long as a reader needs them.
                emptying = "PRAGMA wal_checkpoint(TRUNCATE)"
                in_use = self.file and session.exec_driver_sql(emptying).scalar()
            except DBAPIError as error:
                raise PartialabError(f"{traces} ({error.orig}). Run VACUUM on it.") from error
        if in_use:
            raise PartialabError(
                f"{traces}, because another program is reading it. Let that program finish or "
                "stop it, then run `partialab status` to finish erasing the data."
            )

    def _back_up(self, revision: str) -> None:
        if (file := self.file) is None:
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
                "and check that you have permission to write there."
            ) from error

    def _migrate(self, *, allowed: bool) -> None:
        with self.transaction() as connection:
            found = _revision(connection)
            unversioned = found is None and sa.inspect(connection).has_table("sentences")
            # Another command may have created it between those two queries.
            unversioned = unversioned and _revision(connection) is None
        if found == REVISION:
            return
        if not allowed:
            raise PartialabError(f"The database {self.name} is not in this release's format.")
        if unversioned:
            raise PartialabError(
                f"The database {self.name} has no format version, which happens when all of its "
                "tables are emptied. Nothing was changed. Restore it from a backup, or drop its "
                "tables and run `partialab init --recreate`."
            )
        if found is None and not self._creating:
            raise self._lost("has no partialab tables")
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if found is not None and found not in known:
            raise PartialabError(
                f"The database {self.name} has format {found}, which this release cannot read. "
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
