"""A project's database, once in SQLite and once in a real PostgreSQL."""

import os
import uuid

import pytest
import sqlalchemy as sa

from tests import postgres


@pytest.fixture(scope="session")
def postgres_server():
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no PostgreSQL; run `make test`")
    with postgres.running() as address:
        yield address


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, monkeypatch):
    """The URL of a database without tables, which the ``cli`` fixture's project then uses."""
    if request.param == "sqlite":
        (tmp_path / "project").mkdir()
        return f"sqlite:///{tmp_path}/project/partialab.db"
    # A schema is as good as a database of its own, and much quicker to make.
    url, name = request.getfixturevalue("postgres_server") + "postgres", f"t{uuid.uuid4().hex}"
    execute(url, f"CREATE SCHEMA {name}")
    url += f"?options=-csearch_path%3D{name}"
    monkeypatch.setenv("PARTIALAB_DB", url)
    return url


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def dump(url):
    """Every row of every table, as text."""
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return {
            name: sorted(map(str, connection.exec_driver_sql(f'SELECT * FROM "{name}"')))
            for name in sa.inspect(connection).get_table_names()
        }
