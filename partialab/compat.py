"""The module paths and names of earlier releases, and where each one is now.

An old path imports the very module that took its place, and only when a program asks for it.
Paths in the tables leave out the leading ``partialab.``.
"""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# A module that was moved, or joined to another.
MOVED_MODULES = {
    "executors.jobs": "executors",
    "formats.documents": "labels.documents",
    "formats.segmenter": "labels.segmenter",
    "labels.evidence": "labels.predictions",
    "labels.gold": "labels.metrics",
    "model.descent": "model.training.optimiser",
    "model.embedding": "model.network.embedding",
    "model.encoder": "model.encoding.encoder",
    "model.examples": "model.training.examples",
    "model.features": "model.encoding.features",
    "model.inference": "model.network.inference",
    "model.learner": "model.training.trainer",
    "model.pieces": "model.encoding.word_pieces",
    "model.resuming": "model.training.trainer",
    "model.shapes": "model.encoding.word_shapes",
    "project.answering": "project.annotators.protocol",
    "project.doubting": "project.loop.label_errors",
    "project.encoding": "project.models.feature_cache",
    "project.importing": "project.data.imports",
    "project.learning": "project.models.training",
    "project.options": "project.models.options",
    "project.removing": "project.data.removal",
    "project.reporting": "project.report",
    "project.review": "project.loop.review",
    "project.rounds": "project.loop.rounds",
    "project.selecting": "project.loop.selection",
    "project.team": "project.loop.team",
    "project.window": "project.models.pool_sample",
    "simulation.annotator": "project.annotators.gold",
    "simulation.saving": "simulation.savings",
    "store.asking": "store.queues",
    "studio.names": "screens.names",
}

# A name that was renamed, or did not stay with the rest of its module: "module:name" for both.
MOVED_NAMES = {
    "formats.native:prediction_json": "formats.native.serialiser:prediction_json",
    "labels.evidence:from_spans": "labels.predictions:evidence_from_spans",
    "model.learner:Lesson": "model.training.data:TrainingData",
    "model.network:Network": "model.network.modular_crf:Network",
    "model.shapes:SHAPE_SIZE": "model.network.embedding:SHAPE_SIZE",
    "model.training:fit": "model.training.stages:fit",
    "project.team:Annotator": "project.loop.team:AnnotatorStats",
    "screens.controls:STYLE": "screens.style:STYLE",
    "studio.tasks:result_of": "screens.screen:result_of",
}


def means_omitted(note: str) -> bool:
    """Whether a plugin writer's note is worded as release 0.1.0 asked, in place of ``Omitted``."""
    return re.fullmatch("sentences .* left out", note) is not None


def _moved_names(module: str) -> dict[str, str]:
    """The old names that today's ``module`` must still offer, and where each one is."""
    found = {}
    for old, new in MOVED_NAMES.items():
        old_module, name = old.split(":")
        if f"partialab.{MOVED_MODULES.get(old_module, old_module)}" == module:
            found[name] = f"partialab.{new}"
    return found


class _OldNamesLoader(SourceFileLoader):
    """Loads a module as usual, and gives it its old names."""

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> Any:
            if new := _moved_names(self.name).get(name):
                return resolve_name(new)
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find
        super().exec_module(module)


class _OldPathLoader(SourceFileLoader):
    """Puts the module named ``path`` in place of an old one. ``import`` then returns that."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(self.path)


class OldPathFinder:
    """An import hook that handles the modules in the tables, and leaves all others alone."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("partialab."):
            return None
        if new := MOVED_MODULES.get(name.removeprefix("partialab.")):
            return ModuleSpec(name, _OldPathLoader(name, f"partialab.{new}"))
        if _moved_names(name) and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _OldNamesLoader(name, spec.origin)
            return spec
        return None
