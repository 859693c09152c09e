"""A good span tagger for the least annotator time.

The names here load on first use, so that importing the package imports neither torch nor the
Label Studio SDK.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from partialab.compat import OldPathFinder
from partialab.errors import DataError, PartialabError, UsageError

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger
    from partialab.project.doctor import doctor
    from partialab.project.project import Project
    from partialab.simulation.grid import simulate

__version__ = "0.1.4"
__all__ = ["DataError", "PartialabError", "Project", "Tagger", "UsageError", "doctor", "simulate"]

_HOMES = {
    "Project": "project.project",
    "Tagger": "model.tagger",
    "doctor": "project.doctor",
    "simulate": "simulation.grid",
}

sys.meta_path.insert(0, OldPathFinder())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partialab' has no attribute {name!r}")
    return getattr(import_module(f"partialab.{_HOMES[name]}"), name)
