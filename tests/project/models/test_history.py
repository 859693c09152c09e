"""Kept models: listing, comparing, going back, and the cap."""

import sqlite3
from contextlib import closing

import pytest

from partialab import Project
from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import configure


def names(project):
    return [each.name for each in project.models().models]


def test_a_clearly_worse_model_is_announced_compared_and_taken_back(cli, flawed, heard):
    texts, first = [each["text"] for each in reviews(20, seed=1)], flawed.evaluate().f1
    before = flawed.predict(texts)
    flawed.relabel("was", "negative")
    assert flawed.train(self_training=False).worse_than == "1"
    assert "clearly worse than model 1" in heard.warnings[-1]

    listed = cli("models", "list", "--json")["models"]
    assert [(m["name"], m["current"]) for m in listed] == [("1", False), ("2", True)]
    assert listed[0]["f1"] == first
    found = cli("models", "compare", 1, 2, "--json")
    gain = found["difference"]
    assert gain["low"] < gain["value"] == pytest.approx(listed[1]["f1"] - first)
    assert (gain["high"] < 0, found["better"], found["changed"][0]["change"]) == (
        True,
        "1",
        "worse",
    )
    assert "«was» negative" in cli("models", "compare")
    same = flawed.compare_models(1, 1)
    assert (same.changed, same.better, same.difference["low"]) == ([], None, 0)

    flawed.use_model("1")
    assert "out of date" in heard.warnings[-1]
    assert flawed.predict(texts) == before
    assert [each["name"] for each in flawed.compare_models().models] == ["2", "1"]
    assert (names(flawed), flawed.status().model["name"]) == (["1", "2"], "1")
    cli("models", "use", 2)
    assert flawed.status().model["stale"] is False
    flawed.undo()
    flawed.use_model("1")
    assert flawed.status().model["stale"] is False
    assert "The models are 1, 2" in cli("models", "use", "../x", status=1)


def test_whatever_uses_an_old_model_says_so(cli, flawed, heard, tmp_path, capsys):
    (text := tmp_path / "new.txt").write_text("the soup was great.\n")
    uses = [
        lambda: flawed.predict("the soup was great."),
        lambda: flawed.predict_file(text, tmp_path / "out.jsonl"),
        lambda: flawed.export(tmp_path / "out.jsonl", complete=True),
        flawed.errors,
        flawed.evaluate,
    ]
    for use in uses:
        use()
    assert heard.warnings == []
    flawed.relabel("tea", "positive")
    for use in uses:
        use()
    assert ["out of date" in each for each in heard.warnings] == [True] * len(uses)
    assert "out of date" in cli("predict", tmp_path / "absent.txt", status=1)
    (flawed.folder / "partialab.db").unlink()
    assert "soup" in cli("predict", text)


def test_the_cap_spares_the_last_model_of_a_day_and_encoders_are_shared(flawed, short_training):
    configure(flawed.folder, "keep_models = 3")
    flawed.train(self_training=False)
    with closing(sqlite3.connect(flawed.folder / "partialab.db", isolation_level=None)) as database:
        database.execute("UPDATE trainings SET created_at = '2020-01-01 12:00:00'")
    for _ in range(4):
        assert flawed.train(self_training=False).seconds
    assert names(flawed) == ["2", "4", "5", "6"]
    weights = flawed.folder.glob("models/**/encoder/model.safetensors")
    assert len({each.stat().st_ino for each in weights}) == 1

    (flawed.folder / "models/kept/4/model.safetensors").write_bytes(b"cut")
    assert names(flawed) == ["2", "5", "6"]


def test_the_model_of_the_first_release_is_kept_too(
    released, tmp_path, monkeypatch, short_training
):
    monkeypatch.chdir(released)
    project = Project.open(".")
    (first,) = project.models().models
    project.import_files(write_jsonl(tmp_path / "more.jsonl", reviews(5, seed=3)))
    project.train()
    assert project.compare_models().models[0] == {"name": first.name, "f1": first.f1}
    project.use_model(first.name)
    assert project.evaluate().f1 == first.f1
