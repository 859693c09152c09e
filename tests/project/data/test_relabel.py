"""`find` and `relabel`, over every kind of label."""

import io
import json
import random

import pytest

from partialab import Project
from partialab.project.models.training import load_data
from partialab.store import relabels
from tests.database_fixtures import dump, execute
from tests.offline_team import desk  # noqa: F401
from tests.reviews import DISHES, read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import right_answer

RECORDS = [
    {"id": "a", "text": "Oslo is cold.", "spans": [{"start": 0, "end": 4, "label": "LOC"}]},
    {"id": "b", "text": "I met OSLO.", "spans": [{"start": 6, "end": 10, "label": "PER"}]},
    {"id": "c", "text": "To oslo, Ann.", "spans": [{"start": 9, "end": 12, "label": "PER"}]},
    {"id": "d", "text": "Oslo Bank fell.", "spans": [{"start": 0, "end": 9, "label": "ORG"}]},
    {"id": "e", "text": "It snows. We love Oslo."},
    {"id": "f", "text": "Osloites ski."},
    *({"id": name, "text": "Ёлка, ЁЛКА."} for name in "gh"),
    {"id": "t", "text": "Oslo won.", "spans": [], "kind": "full", "split": "test"},
]


@pytest.fixture
def cities(cli, database_url, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", RECORDS), "--sentences", "split")


def spans_by_id(cli):
    return {
        r["id"]: [(r["text"][s["start"] : s["end"]], s["label"]) for s in r.get("spans", ())]
        for r in read_jsonl(cli("export"))
    }


def test_find_counts_each_way_of_labelling_and_joins_back_to_the_documents(cli, cities):
    found = cli("find", "oslo", "--json")
    assert found["occurrences"] == 6
    assert found["labels"] == {"LOC": 1, "PER": 1, "no span": 2, "part of ORG": 1, "unknown": 1}
    texts = {each["id"]: each["text"] for each in RECORDS}
    assert [texts[m["id"]][m["start"] : m["end"]].lower() for m in found["matches"]] == ["oslo"] * 6
    assert {m["guidelines"] for m in found["matches"] if m["date"]} == {1}
    assert [m["id"] for m in cli("find", "oslo", "--type", "per", "--json")["matches"]] == ["b"]
    assert cli("find", r"oslo\w+", "--regex", "--json")["occurrences"] == 1
    assert len({m["label"] for m in cli("find", "oslo", "--limit", 5, "--json")["matches"]}) == 5
    assert cli("find", "oslo", "--limit", 0, "--json")["labels"] == found["labels"]
    assert cli("find", "ёлка", "--json")["labels"] == {"unknown": 4}
    assert cli("find", "ёлка", "--limit", 0, "--json")["occurrences"] == 4
    assert "We love «Oslo»." in cli("find", "oslo")
    assert cli("find", "%", "--json")["occurrences"] == 0
    assert "Unknown type 'X'" in cli("find", "oslo", "--type", "X", status=2)
    assert cli("review", "--top", 0, "--json")["terms"] == [
        {"text": "Oslo", "labels": {"LOC": 1, "PER": 1, "no span": 1}}
    ]


def test_relabel_previews_asks_applies_and_is_undone(cli, cities, database_url, monkeypatch):
    before, stored = spans_by_id(cli), dump(database_url)
    preview = cli("relabel", "oslo", "--as", "LOC", "--dry-run", "--json")
    counts = [preview[key] for key in ("changed", "unchanged", "in_longer_spans", "protected")]
    assert counts == [3, 1, 1, 1]
    assert preview["spellings"] == {"OSLO": 1, "oslo": 1, "Oslo": 1}
    assert "change 2 " in cli("relabel", "oslo", "--as", "LOC", "--dry-run", "--labelled-only")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "Nothing was changed" in cli("relabel", "oslo", "--as", "LOC", status=1)
    assert dump(database_url) == stored

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Changed 3 occurrences" in cli("relabel", "oslo", "--as", "LOC")
    changed = {
        "b": [("OSLO", "LOC")],
        "c": [("oslo", "LOC"), ("Ann", "PER")],
        "e": [("Oslo", "LOC")],
    }
    assert spans_by_id(cli) == before | changed
    assert cli("status", "--json")["conflicts"] == 0
    assert cli("relabel", "oslo", "--as", "LOC", "--json")["changed"] == 0
    assert "relabel 'oslo' as LOC" in cli("imports")
    cli("undo")
    assert spans_by_id(cli) == before


def test_scored_labels_change_only_on_request_and_a_type_narrows_the_change(cli, cities):
    before = spans_by_id(cli)
    cli("relabel", "oslo", "--outside", "--type", "PER", "--yes")
    assert spans_by_id(cli) == before | {"b": []}
    cli("relabel", "oslo", "--as", "LOC", "--all-splits", "--yes")
    assert spans_by_id(cli)["t"] == [("Oslo", "LOC")]
    assert "either" in cli("relabel", "oslo", status=2)
    assert "either" in cli("relabel", "oslo", "--as", "LOC", "--outside", status=2)


def test_a_span_keeps_its_other_facets_and_shorter_spans_are_joined(tmp_path):
    label = {"kind": "food", "polarity": "bad"}
    records = [
        {"text": "fish pie", "spans": [{"start": 5, "end": 8, "label": label}]},
        {"text": "tea", "spans": [{"start": 0, "end": 3, "label": label | {"kind": "dish"}}]},
    ]
    (project := Project.create(tmp_path)).import_files(write_jsonl(tmp_path / "a.jsonl", records))
    project.relabel("fish pie", "dish")
    expected = [{"start": 0, "end": 8, "label": label | {"kind": "dish"}}]
    assert project.to_frame()["spans"][0] == expected


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_labels_takes_a_relabel_without_a_conflict(tmp_path, seed):
    rng, records, project = random.Random(seed), reviews(40, seed), Project.create(tmp_path / "p")
    for kind in ("full", "segmentation", "type", "spans", "sentence", "none"):
        project.import_files(
            write_jsonl(tmp_path / f"{kind}.jsonl", rng.sample(records, 14)), kind=kind
        )
    before = project.to_frame().to_json()
    for _ in range(6):
        term, label = rng.choice([*DISHES, "was", "rained"]), rng.choice([None, "negative"])
        others = {dish: project.find(dish).labels for dish in DISHES if dish != term}
        done = project.relabel(term, label, outside=label is None)
        assert project.find(term).labels.keys() <= {done.label}
        assert project.status().conflicts == 0
        for dish, labels in others.items():
            now = project.find(dish).labels
            assert all(now[name] >= labels[name] for name in {"positive", "negative"} & {*labels})
    while project.imports()[-1].relabel:
        project.undo()
    assert json.loads(project.to_frame().to_json()) == json.loads(before)


def test_a_reviewed_sentence_does_not_get_its_overruled_labels_back(tmp_path):
    right = {"text": "Oslo met Ann.", "spans": [{"start": 9, "end": 12, "label": "PER"}]}
    wrong = right | {"spans": [{"start": 5, "end": 8, "label": "LOC"}]}
    project = Project.create(tmp_path / "p", types=["LOC", "PER"])
    project.import_files(write_jsonl(tmp_path / "a.jsonl", [wrong]))
    people = f"gold:{write_jsonl(tmp_path / 'gold.jsonl', [right])}"
    project.reask(term="met", annotator=people)
    project.pull(annotator=people)
    project.relabel("Oslo", "LOC")
    assert project.spans_frame()["span"].tolist() == ["Oslo", "Ann"]
    project.undo()
    assert project.spans_frame()["span"].tolist() == ["Ann"]


def test_training_takes_only_a_few_of_the_sentences_that_a_relabel_alone_labelled(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(relabels, "_MOST_LEARNED", 3)
    records, project = reviews(80), Project.create(tmp_path / "p")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", records[:20]))
    project.import_files(write_jsonl(tmp_path / "b.jsonl", records[20:]), kind="none")
    assert project.relabel("soup", "negative").before["unknown"] > 6
    assert len(load_data(project._space).labelled) == 23


def test_the_file_that_was_corrected_can_be_imported_again_but_not_undone_first(
    cli, cities, tmp_path
):
    cli("relabel", "oslo", "--as", "LOC", "--yes")
    fixed = spans_by_id(cli)
    assert cli("import", tmp_path / "a.jsonl", "--json")["import_id"] is None
    assert "`partialab undo 2` first" in cli("undo", 1, status=1)
    assert spans_by_id(cli) == fixed


def test_a_corrected_label_keeps_its_date(cli, cities, database_url):
    execute(database_url, "UPDATE annotations SET created_at = '2020-01-01 12:00:00'")
    for label in ("ORG", "LOC"):
        cli("relabel", "oslo", "--as", label, "--yes")
    assert cli("reask", "--before", "2021-01-01", "--dry-run", "--json")["sentences"] == 5


def test_an_answer_that_is_edited_or_deleted_after_a_relabel_has_the_last_word(desk):  # noqa: F811
    project, asked = desk.project, desk.ask(questions=["full"])[0]
    word = asked.question.text.split()[0]
    desk.answer(asked, right_answer(asked.question))
    desk.hand_in()
    assert project.relabel(word, "negative", labelled_only=True).changed
    assert project.status().answers == 1
    desk.answer(asked, [])
    desk.hand_in()
    assert (project.status().conflicts, len(project.spans_frame())) == (0, 0)
    project.relabel(word, "negative", labelled_only=True)
    desk.answer(asked, None)
    desk.hand_in()
    assert project.status().kinds["full"] == 0
