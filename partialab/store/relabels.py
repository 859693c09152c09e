"""Storing a relabel. It is recorded as an import, so that ``undo`` takes it back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, case, func, insert, select

from partialab.labels.annotation import Annotation
from partialab.store.corpus import LabelRow, trainable_ids
from partialab.store.rows import LEARNED, LIVE, annotation_values, insert_rows, select_in
from partialab.store.tables import annotation_rows, imports

ANNOTATOR = "relabel"
"""The annotator of a label that says nothing but what a relabel did."""

_MOST_LEARNED = 20
_label = annotation_rows.c


class Edit(NamedTuple):
    """A label that takes the place of an ``old`` one, if any. None only retracts that one."""

    old: LabelRow | None
    new: Annotation | None


def store_relabel(
    connection: Connection,
    description: str,
    edits: Mapping[int, Sequence[Edit]],
    in_force: Mapping[int, Sequence[LabelRow]],
) -> int:
    """Store the edits of each sentence, and return the number under which to undo them."""
    statement = insert(imports).values(files=[], options={"relabel": description})
    key: int = connection.execute(statement.returning(imports.c.id)).scalar_one()
    query = select(_label.id, _label.sentence_id, _label.guidelines, _label.before_type).where(LIVE)
    live = {row.id: row for row in select_in(connection, query, _label.sentence_id, edits)}
    rows = []

    def add(sentence: int, older: int | None, new: Annotation | None, old: LabelRow | None) -> None:
        links = {"sentence_id": sentence, "import_id": key, "supersedes_id": older}
        # Apart from the term, the label is as old as it was.
        age = {n: getattr(live[older], n) if older else None for n in ("guidelines", "before_type")}
        seams = {n: getattr(old, n, None) or None for n in ("continued", "continues")}
        place = {"occurrence_id": old and old.occurrence}
        rows.append(annotation_values(new) | links | age | seams | place)

    for sentence, own in edits.items():
        for old, new in own:
            add(sentence, old.id if old else None, new, old)
    # What a review has overruled would count again, once the review's own row is superseded.
    shown = {each.id for sentence in edits for each in in_force.get(sentence, ())}
    for row in live.values():
        if row.id not in shown:
            add(row.sentence_id, row.id, None, None)
    insert_rows(connection, annotation_rows, rows)
    return key


def learned_ids(connection: Connection) -> list[int]:
    """The labelled trainable sentences, with only a few of those that a relabel alone labelled.

    Thousands that all say the same would slow training, and drown the labels that people gave.
    """
    relabelled = select(_label.sentence_id).where(_label.annotator == ANNOTATOR)
    query = select(_label.sentence_id, func.max(_label.import_id)).group_by(_label.sentence_id)
    query = query.where(LEARNED, _label.sentence_id.in_(relabelled))
    query = query.having(func.min(case((_label.annotator == ANNOTATOR, 1), else_=0)) == 1)
    seen, left_out = Counter[int](), set()
    for sentence, relabel in connection.execute(query.order_by(_label.sentence_id)):
        seen[relabel] += 1
        if seen[relabel] > _MOST_LEARNED:
            left_out.add(sentence)
    return [key for key in trainable_ids(connection, labelled=True) if key not in left_out]
