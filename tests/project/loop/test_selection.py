"""select, and the random sample that a project without a test set holds out."""

from collections import Counter

import pytest

from partialab import Project
from partialab.project.loop import selection as selecting
from partialab.project.models import pool_sample
from partialab.store import corpus, queues
from tests.reviews import reviews, write_jsonl

pytestmark = pytest.mark.usefixtures("short_training")
RECORDS = reviews(300)
DOCUMENT = {record["text"]: record["document"] for record in RECORDS}


@pytest.fixture
def project(tmp_path, tiny_encoder):
    project = Project.create(
        tmp_path / "project", types=["positive", "negative"], encoder=tiny_encoder
    )
    project.import_files(write_jsonl(tmp_path / "pool.jsonl", RECORDS), kind="none")
    return project


def held_out(selection):
    return [question for question in selection.questions if "score the model" in question.reason]


def test_select_works_without_labels_fits_the_budget_and_stores_nothing(project, cli):
    before = (project.folder / "partialab.db").read_bytes()
    found = cli("select", "--budget", "5m", "--json")
    assert 280 < found["seconds"] <= 300
    assert found["seconds"] == pytest.approx(sum(each["seconds"] for each in found["questions"]))
    assert all(each["reason"] and each["text"] in DOCUMENT for each in found["questions"])
    assert found["questions"][0]["reason"][:20] in cli("select", "--budget", "5m")
    assert (project.folder / "partialab.db").read_bytes() == before


def test_questions_are_chosen_when_the_only_labels_contradict_each_other(project, tmp_path):
    said = [
        {"annotator": name, "spans": [{"text": "soup", "label": name}]}
        for name in ("positive", "negative")
    ]
    disputed = {"text": "The soup was what it was.", "annotations": said}
    project.import_files(write_jsonl(tmp_path / "disputed.jsonl", [disputed]))
    assert project.select("5m").seconds > 280


def test_dev_and_test_text_is_never_asked(project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "test.jsonl", RECORDS[:140]), split="test")
    project.import_files(write_jsonl(tmp_path / "dev.jsonl", RECORDS[140:280]), split="dev")
    asked = [question.text for question in project.select("10h").questions]
    assert sorted(asked) == sorted(record["text"] for record in RECORDS[280:])


def test_the_held_out_sample_is_whole_documents_within_the_budget_and_unsuggested(
    project, tmp_path
):
    project.import_files(write_jsonl(tmp_path / "some.jsonl", RECORDS[:30]))
    selection = project.select("15m")
    held = held_out(selection)
    assert 0.1 * 900 < sum(question.cost for question in held) <= 0.15 * 900
    assert {(question.kind, question.suggestion) for question in held} == {("full", None)}
    assert len({DOCUMENT[question.text] for question in held}) == len(held) > 10

    selecting.store_selection(project._space, selection)
    with project._space.database.transaction() as connection:
        stored = queues.questions_in(connection, ["planned", "reserved"])
        trainable = corpus.trainable_ids(connection, labelled=False)
    reserve = [each for each in stored if each.purpose == "holdout"]
    assert set(Counter(DOCUMENT[each.question.text] for each in reserve).values()) == {3}
    assert len(reserve) == 54
    assert not {each.sentence_id for each in reserve} & set(trainable)
    assert len({each.sentence_id for each in stored}) == len(stored)
    assert project.select("15m").questions == ()


def test_nothing_is_held_out_if_there_is_a_test_set_or_the_user_says_so(project, tmp_path):
    assert held_out(project.select("15m"))
    assert not held_out(project.select("15m", questions=["segmentation"]))
    config = project.folder / "partialab.toml"
    original = config.read_text()
    config.write_text("holdout_share = 0\n" + original)
    assert not held_out(project.select("15m"))
    config.write_text(original)
    project.import_files(write_jsonl(tmp_path / "test.jsonl", RECORDS[:9]), split="test")
    assert not held_out(project.select("15m"))


def test_a_large_pool_is_seen_through_a_window_that_moves(project, monkeypatch):
    monkeypatch.setattr(pool_sample, "SENTENCES", 100)

    def seen():
        with project._space.database.transaction() as connection:
            return set(pool_sample.unlabelled_sample(connection))

    before = seen()
    selecting.store_selection(project._space, project.select("40s"))
    assert len(before) == len(seen()) == 100
    assert 50 < len(before & seen()) < 100


def test_a_test_set_releases_the_sentences_that_were_only_reserved(project, tmp_path):
    selection = project.select("5m")
    selecting.store_selection(project._space, selection)
    assert project.status().held_out == 60
    project.import_files(write_jsonl(tmp_path / "test.jsonl", reviews(310)[300:]), split="test")
    assert project.status().held_out == len(held_out(selection))
