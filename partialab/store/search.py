"""Finding sentences by their text or by their labels."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, union

from partialab.labels.sentence import Split
from partialab.store.corpus import HOLDOUT, OWN_TASK, SCORED, LabelRow, labels_of
from partialab.store.guidelines import newest
from partialab.store.label_types import LateTypes
from partialab.store.rows import LIVE, chunks, select_in
from partialab.store.tables import annotation_rows, occurrences, records, sentences

_label, _place = annotation_rows.c, occurrences.c


class Place(NamedTuple):
    """Where a sentence occurs: its document's ``id``, and its ``start`` in that document."""

    occurrence: int
    id: str | int | None
    start: int
    split: Split


def texts_with(connection: Connection, needle: str) -> Iterable[Any]:
    """The id and text of each sentence that has ``needle``, which is letters and digits."""
    query, text = select(sentences.c.id, sentences.c.text).where(OWN_TASK), sentences.c.text
    # Whether a database ignores case beyond ASCII depends on its build and locale.
    cases = ({each, each.lower(), each.upper(), each.upper().lower()} for each in needle)
    classes = "".join(f"[{''.join(sorted(each))}]" for each in cases)
    if needle and connection.dialect.name != "sqlite":
        query = query.where(text.regexp_match(classes))
    elif needle:
        simple = needle.isascii() or needle.lower() == needle.upper()
        query = query.where(text.contains(needle) if simple else text.op("GLOB")(f"*{classes}*"))
    return chain.from_iterable(connection.execute(query).partitions(10_000))


def copies(connection: Connection) -> dict[int, int]:
    """How often each sentence occurs, if that is more than once."""
    query = select(_place.sentence_id, func.count()).group_by(_place.sentence_id)
    return dict(connection.execute(query.having(func.count() > 1)).all())


def places_of(connection: Connection, ids: Iterable[int]) -> dict[int, list[Place]]:
    """Every occurrence of each of these sentences."""
    columns = (_place.id, records.c.external_id, records.c.document, _place.start, _place.split)
    query = select(_place.sentence_id, *columns).join(records).order_by(_place.id)
    found: dict[int, list[Place]] = {}
    for key, at, name, document, start, split in select_in(
        connection, query, _place.sentence_id, ids
    ):
        named = document if name is None else json.loads(name)
        found.setdefault(key, []).append(Place(at, named, start, split))
    return found


def ever_labelled(connection: Connection) -> set[int]:
    """The sentences that have, or have had, a label."""
    return set(connection.scalars(select(_label.sentence_id).distinct()))


def measuring(connection: Connection) -> set[int]:
    """The sentences that score the model: dev, test and held-out."""
    return set(connection.scalars(union(SCORED, HOLDOUT)))


def origins(connection: Connection, rows: Iterable[int]) -> dict[int, tuple[str, int]]:
    """The date of each of these label rows, and its version of the guidelines."""
    original, last = annotation_rows.alias(), newest(connection)
    made = func.coalesce(original.c.created_at, _label.created_at)
    query = select(_label.id, made, _label.guidelines)
    query = query.outerjoin_from(annotation_rows, original, original.c.id == _label.amends)
    found = select_in(connection, query, _label.id, rows)
    return {key: (f"{time:%Y-%m-%d}", version or last) for key, time, version in found}


def current_labels(connection: Connection) -> Iterator[dict[int, list[LabelRow]]]:
    """The labels of this task's sentences, without the answers to audits, a batch at a time."""
    query = select(sentences.c.id).join(annotation_rows).where(OWN_TASK, LIVE).distinct()
    late = LateTypes(connection)
    for chunk in chunks(sorted(connection.scalars(query))):
        yield labels_of(connection, chunk, late, audits=False)


def sentences_labelled(connection: Connection, wanted: Callable[[LabelRow], bool]) -> list[int]:
    """The sentences that have a ``wanted`` label."""
    batches = current_labels(connection)
    return [key for batch in batches for key, rows in batch.items() if any(map(wanted, rows))]
