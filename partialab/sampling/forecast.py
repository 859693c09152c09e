"""The F1 that more annotator time is expected to reach, from the learning curve so far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The exponent that is assumed while the curve is too short or too noisy to show its own, and the
# weight of that prior, as a spread of squared log costs.
_USUAL_EXPONENT = 0.12
_PRIOR_WEIGHT = 1.0
# Curves flatten: the next doubling buys less than the power law through the earlier ones says.
_DAMPING = 0.8


@dataclass(frozen=True)
class Forecast:
    """A power law, ``1 - F1 = error x (cost / now) ** -exponent``, through the last point."""

    now: float
    error: float
    exponent: float

    def f1(self, cost: float) -> float:
        """The F1 expected once ``cost`` seconds have been spent in all."""
        return 1 - self.error * float((cost / self.now) ** -self.exponent)

    def gain(self, more: float) -> float:
        """The F1 that ``more`` seconds are expected to add."""
        return self.f1(self.now + more) - self.f1(self.now)


def forecast(costs: Sequence[float], scores: Sequence[float]) -> Forecast:
    """Fit the points of a learning curve, in order of rising cost. Later ones weigh more."""
    x = np.log(np.asarray(costs) / costs[-1])
    y = np.log(np.maximum(1 - np.asarray(scores), 1e-3))
    weights = np.exp(x / 2)
    dx, dy = x - np.average(x, weights=weights), y - np.average(y, weights=weights)
    slope = -(weights * dx * dy).sum() + _PRIOR_WEIGHT * _USUAL_EXPONENT
    slope /= (weights * dx * dx).sum() + _PRIOR_WEIGHT
    return Forecast(costs[-1], 1 - scores[-1], _DAMPING * max(float(slope), 0.0))
