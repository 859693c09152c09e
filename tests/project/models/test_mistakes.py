"""`errors` in the terminal, as a page, and on the way to a reviewer."""

import pytest

from tests.reviews import reviews, write_jsonl
from tests.studio_browser import browser_of
from tests.studio_fixtures import questions_of

HOSTILE = "<img src=x onerror=alert(1)> \x1b[31m\"'</script> the tea was great."


def test_the_mistakes_are_those_behind_the_score_and_the_habit_comes_first(cli, flawed):
    found, scores = cli("errors", "--json"), flawed.evaluate()
    assert found["f1"] == scores.f1
    for side, total in ("gold", scores.spans.gold), ("predicted", scores.spans.predicted):
        spans = [(each["text"], each[side]) for each in found["errors"] if each[side]]
        assert len(spans) == total - scores.spans.correct
        assert all(text[s["start"] : s["end"]] == s["text"] for text, s in spans)
    assert (found["groups"][0]["words"], found["groups"][0]["kind"]) == ("tea", "missed")
    assert "the «tea» was" in cli("errors")
    assert len(flawed.errors().to_frame()) == len(found["errors"])

    some = cli("errors", "--type", "negative", "--kind", "missed", "--json")["errors"]
    assert some == [
        e for e in found["errors"] if e["kind"] == "missed" and e["gold"]["label"] == "negative"
    ]
    assert "Unknown kind" in cli("errors", "--kind", "x", status=2)
    assert "no mistake 999" in cli("errors", "--only", 999, status=2)


def test_a_wrong_gold_label_is_corrected_by_a_reviewer(cli, flawed, people, tmp_path):
    (record,) = reviews(141)[140:]
    wrong = record | {"spans": [{"start": 0, "end": 1, "label": "negative"}]}
    cli("import", write_jsonl(tmp_path / "wrong.jsonl", [wrong]), "--split", "test", "--replace")

    def invented():
        return [e for e in flawed.errors().errors if e.mismatch.gold and e.mismatch.gold.end == 1]

    (mistake,) = invented()
    assert cli("errors", "--only", mistake.number, "--annotator", people, "--json")["sent"] == 1
    (asked,) = questions_of(flawed.folder)
    assert (asked.purpose, asked.question.text) == ("review", record["text"])
    cli("pull", "--annotator", people)
    assert invented() == []


def test_a_file_is_scored_but_only_stored_sentences_can_be_sent(cli, flawed, people, tmp_path):
    record = {"text": HOSTILE, "spans": [{"start": 0, "end": 4, "label": "positive"}]}
    file = write_jsonl(tmp_path / "new.jsonl", [record])
    assert "\x1b" not in cli("errors", file)
    assert "--split test" in cli("errors", file, "--annotator", people, status=1)
    assert "would overwrite an input" in cli("errors", file, "-o", file, status=2)


@pytest.mark.slow
def test_the_report_links_to_a_page_that_filters_and_keeps_text_as_text(cli, flawed, tmp_path):
    record = {"text": HOSTILE, "spans": [{"start": 0, "end": 28, "label": "positive"}]}
    cli("import", write_jsonl(tmp_path / "new.jsonl", [record]), "--split", "test")
    found, report = flawed.errors(), flawed.report().report
    with browser_of() as browser:
        (page := browser.new_page()).goto(report.as_uri())
        page.get_by_text("See its mistakes").click()
        rows = page.locator(".mistake:visible")
        assert (rows.count(), page.locator("img").count()) == (len(found.errors), 0)
        page.select_option("#kind", "missed")
        page.select_option("#type", "negative")
        assert rows.count() == len(flawed.errors(kind="missed", type="negative").errors) > 0
        number = rows.first.locator("input").get_attribute("value")
        rows.first.locator("input").check()
        assert page.inner_text("#send code") == f"partialab errors --send --only {number}"
        page.select_option("#kind", "")
        page.select_option("#type", "")
        page.fill("#words", "ONERROR")
        assert "<img src=x onerror=alert(1)>" in rows.first.inner_text()
        assert rows.count() == sum(each.item.sentence.text == HOSTILE for each in found.errors)
