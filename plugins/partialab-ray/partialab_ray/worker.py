"""The side that runs in Ray's worker processes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from partialab import __version__
from partialab.errors import PartialabError


@dataclass(frozen=True)
class Parcel:
    """A job as references into the object store. It is small, as it goes with every item."""

    key: str
    version: str
    prepare: Any
    folders: Mapping[str, Mapping[str, Sequence[Any]]]
    """The blocks of each file of each folder."""


_prepared: dict[str, Callable[[Any], Any]] = {}
"""The last job that this process worked on."""


def work(parcel: Parcel, item: Any) -> Any:
    """Do one item. A process that is new, or has replaced a dead one, first prepares the job."""
    if parcel.key not in _prepared:
        _prepared.clear()
        _prepared[parcel.key] = _prepare(parcel)
    return _prepared[parcel.key](item)


def _prepare(parcel: Parcel) -> Callable[[Any], Any]:
    if parcel.version != __version__:
        raise PartialabError(
            f"partialab is {__version__} there and {parcel.version} here. Install one version."
        )
    with tempfile.TemporaryDirectory(prefix="partialab-", ignore_cleanup_errors=True) as scratch:
        folders = {name: Path(scratch, str(at)) for at, name in enumerate(parcel.folders)}
        for name, files in parcel.folders.items():
            folders[name].mkdir()
            for file, blocks in files.items():
                path = folders[name] / file
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as stream:
                    stream.writelines(ray.get(block) for block in blocks)
        prepared: Callable[[Any], Any] = ray.get(parcel.prepare)(folders)
        return prepared
