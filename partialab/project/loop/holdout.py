"""A fair score without a test set: a random sample, asked in full and never trained on.

The sampler picks hard sentences, so whatever it leaves behind is too easy. The sample is therefore
reserved before the sampler sees the pool, and then asked little by little.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from partialab.store import corpus, shuffle
from partialab.store.queues import Asked

_LARGEST = 200
_SHARE_OF_POOL = 0.1
_SMALLEST_POOL = 50
# A longer document is drawn in runs of consecutive sentences, so that it cannot fill the sample.
_RUN = 10
# In a large pool, only runs that start with one of this many random sentences can be drawn.
_LOOKED_AT = 2700


def draw(connection: Connection, asked: Sequence[Asked]) -> list[int]:
    """Sentences to add to the reserve, a whole document at a time, from untouched documents."""
    held = sum(question.purpose == "holdout" for question in asked)
    if held >= _LARGEST:
        return []
    touched = {question.sentence_id for question in asked}
    touched.update(c.sentence.id for q in asked for c in q.question.contexts if c.sentence.id)
    untouched = shuffle.tail(connection, _LOOKED_AT + len(touched)) - touched
    wanted = min(_LARGEST, _SHARE_OF_POOL * (len(untouched) + held)) - held
    if len(untouched) < _SMALLEST_POOL or wanted <= 0:
        return []
    touched.update(corpus.trainable_ids(connection, labelled=True))
    runs = [
        run
        for document in shuffle.documents_of(connection, untouched)
        for start in range(0, len(document), _RUN)
        if document[start] in untouched
        and touched.isdisjoint(run := document[start : start + _RUN])
    ]
    drawn: dict[int, None] = {}
    for index in np.random.default_rng(held).permutation(len(runs)):
        if len(drawn) >= wanted:
            break
        drawn.update(dict.fromkeys(runs[index]))
    return list(drawn)


def due(costs: Sequence[float], asked: Sequence[Asked], room: float, share: float) -> int:
    """How many of the reserved questions, whose ``costs`` are in order, fit in this round.

    They take at most ``share`` of all that has been asked, this round's ``room`` included.
    """
    sent = [question for question in asked if question.state not in ("reserved", "withdrawn")]
    allowance = share * (room + sum(each.question.cost for each in sent))
    allowance -= sum(each.question.cost for each in sent if each.purpose == "holdout")
    return int(np.searchsorted(np.cumsum(costs), min(allowance, room / 2), side="right"))
