"""Forward-backward and Viterbi for the CPU, compiled by Numba, in double precision.

Inside a kernel, tags are numbered by their place in the :class:`Layout`'s order.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from partialab.crf.chain import IMPOSSIBLE, RULED_OUT, Mask, Places

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Scores = tuple[Floats, Floats, Floats]
Arrays = tuple[Places, Places, Places, Mask]
"""A :class:`Layout` as a plain tuple, which Numba accepts much faster."""

_F = TypeVar("_F", bound=Callable[..., Any])
_numba: Any = numba

# The scaled recursion multiplies a forward weight, a transition factor and an emission factor.
# While each stays above this bound the product cannot underflow a double, so no path is lost.
_TINY = 1e-100


def compiled(function: _F) -> _F:
    """Compile on first use. The result is cached beside the source, or in the user's cache."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(_F, _numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is nowhere to write a cache
        return cast(_F, _numba.njit(**options)(function))


def _helper(function: _F, **options: Any) -> _F:
    """Make a function callable from the compiled ones. It is cached as part of them."""
    return cast(_F, _numba.extending.register_jitable(error_model="numpy", **options)(function))


def _vectorised(function: _F) -> _F:
    """A helper whose sums may be reordered, which lets the compiler use SIMD instructions."""
    return _helper(function, fastmath={"reassoc", "contract"})


@_helper
def _moves(transitions: Floats, order: Places, steps: Places) -> Floats:
    """The ``[K, K]`` transition scores by place."""
    moves = np.full((len(order), len(order)), IMPOSSIBLE)
    for step in range(len(steps)):
        i, j = steps[step, 0], steps[step, 1]
        score = transitions[order[i], order[j]]
        moves[i, j] = IMPOSSIBLE if score < IMPOSSIBLE else score
    return moves


@_helper
def _gather(
    emissions: Floats,
    allowed: Mask,
    restricted: bool,
    starts: Floats,
    ends: Floats,
    order: Places,
    edges: Mask,
    scores: Floats,
) -> None:
    """Fill ``scores`` with a sentence's ``[n, K]`` emissions, plus the starts and ends."""
    last = len(emissions) - 1
    for t in range(last + 1):
        for j in range(len(order)):
            scores[t, j] = emissions[t, order[j]]
        if restricted:
            for j in range(len(order)):
                scores[t, j] = scores[t, j] if allowed[t, order[j]] else IMPOSSIBLE
    for j in range(len(order)):
        scores[0, j] += starts[order[j]] if edges[0, j] else IMPOSSIBLE
        scores[last, j] += ends[order[j]] if edges[1, j] else IMPOSSIBLE


@_helper
def _exponentiate(scores: Floats, factors: Floats) -> float:
    """Fill the flat ``factors`` with ``exp(scores - top)``, where ``top`` is the highest score.

    Returns ``top``, or NaN if a factor is tiny or is itself NaN.
    """
    top, usable = IMPOSSIBLE, True
    for score in scores:
        top = score if score > top else top
    for at, score in enumerate(scores):
        factors[at] = 0.0 if score <= RULED_OUT else math.exp(score - top)
        usable &= score <= RULED_OUT or factors[at] >= _TINY
    return top if usable else math.nan


@_vectorised
def _forward(length: int, factors: Floats, steps: Floats, ranges: Places, alpha: Floats) -> float:
    """The forward pass in probabilities that are rescaled at every token (Rabiner 1989).

    The ``factors`` are rescaled with them. Returns the log partition, or NaN if a weight is tiny.
    """
    size, log_z, tiny = len(steps), 0.0, False
    for t in range(length):
        for j in range(size):
            alpha[t, j] = 0.0 if t else 1.0
        for i in range(size if t else 0):
            before = alpha[t - 1, i]
            if before > 0.0:
                for j in range(ranges[i, 0], ranges[i, 1]):
                    alpha[t, j] += before * steps[i, j]
        weight = 0.0
        for j in range(size):
            # A tag that nothing leads to must not feed the backward pass, where it could overflow.
            factors[t, j] *= alpha[t, j] > 0.0
            alpha[t, j] *= factors[t, j]
            weight += alpha[t, j]
        if weight == 0.0:
            return math.nan if tiny else IMPOSSIBLE
        scale = 1.0 / weight
        for j in range(size):
            alpha[t, j] *= scale
            factors[t, j] *= scale
            tiny |= (alpha[t, j] > 0.0) & (alpha[t, j] < _TINY)
        log_z += math.log(weight)
    return math.nan if tiny else log_z


@_vectorised
def _backward(
    length: int, factors: Floats, steps: Floats, ranges: Places, alpha: Floats, pairs: Floats
) -> None:
    """Turn ``alpha`` into the marginals, and add the expected transition counts to ``pairs``."""
    for t in range(length - 2, -1, -1):
        # The row of `factors` after this one has become factor x beta.
        for i in range(len(ranges)):
            weight, beta = alpha[t, i], 0.0
            if weight > 0.0:
                for j in range(ranges[i, 0], ranges[i, 1]):
                    ahead = steps[i, j] * factors[t + 1, j]
                    beta += ahead
                    pairs[i, j] += weight * ahead
            alpha[t, i] = weight * beta
            factors[t, i] *= beta


@_helper
def _logarithmic(
    length: int, scores: Floats, moves: Floats, marginals: Floats, pairs: Floats
) -> float:
    """Forward-backward in log space: slower than in probabilities, and right for any scores.

    Read from its end, a path is a Markov chain whose step is P(previous tag | tag). The marginals
    flow backwards through it, and ``pairs`` gains the transition counts.
    """
    size, log_z = len(moves), 0.0
    # log sum_i exp(alpha[t - 1, i] + moves[i, j]) is peaks[t, j] + log(sums[t, j]).
    alpha, peaks = np.empty((length, size)), np.zeros((length, size))
    sums = np.full((length, size), 1.0)
    for t in range(length):
        for j in range(size if t else 0):
            peaks[t, j], sums[t, j] = -math.inf, 0.0
            for i in range(size):
                peaks[t, j] = max(peaks[t, j], alpha[t - 1, i] + moves[i, j])
            for i in range(size):
                sums[t, j] += math.exp(alpha[t - 1, i] + moves[i, j] - peaks[t, j])
        top = IMPOSSIBLE
        for j in range(size):
            alpha[t, j] = scores[t, j] + peaks[t, j] + math.log(sums[t, j])
            if math.isnan(alpha[t, j]):
                return math.nan
            top = max(top, alpha[t, j])
        if top <= RULED_OUT:
            return IMPOSSIBLE
        log_z += top
        for j in range(size):
            alpha[t, j] = max(alpha[t, j] - top, IMPOSSIBLE)

    weight = 0.0
    for j in range(size):
        weight += math.exp(alpha[length - 1, j])
    for j in range(size):
        marginals[length - 1, j] = math.exp(alpha[length - 1, j]) / weight
    for t in range(length - 1, 0, -1):
        for i in range(size):
            marginals[t - 1, i] = 0.0
            for j in range(size):
                step = math.exp(alpha[t - 1, i] + moves[i, j] - peaks[t, j]) / sums[t, j]
                pairs[i, j] += step * marginals[t, j]
                marginals[t - 1, i] += step * marginals[t, j]
    return log_z + math.log(weight)


@compiled
def forward_backward(
    emissions: Floats,
    allowed: Mask,
    lengths: Integers,
    parameters: Scores,
    layout: Arrays,
    relative: bool,
    marginals: Floats,
    counts: Floats,
    entropies: Floats,
) -> Floats:
    """Return the ``[B]`` log partitions of the ``allowed`` paths, or of all if it is empty.

    Unless they have no rows, the zeroed ``marginals`` ``[B, N, K]`` are filled, and with them
    ``counts`` ``[B, legal transitions]`` or ``entropies`` ``[B]``. With ``relative``, the log
    partition, marginals and counts of all paths are subtracted.
    """
    transitions, starts, ends = parameters
    order, ranges, legal, edges = layout
    size, longest = len(order), emissions.shape[1]
    moves, steps = _moves(transitions, order, legal), np.empty((size, size))
    top_move = _exponentiate(moves.reshape(-1), steps.reshape(-1))
    scores, factors = np.empty((longest, size)), np.empty((longest, size))
    found, pairs = np.empty((longest, size)), np.zeros((size, size))
    kept, kept_pairs = np.empty((longest if relative else 0, size)), np.zeros((size, size))
    values = np.empty(len(lengths))
    for b in range(len(lengths)):
        length = lengths[b]
        for turn in range(1 + relative):
            restricted = allowed.size > 0 and turn == 0
            mask = allowed[b if restricted else 0]
            _gather(emissions[b, :length], mask, restricted, starts, ends, order, edges, scores)
            if relative:
                found, kept, pairs, kept_pairs = kept, found, kept_pairs, pairs
            for i in range(size):
                for j in range(ranges[i, 0], ranges[i, 1]):
                    pairs[i, j] = 0.0
            log_z = top_move * (length - 1)
            for t in range(length):
                log_z += _exponentiate(scores[t], factors[t])
            log_z += _forward(length, factors, steps, ranges, found)
            if math.isnan(log_z):
                log_z = _logarithmic(length, scores, moves, found, pairs)
            elif len(marginals) and log_z > RULED_OUT:
                _backward(length, factors, steps, ranges, found, pairs)
            values[b] = values[b] - log_z if turn else log_z
            if log_z <= RULED_OUT:
                values[b] = IMPOSSIBLE
                break
        if not len(marginals) or values[b] <= RULED_OUT:
            continue
        # A NaN score must make the gradient NaN too, because loss scaling relies on that.
        nan_or_zero = values[b] * 0.0
        for t in range(length):
            for j in range(size):
                chance = kept[t, j] - found[t, j] if relative else found[t, j]
                marginals[b, t, order[j]] = chance + nan_or_zero
        for step in range(len(legal) if len(counts) else 0):
            i, j = legal[step, 0], legal[step, 1]
            counts[b, step] = kept_pairs[i, j] - pairs[i, j] if relative else pairs[i, j]
        if len(entropies):
            entropy = values[b] - _expected(length, found, scores) - _expected(size, pairs, moves)
            entropies[b] = 0.0 if entropy < 0.0 else entropy
    return values


@_vectorised
def _expected(rows: int, counts: Floats, scores: Floats) -> float:
    """The expected score, from the first ``rows`` of expected counts."""
    total = 0.0
    for i in range(rows):
        for j in range(scores.shape[1]):
            total += 0.0 if scores[i, j] <= RULED_OUT else counts[i, j] * scores[i, j]
    return total


@compiled
def gradients(
    weights: Floats,
    marginals: Floats,
    counts: Floats,
    lengths: Integers,
    layout: Arrays,
    results: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """Add each sentence's weighted expected counts to the zeroed gradients of the four scores."""
    order, _, legal, edges = layout
    emissions, transitions, starts, ends = results
    summed = np.zeros(len(legal))
    for b in range(len(lengths)):
        weight = weights[b]
        for t in range(lengths[b]):
            for tag in range(len(order)):
                emissions[b, t, tag] = weight * marginals[b, t, tag]
        for step in range(len(legal)):
            summed[step] += weight * counts[b, step]
        for j in range(len(order)):
            tag = order[j]
            starts[tag] += emissions[b, 0, tag] if edges[0, j] else 0.0
            ends[tag] += emissions[b, lengths[b] - 1, tag] if edges[1, j] else 0.0
    for step in range(len(legal)):
        transitions[order[legal[step, 0]], order[legal[step, 1]]] = summed[step]


@compiled
def viterbi(
    emissions: Floats,
    allowed: Mask,
    lengths: Integers,
    parameters: Scores,
    layout: Arrays,
    paths: Integers,
) -> Floats:
    """Return the ``[B]`` best scores, and fill their ``[B, N]`` paths up to each sentence's end."""
    transitions, starts, ends = parameters
    order, ranges, legal, edges = layout
    size, moves = len(order), _moves(transitions, order, legal)
    scores, best = np.empty((emissions.shape[1], size)), np.empty(size)
    totals = np.empty(len(lengths))
    for b in range(len(lengths)):
        length, restricted = lengths[b], allowed.size > 0
        mask = allowed[b if restricted else 0]
        _gather(emissions[b, :length], mask, restricted, starts, ends, order, edges, scores)
        for t in range(1, length):
            best[:] = IMPOSSIBLE
            for i in range(size):
                before = scores[t - 1, i]
                for j in range(ranges[i, 0], ranges[i, 1]):
                    best[j] = max(best[j], before + moves[i, j])
            for j in range(size):
                scores[t, j] += best[j]
        tag = 0
        for j in range(size):
            tag = j if scores[length - 1, j] > scores[length - 1, tag] else tag
        totals[b] = scores[length - 1, tag]
        paths[b, length - 1] = order[tag]
        # Finding each predecessor again on the way back keeps the loop above free of indices.
        for t in range(length - 2, -1, -1):
            top, after = -math.inf, tag
            for i in range(size):
                score = scores[t, i] + moves[i, after]
                tag = i if score > top else tag
                top = score if score > top else top
            paths[b, t] = order[tag]
    return totals
