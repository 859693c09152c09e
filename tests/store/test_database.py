import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, insert, select

from partialab.errors import PartialabError
from partialab.store import tables
from partialab.store.database import REVISION, Database


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(tmp_path):
    with Database(f"sqlite:///{tmp_path}/a.db").transaction() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_an_error_rolls_a_transaction_back(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/a.db")
    with pytest.raises(PartialabError, match="UNIQUE"), database.transaction(write=True) as session:
        for name in "aba":
            session.execute(insert(tables.types).values(facet="label", name=name))
    with database.transaction() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.types)) == 0


def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path):
    path = tmp_path / "a.db"
    Database(f"sqlite:///{path}")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(PartialabError, match="Upgrade partialab"):
        Database(f"sqlite:///{path}")
    assert path.read_bytes() == before


def test_wrong_addresses_get_a_clear_error_without_the_password(tmp_path):
    (tmp_path / "junk.db").write_text("not a database" * 20)
    for url in ("hunter2", "nosuch://me:hunter2@localhost/x", f"sqlite:///{tmp_path}/junk.db"):
        with pytest.raises(PartialabError, match="database") as caught:
            Database(url)
        assert "hunter2" not in str(caught.value)
