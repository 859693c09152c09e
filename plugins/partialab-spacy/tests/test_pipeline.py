import random
import shutil
import subprocess
import sys

import pytest
import spacy

from partialab import Tagger, formats
from partialab.labels.sentence import Sentence
from partialab.labels.tokenizers import tokenizing
from tests.documents import documents

TEXT = "the fish pie was cold and the soup was great."


def test_a_language_gives_its_own_rules(cli):
    text = "I can't  e-mail the U.K."
    with tokenizing("spacy:en"):
        words = [text[start:end] for start, end in Sentence.of(text).tokens]
    assert words == ["I", "ca", "n't", "e", "-", "mail", "the", "U.K."]
    assert "no tokenizer for 'zz'" in cli("init", "--tokenizer", "spacy:zz", status=2)


def test_detecting_another_format_does_not_import_spacy(corpus):
    script = f"""
import sys
from partialab import formats
print(len(list(formats.read({str(corpus["gold"])!r}))), "partialab_spacy" in sys.modules)
print("spacy" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.split() == ["120", "True", "False"], run.stderr


def test_a_trained_tagger_works_in_a_saved_pipeline(cli, corpus, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "project" / "bert")
    cli("init", "--encoder", encoder, "--tokenizer", "spacy:en")
    cli("import", corpus["gold"])
    cli("train", "--no-self-training", "--epochs", 8)
    cli("predict", corpus["text"], "-o", tmp_path / "guess.spacy")
    assert not any(record.annotations for record in formats.read(tmp_path / "guess.spacy"))
    assert all(r.annotations for r in formats.read(tmp_path / "guess.spacy", keep_predicted=True))
    model = tmp_path / "project" / "models" / "latest"
    (guess,) = Tagger.load(model).predict(TEXT)
    assert [TEXT[span.start : span.end] for span in guess.spans] == ["fish pie", "soup"]

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ANIMAL", "pattern": "fish"}])
    nlp.add_pipe("partialab", config={"model": str(model)})
    nlp.to_disk(tmp_path / "first")
    shutil.rmtree(tmp_path / "project")
    spacy.load(tmp_path / "first").to_disk(tmp_path / "first")
    nlp = spacy.load((tmp_path / "first").rename(tmp_path / "moved"))
    empty, doc, long = nlp.pipe(["", TEXT, f"{TEXT}\n\n" * 50])
    group = doc.spans["partialab"]
    assert [(s.start_char, s.label_) for s in group] == [
        (span.start, span.label[0][1]) for span in guess.spans
    ]
    assert group.attrs["scores"] == pytest.approx([span.score for span in guess.spans], abs=1e-3)
    assert [entity.text for entity in doc.ents] == ["fish", "soup"]
    assert [span.text for span in long.spans["partialab"]] == ["fish pie", "soup"] * 50
    assert not empty.ents

    texts = [each["text"] for each in documents(random.Random(0))]
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer", config={"punct_chars": ["and"]})
    config = {"model": str(tmp_path / "moved" / "partialab"), "sentences": "split"}
    guesses = nlp.add_pipe("partialab", config=config).tagger.predict(texts)
    assert any(guess.spans for guess in guesses)
    assert [[(s.start_char, s.end_char) for s in doc.ents] for doc in nlp.pipe(texts)] == [
        [(s.start, s.end) for s in guess.spans] for guess in guesses
    ]
