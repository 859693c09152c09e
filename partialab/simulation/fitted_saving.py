"""The fitted saving: the one shift in log cost that lays a policy's F1 on the baseline's curve."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partialab.simulation.savings import Floats, t_quantile

_Curve = Callable[[Floats], Floats]

_RESAMPLES = 500
_MIN_VARIANCE = 0.003**2  # seeds that agree by chance must not give a round all the weight
_MIN_RISE = 0.01  # of F1, over all rounds. A flatter curve gives a shift no meaning
_REACH = math.log(2)  # how far outside the baseline's budgets a policy's nearest round may land
_MAX_MARGIN = math.log(100)


@dataclass(frozen=True, eq=False)
class FittedSaving:
    """How many times less a policy spends than a baseline for the same F1, with a 95% interval."""

    shift: float
    """The logarithm of the saving."""
    resampled: Floats
    """The shift for each bootstrap resample. Fits with as many seeds use the same resamples."""
    seeds: int
    extrapolated: bool
    """The curves barely overlap, or the baseline's is flat, so no figure here can be trusted."""

    @property
    def value(self) -> float:
        return math.exp(self.shift)

    @property
    def low(self) -> float | None:
        """None for a single seed, as is ``high``."""
        return math.exp(self.shift - self._margin()) if self.seeds > 1 else None

    @property
    def high(self) -> float | None:
        return math.exp(self.shift + self._margin()) if self.seeds > 1 else None

    def _margin(self) -> float:
        # With few seeds, percentiles cover far too rarely: the bootstrap's variance is short by
        # (n - 1) / n, and is itself a noisy estimate, which Student's t allows for.
        error = float(self.resampled.std()) * math.sqrt(self.seeds / (self.seeds - 1))
        return min(t_quantile(self.seeds) * error, _MAX_MARGIN)

    def over(self, other: "FittedSaving") -> "FittedSaving":
        """This saving divided by another against the same baseline, paired by seed."""
        return _combine([self, other], [1, -1])

    def as_dict(self) -> dict[str, Any]:
        """The value and its interval."""
        return {"value": self.value, "low": self.low, "high": self.high}


def geometric_mean(savings: Sequence[FittedSaving]) -> FittedSaving:
    """The mean over corpora. Its interval shows the variation between seeds, not corpora."""
    return _combine(savings, [1 / len(savings)] * len(savings))


def _combine(savings: Sequence[FittedSaving], powers: Sequence[float]) -> FittedSaving:
    return FittedSaving(
        sum(power * each.shift for power, each in zip(powers, savings, strict=True)),
        np.dot(powers, [each.resampled for each in savings]),
        min(each.seeds for each in savings),
        any(each.extrapolated for each in savings),
    )


def resamples(seeds: int) -> NDArray[np.int64]:
    """The seeds that each bootstrap resample draws: ``[resamples, seeds]``, always the same."""
    return np.random.default_rng(seeds).integers(seeds, size=(_RESAMPLES, seeds))


def fitted_saving(
    budgets: ArrayLike,
    baseline: ArrayLike,
    policy: ArrayLike,
    *,
    baseline_budgets: ArrayLike | None = None,
) -> FittedSaving:
    """Compare two ``[seeds, rounds]`` tables of F1, whose rounds end at ``budgets``.

    Tables with as many seeds are paired row by row, and others are resampled independently.
    ``baseline_budgets`` is for a baseline with rounds of its own.
    """
    base, other = np.asarray(baseline, dtype=float), np.asarray(policy, dtype=float)
    costs = np.log(np.asarray(budgets, dtype=float))
    base_costs = costs if baseline_budgets is None else np.log(np.asarray(baseline_budgets, float))
    curve = _fit_curve(base_costs, _means(base), 1 / _variance(base))
    limits = base_costs[0] - costs[-1] - _REACH, base_costs[-1] - costs[0] + _REACH
    # The baseline's own shift is next to 0. Taking it away makes that exact.
    own = _fit_shift(curve, base_costs, base, limits)
    shifts = (_fit_shift(curve, costs, other, limits) - own).clip(*limits)

    landed = costs + shifts[0]
    overlap = np.mean((base_costs[0] <= landed) & (landed <= base_costs[-1]))
    rise = np.ptp(curve(base_costs)[0])
    extrapolated = bool(overlap < 0.3 or rise < _MIN_RISE)
    return FittedSaving(float(shifts[0]), shifts[1:], min(len(base), len(other)), extrapolated)


def _means(table: Floats) -> Floats:
    """``[1 + resamples, rounds]``: the mean over all seeds, and then over each resample."""
    return np.vstack([table.mean(axis=0), table[resamples(len(table))].mean(axis=1)])


def _variance(table: Floats) -> Floats:
    """Each round's variance between seeds, smoothed with that of its neighbours."""
    raw = table.var(axis=0, ddof=min(1, len(table) - 1))
    smooth = np.convolve(np.pad(raw, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    return np.asarray(smooth + _MIN_VARIANCE)


def _fit_curve(costs: Floats, scores: Floats, weights: Floats) -> _Curve:
    """Fit ``offset + scale * tanh(steepness * (log cost - middle))`` to each row of ``scores``.

    With its middle far to the left this is a power law with a ceiling, with a small steepness a
    straight line, and with its middle among the costs the S of a corpus on which nothing is learned
    at first. Far to the right it rises in step with the cost, as a pool's own labels do.
    The result maps ``[n]`` log costs to ``[rows, n]`` F1.
    """
    # Every shape on a grid is tried, since offset and scale then have a closed form.
    middles = np.linspace(costs[0] - 2, costs[-1] + 2, 45)
    steepness, middle = (a.reshape(-1, 1) for a in np.meshgrid(np.linspace(0.05, 1.5, 30), middles))
    weights = weights / weights.sum()
    shapes = np.tanh(steepness * (costs - middle))  # [shapes, rounds]
    centre = shapes @ weights
    spread = (shapes - centre[:, None]) ** 2 @ weights + 1e-30
    covariance = (scores * weights) @ (shapes - centre[:, None]).T  # [rows, shapes]
    # Among shapes that fit equally well, as on two or three rounds, the straightest wins.
    gain = np.maximum(covariance, 0) ** 2 / spread * (1 - 1e-4 * steepness.T)
    best = gain.argmax(axis=1)
    # Even flat or falling scores get a curve that rises, so that a higher F1 is always better.
    scale = np.maximum(covariance[np.arange(len(best)), best] / spread[best], 1e-3)[:, None]
    offset = (scores @ weights)[:, None] - scale * centre[best, None]
    return lambda at: offset + scale * np.tanh(steepness[best] * (at - middle[best]))


def _fit_shift(curve: _Curve, costs: Floats, table: Floats, limits: tuple[float, float]) -> Floats:
    """For each of the table's means, the shift with the least weighted squared error in F1."""
    tried, scores = np.linspace(*limits, 121), _means(table)
    squares = np.stack([(curve(costs + shift) - scores) ** 2 for shift in tried], axis=1)
    noise = _variance(table) / len(table)
    # The curve is uncertain too, most of all where it is extrapolated. A first fit tells where.
    first = tried[(squares[0] @ (1 / noise)).argmin()]
    errors = squares @ (1 / (noise + curve(costs + first).var(axis=0)))  # [rows, shifts]
    # The minimum of a parabola through the best shift and its neighbours.
    best = errors.argmin(axis=1).clip(1, len(tried) - 2)
    left, at, right = (errors[np.arange(len(best)), best + step] for step in (-1, 0, 1))
    steps = (left - right) / np.maximum(2 * (left - 2 * at + right), 1e-30)
    return np.asarray(tried[best] + steps.clip(-1, 1) * (tried[1] - tried[0]))
