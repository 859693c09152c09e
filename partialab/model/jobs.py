"""An encoder or a saved tagger as a job, for workers that share no disk with this process."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from partialab.executors import Job
from partialab.labels.predictions import Prediction
from partialab.labels.sentence import Sentence
from partialab.model.device import one_thread, resolve_device
from partialab.model.encoding.encoder import Features, Source
from partialab.model.encoding.registry import folder_of, moved_to, open_encoder
from partialab.model.folder import ENCODER
from partialab.model.tagger import Tagger

_T = TypeVar("_T")
_Work = Callable[[Sequence[Sentence]], list[_T]]


def encoding_job(name: str, revision: str, device: str) -> Job:
    """Turns lists of sentences into lists of features."""
    return Job(partial(_encoding, name, revision, device), _folders(name), device)


def tagging_job(folder: Path, encoder: Source, device: str) -> Job:
    """Turns lists of sentences into lists of predictions. ``encoder`` is that model's."""
    apart = {} if (folder / ENCODER).is_dir() else _folders(encoder.name)
    return Job(
        partial(_tagging, encoder.name, device), {"model": folder.resolve(), **apart}, device
    )


def _folders(encoder: str) -> dict[str, Path]:
    """A model on the hub is left for each worker to fetch."""
    return {"encoder": folder} if (folder := folder_of(encoder)) else {}


def _encoding(
    name: str, revision: str, device: str, folders: Mapping[str, Path]
) -> _Work[Features]:
    name = moved_to(name, folders["encoder"]) if folders else name
    return _loaded(open_encoder(name, revision=revision, device=resolve_device(device)).encode)


def _tagging(encoder: str, device: str, folders: Mapping[str, Path]) -> _Work[Prediction]:
    moved = moved_to(encoder, folders["encoder"]) if "encoder" in folders else None
    return _loaded(Tagger.load(folders["model"], device=device, encoder=moved).tag)


def _loaded(work: _Work[_T]) -> _Work[_T]:
    def alone(sentences: Sequence[Sentence]) -> list[_T]:
        with one_thread():
            return work(sentences)

    alone([Sentence("a", ((0, 1),))])  # weights load on first use, and the folders will not last
    return alone
