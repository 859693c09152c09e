"""The CPU back end: one fused pass gives the log partition and its gradient."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from partialab.crf import kernels
from partialab.crf.chain import Chain


def _arguments(chain: Chain) -> tuple[Any, ...]:
    tensors = (chain.emissions, chain.transitions, chain.lengths)
    return (*(tensor.detach().contiguous().numpy() for tensor in tensors), *chain.layout)


def _posterior(chain: Chain, *, with_counts: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Log partitions ``[B]``, marginals ``[B, N, K]`` and transition counts ``[B, K, K]``."""
    batch, _, size = chain.emissions.shape
    marginals = chain.emissions.new_zeros(chain.emissions.shape)
    counts = chain.emissions.new_zeros(batch if with_counts else 0, size, size)
    arguments = (*_arguments(chain), marginals.numpy(), counts.numpy())
    return torch.from_numpy(kernels.forward_backward(*arguments)), marginals, counts


class _LogPartition(torch.autograd.Function):
    """The gradient of the log partition is the expected count of each score."""

    @staticmethod
    def forward(ctx: Any, emissions: Tensor, transitions: Tensor, chain: Chain) -> Tensor:
        log_z, marginals, counts = _posterior(chain, with_counts=ctx.needs_input_grad[1])
        ctx.save_for_backward(marginals, counts)
        return log_z

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor | None, None]:
        marginals, counts = ctx.saved_tensors
        weights = upstream.to(marginals.dtype)
        steps = torch.tensordot(weights, counts, dims=1) if ctx.needs_input_grad[1] else None
        return marginals * weights[:, None, None], steps, None


class NumbaBackend:
    """Compiled loops in double precision, whatever the precision of the scores."""

    def log_partition(self, chain: Chain) -> Tensor:
        apply: Any = _LogPartition.apply
        log_z: Tensor = apply(chain.emissions, chain.transitions, chain)
        return log_z

    def marginals(self, chain: Chain) -> tuple[Tensor, Tensor]:
        return _posterior(chain, with_counts=False)[:2]

    def entropy(self, chain: Chain) -> tuple[Tensor, Tensor]:
        exact = Chain(
            chain.emissions.double(), chain.transitions.double(), chain.lengths, chain.layout
        )
        log_z, marginals, counts = _posterior(exact, with_counts=True)
        expected = (marginals * exact.emissions).sum((1, 2))
        expected += (counts * exact.transitions).sum((1, 2))
        return log_z, (log_z - expected).clamp(min=0)

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        totals, paths = kernels.viterbi(*_arguments(chain))
        return torch.from_numpy(totals), torch.from_numpy(paths)
