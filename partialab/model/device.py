"""Choosing a device, and handling its memory and threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from partialab.errors import PartialabError, UsageError, cause_of
from partialab.plugins import warn_once


def resolve_device(name: str = "auto") -> torch.device:
    """The device called ``name``. ``auto`` picks CUDA or MPS if one works, or else the CPU."""
    if name == "auto":
        for kind, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
            if backend.is_available():
                if not (reason := _why_unusable(torch.device(kind))):
                    return torch.device(kind)
                warn_once(
                    f"The device {kind} does not work with torch {torch.__version__} ({reason}), "
                    "so the CPU is used. Install a build of torch that supports it, or pass "
                    "--device cpu to silence this warning."
                )
        return torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(
            f"Unknown device {name!r}. Choose from auto, cpu, cuda, cuda:N, mps."
        ) from None
    if device.type != "cpu" and (reason := _why_unusable(device)):
        raise PartialabError(
            f"The device {name} is not available ({reason}). "
            "Use --device cpu, or install a build of torch that supports it."
        )
    return device


def _why_unusable(device: torch.device) -> str | None:
    """Why a small network cannot run on ``device``, or None if it can.

    torch reports a GPU as available even if it has no kernels for it, and cuBLAS and cuDNN each
    support a different range of GPUs. This check therefore uses all three.
    """
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            states = torch.nn.LSTM(4, 4).to(device)(torch.ones(4, 4, device=device))[0]
            (states @ states).sum().item()
    except Exception as error:  # a driver or a build can fail in any way
        return cause_of(error)
    return None


def free_memory(device: torch.device) -> int:
    """The number of bytes still available on a GPU, or 0 for any other device."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return 0


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether the error means that a GPU ran out of memory."""
    if isinstance(error, torch.OutOfMemoryError):
        return True
    # torch raises that type from its CUDA allocator only. The MPS allocator, cuBLAS and cuDNN fail
    # with a plain RuntimeError that carries no code, so the message is all there is to go by.
    return "out of memory" in str(error) or "_STATUS_ALLOC_FAILED" in str(error)


def out_of_memory_error(device: torch.device, what: str) -> PartialabError:
    """The error to raise when a smaller batch cannot help."""
    return PartialabError(
        f"The device {device} has too little memory for {what}. Close other programs that use "
        "it, choose a smaller encoder, or use --device cpu."
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, because the rounding of a sum depends on the number of threads."""
    from threadpoolctl import threadpool_limits

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
