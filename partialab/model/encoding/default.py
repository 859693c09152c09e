"""The encoder of a new project. Choosing it must be quick, so this does not import torch."""

import platform
import shutil
from pathlib import Path

from partialab.model.settings import DEFAULT_ENCODER, INT8

# The device files of NVIDIA's and AMD's drivers on Linux.
_DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/kfd"))


def has_gpu() -> bool:
    """Whether this machine has a GPU of a kind that torch supports, judging by its driver."""
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    return bool(shutil.which("nvidia-smi")) or any(path.exists() for path in _DRIVERS)


def new_project_encoder() -> str:
    """The default encoder. Without a GPU it is quantised: see docs/speed.md for the cost."""
    return DEFAULT_ENCODER if has_gpu() else DEFAULT_ENCODER + INT8
