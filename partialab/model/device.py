"""Where to compute."""

from __future__ import annotations

import torch

from partialab.errors import PartialabError, UsageError


def resolve_device(name: str = "auto") -> torch.device:
    """The device that ``name`` stands for. ``auto`` takes CUDA, then MPS, then the CPU."""
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"{name!r} is no device. Use auto, cpu, cuda, cuda:N or mps.") from None
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise PartialabError(
            f"The device {name} is not available ({str(error).splitlines()[0]}). "
            "Use --device cpu, or install a build of torch that supports it."
        ) from error
    return device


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
