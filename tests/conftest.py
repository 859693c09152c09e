"""What many tests share: a corpus, the command line, and an environment that leads nowhere."""

import functools
import gc
import json

import pytest
import torch
import typer.main

from partialab.cli import main
from partialab.model.settings import Settings
from partialab.progress import Progress
from tests.reviews import reviews, write_jsonl

pytest_plugins = [
    "tests.database_fixtures",
    "tests.folders",
    "tests.llama",
    "tests.markers",
    "tests.studio_fixtures",
    "tests.tiny_bert",
]

SHORT_TRAINING = {"max_steps": 8, "self_steps": 2}

# As the command line does. Searching torch's many objects for cycles as often as usual is slow.
gc.set_threshold(100_000)
# Typer builds all the commands anew for each call, which takes longer than most of them run.
typer.main.get_command = functools.cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """Keep tests away from the developer's own database and servers."""
    for name in ("PARTIALAB_DB", "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(tmp_path / "studio-home"))
    torch.set_num_threads(1)


@pytest.fixture
def short_training(monkeypatch):
    """Train for a few steps by default, for a test that needs a model but not a good one."""
    for name, steps in SHORT_TRAINING.items():
        monkeypatch.setitem(Settings.__init__.__kwdefaults__, name, steps)


class Heard(Progress):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


@pytest.fixture
def heard():
    """A ``progress`` that keeps its warnings."""
    return Heard()


@pytest.fixture
def corpus(tmp_path):
    """Files of made-up reviews: ``gold``, ``test``, and the gold sentences as plain ``text``."""
    records = reviews(160)
    text = tmp_path / "text.txt"
    text.write_text("".join(record["text"] + "\n" for record in records[:120]))
    gold = write_jsonl(tmp_path / "gold.jsonl", records[:120])
    return {"gold": gold, "test": write_jsonl(tmp_path / "test.jsonl", records[120:]), "text": text}


@pytest.fixture
def cli(tmp_path, capsys):
    """Run a command on the project in ``tmp_path / "project"``, and check its exit status."""

    def run(*words, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(["-C", str(tmp_path / "project"), *map(str, words)])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        if status:
            return printed.err
        return json.loads(printed.out) if "--json" in words else printed.out

    return run
