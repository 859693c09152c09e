"""What stands around a sentence in its document."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from partialab.store.rows import chunks
from partialab.store.tables import occurrences, sentences


@dataclass(frozen=True)
class Context:
    """The ids and texts of the sentences before and after one, and its ``meta``."""

    ids: tuple[int | None, int | None] = (None, None)
    texts: tuple[str, str] = ("", "")
    meta: Any = None


def contexts_of(connection: Connection, ids: Iterable[int]) -> dict[int, Context]:
    """Each sentence as it stands at its first occurrence, preferring one in a document."""
    place = occurrences.c
    first: dict[int, Any] = {}
    for chunk in chunks(ids):
        query = select(place.id, place.sentence_id, place.document, place.import_id, place.meta)
        query = query.where(place.sentence_id.in_(chunk))
        for row in connection.execute(query.order_by(place.document.is_(None), place.id)):
            first.setdefault(row.sentence_id, row)
    around = _neighbours(connection, first.values())
    texts: dict[int | None, str] = {None: ""}
    for chunk in chunks({key for pair in around.values() for key in pair if key is not None}):
        lines = select(sentences.c.id, sentences.c.text).where(sentences.c.id.in_(chunk))
        texts.update(connection.execute(lines).all())
    found = {}
    for key, row in first.items():
        before, after = around[row.id]
        meta = None if row.meta is None else json.loads(row.meta)
        found[key] = Context((before, after), (texts[before], texts[after]), meta)
    return found


def _neighbours(connection: Connection, places: Collection[Any]) -> dict[int, list[int | None]]:
    """The sentences before and after each of these occurrences. No document is held in memory."""
    place = occurrences.c
    around: dict[int, list[int | None]] = {row.id: [None, None] for row in places}
    query = select(place.id, place.sentence_id, place.document, place.import_id).order_by(place.id)
    for names in chunks({row.document for row in places} - {None}):
        # Two files may give their documents the same names, so a document is of one import.
        last: dict[tuple[str, int], tuple[int, int]] = {}
        for key, sentence, name, source in connection.execute(
            query.where(place.document.in_(names))
        ):
            if previous := last.get((name, source)):
                if key in around:
                    around[key][0] = previous[1]
                if previous[0] in around:
                    around[previous[0]][1] = sentence
            last[name, source] = key, sentence
    return around
