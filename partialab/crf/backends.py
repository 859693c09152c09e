"""Choosing a back end. Triton is used only after its results match torch's on the device."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from partialab.crf.chain import Backend, Chain, Layout
from partialab.crf.numba_backend import NumbaBackend
from partialab.crf.torch_backend import TorchBackend
from partialab.crf.triton_backend import TritonBackend, tile_for
from partialab.errors import cause_of
from partialab.progress import logger

BACKENDS: dict[str, Backend] = {
    "numba": NumbaBackend(),
    "triton": TritonBackend(),
    "torch": TorchBackend(),
}
_TOLERANCE = 1e-3


def backend_for(name: str, emissions: Tensor) -> Backend:
    """The back end called ``name``, or under ``auto`` the fastest that works for these scores."""
    if name == "auto":
        if emissions.is_cpu:
            return BACKENDS["numba"]
        tile = tile_for(emissions.shape[2])
        works = emissions.is_cuda and triton_works(emissions.device, emissions.dtype, tile)
        return BACKENDS["triton" if works else "torch"]
    if name == "numba" and not emissions.is_cpu:
        raise ValueError(f"the numba back end needs the CPU, got {emissions.device}")
    return BACKENDS[name]


@cache
def triton_works(device: torch.device, dtype: torch.dtype, tile: int) -> bool:
    """Whether the kernels of one precision and tile compile and are correct. Warns if not."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            found, expected = (
                _sample_results(BACKENDS[name], device, dtype, tile) for name in ("triton", "torch")
            )
        for ours, theirs in zip(found, expected, strict=True):
            if not torch.allclose(ours.to(dtype), theirs.to(dtype), _TOLERANCE, _TOLERANCE):
                raise ArithmeticError("its results differ from torch's")
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # a compiler or a driver can fail in any way
        cause = cause_of(error)
        logger.warning(
            f"The CRF's Triton kernel cannot be used on {device} ({cause}). "
            "Continuing with the slower torch back end."
        )
        return False
    return True


def _sample_results(
    backend: Backend, device: torch.device, dtype: torch.dtype, tile: int
) -> Sequence[Tensor]:
    """All that a back end computes for two small chains, of which one needs the whole tile."""
    generator = torch.Generator().manual_seed(0)
    lengths = torch.tensor([4, 1], device=device)
    # Only the largest tile ever has more tags than it holds.
    tags = tile + 3 if tile_for(tile + 3) == tile else tile - 1
    chains, scores = [], []
    for size in (tags, 3):
        shapes = (2, 4, size), (size, size), (size,), (size,)
        masks = [torch.rand(shape, generator=generator, device="cpu") < 0.7 for shape in shapes]
        for mask in masks:
            mask[..., 0] = True
        layout = Layout.of(*(mask.numpy() for mask in masks[1:]))
        drawn = [torch.randn(shape, generator=generator, device="cpu") for shape in shapes]
        e, t, s, z = own = [(3 * each).to(device, dtype).requires_grad_() for each in drawn]
        allowed, steps, starts, ends = (mask.to(device) for mask in masks)
        chains.append(Chain(e, allowed, lengths, (t, s, z), (steps, starts, ends), layout))
        scores += own
    likelihoods = torch.stack(list(backend.log_likelihoods(chains)))
    gradients = torch.autograd.grad(likelihoods.square().sum() / 100, scores)
    with torch.no_grad():
        return likelihoods, *gradients, *backend.posterior(chains[0]), *backend.viterbi(chains[0])
