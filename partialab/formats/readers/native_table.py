"""The CSV that partialab writes: one native record per row, with JSON in the cells that need it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.records import json_values, objects
from partialab.formats.records.objects import Object
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.formats.tables.output import cell_of, column_for, unescape_formula
from partialab.formats.writers.table import COLUMNS, PLAIN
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
        cells = {unescape_formula(h): unescape_formula(cell) for h, cell in row.items()}
        own = {fields.plain(h): cells.pop(h) for h in [*cells] if fields.plain(h) in COLUMNS}
        more = _value("extra", own["extra"]) if own.get("extra", "").strip() else {}
        data = dict(objects.as_object(more, 'the cell under "extra"'))
        for name, cell in own.items():
            if name == "text":
                data[name] = cell
            # `extra` repeats an id that is a string, if its cell would read as something else.
            elif cell.strip() and name != "extra" and data.get(name) != cell:
                data[name] = _value(name, cell)
        _take_metadata(cells, data, more)
        return parse_record(data, line, source)

    return objects.records(source, record)


def _take_metadata(cells: dict[str, str], data: dict[str, Any], extra: Object) -> None:
    """Add the further columns. Most repeat a key of ``meta`` or ``extra``, but may be edited."""
    meta = data["meta"] if isinstance(data.get("meta"), dict) else {}
    keys = {column_for(key, COLUMNS): key for key in (*extra, *meta)}
    if extra and "meta" in data and not meta:
        cells.pop(column_for("meta", COLUMNS), None)
    for heading, cell in cells.items():
        key = keys.get(heading, heading)
        holder = meta if key in meta else data
        if cell and (heading not in keys or not _is_cell_of(cell, holder[key])):
            holder[key] = cell


def _is_cell_of(cell: str, value: object) -> bool:
    """Whether a cell is this value, however a spreadsheet has saved it again."""
    written = cell_of(value)
    with suppress(ValueError):
        return cell == written or float(cell.replace(",", ".")) == float(written)
    return (cell.lower() if written in ("true", "false") else cell).strip() == written.strip()


def _value(name: str, cell: str) -> Any:
    if name in PLAIN and not _JSON.fullmatch(cell):
        return cell.strip()
    if cell.lstrip().startswith(("[", "{")):
        return objects.nested(cell)
    # A spreadsheet saves true as TRUE, and pandas 3 as 3.0.
    cell = cell.lower() if cell.lower() in ("true", "false") else cell.removesuffix(".0")
    return json_values.decode(cell)
