"""The presets, sentence labels, transfer and languages, through the commands."""

import json
import shutil
import tomllib

import pytest

from partialab import Tagger
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.language_check import clearly_not_english
from partialab.model.settings import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from tests.reviews import OPINIONS, reviews, write_jsonl

FOREIGN = {
    "es": "La sopa estaba fría y el camarero no volvió a la mesa número {}.",
    "nl": "We hebben hier heel lekker gegeten, maar de bediening was traag aan tafel {}.",
    "zh": "汤很好喝，但是服务员的态度不太好，我们等了{}分钟。",
}


def sentence_labels(records):
    return [
        {"text": r["text"], "labels": sorted({s["label"] for s in r["spans"]})} for r in records
    ]


@pytest.mark.parametrize(("preset", "epochs"), [("paper", 8), ("finetune", 15), ("best", 10)])
@pytest.mark.slow
def test_a_preset_learns_and_its_model_stands_alone(
    cli, corpus, tiny_encoder, tmp_path, preset, epochs
):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    cli("init", "--encoder", tmp_path / "nowhere" if preset == "paper" else encoder)
    cli("import", corpus["gold"])
    cli("import", corpus["test"], "--split", "test")
    cli("import", write_jsonl(tmp_path / "more.jsonl", [{"text": "the cake was cold as ever"}]))
    trained = cli("train", "--preset", preset, "--epochs", epochs, "--json")
    assert trained["scores"]["f1"] > 0.8
    shutil.rmtree(encoder)
    assert cli("evaluate", "--json")["f1"] == trained["scores"]["f1"]
    if preset != "best":  # which leaves the questions to the project's own encoder
        assert len(cli("select", "--budget", "1m", "--json")["questions"]) == 1
    moved = shutil.move(trained["model"], tmp_path / "moved")
    assert {path.suffix for path in moved.rglob("*.*")} == {".json", ".md", ".safetensors"}
    assert Tagger.load(moved).predict("the soup was great.")[0].spans


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "slow"], "fast, finetune, best, paper"),
        (["--vectors", "glove.txt"], "--preset paper"),
        (["--language-models", "word"], "--preset paper"),
        (["--preset", "paper", "--language-models", "letter"], "word, character"),
    ],
)
def test_options_that_do_not_fit_are_misuse(cli, corpus, options, message):
    cli("import", corpus["gold"])
    assert message in cli("train", *options, status=2)


def test_sentence_labels_alone_train_and_point_at_tokens(cli, tiny_encoder, tmp_path):
    records = reviews(300)
    cli("init", "--encoder", tiny_encoder)
    cli("import", write_jsonl(tmp_path / "a.jsonl", sentence_labels(records[:240])))
    test = write_jsonl(tmp_path / "b.jsonl", sentence_labels(records[240:]))
    cli("import", test, "--split", "test")
    assert "Sentence F1" in cli("train", "--epochs", 10)
    assert "sentence F1" in cli("status")
    assert "sentence labels" in cli("evaluate")
    assert cli("evaluate", test, "--json")["sentence_f1"] > 0.95
    text = "it rained and the soup was awful and they left."
    (found,) = Tagger.load(tmp_path / "project/models/latest").predict(text)
    assert found.labels == ((("label", "negative"),),)
    best = max(found.evidence[0].tokens, key=lambda token: token.score)
    assert text[best.start : best.end] in OPINIONS["negative"]


def test_a_corpus_of_another_task_is_used_by_a_module_and_never_asked(
    cli, corpus, tiny_encoder, tmp_path
):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["test"])
    cli("train", "--epochs", 1)
    cli("import", corpus["gold"], "--split", "transfer")
    assert cli("status", "--json")["model"]["stale"]
    assert cli("train", "--epochs", 1, "--json")["sentences"] == 40
    saved = json.loads((tmp_path / "project/models/latest/model.json").read_text())
    assert (saved["settings"]["architecture"], saved["facts"]["transfer_sentences"]) == ("tig", 120)
    assert cli("select", "--budget", "5m", "--json")["questions"] == []


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ([["--language", "es"]], MULTILINGUAL_ENCODER),
        ([["--language", "en-GB"]], DEFAULT_ENCODER),
        ([[], ["--language", "nl"]], MULTILINGUAL_ENCODER),
        ([["--encoder", "own/model"], ["--language", "nl"]], "own/model"),
    ],
)
def test_a_language_picks_the_encoder_unless_the_user_has(
    cli, tmp_path, monkeypatch, commands, expected
):
    monkeypatch.setattr("partialab.model.encoding.default.has_gpu", lambda: True)
    for options in commands:
        cli("init", *options)
    assert tomllib.loads((tmp_path / "project/partialab.toml").read_text())["encoder"] == expected


@pytest.mark.parametrize("text", FOREIGN.values())
def test_other_languages_are_told_from_english(text):
    assert clearly_not_english([Sentence.of(text.format(n)) for n in range(30)])
    assert not clearly_not_english([Sentence.of(text)])
    assert not clearly_not_english([Sentence.of(each["text"]) for each in reviews(30)])


@pytest.mark.parametrize("english", [True, False])
def test_foreign_text_warns_only_under_an_english_encoder(tiny_encoder, tmp_path, caplog, english):
    from partialab import Project

    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    if english:
        tokenizer = Encoder(tiny_encoder).tokenizer
        tokenizer.add_tokens(["although", "slightly", "whether", "throughout", "achievement"])
        tokenizer.save_pretrained(folder)
    project = Project.create(tmp_path / "project", types=["a"], encoder=str(folder))
    texts = [{"text": FOREIGN["es"].format(n)} for n in range(30)]
    project.import_files(write_jsonl(tmp_path / "es.jsonl", texts))
    project.select("1m")
    assert ("--language" in caplog.text) == english
