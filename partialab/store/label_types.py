"""A project's types, when each was added, and what became of renamed and merged ones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    insert,
    null,
    select,
    update,
)

from partialab.labels.annotation import Annotation
from partialab.labels.relabelling import without_type
from partialab.labels.schema import Schema
from partialab.store.rows import annotation_from, annotation_values, spans_from, spans_json
from partialab.store.tables import (
    annotation_rows,
    questions,
    suggestions,
    type_history,
    types,
    votes,
)

Pair = tuple[str, str]

_STATED = ("id", "kind", "complete", "spans", "outside", "labels", "unasked")


def stored_schema(connection: Connection) -> Schema:
    """Every type that has been imported or asked about, in the order they were added."""
    rows = connection.execute(select(types.c.facet, types.c.name).order_by(types.c.id))
    return Schema().extended((facet, name) for facet, name in rows)


def add_types(connection: Connection, schema: Schema) -> None:
    """Record the types of ``schema`` that are new."""
    known = set(stored_schema(connection).pairs())
    for facet, name in schema.pairs():
        if (facet, name) not in known:
            connection.execute(insert(types).values(facet=facet, name=name))


def unrecorded(connection: Connection, schema: Schema) -> dict[Pair, bool]:
    """The types of ``schema`` that are not stored yet, and whether each is a late addition.

    The types of a new facet are not late, because older labels simply leave that facet unknown and
    their spans are still complete.
    """
    rows = connection.execute(select(type_history.c.facet, type_history.c.name))
    known = stored_schema(connection).extended((facet, name) for facet, name in rows)
    met = set(known.pairs())
    return {pair: pair[0] in known.names for pair in schema.pairs() if pair not in met}


def record_arrivals(connection: Connection, schema: Schema, *, late: bool = True) -> None:
    """Record the new types of ``schema``. If ``late``, existing labels say nothing about them."""
    for (facet, name), can_be_late in unrecorded(connection, schema).items():
        statement = insert(type_history).values(facet=facet, name=name, late=late and can_be_late)
        key = connection.execute(statement.returning(type_history.c.id)).scalar_one()
        for table in (annotation_rows, questions, votes) if late and can_be_late else ():
            earlier = update(table).where(table.c.before_type.is_(None))
            connection.execute(earlier.values(before_type=key))


class LateTypes:
    """The types that were added during the project, including unrecorded ones in ``schema``."""

    def __init__(self, connection: Connection, schema: Schema | None = None) -> None:
        rows = connection.execute(select(type_history).where(type_history.c.late).order_by("id"))
        self._arrivals = {(row.facet, row.name): row.id for row in rows}
        if schema is not None:
            self._arrivals = {p: key for p, key in self._arrivals.items() if p in schema.pairs()}
            self._arrivals |= {
                p: None for p, late in unrecorded(connection, schema).items() if late
            }

    def applied(self, annotation: Annotation, before_type: int | None) -> Annotation:
        """The annotation, with the newer types that it does not mention listed as ``unasked``."""
        later = [
            pair
            for pair, key in self._arrivals.items()
            if (key is None or (before_type is not None and key >= before_type))
            and pair not in (*annotation.pairs(), *annotation.unasked)
        ]
        return replace(annotation, unasked=(*annotation.unasked, *later)) if later else annotation


def first_names(connection: Connection, schema: Schema) -> dict[Pair, str]:
    """A stable name for each type, which survives renaming and is unique within its facet."""
    renamed = select(type_history).where(type_history.c.first_name.is_not(None))
    names = {(row.facet, row.name): row.first_name for row in connection.execute(renamed)}
    taken = {(facet, first) for (facet, _), first in names.items()}
    for facet, name in schema.pairs():
        first = name
        while (facet, first) in taken:  # a new type reuses the old name of a renamed one
            first += "\x01"
        names.setdefault((facet, name), first)
    return names


def rename_type(connection: Connection, facet: str, old: str, new: str) -> None:
    """Rename a type wherever it is stored. No label may already have the name ``new``."""
    first = first_names(connection, Schema.of({facet: [old]}))[facet, old]
    history, known = type_history.c, types.c
    connection.execute(delete(type_history).where(history.facet == facet, history.name == new))
    rename = update(type_history).where(history.facet == facet, history.name == old)
    values = {"name": new, "first_name": first}
    if not connection.execute(rename.values(values)).rowcount:
        connection.execute(insert(type_history).values(facet=facet, late=False, **values))
    connection.execute(
        update(types).where(known.facet == facet, known.name == old).values(name=new)
    )
    _redirect(connection, (facet, old), new)

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):  # a label
            return {**value, facet: new} if value.get(facet) == old else value
        if value == [facet, old]:
            return [facet, new]
        return [renamed(item) for item in value] if isinstance(value, list) else value

    places: list[tuple[Table, str]] = [(questions, "suggestion"), (suggestions, "spans")]
    places += product((annotation_rows, votes), ("spans", "labels", "unasked"))
    for table, column in places:
        changes = [
            {"target": key, column: changed}
            for key, value in connection.execute(select(table.c.id, table.c[column]))
            if (changed := renamed(value)) != value
        ]
        _update(connection, table, changes)


def count_as_sought(connection: Connection, pairs: Iterable[Pair]) -> None:
    """Let the labels that are older than these types say that they do not occur."""
    for pair in pairs:
        connection.execute(update(type_history).where(_is(pair)).values(late=False))


def retired_types(connection: Connection) -> dict[Pair, str | None]:
    """The first name of each type that is gone, with the type that it was merged into, if any."""
    rows = connection.execute(select(type_history).where(type_history.c.retired).order_by("id"))
    return {(row.facet, row.first_name): row.merged_into for row in rows}


def retire_type(connection: Connection, schema: Schema, pair: Pair, into: str | None) -> None:
    """Merge a type ``into`` another of its facet wherever it is stored, or else remove it."""
    (facet, name), first = pair, first_names(connection, schema)[pair]
    add_types(connection, schema)
    if into and not connection.scalar(select(type_history.c.late).where(_is(pair))):
        count_as_sought(connection, [(facet, into)])
    connection.execute(delete(type_history).where(_is(pair)))
    connection.execute(delete(types).where(types.c.facet == facet, types.c.name == name))
    gone = {"name": f"\x01{first}", "first_name": first, "retired": True, "merged_into": into}
    connection.execute(insert(type_history).values(facet=facet, late=False, **gone))
    _redirect(connection, pair, into)

    change = partial(without_type, pair=pair, into=into, only_facet=len(schema.facets) == 1)
    for table in (annotation_rows, votes):
        nobody = (null().label(each) for each in ("annotator", "seconds"))
        rows = connection.execute(select(*(table.c[each] for each in _STATED), *nobody))
        changes = [
            {"target": row.id} | {key: annotation_values(new)[key] for key in _STATED[2:]}
            for row in rows
            if (new := change(old := annotation_from(row))) != old
        ]
        _update(connection, table, changes)
    for table, column in ((questions, "suggestion"), (suggestions, "spans")):
        changes = [
            {"target": key, column: changed}
            for key, spans in connection.execute(select(table.c.id, table.c[column]))
            if spans
            and (changed := spans_json(change(Annotation("full", spans_from(spans))).spans))
            != spans
        ]
        _update(connection, table, changes)


def _is(pair: Pair) -> ColumnElement[bool]:
    return (type_history.c.facet == pair[0]) & (type_history.c.name == pair[1])


def _redirect(connection: Connection, pair: Pair, name: str | None) -> None:
    """Make the types that were merged into ``pair`` follow it."""
    merged = (type_history.c.facet == pair[0]) & (type_history.c.merged_into == pair[1])
    connection.execute(update(type_history).where(merged).values(merged_into=name))


def _update(connection: Connection, table: Table, changes: list[dict[str, Any]]) -> None:
    if changes:
        connection.execute(update(table).where(table.c.id == bindparam("target")), changes)
