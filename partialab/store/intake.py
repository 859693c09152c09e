"""Storing records so that storing them again changes nothing."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from partialab.labels.annotation import Annotation, first_labels
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.settle import in_conflict
from partialab.store.rows import LIVE, annotation_from, annotation_values, chunks, digest
from partialab.store.tables import annotation_rows
from partialab.store.text_tables import imports, occurrences, sentences


@dataclass
class Added:
    """What an import brought. ``duplicates`` are records whose text was already there."""

    sentences: int = 0
    duplicates: int = 0
    occurrences: int = 0
    annotations: int = 0
    corrected: int = 0
    spans: int = 0


class Intake:
    """One import, inside the caller's transaction.

    An occurrence is known by its text, split, id, document, offset, meta and other keys, and by
    how many records just like it came before it in the import. So a grown file adds
    only what is new, and a labelled copy of a text file labels the occurrences that are there.
    """

    def __init__(
        self, connection: Connection, files: Sequence[str], options: Mapping[str, Any]
    ) -> None:
        self.added = Added()
        self._connection = connection
        self._repeats: Counter[str] = Counter()
        self._earlier = connection.execute(select(imports.c.id, imports.c.files)).all()
        self._same_file: set[int] = set()
        statement = insert(imports).values(files=list(files), options=dict(options))
        self._id = connection.execute(statement.returning(imports.c.id)).scalar_one()

    def add_file(self, path: str, records: Iterable[Record]) -> int:
        """Store the records of one file, and count them. One with no split goes to the pool."""
        self._same_file = {row.id for row in self._earlier if path != "-" and path in row.files}
        repeats, before = self._repeats, self._repeats.total()
        for chunk in chunks(records):
            sentence_ids = self._sentences(chunk)
            rows = []
            for record, sentence_id in zip(chunk, sentence_ids, strict=True):
                split = record.split or "pool"
                place = (split, record.id, record.document, record.offset)
                alike = digest([record.text, *place, record.meta, dict(record.extra)])
                rows.append(
                    {
                        "sentence_id": sentence_id,
                        "import_id": self._id,
                        "digest": digest([alike, repeats[alike]]) if repeats[alike] else alike,
                        "split": split,
                        "external_id": None if record.id is None else json.dumps(record.id),
                        "document": record.document,
                        "document_offset": record.offset,
                        "meta": None if record.meta is None else json.dumps(record.meta),
                        "tokens": record.tokens,
                        "extra": dict(record.extra) or None,
                    }
                )
                repeats[alike] += 1
            occurrence_ids, new = self._ensure(occurrences, rows)
            self.added.occurrences += len(new)
            self._annotations(chunk, sentence_ids, occurrence_ids, new)
        return repeats.total() - before

    def finish(self) -> Added:
        """The totals. An import that brought nothing leaves no trace."""
        if not self.added.occurrences and not self.added.annotations:
            self._connection.execute(delete(imports).where(imports.c.id == self._id))
        return self.added

    def _sentences(self, records: list[Record]) -> list[int]:
        rows = [{"digest": digest(r.text), "text": r.text, "tokens": r.tokens} for r in records]
        ids, new = self._ensure(sentences, rows)
        self.added.sentences += len(new)
        self.added.duplicates += len(records) - len(new)
        return ids

    def _ensure(self, table: Table, rows: list[dict[str, Any]]) -> tuple[list[int], set[int]]:
        """Insert the rows whose digest is new. Gives every row's id, and the new ids."""
        lookup = select(table.c.digest, table.c.id).where(
            table.c.digest.in_([row["digest"] for row in rows])
        )
        ids = {row.digest: row.id for row in self._connection.execute(lookup)}
        old = set(ids.values())
        missing: dict[str, dict[str, Any]] = {}
        for row in rows:
            if row["digest"] not in ids:
                missing.setdefault(row["digest"], row)
        if missing:
            self._connection.execute(insert(table), list(missing.values()))
            ids = {row.digest: row.id for row in self._connection.execute(lookup)}
        late_tokens = [
            {"target": ids[row["digest"]], "tokens": row["tokens"]}
            for row in rows
            if row["tokens"] and missing.get(row["digest"]) is not row
        ]
        if late_tokens:
            untokenised = (table.c.id == bindparam("target")) & table.c.tokens.is_(None)
            self._connection.execute(update(table).where(untokenised), late_tokens)
        return [ids[row["digest"]] for row in rows], set(ids.values()) - old

    def _annotations(
        self,
        records: list[Record],
        sentence_ids: list[int],
        occurrence_ids: list[int],
        new_occurrences: set[int],
    ) -> None:
        if not any(record.annotations for record in records):
            return
        stored: dict[int, list[Any]] = defaultdict(list)
        if len(new_occurrences) < len(records):
            wanted = annotation_rows.c.sentence_id.in_(sentence_ids)
            for row in self._connection.execute(select(annotation_rows).where(LIVE, wanted)):
                stored[row.sentence_id].append(row)
        rows = []
        for record, sentence, occurrence in zip(records, sentence_ids, occurrence_ids, strict=True):
            # For an occurrence that is already there, whatever its sentence has is not news.
            old = [] if occurrence in new_occurrences else stored[sentence]
            known = {annotation_from(row) for row in old}
            own = [row for row in old if row.occurrence_id == occurrence]
            for annotation in dict.fromkeys(record.annotations):
                if annotation not in known:
                    replaced = self._corrected(record, annotation, own)
                    source = {"occurrence_id": occurrence, "import_id": self._id}
                    links = {"sentence_id": sentence, "supersedes_id": replaced, **source}
                    rows.append({**links, **annotation_values(annotation)})
                    self.added.spans += len(first_labels(annotation.spans))
                    self.added.corrected += replaced is not None
        if rows:
            self._connection.execute(insert(annotation_rows), rows)
            self.added.annotations += len(rows)

    def _corrected(self, record: Record, new: Annotation, own: list[Any]) -> int | None:
        """The row that ``new`` corrects: one that this file once held, and now contradicts."""
        for row in own:
            old = annotation_from(row)
            schema = Schema().extended([*old.pairs(), *new.pairs()])
            if (
                row.import_id in self._same_file
                and old not in record.annotations
                and old.annotator == new.annotator
                and in_conflict(record.text, [old, new], schema, record.tokens)
            ):
                return int(row.id)
        return None
