"""Random samples of the pool, at a cost that does not grow with the size of the pool.

Ordering sentences by their digests gives a shuffle that the database has an index for, and that
later imports do not reorder.
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, func, select, update

from partialab.store.corpus import LABELLED, TRAINABLE, VOTED
from partialab.store.rows import digest, select_in
from partialab.store.tables import occurrences, records, sentences

_UNLABELLED = TRAINABLE & ~LABELLED


def window(
    connection: Connection, start: int, count: int, *, voted: bool = False
) -> dict[int, int]:
    """The ids and lengths of up to ``count`` unlabelled, trainable sentences.

    They are taken from position ``start`` of the shuffle onwards, wrapping around at its end.
    ``voted`` keeps only those about which a machine says something.
    """
    wanted = _UNLABELLED & VOTED if voted else _UNLABELLED
    query = select(sentences.c.id, func.length(sentences.c.text)).where(wanted)
    query = query.order_by(sentences.c.digest)
    rows = [*connection.execute(query.offset(start).limit(count))]
    if start and not rows:
        total = connection.execute(select(func.count(sentences.c.id)).where(wanted))
        return window(connection, start % max(1, total.scalar_one()), count, voted=voted)
    if len(rows) < count:
        rows += connection.execute(query.limit(min(start, count - len(rows))))
    return {key: length for key, length in rows}  # noqa: C416


def tail(connection: Connection, count: int) -> set[int]:
    """The last ``count`` unlabelled, trainable sentences of the shuffle."""
    query = select(sentences.c.id).where(_UNLABELLED).order_by(sentences.c.digest.desc())
    return set(connection.scalars(query.limit(count)))


def audit_order(connection: Connection) -> list[int]:
    """Every trainable sentence, in a second shuffle that has nothing to do with the first."""
    query = select(sentences.c.id).where(TRAINABLE).order_by(func.substr(sentences.c.digest, 17))
    return list(connection.scalars(query))


def reshuffle(connection: Connection, seed: int) -> None:
    """Give a simulation another shuffle. Afterwards, no sentence can be looked up by its text."""
    stored = connection.execute(select(sentences.c.id, sentences.c.digest))
    rows = [{"target": key, "digest": digest([seed, old])} for key, old in stored]
    connection.execute(update(sentences).where(sentences.c.id == bindparam("target")), rows)


def documents_of(connection: Connection, ids: Iterable[int]) -> list[list[int]]:
    """The trainable sentences of each document that has one of ``ids``, in the order of import.

    A sentence without a document is a group of its own.
    """
    place, name = occurrences.c, records.c.document
    query = select(place.id, name, place.sentence_id).join(records).join(sentences).where(TRAINABLE)
    own = list(select_in(connection, query, place.sentence_id, ids))
    rows = [row for row in own if row.document is None]
    rows += select_in(connection, query, name, {row.document for row in own} - {None})
    grouped: dict[object, list[int]] = defaultdict(list)
    for _, document, sentence in sorted(rows, key=lambda row: row[0]):
        grouped[sentence if document is None else document].append(sentence)
    return list(grouped.values())
