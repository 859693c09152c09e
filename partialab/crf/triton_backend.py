"""The CUDA back end: one launch gives the likelihoods of several chains, and their gradients."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from partialab.crf.chain import IMPOSSIBLE, Chain

WARPS = {16: 1, 32: 4, 64: 8}
"""The number of warps for each tile size. A thread then holds 8 or 16 of its transitions."""


def tile_for(tags: int) -> int:
    return next((tile for tile in WARPS if tags <= tile), max(WARPS))


def options_for(tags: int) -> dict[str, int]:
    tile = tile_for(tags)
    # One stage: a load must not be started ahead of the barrier that makes it safe.
    return {"TILE": tile, "num_warps": WARPS[tile], "num_stages": 1, "enable_fp_fusion": True}


def launch(name: str, grid: tuple[int, ...], tags: int, *arguments: Any) -> None:
    """Start a kernel on the device of its first argument."""
    from partialab.crf import triton_kernels

    with torch.cuda.device_of(arguments[0]):  # type: ignore[no-untyped-call]
        getattr(triton_kernels, name)[grid](*arguments, **options_for(tags))


class _Places(NamedTuple):
    """The position of each chain in tensors that concatenate several."""

    tags: int
    """The number of tags in the largest chain."""

    chains: Tensor
    """``[chains, 3]``: the number of tags, first column and first score of each."""

    columns: Tensor
    """The chain of each column of the emissions."""

    scores: Tensor
    """The chain of each score."""


@lru_cache(maxsize=64)
def places_of(sizes: tuple[int, ...], device: torch.device) -> _Places:
    counts = [size * (size + 2) for size in sizes]
    table = list(zip(sizes, accumulate([0, *sizes]), accumulate([0, *counts]), strict=False))
    owners = [
        torch.cat([torch.full((count,), at, device=device) for at, count in enumerate(each)])
        for each in (sizes, counts)
    ]
    return _Places(max(sizes), torch.tensor(table, dtype=torch.int32, device=device), *owners)


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(tensors), dim=-1) if len(tensors) > 1 else tensors[0].contiguous()


def _inputs(chains: Sequence[Chain]) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """The emissions, allowed tags, lengths and scores of several chains, concatenated."""
    legal = _joined([each.flatten() for chain in chains for each in chain.legal])
    scores = _joined([each.flatten() for chain in chains for each in chain.scores])
    masks = [chain.allowed for chain in chains if chain.allowed is not None]
    return (
        _joined([chain.emissions for chain in chains]),
        _joined(masks) if masks else None,
        chains[0].lengths.contiguous(),
        torch.where(legal, scores, IMPOSSIBLE),
    )


def _bytes(allowed: Tensor | None, emissions: Tensor) -> Tensor:
    """The mask as a kernel takes it. Without one, a byte that is never read."""
    return (
        emissions.new_empty(1, dtype=torch.uint8) if allowed is None else allowed.view(torch.uint8)
    )


def _forward_backward(
    emissions: Tensor,
    allowed: Tensor | None,
    lengths: Tensor,
    scores: Tensor,
    places: _Places,
    passes: int,
    backwards: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The kernel's log partitions, marginals, counts and entropies."""
    batch, width, columns = emissions.shape
    shape = passes, len(places.chains), batch
    work = emissions.new_empty(passes, batch, 3, width, columns)
    results = (
        emissions.new_empty(shape, dtype=torch.float64),
        emissions.new_zeros((passes, *emissions.shape) if backwards else 1),
        emissions.new_empty((passes, batch, len(scores)) if backwards > 1 else 1),
        emissions.new_empty(shape),
    )
    inputs = emissions, _bytes(allowed, emissions), lengths, scores, places.chains
    sizes = width, columns, len(scores), int(allowed is not None), backwards
    launch("forward_backward", shape[::-1], places.tags, *inputs, work, *results, *sizes)
    return results


class _LogPartitions(torch.autograd.Function):
    """``[passes, chains, B]``. The gradient of each is the expected count of each score."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        log_z, marginals, counts, _ = _forward_backward(*arguments)
        ctx.save_for_backward(marginals, counts)
        ctx.places = arguments[4]
        return log_z

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        marginals, counts = ctx.saved_tensors
        # [passes, B, chains]
        weights = upstream.to(marginals.dtype).transpose(1, 2)
        emissions = (marginals * weights.index_select(2, ctx.places.columns)[:, :, None]).sum(0)
        scores = (counts * weights.index_select(2, ctx.places.scores)).sum((0, 1))
        return emissions, None, None, scores, None, None, None


def _places(chains: Sequence[Chain]) -> _Places:
    sizes = tuple(chain.emissions.shape[2] for chain in chains)
    return places_of(sizes, chains[0].emissions.device)


def _log_partitions(chains: Sequence[Chain], passes: int) -> Tensor:
    emissions, _, _, scores = inputs = _inputs(chains)
    with_grad = torch.is_grad_enabled() and (emissions.requires_grad or scores.requires_grad)
    apply: Any = _LogPartitions.apply
    log_z: Tensor = apply(*inputs, _places(chains), passes, 2 * with_grad)
    return log_z


class TritonBackend:
    """Fused kernels, which never make the host wait."""

    def log_partition(self, chain: Chain) -> Tensor:
        return _log_partitions([chain], 1)[0, 0]

    def log_likelihoods(self, chains: Sequence[Chain]) -> Sequence[Tensor]:
        kept, whole = _log_partitions(chains, 2)
        return torch.unbind((kept - whole.clamp(min=IMPOSSIBLE / 4)).to(chains[0].emissions.dtype))

    def posterior(self, chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
        log_z, marginals, _, entropies = _forward_backward(
            *_inputs([chain]), _places([chain]), 1, 1
        )
        return log_z[0, 0], marginals[0], entropies[0, 0]

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        emissions, allowed, lengths, scores = _inputs([chain])
        batch, width, size = emissions.shape
        inputs = emissions, _bytes(allowed, emissions), lengths, scores
        work = torch.empty_like(emissions), torch.empty_like(emissions, dtype=torch.int32)
        totals = emissions.new_empty(batch, dtype=torch.float64)
        paths = lengths.new_full((batch, width), -1)
        sizes = width, size, int(allowed is not None)
        launch("viterbi", (batch,), size, *inputs, *work, totals, paths, *sizes)
        return totals, paths
