"""Many rows at once. SQLAlchemy's work on each parameter would be half of a large import."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import JSON, Connection, Table, insert, select

_encode = json.JSONEncoder(check_circular=False).encode


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same keys, and only numbers, strings and JSON for values."""
    if connection.dialect.name != "sqlite":
        connection.execute(insert(table), rows)
        return
    columns = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if values.count(None) == len(values):
            continue  # the driver binds None slowly
        if isinstance(table.c[name].type, JSON):
            values = [None if v is None else "[]" if v == [] else _encode(v) for v in values]
        columns[name] = values
    names = ", ".join(map(connection.dialect.identifier_preparer.quote, columns))
    statement = f"INSERT INTO {table.name} ({names}) VALUES ({_marks(len(columns))})"
    connection.exec_driver_sql(statement, list(zip(*columns.values(), strict=True)))


def ids_by_digest(connection: Connection, table: Table, digests: Sequence[str]) -> dict[str, int]:
    """The ids of the rows that have one of these digests."""
    if connection.dialect.name != "sqlite" or not digests:
        query = select(table.c.digest, table.c.id).where(table.c.digest.in_(digests))
        return dict(connection.execute(query).all())
    statement = f"SELECT digest, id FROM {table.name} WHERE digest IN ({_marks(len(digests))})"
    return dict(connection.exec_driver_sql(statement, tuple(digests)).all())


def _marks(count: int) -> str:
    return ", ".join("?" * count)
