"""Queries that read sentences, their occurrences and their labels."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select, union

from partialab.labels.annotation import KINDS, Annotation
from partialab.labels.schema import Schema
from partialab.labels.sentence import SPLITS, Piece, Record, Sentence, Split
from partialab.labels.settle import in_conflict
from partialab.store.label_types import LateTypes
from partialab.store.rows import CHUNK, LIVE, annotation_from, chunks, stretches_from
from partialab.store.tables import annotation_rows, answers, occurrences, questions, sentences

_HOLDOUT = select(questions.c.sentence_id).where(questions.c.purpose == "holdout")
_SCORED = select(occurrences.c.sentence_id).where(occurrences.c.split.in_(["dev", "test"]))
_TRANSFER = select(occurrences.c.sentence_id).where(occurrences.c.split == "transfer")
_OTHER_SPLITS = [split for split in SPLITS if split != "pool"]
TRAINABLE = sentences.c.id.not_in(union(_SCORED, _HOLDOUT, _TRANSFER))
"""The sentences that can be trained on and asked about: not dev, test, held-out or transfer."""

LABELLED = sentences.c.id.in_(select(annotation_rows.c.sentence_id).where(LIVE))


def trainable_ids(connection: Connection, *, labelled: bool) -> list[int]:
    """The labelled trainable sentences, ordered by their first label, or the unlabelled ones."""
    if labelled:
        query = select(sentences.c.id).join(annotation_rows).where(TRAINABLE, LIVE)
        query = query.group_by(sentences.c.id).order_by(func.min(annotation_rows.c.id))
    else:
        query = select(sentences.c.id).where(TRAINABLE, ~LABELLED).order_by(sentences.c.id)
    return list(connection.scalars(query))


def transfer_ids(connection: Connection) -> list[int]:
    """The labelled sentences from other tasks, except those that are used for evaluation."""
    unscored = sentences.c.id.not_in(union(_SCORED, _HOLDOUT))
    query = select(sentences.c.id).where(sentences.c.id.in_(_TRANSFER), unscored, LABELLED)
    return list(connection.scalars(query.order_by(sentences.c.id)))


def load_sentences(connection: Connection, ids: Iterable[int]) -> dict[int, Sentence]:
    """Sentences with their current labels, for training, in the order of ``ids``.

    A newly added type counts as absent until one of these sentences has it. Without an example, a
    model could not tell it from O, and would predict it everywhere.
    """
    found, late = {}, LateTypes(connection)
    for chunk in chunks(ids):
        labels = _labels(connection, chunk, late)
        query = select(sentences).where(sentences.c.id.in_(chunk))
        rows = {row.id: row for row in connection.execute(query)}
        for key in chunk:
            distinct = tuple(dict.fromkeys(annotation for _, annotation in labels[key]))
            sentence = Sentence.of(rows[key].text, distinct, stretches_from(rows[key].tokens))
            found[key] = replace(sentence, id=key)
    stated = [each for sentence in found.values() for each in sentence.annotations]
    unseen = {pair for each in stated for pair in each.unasked}
    if unseen := unseen and unseen - {pair for each in stated for pair in each.pairs()}:
        for key, sentence in found.items():
            denied = dict.fromkeys(each.denying(unseen) for each in sentence.annotations)
            found[key] = replace(sentence, annotations=tuple(denied))
    return found


def multiply_labelled(connection: Connection) -> list[int]:
    """The pool sentences that have several labels, and so could be in conflict."""
    query = select(annotation_rows.c.sentence_id).where(LIVE)
    query = query.where(annotation_rows.c.sentence_id.not_in(union(_SCORED, _TRANSFER)))
    query = query.group_by(annotation_rows.c.sentence_id).having(func.count() > 1)
    return list(connection.scalars(query.order_by(annotation_rows.c.sentence_id)))


def records(connection: Connection, schema: Schema, split: Split | None = None) -> Iterator[Record]:
    """Every occurrence, in the order of import, with the labels of its text.

    If copies of a text were imported with labels that disagree, each copy keeps its own.
    """
    return _records(connection, schema, [] if split is None else [occurrences.c.split == split])


def holdout_records(connection: Connection, schema: Schema) -> Iterator[Record]:
    """The occurrences of the held-out sentences, which were drawn at random for evaluation."""
    return _records(connection, schema, [occurrences.c.sentence_id.in_(_HOLDOUT)])


def _records(
    connection: Connection, schema: Schema, conditions: list[ColumnElement[bool]]
) -> Iterator[Record]:
    query = select(occurrences, sentences.c.text).join(sentences).where(*conditions)
    query = query.order_by(occurrences.c.id).limit(CHUNK)
    last, late = 0, LateTypes(connection, schema)
    while rows := connection.execute(query.where(occurrences.c.id > last)).all():
        last = rows[-1].id
        labels = _labels(connection, [row.sentence_id for row in rows], late)
        for row in rows:
            yield _record(row, labels[row.sentence_id], schema)


def _record(row: Any, labels: list[tuple[int | None, Annotation]], schema: Schema) -> Record:
    tokens = stretches_from(row.tokens)
    own = [annotation for occurrence, annotation in labels if occurrence == row.id]
    shown = tuple(dict.fromkeys([*own, *(annotation for _, annotation in labels)]))
    if row.split != "pool" and any(each.kind == "full" and each.complete for each in own):
        shown = tuple(own)  # a copy in the pool must not change gold labels
    elif own and in_conflict(row.text, shown, schema, tokens):
        shown = tuple(dict.fromkeys([*own, *(a for source, a in labels if source is None)]))
    return Record(
        row.text,
        shown,
        id=None if row.external_id is None else json.loads(row.external_id),
        document=row.document,
        offset=row.document_offset,
        meta=None if row.meta is None else json.loads(row.meta),
        tokens=tokens,
        split=row.split,
        extra=row.extra or {},
        piece=row.piece and Piece(*row.piece),
    )


def _labels(
    connection: Connection, ids: list[int], late: LateTypes
) -> dict[int, list[tuple[int | None, Annotation]]]:
    """Each sentence's current annotations, oldest first, with the occurrence they came from."""
    query = _live(annotation_rows).where(annotation_rows.c.sentence_id.in_(ids))
    rows = defaultdict(list)
    for row in connection.execute(query.order_by(annotation_rows.c.id)):
        rows[row.sentence_id].append(row)
    labels = defaultdict(list)
    for key, held in rows.items():
        for row in _not_overruled(held):
            annotation = late.applied(annotation_from(row), row.before_type)
            labels[key].append((row.occurrence_id, annotation))
    return labels


def _live(*columns: Any) -> Select[Any]:
    """Select the annotations that are not superseded, each with the question it answers, if any."""
    joined = annotation_rows.outerjoin(answers, annotation_rows.c.answer_id == answers.c.id)
    joined = joined.outerjoin(questions, answers.c.question_id == questions.c.id)
    query = select(*columns, answers.c.question_id, questions.c.purpose)
    return query.select_from(joined).where(LIVE)


def _not_overruled(rows: Sequence[Any]) -> Sequence[Any]:
    """The live rows of one sentence, without those that a reviewer has overruled.

    A review overrules earlier imports and any answer to an earlier question, even if that answer
    arrives later. This is not stored, so deleting the review restores those labels.
    """
    reviews = [row for row in rows if row.purpose == "review"]
    if not reviews:
        return rows
    last = max(reviews, key=lambda row: (row.question_id, row.id))
    return [
        row
        for row in rows
        if row is last
        or (row.id > last.id if row.question_id is None else row.question_id > last.question_id)
    ]


def shared_with_scoring(connection: Connection) -> int:
    """How many pool sentences are kept out of training because dev or test has the same text."""
    # Written this way round, the query scans only the scored sentences, not the whole pool.
    places = occurrences.alias()
    pooled = select(func.count()).where(places.c.sentence_id == sentences.c.id)
    pooled = pooled.where(places.c.split.not_in(_OTHER_SPLITS))
    query = select(func.count(sentences.c.id))
    query = query.where(sentences.c.id.in_(_SCORED), pooled.scalar_subquery() > 0)
    return connection.execute(query).scalar_one()


def has_pool(connection: Connection) -> bool:
    """Whether any text has been imported into the pool."""
    query = select(occurrences.c.id).where(occurrences.c.split == "pool").limit(1)
    return connection.scalar(query) is not None


def has_labels(connection: Connection) -> bool:
    """Whether any trainable sentence has a label."""
    query = select(sentences.c.id).join(annotation_rows).where(TRAINABLE, LIVE).limit(1)
    return connection.scalar(query) is not None


def count_held_out(connection: Connection) -> int:
    """How many sentences were drawn at random for evaluation."""
    return connection.execute(select(func.count()).select_from(_HOLDOUT.subquery())).scalar_one()


@dataclass(frozen=True)
class Stats:
    """Counts of what is stored. ``sentences`` counts distinct texts, ``splits`` occurrences."""

    sentences: int
    spans: int
    kinds: dict[str, int]
    splits: dict[str, int]


def stats(connection: Connection) -> Stats:
    """Count the corpus. A sentence counts once, under the first of ``KINDS`` that it has."""
    total = connection.execute(select(func.count()).select_from(sentences)).scalar_one()
    columns = (annotation_rows.c[c] for c in ("id", "sentence_id", "kind", "complete", "spans"))
    rows = connection.execute(_live(*columns).order_by(annotation_rows.c.sentence_id))
    kinds: Counter[str] = Counter()
    spans = 0
    for _, group in groupby(rows, key=lambda row: row.sentence_id):
        held = _not_overruled(list(group))
        names = {
            "spans" if not row.complete and row.kind in ("full", "segmentation") else row.kind
            for row in held
        }
        kinds[next(kind for kind in KINDS if kind in names)] += 1
        spans += len({(start, end) for row in held for start, end, _ in row.spans})
    by_split = select(occurrences.c.split, func.count()).group_by(occurrences.c.split)
    splits = dict(connection.execute(by_split.where(occurrences.c.split.in_(_OTHER_SPLITS))).all())
    # A whole table is counted much faster than the rows that have some value.
    everything = connection.execute(select(func.count()).select_from(occurrences)).scalar_one()
    splits["pool"] = everything - sum(splits.values())
    return Stats(
        total,
        spans,
        {**{kind: kinds[kind] for kind in KINDS}, "none": total - kinds.total()},
        {split: splits.get(split, 0) for split in SPLITS if split in splits or split != "transfer"},
    )
