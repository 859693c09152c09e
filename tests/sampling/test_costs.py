import numpy as np
import pytest

from partialab.errors import PartialabError, UsageError
from partialab.labels.annotation import Annotation, Span
from partialab.sampling.costs import PRESETS, Price, Work, costs_named, parse_budget
from partialab.sampling.forecast import forecast
from partialab.sampling.question_types import question_type, work_done
from partialab.sampling.timing import Timing, learn_costs

DEFAULT = PRESETS["default"]


@pytest.mark.parametrize(
    ("preset", "kind", "seconds", "rate"),
    [
        ("default", "full", 4 + 5 + 2 * 2 + 4 * 2, 1),
        ("default", "segmentation", 4 + 5 + 2 * 2, 1),
        ("default", "type", 2.8 + 1.1 + 2 * 2, 1),
        ("default", "focus", 2.8 + 1.1 + 2 * 2 + 4 * 2, 1),
        ("default", "sentence", 2.8 + 1.1 + 3 * 2, 1),
        ("entities", "full", 2.5 + 1.1 + 2 * 2 + 4 * 1, 1),
        ("same-reading", "type", 4 + 5 + 2 * 2, 1),
        ("two-tier", "segmentation", 4 + 5 + 2 * 2, 0.25),
    ],
)
def test_the_presets_price_ten_tokens_with_two_spans_and_two_facets(preset, kind, seconds, rate):
    spans = (Span(0, 1, (("a", "x"), ("b", "y"))), Span(2, 3, (("a", "x"), ("b", "z"))))
    price = PRESETS[preset].prices[kind]
    assert price.seconds(work_done(kind, 10, 2, Annotation("full", spans))) == pytest.approx(
        seconds
    )
    assert price.rate == rate


def test_own_costs_change_a_preset_for_all_kinds_or_for_one():
    own = {"ours": {"base": "entities", "mark": 5, "type": {"open": 1, "rate": 0.5}}}
    prices = costs_named("ours", own).prices
    assert (prices["full"], prices["type"]) == (Price(2.5, 0.11, 5, 1), Price(1, 0.11, 5, 1, 0.5))


@pytest.mark.parametrize(
    "table", [{"open": -1}, {"opn": 1}, {"base": "x"}, {"full": 3}, {"rate": 0}, {"mark": "2"}, 4]
)
def test_wrong_own_costs_name_their_table(table):
    with pytest.raises(PartialabError, match=r"\[costs\.ours\]"):
        costs_named("ours", {"ours": table})


def test_budgets():
    budgets = ["90s", "30m", "1.5h", "1h30m", "2 min", 45, "30%"]
    assert [parse_budget(b, whole=1000) for b in budgets] == [90, 1800, 5400, 5400, 120, 45, 300]
    for wrong in ("20", "30%", "-5m", "0s", "soon", "", float("nan")):
        with pytest.raises(UsageError, match="90s"):
            parse_budget(wrong)


def timed(price, count, kind="full", seed=0):
    rng = np.random.default_rng(seed)
    works = [
        question_type(kind).work(rng.integers(4, 40), 1, spans=rng.integers(0, 4))
        for _ in range(count)
    ]
    return [Timing(kind, work, price.seconds(work) * rng.lognormal(0, 0.2)) for work in works]


def worst_error(price, truth):
    works = [Work(tokens, spans, spans) for tokens in (5, 35) for spans in (0, 3)]
    return max(abs(price.seconds(work) / truth.seconds(work) - 1) for work in works)


@pytest.mark.parametrize("truth", [Price(2, 0.1, 4, 4), Price(30, 3, 10, 10)])
def test_timings_are_learned_through_idle_tabs_nulls_and_zeros(truth):
    timings = timed(truth, 600)
    spoiled = [4000, None, 0, float("inf"), 900, -3] * 15
    timings += [Timing("full", t.work, bad) for t, bad in zip(timings, spoiled, strict=False)]
    learned = learn_costs(DEFAULT, timings)
    assert worst_error(learned.prices["full"], truth) < 0.25
    clean = sum(timing.seconds for timing in timings[:600] + timings[:90])
    assert sum(t.working_seconds(learned) for t in timings) == pytest.approx(clean, rel=0.03)


def test_thin_data_moves_a_price_only_a_little():
    preset, slow = DEFAULT.prices["full"], Price(12, 1.5, 6, 6)
    errors = [
        worst_error(learn_costs(DEFAULT, timed(slow, count)).prices["full"], preset)
        for count in (0, 2, 200)
    ]
    assert errors[0] == 0 < errors[1] < errors[2] * 2 / 3
    idle = learn_costs(DEFAULT, [Timing("full", Work(10, 1, 1), 50_000)])
    assert worst_error(idle.prices["full"], preset) < 0.15


def test_no_price_is_negative_even_if_longer_sentences_were_quicker():
    timings = [Timing("full", Work(tokens, 0, 0), 30 - tokens / 2) for tokens in range(5, 50)] * 9
    price = learn_costs(DEFAULT, timings).prices["full"]
    assert price.per_token == 0
    assert min(price.open, price.mark, price.choose) > 0


def test_an_untimed_kind_follows_the_pace_of_the_others():
    learned = learn_costs(DEFAULT, timed(Price(8, 1, 4, 4), 300))
    assert learned.prices["type"].open == pytest.approx(2 * 2.8, rel=0.1)


def test_a_forecast_follows_the_curve_and_never_falls():
    costs = [500, 1000, 2000, 4000, 8000]
    steep = forecast(costs, [1 - 0.9 * (cost / 500) ** -0.3 for cost in costs])
    flat = forecast(costs, [0.6] * 5)
    assert steep.f1(16000) == pytest.approx(1 - 0.9 * 32**-0.3, abs=0.04)
    assert 0 <= flat.gain(8000) < steep.gain(8000) / 2
    assert forecast(costs, [0.9, 0.8, 0.7, 0.6, 0.5]).gain(3600) == 0
