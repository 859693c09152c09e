"""Reading a term list: one term on each line, or a table of terms and their types."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from partialab.errors import DataError
from partialab.formats.options import Reading
from partialab.formats.source import HAS_NUL, BadRecord, Source, opened
from partialab.formats.tables import delimited, fields
from partialab.labels.schema import UNNAMED, Label, Schema
from partialab.machines.type_names import TypeNames
from partialab.progress import Progress

_TERM = re.compile(r"(\w+_)?(term|text|word|keyword|phrase|pattern|mention|synonym)s?")
_RARER_TERM = re.compile(r"(\w+_)?names?|entity|entities|aspects?|target")
_TYPE = re.compile(r"(\w+_)?(types?|labels?|tags?|class|kind)|entity_group")
_FACET = re.compile(r"(\w+_)?(category|sentiment|polarity)")
_SEPARATOR_HINT = re.compile(r"sep=.?", re.IGNORECASE)
_COMMENT = re.compile(r"#(\s.*)?|```\w*", re.DOTALL)
_READING_FLAG = re.compile(r"--(sheet|encoding)\b")
_TOP_ROWS = 12

Row = tuple[int, list[str]]


def read_terms(
    path: Path, reading: Reading, schema: Schema, progress: Progress
) -> list[tuple[str, Label]]:
    """Each term with each of its labels. If ``schema`` is empty, the file's own types are used."""
    notes: Counter[str] = Counter()
    try:
        with opened(path, reading, notes) as source:
            terms = _read(source, TypeNames(schema))
    except DataError as error:
        raise DataError(error.file, error.line, _with_options(error.cause)) from None
    for note in notes:
        progress.note(f"{source.name}: {_with_options(note)}.")
    return terms


def _with_options(message: str) -> str:
    """A reader's message, with the flags of `import` as `machine add` takes them."""
    return _READING_FLAG.sub(r"--option \1=NAME", message)


def _read(source: Source, types: TypeNames) -> list[tuple[str, Label]]:
    rows = [row for row in _rows(source, _separator(source, types)) if _has_data(row[1])]
    if rows and _SEPARATOR_HINT.fullmatch("".join(rows[0][1])):
        del rows[0]
    if not (terms := list(_terms(rows, source, types))):
        raise source.error(None, "the file has no terms; write one on each line")
    return terms


def _has_data(cells: Sequence[str]) -> bool:
    """False for a blank row, a comment or a code fence. A header may begin with a column "#"."""
    first = cells[0] if cells else ""
    return (any(cells[1:]) and first == "#") or (any(cells) and not _COMMENT.fullmatch(first))


def _separator(source: Source, types: TypeNames) -> str | None:
    """None for a plain list. Terms have commas too, so a table must show that it is one."""
    if source.is_sheet:
        return ","
    lines = [line.replace("\0", "") for line in source.head if line.strip()]
    lines = [line for line in lines if line.startswith("#\t") or _has_data([line.strip()])]
    declared = delimited.is_declared(source)

    def evidence(separator: str) -> tuple[bool, int, int]:
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        wide = [[cell.strip() for cell in row] for row in rows if len(row) > 1]
        typed = sum(any(map(types.known, row)) for row in wide)
        if separator == "\t":
            likely = sum(sum(map(bool, row)) > 1 for row in wide) * 4 > len(rows)
        elif declared:  # unless its commas are those of chemical names, as in 1,2-dichloroethane
            likely = sum(not row[1][:1].isdigit() for row in wide) * 2 > len(rows)
        else:  # types repeat, but the ends of terms such as "Smith, John" seldom do
            likely = len(wide) == len(rows) >= 3 * len({row[-1] for row in wide})
        likely |= typed > (0 if declared or separator == "\t" else len(rows) / 2)
        headed = any(_names_types(row, types) and _names_terms(row) for row in wide[:_TOP_ROWS])
        return likely or headed, typed, len(wide)

    found = {separator: evidence(separator) for separator in "\t,;|"}
    best = max(found, key=found.__getitem__)
    return best if found[best][0] else None


def _rows(source: Source, separator: str | None) -> Iterator[Row]:
    """The cells of each row, with the line that it starts on or its number in a sheet."""
    if separator is None:
        for line, text in source.lines():
            # Spreadsheets put a cell in quotes if it has a comma, even when there is one column.
            cell = re.fullmatch(r'"((?:[^"]|"")*)"', text := text.strip())
            yield line, [cell[1].replace('""', '"').strip() if cell else text]
        return
    lines = (text for _, text in source.lines(keep_ends=True))
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, [cell.strip().lstrip("\ufeff") for cell in cells]
            line = (line if source.is_sheet else reader.line_num) + 1
    except csv.Error:
        cause = "a quote in this row is never closed, or has text after it"
        raise source.error(
            line, f'{cause}; quote the whole cell, and double each " in it'
        ) from None


def _names_terms(row: Sequence[str]) -> list[str]:
    return fields.matching(row, _TERM) or fields.matching(row, _RARER_TERM)


def _names_types(row: Sequence[str], types: TypeNames) -> list[str]:
    facets = {fields.plain(name) for name in types.schema.names}
    named = [cell for cell in row if fields.plain(cell) in facets or fields.matching([cell], _TYPE)]
    return named if named and facets else [*named, *fields.matching(row, _FACET)]


def _header_index(rows: Sequence[Row], source: Source, types: TypeNames) -> int | None:
    """Which row is the header, if any is. Only titles, of one cell each, can be above it."""
    top = [[*filter(None, cells)] for _, cells in rows[:_TOP_ROWS]]
    if all(len(cells) == 1 for cells in top):
        # In one column, only the blank row below a title tells it from a term.
        below_title = [at for at in range(1, len(top)) if rows[at][0] > rows[at - 1][0] + 1]
        places = [0, *below_title[:1]] if top and delimited.is_declared(source) else []
        headers = (at for at in places if _names_terms(top[at]) and len(top[at][0].split()) == 1)
        return next(headers, None)
    for index, cells in enumerate(top):
        if len(cells) > 1:
            terms, kinds = _names_terms(cells), _names_types(cells, types)
            is_data = any(map(types.known, cells)) or any(
                cells[-1] == other[-1] and cells != other for other in top
            )
            if (terms and kinds) or ((terms or kinds) and not is_data):
                return index
            if is_data:
                break
    return None


def _columns(
    header: list[str] | None, rows: Sequence[Row], types: TypeNames
) -> tuple[int, dict[int, str | None]]:
    """The column of the terms, and each column of types with its facet, if that is known."""
    sample = [cells for _, cells in rows[:1000]]
    columns = range(len(header) if header else max(map(len, sample), default=1))
    filled = [[row[at] for row in sample if at < len(row) and row[at]] for at in columns]
    typed = [at for at in columns if sum(map(types.known, filled[at])) * 2 > len(filled[at])]
    if header is None:
        untyped = (at for at in columns if at not in typed)
        term = max(untyped, key=lambda at: len(set(filled[at])), default=0)  # types repeat
        return term, dict.fromkeys(at for at in columns if at != term)
    named = [header.index(name) for name in _names_types(header, types)]
    terms = [*map(header.index, _names_terms(header)), *(at for at in columns if header[at])]
    term = next((at for at in terms if at not in named and at not in typed), terms[0])
    known = {fields.plain(name): name for name in types.schema.names}
    facets = {at: known.get(fields.plain(header[at])) for at in [*named, *typed] if at != term}
    if not known:
        facets = {
            at: UNNAMED if fields.matching([header[at]], _TYPE) else header[at] for at in facets
        }
    return term, facets


def _terms(rows: list[Row], source: Source, types: TypeNames) -> Iterator[tuple[str, Label]]:
    index = _header_index(rows, source, types)
    header, rows = (None, rows) if index is None else (rows[index][1], rows[index + 1 :])
    term, facets = _columns(header, rows, types)
    if header and not facets and sum(map(bool, header)) > 1:
        source.notes["no column is named type or holds types, so the terms have none"] += 1
    width = len(header) if header else max([term, *facets]) + 1
    labels = cache(types.labels)
    for line, cells in rows:
        cells += [""] * (width - len(cells))
        try:
            if "\0" in cells[term]:
                raise BadRecord(HAS_NUL)
            if any(cells[width:]):
                raise BadRecord("the row has too many cells; put a term with a comma in quotes")
            if not (header or types.schema.facets) and sum(map(bool, cells)) > 2:
                raise BadRecord("the row has several types; add a header that names their facets")
            if cells[term] and cells != header:
                found = labels(tuple((facet, cells[at]) for at, facet in facets.items()))
                yield from ((cells[term], label) for label in found)
        except BadRecord as fault:
            hint = ". If this line is a header, name its columns term and type"
            is_top = not header and line == rows[0][0]
            raise source.error(line, f"{fault}{hint if is_top else ''}") from None
