"""Storing a relabel. It is recorded as an import, so that ``undo`` takes it back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, case, func, insert, select

from partialab.labels.annotation import Annotation
from partialab.store.corpus import LabelRow, trainable_ids
from partialab.store.rows import LEARNED, annotation_values, insert_rows, select_in
from partialab.store.tables import annotation_rows, imports

ANNOTATOR = "relabel"
"""The annotator of a label that says nothing but what a relabel did."""

_MOST_LEARNED = 20
# Apart from the term, a changed label is still the answer or the import that it was.
_INHERITED = ("answer_id", "occurrence_id", "guidelines", "before_type", "continued", "continues")
_label = annotation_rows.c


class Edit(NamedTuple):
    """A label that takes the place of an ``old`` one, if any. None only retracts that one."""

    old: LabelRow | None
    new: Annotation | None


def store_relabel(
    connection: Connection, description: str, edits: Mapping[int, Sequence[Edit]]
) -> int:
    """Store the edits of each sentence, and return the number under which to undo them."""
    statement = insert(imports).values(files=[], options={"relabel": description})
    key: int = connection.execute(statement.returning(imports.c.id)).scalar_one()
    query = select(_label.id, _label.amends, *(_label[name] for name in _INHERITED))
    ids = (edit.old.id for own in edits.values() for edit in own if edit.old)
    earlier = {row.id: row for row in select_in(connection, query, _label.id, ids)}
    rows = []
    for sentence, own in edits.items():
        for old, new in own:
            row = earlier[old.id] if old else None
            links = {"sentence_id": sentence, "import_id": key, "supersedes_id": row and row.id}
            links["amends"] = 0 if row is None else row.id if row.amends is None else row.amends
            inherited = {name: getattr(row, name, None) for name in _INHERITED}
            rows.append(annotation_values(new) | links | inherited)
    insert_rows(connection, annotation_rows, rows)
    return key


def built_on(connection: Connection, import_id: int) -> int | None:
    """The last relabel that has copied a label of this import, and so must be undone before it."""
    own = select(_label.id).where(_label.import_id == import_id)
    copies = _label.amends.is_not(None) & _label.supersedes_id.in_(own)
    last: int | None = connection.scalar(select(func.max(_label.import_id)).where(copies))
    return last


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
