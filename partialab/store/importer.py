"""Storing the documents of an import, and their sentences."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from partialab.labels.likeness import likeness
from partialab.labels.sentence import Record
from partialab.store.amendments import Values, amend
from partialab.store.imported_labels import ImportedLabels
from partialab.store.rows import digest, insert_rows, select_in
from partialab.store.tables import documents, imports, occurrences, records, sentences

_COUNTS = "documents sentences duplicates occurrences amended suggestions votes"


class Importer:
    """One import, inside the caller's transaction."""

    def __init__(
        self, connection: Connection, files: Sequence[str], options: Mapping[str, Any]
    ) -> None:
        self.added = dict.fromkeys(_COUNTS.split(), 0)
        self._connection = connection
        self._documents: dict[str, str] = {}
        statement = insert(imports).values(files=list(files), options=dict(options))
        self.id = connection.execute(statement.returning(imports.c.id)).scalar_one()
        self.labels = ImportedLabels(connection, self.id)

    def add(self, wholes: Sequence[tuple[Record, Sequence[Record]]]) -> None:
        """Store new documents, each with its sentences. Those without a split go to the pool."""
        rows, pieces = [], []
        for key, (whole, own) in enumerate(wholes, self._next_id(records)):
            pieces += [(key, each) for each in own]
            rows.append(
                {
                    "id": key,
                    "import_id": self.id,
                    "text": whole.text if whole.parts else None,
                    "digest": digest(whole.text.strip()) if whole.parts else None,
                    "external_id": None if whole.id is None else json.dumps(whole.id),
                    "document": own[0].document if len(own) > 1 else whole.document,
                    "document_offset": whole.offset,
                    "meta": None if whole.meta is None else json.dumps(whole.meta),
                    "extra": dict(whole.extra) or None,
                }
            )
        if not rows:
            return
        insert_rows(self._connection, records, rows)
        ids, repeated = self._sentences([piece for _, piece in pieces])
        first = self._next_id(occurrences)
        places: list[dict[str, Any]] = [
            {
                "id": key,
                "record_id": record,
                "sentence_id": sentence,
                "start": piece.piece.start if piece.piece else 0,
                "split": piece.split or "pool",
                "tokens": piece.tokens,
            }
            for key, ((record, piece), sentence) in enumerate(zip(pieces, ids, strict=True), first)
        ]
        insert_rows(self._connection, occurrences, places)
        self.added["documents"] += len(rows)
        self.added["occurrences"] += len(places)
        found = zip(pieces, places, strict=True)
        self.labels.add(((p, at["id"], at["sentence_id"]) for (_, p), at in found), repeated)

    def amend(self, record_id: int, values: Values) -> None:
        """Change the id, split or metadata of a document that was stored before."""
        amend(self._connection, self.id, record_id, values)
        self.added["amended"] += 1

    def named(self, record: Record) -> Record:
        """A document that is named after its file keeps the name that it was first given."""
        key = record.fingerprint
        if key is None or record.document is None:
            return record
        if key not in self._documents:
            query = select(documents.c.name).where(documents.c.fingerprint == key)
            if (name := self._connection.scalar(query)) is None:
                name = record.document
                self._connection.execute(insert(documents).values(fingerprint=key, name=name))
            self._documents[key] = name
        return replace(record, document=self._documents[key])

    def finish(self, rule: str | None) -> bool:
        """Record the project's ``rule`` for splitting texts. Returns whether anything changed.

        An import that changed nothing is not recorded.
        """
        this, changes = imports.c.id == self.id, ("documents", "amended", "suggestions", "votes")
        if stored := self.labels.changed or any(self.added[name] for name in changes):
            self._connection.execute(update(imports).where(this).values(sentences=rule))
        else:
            self._connection.execute(delete(imports).where(this))
        return stored

    def _next_id(self, table: Table) -> int:
        """Only an import adds to these tables, and there is one writer, so it can number rows."""
        return (self._connection.scalar(select(func.max(table.c.id))) or 0) + 1

    def _sentences(self, pieces: Sequence[Record]) -> tuple[list[int], set[int]]:
        """Store the new texts. Returns each piece's sentence, and those that occurred before."""
        digests, column = [digest(piece.text) for piece in pieces], sentences.c.digest
        ids = dict(select_in(self._connection, select(column, sentences.c.id), column, digests))
        first, repeated = self._next_id(sentences), set()
        rows: list[dict[str, Any]] = []
        late_tokens = []
        for key, piece in zip(digests, pieces, strict=True):
            if key in ids:
                repeated.add(ids[key])
                late_tokens += [{"target": ids[key], "tokens": piece.tokens}] * bool(piece.tokens)
            else:
                ids[key] = first + len(rows)
                row = {"id": ids[key], "digest": key, "text": piece.text, "tokens": piece.tokens}
                rows.append(row | {"likeness": likeness(piece.text)})
        if rows:
            insert_rows(self._connection, sentences, rows)
        if late_tokens:
            untokenised = (sentences.c.id == bindparam("target")) & sentences.c.tokens.is_(None)
            self._connection.execute(update(sentences).where(untokenised), late_tokens)
        self.added["sentences"] += len(rows)
        self.added["duplicates"] += len(pieces) - len(rows)
        return [ids[key] for key in digests], repeated
