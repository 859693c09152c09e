"""A fair score without a test set: a random sample, asked in full and never trained on.

The sampler picks hard sentences, so whatever it leaves behind is too easy. The sample is therefore
reserved before the sampler sees the pool, and then asked little by little. Whole documents are
reserved, so that none is shared with training, but only a few sentences of each are asked.
"""

from collections import Counter
from collections.abc import Sequence, Set
from typing import NamedTuple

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
    """The reserved sentences, with more if the pool has grown, in the order to ask them."""
    reserved = [each.sentence_id for each in asked if each.state == "reserved"]
    held = sum(question.purpose == "holdout" for question in asked)
    if held >= LARGEST:
        return reserved
    touched = corpus.touched_ids(connection)
    untouched = shuffle.tail(connection, _LOOKED_AT + len(asked)) - touched
    pool = len(untouched) + held
    if len(untouched) < _SMALLEST_POOL or held >= _SHARE_OF_POOL * pool:
        return reserved
    units = units_of(shuffle.documents_of(connection, untouched), pool, touched)
    units = [unit for unit in units if unit.sentences[0] in untouched]
    known = held, corpus.count_held_out_documents(connection)
    new = sample(units, pool, np.random.default_rng(held), *known)
    places = {key: at / len(each) for each in (reserved, new) for at, key in enumerate(each)}
    return sorted(places, key=places.__getitem__)


class Unit(NamedTuple):
    """Sentences that are drawn together, and the number of their document."""

    sentences: Sequence[int]
    document: int


def units_of(
    documents: Sequence[Sequence[int]], pool: int, touched: Set[int] = frozenset()
) -> list[Unit]:
    """What can be drawn from a ``pool`` of so many sentences: whole documents, where possible.

    A sentence that several documents have, such as a greeting, belongs to none. Documents that have
    been ``touched`` are left out, unless they are most of the pool.
    """
    longest = min(_LONGEST_DOCUMENT, _LONGEST_SHARE * pool)
    owners = Counter(key for document in documents for key in {*document})
    clean, used, common = list[Unit](), list[Unit](), dict[int, Unit]()
    for number, document in enumerate(documents):
        own = [key for key in dict.fromkeys(document) if owners[key] == 1]
        common |= {key: Unit([key], number) for key in document if owners[key] > 1}
        if not touched.isdisjoint(own):
            used += [Unit([key], number) for key in own if key not in touched]
        elif len(own) > longest:
            clean += [Unit([key], number) for key in own]
        elif own:
            clean.append(Unit(own, number))
    is_enough = sum(len(unit.sentences) for unit in clean) >= len(used)
    return [
        *clean,
        *(u for key, u in common.items() if key not in touched),
        *used * (not is_enough),
    ]


def sample(
    units: Sequence[Unit], pool: int, rng: np.random.Generator, held: int = 0, documents: int = 0
) -> list[int]:
    """The sentences of random ``units``, to add to those ``held`` from so many ``documents``.

    Any start of the list is a fair sample of sentences, and has as many documents as that allows.
    """
    wanted = min(_ENOUGH_DOCUMENTS, _SHARE_OF_POOL * pool, len({each.document for each in units}))
    places, seen = dict[int, float](), set[int]()
    for count, index in enumerate(rng.permutation(len(units)), held):
        most = _SHARE_OF_POOL if documents + len(seen) >= wanted else _LARGEST_SHARE
        if count >= LARGEST or held + len(places) >= most * pool:
            break
        keys, document = units[index]
        seen.add(document)
        # Each sentence's place is uniform from 0 to 1, and a document's are evenly spaced.
        spaced = (rng.permutation(len(keys)) + rng.random()) / len(keys)
        places |= zip(keys, spaced.tolist(), strict=True)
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
