"""One sheet of an xlsx workbook as CSV, so that the readers of tables serve for both."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from datetime import datetime, time
from typing import Any, BinaryIO

from partialab.errors import DataError
from partialab.formats.limits import FREE_UNPACKED, MAX_COLUMNS, MAX_PACKING, MAX_SHEET_CELLS
from partialab.formats.notes import TextNote
from partialab.formats.options import Reading
from partialab.formats.tables import fields

_TOP_ROWS = 12
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def as_csv(book: BinaryIO, name: str, options: Reading, notes: Counter[str]) -> bytes:
    """The sheet that holds the text, as UTF-8 CSV with a row for each of its rows."""
    try:
        _check_archive(book, name)
        rows = _rows(book, name, options, notes)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile or openpyxl
        cause = f"the workbook is damaged ({type(error).__name__}); save it again, or as CSV"
        raise DataError(name, None, cause) from error
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue().encode(errors="replace")


def _check_archive(book: BinaryIO, name: str) -> None:
    with zipfile.ZipFile(book) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            cause = "this is a zip archive but not an xlsx workbook; unpack it, or save it as text"
            raise DataError(name, None, cause)
        room = max(FREE_UNPACKED, MAX_PACKING * book.seek(0, io.SEEK_END))
        if sum(part.file_size for part in archive.infolist()) > room:
            cause = f"it unpacks to more than the limit of {MAX_PACKING} times its size"
            raise DataError(name, None, f"{cause}; save the sheet as CSV")
        for part in archive.namelist():
            with archive.open(part) as content:
                if part.endswith(".xml") and b"<!DOCTYPE" in content.read(4096):
                    cause = "its XML declares entities, which are never expanded; save it as CSV"
                    raise DataError(name, None, cause)


def _rows(book: BinaryIO, name: str, options: Reading, notes: Counter[str]) -> list[list[str]]:
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions, which are not read
        with pd.ExcelFile(book, engine="openpyxl") as sheets:
            sheet = _choose(sheets.book, name, options)
            if len(sheets.sheet_names) > 1 and options.sheet is None:
                notes[TextNote(f"workbooks read only from the sheet {sheet!r} (see --sheet)")] += 1
            errors = _survey(sheets.book[sheet], name)
            frame = sheets.parse(sheet, header=None, dtype=object, na_filter=False)
    rows = [[_cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]
    for (row, column), shown in errors.items():  # pandas blanks them
        rows[row][column] = shown
        notes[TextNote("cells with a spreadsheet error, such as #NAME?, read as text")] += 1
    return rows


def _choose(book: Any, name: str, options: Reading) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if options.sheet is not None:
        found = fields.named(titles, options.sheet)
        if found is None:
            cause = f"there is no sheet {options.sheet!r}; give --sheet one of {', '.join(titles)}"
            raise DataError(name, None, cause)
        return found
    filled, headed = [], []
    for title in titles:
        book[title].reset_dimensions()
        top = book[title].iter_rows(max_row=_TOP_ROWS, values_only=True)
        if cells := [str(cell) for row in top for cell in row if cell is not None]:
            filled.append(title)
            if any(fields.is_heading(cell, options) for cell in cells):
                headed.append(title)
    if len(choices := headed or filled or titles[:1]) > 1:
        cause = f"the sheets {', '.join(choices)} could each hold the text; name one with --sheet"
        raise DataError(name, None, cause)
    return choices[0]


def _survey(sheet: Any, name: str) -> dict[tuple[int, int], str]:
    """The cells that hold errors. Refuses a sheet that pandas would pad out to a vast table."""
    errors, width = {}, 1
    sheet.reset_dimensions()
    for index, row in enumerate(sheet.rows):
        for column, cell in enumerate(row):
            if cell.value is not None:
                width = max(width, column + 1)
                if cell.data_type == "e":
                    errors[index, column] = str(cell.value)
        if width > MAX_COLUMNS or width * index > MAX_SHEET_CELLS:
            cause = f"the sheet is past the limit of {MAX_COLUMNS:,} columns or"
            raise DataError(name, index + 1, f"{cause} {MAX_SHEET_CELLS:,} cells; cut it down")
    return errors


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, bool):
        return str(value).upper()
    return _CONTROL.sub(lambda match: chr(int(match[1], 16)), str(value))
