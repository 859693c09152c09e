"""Changing the id, split or metadata of a stored record, in a way that can be undone."""

import json
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from partialab.store.tables import amendments, occurrences, records

Values = Mapping[str, Any]
"""Values for ``id``, ``split``, ``meta.KEY`` and ``extra.KEY``. None removes one."""


def amend(connection: Connection, import_id: int, record_id: int, values: Values) -> None:
    """Change a record on behalf of an import."""
    earlier = _apply(connection, record_id, values)
    row = {"record_id": record_id, "import_id": import_id, "earlier": earlier}
    connection.execute(insert(amendments), row)


def count_amended(connection: Connection, import_id: int) -> int:
    """How many changes an import made."""
    query = select(func.count()).where(amendments.c.import_id == import_id)
    return connection.execute(query).scalar_one()


def take_back(connection: Connection, import_id: int) -> None:
    """Restore what an import changed. A value that a later import changed again stays."""
    column = amendments.c
    own = select(amendments).where(column.import_id == import_id).order_by(column.id.desc())
    for row in connection.execute(own).all():
        earlier = dict(row.earlier)
        later = select(amendments).where(column.record_id == row.record_id, column.id > row.id)
        for each in connection.execute(later.order_by(column.id)).all():
            inherited = {key: earlier.pop(key) for key in each.earlier if key in earlier}
            change = update(amendments).where(column.id == each.id)
            connection.execute(change.values(earlier=each.earlier | inherited))
        _apply(connection, row.record_id, earlier)
        connection.execute(delete(amendments).where(column.id == row.id))


def _apply(connection: Connection, record_id: int, values: Values) -> dict[str, Any]:
    """Store ``values``, and return those that they replace."""
    this, its_sentences = records.c.id == record_id, occurrences.c.record_id == record_id
    query = select(records.c.external_id, records.c.meta, records.c.extra).where(this)
    name, meta, extra = connection.execute(query).one()
    held = {"id": name and json.loads(name), "meta": meta and json.loads(meta), "extra": extra}
    earlier = {}
    for path, value in values.items():
        column, dot, key = path.partition(".")
        if column == "split":
            earlier[path] = connection.scalar(select(occurrences.c.split).where(its_sentences))
            connection.execute(update(occurrences).where(its_sentences).values(split=value))
        elif dot:
            named = held[column] or {}
            earlier[path], named[key] = named.get(key), value
            held[column] = {k: v for k, v in named.items() if k != key or v is not None} or None
        else:
            earlier[path], held[column] = held[column], value
    name, meta = (None if held[key] is None else json.dumps(held[key]) for key in ("id", "meta"))
    change = update(records).where(this).values(external_id=name, meta=meta, extra=held["extra"])
    connection.execute(change)
    return earlier
