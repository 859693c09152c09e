"""Labels as column values, and the query parts that every reader of them shares."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Table, exists

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.tokens import Tokens
from partialab.store.tables import annotation_rows

_T = TypeVar("_T")

# Well under every database's limit on the parameters of one statement.
CHUNK = 900

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def chunks(items: Iterable[_T]) -> Iterator[list[_T]]:
    """Lists small enough for an ``IN`` clause."""
    iterator = iter(items)
    while chunk := list(islice(iterator, CHUNK)):
        yield chunk


def digest(value: Any) -> str:
    """A stable 128-bit name for a JSON value. Stored digests depend on this staying as it is."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]


def current(table: Table) -> ColumnElement[bool]:
    """Rows of an append-only table that no later row supersedes."""
    later = table.alias()
    return ~exists().where(later.c.supersedes_id == table.c.id)


LIVE = current(annotation_rows) & (annotation_rows.c.kind != "none")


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
    """The columns that hold an annotation, or a retraction for None."""
    stated = annotation or Annotation("spans")
    return {
        "kind": stated.kind if annotation else "none",
        "complete": stated.complete,
        "spans": spans_json(stated.spans),
        "outside": [list(stretch) for stretch in stated.outside],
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
