"""`train --preset best`, and the rounds that come after it."""

import json
import shutil

import numpy as np
import pytest

from partialab import Project, Tagger
from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.settings import DEFAULT_ENCODER, INT8, MULTILINGUAL_ENCODER
from partialab.progress import SILENT
from partialab.project.models.learner import Learner
from partialab.project.models.options import TrainOptions, encoder_name
from tests.reviews import reviews, write_jsonl

RECORDS = reviews(100)


@pytest.fixture
def project(tiny_encoder, tmp_path, short_training):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", RECORDS[:30]))
    project.import_files(write_jsonl(tmp_path / "b.jsonl", RECORDS[30:40]), split="test")
    texts = [{"text": each["text"]} for each in RECORDS[40:90]]
    project.import_files(write_jsonl(tmp_path / "c.jsonl", texts))
    return project


def saved(project, name):
    return json.loads((project.folder / "models" / name / "model.json").read_bytes())["settings"]


def test_rounds_go_on_with_the_earlier_options_and_the_best_model_is_kept(project, tmp_path):
    project.train(architecture="t", seed=3)
    project.train(preset="best", epochs=1)
    learner = Learner(project._space, "cpu", save=True)
    assert learner.update() is None
    assert learner.tagger.network.settings.preset == "fast"
    assert saved(project, "latest")["preset"] == "best"

    project.import_files(write_jsonl(tmp_path / "d.jsonl", RECORDS[90:]))
    assert project.annotate("1m", to=tmp_path / "tasks").trained
    latest = saved(project, "latest")
    assert (latest["preset"], latest["architecture"], latest["seed"]) == ("fast", "t", 3)
    assert Tagger.load(project.folder / "models" / "preset-best").network.settings.preset == "best"


def test_status_and_report_advise_it_until_it_has_all_the_labels(cli, project, tmp_path):
    assert "train --preset best" in cli("status")
    assert "train --preset best" in cli("report")
    assert "train --preset best" in (project.folder / "report.html").read_text("utf-8")
    trained = project.train(preset="best", epochs=1)
    assert "--preset best" not in cli("status")
    assert "the saved model of `--preset best`" in cli("report")
    assert f"The tagger has F1 {trained.scores.f1:.3f}" in cli("report")
    project.import_files(write_jsonl(tmp_path / "d.jsonl", RECORDS[90:]))
    assert "train --preset best" in cli("status")


@pytest.mark.parametrize(
    ("own", "named", "expected"),
    [
        (DEFAULT_ENCODER, None, "FacebookAI/roberta-base"),
        (DEFAULT_ENCODER + INT8, None, "FacebookAI/roberta-base"),
        (DEFAULT_ENCODER, DEFAULT_ENCODER, DEFAULT_ENCODER),
        (MULTILINGUAL_ENCODER, None, MULTILINGUAL_ENCODER),
        ("own/model", None, "own/model"),
    ],
)
def test_only_the_default_encoder_gives_way_to_a_stronger_one(tmp_path, own, named, expected):
    space = Project.create(tmp_path, encoder=own)._space
    assert encoder_name(space, TrainOptions(preset="best", encoder=named)) == expected
    assert encoder_name(space, TrainOptions()) == own


def test_it_predicts_with_its_fast_partner_also_after_loading(project, tmp_path):
    project.train(preset="best", epochs=1)
    tagger = Tagger.load(project.folder / "models" / "latest")
    assert tagger.partner.network.settings.preset == "fast"
    sentences = [Sentence.of(each["text"]) for each in RECORDS[90:]]
    both, fast = (
        each._beliefs(sentences, None, None, SILENT)[1] for each in (tagger, tagger.partner)
    )
    tagger.save(tmp_path / "copy")
    assert Tagger.load(tmp_path / "copy").tag(sentences) == tagger.tag(sentences)
    tagger.partner = None
    for mean, one, other in zip(
        both, fast, tagger._beliefs(sentences, None, None, SILENT)[1], strict=True
    ):
        assert np.allclose(mean.marginals, (one.marginals + other.marginals) / 2, atol=1e-5)
        assert not np.allclose(one.marginals, other.marginals, atol=1e-3)

    shutil.rmtree(project.folder / "models" / "latest" / "partner")
    assert "damaged" in project.status().model_fault
    with pytest.raises(PartialabError, match="partner"):
        project.predict("Text.")
