"""predict, export --complete and forget, with a model."""

import io
import random
import shutil
import sqlite3
from contextlib import closing

import pandas
import pytest

from partialab import Project, Tagger
from partialab.labels.metrics import Counts
from tests.documents import documents, span
from tests.reviews import read_jsonl, reviews, write_jsonl

DOCUMENT = "🍜 the soup was great.\n\n  the cake was awful and it rained.\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("trained")
    project = Project.create(folder / "project", encoder=tiny_encoder)
    project.import_files(write_jsonl(folder / "gold.jsonl", reviews(40)))
    project.train(self_training=False)
    return project.folder


@pytest.fixture(autouse=True)
def _trained(original, tmp_path):
    shutil.copytree(original, tmp_path / "project")


def test_predictions_have_offsets_into_the_document_and_read_back(cli, tmp_path):
    (tmp_path / "a.csv").write_text(f'nr;notiz\n5;"{DOCUMENT.strip()}"\n', encoding="utf-8")
    options = "--text-column", "notiz", "--id-column", "nr", "--sentences", "split"
    cli("predict", tmp_path / "a.csv", *options, "-o", tmp_path / "out.jsonl")
    (record,) = read_jsonl((tmp_path / "out.jsonl").read_text(encoding="utf-8"))
    assert (record["id"], record["text"]) == (5, DOCUMENT.strip())
    assert record["labels"] == [each["label"] for each in record["evidence"]]
    tokens = [token for each in record["evidence"] for token in each["tokens"]]
    for found in (record["spans"], tokens):
        assert all(DOCUMENT[each["start"] : each["end"]] == each["text"] for each in found)
        assert max(each["start"] for each in found) > DOCUMENT.index("\n")
    cli("import", tmp_path / "out.jsonl")
    assert "evidence" not in read_jsonl(cli("export"))[-1]


def test_completion_agrees_with_the_labels_and_is_marked(cli, tmp_path):
    odd = {"start": 0, "end": 2, "label": "negative"}
    partial = {"text": "we came and the pie was lovely", "kind": "spans", "spans": [odd]}
    clash = {"text": "we left", "annotations": [{"spans": [odd]}, {"spans": []}]}
    cli("import", write_jsonl(tmp_path / "a.jsonl", [partial, {"text": "they came"}, clash]))
    before = cli("export")
    result = cli("export", "--complete", "-o", tmp_path / "out.jsonl", "--json")
    assert (result["completed"], list(result["left_out"].values())) == (2, [1])
    records = read_jsonl((tmp_path / "out.jsonl").read_text())
    assert [r.get("predicted") for r in records] == [None] * 40 + [True, True, None]
    assert records[40]["kind"] == "full"
    assert records[40]["spans"][0].items() > odd.items()
    assert cli("import", tmp_path / "out.jsonl", "--json")["annotations"] == 0
    assert cli("export") == before


def test_forgetting_erases_cached_features(cli, tmp_path):
    def cached():
        (path,) = (tmp_path / "project" / ".cache").glob("features-*.sqlite")
        with closing(sqlite3.connect(path)) as connection:
            return {row[0] for row in connection.execute("SELECT data FROM features")}, path

    before, path = cached()
    assert cli("forget", "d0", "--json")["sentences"] == 3
    erased = before - cached()[0]
    assert len(erased) == 3
    assert not any(data[:200] in path.read_bytes() for data in erased)
    assert cli("status", "--json")["sentences"] == 37


def test_every_route_gives_the_same_spans(cli, tmp_path):
    cli("init", "--sentences", "split")
    assert cli("status", "--json")["model"]["stale"]
    cli("train", "--no-self-training")
    project, model = Project.open(tmp_path / "project"), tmp_path / "project" / "models" / "latest"
    gold = [each for seed in range(4) for each in documents(random.Random(seed), 8)]
    gold = [record | {"id": number} for number, record in enumerate(gold)]
    gold[0]["spans"] = [span(gold[0]["text"], gold[0]["text"].strip(), "positive")]
    file, texts = write_jsonl(tmp_path / "a.jsonl", gold), [each["text"] for each in gold]

    def found(guesses):
        return {(n, s.start, s.end, s.label[0][1]) for n, g in enumerate(guesses) for s in g.spans}

    def listed(records):
        return {(r["id"], s["start"], s["end"], s["label"]) for r in records for s in r["spans"]}

    expected = found(Tagger.load(model).predict(texts))
    assert expected != found(Tagger.load(model, sentences="keep").predict(texts))
    assert found(project.predict(texts)) == expected
    assert listed(read_jsonl(cli("predict", file))) == expected
    table = pandas.read_csv(io.StringIO(cli("predict", file, "--output-format", "spans")))
    assert set(table[["id", "start", "end", "label"]].itertuples(index=False)) == expected

    counts = Counts(len(expected & listed(gold)), len(expected), len(listed(gold)))
    assert counts.correct
    assert project.evaluate(file).spans == counts
    cli("import", file, "--kind", "none")
    assert listed(read_jsonl(cli("export", "--complete"))[40:]) == expected
    cli("import", file, "--split", "test")
    assert project.evaluate().spans == counts


def test_completion_leaves_a_conflict_unknown_and_training_does_not_count_it(cli, tmp_path):
    text = "We came. The pie was cold. They left."
    for name, label in (("a", "positive"), ("b", "negative")):
        record = {"id": 1, "text": text, "kind": "spans", "spans": [span(text, "pie", label)]}
        cli("import", write_jsonl(tmp_path / name, [record]))
    record = read_jsonl(cli("export", "--complete"))[-1]
    assert (record["kind"], record["predicted"]) == ("spans", True)
    stated = [*record["outside"], *((each["start"], each["end"]) for each in record["spans"])]
    assert not [1 for start, end in stated if start < text.index(" They") and end > 9]
    assert len(record["sentences"][1]["annotations"]) == 2
    trained = cli("train", "--no-self-training", "--epochs", 1, "--json")
    assert (trained["sentences"], trained["kinds"]) == (40, {"full": 40})


def test_only_a_corrected_prediction_becomes_a_label(cli, tmp_path):
    text = "The soup was great and the tea was awful and the cake was lovely."
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"id": "new", "text": text}]))
    rows = pandas.read_csv(io.StringIO(cli("export", "--complete", "--output-format", "spans")))
    first, _, *_ = rows.index[rows["source"] == "model"]
    rows.loc[first, "label"] = "neutral"
    rows.to_csv(tmp_path / "edited.csv")
    assert cli("import", tmp_path / "edited.csv", "--json")["spans"] == 1
    record = read_jsonl(cli("export"))[-1]
    assert (record["kind"], [each["label"] for each in record["spans"]]) == ("spans", ["neutral"])
