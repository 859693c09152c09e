"""train, evaluate, predict and report, as a user runs them."""

import shutil

import pytest

from partialab import Project, Tagger
from tests.reviews import read_jsonl, reviews, write_jsonl


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    folder, records = tmp_path_factory.mktemp("trained"), reviews(160)
    project = Project.create(folder, encoder=tiny_encoder)
    project.import_files(write_jsonl(folder / "gold.jsonl", records[:120]))
    project.import_files(write_jsonl(folder / "test.jsonl", records[120:]), split="test")
    project.train()
    return folder


@pytest.fixture
def project(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "project")


def test_evaluate_scores_the_test_split_or_a_file(cli, project):
    scores = cli("evaluate", "--json")
    assert scores["f1"] > 0.9
    assert set(scores["per_type"]) == {"positive", "negative"}
    assert cli("evaluate", project / "test.jsonl", "--json") == scores
    assert "boundaries" in cli("evaluate")
    assert cli("status", "--json")["model"]["scores"]["f1"] == scores["f1"]


def test_a_file_is_scored_as_it_is_with_its_repeats(cli, project, tmp_path):
    right = {"text": "the soup was great.", "spans": [{"start": 4, "end": 8, "label": "positive"}]}
    wrong = {**right, "spans": [{"start": 4, "end": 8, "label": "unheard of"}]}
    file = write_jsonl(tmp_path / "scored.jsonl", [right, right, right, wrong, {"text": "tea"}])
    scores = cli("evaluate", file, "--json")
    assert (scores["f1"], scores["segmentation_f1"], scores["sentences"]) == (0.75, 1, 4)


def test_predict_gives_a_record_for_each_record(cli, project, tmp_path):
    records = [{"text": "the soup was awful.", "id": 1, "meta": {"k": 2}}, {"text": ""}]
    file = write_jsonl(tmp_path / "new.jsonl", records * 2)
    first, second, *again = read_jsonl(cli("predict", file))
    (span,) = first["spans"]
    assert (span["start"], span["end"], span["label"]) == (4, 8, "negative")
    assert 0.5 < span["score"] <= 1
    assert (first["id"], first["meta"], first["labels"]) == (1, {"k": 2}, ["negative"])
    assert (second["spans"], second["labels"], len(again)) == ([], [], 2)
    assert cli("predict", file, "-o", tmp_path / "out.conll", "--json")["spans"] == 2
    assert "soup\tB-negative" in (tmp_path / "out.conll").read_text()


def test_a_failed_prediction_keeps_the_old_output(cli, project, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"text": "tea"}\n{"text": 3}\n')
    (tmp_path / "out.jsonl").write_text("old")
    assert "bad.jsonl:2" in cli(
        "predict", tmp_path / "bad.jsonl", "-o", tmp_path / "out.jsonl", status=1
    )
    assert (tmp_path / "out.jsonl").read_text() == "old"


def test_a_model_needs_no_database(project, tmp_path):
    moved = shutil.move(project / "models" / "latest", tmp_path / "moved")
    shutil.rmtree(project)
    (prediction,) = Tagger.load(moved).predict(["the green curry was lovely."])
    assert [(span.start, span.end) for span in prediction.spans] == [(4, 15)]


@pytest.mark.usefixtures("short_training")
def test_dev_and_test_text_is_never_trained_on(cli, corpus, tiny_encoder, tmp_path):
    cli("import", corpus["test"], "--split", "test")
    cli("import", corpus["test"])
    assert "nothing to learn" in cli("train", "--encoder", tiny_encoder, status=1)
    cli("import", corpus["gold"])
    cli("import", write_jsonl(tmp_path / "dev.jsonl", reviews(20)), "--split", "dev")
    trained = cli("train", "--encoder", tiny_encoder, "--device", "cpu", "--json")
    assert (trained["sentences"], trained["device"], trained["scored_on"]) == (100, "cpu", "test")
    assert trained["model"] == str(tmp_path / "project" / "models" / "latest")
    assert cli("status", "--json")["left_out"] == 60


def test_with_boundaries_alone_no_type_is_made_up(cli, corpus, tiny_encoder):
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["gold"], "--kind", "segmentation")
    cli("train", "--no-self-training")
    scores = cli("evaluate", corpus["test"], "--json")
    assert (scores["f1"], scores["segmentation_f1"] > 0.9) == (0, True)
    spans = [span for each in read_jsonl(cli("predict", corpus["test"])) for span in each["spans"]]
    assert {span["label"] for span in spans} == {None}


def test_status_says_when_the_model_is_behind_the_labels(cli, project, tmp_path):
    assert not cli("status", "--json")["model"]["stale"]
    cli("import", write_jsonl(tmp_path / "more.jsonl", [{"text": "tea!", "spans": []}]))
    assert "partialab train" in cli("status")


@pytest.mark.usefixtures("short_training")
def test_the_report_has_a_curve_and_a_forecast_and_keeps_names_as_text(cli, project, tmp_path):
    hostile = {"text": "tea", "spans": [{"start": 0, "end": 3, "label": "<script>x</script>"}]}
    cli("import", write_jsonl(tmp_path / "more.jsonl", [hostile]), "--split", "test")
    cli("train")
    facts = cli("report", "-o", tmp_path / "page.html", "--json")
    costs = [point["cost"] for point in facts["curve"]]
    assert len(costs) == 4
    assert costs == sorted(costs)
    assert facts["scores"]["f1"] <= facts["forecast"]["f1"] <= 1
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert "://" not in page


def test_a_report_without_labels_says_what_is_missing(cli, corpus):
    cli("import", corpus["text"])
    assert "no score yet" in cli("report")


@pytest.mark.parametrize("option", ["--architecture", "--loss", "--preset", "--device"])
def test_a_wrong_choice_is_misuse(cli, project, option):
    assert "'odd'. Choose from" in cli("train", option, "odd", status=2)


def test_a_type_that_the_model_lacks_counts_against_it_under_any_facet_name(cli, project, tmp_path):
    records = [
        {"text": "the soup was great.", "spans": [{"start": 4, "end": 8, "label": {"mood": name}}]}
        for name in ("positive", "neutral")
    ]
    assert cli("evaluate", write_jsonl(tmp_path / "named.jsonl", records), "--json")["f1"] == 0.5


def test_a_model_is_out_of_date_once_its_text_is_scored_or_the_encoder_changes(project, tmp_path):
    opened = Project.open(project)
    Project.create(project, encoder="another/encoder")
    assert opened.status().model["stale"]
    Project.create(project, encoder=opened.status().model["encoder"])
    (tmp_path / "new.txt").write_text("tea!")
    opened.import_files(tmp_path / "new.txt")
    assert not opened.status().model["stale"]
    opened.import_files(tmp_path / "new.txt", split="test")
    assert opened.status().model["stale"]
