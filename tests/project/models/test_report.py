"""A project's report shows the saved model's score, and forecasts only what the text allows."""

import pytest

from partialab import Project
from tests.reviews import reviews, write_jsonl
from tests.studio_browser import browser_of

RECORDS = reviews(520)


def test_the_tagger_is_the_saved_model_even_when_it_is_out_of_date(flawed, tmp_path):
    flawed.import_files(write_jsonl(tmp_path / "more.jsonl", RECORDS[140:260]))
    saved, facts = flawed.status().model["scores"], flawed.report().facts
    assert facts["scores"] == saved
    assert (today := facts["curve"][-1]["f1"]) > saved["f1"]
    page = (flawed.folder / "report.html").read_text("utf-8")
    assert f"The tagger has F1 {saved['f1']:.3f}" in page
    assert f"and not saved, has F1 {today:.3f}" in page
    assert "run <code>partialab train</code>" in page
    assert f"{today:.3f}" in (flawed.folder / "report-errors.html").read_text("utf-8")
    assert flawed.status().model["scores"] == saved


@pytest.fixture
def untrained(tmp_path, tiny_encoder, short_training):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder)
    project.import_files(write_jsonl(tmp_path / "test.jsonl", RECORDS[:40]), split="test")
    return project


def test_a_model_that_was_not_saved_is_not_called_the_tagger(untrained, tmp_path):
    untrained.import_files(write_jsonl(tmp_path / "a.jsonl", RECORDS[40:100]))
    facts = untrained.report().facts
    assert not facts["saved"]
    assert facts["headline"].startswith("A model that was trained on today's labels")
    assert facts["forecast"]["needs_text"]


def test_the_forecast_ends_with_the_text(untrained, tmp_path):
    untrained.import_files(write_jsonl(tmp_path / "a.jsonl", RECORDS[40:100]))
    untrained.import_files(write_jsonl(tmp_path / "b.jsonl", RECORDS[100:120]), kind="none")
    left = untrained.select("1h", policy="random", questions=["full"]).seconds
    short = untrained.report().facts
    assert short["forecast"]["seconds"] == pytest.approx(left, rel=0.3)
    assert "The rest of the text takes about" in short["advice"]
    untrained.import_files(write_jsonl(tmp_path / "c.jsonl", RECORDS[120:]), kind="none")
    long = untrained.report().facts
    assert (long["forecast"]["seconds"], long["advice"][:12]) == (3600, "Another hour")


@pytest.mark.parametrize("sound", [0, 1, 40])
def test_there_is_a_page_when_the_earliest_labels_conflict(untrained, tmp_path, sound):
    marked = [record for record in RECORDS[40:80] if record["spans"]]
    untrained.import_files(write_jsonl(tmp_path / "a.jsonl", marked))
    untrained.import_files(write_jsonl(tmp_path / "b.jsonl", [r | {"spans": []} for r in marked]))
    later = [record for record in RECORDS[80:] if record["spans"]][:sound]
    untrained.import_files(write_jsonl(tmp_path / "c.jsonl", later))
    written = untrained.report()
    assert (written.facts["conflicts"], bool(written.facts["curve"])) == (len(marked), bool(sound))
    assert "contradict each other" in written.report.read_text("utf-8")


@pytest.mark.slow
def test_no_column_is_cut_on_a_phone(flawed, people, tmp_path, short_training):
    (terms := tmp_path / "terms.txt").write_text("soup\tpositive\n")
    flawed.add_machine("a_term_list_with_a_rather_long_name_of_one_word", terms=terms)
    flawed.run_machines()
    flawed.annotate("2m", annotator=people)
    flawed.pull(annotator=people)
    report = flawed.report().report
    hidden = (
        "[...document.querySelectorAll('html, .table')].map(e => e.scrollWidth - e.clientWidth)"
    )
    with browser_of() as browser:
        for width in (320, 375, 600):
            page = browser.new_page(viewport={"width": width, "height": 700})
            page.goto(report.as_uri())
            assert page.evaluate(hidden) == [0] * 8
