"""The rows of a CSV or TSV file or a sheet, whatever its separator and any titles above it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from partialab.errors import DataError
from partialab.formats.limits import MAX_COLUMNS, MAX_RECORD
from partialab.formats.records.json_values import holds_json
from partialab.formats.source import HAS_NUL, Source
from partialab.formats.tables import fields

SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx")
FORMATS = ("table", "csv", "tsv", "xlsx")

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"
"""The separator of a table with one column."""

_TOP_ROWS = 12
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE)
_COMMON_HEADING = re.compile(r"(\w+_)?(id|labels?|tags?)")
_TAG = re.compile(r"O|[BIESLU]-\w+")


class Row(NamedTuple):
    """The cells of a row, and the line that it starts on."""

    line: int
    cells: list[str]
    may_be_comment: bool = False


@dataclass(frozen=True)
class Layout:
    """How a table is written. ``above`` counts the non-blank rows that come before its data."""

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
    """Whether the file's name or the user's options say that this is a table."""
    options = source.options
    stated = options.separator or (options.format or "").lower() in FORMATS
    return source.is_sheet or source.suffix in SUFFIXES or bool(stated)


def is_all_quoted(source: Source) -> bool:
    """Whether the first lines end in quotes, as when every cell is quoted. CoNLL lines do not."""
    return all(line.rstrip().endswith('"') for line in source.head if line.strip())


def layout(source: Source) -> Layout:
    """Detect the layout from the first lines. Call it as ``source.once(layout)``."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    head = source.head
    hint = _EXCEL_HINT.match(head[0])
    stated = "," if source.is_sheet else source.options.separator or (hint and hint[1])
    stated = stated if stated and stated.isascii() and stated not in '"\0' else None
    separators = stated or _SEPARATORS + _ONE_COLUMN
    tried = {each: _sample_rows(head[bool(hint) :], each) for each in separators}
    found = [
        (-sum(map(bool, rows[index])), separator != _ONE_COLUMN, index, separator)
        for separator, rows in tried.items()
        if not holds_json(source) and (index := _header_index(rows, source)) is not None
    ]
    if not found:
        separator = stated or max(tried, key=lambda each: _evenness(tried[each]))
        return Layout(separator, None, bool(hint), _is_padded(head, separator), tried[separator])
    *_, index, separator = min(found)
    header, *sample = tried[separator][index:]
    lines = [line for line in head if line.strip(f' "{separator}')][bool(hint) + index :]
    padded = len(header) > 1 and _is_padded(lines[:1], separator)
    return Layout(separator, header, bool(hint) + index + 1, padded, sample)


def rows(source: Source) -> Iterator[Row]:
    """The rows below the header. A short row is padded, and a blank row has no cells."""
    table = source.once(layout)
    width, above = len(table.names), table.above
    closing = ["```"] if source.head[0].startswith("```") else None  # pasted from Markdown
    for line, cells in _parse(source, quoted=source.once(_uses_quoting)):
        if not "".join(cells).strip():
            if not above:
                yield Row(line, [])
        elif above:
            above -= 1
        elif table.header is None or _trimmed(cells) not in (_trimmed(table.header), closing):
            yield Row(line, cells + [""] * (width - len(cells)))


def _parse(source: Source, *, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Every row, with the line that it starts on or its number in a sheet."""
    table, line = source.once(layout), 1
    reader = csv.reader(
        (text for _, text in source.lines(keep_ends=True)),
        delimiter=table.separator,
        skipinitialspace=table.padded,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                cause = f"the row has more than the limit of {MAX_COLUMNS:,} cells"
                raise source.error(line, f"{cause}; check --separator, or remove columns")
            if "\0" in "".join(cells):
                raise source.error(line, HAS_NUL)
            yield line, cells
            line = (line if source.is_sheet else reader.line_num) + 1
    except csv.Error:
        cause = "a quote in this row is never closed, or has text after it"
        advice = 'put the whole cell in quotes and write each quote inside it as ""'
        raise source.error(line, f"{cause}; {advice}") from None


def _uses_quoting(source: Source) -> bool:
    """Tab-separated text is often written without quoting, and then a quote is ordinary text."""
    table = source.once(layout)
    if table.separator not in ("\t", _ONE_COLUMN):
        return True
    try:
        # A stray quote swallows the rows below it. Only partialab's exports have such cells.
        cells = (cell for _, row in _parse(source, quoted=True) for cell in row)
        swallowed = [c for c in cells if table.separator in c and ("\n" in c or "\r" in c)]
    except DataError:
        return False
    return not swallowed or "kind" in (table.header or ())


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in cells if cell.strip()]


def _sample_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    """The rows that are not blank, without the spaces around their cells."""
    text = io.StringIO("\n".join(lines).replace("\0", ""))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=separator != " ")
    stripped = ([cell.strip() for cell in row] for row in reader)
    return [row for row in stripped if any(row)]


def _evenness(rows: list[list[str]]) -> tuple[bool, int]:
    """How well a separator fits rows that have no header. Any separator fits a single column."""
    rows = [row for row in rows if not row[0].startswith("# ")]
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (1, 0)
    return (width > 1 and count >= 0.7 * len(rows), count)


def _is_padded(lines: list[str], separator: str) -> bool:
    text = "\n".join(lines)
    return separator != " " and text.count(separator + " ") * 2 > text.count(separator)


def _header_index(rows: list[list[str]], source: Source) -> int | None:
    """Which of the first rows is the header, if any is. Those above it are titles."""
    declared = is_declared(source) or source.options.text_column is not None
    widest = 0
    for index, row in enumerate(islice(rows, _TOP_ROWS)):
        filled = [cell for cell in row if cell]
        below = rows[index + 1 :]
        headed = any(fields.is_heading(cell, source.options) for cell in filled)
        if headed or (len(filled) > 1 and fields.are_of_labels(filled, source.options)):
            if len(filled) > 1:
                wordy = any(len(c.split()) > 3 or c.endswith(tuple(".!?")) for c in filled)
                even = sum(len(each) > 1 for each in below) * 2 >= len(below)
                # "Comment, please" may be the first line of a plain text file.
                prose = any(", ".join(row) == line.strip() for line in source.head[:_TOP_ROWS])
                prose &= not fields.matching(filled, _COMMON_HEADING)
                plausible = declared or (bool(below) and not wordy and not prose)
                fits = widest < len(filled) and even and plausible
            else:  # a single cell may be a title, with the header below it
                wider = [*below[:1], *(r for r in below[:_TOP_ROWS] if sum(map(bool, r)) > 1)]
                is_title = any(fields.is_heading(c, source.options) for r in wider for c in r)
                fits = declared and widest <= 1 and index < 4 and not is_title
            if fits and not _is_data(row, below):
                return index
        if not filled[0].startswith("#"):
            widest = max(widest, len(filled))
    return None


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row with a word such as "text" has tags, or values that recur in the rows below."""
    others = [each for each in below if each != row]
    repeats = (sum(r[i : i + 1] == [cell] for r in others) for i, cell in enumerate(row) if cell)
    return any(map(_TAG.fullmatch, row)) or max(repeats) * 4 > max(len(others), 4)
