"""Finding stored documents by their ids or texts, so that another file can attach to them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from partialab.labels.annotation import Stretch
from partialab.labels.sentence import Record
from partialab.store.rows import digest, select_in, spellings
from partialab.store.tables import occurrences, records, sentences

_record, _place = records.c, occurrences.c


@dataclass(frozen=True)
class Stored:
    """A stored document without its labels. ``places`` has the occurrence of each sentence."""

    id: int
    import_id: int
    record: Record
    places: dict[Stretch, int] = field(default_factory=dict)


class Lookup:
    """Searches the documents that were stored before it was made."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.last: int = connection.scalar(select(func.max(_record.id))) or 0
        """The id of the newest, or 0 if there is none."""

    def with_ids(self, ids: Iterable[str | int]) -> list[Stored]:
        """The documents with these ids, as strings or as numbers."""
        return self._load(_record.external_id, (s for each in set(ids) for s in spellings(each)))

    def with_names(self, names: Iterable[str]) -> list[Stored]:
        """The records whose ``document`` is one of these."""
        return self._load(_record.document, set(names))

    def with_texts(self, texts: Iterable[str], *, other_ids: bool) -> list[Stored]:
        """The documents with these texts, apart from whitespace at their ends.

        Unless ``other_ids`` is true, only those with no id or one that starts with a zero.
        """
        digests = {digest(text.strip()) for text in texts}
        wanted = () if other_ids else (func.coalesce(_record.external_id, '"0').startswith('"0'),)
        short = select(_record.id).join_from(records, occurrences).join(sentences)
        short = short.where(_record.text.is_(None), *wanted)
        rows = [
            *select_in(self._connection, short, sentences.c.digest, digests),
            *select_in(
                self._connection, select(_record.id).where(*wanted), _record.digest, digests
            ),
        ]
        return self._load(_record.id, (key for (key,) in rows))

    def with_sentences(self, texts: Iterable[str]) -> dict[str, Stored]:
        """For each of these texts, the first document that has it among several sentences."""
        query = select(sentences.c.text, func.min(_record.id)).group_by(sentences.c.text)
        query = query.select_from(sentences).join(occurrences).join(records)
        query = query.where(_record.text.is_not(None), _record.id <= self.last)
        first = dict(select_in(self._connection, query, sentences.c.digest, map(digest, texts)))
        found = {each.id: each for each in self._load(_record.id, set(first.values()))}
        return {text: found[key] for text, key in first.items()}

    def _load(self, column: ColumnElement[Any], values: Iterable[Any]) -> list[Stored]:
        query = select(records).where(_record.id <= self.last)
        rows = {row.id: row for row in select_in(self._connection, query, column, values)}
        places = select(_place.record_id, _place.id, _place.start, _place.split, sentences.c.text)
        places = places.join_from(occurrences, sentences).order_by(_place.id)
        found: dict[int, Stored] = {}
        for key, occurrence, start, split, text in select_in(
            self._connection, places, _place.record_id, sorted(rows)
        ):
            if key not in found:
                _, import_id, whole, _, name, document, offset, meta, extra = rows[key]
                record = Record(
                    text if whole is None else whole,
                    id=None if name is None else json.loads(name),
                    document=document,
                    offset=offset,
                    meta=None if meta is None else json.loads(meta),
                    split=split,
                    extra=extra or {},
                )
                found[key] = Stored(key, import_id, record)
            found[key].places[start, start + len(text)] = occurrence
        return list(found.values())
