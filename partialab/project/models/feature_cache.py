"""Filling the feature cache ahead of the rounds that will read it."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

from partialab import executors
from partialab.errors import PartialabError, UsageError
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.encoding.cache import CAP_VARIABLE, key_of
from partialab.model.encoding.encoder import Features, Source
from partialab.model.encoding.features import cache_of
from partialab.model.encoding.registry import open_encoder
from partialab.model.jobs import encoding_job
from partialab.model.settings import PRESETS
from partialab.progress import SILENT
from partialab.project.models import saved
from partialab.project.models.options import encoder_name
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus
from partialab.units import counted

_SORTED_TOGETHER = 4096
_BATCH = 128


@dataclass(frozen=True)
class Encoded(Result):
    """How many ``sentences`` the pool has, and how many of them had to be ``encoded``."""

    encoder: str
    sentences: int
    encoded: int
    seconds: float


def encode_pool(
    space: Workspace, encoder: str | None, device: str, executor: str | None, jobs: int | None
) -> Encoded:
    """Cache the features of every trainable sentence. Only this process touches the cache."""
    began = time.perf_counter()
    executors.check(executor, jobs)
    options = saved.last_options(space)
    name = encoder_name(space, replace(options, encoder=encoder or options.encoder))
    parallel = bool(executor or jobs)
    source = open_encoder(name, device=None if parallel else resolve_device(device))
    if not source.cached:
        raise UsageError(f"The features of {name} are never cached, so there is nothing to do.")
    if not PRESETS[options.preset].frozen_encoder:
        space.progress.warn(f"The last training used {options.preset}, which reads no cache.")
    with space.database.transaction() as connection:
        ids = [key for it in (True, False) for key in corpus.trainable_ids(connection, labelled=it)]
    store, encoded = cache_of(source, space.cache, SILENT), 0

    def missing(advance: Callable[[int], None]) -> Iterator[Sequence[Sentence]]:
        for batch in _batches(space, ids):
            found = store.read({key_of(sentence): sentence for sentence in batch})
            advance(len(found))
            if absent := [sentence for sentence in batch if key_of(sentence) not in found]:
                yield absent

    try:
        with closing(store), space.progress.task("Encoding", len(ids)) as advance:
            for batch, features in _encoded(source, missing(advance), device, executor, jobs):
                store.write(dict(zip(map(key_of, batch), features, strict=True)))
                if store.full:
                    raise PartialabError(
                        f"The cache is full after {counted(encoded, 'more sentence')}. Raise "
                        f"{CAP_VARIABLE}, or leave the rest: a round encodes what it needs."
                    )
                encoded += len(batch)
                advance(len(batch))
    except sqlite3.Error as error:
        raise PartialabError(
            f"Caching the features failed ({error}). Check the free space, or delete {store.path}."
        ) from error
    return Encoded(name, len(ids), encoded, round(time.perf_counter() - began, 2))


def _encoded(
    source: Source,
    batches: Iterator[Sequence[Sentence]],
    device: str,
    executor: str | None,
    jobs: int | None,
) -> Iterator[tuple[Sequence[Sentence], list[Features]]]:
    if not (executor or jobs):
        yield from ((batch, source.encode(batch)) for batch in batches)
    elif first := next(batches, None):
        job = encoding_job(source.name, source.revision, executors.worker_device(device, executor))
        with executors.start(job, executor, jobs) as workers:
            yield from executors.as_finished(workers, chain([first], batches))


def _batches(space: Workspace, ids: Sequence[int]) -> Iterator[list[Sentence]]:
    """Batches of sentences of similar length. No transaction stays open while they are encoded."""
    for start in range(0, len(ids), _SORTED_TOGETHER):
        with space.database.transaction() as connection:
            block = corpus.load_sentences(connection, ids[start : start + _SORTED_TOGETHER])
        ordered = sorted(block.values(), key=lambda sentence: len(sentence.text))
        yield from (ordered[at : at + _BATCH] for at in range(0, len(ordered), _BATCH))
