"""How good guessed spans are, judged from a random sample of the sentences that have them.

The bounds are Clopper-Pearson's, for an effective number of spans. That is
fewer than the real one, because mistakes come together in sentences, and because the guesses that
were not audited are themselves a sample.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TAIL = 0.025
# A few mistakes cannot show how much they cluster, so at least this correlation is assumed.
_LEAST_CORRELATION = 0.1
_FURTHER_SENTENCES = (25, 50, 100, 150, 200, 300, 500, 750, 1000, 1500, 2000)
_WORTHWHILE_SHARE = 0.1
# In a forecast, the scores count for as much as this many audited spans.
_TRUST_IN_SCORES = 20

_Counts = NDArray[np.float64]


class Checked(NamedTuple):
    """An audited sentence: each guess's score and whether it is right, and how many were due."""

    guesses: Sequence[tuple[float, bool]]
    gold: int


@dataclass(frozen=True)
class Estimate:
    """A share with its 95% interval."""

    value: float
    low: float
    high: float


class Outlook(NamedTuple):
    """How many more ``sentences`` to audit, and the ``share`` of guesses likely to be kept."""

    sentences: int
    share: float


class Audit:
    """The ``checked`` sentences, drawn at random from themselves and ``rest`` others."""

    def __init__(self, checked: Sequence[Checked], rest: int) -> None:
        rows = [(at, *guess) for at, each in enumerate(checked) for guess in each.guesses]
        table = np.array(rows, dtype=float).reshape(-1, 3)
        self._owner, self._scores, self._right = table[:, 0].astype(int), table[:, 1], table[:, 2]
        self._gold = np.array([each.gold for each in checked], dtype=float)
        self.sentences, self.rest = len(checked), rest

    def precision(self, threshold: float = 0) -> Estimate | None:
        """Of the guesses that score ``threshold`` or more. None if the sample has no such guess."""
        return self._estimate(self._sums(self._right, threshold), self._sums(1, threshold))

    def recall(self, threshold: float = 0) -> Estimate | None:
        """The share of the spans that people had not marked which those guesses find."""
        return self._estimate(self._sums(self._right, threshold), self._gold)

    def threshold(self, precision: float) -> float:
        """The lowest score from which guesses are this precise with 95% confidence, or infinity.

        Thresholds are tested downwards until one fails, from two starts
        that share the 5%. The starts depend on the scores alone, so choosing them costs nothing.
        """
        levels = np.unique(self._scores)[::-1].tolist()
        if not levels:
            return math.inf
        hoped = [self._bound(level, self._scores[self._scores >= level].mean()) for level in levels]
        likeliest = int(np.argmax(hoped))
        # The scores may be too hopeful, or too modest.
        fewest = (at for at, level in enumerate(levels) if self._bound(level, 1) >= precision)
        first = next(fewest, likeliest)
        lowest = math.inf
        for start in (first, max(likeliest, min(2 * first, len(levels) - 1))):
            for level in levels[start:]:
                if not (found := self.precision(level)) or found.low < precision:
                    break
                lowest = min(lowest, level)
        return lowest

    def outlook(self, precision: float, threshold: float) -> Outlook | None:
        """The smallest further audit that should keep clearly more, if the rates so far hold."""
        now = float((self._scores >= threshold).mean()) if len(self._scores) else 1
        rates = {}
        for level in np.unique(self._scores).tolist():
            above = self._scores >= level
            hoped = _TRUST_IN_SCORES * self._scores[above].mean()
            rates[level] = (self._right[above].sum() + hoped) / (above.sum() + _TRUST_IN_SCORES)
        for more in _FURTHER_SENTENCES:
            fit = (k for k, rate in rates.items() if self._bound(k, rate, more) >= precision)
            share = float((self._scores >= next(fit, math.inf)).sum() / max(len(self._scores), 1))
            if more < self.rest and share >= now + _WORTHWHILE_SHARE:
                return Outlook(more, share)
        return None

    def _sums(self, values: _Counts | float, threshold: float) -> _Counts:
        """``[sentences]``: the total of ``values`` over each one's guesses that are kept."""
        weights = values * (self._scores >= threshold)
        return np.bincount(self._owner, weights, self.sentences).astype(float)

    def _estimate(self, hits: _Counts, trials: _Counts) -> Estimate | None:
        if not (total := trials.sum()):
            return None
        share = float(hits.sum() / total)
        spread = ((hits - share * trials) ** 2).sum() / max(total * share * (1 - share), 1e-9)
        size = self._effective(trials, float(spread))
        return Estimate(share, _lower(share, size), 1 - _lower(1 - share, size))

    def _bound(self, threshold: float, share: float, more: int = 0) -> float:
        """The lower bound if so large a ``share`` of the guesses above a threshold were right."""
        return _lower(float(share), self._effective(self._sums(1, threshold), 1, more))

    def _effective(self, trials: _Counts, design_effect: float, more: int = 0) -> float:
        total, sentences, rest = (
            float(trials.sum()),
            self.sentences + more,
            max(self.rest - more, 1),
        )
        size = total * sentences / self.sentences / max(design_effect, least_design_effect(trials))
        return size * rest / (rest + sentences)


def least_design_effect(trials: _Counts) -> float:
    """How many spans count as one at least, if they come in clusters of these sizes."""
    return 1 + _LEAST_CORRELATION * (float((trials**2).sum() / trials.sum()) - 1)


def _lower(share: float, size: float) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(share * size, (1 - share) * size + 1, _TAIL)) if share > 0 else 0.0
