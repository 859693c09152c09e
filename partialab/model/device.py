"""Where to compute."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from partialab.errors import PartialabError, UsageError, cause_of
from partialab.plugins import warn_once


def resolve_device(name: str = "auto") -> torch.device:
    """The device that ``name`` stands for. ``auto`` takes CUDA or MPS if it works, else the CPU."""
    if name == "auto":
        for kind, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
            if backend.is_available():
                if not (fault := _fault(torch.device(kind))):
                    return torch.device(kind)
                warn_once(
                    f"The device {kind} does not work with torch {torch.__version__} ({fault}), "
                    "so the CPU is used. Install a build of torch that supports it, or give "
                    "--device cpu to silence this warning."
                )
        return torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"{name!r} is no device. Use auto, cpu, cuda, cuda:N or mps.") from None
    if device.type != "cpu" and (fault := _fault(device)):
        raise PartialabError(
            f"The device {name} is not available ({fault}). "
            "Use --device cpu, or install a build of torch that supports it."
        )
    return device


def _fault(device: torch.device) -> str | None:
    """Why a small network cannot run on ``device``, or None if it can.

    torch calls a card available even if it has no kernels for it, and cuBLAS and cuDNN each have
    their own oldest card. So all three are tried.
    """
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            states = torch.nn.LSTM(4, 4).to(device)(torch.ones(4, 4, device=device))[0]
            (states @ states).sum().item()
    except Exception as error:  # a driver or a build can fail in any way
        return cause_of(error)
    return None


def free_memory(device: torch.device) -> int:
    """The bytes that are still to be had on a GPU. 0 for any other device."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return 0


def out_of_memory(error: RuntimeError) -> bool:
    """Whether a GPU is full. MPS, cuBLAS and cuDNN say so only in words."""
    words = "out of memory", "_STATUS_ALLOC_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or any(each in str(error) for each in words)


def no_room(device: torch.device, what: str) -> PartialabError:
    """For when a smaller batch cannot help."""
    return PartialabError(
        f"The device {device} has too little memory for {what}. Close other programs that use "
        "it, take a smaller encoder, or use --device cpu."
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums that are split over threads round differently, so a worker uses one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
