"""CSV with one native record per row, which can hold everything."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.formats.native import edits
from partialab.formats.native.serialiser import record_json
from partialab.formats.tables.output import Row, cell_of, column_for, write_table
from partialab.formats.writers.jsonl import line
from partialab.labels import documents
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

joins = True

COLUMNS = (
    *("id", "text", "kind", "spans", "outside", "labels", "complete", "unasked", "predicted"),
    *("annotations", "sentences", "document", "offset", "split", "tokens", "meta", "extra"),
    *("held_out", edits.KEY),
)
PLAIN = ("id", "kind", "document", "split", edits.KEY)
"""The columns other than ``text`` whose strings are not written as JSON."""

_READ_OTHERWISE = re.compile(r'$|["\s]|(0|-?[1-9][0-9]*)$|(?s:.*)\s$')


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every document in full, with a further column for each key of the metadata."""
    rows = (_row(each, schema) for each in documents.joined(records, schema))
    return write_table(stream, COLUMNS, rows)


def _row(record: Record, schema: Schema) -> Row:
    cells, extra = dict.fromkeys(COLUMNS, ""), {}
    for name, value in record_json(record, schema).items():
        if name == "text" or name in PLAIN:
            cells[name] = cell_of(value)
            # The id "7" is written as it stands, so that it joins. Only here is it known as text.
            if name in ("id", "document") and value == cells[name] and _READ_OTHERWISE.match(value):
                extra[name] = value
        elif name in cells and name not in record.extra:
            cells[name] = line(value)
        else:
            extra[name] = value
    cells["extra"] = line(extra) if extra else ""
    metadata = record.metadata if record.extra or isinstance(record.meta, dict) else {}
    return [*cells.values()], {column_for(key, COLUMNS): value for key, value in metadata.items()}
