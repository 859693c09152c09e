import numpy as np
import pytest

from partialab.simulation.fitted_saving import fitted_saving, geometric_mean
from partialab.simulation.runs import round_budgets

BUDGETS = np.array(round_budgets(7200))
SHAPES = {
    "power law": lambda cost: 0.8 - 0.35 * (cost / 450) ** -0.45,
    "line": lambda cost: 0.35 + 0.07 * np.log(cost / 450),
    "S": lambda cost: 0.5 / (1 + (cost / 2000) ** -1.6),
    "lopsided S": lambda cost: 0.55 * np.exp(-3 * (cost / 450) ** -0.7),
}
POWER = SHAPES["power law"]


def runs(generator, shape, saving, luck, budgets=BUDGETS):
    """F1 by seed and round. ``luck`` is what each seed does for every policy, in log cost."""
    own = 0.1 * generator.normal(size=luck.shape)
    noise = generator.normal(size=(len(luck), len(budgets)))
    noise += 0.5 * generator.normal(size=luck.shape)
    scores = shape(budgets * saving * np.exp(luck + own)) + 0.03 * (budgets / 450) ** -0.45 * noise
    return scores.clip(0, 1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("saving", [0.5, 1.3, 4])
def test_a_known_shift_is_found(shape, saving):
    curve = SHAPES[shape]
    found = fitted_saving(BUDGETS, [curve(BUDGETS)], [curve(saving * BUDGETS)])
    assert found.as_dict() == {"value": pytest.approx(saving, rel=0.04), "low": None, "high": None}
    assert not found.extrapolated


def test_labels_that_improve_in_step_with_the_cost_are_fitted_too():
    found = fitted_saving(BUDGETS, [0.7 + BUDGETS / 90000], [0.7 + 2 * BUDGETS / 90000])
    assert found.value == pytest.approx(2, rel=0.05)


def test_the_baseline_against_itself_saves_exactly_nothing():
    table = runs(np.random.default_rng(0), POWER, 1, np.zeros((3, 1)))
    assert fitted_saving(BUDGETS, table, table).as_dict() == {"value": 1, "low": 1, "high": 1}


@pytest.mark.parametrize(("seeds", "widest"), [(3, 1.7), (5, 1.35), (10, 1.2)])
def test_the_interval_covers_the_truth_about_95_times_in_100(seeds, widest):
    generator, savings, ratios, errors = np.random.default_rng(0), [], [], []
    for shape in [*SHAPES.values()] * 40:
        truth = generator.choice([0.8, 1.3, 2, 3])
        luck = 0.15 * generator.normal(size=(seeds, 1))
        base, policy, rival = (runs(generator, shape, each, luck) for each in (1, truth, 1.2))
        found = fitted_saving(BUDGETS, base, policy)
        ratio = found.over(fitted_saving(BUDGETS, base, rival))
        savings.append(found.low <= truth <= found.high)
        ratios.append(ratio.low <= truth / 1.2 <= ratio.high)
        errors.append((np.log(found.value / truth), found.high / found.value))
    assert 0.9 <= np.mean(savings) <= 0.99
    assert 0.9 <= np.mean(ratios) <= 0.99
    bias, width = np.median(errors, axis=0)
    assert abs(bias) < 0.03
    assert width < widest


def test_what_a_seed_does_for_both_policies_cancels():
    luck = np.exp([[-0.4], [0], [0.4]])
    found = fitted_saving(BUDGETS, POWER(luck * BUDGETS), POWER(2 * luck * BUDGETS))
    assert 1.9 < found.low < found.high < 2.1


def test_a_noisy_round_counts_for_little():
    policy = np.array([POWER(2 * BUDGETS)] * 3)
    policy[:, 0] += [-0.3, -0.1, 0.1]
    found = fitted_saving(BUDGETS, [POWER(BUDGETS)] * 3, policy)
    assert found.value == pytest.approx(2, rel=0.03)


def test_a_baseline_may_have_its_own_budgets_and_seeds():
    generator, long, short = np.random.default_rng(0), 450 * 2.0 ** np.arange(8), BUDGETS[[2, 5]]
    base = runs(generator, POWER, 1, np.zeros((10, 1)), long)
    policy = runs(generator, POWER, 5, np.zeros((3, 1)), short)
    found = fitted_saving(short, base, policy, baseline_budgets=long)
    assert found.low < 5 < found.high < 4 * found.low
    assert (found.seeds, found.extrapolated) == (3, False)


def test_the_mean_over_corpora_is_geometric_and_steadier_than_each():
    generator, luck = np.random.default_rng(0), np.zeros((10, 1))
    each = [
        fitted_saving(BUDGETS, runs(generator, POWER, 1, luck), runs(generator, POWER, true, luck))
        for true in (1, 1, 2, 4, 4)
    ]
    mean = geometric_mean(each)
    assert mean.low < 2 < mean.high
    assert mean.high / mean.low < min(found.high / found.low for found in each)


@pytest.mark.parametrize(
    ("baseline", "policy", "least", "most"),
    [
        (np.zeros(6), np.zeros(6), 1, 1),
        (np.zeros(6), np.full(6, 0.3), 2, 32),
        (POWER(BUDGETS)[::-1], POWER(BUDGETS), 0.03, 32),
        (POWER(BUDGETS), np.full(6, 0.95), 2, 32),
        (POWER(BUDGETS), np.zeros(6), 0.03, 0.5),
    ],
)
def test_curves_that_cannot_be_compared_are_bounded_and_flagged(baseline, policy, least, most):
    found = fitted_saving(BUDGETS, [baseline] * 2, [policy] * 2)
    assert least <= found.value <= most
    assert found.extrapolated
