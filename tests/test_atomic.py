"""What a killed writer leaves is cleared up, and what a live one has is left alone."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from partialab import Project
from partialab.atomic import new_file, new_folder, recover
from tests.folders import contents
from tests.store.test_database import first_release, in_child, posix

WRITER = """
import sys
from pathlib import Path
from partialab import atomic
with getattr(atomic, sys.argv[1])(Path(sys.argv[2])) as draft:
    (draft / "a" if draft.is_dir() else draft).write_text("theirs")
    print(flush=True)
    sys.stdin.read()
"""


def kill_before(event, condition):
    """Code that kills its process as it is about to do something to a file."""
    return f"""
def hook(event, arguments):
    if event == {event!r} and {condition}:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
"""


def parts(folder):
    return list(folder.rglob("*.part"))


@pytest.mark.parametrize("kind", ["new_path", "new_folder"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_draft_goes_only_once_its_writer_is_dead(tmp_path, kind, killed):
    words = [sys.executable, "-c", WRITER, kind, tmp_path / "theirs"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, cwd=Path(__file__).parents[2], **pipes) as writer:
        writer.stdout.readline()
        (part,) = parts(tmp_path)
        os.utime(part, (0, 0))
        recover(tmp_path / "theirs")
        assert part.exists()
        if killed:
            writer.kill()
    with new_file(tmp_path / "ours"):
        pass
    assert {path.name for path in tmp_path.iterdir()} == {"ours"} | (
        set() if killed else {"theirs"}
    )


def test_two_drafts_of_one_process_leave_each_other_alone(tmp_path):
    with new_file(tmp_path / "a") as first, new_folder(tmp_path / "b"):
        first.write("whole")
    assert (tmp_path / "a").read_text() == "whole"


@posix
@pytest.mark.parametrize("reader", ["status", "predict"])
@pytest.mark.slow
def test_a_model_is_put_back_after_a_kill_between_the_two_renames(
    cli, released, corpus, tmp_path, reader
):
    before = contents(released / "models")
    killing = kill_before("os.rename", "str(arguments[1]).endswith('latest')")
    saving = "from partialab import Tagger\nlatest = sys.argv[2] + '/models/latest'\n"
    run = in_child(tmp_path, f"{killing}\n{saving}Tagger.load(latest).save(latest)")
    assert run.returncode == -signal.SIGKILL, run.stderr
    assert not (released / "models" / "latest").exists()
    cli(reader, *[corpus["text"]] * (reader == "predict"))
    assert contents(released / "models") == before


@posix
def test_the_old_folder_stays_gone_after_a_kill_that_follows_the_swap(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "old").touch()
    writing = "from pathlib import Path\nfrom partialab.atomic import new_folder\n"
    writing += f"with new_folder(Path({str(folder)!r})) as draft: (draft / 'new').touch()"
    run = in_child(tmp_path, kill_before("shutil.rmtree", "True") + writing)
    assert run.returncode == -signal.SIGKILL, run.stderr
    recover(folder)
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "new"]


@posix
@pytest.mark.parametrize("target", [".toml", ".bak", ".jsonl"])
@pytest.mark.slow
def test_the_next_command_clears_the_projects_folder(cli, tmp_path, target):
    (folder := tmp_path / "project").mkdir()
    (folder / "partialab.toml").write_text("format = 1\n")
    first_release(f"sqlite:///{folder}/partialab.db")
    words = ["init"] if target == ".toml" else ["export", "-o", folder / "all.jsonl"]
    killing = kill_before("os.rename", f"str(arguments[1]).endswith({target!r})")
    assert in_child(tmp_path, killing, *words).returncode == -signal.SIGKILL
    assert parts(folder)
    cli("status")
    assert parts(folder) == []


def test_drafts_without_a_lock_go_by_age_unless_they_may_be_needed(tmp_path):
    project = Project.create(tmp_path)
    fresh, stale, foreign = (
        tmp_path / f".{name}.part"
        for name in ("partialab.toml.00000000", "partialab.db.0001.bak.11111111", "film.22222222")
    )
    model = tmp_path / "models" / ".latest.33333333.part"
    model.mkdir(parents=True)
    for path in (fresh, stale, foreign, model):
        path.touch()
        os.utime(path, None if path == fresh else (0, 0))
    project.add_types(["a"])
    assert set(parts(tmp_path)) == {fresh, foreign, model}
    (tmp_path / "models" / "latest").mkdir()
    project.add_types(["b"])
    assert set(parts(tmp_path)) == {fresh, foreign}
