"""Storing imported records, in such a way that importing them again changes nothing."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.settle import in_conflict
from partialab.store.rows import (
    LIVE,
    annotation_from,
    annotation_values,
    digest,
    insert_rows,
    select_in,
)
from partialab.store.tables import annotation_rows, documents, imports, occurrences, sentences

_COUNTS = "sentences duplicates occurrences annotations corrected spans span_labels suggestions"


class Importer:
    """One import, inside the caller's transaction.

    An occurrence is identified by its text, split, id, document, offset, meta and other keys, and
    by how many identical records came before it in the import. So a file that has grown adds only
    its new records, and a labelled copy of a text file labels the existing occurrences.
    """

    def __init__(
        self, connection: Connection, files: Sequence[str], options: Mapping[str, Any]
    ) -> None:
        self.added = dict.fromkeys(_COUNTS.split(), 0)
        self._connection = connection
        self._repeats: dict[str, int] = {}
        self._earlier = connection.execute(select(imports.c.id, imports.c.files)).all()
        self._same_file: set[int] = set()
        self._documents: dict[str, str] = {}
        statement = insert(imports).values(files=list(files), options=dict(options))
        self.id = connection.execute(statement.returning(imports.c.id)).scalar_one()

    def start_file(self, path: str) -> None:
        """Name the file of the next records, so that they can correct its earlier labels."""
        self._same_file = {row.id for row in self._earlier if path != "-" and path in row.files}

    def add(self, records: list[Record]) -> None:
        """Store one chunk of records from ``chunks``. Records without a split go to the pool."""
        sentence_ids = self._sentences(records)
        rows = [self._occurrence(*pair) for pair in zip(records, sentence_ids, strict=True)]
        occurrence_ids, new = self._ensure(occurrences, rows)
        self.added["occurrences"] += len(new)
        self._annotations(records, sentence_ids, occurrence_ids, new)

    def finish(self) -> bool:
        """Whether there is anything to undo. An import that added nothing is not recorded."""
        stored = any(self.added[name] for name in ("occurrences", "annotations", "suggestions"))
        if not stored:
            self._connection.execute(delete(imports).where(imports.c.id == self.id))
        return stored

    def _occurrence(self, record: Record, sentence_id: int) -> dict[str, Any]:
        split, document, extra = record.split or "pool", self._document(record), dict(record.extra)
        traits = [record.text, split, record.id, document, record.offset, record.meta, extra]
        alike = digest([*traits, record.piece] if record.piece else traits)
        repeat = self._repeats.get(alike, 0)
        self._repeats[alike] = repeat + 1
        return {
            "sentence_id": sentence_id,
            "import_id": self.id,
            "digest": digest([alike, repeat]) if repeat else alike,
            "split": split,
            "external_id": None if record.id is None else json.dumps(record.id),
            "document": document,
            "document_offset": record.offset,
            "meta": None if record.meta is None else json.dumps(record.meta),
            "tokens": record.tokens,
            "extra": extra or None,
            "piece": record.piece,
        }

    def _document(self, record: Record) -> str | None:
        """A document that is named after its file keeps the name that it was first given."""
        key = record.fingerprint
        if key is None or record.document is None:
            return record.document
        if key not in self._documents:
            query = select(documents.c.name).where(documents.c.fingerprint == key)
            if (name := self._connection.scalar(query)) is None:
                name = record.document
                self._connection.execute(insert(documents).values(fingerprint=key, name=name))
            self._documents[key] = name
        return self._documents[key]

    def _sentences(self, records: list[Record]) -> list[int]:
        rows = [{"digest": digest(r.text), "text": r.text, "tokens": r.tokens} for r in records]
        ids, new = self._ensure(sentences, rows)
        self.added["sentences"] += len(new)
        self.added["duplicates"] += len(records) - len(new)
        return ids

    def _ensure(self, table: Table, rows: list[dict[str, Any]]) -> tuple[list[int], set[int]]:
        """Insert the rows whose digest is new. Returns every row's id, and the new ids."""
        query = select(table.c.digest, table.c.id)
        ids = dict(select_in(self._connection, query, table.c.digest, (r["digest"] for r in rows)))
        old = set(ids.values())
        missing: dict[str, dict[str, Any]] = {}
        for row in rows:
            if row["digest"] not in ids:
                missing.setdefault(row["digest"], row)
        if missing:
            last = self._connection.scalar(select(func.max(table.c.id))) or 0
            insert_rows(self._connection, table, list(missing.values()))
            ids.update(self._connection.execute(query.where(table.c.id > last)).all())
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
            # If the occurrence is already stored, skip the labels that its sentence already has.
            old = [] if occurrence in new_occurrences else stored[sentence]
            # An export also lists the types that were added after a label. Ignore that difference.
            known = {replace(annotation_from(row), unasked=()) for row in old}
            own = [row for row in old if row.occurrence_id == occurrence]
            for annotation in dict.fromkeys(record.annotations):
                if not known or replace(annotation, unasked=()) not in known:
                    replaced = self._corrected(record, annotation, own)
                    source = {"occurrence_id": occurrence, "import_id": self.id}
                    links = {"sentence_id": sentence, "supersedes_id": replaced, **source}
                    rows.append({**links, **annotation_values(annotation)})
                    self.added["spans"] += len({(s.start, s.end) for s in annotation.spans})
                    self.added["span_labels"] += len(annotation.spans)
                    self.added["corrected"] += replaced is not None
        if rows:
            insert_rows(self._connection, annotation_rows, rows)
            self.added["annotations"] += len(rows)

    def _corrected(self, record: Record, new: Annotation, own: list[Any]) -> int | None:
        """The row that ``new`` corrects: a conflicting label from an older copy of this file."""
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
