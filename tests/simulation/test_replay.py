"""A run learns of gold labels only by paying for them."""

from dataclasses import replace

import pytest
import torch

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.settings import Settings
from partialab.sampling.costs import PRESETS
from partialab.sampling.planning import POLICIES
from partialab.simulation.replay import Encoded, Replay
from partialab.simulation.runs import Run
from partialab.simulation.task import Task
from tests.reviews import full, reviews

RECORDS = [Record(record["text"], (full(record),)) for record in reviews(140)]
QUICK = Settings(width=16, max_steps=12, self_steps=6)
# Its ends cut a token, which would show in the tokens if they were split by gold labels.
FORGED = (Annotation("full", (Span(0, 1, make_label("negative")),)),)


@pytest.fixture(scope="module")
def replay(tiny_encoder):
    encoder = Encoder(tiny_encoder)

    def run(policy, gold=RECORDS[:120], test=RECORDS[120:]):
        task = Task.of(gold, test)
        scored = [item.sentence for item in task.test]
        encoded = Encoded(features_of(task.pool, encoder), features_of(scored, encoder))
        terms = Run(policy, PRESETS["default"], 0, (80, 160, 240), QUICK)
        state = Replay(task, encoded, terms, torch.device("cpu"))
        return list(state.rounds()), state

    return run


@pytest.mark.parametrize("policy", POLICIES)
def test_labels_that_were_not_paid_for_change_nothing(replay, policy):
    points, state = replay(policy)
    seen = {question.text for question in state.asked + state.interrupted}
    forged = [r if r.text in seen else replace(r, annotations=FORGED) for r in RECORDS[:120]]
    assert len(seen) < 60
    forged_points, forged_state = replay(policy, gold=forged)
    assert forged_state.asked == state.asked
    assert forged_points == points
    assert all(end - 30 < p.cost <= end for p, end in zip(points, (80, 160, 240), strict=True))


def test_the_test_set_steers_neither_training_nor_selection(replay):
    _, state = replay("coverage")
    _, other = replay("coverage", test=[Record("something else", FORGED)])
    assert other.asked == state.asked
    weights = (each.fitted.network.output.weight for each in (state, other))
    assert torch.equal(*weights)


def test_test_text_and_repeats_leave_the_pool():
    task = Task.of(RECORDS[:50] + RECORDS[:10], RECORDS[40:60])
    assert [sentence.text for sentence in task.pool] == [record.text for record in RECORDS[:40]]
    assert not any(sentence.annotations for sentence in task.pool)
