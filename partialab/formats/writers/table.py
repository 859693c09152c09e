"""CSV with a native record a row. It holds everything, and no cell can run as a formula."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.formats import documents
from partialab.formats.native.serialiser import record_json
from partialab.formats.writers.jsonl import line
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

COLUMNS = (
    *("id", "text", "kind", "spans", "outside", "labels", "complete", "unasked", "predicted"),
    *("annotations", "sentences", "document", "offset", "split", "tokens", "meta", "extra"),
)
PLAIN = ("id", "kind", "document", "split")
"""The columns beside ``text`` whose strings are not written as JSON, unless they must be."""

# Apostrophes count too, so that one that was there before can be told from the guard.
_FORMULA = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")
_MISTAKABLE = re.compile(r'$|["\s]|-?\d+$|(?s:.*)\s$')


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every record in full, and a text that was split as one row again."""
    # With every cell in quotes, a spreadsheet that splits at semicolons finds no new cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for record in documents.joined(records, schema):
        data = record_json(record, schema)
        cells = [_cell(name, data.pop(name)) if name in data else "" for name in COLUMNS[:-1]]
        writer.writerow(map(guarded, [*cells, line(data) if data else ""]))
    return Counter()


def guarded(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet could take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """The inverse of :func:`guarded`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(name: str, value: object) -> str:
    if isinstance(value, str) and (
        name == "text" or (name in PLAIN and not _MISTAKABLE.match(value))
    ):
        return value
    return line(value)
