"""A trained project whose labels never mark tea, which its test split does."""

import shutil

import pytest

from partialab import Project
from tests.reviews import reviews, tea_is_missed, write_jsonl

RECORDS = reviews(520)


@pytest.fixture(scope="session")
def _trained(tiny_encoder, tmp_path_factory):
    work = tmp_path_factory.mktemp("flawed")
    project = Project.create(work / "project", encoder=tiny_encoder)
    project.import_files(write_jsonl(work / "a.jsonl", map(tea_is_missed, RECORDS[:80])))
    project.import_files(write_jsonl(work / "b.jsonl", RECORDS[80:140]), split="test")
    project.import_files(write_jsonl(work / "c.jsonl", RECORDS[140:]), kind="none")
    project.train(self_training=False)
    return project.folder


@pytest.fixture
def flawed(_trained, tmp_path, heard):
    return Project.open(shutil.copytree(_trained, tmp_path / "project"), progress=heard)


@pytest.fixture
def people(tmp_path):
    """An annotator who knows every sentence's true labels."""
    return f"gold:{write_jsonl(tmp_path / 'truth.jsonl', RECORDS)}"
