"""Getting the features of sentences: from the cache if possible, and otherwise by encoding."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from partialab.labels.sentence import Sentence
from partialab.model.batches import batched
from partialab.model.encoding.cache import FeatureCache, key_of
from partialab.model.encoding.encoder import Features, Source
from partialab.progress import SILENT, Progress

FEATURE_VERSION = 1
"""The version of the way features are computed. Caches and saved models record it."""

# How many characters are encoded and stored at a time. This takes a few seconds.
_CHUNK = 30_000


def cache_of(encoder: Source, folder: Path, progress: Progress) -> FeatureCache:
    """The part of the cache in ``folder`` that holds this revision's features."""
    return FeatureCache(folder, f"{encoder.name}@{encoder.revision}#{FEATURE_VERSION}", progress)


def features_of(
    sentences: Sequence[Sentence],
    encoder: Source,
    *,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> list[Features]:
    """The features of each sentence, read from the ``cache`` folder or computed and stored in it.

    They are stored a chunk at a time, so an interrupted run keeps what it had encoded. If the
    cache cannot be used, there is a warning and encoding continues without it.
    """
    found: dict[bytes, Features] = {}
    keys = [key_of(sentence) for sentence in sentences]
    wanted = dict(zip(keys, sentences, strict=True))
    if cache is not None and encoder.cached:
        store = cache_of(encoder, cache, progress)
        try:
            with closing(store):
                found |= store.read(wanted)
                _encode(wanted, found, encoder, progress, store.write)
        except (sqlite3.Error, OSError) as error:
            progress.warn(f"Continuing without the feature cache ({error}). Delete {store.path}.")
    _encode(wanted, found, encoder, progress, None)
    return [found[key] for key in keys]


def _encode(
    wanted: dict[bytes, Sentence],
    found: dict[bytes, Features],
    encoder: Source,
    progress: Progress,
    save: Callable[[Mapping[bytes, Features]], None] | None,
) -> None:
    # Sentences of similar length share a batch, which halves the time spent on padding.
    missing = sorted((key for key in wanted if key not in found), key=lambda k: len(wanted[k].text))
    if not missing:
        return
    with progress.task("Encoding", len(missing)) as advance:
        for chunk in batched(missing, lambda key: len(wanted[key].text), _CHUNK):
            new = dict(zip(chunk, encoder.encode([wanted[key] for key in chunk]), strict=True))
            found |= new
            if save:
                save(new)
            advance(len(chunk))
