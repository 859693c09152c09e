"""Importing a machine's answers from files, and scoring them beside the tagger."""

import shlex

import pytest

from partialab import Project
from partialab.labels.annotation import Span
from partialab.progress import SILENT
from partialab.project.machines.scores import MachineSummary, advice, majority
from partialab.project.workspace import Workspace
from partialab.store import corpus as stored
from tests.database_fixtures import dump
from tests.machines.llm_tasks import Messages
from tests.reviews import reviews, write_jsonl

TEXT = "the soup was great and the tea was cold."
SOUP = {"start": 4, "end": 8, "label": "positive"}
TEA = {"start": 27, "end": 30, "label": "negative"}


@pytest.fixture
def imported(cli, tmp_path):
    """Import records, or the text of a table, as the answers of a machine."""

    def run(records, *words, machine="llm"):
        path = tmp_path / ("answers.csv" if isinstance(records, str) else "answers.jsonl")
        path.write_text(records) if isinstance(records, str) else write_jsonl(path, records)
        return cli("import", path, "--machine", machine, *words, "--json")

    return run


@pytest.fixture
def votes(tmp_path):
    """Each trainable sentence's votes, as a run, its words, and whether it is complete."""

    def load():
        with Workspace(tmp_path / "project", None, SILENT).database.transaction() as connection:
            ids = stored.trainable_ids(connection, labelled=False)
            return [
                (run, [each.text[s.start : s.end] for s in said.spans], said.complete)
                for each in stored.load_sentences(connection, ids).values()
                for _, run, said in each.votes
            ]

    return load


def runs(text, **spans):
    return {"text": text, "annotations": [{"annotator": k, "spans": v} for k, v in spans.items()]}


def test_a_newer_answer_replaces_and_undo_restores(database_url, cli, imported, votes):
    first = imported([runs(TEXT, a=[SOUP], b=[])])
    assert (first["votes"], first["annotations"], first["conflicts"]) == (2, 0, 0)
    before = dump(database_url)
    assert imported([runs(TEXT, a=[SOUP], b=[])])["import_id"] is None
    assert imported([runs(TEXT, a=[])], "--dry-run", machine="other")["votes"] == 1
    assert dump(database_url) == before
    assert imported([runs(TEXT, a=[SOUP]), runs(TEXT, b=[SOUP])])["votes"] == 1
    assert votes() == [("a", ["soup"], True), ("b", ["soup"], True)]
    state = cli("status", "--json")
    assert (state["documents"], state["spans"], state["conflicts"]) == (1, 0, 0)
    assert cli("undo", "--json")["votes"] == 1
    assert dump(database_url) == before
    cli("undo")
    assert not any(dump(database_url)[name] for name in ("votes", "machines", "types", "imports"))


def test_undoing_one_machines_file_keeps_the_text_for_another(cli, imported, votes):
    imported([runs(TEXT, a=[SOUP])])
    imported([runs(TEXT, b=[])], machine="other")
    cli("undo", "1")
    assert votes() == [("b", [], True)]


@pytest.mark.parametrize(
    "records",
    [
        [{"text": TEXT, "spans": [SOUP, {**TEA, "label": "lukewarm"}]}],
        [{"text": TEXT, "spans": [SOUP, {**TEA, "end": 99}]}],
        [{"text": TEXT, "spans": [SOUP, {**TEA, "text": "coffee"}]}],
        [{"text": TEXT, "spans": [{**SOUP, "start": 1, "text": "soup"}, {**TEA, "end": 2}]}],
        [{"text": TEXT, "spans": [SOUP, {"text": "coffee", "label": "negative"}]}],
        [{"text": TEXT, "entities": {"positive": ["soup"], "negative": ["coffee"]}}],
        f"text,start,end,label\n{TEXT},4,8,positive\n{TEXT},27,99,negative\n",
    ],
)
def test_a_mistake_makes_an_answer_incomplete(cli, imported, votes, records):
    cli("init", "--types", "positive,negative")
    imported(records)
    assert votes() == [("run-1", ["soup"], False)]
    state = cli("status", "--json")
    assert (state["facets"], state["machines"][0]["failed"]) == (
        {"label": ["positive", "negative"]},
        1,
    )


@pytest.mark.parametrize("key", ["spans", "entities"])
def test_a_wholly_invented_answer_is_counted_in_each_sentence(cli, imported, votes, key):
    cli("init", "--types", "positive", "--sentences", "split")
    imported([{"text": "Good soup. We left.", key: [{"text": "soup", "label": "positive"}]}])
    assert votes() == [("run-1", ["soup"], True), ("run-1", [], True)]
    imported([{"text": "Good soup. We left.", key: [{"text": "pie", "label": "positive"}]}])
    assert votes() == []
    assert cli("machine", "list", "--json")["machines"][0]["failures"] == {"invented": 2}


def test_a_predicted_table_of_spans_needs_ids(cli, imported, votes, tmp_path):
    cli("import", write_jsonl(tmp_path / "text.jsonl", [{"id": "x", "text": TEXT}]))
    table = (
        "id,start,end,text,label,source,score,held_out,row\n{},4,8,soup,good,model,0.9,false,0\n"
    )
    imported(table.format("x"))
    assert votes() == [("run-1", ["soup"], True)]
    (path := tmp_path / "unnamed.csv").write_text(table.format(""))
    assert "JSON Lines" in cli("import", path, "--machine", "llm", status=1)


def test_the_warning_gives_the_command_that_adds_a_missing_type(cli, imported, votes, tmp_path):
    cli("init", "--facet", "polarity=positive", "--facet", "category=food")
    label = {"polarity": "positive", "category": "hot drink"}
    records, warned = [runs(TEXT, a=[{**TEA, "label": label}])], Messages()
    path = write_jsonl(tmp_path / "first.jsonl", records)
    Project.open(tmp_path / "project", progress=warned).import_files(path, machine="llm")
    assert votes() == [("a", ["tea"], False)]
    cli(*shlex.split(warned.said[-1].split("`")[1])[1:])
    imported(records)
    assert votes() == [("a", ["tea"], True)]


def test_facets_that_the_project_lacks_are_left_out(cli, imported, votes):
    cli("init", "--facet", "polarity=positive")
    imported([runs(TEXT, a=[{**SOUP, "label": {"polarity": "positive", "category": "food"}}])])
    assert votes() == [("a", ["soup"], True)]
    assert cli("status", "--json")["facets"] == {"polarity": ["positive"]}


@pytest.mark.parametrize("words", [[], ["--split", "test"]])
def test_answers_attach_to_the_test_split_and_are_scored(cli, imported, tmp_path, words):
    texts = [TEXT, f" {TEXT} again ", f"{TEXT} twice", f"{TEXT} thrice"]
    spans = [[SOUP, TEA], [{**SOUP, "start": 5, "end": 9}], [SOUP], [SOUP]]
    gold = [{"text": text, "spans": own} for text, own in zip(texts, spans, strict=True)]
    cli("init", "--sentences", "keep")
    cli("import", write_jsonl(tmp_path / "test.jsonl", gold), "--split", "test")
    before = cli("export")
    answers = [
        runs(texts[0], a=[SOUP], b=[SOUP, TEA], c=[]),
        runs(texts[1], a=spans[1]),
        runs(texts[2], a=[{**SOUP, "label": "odd"}]),
    ]
    assert imported(answers, *words)["documents"] == 0
    assert cli("export") == before
    (found,) = cli("machine", "list", "--json")["machines"]
    assert (found["scored_on"], found["scored"], found["unscored"]) == ("test", 2, 2)
    assert found["f1"] == pytest.approx(2 * 2 / (2 + 3))


def test_without_a_scoring_set_the_list_uses_peoples_labels(cli, imported, tmp_path):
    cli("import", write_jsonl(tmp_path / "gold.jsonl", [{"text": TEXT, "spans": [SOUP, TEA]}]))
    assert imported([{"text": TEXT, "spans": [SOUP]}])["conflicts"] == 0
    assert cli("machine", "list", "--json")["machines"][0]["f1"] == pytest.approx(2 / 3)
    assert "people's training labels" in cli("machine", "list")
    assert cli("status", "--json")["machines"][0]["f1"] is None


def test_the_majority_is_taken_span_by_span():
    good, bad = (Span(0, 3, (("label", name),)) for name in ("good", "bad"))
    other = Span(5, 8)
    assert majority([[bad, other], [good], [good]]) == [good]
    assert majority([[good], [other]]) == [good]


@pytest.mark.parametrize(
    ("f1", "verdict"),
    [
        (0.8, "gpt alone is the better choice"),
        (0.72, "gpt alone is ahead of the tagger, but the gap is within the noise"),
        (0.68, "The tagger is as good as gpt"),
        (0.6, "The tagger is the better choice"),
    ],
)
def test_the_advice_follows_the_figures(f1, verdict):
    scores = {"f1": f1, "f1_interval": [f1 - 0.03, f1 + 0.03], "gold_spans": 99}
    gpt = MachineSummary("gpt", "llm", {}, price_per_thousand=0.042, scored_on="test", **scores)
    tagger = {"f1": 0.7, "f1_interval": [0.67, 0.73], "scored_on": "test", "stale": False}
    first, price = advice([gpt], tagger)
    assert first.startswith(verdict)
    assert "0.042 for 1,000 sentences" in price
    assert advice([gpt], {**tagger, "scored_on": "holdout"}) == []
    assert advice([MachineSummary(**vars(gpt) | {"all_facets": False})], tagger) == []


def test_votes_alone_train_a_tagger_that_is_compared_with_the_machine(
    cli, corpus, tiny_encoder, short_training, tmp_path
):
    name = "<b>[red]llm"
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["test"], "--split", "test")
    cli("import", corpus["gold"], corpus["test"], "--machine", name)
    assert "votes on 120 sentences" in cli("train", "--device", "cpu")
    assert f"Trust in {name}" in cli("machine", "list")
    state = cli("status")
    assert "the votes on 120" in state
    assert f"{name} alone is the better choice" in state
    assert list(cli("machine", "list", "--json")["machines"][0]["reliability"]) == ["run-1"]
    facts = cli("report", "--device", "cpu", "--json")
    assert (facts["forecast"], facts["machines"][0]["f1"]) == (None, 1)
    page = (tmp_path / "project" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;[red]llm alone is the better choice" in page
    assert name not in page

    (new := tmp_path / "new.txt").write_text("\n".join(r["text"] for r in reviews(170)[160:]))
    cli("predict", new, "-o", output := tmp_path / "predicted.jsonl", "--device", "cpu")
    assert cli("import", output, "--machine", "tagger", "--json")["votes"] == 10
    cli("machine", "remove", name, "--yes")
    assert cli("status", "--json")["model"]["stale"]
