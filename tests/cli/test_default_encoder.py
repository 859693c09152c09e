"""A new project without a GPU gets the quantised encoder, and no other project changes."""

import json
import subprocess
import sys

import pytest

from partialab import Project
from partialab.errors import PartialabError
from partialab.model.encoding import default
from partialab.model.encoding.registry import folder_of, moved_to
from partialab.model.settings import DEFAULT_ENCODER, INT8, MULTILINGUAL_ENCODER
from partialab.project.config import read_config
from partialab.simulation import grid


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The folder of the ``cli`` fixture's project, on a machine without a GPU."""
    monkeypatch.setattr(default, "has_gpu", lambda: False)
    return tmp_path / "project"


@pytest.mark.parametrize(("gpu", "suffix"), [(False, INT8), (True, "")])
def test_a_new_project_keeps_the_choice_on_any_later_machine(cli, folder, monkeypatch, gpu, suffix):
    monkeypatch.setattr(default, "has_gpu", lambda: gpu)
    cli("init")
    monkeypatch.setattr(default, "has_gpu", lambda: not gpu)
    cli("init", "--types", "a")
    assert read_config(folder).encoder == DEFAULT_ENCODER + suffix
    cli("init", "--language", "nl")
    assert read_config(folder).encoder == MULTILINGUAL_ENCODER + suffix


def test_a_project_begun_by_an_import_is_new_too(cli, folder, corpus):
    cli("import", corpus["text"])
    assert read_config(folder).encoder == DEFAULT_ENCODER + INT8


def test_a_project_in_another_database_is_new_too(folder, tmp_path):
    Project.create(folder, db=f"sqlite:///{tmp_path}/other.db")
    assert read_config(folder).encoder == DEFAULT_ENCODER + INT8


def test_settings_that_name_no_encoder_keep_the_exact_one(cli, folder):
    folder.mkdir()
    (folder / "partialab.toml").write_text("overlap = 0.1\n")
    cli("init")
    assert read_config(folder).encoder == DEFAULT_ENCODER


def test_a_folder_that_has_a_model_but_no_settings_keeps_the_exact_encoder(folder, tmp_path):
    (folder / "models" / "latest").mkdir(parents=True)
    Project.create(folder, db=f"sqlite:///{tmp_path}/other.db")
    assert read_config(folder).encoder == DEFAULT_ENCODER


def test_simulate_outside_a_project_uses_a_new_projects_encoder(cli, folder, corpus, monkeypatch):
    def stop(*, encoder, **_):
        raise PartialabError(encoder)

    monkeypatch.setattr(grid, "simulate", stop)
    words = "simulate", corpus["gold"], "-o", folder.parent / "runs"
    assert cli(*words, status=1).split()[-1] == DEFAULT_ENCODER + INT8
    cli("init", "--encoder", DEFAULT_ENCODER)
    assert cli(*words, status=1).split()[-1] == DEFAULT_ENCODER


def test_fine_tuning_starts_from_the_exact_weights(corpus, tiny_encoder, tmp_path, short_training):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder + INT8)
    project.import_files(corpus["test"])
    saved = []
    for encoder in (None, tiny_encoder):
        model = project.train(preset="finetune", epochs=1, encoder=encoder, device="cpu").model
        named = json.loads((model / "model.json").read_bytes())["encoder"]
        saved.append((named, (model / "encoder" / "model.safetensors").read_bytes()))
    assert saved[0] == saved[1]


def test_a_quantised_encoders_folder_can_be_sent_to_a_worker(tmp_path):
    assert folder_of(f"{tmp_path}{INT8}") == tmp_path.resolve()
    assert moved_to(f"{tmp_path}{INT8}", tmp_path / "copy").endswith(f"copy{INT8}")


@pytest.mark.parametrize(
    ("system", "machine", "program", "expected"),
    [
        ("Linux", "x86_64", None, False),
        ("Linux", "aarch64", None, False),
        ("Windows", "AMD64", "nvidia-smi.exe", True),
        ("Darwin", "arm64", None, True),
    ],
)
def test_a_gpu_is_told_by_its_driver(system, machine, program, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(default.platform, "system", lambda: system)
    monkeypatch.setattr(default.platform, "machine", lambda: machine)
    monkeypatch.setattr(default.shutil, "which", lambda _: program)
    monkeypatch.setattr(default, "_DRIVERS", [tmp_path / "driver"])
    assert default.has_gpu() == expected
    (tmp_path / "driver").touch()
    assert default.has_gpu()


def test_init_does_not_import_torch(tmp_path):
    script = """
import sys
from partialab.cli import main

sys.modules["torch"] = None
main(["init", "--language", "nl"])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert read_config(tmp_path).encoder.startswith(MULTILINGUAL_ENCODER)
