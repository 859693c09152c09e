"""The context of a sentence: its neighbours in its document, and its metadata."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from partialab.store.rows import select_in
from partialab.store.tables import occurrences, records, sentences


@dataclass(frozen=True)
class Context:
    """The ids and texts of the previous and next sentences, and the sentence's own ``meta``."""

    ids: tuple[int | None, int | None] = (None, None)
    texts: tuple[str, str] = ("", "")
    meta: Any = None


def contexts_of(connection: Connection, ids: Iterable[int]) -> dict[int, Context]:
    """The context of each sentence's first occurrence, preferring one that is in a document."""
    place, whole = occurrences.c, records.c
    first: dict[int, Any] = {}
    query = select(place.id, place.sentence_id, whole.document, whole.meta).join(records)
    query = query.order_by(whole.document.is_(None), place.id)
    for row in select_in(connection, query, place.sentence_id, ids):
        first.setdefault(row.sentence_id, row)
    around = _neighbours(connection, first.values())
    texts: dict[int | None, str] = {None: ""}
    needed = {key for pair in around.values() for key in pair if key is not None}
    lines = select(sentences.c.id, sentences.c.text)
    texts.update(select_in(connection, lines, sentences.c.id, needed))
    found = {}
    for key, row in first.items():
        before, after = around[row.id]
        meta = None if row.meta is None else json.loads(row.meta)
        found[key] = Context((before, after), (texts[before], texts[after]), meta)
    return found


def _neighbours(connection: Connection, places: Collection[Any]) -> dict[int, list[int | None]]:
    """The sentences before and after each occurrence. Documents are streamed, not loaded."""
    place, whole = occurrences.c, records.c
    around: dict[int, list[int | None]] = {row.id: [None, None] for row in places}
    query = select(place.id, place.sentence_id, whole.document, whole.import_id).join(records)
    query = query.order_by(place.id)
    names = {row.document for row in places} - {None}
    # Two files may use the same document names, so documents are told apart by their import too.
    last: dict[tuple[str, int], tuple[int, int]] = {}
    for key, sentence, name, source in select_in(connection, query, whole.document, names):
        if previous := last.get((name, source)):
            if key in around:
                around[key][0] = previous[1]
            if previous[0] in around:
                around[previous[0]][1] = sentence
        last[name, source] = key, sentence
    return around
