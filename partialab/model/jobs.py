"""Encoding and tagging as executor jobs, for workers that may share no disk with this process."""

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
    """A job that turns lists of sentences into lists of features."""
    return Job(partial(_encoding, name, revision, device), _folders(name), device)


def tagging_job(folder: Path, encoder: Source, device: str) -> Job:
    """A job that tags lists of sentences with the model in ``folder``, which uses ``encoder``."""
    separate = {} if (folder / ENCODER).is_dir() else _folders(encoder.name)
    return Job(
        partial(_tagging, encoder.name, device), {"model": folder.resolve(), **separate}, device
    )


def _folders(encoder: str) -> dict[str, Path]:
    """The folders to send to the workers. Each worker downloads a Hub model for itself."""
    return {"encoder": folder} if (folder := folder_of(encoder)) else {}


def _encoding(
    name: str, revision: str, device: str, folders: Mapping[str, Path]
) -> _Work[Features]:
    name = moved_to(name, folders["encoder"]) if folders else name
    return _preloaded(open_encoder(name, revision=revision, device=resolve_device(device)).encode)


def _tagging(encoder: str, device: str, folders: Mapping[str, Path]) -> _Work[Prediction]:
    moved = moved_to(encoder, folders["encoder"]) if "encoder" in folders else None
    return _preloaded(Tagger.load(folders["model"], device=device, encoder=moved).tag)


def _preloaded(work: _Work[_T]) -> _Work[_T]:
    def on_one_thread(sentences: Sequence[Sentence]) -> list[_T]:
        with one_thread():
            return work(sentences)

    # Load the weights now: they are read on first use, and the folders are temporary.
    on_one_thread([Sentence("a", ((0, 1),))])
    return on_one_thread
