"""The code that runs in Ray's worker processes."""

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
class RemoteJob:
    """A job as references into the object store. It is small, as it is sent with every item."""

    key: str
    version: str
    prepare: Any
    folders: Mapping[str, Mapping[str, Sequence[Any]]]
    """The blocks of each file of each folder."""


_prepared: dict[str, Callable[[Any], Any]] = {}
"""The last job that this process worked on."""


def work(job: RemoteJob, item: Any) -> Any:
    """Process one item. A new or restarted worker first prepares the job."""
    if job.key not in _prepared:
        _prepared.clear()
        _prepared[job.key] = _prepare(job)
    return _prepared[job.key](item)


def _prepare(job: RemoteJob) -> Callable[[Any], Any]:
    if job.version != __version__:
        raise PartialabError(
            f"The worker has partialab {__version__}, but the driver has {job.version}. "
            "Install the same version on every node."
        )
    with tempfile.TemporaryDirectory(prefix="partialab-", ignore_cleanup_errors=True) as scratch:
        folders = {name: Path(scratch, str(at)) for at, name in enumerate(job.folders)}
        for name, files in job.folders.items():
            folders[name].mkdir()
            for file, blocks in files.items():
                path = folders[name] / file
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as stream:
                    stream.writelines(ray.get(block) for block in blocks)
        prepared: Callable[[Any], Any] = ray.get(job.prepare)(folders)
        return prepared
