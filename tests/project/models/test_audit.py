"""Scores, thresholds, and exports of known quality."""

import json

import pandas
import pytest

from partialab import Tagger
from partialab.project.models.training import load_data
from tests.reviews import DISHES, read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import configure, questions_of

TRUTH = {r["text"]: {(s["start"], s["end"], s["label"]) for s in r["spans"]} for r in reviews(520)}


def audited(project, people, budget="15m"):
    project.audit(budget, annotator=people)
    project.pull(annotator=people)
    return questions_of(project.folder, "answered")


def guesses(path):
    """Whether each guessed span of an export is right."""
    return [
        (s["start"], s["end"], s["label"]) in TRUTH[r["text"]]
        for r in read_jsonl(path.read_text("utf-8"))
        for s in r.get("spans", ())
        if s["source"] == "model"
    ]


def test_a_threshold_leaves_out_just_the_spans_under_it(cli, flawed, tmp_path):
    (path := tmp_path / "new.txt").write_text("\n".join([*TRUTH][200:230]))
    spans = [s for r in read_jsonl(cli("predict", path)) for s in r["spans"]]
    middle = sorted(s["score"] for s in spans)[len(spans) // 2]
    kept = [s for r in read_jsonl(cli("predict", path, "--threshold", middle)) for s in r["spans"]]
    assert kept == [s for s in spans if s["score"] >= middle] != spans
    assert len(flawed.predict([*TRUTH][200:230], threshold=middle).to_frame()) == len(kept)
    assert "Invalid threshold" in cli("predict", path, "--threshold", 80, status=2)


def test_dev_labels_move_the_scores_and_test_labels_never_do(flawed, tmp_path):
    def calibration():
        flawed.train(self_training=False)
        return Tagger.load(flawed.folder / "models" / "latest").calibration

    empty = [{"text": f"so {text}", "kind": "full", "spans": []} for text in [*TRUTH][200:260]]
    usual = Tagger.load(flawed.folder / "models" / "latest").calibration
    flawed.import_files(write_jsonl(tmp_path / "t.jsonl", empty[:30]), split="test")
    assert calibration() == usual
    flawed.import_files(write_jsonl(tmp_path / "d.jsonl", empty[30:]), split="dev")
    assert calibration().probability(0.9) < usual.probability(0.9) - 0.2


def test_an_audit_measures_the_guesses_and_is_never_learned(cli, flawed, people, tmp_path):
    out, before = tmp_path / "out.jsonl", load_data(flawed._space)
    assert "precision" not in cli("export", "--complete", "-o", out, "--json")
    assert "partialab audit" in cli("export", "--complete", "--min-precision", 0.9, status=1)
    assert "needs --complete" in cli("export", "--min-precision", 0.9, status=2)
    asked = audited(flawed, people)
    assert {(q.purpose, q.question.kind, q.question.suggestion) for q in asked} == {
        ("audit", "full", None)
    }
    assert sum(q.question.cost for q in asked) == pytest.approx(900, abs=20)
    assert load_data(flawed._space).labelled == before.labelled
    assert flawed.status().model["stale"] is False
    assert {q.text for q in flawed.select("3h").questions}.isdisjoint(
        q.question.text for q in asked
    )

    done = cli("export", "--complete", "-o", out, "--json")
    right = guesses(out)
    assert (done["audited"], done["completed"]) == (len(asked), 380 - len(asked))
    assert done["precision"]["low"] <= sum(right) / len(right) <= done["precision"]["high"]
    due = sum(len(TRUTH[r["text"]]) for r in read_jsonl(out.read_text()) if r.get("predicted"))
    assert done["recall"]["low"] <= sum(right) / due <= done["recall"]["high"] < 1
    assert cli("import", out, "--json")["import_id"] is None
    assert "95% interval" in cli("export", "--complete", "-o", out)
    assert (
        flawed.relabel("tea", "negative", dry_run=True).protected > len(flawed.errors().errors) / 2
    )


def test_a_bound_keeps_only_some_guesses_and_leaves_the_rest_unknown(cli, flawed, people, tmp_path):
    out = tmp_path / "out.jsonl"
    audited(flawed, people, "50s")
    small = cli("export", "--complete", "--min-precision", 0.6, "-o", out, "--json")
    assert (small["threshold"], small["completed"], guesses(out)) == (None, 0, [])
    assert small["more_minutes"] > 0
    assert "more minute" in cli("export", "--complete", "--min-precision", 0.6, "-o", out)

    audited(flawed, people, "25m")
    done = cli("export", "--complete", "--min-precision", 0.8, "-o", out, "--json")
    assert done["precision"]["low"] >= 0.8
    assert sum(guesses(out)) >= 0.8 * len(guesses(out)) > 0
    assert {r["kind"] for r in read_jsonl(out.read_text()) if r.get("predicted")} == {"spans"}
    flawed.export(tmp_path / "a.csv", output_format="spans", complete=True, min_precision=0.8)
    table = pandas.read_csv(tmp_path / "a.csv").query("source == 'model'")
    assert (len(table), table["score"].min() >= done["threshold"]) == (len(guesses(out)), True)
    conll = cli("export", "--complete", "--min-precision", 0.8, "--output-format", "conll")
    assert conll == cli("export", "--output-format", "conll")


def test_an_audit_does_not_vouch_for_text_that_came_later(flawed, people, heard, tmp_path):
    count = len(audited(flawed, people))
    later = [{"text": f"so {text}", "kind": "full", "spans": []} for text in TRUTH]
    flawed.import_files(write_jsonl(tmp_path / "later.jsonl", later), kind="none")
    assert flawed.export(tmp_path / "out.jsonl", complete=True).get("audited", 0) < count / 5
    assert any("text has been added" in each for each in heard.warnings)
    audited(flawed, f"gold:{write_jsonl(tmp_path / 'all.jsonl', [*reviews(520), *later])}", "30m")
    done = flawed.export(tmp_path / "out.jsonl", complete=True)
    assert done["audited"] > 2 * count
    assert done["precision"]["high"] < 0.7


def test_the_report_says_what_is_delivered(flawed, people):
    configure(flawed.folder, f"guidelines = {json.dumps('Mark <b>dishes</b>.')}")
    count = len(audited(flawed, people))
    report = flawed.report()
    delivered, page = report.facts["delivered"], report.report.read_text("utf-8")
    assert [delivered[key] for key in ("people", "both", "guessed")] == [
        140 + count,
        0,
        380 - count,
    ]
    assert f"{delivered['precision']['value']:.0%}" in page
    assert "Mark &lt;b&gt;dishes&lt;/b&gt;." in page


def test_a_later_relabel_neither_flatters_the_audit_nor_leaks_it(flawed, people, tmp_path):
    count, out = len(audited(flawed, people, "20m")), tmp_path / "out.jsonl"
    for dish in DISHES:
        flawed.relabel(dish, "positive", all_splits=dish == "soup")
    assert flawed.status().conflicts == 0
    done = flawed.export(out, complete=True)
    # Every true span is now people's, so no guess that is left can be right.
    assert (done["audited"], done["conflicts"], any(guesses(out))) == (count, 0, False)
    assert not (done["precision"] or {}).get("value")
    full = [s for s in load_data(flawed._space).labelled if s.annotations[0].kind == "full"]
    assert len(full) == 80


def test_answers_that_are_older_than_a_type_are_asked_again(cli, flawed, people, heard, tmp_path):
    first, out = audited(flawed, people, "5m"), tmp_path / "out.jsonl"
    flawed.add_types(["neutral"])
    assert "precision" not in flawed.export(out, complete=True)
    assert any("a type or text has been added" in each for each in heard.warnings)
    again = audited(flawed, people, "5m")[len(first) :]
    assert [q.sentence_id for q in again] == [q.sentence_id for q in first]
    assert flawed.export(out, complete=True)["audited"] == len(first)
    flawed.merge_types("negative", "positive")
    assert "no longer has: negative" in cli("export", "--complete", status=1)


def test_guessed_types_of_marked_spans_are_audited_like_any_guess(flawed, people, heard, tmp_path):
    flawed.import_files(tmp_path / "truth.jsonl", kind="segmentation")
    audited(flawed, people)
    found = flawed.export(tmp_path / "out.jsonl", complete=True)["precision"]
    assert found["high"] - found["low"] < 0.3
    assert not any("audit answer" in each for each in heard.warnings)
