"""One sheet of an xlsx workbook as CSV, so that the table readers can read both."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from datetime import datetime, time
from typing import Any, BinaryIO

from partialab.errors import DataError
from partialab.formats.limits import MAX_COLUMNS, MAX_SHEET_CELLS, TOO_COMPRESSED, max_unpacked
from partialab.formats.notes import TextNote
from partialab.formats.options import Reading
from partialab.formats.tables import fields

_TOP_ROWS = 12
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def as_csv(raw: BinaryIO, name: str, options: Reading, notes: Counter[str]) -> bytes:
    """The sheet that contains the text, as UTF-8 CSV with one row for each of its rows."""
    import openpyxl

    try:
        _check_archive(raw, name)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(raw, read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # some programs save wrong ones
            title = _choose_sheet(sheets, name, options)
            rows = _rows(sheets[title], name, notes)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile or openpyxl
        cause = f"the workbook is damaged ({type(error).__name__}); save it again, or as CSV"
        raise DataError(name, None, cause) from error
    if len(sheets) > 1 and options.sheet is None:
        notes[TextNote(f"workbooks read only from the sheet {title!r} (see --sheet)")] += 1
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue().encode(errors="replace")


def _check_archive(raw: BinaryIO, name: str) -> None:
    with zipfile.ZipFile(raw) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            cause = "this is a zip archive but not an xlsx workbook; unpack it, or save it as text"
            raise DataError(name, None, cause)
        if sum(p.file_size for p in archive.infolist()) > max_unpacked(raw.seek(0, io.SEEK_END)):
            raise DataError(name, None, f"{TOO_COMPRESSED}; save the sheet as CSV")
        for part in archive.namelist():
            with archive.open(part) as content:
                if part.endswith(".xml") and b"<!DOCTYPE" in content.read(4096):
                    cause = "its XML declares entities, which are never expanded; save it as CSV"
                    raise DataError(name, None, cause)


def _choose_sheet(sheets: dict[str, Any], name: str, options: Reading) -> str:
    """The sheet that the user names, or else the only visible one that could contain the text."""
    titles = list(sheets)
    if options.sheet is not None:
        if (found := fields.named(titles, options.sheet)) is None:
            cause = f"there is no sheet {options.sheet!r}; set --sheet to one of"
            raise DataError(name, None, f"{cause} {', '.join(titles)}")
        return found
    titles = [title for title in titles if sheets[title].sheet_state == "visible"] or titles
    filled, with_heading = [], []
    for title in titles:
        top = sheets[title].iter_rows(max_row=_TOP_ROWS, values_only=True)
        if cells := [str(cell) for row in top for cell in row if cell is not None]:
            filled.append(title)
            if any(fields.is_heading(cell, options) for cell in cells):
                with_heading.append(title)
    if len(choices := with_heading or filled or titles[:1]) > 1:
        cause = f"the sheets {', '.join(choices)} could each contain the text"
        raise DataError(name, None, f"{cause}; choose one with --sheet")
    return choices[0]


def _rows(sheet: Any, name: str, notes: Counter[str]) -> list[list[str]]:
    """The cells as text, with every row padded to the width of the widest."""
    rows, width = [], 1
    for number, row in enumerate(sheet.rows, 1):
        rows.append(cells := [_cell_text(cell.value) for cell in row])
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(cells))
        if width > MAX_COLUMNS or width * number > MAX_SHEET_CELLS:
            cause = f"the sheet exceeds the limit of {MAX_COLUMNS:,} columns or"
            raise DataError(name, number, f"{cause} {MAX_SHEET_CELLS:,} cells; make it smaller")
        if errors := sum(cell.data_type == "e" for cell in row):
            notes[TextNote("cells with an error such as #NAME?, read as text")] += errors
    return [cells + [""] * (width - len(cells)) for cells in rows]


def _cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = "" if value is None else str(value)
    return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text)
