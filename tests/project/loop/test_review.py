"""Conflicts, doubted labels and a reviewer's last word."""

import pytest

from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import GOLD, labelled, questions_of, right_answer

SECOND, REVIEWER = "annotator-2@example.org", "reviewer@example.org"


def sent(desk):
    return [asked for asked in questions_of(desk.project.folder) if asked.purpose == "review"]


@pytest.mark.usefixtures("short_training")
def test_a_conflict_is_kept_and_shown_until_a_reviewer_settles_it(cli, desk):
    torn, *rest = [asked for asked in desk.ask("2m") if GOLD[asked.question.text]]
    for asked in (torn, *rest):
        desk.answer(asked, right_answer(asked.question))
    desk.answer(torn, [], by=SECOND)
    desk.hand_in()
    assert cli("train", "--no-self-training", "--json")["model"]
    assert f"{SECOND}: no span" in cli("review")

    found = cli("review", "--to", desk.folder, "--json")
    assert ([each["text"] for each in found["conflicts"]], found["sent"]) == (
        [torn.question.text],
        1,
    )
    assert cli("review", "--to", desk.folder, "--json")["sent"] == 0
    (review,) = sent(desk)
    assert f"{SECOND}: no span" in desk.task(review)["data"]["note"]
    desk.answer(review, right_answer(torn.question), by=REVIEWER)
    desk.hand_in()
    desk.answer(torn, [], by=SECOND, seconds=20)  # a later edit does not reopen the matter
    desk.hand_in()
    (record,) = [each for each in labelled(cli) if each["text"] == torn.question.text]
    assert (record["kind"], len(record["spans"])) == ("full", len(GOLD[torn.question.text]))
    assert cli("status", "--json")["conflicts"] == 0

    desk.answer(review, None, by=REVIEWER)
    desk.hand_in()
    assert cli("status", "--json")["conflicts"] == 1


def test_planted_mistakes_lead_the_doubts_and_stay_mended_after_a_second_import(
    cli, desk, tmp_path
):
    records = reviews(120)
    wrong = [record for record in records if record["spans"]][:3]
    for record in wrong:
        record["spans"][0] |= {"start": record["spans"][0]["start"] - len("the ")}
    path = write_jsonl(tmp_path / "gold.jsonl", records)
    cli("import", path)
    found = cli("review", "--top", "3", "--folds", "2", "--to", desk.folder, "--json")
    assert {each["text"] for each in found["doubts"]} == {record["text"] for record in wrong}
    for asked in sent(desk):
        (shown,) = desk.task(asked)["predictions"]
        assert shown["result"][0]["value"]["text"].startswith("the ")
        desk.answer(asked, right_answer(asked.question), by=REVIEWER)
    desk.hand_in()
    cli("import", path)
    for record in labelled(cli):
        spans = [(span["start"], span["end"]) for span in record["spans"]]
        assert spans == [(span.start, span.end) for span in GOLD[record["text"]]]
    assert "--folds" in cli("review", "--folds", "1", status=2)
