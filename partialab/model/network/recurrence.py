"""A BiLSTM's loop over tokens, compiled, for training on the CPU.

On a batch of 16 short sentences, torch's LSTM spends most of its time outside the products that
it needs. Here those that can be are taken over all tokens at once, and padding costs nothing.

The tokens of a batch lie end to end. A row of states is ``[2 H]``: the forward direction's, then
the backward one's. A row of gates is ``[8 H]``: input, forget, cell and output for each direction.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from partialab.crf.simd import LANES, compiled, exp, inner, larger, load, spread, store

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_BLOCK = 2 * LANES
_ZERO, _ONE, _SATURATED = np.float32(0), np.float32(1), np.float32(-40)


def suits(inputs: Tensor, lstm: nn.LSTM) -> bool:
    """Whether :func:`both_ways` can take these."""
    return inputs.is_cpu and inputs.dtype == torch.float32 and lstm.hidden_size % _BLOCK == 0


def both_ways(tokens: Tensor, lengths: Tensor, ahead: nn.LSTM, behind: nn.LSTM) -> Tensor:
    """``[tokens, 2 H]`` states for the ``[tokens, size]`` inputs of sentences laid end to end."""
    if int(lengths.sum()) != len(tokens) or int(lengths.min()) < 0:
        raise ValueError(f"lengths must add up to {len(tokens)}, got {lengths.tolist()}")
    # Biases that were joined before they were added would share the memory of their gradients.
    ways = [
        (w, u, first + second) for w, u, first, second in (ahead.parameters(), behind.parameters())
    ]
    weights, recurrent, biases = (torch.cat(pair) for pair in zip(*ways, strict=True))
    gates = nn.functional.linear(tokens, weights, biases)
    apply: Any = _Recurrence.apply
    states: Tensor = apply(gates, recurrent, np.append(0, lengths.numpy().cumsum()))
    return states


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, recurrent: Tensor, bounds: Integers) -> Tensor:
        opened = gates.detach().numpy().copy()
        states, earlier, cells = (
            np.zeros((len(gates), len(recurrent) // 4), "f") for _ in range(3)
        )
        _forward(opened, recurrent.detach().T.contiguous().numpy(), bounds, states, earlier, cells)
        ctx.save_for_backward(recurrent)
        ctx.kept = opened, bounds, earlier, cells
        return torch.from_numpy(states)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        (recurrent,), (opened, bounds, earlier, cells) = ctx.saved_tensors, ctx.kept
        slopes, carried = np.empty_like(opened), np.empty((1, cells.shape[1]), "f")
        given = np.array(upstream.numpy(), order="C")
        _backward(opened, recurrent.detach().numpy(), bounds, cells, given, carried, slopes)
        gates = torch.from_numpy(slopes)
        halves = zip(gates.chunk(2, dim=1), torch.from_numpy(earlier).chunk(2, dim=1), strict=True)
        return gates, torch.cat([own.T @ before for own, before in halves]), None


@inner
def _sigmoid(values: Any) -> Any:
    one = spread(_ONE)
    return one / (one + exp(spread(_ZERO) - larger(spread(_SATURATED), values)))


@inner
def _tanh(values: Any) -> Any:
    half = _sigmoid(values + values)
    return half + half - spread(_ONE)


@compiled
def _forward(
    gates: Floats,
    recurrent: Floats,
    bounds: Integers,
    states: Floats,
    earlier: Floats,
    cells: Floats,
) -> None:
    """Turn the inputs' share of the ``gates`` into their values, and fill the zeroed last three.

    ``recurrent`` is ``[H, 8 H]``, and ``earlier`` gets the state that each token starts from.
    """
    size = len(recurrent)
    for way in range(2):
        side, step = way * size, 1 - 2 * way
        for b in range(len(bounds) - 1):
            length, first = bounds[b + 1] - bounds[b], bounds[b + way] - way
            for count in range(length):
                t = first + count * step
                for block in range(0, size, _BLOCK):
                    at = 4 * side + block
                    i, f = load(gates, t, at), load(gates, t, at + size)
                    g, o = load(gates, t, at + 2 * size), load(gates, t, at + 3 * size)
                    for k in range(size if count else 0):
                        before = spread(earlier[np.uint64(t), np.uint64(side + k)])
                        i += before * load(recurrent, k, at)
                        f += before * load(recurrent, k, at + size)
                        g += before * load(recurrent, k, at + 2 * size)
                        o += before * load(recurrent, k, at + 3 * size)
                    i, f, g, o = _sigmoid(i), _sigmoid(f), _tanh(g), _sigmoid(o)
                    cell = i * g + f * load(cells, t - step, side + block) if count else i * g
                    state = o * _tanh(cell)
                    store(gates, t, at, i)
                    store(gates, t, at + size, f)
                    store(gates, t, at + 2 * size, g)
                    store(gates, t, at + 3 * size, o)
                    store(cells, t, side + block, cell)
                    store(states, t, side + block, state)
                    if count < length - 1:
                        store(earlier, t + step, side + block, state)


@compiled
def _backward(
    gates: Floats,
    recurrent: Floats,
    bounds: Integers,
    cells: Floats,
    upstream: Floats,
    carried: Floats,
    slopes: Floats,
) -> None:
    """Fill ``slopes`` with the gradient of what went into the gates. ``recurrent`` is ``[8 H, H]``.

    The states' gradient ``upstream`` gains what flows back from later tokens, and the one row of
    ``carried`` holds that of the cell.
    """
    size, zero, one = recurrent.shape[1], spread(_ZERO), spread(_ONE)
    for way in range(2):
        side, step = way * size, 1 - 2 * way
        for b in range(len(bounds) - 1):
            length, first = bounds[b + 1] - bounds[b], bounds[b + way] - way
            for count in range(length - 1, -1, -1):
                t = first + count * step
                for block in range(0, size, _BLOCK):
                    at = 4 * side + block
                    i, f = load(gates, t, at), load(gates, t, at + size)
                    g, o = load(gates, t, at + 2 * size), load(gates, t, at + 3 * size)
                    state, squashed = (
                        load(upstream, t, side + block),
                        _tanh(load(cells, t, side + block)),
                    )
                    cell = load(carried, 0, block) if count < length - 1 else zero
                    cell += state * o * (one - squashed * squashed)
                    before = load(cells, t - step, side + block) if count else zero
                    store(slopes, t, at, cell * g * i * (one - i))
                    store(slopes, t, at + size, cell * before * f * (one - f))
                    store(slopes, t, at + 2 * size, cell * i * (one - g * g))
                    store(slopes, t, at + 3 * size, state * squashed * o * (one - o))
                    store(carried, 0, block, cell * f)
                for block in range(0, size if count else 0, _BLOCK):
                    # A sum for each gate, so that none waits for another.
                    i, f, g, o = load(upstream, t - step, side + block), zero, zero, zero
                    for k in range(4 * side, 4 * side + size):
                        i += _through(slopes, t, k, recurrent, block)
                        f += _through(slopes, t, k + size, recurrent, block)
                        g += _through(slopes, t, k + 2 * size, recurrent, block)
                        o += _through(slopes, t, k + 3 * size, recurrent, block)
                    store(upstream, t - step, side + block, (i + f) + (g + o))


@inner
def _through(slopes: Floats, t: int, gate: int, recurrent: Floats, block: int) -> Any:
    return spread(slopes[np.uint64(t), np.uint64(gate)]) * load(recurrent, gate, block)
