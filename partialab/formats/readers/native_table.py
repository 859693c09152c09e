"""The CSV that partialab writes: one native record per row, with JSON in the cells that need it."""

import re
from collections.abc import Iterator
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.records import json_values, objects
from partialab.formats.records.objects import Object
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.formats.writers.table import COLUMNS, PLAIN, unescape_formula
from partialab.labels.annotation import KINDS
from partialab.labels.sentence import Record

_JSON = re.compile(r'".*|0|-?[1-9][0-9]*')


def recognises(source: Source) -> bool:
    """Whether the table has the columns of an export, and kinds of label under ``kind``."""
    if not objects.is_table(source):
        return False
    names = {fields.plain(name): name for name in objects.keys(source)}
    if not names.keys() >= {"text", "kind", "spans"}:
        return False
    kinds = [str(row.get(names["kind"])).lower() for row in objects.sampled_objects(source)]
    return sum(kind in (*KINDS, "none") for kind in kinds) * 2 >= len(kinds)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each row."""

    def record(row: Object, line: int) -> Record:
        data: dict[str, Any] = {}
        for heading, cell in row.items():
            name, cell = fields.plain(heading), unescape_formula(cell)
            if name == "text" or (cell and name not in COLUMNS):
                data[name if name == "text" else heading] = cell
            elif cell.strip():
                data[name] = _value(name, cell)
        more = objects.as_object(data.pop("extra", {}), 'the cell under "extra"')
        return parse_record({**more, **data}, line, source)

    return objects.records(source, record)


def _value(name: str, cell: str) -> Any:
    if name in PLAIN and not _JSON.fullmatch(cell):
        return cell.strip()
    # A spreadsheet saves true as TRUE.
    return json_values.decode(cell.lower() if cell.lower() in ("true", "false") else cell)
