"""The part of a large pool that one round looks at."""

from __future__ import annotations

import numpy as np
from sqlalchemy import Connection

from partialab.store import asking, corpus

POOL_SAMPLE = 3000
_SHIFT_PER_QUESTION = 8


def unlabelled_sample(connection: Connection) -> list[int]:
    """At most ``POOL_SAMPLE`` unlabelled, trainable sentences.

    The sample is a window on a fixed shuffle that slides as questions are asked, so each round
    sees new text while most of what it sees is already encoded.
    """
    ids = np.array(corpus.trainable_ids(connection, labelled=False), dtype=np.uint64)
    if len(ids) > POOL_SAMPLE:
        # Multiplying by the golden ratio modulo 2^64 scatters consecutive ids evenly.
        ids = ids[np.argsort(ids * np.uint64(0x9E3779B97F4A7C15))]
        shift = _SHIFT_PER_QUESTION * asking.count_asked(connection)
        ids = np.sort(np.roll(ids, -shift)[:POOL_SAMPLE])
    return [int(key) for key in ids]
