"""Versions of the guidelines, asking again, and merging or removing a type."""

import pytest

from partialab import Project
from partialab.labels.annotation import Annotation, Span
from partialab.labels.relabelling import without_type
from partialab.screens.screen import result_of
from tests.database_fixtures import dump
from tests.offline_team import desk  # noqa: F401
from tests.reviews import SCHEMA, read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import call_api, configure, labelled, questions_of, right_answer

RECORDS = reviews(30)


@pytest.fixture
def project(cli, database_url, tmp_path):
    cli("init", "--types", "positive,negative")
    cli("import", write_jsonl(tmp_path / "a.jsonl", RECORDS[:20]))
    return Project.open(tmp_path / "project")


def having(name, records=RECORDS[:20]):
    return [each["text"] for each in records if any(s["label"] == name for s in each["spans"])]


def test_labels_record_their_guidelines_and_those_of_a_version_are_asked_again(
    cli, project, tmp_path
):
    for text in ("A draft.", "Mark the dish."):  # no label is made under the draft
        (project.folder / "partialab.toml").write_text(f'format = 1\nguidelines = "{text}"')
        cli("import", tmp_path / "a.jsonl")
    cli("import", write_jsonl(tmp_path / "b.jsonl", RECORDS[20:]))
    versions = [
        (v["version"], v["text"], v["labels"]) for v in cli("status", "--json")["guidelines"]
    ]
    assert versions == [(1, "", 20), (2, "Mark the dish.", 10)]
    assert "20 under version 1" in cli("status")

    people = f"gold:{write_jsonl(tmp_path / 'gold.jsonl', RECORDS)}"
    assert cli("reask", "--guidelines", 1, "--dry-run", "--json")["sentences"] == 20
    assert questions_of(project.folder) == []
    assert cli("reask", "--guidelines", 1, "--annotator", people, "--json")["sent"] == 20
    assert cli("reask", "--guidelines", 1, "--annotator", people, "--json")["sent"] == 0
    cli("pull", "--annotator", people)
    assert cli("reask", "--guidelines", 1, "--dry-run", "--json")["sentences"] == 0
    assert "under version 1" not in cli("status")


def test_an_answer_has_the_guidelines_that_its_question_was_sent_with(desk):  # noqa: F811
    asked = desk.ask()[0]
    configure(desk.project.folder, 'guidelines = "New."')
    desk.answer(asked, right_answer(asked.question))
    desk.project.import_files(write_jsonl(desk.folder / "more.jsonl", [{"text": "More."}]))
    desk.hand_in()
    assert [each.labels for each in desk.project.status().guidelines] == [1, 0]


def test_reask_chooses_by_type_term_and_date(cli, project, tmp_path):
    def count(*words):
        return cli("reask", *words, "--dry-run", "--json")["sentences"]

    assert count("--type", "negative") == len(having("negative"))
    assert count("--type", "negative", "--term", "SOUP") == sum(
        "soup" in t for t in having("negative")
    )
    assert (count("--before", "2001-01-01"), count("--before", "2999-01-01")) == (0, 20)
    assert "Invalid date" in cli("reask", "--before", "1/2/3", status=2)
    assert "Say what" in cli("reask", status=2)
    assert "review-001.tasks.json" in cli("reask", "--term", "soup", "--to", tmp_path / "tasks")


def test_adding_a_type_says_what_becomes_of_older_labels_and_its_advice_works(cli, project, heard):
    Project.open(project.folder, progress=heard).add_types(["neutral"])
    warnings = heard.warnings
    assert "20 sentences" in warnings[0]
    assert "`partialab types add neutral --already-sought`" in warnings[0]
    assert cli("export", "--output-format", "conll") == ""
    assert cli("reask", "--type", "neutral", "--dry-run", "--json")["sentences"] == 20
    cli("types", "add", "neutral", "--already-sought")
    assert "B-positive" in cli("export", "--output-format", "conll")


def test_a_type_is_merged_or_removed_only_after_asking(cli, project, database_url):
    stored = dump(database_url)
    assert "Nothing was changed" in cli("types", "merge", "negative", "positive", status=1)
    assert "only be merged into" in cli("types", "merge", "negative", "x", "--yes", status=1)
    assert dump(database_url) == stored
    spans = cli("status", "--json")["spans"]
    done = cli("types", "merge", "negative", "positive", "--yes", "--json")
    assert (done["sentences"], done["facets"]) == (len(having("negative")), {"label": ["positive"]})
    assert [s["label"] for r in read_jsonl(cli("export")) for s in r["spans"]] == [
        "positive"
    ] * spans
    assert "only type" in cli("types", "remove", "positive", "--yes", status=1)

    cli("types", "add", "negative", "--already-sought")
    cli("relabel", "soup", "--as", "negative", "--yes")
    cli("types", "remove", "positive", "--yes")
    records = read_jsonl(cli("export"))
    assert {r["text"][s["start"] : s["end"]] for r in records for s in r["spans"]} == {"soup"}
    assert {r["kind"] for r in records} == {"full"}
    assert project.schema.as_dict() == {"label": ["negative"]}


def test_removing_a_type_says_no_more_than_the_label_did():
    food, bad = ("kind", "food"), ("polarity", "bad")
    some = Annotation("spans", (Span(0, 3, (bad,)),))
    assert without_type(some, bad, None, only_facet=True) == Annotation("spans", (), ((0, 3),))
    both = Annotation("full", (Span(0, 3, (food, bad)),))
    assert without_type(both, bad, None, only_facet=False).spans == (Span(0, 3, (food,)),)
    sentence = Annotation("sentence", labels=((food, bad),))
    assert not without_type(sentence, bad, None, only_facet=False).complete


@pytest.mark.parametrize("into", ["good", None])
def test_an_open_question_can_still_be_answered_with_a_type_that_is_gone(desk, into):  # noqa: F811
    project, (asked, *_) = desk.project, desk.ask(questions=["full"])
    project.rename_type("positive", "good")
    project.merge_types("negative", into) if into else project.remove_type("negative")
    old = Annotation("full", (Span(*asked.question.sentence.tokens[1], (("label", "negative"),)),))
    desk.answer(asked, result_of(old, asked.question, SCHEMA))
    assert desk.hand_in().pulled == 1
    assert project.spans_frame()["label"].tolist() == [into] * bool(into)


def test_label_studio_takes_the_screens_of_a_merged_type_that_its_answers_used(
    cli, team, short_training
):
    projects = cli("annotate", "--budget", "1m", "--json")["projects"]
    team.answer(projects)
    cli("annotate", "--budget", "1m", "--json")
    team.answer(projects)
    cli("types", "merge", "negative", "positive", "--yes")
    assert cli("annotate", "--budget", "1m", "--json")["asked"]
    config = call_api(team.server, "GET", f"/api/projects/{projects['full']}")["label_config"]
    assert "negative (now positive)" in config
    assert cli("status", "--json")["set_aside"] == 0
    assert {s.get("label") for r in labelled(cli) for s in r.get("spans", ())} - {None} == {
        "positive"
    }


def test_labels_of_an_earlier_release_are_older_than_the_first_recorded_guidelines(
    cli, released, tmp_path
):
    configure(released, 'guidelines = "New."')
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": "So.", "kind": "full", "spans": []}]))
    old, new = cli("status", "--json")["guidelines"]
    assert (old["labels"] > 50, new["labels"], new["text"]) == (True, 1, "New.")
