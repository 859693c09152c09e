"""Reading stored documents back, sentence by sentence, with their ids, metadata and labels."""

import json
from collections.abc import Container, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, func, select, union

from partialab.labels import documents
from partialab.labels.schema import Schema
from partialab.labels.sentence import Piece, Record
from partialab.store.corpus import HOLDOUT, TRAINABLE, UNSEEN, LabelRow, labels_in_force, labels_of
from partialab.store.label_types import LateTypes
from partialab.store.rows import CHUNK, LIVE, select_in, stretches_from
from partialab.store.tables import annotation_rows, occurrences, records, sentences

_place, _record = occurrences.c, records.c

SUBSETS: dict[str, ColumnElement[bool]] = {
    "train": (_place.split == "pool") & TRAINABLE,
    "holdout": _place.sentence_id.in_(HOLDOUT),
    **{split: _place.split == split for split in ("pool", "dev", "test", "transfer")},
}
"""The splits, and the sentences of the pool that are trained on or held out."""


def count_records(connection: Connection) -> int:
    """How many documents are stored. A text that was not split counts as one."""
    return connection.execute(select(func.count()).select_from(records)).scalar_one()


def record_ids(connection: Connection) -> list[int]:
    """Every document, in the order of an export."""
    return list(connection.scalars(select(_record.id).order_by(_record.id)))


def count_with_spans(connection: Connection) -> int:
    """How many documents have a sentence with a labelled span."""
    label = annotation_rows.c
    marked = select(label.sentence_id).where(LIVE, cast(label.spans, Text) != "[]")
    query = select(func.count(_place.record_id.distinct())).where(_place.sentence_id.in_(marked))
    return connection.execute(query).scalar_one()


def stored_sentences(
    connection: Connection, schema: Schema, subset: str | None = None
) -> Iterator[Record]:
    """The sentences of every document, or those in one of ``SUBSETS``, in the order of import.

    A document with one sentence comes whole. The others are for :func:`documents.join`.
    """
    unseen = set(connection.scalars(union(*UNSEEN)))
    return _sentences(connection, schema, [SUBSETS[subset]] if subset else [], unseen)


def sentences_of(connection: Connection, schema: Schema, record_id: int) -> list[Record]:
    """Like :func:`stored_sentences`, for one document."""
    return list(_sentences(connection, schema, [_place.record_id == record_id]))


def _sentences(
    connection: Connection,
    schema: Schema,
    conditions: Sequence[ColumnElement[bool]],
    unseen: Container[int] = (),
) -> Iterator[Record]:
    query = select(occurrences, sentences.c.text).join(sentences).where(*conditions)
    query = query.order_by(_place.id).limit(CHUNK)
    last, late, held_out = 0, LateTypes(connection, schema), set(connection.scalars(HOLDOUT))
    wholes: dict[int, _Document] = {}
    while rows := connection.execute(query.where(_place.id > last)).all():
        last, needed = rows[-1].id, {row.record_id for row in rows}
        labels = labels_of(connection, (row.sentence_id for row in rows), late)
        wholes = {key: wholes[key] for key in needed & wholes.keys()}
        for row in select_in(connection, select(records), _record.id, needed - wholes.keys()):
            wholes[row.id] = _Document(row)
        for key, sentence, split, tokens, record, start, text in rows:
            tokens, own = stretches_from(tokens), labels[sentence]
            if len(own) > 1 or (own and own[0].occurrence not in (None, key)):
                own = [*labels_in_force(key, Record(text, tokens=tokens, split=split), own, schema)]
            if record in wholes:  # without a snapshot, it may have been erased meanwhile
                known = {"tokens": tokens, "split": split, "held_out": sentence in held_out}
                copied = split == "pool" and sentence in unseen and sentence not in held_out
                yield wholes[record].sentence(text, start, own, scored_elsewhere=copied, **known)


class _Document:
    """A row of ``records``, whose sentences are asked for in order."""

    def __init__(self, row: Any) -> None:
        _, _, self._text, _, name, document, offset, meta, extra = row
        self._own: dict[str, Any] = {
            "id": None if name is None else json.loads(name),
            "document": document,
            "offset": offset,
            "meta": None if meta is None else json.loads(meta),
            "extra": extra or {},
            "edited": False,
        }
        if self._text is not None:
            self._whole = documents.fingerprint(self._text)
            self._first = len(self._text) - len(self._text.lstrip())
            self._reached, self._last = 0, len(self._text.rstrip())

    def sentence(self, text: str, start: int, labels: list[LabelRow], **known: Any) -> Record:
        annotations = tuple(each.annotation for each in labels)
        annotations = tuple(dict.fromkeys(annotations)) if len(labels) > 1 else annotations
        if self._text is None:
            return Record(text, annotations, **self._own, **known)
        end, own = start + len(text), self._own
        if start <= self._first and end >= self._last:
            if tokens := known["tokens"]:
                known["tokens"] = tuple((a + start, b + start) for a, b in tokens)
            annotations = tuple(documents.moved(each, start) for each in annotations)
            return Record(self._text, annotations, **own, **known)
        gap, self._reached = self._text[self._reached : start], end
        piece = Piece(
            self._whole,
            start,
            gap[len(gap.rstrip()) :],
            self._text[end:] if end >= self._last else None,
            any(each.continued for each in labels),
            any(each.continues for each in labels),
        )
        own = own | {"offset": (own["offset"] or 0) + start}
        return Record(text, annotations, piece=piece, **own, **known)
