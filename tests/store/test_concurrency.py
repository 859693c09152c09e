"""Readers beside the writer, and what SQLite's write-ahead log must not cost."""

import io
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy as sa

from partialab import PartialabError, Project
from partialab.progress import Progress
from partialab.store import sqlite
from tests.database_fixtures import execute
from tests.reviews import read_jsonl, write_jsonl
from tests.store.test_database import full_disk, in_child, posix

on_postgres = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


class Paused(io.StringIO):
    """A stream that does something else before it takes its first text."""

    def __init__(self, meanwhile):
        super().__init__()
        self.pending = [meanwhile]

    def write(self, text):
        while self.pending:
            self.pending.pop()()
        return super().write(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0)
    project = Project.create(tmp_path / "project")
    records = [{"text": "The zq81 file.", "id": "secret"}, {"text": "Tea."}]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", records))
    return project


def pragma(project, text):
    with closing(sqlite3.connect(project.folder / "partialab.db")) as connection:
        return connection.execute(f"PRAGMA {text}").fetchone()[0]


def holders(project):
    return [p.name for p in project.folder.rglob("*") if p.is_file() and b"zq81" in p.read_bytes()]


def test_an_export_blocks_no_writer_and_shows_one_moment(project, corpus):
    pragma(project, "journal_mode = DELETE")  # as release 0.1.0 left it
    stream = Paused(lambda: project.import_files(corpus["gold"]))
    assert Project.open(project.folder).export(stream)["records"] == 2
    assert project.status().splits["pool"] == 122


def test_between_commands_the_database_is_one_file(project):
    project.status()
    assert [path.name for path in project.folder.glob("*.db*")] == ["partialab.db"]


def test_forget_leaves_no_trace_while_another_program_has_the_database_open(project):
    with closing(sqlite3.connect(project.folder / "partialab.db")) as viewer:
        viewer.execute("SELECT count(*) FROM sentences").fetchall()
        project.forget("secret")
        assert holders(project) == []


def test_forget_says_so_if_a_reader_keeps_the_old_pages(project):
    def forget():
        with pytest.raises(PartialabError, match="another program is reading"):
            project.forget("secret")

    project.export(Paused(forget))
    assert project.status().sentences == 1
    assert holders(project) == []


@posix
@pytest.mark.parametrize("locked", [".", "partialab.db"])
def test_a_read_only_project_can_be_read(project, tmp_path, locked):
    folder = project.folder.rename(tmp_path / "50%25 #1?")
    (folder / locked).chmod(0o555)
    before = sorted(folder.iterdir())
    # Without this capability, root obeys permissions too.
    humble = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if humble and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    words = [*humble, sys.executable, "-m", "partialab", "-C", folder, "export"]
    run = subprocess.run(words, capture_output=True, text=True)
    assert len(read_jsonl(run.stdout)) == 2, run.stderr
    assert sorted(folder.iterdir()) == before


@posix
def test_a_project_on_a_full_disk_can_be_read(project, tmp_path):
    run = in_child(tmp_path, full_disk(0), "export")
    assert len(read_jsonl(run.stdout)) == 2, run.stderr


def test_on_a_network_disk_there_is_no_log_and_an_export_still_blocks_no_writer(
    project, corpus, tmp_path, monkeypatch
):
    assert pragma(project, "journal_mode") == "wal"
    share = SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype="nfs4")
    disks = [*psutil.disk_partitions(True), share]
    monkeypatch.setattr(psutil, "disk_partitions", lambda _: disks)
    shared = Project.open(project.folder)
    shared.export(Paused(lambda: shared.import_files(corpus["gold"])))
    assert shared.status().splits["pool"] == 122
    assert pragma(project, "journal_mode") == "delete"


def test_a_project_that_is_copied_while_in_use_has_every_row(project, corpus, tmp_path):
    def import_and_copy():
        project.import_files(corpus["gold"])
        subprocess.run([sys.executable, "-c", copying, project.folder, tmp_path / "copy"])

    copying = "import shutil, sys; shutil.copytree(*sys.argv[1:])"
    project.export(Paused(import_and_copy))
    assert Project.open(tmp_path / "copy").status().splits["pool"] == 122


def impatient(url):
    """The same database, on a server that ends whatever is idle for 300 ms."""
    limits = ("idle_in_transaction_session_timeout", "idle_session_timeout")
    return url + "".join(f"%20-c{name}%3D300" for name in limits)


def open_transactions(url):
    query = """SELECT query FROM pg_stat_activity WHERE backend_type = 'client backend'
        AND xact_start < now() - interval '400 ms'"""
    time.sleep(0.5)
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return connection.exec_driver_sql(query).scalars().all()


@on_postgres
@pytest.mark.parametrize("server", [str, impatient])
def test_no_transaction_is_open_while_a_command_works_or_waits_its_turn(
    database_url, server, tmp_path, corpus
):
    waiting, seen = threading.Event(), []

    class Waiting(Progress):
        def note(self, message):
            waiting.set()

    first = Project.create(tmp_path / "first", db=server(database_url))
    first.import_files(corpus["gold"])
    second = Project.create(tmp_path / "second", db=server(database_url), progress=Waiting())
    thread = threading.Thread(target=second.add_types, args=(["new"],))
    with first._space.exclusive():  # as a training, an encoding or a call to Label Studio holds it
        thread.start()
        assert waiting.wait(timeout=120)
        stream = Paused(lambda: seen.append(open_transactions(database_url)))
        assert first.export(stream)["records"] == 120
        assert thread.is_alive()
    thread.join()
    assert seen == [[]]
    assert ("label", "new") in second.schema.pairs()


@on_postgres
def test_an_import_outlasts_the_limit_on_idle_transactions(database_url, tmp_path, monkeypatch):
    class Slow(io.BytesIO):
        def read(self, size=-1):
            time.sleep(0.4)
            return super().read(size)

    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=Slow(b"Tea.\n")))
    project = Project.create(tmp_path / "project", db=impatient(database_url))
    assert project.import_files("-").sentences == 1


@on_postgres
def test_work_is_kept_if_the_server_drops_the_session_that_holds_the_lock(database_url, tmp_path):
    project = Project.create(tmp_path / "project", db=database_url)
    holder = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'"
    with project._space.exclusive():
        execute(database_url, holder)
        project.add_types(["new"])
    assert project.schema.pairs() == [("label", "new")]


def test_a_reader_that_may_not_write_notices_a_change(project, corpus, monkeypatch):
    owner = Project.open(project.folder)
    with monkeypatch.context() as patch:  # root may write anywhere
        patch.setattr(os, "access", lambda *_: False)
        reading = Project.open(project.folder)._space.database.transaction()
        reading.__enter__()
    owner.import_files(corpus["text"])
    with pytest.raises(PartialabError, match="changed while it was being read"):
        reading.__exit__(None, None, None)
