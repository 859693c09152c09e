"""Forward-backward and Viterbi for a GPU, each in one launch. Importing this imports Triton.

A program takes one sentence of one chain through all its tokens, in log space. It visits the
transitions in square tiles, so the number of tags is free. Its threads hand a token's results to
each other through global memory: each address is written once, and read after a barrier.

Several chains lie side by side. ``emissions`` are ``[B, N, columns]``, and ``scores`` has each
chain's transitions, starts and ends in turn, with IMPOSSIBLE for what is illegal. A row of
``chains`` gives a chain's number of tags, its first column and its first score.
"""

# mypy: ignore-errors
# Triton reads a parameter's annotation as its type, so only constants can have one.

import triton
import triton.language as tl

from partialab.crf import chain

IMPOSSIBLE = tl.constexpr(chain.IMPOSSIBLE)


@triton.jit
def _floored(scores):
    """At least IMPOSSIBLE. Unlike a maximum, this keeps NaN."""
    return tl.where(scores < IMPOSSIBLE, IMPOSSIBLE, scores)


@triton.jit
def _emitted(emissions, allowed, restricted, edges, t, last, columns, j, size):
    """The scores of tags ``j`` at token ``t``, with those of starting and ending there."""
    score = tl.load(emissions + t * columns + j, mask=j < size, other=IMPOSSIBLE)
    score += tl.load(edges + j, mask=j < tl.where(t == 0, size, 0), other=0.0)
    score += tl.load(edges + size + j, mask=j < tl.where(t == last, size, 0), other=0.0)
    kept = tl.load(allowed + t * columns + j, mask=j < tl.where(restricted, size, 0), other=1)
    return tl.where(kept != 0, score, IMPOSSIBLE)


@triton.jit
def _moves(transitions, i, j, size):
    """``[TILE, TILE]``: the scores of stepping from tags ``i`` to tags ``j``."""
    real = (i < size)[:, None] & (j < size)[None, :]
    places = transitions + i[:, None] * size + j[None, :]
    return _floored(tl.load(places, mask=real, other=IMPOSSIBLE))


@triton.jit
def _row(table, t, columns, j, size, other):
    return tl.load(table + t * columns + j, mask=j < size, other=other)


@triton.jit
def _pairs(moves, alpha, peaks, sums, marginals, t, columns, i, j, size):
    """P(tag i before, tag j at ``t``), and log P(tag i before | tag j at ``t``)."""
    gap = _row(alpha, t - 1, columns, i, size, IMPOSSIBLE)[:, None] + moves
    gap -= _row(peaks, t, columns, j, size, 0.0)[None, :]
    summed = _row(sums, t, columns, j, size, 1.0)
    share = _row(marginals, t, columns, j, size, 0.0) / summed
    return tl.exp(gap) * share[None, :], gap - tl.log(summed)[None, :]


@triton.jit(do_not_specialize=["width", "columns", "parameters", "masked", "backwards"])
def forward_backward(
    emissions,
    allowed,
    lengths,
    scores,
    chains,
    work,
    log_z,
    marginals,
    counts,
    entropies,
    width,
    columns,
    parameters,
    masked,
    backwards,
    TILE: tl.constexpr,
):
    """The grid is sentences, chains and passes. If ``masked``, the first pass obeys ``allowed``.

    ``log_z`` and ``entropies`` are ``[passes, chains, B]``, and ``work`` is
    ``[passes, B, 3, N, columns]``. With ``backwards`` 1, the entropies and the zeroed ``marginals``
    ``[passes, B, N, columns]`` are filled, and with 2 also ``counts`` ``[passes, B, parameters]``.
    """
    b, which, turn = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.program_id(2)
    size = tl.load(chains + 3 * which)
    column, first = tl.load(chains + 3 * which + 1), tl.load(chains + 3 * which + 2)
    last = tl.minimum(tl.maximum(tl.load(lengths + b), 1), width).to(tl.int32) - 1
    restricted = turn < masked
    row, page = turn * tl.num_programs(0) + b, width.to(tl.int64) * columns
    result = (turn * tl.num_programs(1) + which) * tl.num_programs(0) + b
    emissions += b * page + column
    allowed += b * page + column
    marginals += row * page + column
    counts += row * parameters + first
    transitions = scores + first
    edges = transitions + size * size
    # log sum_i exp(alpha[t - 1, i] + moves[i, j]) is peaks[t, j] + log(sums[t, j]).
    alpha = work + 3 * row * page + column
    peaks = alpha + page
    sums = peaks + page
    tile = tl.arange(0, TILE)
    zeros = tl.zeros([TILE], emissions.dtype.element_ty)

    # Each token's scores lose the best of those before, so long sentences keep their precision.
    top = tl.sum(zeros, 0)
    taken_out = top.to(tl.float64)
    for t in range(0, last + 1):
        highest = zeros + IMPOSSIBLE
        for to in range(0, size, TILE):
            j = to + tile
            score = _emitted(emissions, allowed, restricted, edges, t, last, columns, j, size)
            if t > 0:
                peak, summed = zeros + 4 * IMPOSSIBLE, zeros
                for source in range(0, size, TILE):
                    i = source + tile
                    before = _row(alpha, t - 1, columns, i, size, IMPOSSIBLE)
                    paths = before[:, None] + _moves(transitions, i, j, size)
                    higher = tl.maximum(peak, tl.max(paths, 0))
                    summed *= tl.exp(peak - higher)
                    summed += tl.sum(tl.exp(paths - higher[None, :]), 0)
                    peak = higher
                tl.store(peaks + t * columns + j, peak, mask=j < size)
                tl.store(sums + t * columns + j, summed, mask=j < size)
                score += peak - top + tl.log(summed)
            score = _floored(score)
            tl.store(alpha + t * columns + j, score, mask=j < size)
            highest = tl.maximum(highest, score)
        top = tl.max(highest, 0)
        taken_out += top.to(tl.float64)
        tl.debug_barrier()
    weights = zeros
    for to in range(0, size, TILE):
        weights += tl.exp(_row(alpha, last, columns, to + tile, size, IMPOSSIBLE) - top)
    weight = tl.sum(weights, 0)
    tl.store(log_z + result, taken_out + tl.log(weight).to(tl.float64))

    # Read from its end, a path is a Markov chain whose step is P(previous tag | tag), so the
    # marginals flow backwards through it, and the entropy is the sum of its steps' entropies.
    if backwards > 0:
        surprise = zeros
        for to in range(0, size, TILE):
            j = to + tile
            gap = _row(alpha, last, columns, j, size, IMPOSSIBLE) - top
            chance = tl.exp(gap) / weight
            surprise -= chance * (gap - tl.log(weight))
            tl.store(marginals + last * columns + j, chance, mask=j < size)
        tl.debug_barrier()
        for back in range(0, last):
            t = last - back
            for source in range(0, size, TILE):
                i = source + tile
                chance = zeros
                for to in range(0, size, TILE):
                    j = to + tile
                    moves = _moves(transitions, i, j, size)
                    pairs, logs = _pairs(
                        moves, alpha, peaks, sums, marginals, t, columns, i, j, size
                    )
                    chance += tl.sum(pairs, 1)
                    surprise -= tl.sum(pairs * logs, 1)
                tl.store(marginals + (t - 1) * columns + i, chance, mask=i < size)
            tl.debug_barrier()
        tl.store(entropies + result, tl.sum(surprise, 0))

    if backwards > 1:
        for source in range(0, size, TILE):
            i = source + tile
            for to in range(0, size, TILE):
                j = to + tile
                moves = _moves(transitions, i, j, size)
                count = zeros[:, None] + zeros[None, :]
                for t in range(1, last + 1):
                    count += _pairs(moves, alpha, peaks, sums, marginals, t, columns, i, j, size)[0]
                real = (i < size)[:, None] & (j < size)[None, :]
                tl.store(counts + i[:, None] * size + j[None, :], count, mask=real)
            started = counts + size * size + i
            tl.store(started, _row(marginals, 0, columns, i, size, 0.0), mask=i < size)
            tl.store(started + size, _row(marginals, last, columns, i, size, 0.0), mask=i < size)


@triton.jit(do_not_specialize=["width", "size", "masked"])
def viterbi(
    emissions,
    allowed,
    lengths,
    scores,
    best,
    pointers,
    totals,
    paths,
    width,
    size,
    masked,
    TILE: tl.constexpr,
):
    """Over a grid of one chain's sentences. ``best`` and ``pointers`` are ``[B, N, K]`` to work in.

    Fills ``totals`` ``[B]``, and ``paths`` ``[B, N]`` up to each sentence's end.
    """
    b = tl.program_id(0).to(tl.int64)
    last = tl.minimum(tl.maximum(tl.load(lengths + b), 1), width).to(tl.int32) - 1
    page = b * width * size
    emissions += page
    allowed += page
    best += page
    pointers += page
    edges = scores + size * size
    tile = tl.arange(0, TILE)
    zeros = tl.zeros([TILE], emissions.dtype.element_ty)

    top = tl.sum(zeros, 0)
    taken_out = top.to(tl.float64)
    tag = tl.min(tile, 0)
    for t in range(0, last + 1):
        highest, winners = zeros + 4 * IMPOSSIBLE, tile
        for to in range(0, size, TILE):
            j = to + tile
            score = _emitted(emissions, allowed, masked > 0, edges, t, last, size, j, size)
            if t > 0:
                peak, pointer = zeros + 4 * IMPOSSIBLE, tile * 0
                for source in range(0, size, TILE):
                    i = source + tile
                    before = _row(best, t - 1, size, i, size, IMPOSSIBLE)
                    arriving = before[:, None] + _moves(scores, i, j, size)
                    value, place = tl.max(arriving, 0, return_indices=True)
                    pointer = tl.where(value > peak, source + place, pointer)
                    peak = tl.maximum(peak, value)
                tl.store(pointers + t * size + j, tl.minimum(pointer, size - 1), mask=j < size)
                score += peak - top
            score = _floored(score)
            tl.store(best + t * size + j, score, mask=j < size)
            winners = tl.where(score > highest, j, winners)
            highest = tl.maximum(highest, score)
        top = tl.max(highest, 0)
        tag = tl.min(tl.where(highest == top, winners, size - 1), 0)
        taken_out += top.to(tl.float64)
        tl.debug_barrier()
    tl.store(totals + b, taken_out)
    for back in range(0, last + 1):
        t = last - back
        tl.store(paths + b * width + t, tag.to(tl.int64))
        tag = tl.load(pointers + t * size + tag, mask=t > 0, other=0)
