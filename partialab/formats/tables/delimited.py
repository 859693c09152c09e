"""The rows of a CSV or TSV file or a sheet, whatever its separator and whatever stands above it."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from partialab.formats.limits import MAX_COLUMNS, MAX_RECORD
from partialab.formats.records.json_values import holds_json
from partialab.formats.source import Source
from partialab.formats.tables import fields

SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx")
FORMATS = ("table", "csv", "tsv", "xlsx")

_SEPARATORS = "\t,;|"
_ALONE = "\x1f"
"""The separator of a table with one column."""

_TOP = 12
_CHUNK = 20_000
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE)
_USUAL = re.compile(r"(\w+_)?(id|labels?|tags?)")
_TAG = re.compile(r"O|[BIESLU]-\w+")


class Row(NamedTuple):
    """The cells of a row, and the line that it starts on."""

    line: int
    cells: list[str]
    may_be_comment: bool = False


@dataclass(frozen=True)
class Layout:
    """How a table is written. ``above`` counts its first rows that hold anything but data."""

    separator: str
    header: list[str] | None
    above: int
    padded: bool
    sample: list[list[str]]

    @property
    def names(self) -> list[str]:
        """A distinct name for each column. Without a header they are numbers from 1."""
        width = Counter(map(len, self.sample)).most_common(1)[0][0] if self.sample else 1
        names: list[str] = []
        for number, name in enumerate(self.header or [""] * width, 1):
            names.append(f"{name} {number}".strip() if not name or name in names else name)
        return names


def is_declared(source: Source) -> bool:
    """Whether the file's name or the user says that this is a table."""
    options = source.options
    told = options.separator or (options.format or "").lower() in FORMATS
    return source.is_sheet or source.suffix in SUFFIXES or bool(told)


def is_all_quoted(source: Source) -> bool:
    """Whether the first lines end in quotes, as when every cell is quoted. CoNLL lines do not."""
    return all(line.rstrip().endswith('"') for line in source.head if line.strip())


def layout(source: Source) -> Layout:
    """The layout that the first lines suggest. Use ``source.once(layout)``."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    head = source.head
    hint = _HINT.match(head[0])
    stated = "," if source.is_sheet else source.options.separator or (hint and hint[1])
    stated = stated if stated and stated.isascii() and stated not in '"\0' else None
    tried = {each: _parsed(head[bool(hint) :], each) for each in stated or _SEPARATORS + _ALONE}
    found = [
        (-sum(map(bool, rows[place])), separator != _ALONE, place, separator)
        for separator, rows in tried.items()
        if not holds_json(source) and (place := _header_place(rows, source)) is not None
    ]
    if not found:
        separator = stated or max(tried, key=lambda each: _evenness(tried[each]))
        return Layout(separator, None, bool(hint), _is_padded(head, separator), tried[separator])
    *_, place, separator = min(found)
    header, *sample = tried[separator][place:]
    lines = [line for line in head if line.strip(f' "{separator}')][bool(hint) + place :]
    padded = len(header) > 1 and _is_padded(lines[:1], separator)
    return Layout(separator, header, bool(hint) + place + 1, padded, sample)


def rows(source: Source) -> Iterator[Row]:
    """The rows below the header, all of one width. A blank row has no cells."""
    import pandas as pd

    table = source.once(layout)
    width, dialect = _survey(source, table)
    line, above = 1, table.above
    with source.open() as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        chunks = pd.read_csv(
            stream,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            chunksize=max(1, _CHUNK // width),
            **dialect,
        )
        try:
            for cells in (cells for chunk in chunks for cells in chunk.to_numpy().tolist()):
                joined = " ".join(cells)
                if not joined.strip():
                    if not above:
                        yield Row(line, [])
                elif above:
                    above -= 1
                elif table.header is None or _trimmed(cells) != _trimmed(table.header):
                    yield Row(line, cells)
                breaks = joined.count("\n") + joined.count("\r") - joined.count("\r\n")
                line += 1 if source.is_sheet else 1 + breaks
        except (pd.errors.ParserError, pd.errors.EmptyDataError):
            raise source.error(None, "the table is malformed; save it again as CSV") from None


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in cells if cell.strip()]


def _parsed(lines: Iterable[str], separator: str) -> list[list[str]]:
    """The rows that are not blank, without the spaces around their cells."""
    text = io.StringIO("\n".join(lines).replace("\0", ""))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=separator != " ")
    stripped = ([cell.strip() for cell in row] for row in reader)
    return [row for row in stripped if any(row)]


def _evenness(rows: list[list[str]]) -> tuple[bool, int]:
    """How well a separator suits rows that have no header. With one column, any suits."""
    rows = [row for row in rows if not row[0].startswith("# ")]
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (1, 0)
    return (width > 1 and count >= 0.7 * len(rows), count)


def _is_padded(lines: list[str], separator: str) -> bool:
    text = "\n".join(lines)
    return separator != " " and text.count(separator + " ") * 2 > text.count(separator)


def _header_place(rows: list[list[str]], source: Source) -> int | None:
    declared = is_declared(source) or source.options.text_column is not None
    widest = 0
    for place, row in enumerate(islice(rows, _TOP)):
        filled = [cell for cell in row if cell]
        below = rows[place + 1 :]
        if any(fields.is_heading(cell, source.options) for cell in filled):
            if len(filled) > 1:
                wordy = any(len(c.split()) > 3 or c.endswith(tuple(".!?")) for c in filled)
                even = sum(len(each) > 1 for each in below) * 2 >= len(below)
                # "Comment, please" may open a file of plain text.
                prose = any(", ".join(row) == line.strip() for line in source.head[:_TOP])
                prose &= not any(_USUAL.fullmatch(fields.plain(cell)) for cell in filled)
                plausible = declared or (bool(below) and not wordy and not prose)
                fits = widest < len(filled) and even and plausible
            else:  # or is it a title, with the header below?
                wider = [*below[:1], *(r for r in below[:_TOP] if sum(map(bool, r)) > 1)]
                headed = any(fields.is_heading(c, source.options) for each in wider for c in each)
                fits = declared and widest <= 1 and place < 4 and not headed
            if fits and not _is_data(row, below):
                return place
        if not filled[0].startswith("#"):
            widest = max(widest, len(filled))
    return None


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row that holds a word such as "text" has tags, or values of the rows below."""
    others = [each for each in below if each != row]
    repeats = (
        sum(each[index : index + 1] == [cell] for each in others)
        for index, cell in enumerate(row)
        if cell
    )
    return any(map(_TAG.fullmatch, row)) or max(repeats) * 4 > max(len(others), 4)


def _survey(source: Source, table: Layout) -> tuple[int, dict[str, Any]]:
    """The width, and how cells are quoted. pandas would mend broken quotes without a word."""
    dialect: dict[str, Any] = {"delimiter": table.separator, "skipinitialspace": table.padded}
    # Tab-separated text is often written with no quoting at all, and then a quote is only a quote.
    optional = table.separator in ("\t", _ALONE)
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader(_checked_lines(source), strict=True, quoting=quoting, **dialect)
        width, line = 1, 1
        try:
            for row in reader:
                width = max(width, len(row))
                if width > MAX_COLUMNS:
                    cause = f"the row has more than the limit of {MAX_COLUMNS:,} cells"
                    raise source.error(line, f"{cause}; check --separator, or cut it down")
                if optional and reader.line_num > line and _swallows_rows(row, table):
                    raise csv.Error
                line = reader.line_num + 1
        except csv.Error:
            if optional:
                continue
            break
        return width, {**dialect, "quoting": quoting}
    raise source.error(
        line,
        "a quote in this row is never closed, or has text after it; put the whole cell in "
        'quotes and write each quote inside it as ""',
    )


def _swallows_rows(row: list[str], table: Layout) -> bool:
    return any(table.separator in cell and "\n" in cell.replace("\r", "\n") for cell in row) and (
        "kind" not in (table.header or ())
    )


def _checked_lines(source: Source) -> Iterator[str]:
    for number, line in source.lines(keep_ends=True):
        if "\0" in line:  # pandas would cut the cell short there
            raise source.error(number, "the line holds a NUL character; remove it")
        yield line
