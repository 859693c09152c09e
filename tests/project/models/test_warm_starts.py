"""When a round goes on from the last model, and when it must not."""

import shutil

import pytest

from partialab import Project, Tagger
from partialab.model import settings
from partialab.project.models.learner import Learner
from tests.reviews import reviews, write_jsonl

RECORDS = reviews(160)


@pytest.fixture(scope="module")
def many_labels():
    """Count 300 tokens as many, and keep the runs short."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "_MANY_TOKENS", 300)
        patch.setattr(settings.Settings, "steps", lambda *_, **__: 2)
        patch.setattr(settings.Settings, "resumed_steps", lambda *_: 1)
        yield


@pytest.fixture(scope="module")
def trained(many_labels, tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("warm")
    project = Project.create(folder / "project", encoder=tiny_encoder)
    project.import_files(write_jsonl(folder / "first.jsonl", RECORDS[:90]))
    project.train()
    return project.folder


@pytest.fixture
def project(trained, tmp_path):
    """A trained project that has since got nine more labels."""
    project = Project.open(shutil.copytree(trained, tmp_path / "project"))
    add(project, RECORDS[90:99])
    return project


def add(project, records, **options):
    project.import_files(write_jsonl(project.folder / "more.jsonl", records), **options)


def retrained(project, *, save=True):
    learner = Learner(project._space, "cpu", save=save)
    learner.update()
    return learner.tagger


def weights(tagger):
    return tagger.teacher.embedder.linear.weight


def replace_model(project):
    other = Tagger.load(latest := project.folder / "models" / "latest")
    weights(other).data += 1
    other.save(latest)


def test_rounds_go_on_from_the_last_model_and_train_starts_afresh(project, monkeypatch):
    def marked(tagger, folder, save=Tagger.save):
        # A new network would begin with the same weights each time, and not with these.
        weights(tagger).data += 5
        save(tagger, folder)

    shown = retrained(project, save=False)
    with monkeypatch.context() as patch:
        patch.setattr(Tagger, "save", marked)
        first = retrained(project)
    assert (weights(shown) + 5).equal(weights(first))
    add(project, RECORDS[99:105])
    second = retrained(project)
    assert weights(second).mean() > 4
    assert not weights(second).equal(weights(first))
    assert (second.facts["sentences"], second.facts["kinds"]) == (105, {"full": 105})
    assert project.status().model["warm_starts"] == 2
    project.train()
    assert project.status().model["warm_starts"] == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.forget("d0"),
        lambda project: add(project, RECORDS[:3], split="test"),
        lambda project: project.add_types(["mixed"]),
        lambda project: add(project, RECORDS[99:]),
        lambda project: (project.folder / "models/latest/model.safetensors").write_text("junk"),
        replace_model,
    ],
    ids=["forgotten", "now scored", "new type", "many new labels", "damaged", "replaced"],
)
def test_a_round_starts_afresh_if_the_last_model_will_not_do(project, change):
    change(project)
    assert retrained(project).facts.get("warm_starts", 0) == 0


def test_a_warm_start_records_the_tokenizer_that_it_was_trained_with(project):
    Project.create(project.folder, tokenizer="whitespace")
    project.annotate("1m", to=project.folder / "tasks")
    tagger = Tagger.load(project.folder / "models" / "latest")
    assert (tagger.facts["warm_starts"], tagger.tokenizer) == (1, "whitespace")


def test_only_long_runs_of_the_same_settings_are_resumed():
    usual = settings.Settings()
    assert usual.can_resume(usual.sized(10**6))
    assert not usual.can_resume(usual.sized(100))
    assert not settings.Settings(seed=1).can_resume(usual.sized(10**6))
    for other in (settings.Settings(epochs=3), settings.Settings.of("finetune")):
        assert not other.can_resume(other.sized(10**6))
