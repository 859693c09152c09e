"""A saved model is whole by itself, and says what it is."""

import shutil
from pathlib import Path

import pytest

from partialab import Project, Tagger

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_training")]
TEXT = "the soup was great and the tea was cold."


def test_a_model_outlives_its_project_and_its_encoder(cli, corpus, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "bert")
    (encoder / "notes.txt").write_text("private")
    cli("init", "--encoder", encoder)
    cli("import", corpus["gold"])
    cli("import", corpus["test"], "--split", "test")
    weights, places = tmp_path / "project/models/latest/encoder/model.safetensors", []
    for _ in range(2):
        trained = cli("train", "--no-self-training", "--epochs", 8, "--json")
        places.append(weights.stat().st_ino)
    assert places[0] == places[1] != (encoder / "model.safetensors").stat().st_ino
    before = Tagger.load(trained["model"]).predict(TEXT)

    moved = shutil.copytree(trained["model"], tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "project")
    shutil.rmtree(encoder)
    assert Tagger.load(moved).predict(TEXT) == before
    assert not (moved / "encoder" / "notes.txt").exists()
    card = (moved / "README.md").read_text(encoding="utf-8")
    assert f"F1 is {trained['scores']['f1']:.3f}" in card
    assert "| Labels of kind full | 120 |" in card
    assert "gold.jsonl, test.jsonl" in card
    assert "| Encoder | bert at " in card

    (tmp_path / "new.txt").write_text(f"{TEXT}\n\x1b[2J\n")
    words = "predict", tmp_path / "new.txt", "--model", moved, "--show", "--encoding", "utf-8"
    first, second = cli(*words).splitlines()
    assert first == "the [soup | positive] was great and the [tea | negative] was cold."
    assert "\x1b" not in second
    assert "--show cannot be combined" in cli(*words, "-o", tmp_path / "out.jsonl", status=2)


def test_a_changed_encoder_is_copied_anew(cli, corpus, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "bert")
    cli("import", corpus["gold"])
    for ending in ("\n", "\n\n"):
        (encoder / "config.json").write_text(
            config := (encoder / "config.json").read_text() + ending
        )
        cli("train", "--encoder", encoder, "--epochs", 1)
        assert (tmp_path / "project/models/latest/encoder/config.json").read_text() == config


def test_encoding_stops_when_the_cache_is_full(cli, corpus, tiny_encoder, monkeypatch):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    monkeypatch.setenv("PARTIALAB_CACHE_GB", "0.00001")
    assert "Raise PARTIALAB_CACHE_GB" in cli("encode", status=1)
    monkeypatch.delenv("PARTIALAB_CACHE_GB")
    assert [cli("encode", "--json")["encoded"] for _ in range(2)] == [120, 0]


@pytest.fixture
def latest(cli, corpus, tiny_encoder, tmp_path):
    """The folder of a model that has been trained and scored."""
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["gold"])
    cli("import", corpus["test"], "--split", "test")
    cli("train", "--epochs", 1, "--no-self-training")
    return tmp_path / "project/models/latest"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:200])


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("file", "damage"),
    [("model.safetensors", cut_short), ("tokenizer.json", cut_short), ("config.json", Path.unlink)],
)
def test_a_damaged_copy_of_the_encoder_is_named(cli, corpus, latest, tiny_encoder, file, damage):
    damage(latest / "encoder" / file)
    told = " ".join(cli("predict", corpus["text"], status=1).split())
    assert f"{latest / 'encoder'} is damaged" in told
    assert tiny_encoder not in told


@pytest.mark.parametrize("damage", [cut_short, flip_a_byte, Path.unlink])
def test_training_replaces_a_damaged_copy_of_the_encoder(cli, latest, tiny_encoder, damage):
    damage(weights := latest / "encoder/model.safetensors")
    cli("train", "--epochs", 1, "--no-self-training")
    assert weights.read_bytes() == Path(tiny_encoder, "model.safetensors").read_bytes()


def replace_model(latest):
    other = Tagger.load(latest)
    other.network.output.bias.data += 1
    other.save(latest)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (shutil.rmtree, "is missing"),
        (lambda latest: cut_short(latest / "model.json"), "damaged or replaced"),
        (lambda latest: (latest / "model.json").unlink(), "damaged or replaced"),
        (lambda latest: flip_a_byte(latest / "model.safetensors"), "damaged or replaced"),
        (lambda latest: cut_short(latest / "encoder/model.safetensors"), "damaged or replaced"),
        (lambda latest: [each.unlink() for each in latest.glob("model.*")], "damaged or replaced"),
        (replace_model, "damaged or replaced"),
    ],
)
def test_status_describes_only_the_model_that_is_there(cli, corpus, latest, change, told):
    (latest / "README.md").write_text("My own notes.")
    (latest / "._model.json").write_text("macOS leaves these behind.")
    assert "F1" in cli("status")
    change(latest)
    shown = " ".join(cli("status").split())
    assert told in shown
    assert "F1" not in shown
    assert "partialab train" in shown
    assert cli("status", "--json")["model"] is None

    (more := corpus["text"]).write_text("the green tea was cold!\n")
    cli("import", more)
    cli("annotate", "--budget", "1m", "--to", latest.parent.parent / "tasks")
    assert cli("status", "--json")["model"]["stale"] is False


@pytest.mark.parametrize("suffix", ["", "+int8"])
@pytest.mark.parametrize("command", ["init", "train"])
def test_an_encoder_inside_a_project_moves_with_it(corpus, tiny_encoder, tmp_path, command, suffix):
    encoder = f"{shutil.copytree(tiny_encoder, tmp_path / 'old/encoders/bert')}{suffix}"
    project = Project.create(tmp_path / "old", encoder=encoder if command == "init" else None)
    project.import_files(corpus["gold"])
    project.train(epochs=1, encoder=encoder if command == "train" else None)
    moved = Project.open((tmp_path / "old").rename(tmp_path / "new"))
    model = moved.status().model
    assert (model["encoder"], model["stale"]) == (
        f"{tmp_path / 'new/encoders/bert'}{suffix}",
        False,
    )
    moved.import_files(corpus["test"])
    assert moved.encode().encoded
    moved.annotate("1m", to=tmp_path / "tasks")
    assert moved.status().model["sentences"] > model["sentences"]


def test_word_vectors_inside_a_project_move_with_it(corpus, tmp_path):
    project = Project.create(tmp_path / "old")
    (vectors := tmp_path / "old/vectors.txt").write_text("soup 1 0\ntea 0 1\n")
    project.import_files(corpus["gold"])
    project.train(preset="paper", epochs=1, vectors=vectors)
    moved = Project.open((tmp_path / "old").rename(tmp_path / "new"))
    moved.import_files(corpus["test"])
    moved.annotate("1m", to=tmp_path / "tasks")
    assert moved.status().model["options"]["vectors"] == str(tmp_path / "new/vectors.txt")


def test_simulate_finds_the_projects_own_encoder(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--encoder", shutil.copytree(tiny_encoder, tmp_path / "project/bert"))
    words = "--policies", "random", "--seeds", 1, "--budget", "1m", "--jobs", 1
    cli("simulate", corpus["gold"], "--test", corpus["test"], "-o", tmp_path / "runs", *words)
    assert str(tmp_path / "project/bert") in (tmp_path / "runs/summary.json").read_text()


def test_a_missing_encoder_folder_is_not_looked_for_on_the_hub(cli, corpus, tmp_path):
    cli("import", corpus["gold"])
    assert "there is no such folder" in cli("train", "--encoder", tmp_path / "gone", status=1)


def test_a_model_without_its_frozen_encoder_is_not_damaged(cli, latest):
    shutil.rmtree(latest / "encoder")
    assert cli("status", "--json")["model"]["stale"] is False


def test_a_second_folder_on_one_database_finds_the_encoder_in_the_first(
    corpus, tiny_encoder, tmp_path
):
    db = f"sqlite:///{tmp_path}/labels.db"
    first, second = (Project.create(tmp_path / name, db=db) for name in ("first", "second"))
    first.import_files(corpus["gold"])
    first.train(epochs=1, encoder=str(shutil.copytree(tiny_encoder, tmp_path / "first/bert")))
    assert second.encode().encoder == str(tmp_path / "first/bert")
