"""A saved model is whole by itself, and says what it is."""

import shutil

from partialab import Tagger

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
    words = "predict", tmp_path / "new.txt", "--model", moved, "--show"
    first, second = cli(*words).splitlines()
    assert first == "the [soup | positive] was great and the [tea | negative] was cold."
    assert "\x1b" not in second
    assert "--show is for reading" in cli(*words, "-o", tmp_path / "out.jsonl", status=2)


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
