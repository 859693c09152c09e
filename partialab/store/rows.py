"""Converting labels to and from column values, and shared query helpers."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import JSON, ColumnElement, Connection, Table, exists, insert, select

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.tokens import Tokens
from partialab.store.tables import annotation_rows, answers, questions, votes

_T = TypeVar("_T")

# Well under every database's limit on the parameters of one statement.
CHUNK = 900

_encode = json.JSONEncoder(check_circular=False).encode
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def chunks(items: Iterable[_T]) -> Iterator[list[_T]]:
    """Split ``items`` into lists that are small enough for an ``IN`` clause."""
    iterator = iter(items)
    while chunk := list(islice(iterator, CHUNK)):
        yield chunk


def select_in(
    connection: Connection, query: Any, column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[Any]:
    """The rows of ``query`` whose ``column`` is among ``values``, however many those are."""
    for chunk in chunks(values):
        yield from connection.execute(query.where(column.in_(chunk)))


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same keys, and only numbers, strings and JSON as values."""
    if connection.dialect.name != "sqlite":
        connection.execute(insert(table), rows)
        return
    # SQLAlchemy's work on each parameter would make a large import about a quarter slower.
    columns = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if values.count(None) == len(values):
            continue  # the driver binds None slowly
        if isinstance(table.c[name].type, JSON):
            values = [None if v is None else "[]" if v == [] else _encode(v) for v in values]
        columns[name] = values
    names = ", ".join(map(connection.dialect.identifier_preparer.quote, columns))
    statement = f"INSERT INTO {table.name} ({names}) VALUES ({', '.join('?' * len(columns))})"
    connection.exec_driver_sql(statement, list(zip(*columns.values(), strict=True)))


def digest(value: Any) -> str:
    """A 128-bit hash of a JSON value. Digests are stored, so this must never change."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]


def spellings(name: str | int) -> list[str]:
    """The values of ``external_id`` that are this id, as a string or as a number."""
    name = str(name)
    return [json.dumps(name), *([name] if re.fullmatch(r"-?[0-9]+", name) else [])]


def current(table: Table) -> ColumnElement[bool]:
    """A condition for the rows of an append-only table that no later row supersedes."""
    later = table.alias()
    return ~exists().where(later.c.supersedes_id == table.c.id)


LIVE = current(annotation_rows) & (annotation_rows.c.kind != "none")
_AUDITS = select(answers.c.id).join(questions).where(questions.c.purpose == "audit")
LEARNABLE = annotation_rows.c.answer_id.is_(None) | annotation_rows.c.answer_id.not_in(_AUDITS)
"""All but the answers to audits. No model may know those, or they could not measure its guesses."""

LEARNED = LIVE & LEARNABLE
AS_ANSWERED = (annotation_rows.c.answer_id == answers.c.id) & annotation_rows.c.amends.is_(None)
"""Joins an answer to the label that it gave, and not to a relabel's copy of that."""

LIVE_VOTE = ~votes.c.replaced & (votes.c.kind != "none")


def spans_json(spans: Iterable[Span]) -> list[Any]:
    """Spans as ``[start, end, {facet: type}]``."""
    return [[span.start, span.end, dict(span.label)] for span in spans]


def spans_from(stored: list[Any]) -> tuple[Span, ...]:
    """The inverse of :func:`spans_json`."""
    return tuple(Span(start, end, make_label(label)) for start, end, label in stored)


def stretches_from(stored: list[Any] | None) -> Tokens | None:
    """Stored pairs of offsets as tuples."""
    return None if stored is None else tuple((start, end) for start, end in stored)


def annotation_values(annotation: Annotation | None) -> dict[str, Any]:
    """The column values of an annotation. None gives those of a retraction."""
    stated = annotation or Annotation("spans")
    return {
        "kind": stated.kind if annotation else "none",
        "complete": stated.complete,
        "spans": spans_json(stated.spans),
        "outside": [list(offsets) for offsets in stated.outside],
        "labels": [dict(label) for label in stated.labels],
        "annotator": stated.annotator,
        "seconds": stated.seconds,
        "unasked": [list(pair) for pair in stated.unasked] or None,
    }


def annotation_from(row: Any) -> Annotation:
    """The inverse of :func:`annotation_values`."""
    return Annotation(
        row.kind,
        spans_from(row.spans),
        stretches_from(row.outside) or (),
        tuple(make_label(label) for label in row.labels),
        row.complete,
        row.annotator,
        row.seconds,
        tuple((facet, name) for facet, name in row.unasked or ()),
    )
