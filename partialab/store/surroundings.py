"""What stands around a sentence in its document."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from partialab.store.rows import chunks
from partialab.store.text_tables import occurrences, sentences


@dataclass(frozen=True)
class Surroundings:
    """The ids and texts of the sentences before and after one, and its ``meta``."""

    ids: tuple[int | None, int | None] = (None, None)
    texts: tuple[str, str] = ("", "")
    meta: Any = None


def surroundings_of(connection: Connection, ids: Iterable[int]) -> dict[int, Surroundings]:
    """Each sentence as it stands at its first occurrence, preferring one in a document."""
    place = occurrences.c
    first: dict[int, Any] = {}
    for chunk in chunks(ids):
        query = select(place.id, place.sentence_id, place.document, place.import_id, place.meta)
        query = query.where(place.sentence_id.in_(chunk))
        for row in connection.execute(query.order_by(place.document.is_(None), place.id)):
            first.setdefault(row.sentence_id, row)
    # Two files may give their documents the same names, so a document is of one import.
    documents: dict[tuple[str, int], list[Any]] = defaultdict(list)
    for names in chunks({row.document for row in first.values()} - {None}):
        lines = select(place.id, place.sentence_id, place.document, place.import_id)
        lines = lines.add_columns(sentences.c.text).join(sentences).where(place.document.in_(names))
        for line in connection.execute(lines.order_by(place.id)):
            documents[line.document, line.import_id].append(line)
    around = {
        line.id: (before, after)
        for held in documents.values()
        for before, line, after in zip([None, *held[:-1]], held, [*held[1:], None], strict=True)
    }
    found = {}
    for key, row in first.items():
        before, after = around.get(row.id, (None, None))
        found[key] = Surroundings(
            (before.sentence_id if before else None, after.sentence_id if after else None),
            (before.text if before else "", after.text if after else ""),
            None if row.meta is None else json.loads(row.meta),
        )
    return found
