"""Scored sentences that differ from training ones only in spacing, case or tokenisation."""

import pytest

from partialab import Project
from partialab.labels.likeness import likeness
from tests.reviews import read_jsonl, reviews, write_jsonl

pytestmark = pytest.mark.usefixtures("short_training")
RECORDS = reviews(40)


def respelled(record):
    return record | {"text": record["text"].capitalize().replace(".", " .")}


@pytest.fixture
def project(tmp_path, tiny_encoder, heard):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder, progress=heard)
    project.import_files(write_jsonl(tmp_path / "pool.jsonl", RECORDS[:30]))
    return project


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("The soup.", "the  SOUP .", True),
        ('She said "don\'t (yet)"', "She said `` do n't -LRB- yet -RRB- ''", True),
        ("It’s Li\xadma’s café", "it 's lima 's cafe\u0301", True),
        ("İzmir, ISPARTA \u2764\ufe0f", "izmir , ısparta \u2764", True),
        ("Good soup :)", "Good soup :(", False),
        ("It cost 3.5", "It cost 35", False),
    ],
)
def test_which_texts_are_copies(one, other, alike):
    assert (likeness(one) == likeness(other)) == alike


def test_a_copy_of_a_test_sentence_is_not_trained_on(project, tmp_path, heard):
    project.train()
    test = write_jsonl(tmp_path / "test.jsonl", map(respelled, RECORDS[25:]))
    project.import_files(test, split="test")
    assert "5 pool sentences" in heard.warnings[0]
    assert (project.status().left_out, project.status().model["stale"]) == (5, True)
    assert project.train().sentences == 25
    project.evaluate(test)
    assert len(heard.warnings) == 1


def test_evaluating_a_file_warns_of_its_overlap_with_training(project, tmp_path, heard):
    project.train()
    project.evaluate(write_jsonl(tmp_path / "new.jsonl", RECORDS[30:]))
    assert heard.warnings == []
    overlapping = [RECORDS[0], *map(respelled, RECORDS[27:])]
    project.evaluate(write_jsonl(tmp_path / "old.jsonl", overlapping))
    (warning,) = heard.warnings
    assert "4 of the 14 sentences overlap with the project's training data" in warning


def test_overlap_is_found_in_tokenised_text_that_is_split_for_its_score(
    tmp_path, tiny_encoder, heard
):
    def paired(record):
        return record | {"text": record["text"].capitalize() + " It rained ."}

    plain = write_jsonl(tmp_path / "a.jsonl", map(paired, map(respelled, RECORDS)))
    rows = [row | {"tokens": row["text"].split()} for row in read_jsonl(plain.read_text())]
    tokenised = write_jsonl(tmp_path / "b.jsonl", [row | {"document": "b"} for row in rows])
    options = {"encoder": tiny_encoder, "sentences": "split", "progress": heard}
    one, two = (Project.create(tmp_path / name, **options) for name in "12")
    one.import_files(tokenised)
    one.train()
    one.evaluate(tokenised)
    two.import_files(plain)
    two.import_files(tokenised, split="test", separate=True)
    two.train()
    assert [each.split(": ")[1][:12] for each in heard.warnings] == ["40 of the 40", "80 of the 80"]


def test_an_export_for_training_lists_no_copy_under_the_pool(project, tmp_path):
    test = [RECORDS[0] | {"document": "new"}, *map(respelled, RECORDS[28:])]
    project.import_files(write_jsonl(tmp_path / "test.jsonl", test), split="test")
    done = project.export(file := tmp_path / "out.jsonl", output_format="huggingface")
    rows = read_jsonl(file.read_text("utf-8"))
    assert [row["text"] for row in rows if row["split"] == "pool"] == [
        record["text"] for record in RECORDS[1:28]
    ]
    assert sum(row["split"] == "test" for row in rows) == 13
    assert [count for what, count in done["left_out"].items() if "copy" in what] == [3]
    assert project.export(file)["sentences"] == 43
