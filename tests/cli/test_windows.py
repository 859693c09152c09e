"""What Windows forbids or does differently, as far as another system can show it."""

import errno
import io
import os
import sys
from contextlib import suppress
from pathlib import Path

import pandas
import psutil
import pytest

from partialab import DataError, PartialabError, Project, Tagger, atomic
from partialab.model.settings import Settings
from partialab.sampling.costs import costs_named
from partialab.simulation.runs import Run
from tests.plugin_fixtures import install  # noqa: F401
from tests.reviews import write_jsonl


@pytest.fixture(scope="session")
def watchers():
    """Lists that are told of each file that is moved or deleted while this process has it open."""

    def hook(event, arguments):
        if listening and event in ("os.rename", "os.remove", "shutil.rmtree"):
            paths = [Path(each).absolute() for each in arguments[: 1 + (event == "os.rename")]]
            for file in psutil.Process().open_files():
                if any(map(Path(file.path).is_relative_to, paths)):
                    listening[0].append((event, file.path))

    listening = []
    sys.addaudithook(hook)  # it cannot be removed
    return listening


@pytest.fixture
def still_open(watchers):
    watchers.append(found := [])
    yield found
    watchers.clear()


def test_no_file_is_open_when_it_is_replaced_or_deleted(cli, corpus, tiny_encoder, still_open):
    cli("import", corpus["gold"], "--dry-run")
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["gold"])
    for _ in range(2):
        model = cli("train", "--epochs", 1, "--json")["model"]
        cli("export", "-o", corpus["test"])
    Tagger.load(model).save(model)
    cli("forget", "d1")
    assert still_open == []


@pytest.mark.parametrize(
    "text",
    [
        '{"text": "Soup."}\n' + '{"text": 3}\n' * 100,
        '{"text": "Tea.", "labels": ["undeclared"]}\n' * 100,
        "[" + '{"text": 3},' * 100 + "{}]",
        "Tea\tB-undeclared\n.\tO\n\n" * 100,
        "text,label\n" + "Tea.,undeclared\n" * 100,
    ],
    ids=["record", "label", "array", "conll", "csv"],
)
def test_nor_is_the_copy_of_an_input_that_has_a_fault(tmp_path, monkeypatch, still_open, text):
    project = Project.create(tmp_path / "project", types=["a"])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    with pytest.raises(DataError):
        project.import_files("-")
    assert still_open == []


@pytest.mark.parametrize("row", [{"text": {}}, {"text": "Tea.", "labels": ["undeclared"]}])
def test_nor_is_the_file_of_a_frame_that_has_a_fault(tmp_path, still_open, row):
    project = Project.create(tmp_path / "project", types=["a"])
    with pytest.raises(DataError):
        project.import_frame(pandas.DataFrame([row] * 100))
    assert still_open == []


def test_the_watch_for_open_files_works(tmp_path, still_open):
    with (tmp_path / "a").open("w"), suppress(PermissionError):
        (tmp_path / "a").unlink()
    assert still_open


def test_records_on_standard_output_keep_their_line_ends(cli, corpus, tmp_path, monkeypatch):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": "茶\nTea."}]))
    cli("export", "-o", tmp_path / "all.csv")
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", pipe)
    cli("export", "--output-format", "csv")
    pipe.flush()
    assert pipe.buffer.getvalue() == (tmp_path / "all.csv").read_bytes()


def test_a_file_that_another_program_has_open_is_waited_for_and_then_named(tmp_path, monkeypatch):
    def replace(source, target):
        if refusals:
            raise refusals.pop()
        os.replace(source, target)  # noqa: PTH105

    (file := tmp_path / "all.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0))
    refusals = [PermissionError(errno.EACCES, "Access is denied")] * 4
    with pytest.raises(PartialabError, match=r"all\.csv cannot be replaced"), atomic.new_file(file):
        pass
    assert ([*tmp_path.iterdir()], file.read_text()) == ([file], "old")
    with atomic.new_file(file) as stream:
        stream.write("new")
    assert file.read_text() == "new"


def test_import_expands_the_wildcards_that_the_shell_has_not(cli, corpus, tmp_path):
    assert cli("import", tmp_path / "*.jsonl", "--json")["sentences"] == 160
    assert "no such file" in cli("import", tmp_path / "*.csv", status=1)


def test_a_policys_name_is_made_fit_for_a_file(install, tmp_path):  # noqa: F811
    (tmp_path / "odd.py").write_text("from partialab.sampling.baselines import random_order")
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "odd"\nversion = "1"\n'
        'entry-points."partialab.policies"."lab:a/b?" = "odd:random_order"\n'
        '[tool.hatch.build.targets.wheel]\nonly-include = ["odd.py"]'
    )
    install(tmp_path)
    run = Run("lab:a/b?", costs_named("default"), 0, (1,), Settings())
    assert run.key("").startswith("lab_a_b_-0-")


def test_a_frame_may_have_the_name_of_a_device(tmp_path):
    project = Project.create(tmp_path)
    assert project.import_frame(pandas.Series(["Tea."]), name="Aux").sentences == 1
    assert not list(tmp_path.rglob("*Aux*"))
