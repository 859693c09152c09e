"""Saving: how many times less a policy spends than ``random`` to reach the same F1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
How = Literal["interpolated", "first round", "extrapolated"]


@dataclass(frozen=True)
class Level:
    """One F1 that ``random`` reaches, and the budget at which it and a policy first reach it."""

    f1: float
    baseline: float
    budget: float
    how: How

    @property
    def ratio(self) -> float:
        """A level that the policy never reached counts as at most 1."""
        ratio = self.baseline / self.budget
        return min(ratio, 1.0) if self.how == "extrapolated" else ratio


def reached_at(budgets: Floats, scores: Floats, level: float) -> tuple[float, How]:
    """The budget at which the running maximum of ``scores`` first comes to ``level``."""
    best = np.maximum.accumulate(scores)
    if best[0] >= level:
        return float(budgets[0]), "first round"
    if best[-1] >= level:
        after = int(np.argmax(best >= level))
        pair = slice(after - 1, after + 1)
        return float(np.interp(level, best[pair], budgets[pair])), "interpolated"
    # The last two rounds alone can be flat, so the slope is that of the later half of the curve.
    half = slice((len(best) - 1) // 2, None)
    slope = np.polyfit(np.log(budgets[half]), best[half], 1)[0]
    stretch = min((level - best[-1]) / max(slope, 1e-9), math.log(10))
    return float(budgets[-1] * math.exp(stretch)), "extrapolated"


def levels(
    budgets: Sequence[float], baseline: Floats, policy: Floats, marks: Sequence[float]
) -> list[Level]:
    """Compare two ``[seeds, rounds]`` tables of F1 at the F1 that the first has at ``marks``."""
    ends = np.asarray(budgets, dtype=float)
    base, other = baseline.mean(axis=0), policy.mean(axis=0)
    found = []
    for mark in marks:
        level = float(np.interp(mark, ends, np.maximum.accumulate(base)))
        found.append(
            Level(level, reached_at(ends, base, level)[0], *reached_at(ends, other, level))
        )
    return found


def saving(found: Sequence[Level]) -> float:
    """The geometric mean of the levels' ratios."""
    return math.exp(sum(math.log(level.ratio) for level in found) / len(found))


def saving_interval(
    budgets: Sequence[float], baseline: Floats, policy: Floats, marks: Sequence[float]
) -> tuple[float, float] | None:
    """A 95% interval from a jackknife over seeds, in log space. None for a single seed."""
    seeds = len(baseline)
    if seeds < 2:
        return None
    without = [
        math.log(saving(levels(budgets, np.delete(baseline, i, 0), np.delete(policy, i, 0), marks)))
        for i in range(seeds)
    ]
    margin = t_quantile(seeds) * math.sqrt((seeds - 1) * float(np.var(without)))
    centre = saving(levels(budgets, baseline, policy, marks))
    return centre * math.exp(-margin), centre * math.exp(margin)


def t_quantile(samples: int) -> float:
    """Student's two-sided 95% factor for the mean of ``samples`` values."""
    table = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
    return table[samples - 2] if samples - 2 < len(table) else 1.96 + 2.7 / (samples - 1)


def margin_of_mean(table: Floats) -> Floats:
    """Half the width of a 95% interval for the mean over the first axis. Zero for one row."""
    if len(table) < 2:
        return np.zeros(table.shape[1:])
    margin: Floats = t_quantile(len(table)) * table.std(axis=0, ddof=1) / math.sqrt(len(table))
    return margin
