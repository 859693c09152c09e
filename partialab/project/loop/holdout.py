"""A fair score without a test set: a random sample, asked in full and never trained on.

The sampler picks hard sentences, so whatever it leaves behind is too easy. The sample is therefore
reserved before the sampler sees the pool, and then asked little by little. Whole documents are
reserved, so that none is shared with training, but only a sentence or two of each is asked.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from partialab.store import corpus, shuffle
from partialab.store.queues import Asked

LARGEST = 200
"""The most sentences that are asked while there is anything else to ask."""

_SHARE_OF_POOL = 0.1
_SMALLEST_POOL = 50
# Mistakes come together in documents. To reach this many, a larger share is reserved.
_ENOUGH_DOCUMENTS = 30
_LARGEST_SHARE = 0.2
# A longer document would leave room for too few others, so its sentences are drawn one by one.
_LONGEST_DOCUMENT = 100
_LONGEST_SHARE = 0.05
# In a large pool, only documents that start with one of this many random sentences can be drawn.
_LOOKED_AT = 8000


def draw(connection: Connection, asked: Sequence[Asked]) -> list[int]:
    """Sentences to add to the reserve, from untouched documents, in the order to ask them."""
    held = sum(question.purpose == "holdout" for question in asked)
    if held >= LARGEST:
        return []
    touched = {question.sentence_id for question in asked}
    touched.update(c.sentence.id for q in asked for c in q.question.contexts if c.sentence.id)
    untouched = shuffle.tail(connection, _LOOKED_AT + len(touched)) - touched
    pool = len(untouched) + held
    if len(untouched) < _SMALLEST_POOL or held >= _SHARE_OF_POOL * pool:
        return []
    touched.update(corpus.trainable_ids(connection, labelled=True))
    units = [
        unit
        for unit in units_of(shuffle.documents_of(connection, untouched), pool)
        if unit[0] in untouched and touched.isdisjoint(unit)
    ]
    return sample(units, pool, np.random.default_rng(held), held)


def units_of(documents: Iterable[Sequence[int]], pool: int) -> Iterator[Sequence[int]]:
    """What can be drawn from a ``pool`` of so many sentences: whole documents, if they fit."""
    longest = min(_LONGEST_DOCUMENT, _LONGEST_SHARE * pool)
    for document in documents:
        yield from [document] if len(document) <= longest else ([each] for each in document)


def sample(
    units: Sequence[Sequence[int]], pool: int, rng: np.random.Generator, held: int = 0
) -> list[int]:
    """The sentences of random ``units``, to add to the ``held`` ones.

    Any start of the list is a fair sample of sentences, and has as many documents as that allows.
    """
    places: dict[int, float] = {}
    for count, index in enumerate(rng.permutation(len(units)), held):
        share = (held + len(places)) / pool
        varied = count >= min(_ENOUGH_DOCUMENTS, _SHARE_OF_POOL * pool)
        if count >= LARGEST or share >= (_SHARE_OF_POOL if varied else _LARGEST_SHARE):
            break
        unit = units[index]
        # Each sentence's place is uniform from 0 to 1, and a document's are evenly spaced.
        spaced = (rng.permutation(len(unit)) + rng.random()) / len(unit)
        places |= zip(unit, spaced.tolist(), strict=True)
    return sorted(places, key=places.__getitem__)


def due(costs: Sequence[float], asked: Sequence[Asked], room: float, share: float) -> int:
    """How many of the reserved questions, whose ``costs`` are in order, fit in this round.

    They take at most ``share`` of all that has been asked, this round's ``room`` included.
    """
    sent = [question for question in asked if question.state not in ("reserved", "withdrawn")]
    allowance = share * (room + sum(each.question.cost for each in sent))
    allowance -= sum(each.question.cost for each in sent if each.purpose == "holdout")
    left = LARGEST - sum(each.purpose == "holdout" for each in sent)
    return fitting(costs[: max(left, 0)], min(allowance, room / 2))


def fitting(costs: Sequence[float], room: float) -> int:
    """How many of the first ``costs`` add up to ``room`` at most."""
    return int(np.searchsorted(np.cumsum(costs), room, side="right"))
