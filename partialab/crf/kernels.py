"""Compiled forward-backward and Viterbi. Inside a kernel, tags are in the layout's order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from partialab.crf.chain import IMPOSSIBLE

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Bounds = NDArray[np.uint64]
_F = TypeVar("_F", bound=Callable[..., Any])

_RULED_OUT = IMPOSSIBLE / 2

# The scaled recursion multiplies a forward weight, a transition factor and an emission factor.
# While each stays above this bound the product cannot underflow a double, so no path is lost.
_TINY = 1e-100


def _compiled(function: _F) -> _F:
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    jit: Any = numba.njit
    try:
        return cast(_F, jit(cache=True, **options)(function))
    except RuntimeError:  # there is nowhere to write a cache
        return cast(_F, jit(**options)(function))


@_compiled
def _ordered(scores: Floats, order: Integers) -> Floats:
    """A copy of ``[rows, K]`` scores in double precision, with the columns in ``order``."""
    result = np.empty((scores.shape[0], len(order)))
    for row in range(scores.shape[0]):
        for column in range(len(order)):
            result[row, column] = scores[row, order[column]]
    return result


@_compiled
def _exponentiate(scores: Floats, factors: Floats) -> tuple[float, bool]:
    """Fill ``factors`` with ``exp(scores - top)``. Gives ``top``, and whether none is tiny."""
    top = scores.max()
    safe = True
    for index in range(len(scores)):
        factors[index] = 0.0
        if scores[index] > _RULED_OUT:
            factors[index] = np.exp(scores[index] - top)
            safe &= factors[index] >= _TINY
    return top, safe


@_compiled
def _scaled(
    scores: Floats, steps: Floats, low: Bounds, high: Bounds, alpha: Floats, pairs: Floats
) -> float:
    """Forward-backward in probabilities rescaled at every token (Rabiner 1989).

    ``alpha`` ``[n, K]`` arrives as zeros and leaves as the marginals. ``pairs``, if it has rows,
    gains the expected transition counts divided by ``steps``. Gives NaN, before it touches
    ``pairs``, if the scores are too far apart for this method.
    """
    length, size = scores.shape
    factors = np.empty((length, size))
    log_z = 0.0
    for t in range(length):
        top, safe = _exponentiate(scores[t], factors[t])
        if not safe:
            return np.nan
        now = alpha[t]
        if t == 0:
            now[:] = 1.0
        else:
            for i in range(size):
                weight = alpha[t - 1, i]
                if weight > 0.0:
                    for j in range(low[i], high[i]):
                        now[j] += weight * steps[i, j]
        total = 0.0
        for j in range(size):
            total += now[j] * factors[t, j]
        if total == 0.0:
            return IMPOSSIBLE
        scale = 1.0 / total
        for j in range(size):
            # A tag that nothing leads to must not feed the backward pass, where it could overflow.
            factors[t, j] = factors[t, j] * scale if now[j] > 0.0 else 0.0
            now[j] *= factors[t, j]
            if 0.0 < now[j] < _TINY:
                return np.nan
        log_z += top + np.log(total)

    beta = np.ones(size)
    ahead = np.empty(size)
    for t in range(length - 2, -1, -1):
        for j in range(size):
            ahead[j] = factors[t + 1, j] * beta[j]
        for i in range(size):
            weight = alpha[t, i]
            total = 0.0
            if weight > 0.0:
                for j in range(low[i], high[i]):
                    total += steps[i, j] * ahead[j]
                if len(pairs):
                    for j in range(low[i], high[i]):
                        pairs[i, j] += weight * ahead[j]
            beta[i] = total
            alpha[t, i] = weight * total
    return log_z


@_compiled
def _log_sum(first: Floats, second: Floats) -> float:
    """``log(sum(exp(first + second)))``."""
    top = IMPOSSIBLE
    for index in range(len(first)):
        top = max(top, first[index] + second[index])
    if top <= _RULED_OUT:
        return IMPOSSIBLE
    total = 0.0
    for index in range(len(first)):
        total += np.exp(first[index] + second[index] - top)
    return float(top + np.log(total))


@_compiled
def _logarithmic(scores: Floats, moves: Floats, marginals: Floats, pairs: Floats) -> float:
    """Forward-backward in log space: slower than :func:`_scaled`, and right for any scores."""
    length, size = scores.shape
    arrivals = moves.T.copy()
    alpha = scores.copy()
    for t in range(1, length):
        for j in range(size):
            alpha[t, j] += _log_sum(alpha[t - 1], arrivals[j])
    beta = np.zeros(size)
    log_z = _log_sum(alpha[length - 1], beta)
    if log_z <= _RULED_OUT:
        return IMPOSSIBLE
    ahead = np.empty(size)
    for t in range(length - 1, -1, -1):
        for j in range(size):
            marginals[t, j] = np.exp(alpha[t, j] + beta[j] - log_z)
            ahead[j] = scores[t, j] + beta[j]
        for i in range(size if t else 0):
            beta[i] = _log_sum(moves[i], ahead)
            for j in range(len(pairs)):
                pairs[i, j] += np.exp(alpha[t - 1, i] + moves[i, j] + ahead[j] - log_z)
    return log_z


@_compiled
def forward_backward(
    emissions: Floats,
    transitions: Floats,
    lengths: Integers,
    order: Integers,
    low: Bounds,
    high: Bounds,
    marginals: Floats,
    counts: Floats,
) -> Floats:
    """Give ``[B]`` log partitions, and fill the zeroed ``marginals`` ``[B, N, K]``.

    ``counts`` is zeroed ``[B, K, K]`` for the expected transition counts, or has no rows.
    """
    size = len(order)
    moves = _ordered(transitions[order], order)
    steps = np.empty((size, size))
    top, steps_safe = _exponentiate(moves.ravel(), steps.ravel())
    pairs = np.zeros((size if len(counts) else 0, size))
    log_z = np.empty(len(lengths))
    for b in range(len(lengths)):
        scores = _ordered(emissions[b, : lengths[b]], order)
        found = np.zeros(scores.shape)
        value = _scaled(scores, steps, low, high, found, pairs) if steps_safe else np.nan
        scaled = not np.isnan(value)
        if scaled:
            log_z[b] = value + top * (lengths[b] - 1)
        else:
            log_z[b] = _logarithmic(scores, moves, found, pairs)
        for t in range(lengths[b]):
            for j in range(size):
                marginals[b, t, order[j]] = found[t, j]
        for i in range(len(pairs)):
            for j in range(low[i], high[i]):
                counts[b, order[i], order[j]] = pairs[i, j] * (steps[i, j] if scaled else 1.0)
                pairs[i, j] = 0.0
    return log_z


@_compiled
def viterbi(
    emissions: Floats,
    transitions: Floats,
    lengths: Integers,
    order: Integers,
    low: Bounds,
    high: Bounds,
) -> tuple[Floats, Integers]:
    """Give the ``[B]`` best scores and their ``[B, N]`` paths."""
    size = len(order)
    moves = _ordered(transitions[order], order)
    paths = np.full((len(lengths), emissions.shape[1]), -1)
    totals = np.empty(len(lengths))
    best = np.empty(size)
    for b in range(len(lengths)):
        scores = _ordered(emissions[b, : lengths[b]], order)
        for t in range(1, lengths[b]):
            best[:] = IMPOSSIBLE
            for i in range(size):
                score = scores[t - 1, i]
                if score > _RULED_OUT:
                    for j in range(low[i], high[i]):
                        candidate = score + moves[i, j]
                        best[j] = candidate if candidate > best[j] else best[j]
            for j in range(size):
                scores[t, j] += best[j]
        # Finding each predecessor again on the way back keeps the inner loop above free of indices.
        tag = scores[lengths[b] - 1].argmax()
        totals[b] = scores[lengths[b] - 1, tag]
        paths[b, lengths[b] - 1] = order[tag]
        for t in range(lengths[b] - 2, -1, -1):
            for i in range(size):
                best[i] = scores[t, i] + moves[i, tag]
            tag = best.argmax()
            paths[b, t] = order[tag]
    return totals, paths
