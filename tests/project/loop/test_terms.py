"""Term questions in a project: through task files, in `status` and in exports."""

import pytest

from partialab import Project
from partialab.labels.terms import answer_at
from partialab.project.loop import holdout
from partialab.project.loop.pricing import pricing
from partialab.sampling.terms import asked_terms
from partialab.screens.screen import result_of
from tests.offline_team import desk  # noqa: F401
from tests.reviews import SCHEMA, read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import questions_of
from tests.term_questions import ask_about, loaded

NEGATIVE = (("label", "negative"),)


def settle(desk, **labels):  # noqa: F811
    """Ask about each term through task files, and answer that it always has its label."""
    for term in labels:
        ask_about(desk.project, term)
    questions = desk.ask("1s")
    for asked, label in zip(questions, labels.values(), strict=True):
        answer = answer_at(asked.question.highlight, label)
        desk.answer(asked, result_of(answer, asked.question, SCHEMA))
    desk.hand_in()
    return questions


def test_status_lists_the_rules_and_an_answer_pays_for_all_that_it_showed(cli, desk):  # noqa: F811
    assert "No term" in cli("status", "--terms")
    first, *_ = settle(desk, soup=NEGATIVE, bread=(), rained=None)
    assert (desk.folder / "term.config.xml").exists()
    assert "3 terms settled" in cli("status")
    assert [line.split()[:-1] for line in cli("status", "--terms").splitlines()[1:]] == [
        ["soup", "always", "negative"],
        ["bread", "always", "in", "a", "span"],
        ["rained", "never", "in", "a", "span"],
    ]
    labels = [each["label"] for each in cli("status", "--json")["terms"]]
    assert labels == [{"label": "negative"}, {}, None]
    shown = desk.task(first)["data"]["html"].replace("…", "").replace(".", " .")
    words = shown.replace('<p dir="auto">', " ").replace("</p>", "").split()
    assert pricing(desk.project._space).timings[0].work == (len(words), 0, 1)


def test_an_export_has_only_the_answered_sentences_labels_and_can_be_imported(desk, tmp_path):  # noqa: F811
    questions = settle(desk, soup=NEGATIVE, bread=(), rained=None)
    desk.project.export(tmp_path / "out.jsonl")
    records = read_jsonl((tmp_path / "out.jsonl").read_text("utf-8"))
    assert {r["text"] for r in records if r["kind"] != "none"} == {
        asked.question.text for asked in questions
    }
    other = Project.create(tmp_path / "other", types=["positive", "negative"])
    other.import_files(tmp_path / "out.jsonl")
    assert other.status().kinds == desk.project.status().kinds


@pytest.mark.usefixtures("short_training")
def test_a_complete_export_follows_a_rule_as_a_guess_except_in_test_text(cli, desk, tmp_path):  # noqa: F811
    project = desk.project
    project.import_files(write_jsonl(tmp_path / "gold.jsonl", reviews(30, seed=1)))
    ask = [{"text": " they left. they left today. "}, {"text": "they left early."}]
    project.import_files(write_jsonl(tmp_path / "more.jsonl", ask), sentences="keep")
    project.import_files(write_jsonl(tmp_path / "test.jsonl", ask[1:]), split="test")
    project.train(device="cpu")
    settle(desk, they=NEGATIVE)  # no gold label has it in a span
    *_, ruled, shared, scored = read_jsonl(cli("export", "--complete"))
    assert ruled["predicted"]
    for at in (1, 12):
        (span,) = [each for each in ruled["spans"] if each["start"] <= at < each["end"]]
        assert span["label"] == "negative"
    assert all(span["start"] for record in (shared, scored) for span in record["spans"])


@pytest.mark.usefixtures("short_training")
def test_the_goal_labels_asks_about_terms_and_each_only_once(desk, tmp_path):  # noqa: F811
    project, gold = desk.project, write_jsonl(tmp_path / "gold.jsonl", reviews(40))
    project.import_files(write_jsonl(tmp_path / "first.jsonl", reviews(5)))
    options = {"questions": ["term"], "goal": "labels", "annotator": f"gold:{gold}"}
    for _ in range(3):
        project.annotate("30s", device="cpu", **options)
    answered = [each.question for each in questions_of(project.folder, "answered")]
    assert len(asked_terms(answered)) == len(answered) > 2
    assert {len(each.contexts) for each in answered} == {2}
    assert project.status().terms


def test_a_sentence_that_was_shown_as_a_context_is_never_held_out(tmp_path):
    project = Project.create(tmp_path / "project", types=["a"])
    project.import_files(write_jsonl(tmp_path / "pool", [{"text": f"tea {n}"} for n in range(200)]))
    asked = ask_about(project, "tea", list(loaded(project))[:100])
    with project._space.database.transaction() as connection:
        drawn = set(holdout.draw(connection, [asked]))
    assert len(drawn) == 10
    assert not drawn & {each.sentence.id for each in asked.question.contexts}
