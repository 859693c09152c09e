"""The held-out score: how it is drawn, what is said of it, and how often its interval is right."""

from collections import Counter

import numpy as np
import pytest

from partialab import Project
from partialab.labels.metrics import Counts, Scores
from partialab.project.loop import holdout
from partialab.store import corpus
from tests.reviews import reviews, write_jsonl

pytestmark = pytest.mark.usefixtures("short_training")


def scores_of(groups):
    return Scores(
        Counts(*groups.sum(axis=0)), Counts(), {}, 0, 0, tuple(Counts(*g) for g in groups)
    )


def made_up_counts(rng, documents, quality):
    """``[documents, 3]``, for documents of very unequal size and difficulty."""
    gold = rng.poisson(rng.gamma(2, 3, documents))
    correct = rng.binomial(gold, rng.beta(4 * quality, 4 * (1 - quality), documents))
    return np.column_stack([correct, correct + rng.binomial(gold - correct, 0.7), gold])


@pytest.mark.parametrize("quality", [0.5, 0.85])
@pytest.mark.parametrize("documents", [7, 20, 60])
def test_the_interval_covers_the_truth_about_95_times_in_100(documents, quality):
    rng = np.random.default_rng(0)
    truth = Counts(*made_up_counts(rng, 200_000, quality).sum(axis=0)).f1
    intervals = [scores_of(made_up_counts(rng, documents, quality)).interval() for _ in range(1000)]
    assert 0.935 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99


def test_a_perfect_score_on_a_few_spans_is_not_certain():
    low, high = scores_of(np.full((5, 3), 2)).interval()
    assert (low < 0.8, high) == (True, 1)
    assert scores_of(np.array([[1, 1, 1], [0, 0, 0]])).interval()[0] < 0.1


def test_two_equal_models_seldom_seem_to_differ():
    rng, differ = np.random.default_rng(0), 0
    for _ in range(1000):
        gold = 1 + rng.poisson(5, 7)
        one, two = (np.column_stack([rng.binomial(gold, 0.7), gold, gold]) for _ in range(2))
        low, high = scores_of(one).gain_interval(scores_of(two))
        differ += not low <= 0 <= high
    assert 20 <= differ <= 65


def test_the_first_questions_come_from_many_documents_in_proportion_to_their_length():
    sizes = [2, 18] * 300
    units = holdout.units_of(np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), sum(sizes))
    owners, short, counts = np.repeat(np.arange(len(sizes)), sizes), [], []
    for seed in range(100):
        order = holdout.sample(units, sum(sizes), np.random.default_rng(seed))
        assert all(sizes[owner] == n for owner, n in Counter(owners[order]).items())
        short.append(np.mean(owners[order[:40]] % 2 == 0))
        counts.append(len({*owners[order[:40]]}))
    assert np.mean(short) == pytest.approx(0.1, abs=0.015)
    assert min(counts) >= 28


def in_documents(tmp_path, tiny_encoder, size):
    """A project of 600 sentences and a heading in each document, and its annotator."""
    records = [each | {"document": f"d{at // size}"} for at, each in enumerate(reviews(600))]
    records += [
        {"text": "as ever!", "spans": [], "document": f"d{at}"} for at in range(600 // size)
    ]
    file = write_jsonl(tmp_path / "gold.jsonl", records)
    project = Project.create(
        tmp_path / "project", types=["positive", "negative"], encoder=tiny_encoder
    )
    project.import_files(file, kind="none")
    return project, f"gold:{file}"


def test_no_scored_document_is_trained_on_and_their_number_is_given(cli, tmp_path, tiny_encoder):
    project, people = in_documents(tmp_path, tiny_encoder, size=4)
    project.annotate("1h", annotator=people)
    project.pull(annotator=people)
    scores, table = project.train().scores, project.to_frame()
    labelled = table[(table.kind != "none") & (table.text != "as ever!")]
    held, trained = (labelled[labelled.held_out.notna() == each] for each in (True, False))
    assert {*held.document}.isdisjoint(trained.document)
    assert scores.sentences - len(held) in (0, 1)  # the heading counts once
    assert 25 <= held.document.nunique() <= scores.documents <= held.document.nunique() + 1
    phrase = f"on {scores.sentences} held-out sentences from {scores.documents} documents"
    assert [phrase in cli(command) for command in ("train", "status", "report")] == [True] * 3
    assert cli("evaluate", "--json")["documents"] == scores.documents


def drawn(project):
    with project._space.database.transaction() as connection:
        found = corpus.load_sentences(connection, holdout.draw(connection, []))
    return [sentence.text for sentence in found.values()]


def letters(count):
    """Documents that all start alike, and have nine sentences of their own."""
    texts = (" ".join(f"Part {k} of {n}." for k in range(9)) for n in range(count))
    return [{"id": n, "text": f"Dear team. {text}"} for n, text in enumerate(texts)]


@pytest.mark.parametrize("labelled", [None, "team", "part 3"])
def test_a_sentence_or_a_label_in_every_document_does_not_stop_the_draw(
    tmp_path, monkeypatch, labelled
):
    monkeypatch.setattr(holdout, "_LOOKED_AT", 1000)
    project = Project.create(tmp_path / "project", types=["a"])
    project.import_files(write_jsonl(tmp_path / "a.jsonl", letters(300)))
    if labelled:
        project.relabel(labelled, "a")
    texts = drawn(project)
    sizes = Counter(text.split()[-1] for text in texts if text != "Dear team.")
    assert len(sizes) >= 20
    assert not any(labelled in text.lower() for text in texts if labelled)
    assert ({*sizes.values()} == {9}) == (labelled != "part 3")


def test_a_copy_of_a_labelled_sentence_is_not_drawn(tmp_path):
    project, records = Project.create(tmp_path / "project"), reviews(300)
    spaced = [{"text": each["text"].replace(".", " ."), "spans": each["spans"]} for each in records]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", spaced[:200]))
    project.import_files(write_jsonl(tmp_path / "b.jsonl", [{"text": r["text"]} for r in records]))
    assert len(texts := drawn(project)) == 10
    assert {*texts} <= {each["text"] for each in records[200:]}


def test_text_that_is_imported_later_gets_its_share_of_the_next_questions(tmp_path, tiny_encoder):
    project, records = Project.create(tmp_path / "project", encoder=tiny_encoder), letters(100)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", records[:20]))
    project.annotate("1m", to=tmp_path / "tasks")
    project.import_files(write_jsonl(tmp_path / "b.jsonl", records[20:]))
    held = [q.text for q in project.select("15m").questions if "score the model" in q.reason]
    assert sum(int(text.split()[-1][:-1]) >= 20 for text in held) > len(held) / 2 > 3


def test_documents_too_long_to_hold_out_are_said_to_be_shared(cli, tmp_path, tiny_encoder):
    project, people = in_documents(tmp_path, tiny_encoder, size=200)
    project.annotate("30m", annotator=people)
    project.pull(annotator=people)
    assert "from 3 documents, 3 of them shared with training" in cli("train")


def test_the_reserve_is_labelled_once_nothing_else_is_left(tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr(holdout, "LARGEST", 20)
    project, people = in_documents(tmp_path, tiny_encoder, size=4)
    asked = []
    for _ in range(2):
        project.annotate("10h", annotator=people, questions=["full"], policy="random")
        project.pull(annotator=people)
        asked.append(project.status().kinds["none"])
    assert asked == [project.status().held_out - 20, 0]


def test_a_set_without_a_gold_span_gives_no_score(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["gold"])
    empty = write_jsonl(tmp_path / "empty.jsonl", [{"text": "it rained here.", "spans": []}])
    cli("import", empty, "--split", "test")
    said = [cli("train"), cli("status"), cli("report"), cli("evaluate", status=1)]
    assert ["no score yet" in each and "F1" not in each for each in said] == [True] * 4
    assert cli("status", "--json")["model"]["scores"] is None
    assert "There is no score, because the file has no gold span" in cli("evaluate", empty)
