"""Migrations, transactions and errors. Most of these run on SQLite and on PostgreSQL."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from partialab.bundled import bundled
from partialab.errors import PartialabError
from partialab.labels.likeness import likeness
from partialab.store import tables
from partialab.store.database import REVISION, Database
from tests.database_fixtures import dump, execute
from tests.reviews import write_jsonl

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits on file size")


def first_release(url):
    """Give a database the first revision's tables, and one sentence."""
    config = Config()
    config.set_main_option("script_location", str(bundled("migrations")))
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
    execute(url, "INSERT INTO sentences (digest, text) VALUES ('d', 'The soup.')")


def in_child(tmp_path, preparation, *words):
    """Run a command on the project in a process of its own."""
    script = f"import os, resource, signal, sys\n{preparation}\n"
    script += "from partialab.cli import main\nmain(sys.argv[1:])"
    words = [sys.executable, "-B", "-c", script, "-C", tmp_path / "project", *words]
    return subprocess.run(words, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def full_disk(size):
    """The kernel refuses to let any file grow past ``size`` bytes."""
    return f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


@pytest.fixture
def many(tmp_path):
    records = ({"text": f"line {n} " * 20, "labels": ["new"]} for n in range(2000))
    return write_jsonl(tmp_path / "many.jsonl", records)


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(database_url):
    with Database(database_url).transaction() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_an_error_rolls_a_transaction_back(database_url):
    database = Database(database_url)
    with (
        pytest.raises(PartialabError, match=r"(?i)unique"),
        database.transaction(write=True) as session,
    ):
        for name in "aba":
            session.execute(sa.insert(tables.types).values(facet="label", name=name))
    assert dump(database_url)["types"] == []


def test_a_database_from_a_newer_release_is_refused_untouched(database_url, tmp_path):
    first_release(database_url)
    execute(database_url, "UPDATE alembic_version SET version_num = '9999'")

    def state():
        return dump(database_url), [(p, p.read_bytes()) for p in tmp_path.rglob("*.db*")]

    before = state()
    with pytest.raises(PartialabError, match="Upgrade partialab"):
        Database(database_url)
    assert state() == before


def test_an_old_database_keeps_its_rows_and_sqlite_is_backed_up_first(database_url):
    first_release(database_url)
    before = dump(database_url)
    database = Database(database_url)
    after = dump(database_url)
    assert after["sentences"] == [f"{before['sentences'][0][:-1]}, {likeness('the SOUP .')})"]
    assert REVISION in after["alembic_version"][0]
    copies = [dump(f"sqlite:///{path}") for path in database.backups()]
    assert copies == ([before] if database_url.startswith("sqlite") else [])


@posix
def test_no_migration_runs_without_room_for_its_backup(tmp_path):
    (tmp_path / "project").mkdir()
    file = tmp_path / "project" / "partialab.db"
    first_release(f"sqlite:///{file}")
    (settings := file.with_suffix(".toml")).write_text("format = 1\n")
    before = file.read_bytes()
    run = in_child(tmp_path, full_disk(len(before) // 2), "status")
    assert (run.returncode, "cannot be backed up" in run.stderr) == (1, True), run.stderr
    assert (sorted(file.parent.iterdir()), file.read_bytes()) == ([file, settings], before)


@posix
def test_a_killed_import_leaves_the_project_as_it_was(database_url, cli, corpus, many, tmp_path):
    cli("import", corpus["gold"])
    before = dump(database_url)
    kill_at_the_end = """
from partialab.store.importer import Importer
def die(importer, rule):
    if importer._connection.dialect.name == "sqlite":  # push the rows out into the file first
        importer._connection.exec_driver_sql("PRAGMA cache_size = 1")
        importer._connection.exec_driver_sql("UPDATE sentences SET text = text || '!'")
    os.kill(os.getpid(), signal.SIGKILL)
Importer.finish = die
"""
    assert in_child(tmp_path, kill_at_the_end, "import", many).returncode == -signal.SIGKILL
    assert dump(database_url) == before
    assert cli("import", many, "--json")["sentences"] == 2000


@posix
def test_a_full_disk_leaves_the_project_and_an_earlier_export_as_they_were(
    cli, corpus, many, tmp_path
):
    cli("import", corpus["gold"])
    file, exported = tmp_path / "project" / "partialab.db", tmp_path / "out" / "all.jsonl"
    cli("export", "-o", exported)
    before = dump(f"sqlite:///{file}"), exported.read_bytes()
    for size, words in (
        (file.stat().st_size + 50_000, ["import", many]),
        (1000, ["export", "-o", exported]),
    ):
        run = in_child(tmp_path, full_disk(size), *words)
        assert (run.returncode, "free space" in run.stderr) == (1, True), run.stderr
    assert (dump(f"sqlite:///{file}"), exported.read_bytes()) == before
    assert list(exported.parent.iterdir()) == [exported]


def test_wrong_addresses_get_a_clear_error_without_the_password(tmp_path, postgres_server):
    (tmp_path / "junk.db").write_text("not a database" * 20)
    absent = postgres_server.replace("@", ":hunter2@") + "absent"
    junk = f"sqlite:///{tmp_path}/junk.db"
    for url in ("hunter2", "nosuch://me:hunter2@localhost/x", junk, absent):
        with pytest.raises(PartialabError, match="database") as caught:
            Database(url)
        assert "hunter2" not in str(caught.value)
