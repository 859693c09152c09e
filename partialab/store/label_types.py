"""A project's types, when each was added, and the original names of renamed ones."""

from dataclasses import replace
from itertools import product
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.store.tables import (
    annotation_rows,
    questions,
    suggestions,
    type_history,
    types,
    votes,
)

Pair = tuple[str, str]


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
        if changes:
            connection.execute(update(table).where(table.c.id == bindparam("target")), changes)
