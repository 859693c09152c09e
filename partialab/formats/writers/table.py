"""CSV with one native record per row. It can hold everything, and no cell can run as a formula."""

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
"""The columns other than ``text`` whose strings are not written as JSON, unless they must be."""

# Apostrophes count too, so that one that was there before can be distinguished from the escape.
_FORMULA = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")
_AMBIGUOUS = re.compile(r'$|["\s]|-?\d+$|(?s:.*)\s$')


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every record in full, and join the sentences of a text that was split."""
    # With every cell in quotes, a spreadsheet that splits at semicolons finds no new cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for record in documents.joined(records, schema):
        data = record_json(record, schema)
        cells = [_cell(name, data.pop(name)) if name in data else "" for name in COLUMNS[:-1]]
        writer.writerow(map(escape_formula, [*cells, line(data) if data else ""]))
    return Counter()


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet could run the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """The inverse of :func:`escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(name: str, value: object) -> str:
    if isinstance(value, str) and (
        name == "text" or (name in PLAIN and not _AMBIGUOUS.match(value))
    ):
        return value
    return line(value)
