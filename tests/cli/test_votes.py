"""From a machine's votes to a tagger, to questions, and to a completed export."""

import json
import random

import pytest

from partialab import Project, Tagger
from partialab.labels.sentence import Sentence
from partialab.model.settings import Settings
from tests.cli.test_machines import PRICE, llm, pool, server  # noqa: F401
from tests.reviews import read_jsonl, reviews, tea_is_missed, write_jsonl

POOL = reviews(160)[:120]


@pytest.fixture
def voted(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    answers = write_jsonl(tmp_path / "llm.jsonl", [*map(tea_is_missed, POOL)])
    cli("import", answers, "--machine", "llm")


def places(record):
    return [(span["start"], span["end"], span["label"]) for span in record["spans"]]


@pytest.mark.usefixtures("voted")
def test_votes_alone_train_a_tagger_and_removing_them_undoes_it(cli, corpus, tmp_path, caplog):
    cli("import", corpus["test"], "--split", "test")
    trained = cli("train", "--json")
    assert (trained["sentences"], trained["voted"], trained["kinds"]) == (0, 120, {})
    assert trained["scores"]["f1"] > 0.7
    folder = tmp_path / "project" / "models" / "latest"
    assert "labelled by machines (llm) | 120" in (folder / "README.md").read_text()
    assert Tagger.load(folder).predict("the soup was great.")[0].labels == (
        (("label", "positive"),),
    )
    cli("machine", "remove", "llm", "--yes")
    assert cli("status", "--json")["model"]["stale"]
    assert "nothing to learn" in cli("train", status=1)
    Project.open(tmp_path / "project").export(tmp_path / "out.jsonl", complete=True)
    assert "learned from llm, which was removed" in caplog.text


@pytest.mark.usefixtures("voted", "short_training")
def test_one_sentence_label_among_votes_is_too_few_for_a_sentence_classifier(cli, tmp_path):
    one = {"text": "the soup was great.", "labels": ["positive"]}
    cli("import", write_jsonl(tmp_path / "one.jsonl", [one]))
    cli("train")
    assert not Tagger.load(tmp_path / "project" / "models" / "latest").network.settings.attention


@pytest.mark.usefixtures("short_training")
def test_a_machine_that_only_names_types_is_not_enough_to_train_on(cli, tmp_path):
    cli("init", "--types", "positive,negative")
    named = [{"text": r["text"], "labels": [s["label"] for s in r["spans"]]} for r in POOL]
    answers = write_jsonl(tmp_path / "named.jsonl", named)
    assert "mark no span" in cli("import", answers, "--machine", "llm")
    assert "nothing to learn" in cli("train", status=1)


@pytest.mark.usefixtures("short_training")
def test_an_ignored_machine_gives_the_tagger_no_types(cli, tiny_encoder, tmp_path):
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", write_jsonl(tmp_path / "a.jsonl", POOL), "--kind=segmentation", "--machine=edges")
    words = (random.Random(r["text"]).choice(Sentence.of(r["text"]).tokens) for r in POOL)
    guessed = [
        {"text": record["text"], "spans": [{"start": start, "end": end, "label": "positive"}]}
        for record, (start, end) in zip(POOL, words, strict=True)
    ]
    cli("import", write_jsonl(tmp_path / "b.jsonl", guessed), "--machine", "dice")
    cli("train")
    assert not Tagger.load(tmp_path / "project" / "models" / "latest").labelled_facets


@pytest.mark.usefixtures("voted")
def test_a_completed_export_has_the_votes_as_predictions_under_peoples_labels(cli, tmp_path):
    record = next(each for each in POOL if each["spans"] and "tea" not in each["text"])
    cli("import", write_jsonl(tmp_path / "person.jsonl", [{"text": record["text"], "spans": []}]))
    cli("train")
    exported = {each["text"]: each for each in read_jsonl(cli("export", "--complete"))}
    assert exported.pop(record["text"])["spans"] == []
    # That one correction may change other mentions of its dishes, but it discredits no other vote.
    dishes = [record["text"][start:end] for start, end, _ in places(record)]
    others = [each for each in POOL if not any(dish in each["text"] for dish in dishes)]
    assert len(others) > 50
    assert [places(exported[e["text"]]) for e in others] == [
        places(tea_is_missed(e)) for e in others
    ]
    assert all(each["predicted"] for each in exported.values())
    assert not any(each.get("spans") for each in read_jsonl(cli("export")))


@pytest.mark.usefixtures("voted", "short_training")
@pytest.mark.parametrize("goal", ["model", "labels"])
def test_questions_are_mostly_cheap_and_held_out_ones_show_no_votes(cli, tmp_path, goal):
    questions = cli("select", "--budget", "5m", "--goal", goal, "--json")["questions"]
    cheap = [each for each in questions if each["highlight"]]
    assert len(cheap) > len(questions) / 2
    assert all(0 <= q["highlight"][0] < q["highlight"][1] <= len(q["text"]) for q in cheap)
    chosen = Project.open(tmp_path / "project").select("5m", goal=goal).questions
    held = [each for each in chosen if "score the model" in each.reason]
    assert held
    assert all(each.suggestion is None for each in held)
    assert any(each.suggestion for each in chosen)


@pytest.mark.usefixtures("voted")
@pytest.mark.slow
def test_a_mistake_that_the_machine_and_the_tagger_share_is_found_and_fixed(cli, corpus):
    def teas():
        records = read_jsonl(cli("export", "--complete"))
        # A sentence that people say has no types is exported with that label, and no spans.
        spans = ((r["text"], s) for r in records for s in r.get("spans", ()))
        return sum(text[s["start"] : s["end"]] == "tea" for text, s in spans)

    gold = ["--annotator", f"gold:{corpus['gold']}"]
    cli("train")
    assert teas() == 0
    for _ in range(3):
        cli("annotate", "--goal", "labels", "--budget", "3m", *gold)
    cli("pull", *gold)
    assert teas() == sum(each["text"].count("tea") for each in POOL)
    assert cli("status", "--json")["conflicts"] == 0


@pytest.mark.usefixtures("voted", "short_training")
@pytest.mark.parametrize("preset", ["finetune", "best", "paper"])
def test_the_other_presets_learn_from_votes_too(cli, tmp_path, preset):
    assert cli("train", "--preset", preset, "--epochs", 1, "--json")["voted"] == 120
    assert any(each["spans"] for each in read_jsonl(cli("export", "--complete")))
    if preset == "paper":
        (vocabulary,) = (tmp_path / "project" / "models" / "latest").rglob("vocabulary.json")
        assert "soup" in json.loads(vocabulary.read_text())["words"]


@pytest.mark.usefixtures("short_training")
def test_a_round_runs_the_machines_within_max_spend(cli, llm, corpus, tiny_encoder):  # noqa: F811
    cli("init", "--encoder", tiny_encoder)
    gold = ["--annotator", f"gold:{corpus['gold']}", "--budget", "1m", "--json"]
    assert (cli("annotate", *gold)["spent"], llm.asked) == (0, [])
    done = cli("annotate", *gold, "--max-spend", 0.05)
    assert 0.03 < done["spent"] <= 0.05
    assert done["spent"] == pytest.approx(PRICE * len(llm.asked))
    assert done["voted"] == len(llm.asked)
    assert done["trained"]["voted"] > 0


@pytest.mark.usefixtures("short_training")
@pytest.mark.slow
def test_max_spend_is_for_all_the_rounds_of_a_watch(cli, llm, corpus, tiny_encoder):  # noqa: F811
    cli("init", "--encoder", tiny_encoder)
    gold = ["--annotator", f"gold:{corpus['gold']}", "--budget", "1m", "--total-budget", "4m"]
    done = cli("annotate", *gold, "--watch", "--interval", 0.01, "--max-spend", 0.03, "--json")
    assert done["stopped"] == "total-budget"
    assert 0 < done["spent"] == pytest.approx(PRICE * len(llm.asked))
    assert done["spent"] <= 0.03


@pytest.mark.usefixtures("pool")
def test_max_spend_needs_a_machine(cli, tmp_path):
    assert "machine add" in cli("annotate", "--max-spend", 1, "--to", tmp_path / "t", status=2)


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["model", "labels"])
def test_a_simulation_draws_people_the_machine_and_both(corpus, tiny_encoder, tmp_path, goal):
    from partialab import simulate

    answers = [*map(tea_is_missed, POOL)]
    answers[0] = answers[0] | {"spans": [{"start": 0, "end": 2, "label": "invented"}]}
    done = simulate(
        corpus["gold"],
        corpus["test"] if goal == "model" else None,
        tmp_path / "out",
        machine=write_jsonl(tmp_path / "llm.jsonl", answers),
        examples=write_jsonl(tmp_path / "examples.jsonl", reviews(170)[160:]),
        **{"goal": goal, "policies": ["coverage"], "seeds": 1, "jobs": 1, "budget": "4m"},
        encoder=tiny_encoder,
        settings=Settings(width=16, max_steps=5, self_steps=2),
    )
    rows = done.to_frame()
    assert set(rows.policy) == {"coverage", "random", "people alone", "machine alone"}
    assert (rows.cost <= rows.budget + 1e-6).all()
    (charged,) = set(rows[rows.policy == "machine alone"].cost)
    assert 100 < charged < rows.budget.min()
    summary = json.loads((done.folder / "summary.json").read_text())
    assert 0.85 < summary["machine"].pop("f1") < 0.97
    assert summary["machine"] == {"runs": 1, "answered": 120, "examples": 10}
    if goal == "labels":
        last = rows.groupby("policy").f1.last()
        assert last["coverage"] >= last["machine alone"] > last["people alone"] + 0.3
    assert "people and the machine together" in done.report.read_text()


@pytest.mark.parametrize(
    ("words", "cause", "status"),
    [
        ([], "--test FILE", 2),
        (["--test", "test", "--examples", "gold"], "need --machine", 2),
        (["--test", "test", "--machine", "test"], "same texts", 1),
        (["--test", "test", "--machine", "gold", "--examples", "test"], "in the test file", 1),
        (
            ["--goal", "labels", "--machine", "gold", "--examples", "test", "--budget", "1m"],
            "alone take",
            2,
        ),
    ],
)
def test_a_simulation_names_what_is_wrong(cli, corpus, tmp_path, words, cause, status):
    words = [corpus.get(word, word) for word in words]
    assert cause in cli("simulate", corpus["gold"], "-o", tmp_path / "out", *words, status=status)


@pytest.fixture
def listed(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    (tmp_path / "terms.txt").write_text("soup\n")
    cli("machine", "add", "terms", "--terms", tmp_path / "terms.txt")
    cli("machine", "run")
    cli("import", write_jsonl(tmp_path / "people.jsonl", POOL[:12]))


@pytest.mark.usefixtures("listed")
def test_people_teach_the_tagger_what_a_short_term_list_lacks(cli, corpus):
    cli("import", corpus["test"], "--split", "test")
    assert cli("train", "--json")["scores"]["f1"] > 0.7


@pytest.mark.usefixtures("listed", "short_training")
@pytest.mark.parametrize("preset", ["finetune", "best", "paper"])
def test_the_other_presets_learn_from_a_short_term_list_too(cli, preset):
    assert cli("train", "--preset", preset, "--epochs", 1, "--json")["voted"] == 108
