import numpy as np
import pytest

from partialab.simulation.runs import round_budgets
from partialab.simulation.savings import levels, reached_at, saving, saving_interval

BUDGETS = np.array(round_budgets(30, 100))
MARKS = [10, 20, 30]
RANDOM = np.array([0.3 + BUDGETS / 100] * 3)


def test_rounds_end_at_fixed_shares_and_at_the_budget():
    assert BUDGETS.tolist() == pytest.approx([2, 3.5, 5, 7.5, 10, 14, 20, 30])
    assert round_budgets(12, 100) == pytest.approx((2, 3.5, 5, 7.5, 10, 12))
    assert round_budgets(2, 100) == (0.5, 1, 1.5, 2)


def test_rounds_of_a_time_are_shares_of_it_and_not_too_short():
    assert round_budgets(7200) == pytest.approx((450, 900, 1800, 3240, 5040, 7200))
    assert round_budgets(600) == pytest.approx((75, 150, 270, 420, 600))
    assert round_budgets(40) == pytest.approx((10, 18, 28, 40))


@pytest.mark.parametrize("speed", [1, 2, 3.3])
def test_a_curve_that_is_some_times_faster_saves_that_much(speed):
    faster = np.array([0.3 + speed * BUDGETS / 100] * 3)
    assert saving(levels(BUDGETS, RANDOM, faster, MARKS)) == pytest.approx(speed)


def test_a_level_reached_in_the_first_round_counts_as_that_round():
    found = levels(BUDGETS, RANDOM, np.full((3, 8), 0.9), MARKS)
    assert [level.ratio for level in found] == pytest.approx([5, 10, 15])


def test_a_dip_does_not_undo_a_level():
    assert reached_at(BUDGETS[:4], np.array([0.2, 0.4, 0.3, 0.6]), 0.5) == (6.25, "interpolated")


def test_a_level_never_reached_is_marked_and_saves_nothing():
    plateau = np.array([[0.1, 0.2, 0.3, 0.4, 0.5, 0.5, 0.5, 0.5]])
    *_, last = levels(BUDGETS, plateau, np.array([0.499 + 0.05 * np.log(BUDGETS / 30)]), MARKS)
    assert (last.how, last.baseline) == ("extrapolated", 10)
    assert last.budget == pytest.approx(30 * np.exp(0.001 / 0.05))
    assert last.ratio < 1


def test_the_interval_grows_with_the_spread_of_the_seeds():
    def interval(speeds):
        curves = 0.3 + np.outer(speeds, BUDGETS) / 100
        return saving_interval(BUDGETS, RANDOM[: len(speeds)], curves, MARKS)

    (a, b), (c, d) = interval([1.9, 2, 2.1]), interval([1.5, 2, 2.5])
    assert c < a < 2 < b < d
    assert interval([2]) is None
