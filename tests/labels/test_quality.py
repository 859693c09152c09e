"""Calibration, and the bounds that an audit gives, on made-up guesses whose truth is known."""

import math

import numpy as np
import pytest

from benchmarks.auditing import made_up, trial
from partialab.labels.annotation import Annotation, Span
from partialab.labels.calibration import Calibration, ambiguity, calibration_error
from partialab.labels.quality import Audit, Checked
from partialab.labels.schema import make_label


def test_unseen_outcomes_correct_a_calibration_and_few_move_it_little():
    rng, truth, expected = np.random.default_rng(0), Calibration(0.4, -1), Calibration(0.6, -0.4)
    raw = 1 / (1 + np.exp(-rng.normal(2, 3, 6000)))
    right = [rng.random() < truth.probability(each) for each in raw]

    def outcomes(line):
        return [(line.probability(each), was) for each, was in zip(raw, right, strict=True)]

    corrected = expected.corrected(outcomes(expected)[:2000])
    assert calibration_error(outcomes(expected)[2000:]) > 0.15
    assert calibration_error(outcomes(corrected)[2000:]) < 0.03
    assert expected.corrected([]) == expected
    assert expected.corrected([(0.9, False)]) == pytest.approx(expected, abs=0.15)


def test_ambiguity_tells_names_from_sentiment():
    def said(*names):
        return [("soup", Annotation("full", (Span(0, 4, make_label(n)),))) for n in names * 100]

    assert ambiguity(said("FOOD")) < 0.03
    assert ambiguity(said("good", "bad")) == pytest.approx(0.5, abs=0.02)


def test_single_guesses_in_a_large_pool_get_the_textbook_interval():
    checked = [Checked([(0.9, at < 90)], 1) for at in range(100)]
    found = Audit(checked, 10**9).precision()
    assert (found.value, found.low, found.high) == pytest.approx((0.9, 0.8238, 0.9510), abs=1e-4)


@pytest.mark.parametrize(("sentences", "bad_sentences"), [(400, 0.0), (4000, 0.05)])
def test_the_bound_holds_as_often_as_it_claims_and_keeps_something(sentences, bad_sentences):
    rng = np.random.default_rng(0)
    pools = (made_up(rng, sentences, bad_sentences=bad_sentences) for _ in range(80))
    trials = [trial(rng, pool, 150, 0.85) for pool in pools]
    assert np.mean([each.holds for each in trials]) >= 0.95
    assert np.mean([each.covers for each in trials]) >= 0.93
    assert np.mean([each.kept for each in trials]) > 0.3


def test_a_small_audit_keeps_nothing_and_its_outlook_comes_true():
    checked = [Checked([(0.99, True)], 1)] * 30
    small = Audit(checked, 10**6)
    assert small.threshold(0.95) == math.inf
    ahead = small.outlook(0.95, math.inf)
    assert Audit(checked[:1] * (30 + ahead.sentences), 10**6).threshold(0.95) == 0.99
    assert Audit([Checked([(0.6, at < 18)], 1) for at in range(30)], 10**6).outlook(0.95, 2) is None
