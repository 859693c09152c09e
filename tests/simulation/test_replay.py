"""A run is a project's own loop, and learns of gold labels only by paying for them."""

from dataclasses import replace
from typing import get_args

import pytest
import torch

from partialab import Project, simulate
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record, Sentence
from partialab.model import settings
from partialab.model.device import one_thread
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.project.annotators.gold import GoldAnnotator
from partialab.project.models import pool_sample
from partialab.sampling.costs import PRESETS
from partialab.sampling.planning import POLICIES
from partialab.simulation import grid
from partialab.simulation.replay import EncodedText, Replay
from partialab.simulation.runs import Run
from partialab.simulation.task import Task
from partialab.store import queues, shuffle
from tests.reviews import OPINIONS, full, reviews, write_jsonl

RECORDS = [Record(record["text"], (full(record),)) for record in reviews(140)]
QUICK = settings.Settings(width=16, max_steps=6, self_steps=3)
BUDGETS = (80, 160)
# Its ends cut a token, which would show in the tokens if they were split by gold labels.
FORGED = (Annotation("full", (Span(0, 1, make_label("negative")),)),)


def questions_of(space):
    with space.database.transaction() as connection:
        found = queues.questions_in(connection, get_args(queues.State))
    # A stored question comes with its sentence's labels as they are now.
    return [(q.purpose, q.state, replace(q.question, sentence=q.question.text)) for q in found]


@pytest.fixture(scope="module")
def replay(tiny_encoder):
    sentences = [
        Sentence.of(text) for text in ("something else", *OPINIONS, *(r.text for r in RECORDS))
    ]
    features = features_of(sentences, Encoder(tiny_encoder))
    text = EncodedText(dict(zip(sentences, features, strict=True)))

    def run(policy, gold=RECORDS[:120], test=RECORDS[120:]):
        terms = Run(policy, PRESETS["default"], 0, BUDGETS, QUICK)
        state = Replay(Task.of(gold, test), text, terms, "cpu")
        return list(state.rounds()), questions_of(state.space), state.learner.tagger

    return run


@pytest.mark.parametrize("policy", POLICIES)
def test_labels_that_were_not_paid_for_change_nothing(replay, policy):
    points, asked, _ = replay(policy)
    seen = {question.sentence for _, state, question in asked if state != "reserved"}
    forged = [r if r.text in seen else replace(r, annotations=FORGED) for r in RECORDS[:120]]
    assert len(seen) < 60
    assert replay(policy, gold=forged)[:2] == (points, asked)
    assert all(end - 40 < p.cost <= end + 1e-6 for p, end in zip(points, BUDGETS, strict=True))


def test_the_test_set_steers_neither_training_nor_selection(replay):
    _, asked, tagger = replay("coverage")
    _, other_asked, other = replay("coverage", test=[Record("something else", FORGED)])
    assert other_asked == asked
    assert torch.equal(tagger.network.output.weight, other.network.output.weight)


def test_the_seed_changes_which_sentences_a_round_looks_at():
    def sample(seed):
        run = Run("random", PRESETS["default"], seed, BUDGETS, QUICK)
        space = Replay(Task.of(RECORDS, None), EncodedText({}), run, "cpu").space
        with space.database.transaction() as connection:
            return set(shuffle.window(connection, 0, 20))

    assert sample(1) == sample(1)
    assert len(sample(1) & sample(2)) < 10


def test_test_text_and_repeats_leave_the_pool():
    task = Task.of(RECORDS[:50] + RECORDS[:10], RECORDS[40:60])
    assert [sentence.text for sentence in task.pool] == [record.text for record in RECORDS[:40]]
    assert not any(each.annotations for each in (*task.pool, *task.records))


@pytest.mark.slow
def test_simulate_and_a_live_project_ask_the_same_questions(tiny_encoder, tmp_path, monkeypatch):
    # At this scale, the pool is larger than a round's sample and later rounds warm-start.
    monkeypatch.setattr(pool_sample, "SENTENCES", 60)
    monkeypatch.setattr(settings, "_MANY_TOKENS", 50)
    monkeypatch.setattr(settings.Settings, "steps", lambda *_, **__: 4)
    monkeypatch.setattr(settings.Settings, "resumed_steps", lambda *_: 2)
    monkeypatch.setitem(settings.PRESETS["fast"].defaults, "self_steps", 2)
    budgets, seed = (300, 600, 660, 720), 1
    monkeypatch.setattr(shuffle, "reshuffle", lambda *_: None)  # a live project has one shuffle
    monkeypatch.setattr(grid, "round_budgets", lambda *_: budgets)
    simulated, rounds = {}, Replay.rounds

    def watched(self):
        yield from rounds(self)
        simulated[self._run.policy, self._run.seed] = questions_of(self.space)

    monkeypatch.setattr(Replay, "rounds", watched)
    records = reviews(220)
    gold, test = write_jsonl(tmp_path / "gold", records[:200]), tmp_path / "test"
    project = Project.create(
        tmp_path / "live", types=["negative", "positive"], encoder=tiny_encoder
    )
    project.import_files(gold, kind="none")
    shared = {"encoder": tiny_encoder, "cache": project.folder / ".cache", "jobs": 1, "seeds": 2}
    shared["device"] = "cpu"  # a GPU rounds differently, and draws other dropout masks
    write_jsonl(test, records[200:])
    simulate(gold, test, tmp_path, policies=["coverage"], settings=settings.Settings.of(), **shared)

    annotator = GoldAnnotator({r["text"]: full(r).spans for r in records}, project.schema)
    with one_thread():
        for budget in budgets:
            project.annotate(
                budget, total_budget=budget, annotator=annotator, seed=seed, device="cpu"
            )
            annotator.time_limit = budget
            project.pull(annotator=annotator)
    live = questions_of(project._space)
    assert live == simulated["coverage", seed] != simulated["coverage", 0]
    assert {purpose for purpose, _, _ in live} == {"train", "holdout"}
    assert len({question.kind for _, _, question in live}) > 1
    assert project.status().model["warm_starts"] > 0
