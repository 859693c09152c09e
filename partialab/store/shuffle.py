"""Parts of the pool at random, at a cost that does not grow with the pool.

Sentences in the order of their digests are a shuffle that the database has an index of, and that
no import disturbs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, func, select

from partialab.store.corpus import LABELLED, TRAINABLE
from partialab.store.rows import chunks
from partialab.store.tables import occurrences, sentences

_UNLABELLED = TRAINABLE & ~LABELLED


def window(connection: Connection, start: int, count: int) -> dict[int, int]:
    """The ids and lengths of ``count`` unlabelled, trainable sentences, or of all if fewer.

    They are those from ``start`` on in the shuffle, which begins again after its end.
    """
    query = select(sentences.c.id, func.length(sentences.c.text)).where(_UNLABELLED)
    query = query.order_by(sentences.c.digest)
    rows = [*connection.execute(query.offset(start).limit(count))]
    if start and not rows:
        total = connection.execute(select(func.count(sentences.c.id)).where(_UNLABELLED))
        return window(connection, start % max(1, total.scalar_one()), count)
    if len(rows) < count:
        rows += connection.execute(query.limit(min(start, count - len(rows))))
    return {key: length for key, length in rows}  # noqa: C416


def tail(connection: Connection, count: int) -> set[int]:
    """The last ``count`` unlabelled, trainable sentences of the shuffle."""
    query = select(sentences.c.id).where(_UNLABELLED).order_by(sentences.c.digest.desc())
    return set(connection.scalars(query.limit(count)))


def documents_of(connection: Connection, ids: Iterable[int]) -> list[list[int]]:
    """The trainable sentences of each document that has one of ``ids``, in the order of import.

    A sentence without a document stands alone.
    """
    place = occurrences.c
    query = select(place.id, place.document, place.sentence_id).join(sentences).where(TRAINABLE)
    own: list[Any] = []
    for chunk in chunks(ids):
        own += connection.execute(query.where(place.sentence_id.in_(chunk)))
    rows = [row for row in own if row.document is None]
    for names in chunks({row.document for row in own} - {None}):
        rows += connection.execute(query.where(place.document.in_(names)))
    grouped: dict[object, list[int]] = defaultdict(list)
    for _, document, sentence in sorted(rows, key=lambda row: row[0]):
        grouped[sentence if document is None else document].append(sentence)
    return list(grouped.values())
