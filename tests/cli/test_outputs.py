"""No output overwrites an input or a file that partialab depends on, however it is named."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from partialab import PartialabError, Project, Tagger, UsageError, simulate
from partialab.project.models import training
from partialab.studio.server import PrivateServer
from tests.folders import contents

OWN = [
    "partialab.db",
    "partialab.db-wal",
    "partialab.db-shm",
    "partialab.db-journal",
    "partialab.db.0002.bak",
    "partialab.toml",
    "PartiaLab.DB",
    "PARTIALAB.DB-WAL",
    "encoder/../partialab.db",
    "encoder/config.json",
    "models/latest/model.json",
    "Models/Latest/new.jsonl",
    ".cache/lock",
]


@pytest.fixture
def refused(cli, tmp_path):
    """Check that a command is refused with ``message``, and that it changes no file."""

    def check(*words, message="would overwrite"):
        before = contents(tmp_path)
        assert message in cli(*words, status=2)
        assert contents(tmp_path) == before

    return check


@pytest.mark.parametrize("name", OWN)
def test_no_command_writes_to_a_file_of_the_project(released, refused, corpus, name):
    path = released / name
    refused("export", "-o", path)
    refused("report", "-o", path)
    refused("predict", corpus["text"], "-o", path)
    refused("simulate", corpus["gold"], "--test", corpus["test"], "-o", path)
    refused("demo", path)
    for command in ("annotate", "review"):
        refused(command, "--to", path)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["partialab.db", "partialab.toml", "models/latest/README.md"])
def test_a_link_leads_to_no_file_of_the_project(released, refused, corpus, tmp_path, link, name):
    (out := tmp_path / "out").mkdir()
    for each in ("report.html", "full.config.xml"):
        link(released / name, out / each)
    refused("export", "-o", out / "report.html")
    refused("predict", corpus["text"], "-o", out / "report.html")
    refused("annotate", "--to", out)
    if link is os.symlink:  # replacing a hard link would leave the project's file as it is
        refused("simulate", corpus["gold"], "--test", corpus["test"], "-o", out)


def test_files_that_the_project_links_to_are_its_own(released, refused, tmp_path):
    for name, target in (("partialab.toml", "settings"), ("models", "big-disk")):
        (released / name).symlink_to((released / name).rename(tmp_path / target))
    refused("export", "-o", tmp_path / "settings")
    refused("export", "-o", tmp_path / "big-disk" / "latest" / "new.jsonl")


def test_a_file_cannot_take_the_place_of_a_folder_of_the_project(cli, refused, tmp_path):
    cli("init")
    refused("export", "-o", tmp_path / "project" / "models")


def test_a_database_elsewhere_and_another_project_are_safe(cli, refused, corpus, tmp_path):
    named = "--db", f"sqlite:///{tmp_path}/labels.data"
    cli(*named, "import", corpus["text"])
    Project.create(tmp_path / "other")
    for name in ("labels.data", "labels.data-wal", "labels.data.lock", "other/partialab.toml"):
        refused(*named, "export", "-o", tmp_path / name)


def test_the_private_label_studio_is_safe(released, refused):
    home = PrivateServer().home
    (home / "data").mkdir(parents=True)
    with closing(sqlite3.connect(home / "data" / "label_studio.sqlite3")) as database:
        database.execute("CREATE TABLE task (id)")
    for name in ("server.json", "data/label_studio.sqlite3", "data/.env"):
        refused("export", "-o", home / name)
    refused("annotate", "--to", home / "data")


def test_no_input_is_overwritten(released, refused, corpus, tmp_path, monkeypatch):
    text = corpus["text"]
    os.link(text, tmp_path / "twin.txt")
    refused("predict", text, "-o", text, message="an input")
    refused("predict", text, "-o", tmp_path / "twin.txt", message="an input")
    refused("predict", tmp_path, "-o", text, message="an input")
    with text.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        refused("predict", "-", "-o", text, message="an input")
    text.with_suffix(".ann").touch()
    refused("predict", text.with_suffix(".ann"), "-o", text, message="an input")
    model = shutil.copytree(released / "models" / "latest", tmp_path / "copy")
    refused("predict", text, "--model", model, "-o", model / "model.json", message="saved model")
    gold = corpus["gold"].rename(tmp_path / "summary.json")
    refused("simulate", gold, "--test", corpus["test"], "-o", tmp_path, message="an input")


def test_the_python_methods_refuse_too(released, corpus, tmp_path):
    project, latest = Project.open(released), released / "models" / "latest"
    tagger = Tagger.load(latest)
    shutil.copy(latest / "model.json", released)  # which makes the project look like a model
    (latest / "vectors.txt").write_text("soup 0.1 0.2\n")
    project.status()
    before = contents(tmp_path)
    for write in (
        lambda: project.export(released / "partialab.db"),
        lambda: project.report(released / "partialab.db"),
        lambda: project.predict_file(corpus["text"], released / "partialab.db"),
        lambda: project.predict_file(corpus["text"], corpus["text"]),
        lambda: project.train(preset="paper", vectors=latest / "vectors.txt"),
        lambda: simulate(corpus["gold"], corpus["test"], latest),
        lambda: tagger.save(released),
        lambda: tagger.save(released / ".cache"),
        lambda: tagger.save(latest / "inner"),
    ):
        with pytest.raises(UsageError, match="would overwrite"):
            write()
    assert {k: v for k, v in contents(tmp_path).items() if ".cache" not in k} == before


def test_a_place_that_cannot_be_written_is_refused_before_any_training(released, monkeypatch):
    project, latest = Project.open(released), released / "models" / "latest"
    monkeypatch.setattr(training, "learn", lambda *_, **__: pytest.fail("it trained first"))
    (latest / "model.json").rename(latest / "notes.txt")
    with pytest.raises(PartialabError, match="holds other files"):
        project.train()
    shutil.rmtree(latest)
    for output, cause in ((released, "is a folder"), (released / "expected.json/a", "is a file")):
        with pytest.raises(UsageError, match=cause):
            project.report(output)


def test_other_paths_in_and_near_a_project_are_written_and_rewritten(cli, released, corpus):
    tagger = Tagger.load(released / "models" / "latest")
    for _ in range(2):
        for name in ("all.jsonl", "partialab.db.jsonl", "models/notes.txt", os.devnull):
            cli("export", "-o", released / name)
        for name in ("latest", "best"):
            tagger.save(released / "models" / name)
        cli("predict", corpus["text"], "-o", released / "models" / "best" / "found.jsonl")
    assert (released / "all.jsonl").read_bytes()


@pytest.mark.parametrize("name", ["model-1-of-2.safetensors", "config.json", "merges.txt"])
def test_every_file_of_an_encoder_is_kept(released, refused, tmp_path, name):
    (encoder := tmp_path / "sharded").mkdir()
    for each in ("model-1-of-2.safetensors", "config.json", "merges.txt"):
        (encoder / each).write_text("{}")
    refused("export", "-o", encoder / name)


def test_fine_tuning_does_not_replace_the_encoder_that_it_starts_from(cli, released):
    words = "train", "--preset", "finetune", "--encoder", released / "models/latest/encoder"
    assert "would overwrite an input" in cli(*words, status=2)
