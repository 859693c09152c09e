"""Compiled forward-backward and Viterbi, in double precision.

Inside a kernel, tags are in the layout's order, and a row of them is padded to whole blocks.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partialab.crf.chain import IMPOSSIBLE, RULED_OUT
from partialab.crf.layout import Mask, Places
from partialab.crf.simd import (
    LANES,
    any_between,
    compiled,
    exp,
    inner,
    larger,
    largest,
    load,
    spread,
    store,
    total,
    zero_up_to,
)

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Scores = tuple[Floats, Floats, Floats]
Arrays = tuple[Places, Places, Places, Places, Places, Mask]
"""A :class:`Layout` as a plain tuple, which numba takes in much faster."""


# The scaled recursion multiplies a forward weight, a transition factor and an emission factor.
# While each stays above this bound the product cannot underflow a double, so no path is lost.
_TINY = 1e-100


@inner
def _table(rows: int, size: int, value: float) -> Floats:
    """``rows`` of ``size`` places and their padding."""
    table = np.empty((rows, -(-size // LANES) * LANES))
    for row in range(rows):
        for block in range(0, size, LANES):
            store(table, row, block, spread(value))
    return table


@inner
def _moves(transitions: Floats, order: Places, steps: Places) -> Floats:
    """The transition scores by place."""
    moves = _table(len(order), len(order), IMPOSSIBLE)
    for step in range(len(steps)):
        i, j = steps[step, 0], steps[step, 1]
        score = transitions[order[i], order[j]]
        moves[i, j] = IMPOSSIBLE if score < IMPOSSIBLE else score
    return moves


@inner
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


@inner
def _settled(length: int, scores: Floats, marginals: Floats) -> bool:
    """Whether each token has one tag left, as under a full label. If so, fills ``marginals``."""
    for t in range(length):
        count = spread(0.0)
        for block in range(0, scores.shape[1], LANES):
            kept = zero_up_to(spread(RULED_OUT), load(scores, t, block), spread(1.0))
            store(marginals, t, block, kept)
            count += kept
        if total(count) != 1.0:
            return False
    return True


@inner
def _only_path(
    length: int, scores: Floats, moves: Floats, marginals: Floats, pairs: Floats
) -> float:
    """The score of a settled sentence. ``pairs`` gains its transitions."""
    log_z, before = 0.0, 0
    for t in range(length):
        tag = 0
        for j in range(len(moves)):
            tag += j * (marginals[t, j] > 0.0)
        log_z += scores[t, tag] + (moves[before, tag] if t else 0.0)
        if t and moves[before, tag] > RULED_OUT:
            pairs[before, tag] += 1.0
        before = tag
    return log_z


@inner
def _exponentiate(scores: Floats, together: int, rows: int, factors: Floats) -> float:
    """Fill ``rows`` of ``factors`` with ``exp(scores - top)``, with a top for each ``together``.

    Gives the sum of the tops, or NaN if a factor is tiny.
    """
    width = scores.shape[1]
    tops, tiny = 0.0, False
    for first in range(0, rows, together):
        highest = spread(IMPOSSIBLE)
        for row in range(first, first + together):
            for block in range(0, width, LANES):
                highest = larger(highest, load(scores, row, block))
        top = largest(highest)
        tops += top
        for row in range(first, first + together):
            for block in range(0, width, LANES):
                score = load(scores, row, block)
                factor = zero_up_to(spread(RULED_OUT), score, exp(score - spread(top)))
                store(factors, row, block, factor)
                tiny |= any_between(spread(0.0), factor, spread(_TINY))
    return math.nan if tiny else tops


@inner
def _forward(
    length: int, factors: Floats, steps: Floats, arrivals: Places, bounds: Places, alpha: Floats
) -> float:
    """The forward pass in probabilities that are rescaled at every token (Rabiner 1989).

    The ``factors`` are rescaled with them. Gives the log partition, or NaN if a weight is tiny.
    """
    width, zero = alpha.shape[1], spread(0.0)
    log_z, product, tiny = 0.0, 1.0, False
    for t in range(length):
        summed = zero
        for index in range(width // LANES):
            block = index * LANES
            factor = load(factors, t, block)
            now = zero if t else spread(1.0)
            if t and any_between(zero, factor, spread(2.0)):
                for arrival in range(bounds[index], bounds[index + 1]):
                    i = arrivals[np.uint64(arrival)]
                    now += spread(alpha[np.uint64(t - 1), i]) * load(steps, i, block)
            # A tag that nothing leads to must not feed the backward pass, where it could overflow.
            store(factors, t, block, zero_up_to(zero, now, factor))
            store(alpha, t, block, now * factor)
            summed += now * factor
        weight = total(summed)
        if weight == 0.0:
            return math.nan if tiny else IMPOSSIBLE
        scale = spread(1.0 / weight)
        for block in range(0, width, LANES):
            now = load(alpha, t, block) * scale
            store(alpha, t, block, now)
            store(factors, t, block, load(factors, t, block) * scale)
            tiny |= any_between(zero, now, spread(_TINY))
        # A weight is at least _TINY cubed, so this takes few logarithms and never underflows.
        product *= weight
        if not 1e-7 < product < 1e100:
            log_z, product = log_z + math.log(product), 1.0
    return math.nan if tiny else log_z + math.log(product)


@inner
def _backward(
    length: int, factors: Floats, steps: Floats, ranges: Places, alpha: Floats, pairs: Floats
) -> None:
    """Turn ``alpha`` into the marginals. ``pairs``, which is zeros, gets the counts."""
    for t in range(length - 2, -1, -1):
        # The row of `factors` after this one has become factor x beta.
        for i in range(len(ranges)):
            weight = alpha[np.uint64(t), i]
            beta = 0.0
            if weight > 0.0:
                summed = spread(0.0)
                block: Any = np.int64(ranges[i, 0])
                while block < ranges[i, 1]:
                    ahead = load(factors, t + 1, block)
                    summed += load(steps, i, block) * ahead
                    store(pairs, i, block, load(pairs, i, block) + spread(weight) * ahead)
                    block += LANES
                beta = total(summed)
            alpha[np.uint64(t), i] = weight * beta
            factors[np.uint64(t), i] *= beta
    for i in range(len(ranges)):
        for block in range(ranges[i, 0], ranges[i, 1], LANES):
            store(pairs, i, block, load(pairs, i, block) * load(steps, i, block))


@inner
def _logarithmic(
    length: int, scores: Floats, moves: Floats, marginals: Floats, pairs: Floats
) -> float:
    """Forward-backward in log space: slower than in probabilities, and right for any scores.

    Read from its end, a path is a Markov chain whose step is P(previous tag | tag). The marginals
    flow backwards through it, and ``pairs`` gains the transition counts.
    """
    size, width = moves.shape
    alpha, peaks = _table(length, size, IMPOSSIBLE), _table(length, size, 0.0)
    sums = _table(length, size, 1.0)
    log_z = 0.0
    for t in range(length):
        for block in range(0, width if t else 0, LANES):
            peak, summed = spread(-math.inf), spread(0.0)
            for i in range(size):
                peak = larger(peak, spread(alpha[t - 1, i]) + load(moves, i, block))
            for i in range(size):
                summed += exp(spread(alpha[t - 1, i]) + load(moves, i, block) - peak)
            store(peaks, t, block, peak)
            store(sums, t, block, summed)
        top = IMPOSSIBLE
        for j in range(size):
            alpha[t, j] = scores[t, j] + peaks[t, j] + math.log(sums[t, j])
            if math.isnan(alpha[t, j]):
                return math.nan
            top = alpha[t, j] if alpha[t, j] > top else top
        if top <= RULED_OUT:
            return IMPOSSIBLE
        log_z += top
        for block in range(0, width, LANES):
            store(alpha, t, block, larger(spread(IMPOSSIBLE), load(alpha, t, block) - spread(top)))

    weight = 0.0
    for j in range(size):
        weight += math.exp(alpha[length - 1, j])
    for j in range(width):
        marginals[length - 1, j] = math.exp(alpha[length - 1, j]) / weight
    for t in range(length - 1, 0, -1):
        for j in range(size):
            sums[t, j] = marginals[t, j] / sums[t, j]
        for j in range(size, width):
            sums[t, j] = 0.0
        for i in range(size):
            summed = spread(0.0)
            for block in range(0, width, LANES):
                gap = spread(alpha[t - 1, i]) + load(moves, i, block) - load(peaks, t, block)
                pair = zero_up_to(spread(-700.0), gap, exp(gap) * load(sums, t, block))
                store(pairs, i, block, load(pairs, i, block) + pair)
                summed += pair
            marginals[t - 1, i] = total(summed)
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
    """Give the ``[B]`` log partitions of the ``allowed`` paths, or of all if it is empty.

    Unless they have no rows, the zeroed ``marginals`` ``[B, N, K]`` are filled, and with them
    ``counts`` ``[B, legal transitions]`` or ``entropies`` ``[B]``. With ``relative``, the log
    partition, marginals and counts of all paths are subtracted.
    """
    transitions, starts, ends = parameters
    order, ranges, arrivals, bounds, legal, edges = layout
    size, longest = len(order), emissions.shape[1]
    moves, steps = _moves(transitions, order, legal), _table(size, size, 0.0)
    top_move = _exponentiate(moves, size, size, steps)
    scores, factors = _table(longest, size, IMPOSSIBLE), _table(longest, size, 0.0)
    found, pairs = _table(longest, size, 0.0), _table(size, size, 0.0)
    kept, kept_pairs = _table(longest if relative else 0, size, 0.0), _table(size, size, 0.0)
    values = np.empty(len(lengths))
    for b in range(len(lengths)):
        length = lengths[b]
        for turn in range(1 + relative):
            restricted = allowed.size > 0 and turn == 0
            mask = allowed[b if restricted else 0]
            _gather(emissions[b, :length], mask, restricted, starts, ends, order, edges, scores)
            if relative:
                found, kept, pairs, kept_pairs = kept, found, kept_pairs, pairs
            _clear(pairs, ranges)
            if _settled(length, scores, found):
                log_z = _only_path(length, scores, moves, found, pairs)
            else:
                log_z = _exponentiate(scores, np.int64(1), length, factors)  # type: ignore[arg-type]
                log_z += _forward(length, factors, steps, arrivals, bounds, found)
                log_z += top_move * (length - 1)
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
        # A score that is no number spoils the gradient too, which loss scaling relies on.
        spoilt = values[b] * 0.0
        for t in range(length):
            for j in range(size):
                chance = kept[t, j] - found[t, j] if relative else found[t, j]
                marginals[b, t, order[j]] = chance + spoilt
        for step in range(len(legal) if len(counts) else 0):
            i, j = legal[step, 0], legal[step, 1]
            counts[b, step] = kept_pairs[i, j] - pairs[i, j] if relative else pairs[i, j]
        if len(entropies):
            entropy = values[b] - _expected(length, found, scores) - _expected(size, pairs, moves)
            entropies[b] = 0.0 if entropy < 0.0 else entropy
    return values


@inner
def _clear(pairs: Floats, ranges: Places) -> None:
    for i in range(len(ranges)):
        for block in range(ranges[i, 0], ranges[i, 1], LANES):
            store(pairs, i, block, spread(0.0))


@inner
def _expected(rows: int, counts: Floats, scores: Floats) -> float:
    """The expected score, from some ``rows`` of expected counts."""
    summed = spread(0.0)
    for row in range(rows):
        for block in range(0, scores.shape[1], LANES):
            score = load(scores, row, block)
            summed += zero_up_to(spread(RULED_OUT), score, load(counts, row, block) * score)
    return float(total(summed))


@compiled
def gradients(
    weights: Floats,
    marginals: Floats,
    counts: Floats,
    lengths: Integers,
    layout: Arrays,
    results: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """Weigh each sentence's expected counts into the zeroed gradients of the four scores."""
    order, _, _, _, legal, edges = layout
    emissions, transitions, starts, ends = results
    summed = _table(1, len(legal), 0.0)
    for b in range(len(lengths)):
        weight = weights[b]
        for t in range(lengths[b]):
            for tag in range(len(order)):
                emissions[b, t, tag] = weight * marginals[b, t, tag]
        for step in range(len(legal)):
            summed[0, step] += weight * counts[b, step]
        for j in range(len(order)):
            tag = order[j]
            starts[tag] += emissions[b, 0, tag] if edges[0, j] else 0.0
            ends[tag] += emissions[b, lengths[b] - 1, tag] if edges[1, j] else 0.0
    for step in range(len(legal)):
        transitions[order[legal[step, 0]], order[legal[step, 1]]] = summed[0, step]


@compiled
def viterbi(
    emissions: Floats,
    allowed: Mask,
    lengths: Integers,
    parameters: Scores,
    layout: Arrays,
    paths: Integers,
) -> Floats:
    """Give the ``[B]`` best scores, and fill their ``[B, N]`` paths."""
    transitions, starts, ends = parameters
    order, _, arrivals, bounds, legal, edges = layout
    size, longest = len(order), emissions.shape[1]
    moves, scores = _moves(transitions, order, legal), _table(longest, size, IMPOSSIBLE)
    totals = np.empty(len(lengths))
    for b in range(len(lengths)):
        length, restricted = lengths[b], allowed.size > 0
        mask = allowed[b if restricted else 0]
        _gather(emissions[b, :length], mask, restricted, starts, ends, order, edges, scores)
        for t in range(1, length):
            for index in range(len(bounds) - 1):
                block, best = index * LANES, spread(IMPOSSIBLE)
                for arrival in range(bounds[index], bounds[index + 1]):
                    i = arrivals[np.uint64(arrival)]
                    best = larger(best, spread(scores[np.uint64(t - 1), i]) + load(moves, i, block))
                store(scores, t, block, load(scores, t, block) + best)
        tag: Any = 0
        for j in range(size):
            tag = j if scores[length - 1, j] > scores[length - 1, tag] else tag
        totals[b] = scores[length - 1, tag]
        paths[b, length - 1] = order[tag]
        # Finding each predecessor again on the way back keeps the loop above free of indices.
        for t in range(length - 2, -1, -1):
            top, after = -math.inf, np.uint64(tag)
            for arrival in range(bounds[tag // LANES], bounds[tag // LANES + 1]):
                i = arrivals[np.uint64(arrival)]
                score = scores[np.uint64(t), i] + moves[i, after]
                tag = np.int64(i) if score > top else tag
                top = score if score > top else top
            paths[b, t] = order[tag]
        for t in range(length, longest):
            paths[b, t] = -1
    return totals
