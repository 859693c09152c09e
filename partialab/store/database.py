"""Opening a database, bringing it up to date, and transactions on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from partialab.bundled import bundled
from partialab.errors import PartialabError

REVISION = "0003"
"""The newest revision in migrations/. Knowing it spares most commands the import of Alembic."""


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
                yield connection
        except DBAPIError as error:
            cause = next(iter(str(error.orig).strip().splitlines()), "no reason given")
            raise PartialabError(
                f"The database {self.name} cannot be used: {cause}. Nothing was changed by this "
                "step. Check its address, its permissions and the free space on its disk."
            ) from error

    def _migrate(self) -> None:
        with self.transaction() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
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
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver would begin transactions late and leave schema changes out of them.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA busy_timeout = 60000")
    connection.execute("PRAGMA cache_size = -131072")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A reader that turns writer fails at once if another writes; a declared writer waits.
    writes = connection.get_execution_options().get("write")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
