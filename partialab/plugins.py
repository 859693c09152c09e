"""Components that are found by name through entry points, including the built-in ones."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from partialab.errors import PartialabError, UsageError, cause_of
from partialab.progress import logger

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_T = TypeVar("_T")

_OWN = "partialab"
_KINDS = {
    "reader": ("partialab.readers", ("recognises", "read")),
    "writer": ("partialab.writers", ("write",)),
    "tokenizer": ("partialab.tokenizers", ("__call__",)),
    "encoder": ("partialab.encoders", ("__call__",)),
    "policy": ("partialab.policies", ("__call__",)),
    "screen": ("partialab.screens", ("headline", "lay_out", "result", "read")),
    "question": ("partialab.questions", ("gold_answer",)),
    "annotator": ("partialab.annotators", ("__call__",)),
    "machine": ("partialab.machines", ("__call__",)),
    "executor": ("partialab.executors", ("__call__",)),
}
"""The entry point group of each kind of component, and the methods that it must have."""


class PluginError(PartialabError):
    """A component that was asked for by name is broken."""


@dataclass(frozen=True)
class Plugin:
    """A named component, and the package that offers it."""

    kind: str
    name: str
    package: str
    version: str
    entry: EntryPoint

    def load(self) -> Any:
        """The component itself."""
        try:
            component = self.entry.load()
        except (Exception, SystemExit) as error:
            raise self.failure(f"cannot be loaded ({cause_of(error, with_type=True)})") from error
        for method in _KINDS[self.kind][1]:
            if not callable(getattr(component, method, None)):
                raise self.failure(f"is invalid, because {self.entry.value} lacks {method}()")
        return component

    def failure(self, what: str | BaseException) -> PluginError:
        """An error that names this plugin. ``what`` is a predicate, or what the plugin raised."""
        what = what if isinstance(what, str) else f"failed ({cause_of(what, with_type=True)})"
        return PluginError(
            f"The {self.kind} {self.name!r} of {self.package} {self.version} {what}. "
            f"Upgrade, reinstall or uninstall {self.package}."
        )

    def fingerprint(self) -> str:
        """Changes with the package's version, and with the module that defines the component."""
        self.load()
        file = Path(getattr(sys.modules[self.entry.module], "__file__", None) or "")
        code = file.read_bytes() if file.is_file() else b""
        return f"{self.version} {hashlib.sha256(code).hexdigest()}"


class Registry(Mapping[str, _T]):
    """The components of one kind by name. Each is imported on first use."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._loaded: dict[Plugin, _T] = {}

    @property
    def plugins(self) -> Mapping[str, Plugin]:
        """What is registered, without importing any of it. The built-in ones come first."""
        return _scan()[self.kind]

    def __getitem__(self, name: str) -> _T:
        plugin = self.plugins[name]
        if plugin not in self._loaded:
            self._loaded[plugin] = cast(_T, plugin.load())
        return self._loaded[plugin]

    def __contains__(self, name: object) -> bool:
        return name in self.plugins

    def __iter__(self) -> Iterator[str]:
        return iter(self.plugins)

    def __len__(self) -> int:
        return len(self.plugins)

    def named(self, name: str) -> _T:
        """The component that a user asks for."""
        if name not in self:
            raise UsageError(
                f"Unknown {self.kind} {name!r}. Choose from {', '.join(self)}, or install the "
                "plugin that offers it."
            )
        return self[name]

    def built_in(self) -> dict[str, _T]:
        """The components that come with partialab."""
        return {name: self[name] for name, each in self.plugins.items() if each.package == _OWN}

    def added(self) -> dict[str, _T]:
        """The components of other packages. A broken one is left out, with a warning."""
        found = {}
        for name in (name for name, each in self.plugins.items() if each.package != _OWN):
            try:
                found[name] = self[name]
            except PluginError as error:
                warn_once(str(error))
        return found


def installed() -> list[dict[str, str | None]]:
    """The kind, name, package, version and ``error`` of every component. Plugins are loaded."""
    rows: list[dict[str, str | None]] = []
    for plugin in (each for named in _scan().values() for each in named.values()):
        problem = None
        try:
            if plugin.package != _OWN:
                plugin.load()
        except PluginError as error:
            warn_once(problem := str(error))
        facts = {key: getattr(plugin, key) for key in ("kind", "name", "package", "version")}
        rows.append({**facts, "error": problem})
    return rows


def refresh() -> None:
    """Look again, for packages that were installed while this process ran."""
    _scan.cache_clear()
    warn_once.cache_clear()


@cache
def warn_once(message: str) -> None:
    """Warn through the ``partialab`` logger, unless this process has already said so."""
    logger.warning(message)


@cache
def _scan() -> dict[str, dict[str, Plugin]]:
    found: dict[str, dict[str, Plugin]] = {kind: {} for kind in _KINDS}
    for plugin in sorted(_offered(), key=lambda each: (each.package != _OWN, each.package)):
        first = found[plugin.kind].setdefault(plugin.name, plugin)
        if first is not plugin:
            warn_once(str(plugin.failure(f"is ignored, because {first.package} has that name")))
    if not all(any(each.package == _OWN for each in named.values()) for named in found.values()):
        raise PartialabError(
            "partialab finds its components through its installed metadata, which is missing or "
            "out of date. Install it again: in a checkout, with `pip install -e .`."
        )
    return found


def _offered() -> Iterator[Plugin]:
    """Packages are read one by one, as ``entry_points()`` would fail whole on one damaged file."""
    from importlib.metadata import distributions

    kinds, seen = {group: kind for kind, (group, _) in _KINDS.items()}, set()
    for distribution in distributions():
        package = f"A package in {distribution.locate_file('')}"
        try:
            if "[partialab." not in (distribution.read_text("entry_points.txt") or ""):
                continue
            metadata = distribution.metadata
            package, version = metadata["Name"].lower().replace("_", "-"), metadata["Version"]
            entries = [entry for entry in distribution.entry_points if entry.group in kinds]
        except Exception as error:
            cause = cause_of(error, with_type=True)
            warn_once(f"{package} has damaged metadata ({cause}). Reinstall it.")
            continue
        if package not in seen:  # the first on the path is the one that Python imports
            seen.add(package)
            yield from (Plugin(kinds[e.group], e.name, package, version, e) for e in entries)
