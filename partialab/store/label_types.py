"""The types that a project knows, when each arrived, and what it was first called."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.store.tables import annotation_rows, questions, suggestions, type_history, types

Pair = tuple[str, str]


def stored_schema(connection: Connection) -> Schema:
    """Every type that has been imported or asked about, in the order of their arrival."""
    rows = connection.execute(select(types.c.facet, types.c.name).order_by(types.c.id))
    return Schema().extended((facet, name) for facet, name in rows)


def add_types(connection: Connection, schema: Schema) -> None:
    """Record the types of ``schema`` that are new."""
    known = set(stored_schema(connection).pairs())
    for facet, name in schema.pairs():
        if (facet, name) not in known:
            connection.execute(insert(types).values(facet=facet, name=name))


def unrecorded(connection: Connection, schema: Schema) -> dict[Pair, bool]:
    """The types of ``schema`` that the store has not met, and whether each comes late.

    A new facet's types do not: older labels leave that facet unknown, and their spans complete.
    """
    rows = connection.execute(select(type_history.c.facet, type_history.c.name))
    known = stored_schema(connection).extended((facet, name) for facet, name in rows)
    met = set(known.pairs())
    return {pair: pair[0] in known.names for pair in schema.pairs() if pair not in met}


def record_arrivals(connection: Connection, schema: Schema, *, late: bool = True) -> None:
    """Note the new types of ``schema``. If ``late``, today's labels say nothing of them."""
    for (facet, name), can_be_late in unrecorded(connection, schema).items():
        statement = insert(type_history).values(facet=facet, name=name, late=late and can_be_late)
        key = connection.execute(statement.returning(type_history.c.id)).scalar_one()
        for table in (annotation_rows, questions) if late and can_be_late else ():
            earlier = update(table).where(table.c.before_type.is_(None))
            connection.execute(earlier.values(before_type=key))


class LateTypes:
    """The types that came in mid-project. ``schema`` may hold some that are yet to be recorded."""

    def __init__(self, connection: Connection, schema: Schema | None = None) -> None:
        rows = connection.execute(select(type_history).where(type_history.c.late).order_by("id"))
        self._arrivals = {(row.facet, row.name): row.id for row in rows}
        if schema is not None:
            self._arrivals = {p: key for p, key in self._arrivals.items() if p in schema.pairs()}
            self._arrivals |= {
                p: None for p, late in unrecorded(connection, schema).items() if late
            }

    def applied(self, annotation: Annotation, before_type: int | None) -> Annotation:
        """The annotation, saying nothing of the types that came after it and that it lacks."""
        later = [
            pair
            for pair, key in self._arrivals.items()
            if (key is None or (before_type is not None and key >= before_type))
            and pair not in (*annotation.pairs(), *annotation.unasked)
        ]
        return replace(annotation, unasked=(*annotation.unasked, *later)) if later else annotation


def first_names(connection: Connection, schema: Schema) -> dict[Pair, str]:
    """A name for each type that no renaming changes, and that no other type of its facet has."""
    renamed = select(type_history).where(type_history.c.first_name.is_not(None))
    names = {(row.facet, row.name): row.first_name for row in connection.execute(renamed)}
    taken = {(facet, first) for (facet, _), first in names.items()}
    for facet, name in schema.pairs():
        first = name
        while (facet, first) in taken:  # a new type has the name that a renamed one gave up
            first += "\x01"
        names.setdefault((facet, name), first)
    return names


def rename_type(connection: Connection, facet: str, old: str, new: str) -> None:
    """Change a type's name wherever it is stored. No label may have the name ``new``."""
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
    places += [(annotation_rows, column) for column in ("spans", "labels", "unasked")]
    for table, column in places:
        changes = [
            {"target": key, column: changed}
            for key, value in connection.execute(select(table.c.id, table.c[column]))
            if (changed := renamed(value)) != value
        ]
        if changes:
            connection.execute(update(table).where(table.c.id == bindparam("target")), changes)
