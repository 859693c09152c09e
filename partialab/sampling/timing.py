"""Estimating what questions cost from how long their answers took."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from partialab.sampling.costs import Costs, Price
from partialab.sampling.question_types import Work

Floats = NDArray[np.float64]

# The preset counts as this many answers.
_PRIOR_ANSWERS = 8
_TYPICAL_WORK = (1.0, 20.0, 1.5, 1.5)
# An answer that took this many times what it should have was left open in a tab.
_IDLE = 5.0
# Errors beyond this share of the expected time count in proportion, not squared (Huber 1964).
_HUBER = 0.5
# Nobody reads and answers faster: shorter times are scripts, or a key held down.
_SHORTEST = 0.2


@dataclass(frozen=True)
class Timing:
    """An answer's kind and work, and its ``lead_time``: clock seconds with idle time, or None."""

    kind: str
    work: Work
    seconds: float | None

    @property
    def recorded(self) -> bool:
        """Whether there is a time at all."""
        return self.seconds is not None and _SHORTEST <= self.seconds < math.inf

    def usable(self, costs: Costs) -> bool:
        """Whether the time is recorded and not idle."""
        limit = _IDLE * costs.prices[self.kind].seconds(self.work)
        return self.recorded and (self.seconds or 0) <= limit

    def working_seconds(self, costs: Costs) -> float:
        """The recorded time where it is usable, else the time that the work should take."""
        expected = costs.prices[self.kind].seconds(self.work)
        return (self.seconds or expected) if self.usable(costs) else expected


def learn_costs(assumed: Costs, timings: Sequence[Timing]) -> Costs:
    """Move the assumed prices towards the timings. More timings move them further.

    First the team's overall pace scales every price, so that an untimed kind competes fairly
    with the timed ones. Then each kind's four coefficients are fitted, none below zero.
    """
    recorded = [timing for timing in timings if timing.recorded]
    if not recorded:
        return assumed
    prices = {}
    for kind, price in assumed.prices.items():
        own = [timing for timing in recorded if timing.kind == kind]
        others = [timing for timing in recorded if timing.kind != kind]
        pace = _pace(own, assumed, _pace(others, assumed, 1.0))
        prices[kind] = _fitted(price, pace, own)
    return replace(assumed, prices=prices)


def _pace(timings: Sequence[Timing], assumed: Costs, prior: float) -> float:
    """The median ratio of real to assumed time, shrunk towards ``prior``."""
    ratios = np.array([(t.seconds or 0) / assumed.prices[t.kind].seconds(t.work) for t in timings])
    if not len(ratios):
        return prior
    # The median of a few answers can itself be an idle tab, so their effect is limited.
    limit = math.log(2) + len(ratios) / _PRIOR_ANSWERS
    shift = float(np.clip(np.log(np.median(ratios) / prior), -limit, limit))
    return prior * math.exp(shift * len(ratios) / (len(ratios) + _PRIOR_ANSWERS))


def _fitted(price: Price, pace: float, timings: Sequence[Timing]) -> Price:
    prior = pace * np.array([price.open, price.per_token, price.mark, price.choose])
    weights = prior.copy()
    if timings:
        # [answers, 4] and [answers]
        work = np.array([(1.0, *timing.work) for timing in timings])
        seconds = np.array([timing.seconds for timing in timings])
        # Each coefficient is held to its prior to within a share of its own size.
        typical = np.array(_TYPICAL_WORK)
        shares = np.maximum(typical * prior / (typical @ prior), 0.1)
        pull = _PRIOR_ANSWERS / len(prior) * (typical / shares) ** 2
        for _ in range(10):
            expected = np.maximum(work @ weights, _SHORTEST)
            error = np.maximum(np.abs(seconds - expected), 1e-9)
            trust = np.minimum(1, _HUBER * expected / error) * (seconds <= _IDLE * expected)
            trust *= expected.mean() / expected  # long answers vary more
            gram = (work.T * trust) @ work + np.diag(pull)
            weights = _non_negative(gram, (work.T * trust) @ seconds + pull * prior, weights)
        # Times are skewed, so a robust fit lies under their mean, and a budget adds up means.
        expected = np.maximum(work @ weights, _SHORTEST)
        busy, cushion = seconds <= _IDLE * expected, _PRIOR_ANSWERS * expected.mean()
        weights *= (seconds[busy].sum() + cushion) / (expected[busy].sum() + cushion)
    opening, per_token, mark, choose = weights.tolist()
    return Price(max(opening, _SHORTEST), per_token, mark, choose, price.rate)


def _non_negative(gram: Floats, target: Floats, start: Floats) -> Floats:
    """Least squares over non-negative weights, by coordinate descent."""
    weights = start.copy()
    for _ in range(50):
        for i in range(len(weights)):
            weights[i] = max(0.0, weights[i] + (target[i] - gram[i] @ weights) / gram[i, i])
    return weights
