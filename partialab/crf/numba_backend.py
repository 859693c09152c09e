"""The CPU back end: one compiled call gives a likelihood and its gradient.

A torch operation costs as much as the sums over several tokens, so there are almost none here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from partialab.crf import kernels
from partialab.crf.chain import Chain

_EVERY_TAG = np.zeros((1, 0, 0), dtype=bool)
_NO_ENTROPIES = np.zeros(0)


def _array(tensor: Tensor) -> NDArray[Any]:
    """The tensor as an array. Gradients must be off, as they are in all callers."""
    return np.ascontiguousarray(tensor.numpy())


def _arguments(chain: Chain) -> tuple[Any, Any, Any, Any, Any]:
    allowed = _EVERY_TAG if chain.allowed is None else _array(chain.allowed)
    scores = tuple(map(_array, chain.scores))
    return _array(chain.emissions), allowed, _array(chain.lengths), scores, tuple(chain.layout)


class _LogPartition(torch.autograd.Function):
    """The gradient of the log partition is the expected count of each score."""

    @staticmethod
    def forward(ctx: Any, chain: Chain, relative: bool, with_grad: bool, *scores: Tensor) -> Tensor:
        arguments = emissions, _, lengths, _, layout = _arguments(chain)
        rows, dtype = len(emissions) if with_grad else 0, emissions.dtype
        marginals = np.zeros((rows, *emissions.shape[1:]), dtype)
        counts = np.zeros((rows, len(chain.layout.steps)), dtype)
        values = kernels.forward_backward(*arguments, relative, marginals, counts, _NO_ENTROPIES)
        ctx.expected = marginals, counts, lengths.copy(), layout
        return torch.from_numpy(values.astype(dtype))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        marginals, counts, lengths, layout = ctx.expected
        size = marginals.shape[2]
        shapes = marginals.shape, (size, size), size, size
        results: Any = tuple(np.zeros(shape, marginals.dtype) for shape in shapes)
        kernels.gradients(_array(upstream), marginals, counts, lengths, layout, results)
        return None, None, None, *map(torch.from_numpy, results)


def _log_partition(chain: Chain, relative: bool) -> Tensor:
    scores = chain.emissions, *chain.scores
    with_grad = torch.is_grad_enabled() and any(each.requires_grad for each in scores)
    apply: Any = _LogPartition.apply
    values: Tensor = apply(chain, relative, with_grad, *scores)
    return values


class NumbaBackend:
    """Compiled loops in double precision, whatever the precision of the scores."""

    def log_partition(self, chain: Chain) -> Tensor:
        return _log_partition(chain, False)

    def log_likelihoods(self, chains: Sequence[Chain]) -> Sequence[Tensor]:
        return [_log_partition(chain, True) for chain in chains]

    def posterior(self, chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
        arguments = _arguments(chain)
        shape, dtype = arguments[0].shape, arguments[0].dtype
        marginals, entropies = np.zeros(shape, dtype), np.zeros(shape[0])
        no_counts = np.zeros((0, 0), dtype)
        log_z = kernels.forward_backward(*arguments, False, marginals, no_counts, entropies)
        return torch.from_numpy(log_z), torch.from_numpy(marginals), torch.from_numpy(entropies)

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        paths = np.full(chain.emissions.shape[:2], -1, np.int64)
        totals = kernels.viterbi(*_arguments(chain), paths)
        return torch.from_numpy(totals), torch.from_numpy(paths)
