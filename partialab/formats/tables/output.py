"""Writing CSV that pandas reads as it is, and in which no cell can run as a formula."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TextIO

from partialab.formats.limits import MAX_RECORD
from partialab.formats.writers.jsonl import line

_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# Apostrophes count too, so that one that was there before can be distinguished from the escape.
_FORMULA = re.compile(rf"'*\s*[{_SIGNS}]|'+\s")
# Release 0.1.0 also escaped a cell that merely started with whitespace.
_ESCAPED = re.compile(rf"'+[\s{_SIGNS}]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")

ESCAPED_NOTE = (
    "rows with a cell that starts like a formula, written after an apostrophe that offsets do not "
    "count (JSON Lines and data frames have none)"
)

Row = tuple[Sequence[str], Mapping[str, Any]]
"""A cell for each fixed column, and values for the columns that only some rows have."""


def write_table(stream: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> Counter[str]:
    """Write the rows below a header. They wait in a file until all the columns are known."""
    more: dict[str, None] = {}
    escaped = 0
    csv.field_size_limit(max(csv.field_size_limit(), 10 * MAX_RECORD))
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        # With every cell in quotes, a spreadsheet that splits at semicolons finds no new cell.
        draft, writer = (csv.writer(each, quoting=csv.QUOTE_ALL) for each in (waiting, stream))
        for cells, named in rows:
            more |= dict.fromkeys(named)
            cells = [*cells, *(cell_of(named.get(name)) for name in more)]
            draft.writerow(safe := [cell and escape_formula(cell) for cell in cells])
            escaped += safe != cells
        writer.writerow(map(escape_formula, [*columns, *more]))
        waiting.seek(0)
        if more:
            width = len(columns) + len(more)
            writer.writerows(row + [""] * (width - len(row)) for row in csv.reader(waiting))
        else:
            stream.writelines(waiting)
    return +Counter({ESCAPED_NOTE: escaped})


def column_for(key: str, taken: Collection[str]) -> str:
    """The heading for a key of the metadata, which must not be one of the table's own."""
    return f"meta_{key}" if key.strip().lower() in taken or key.startswith("meta_") else key


def cell_of(value: object) -> str:
    """A string as it is, nothing for None, and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else line(value)


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet could run the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    """The inverse of :func:`escape_formula`."""
    return cell[1:] if _ESCAPED.match(cell) else cell
