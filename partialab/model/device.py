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
