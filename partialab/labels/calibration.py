"""Turning a network's confidence in a span into the probability that it is exactly right."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Label

_EDGE = 1e-4
# How far the slope (as a factor) and the intercept of one model usually are from those expected.
_SPREADS = np.array([0.2, 0.3])
_NEWTON_STEPS = 8


class Calibration(NamedTuple):
    """A straight line from the log odds of a confidence to those of being right."""

    slope: float
    intercept: float

    @classmethod
    def expected(cls, sentences: int, ambiguity: float) -> Self:
        """What holds for a fast model of so many labelled sentences, before any is tried.

        They were fitted on the development data of five corpora: see docs/quality.md.
        """
        size = math.log(min(max(sentences, 50), 5000) / 200)
        return cls(0.6 - 0.34 * ambiguity, -0.45 - 0.79 * ambiguity + 0.11 * size)

    def probability(self, confidence: float) -> float:
        """A span's score."""
        return round(1 / (1 + math.exp(-self.slope * log_odds(confidence) - self.intercept)), 4)

    def corrected(self, outcomes: Sequence[tuple[float, bool]]) -> Self:
        """The likeliest line, given this one's scores on unseen text and whether each was right."""
        odds = np.array([(log_odds(score), 1) for score, _ in outcomes]).reshape(-1, 2)
        right, prior = np.array([each for _, each in outcomes]), np.array([1.0, 0.0])
        line = prior.copy()
        for _ in range(_NEWTON_STEPS):
            chance = 1 / (1 + np.exp(-odds @ line))
            gradient = odds.T @ (chance - right) + (line - prior) / _SPREADS**2
            curvature = (odds.T * chance * (1 - chance)) @ odds + np.diag(_SPREADS**-2)
            line -= np.linalg.solve(curvature, gradient)
        # A slope of zero or less would lose the order of the spans.
        factor, shift = max(float(line[0]), 0.1), float(line[1])
        return type(self)(factor * self.slope, factor * self.intercept + shift)


def log_odds(probability: float) -> float:
    """It stays finite at 0 and 1."""
    bounded = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(bounded / (1 - bounded))


def ambiguity(labelled: Iterable[tuple[str, Annotation]]) -> float:
    """The chance that two spans with the same words have different types.

    It is near 0 for names and near a half for sentiment, where networks are more overconfident.
    """
    counts = defaultdict[str, Counter[Label]](Counter)
    for text, annotation in labelled:
        for span in annotation.spans:
            if span.label:
                counts[text[span.start : span.end].lower()][span.label] += 1
    repeated = [(own.total(), own.values()) for own in counts.values() if own.total() > 1]
    differing = sum(n * (total - n) / (total - 1) for total, each in repeated for n in each)
    return (differing + 2) / (sum(total for total, _ in repeated) + 10)


def calibration_error(outcomes: Sequence[tuple[float, bool]], bins: int = 10) -> float:
    """The gap between score and precision in bins of equal width, averaged over the spans."""
    gaps = np.zeros(bins)
    for score, right in outcomes:
        gaps[min(int(score * bins), bins - 1)] += score - right
    return float(np.abs(gaps).sum() / len(outcomes))
