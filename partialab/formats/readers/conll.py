"""CoNLL columns: one token and its tags per line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median, multimode

from partialab.errors import DataError
from partialab.formats.readers import text
from partialab.formats.records.json_values import holds_json
from partialab.formats.source import Source
from partialab.formats.tables import delimited, fields
from partialab.formats.tables.delimited import Row
from partialab.formats.tokens import columns, token_rows
from partialab.formats.tokens.schemes import MASKS, OUTSIDE, parse_tag
from partialab.labels.sentence import Record

_UNSPACED_SENTENCE = re.compile(".[\u3002\uff01\uff1f]$")
_WORDS = re.compile(r"([^\W\d_]+|[&/])([- '][\w&/()]+)*")
_FEW_LABELS = 60
_HEADER_COLUMNS = 12
_TOP = 20


def recognises(source: Source) -> bool:
    """Whether the first lines are columns of equal width with tags, or short runs of words."""
    table = source.once(delimited.layout)
    headed = table.header and not re.match("#.", table.header[0])
    if source.is_sheet or (headed and not source.once(_inline)) or delimited.is_all_quoted(source):
        return False
    lines = list(_rows(enumerate(source.head), source))
    rows = [row.cells for row in lines if token_rows.is_token(row)]
    rows = rows[1:] if rows and _is_header(rows[0], source) else rows
    if not rows:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1:
        words = count == len(rows) and len(table.names) == 1 and _are_words(lines)
        return words and text.why_not_text(source) is None
    if count < 0.6 * len(rows) or (count == 1 and width > 2):
        return False
    rows = [row for row in rows if len(row) == width]
    *before, last = zip(*rows, strict=True)
    if columns.has_opinions(rows) or columns.is_universal(rows) or _are_tags(last, 0.2):
        return True
    if any(_are_tags(cells, 0.9) and set(cells) != {"O"} for cells in before):
        return True
    # Labels such as `c` and `i` look like any word, so more evidence is needed.
    options = source.options
    chosen = options.label_columns and not options.text_column
    stated = not holds_json(source) and (options.default_label or options.tag_names or chosen)
    few = len(set(last)) <= min(_FEW_LABELS, count / 2)
    spaced = any(" " in cell for row in rows for cell in row)
    return bool(stated or (source.once(_is_tabbed) and few)) and not spaced


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each sentence."""
    widths = Counter(len(row.cells) for row in _rows(enumerate(source.head), source) if row.cells)
    if widths.most_common(1)[0][0] == 1 and text.has_tags(source.head):
        cause = "the columns are not separated by tabs or spaces"
        raise source.error(None, f"{cause}; use --format csv")
    top = islice(_rows(source.lines(), source), _TOP)
    filled = [(row, below) for row, below in pairwise([*top, Row(0, [])]) if row.cells]
    start, header = 0, None
    if len(filled) > 1 and _is_title(*filled[0]):
        source.notes["title lines left out"] += 1
        start = filled.pop(0)[0].line
    if filled and not filled[0][0].may_be_comment and _is_header(filled[0][0].cells, source):
        source.notes["header lines left out"] += 1
        start, header, _ = filled[0][0]

    def rows() -> Iterator[Row]:
        return _rows(islice(source.lines(), start, None), source)

    return token_rows.records(source, rows, header)


def _is_tabbed(source: Source) -> bool:
    lines = [line.strip() for line in source.head if line.strip() and not line.startswith("#")]
    return sum("\t" in line for line in lines) * 2 > len(lines)


def _shape(source: Source) -> tuple[int, tuple[int, ...]]:
    """How many columns most rows that are tagged O have, and which of them have tags."""
    separator = "\t" if source.once(_is_tabbed) else " "
    rows = ([*filter(None, map(str.strip, line.split(separator)))] for line in source.head)
    outside = source.options.default_label or "O"
    shapes = [
        (len(row), tuple(i for i, c in enumerate(row) if i and (c == outside or parse_tag(c))))
        for row in rows
        if outside in row[1:] and row[0][0] not in "#-"
    ]
    return max(multimode(shapes), default=(0, ()))


def _inline(source: Source) -> tuple[str, int] | None:
    """The separator and how often it occurs, if each line is a sentence such as ``Ann|NNP|B-X``."""
    lines = [line.split() for line in source.head if not line.startswith(("# ", "-DOCSTART-"))]
    items = [item for line in lines for item in line]
    for separator in "|/:" if len(items) > sum(map(bool, lines)) and not holds_json(source) else "":
        tagged = [item for item in items if separator in item[1:]]
        tags = tuple(item.rpartition(separator)[2] for item in tagged)
        if len(tagged) > 0.9 * len(items) and items[0] in tagged and _are_tags(tags, 0.2):
            return separator, min(item[1:].count(separator) for item in tagged)
    return None


def _is_title(row: Row, below: Row) -> bool:
    """Whether a row is a title: several words without a tab, followed by a blank line."""
    alone = len(row.cells) == 1 and not below.cells and not row.may_be_comment
    return alone and " " in row.cells[0]


def _is_header(cells: list[str], source: Source) -> bool:
    has_heading = fields.is_heading(cells[0], source.options) and len(cells) <= _HEADER_COLUMNS
    return has_heading and bool(fields.matching(cells[1:], fields.TAG))


def _rows(lines: Iterable[tuple[int, str]], source: Source) -> Iterator[Row]:
    tabbed, inline = source.once(_is_tabbed), source.once(_inline)
    width, tags = source.once(_shape)
    for number, whole in lines:
        line = whole.strip(" \t")
        commented = line[:1] == "#" and bool(token_rows.COMMENT.match(line))
        if inline and not commented:
            yield from (Row(number, item.rsplit(*inline)) for item in line.split())
            line = ""
        # Only ASCII separators count: a token may hold a no-break space.
        parts = line.split("\t" if "\t" in line else " ") if line.strip() else []
        if tabbed and parts and "\t" not in line and parse_tag(parts[-1]) is None:
            parts = parts if parts[0].upper() == token_rows.DOCSTART else [line]
        cells = [*filter(None, map(str.strip, parts))]
        if width and cells and len(cells) != width and not commented:
            cells = _evened(cells, whole, width, tags)
        yield Row(number, cells, commented)


def _evened(cells: list[str], line: str, width: int, tags: tuple[int, ...]) -> list[str]:
    """The usual number of cells, if it is clear which is blank, spare or part of the tag."""
    extra, tag, spaced = len(cells) - width, tags[-1], "\t" not in line
    if extra < 0 and line.count("\t") == width - 1:
        return [cell.strip() for cell in line.split("\t")]
    if extra == -1 and line[0].isspace() and parse_tag(cells[-1]):
        return ["", *cells]
    parsed = enumerate(map(parse_tag, cells[1:]), 1)
    typed = [i for i, each in parsed if each and (each.name or i <= tag or each is OUTSIDE)]
    if tags == (width - 1,) and typed == [len(cells) - 1] and (extra < 0 or not spaced):
        return [*(cells[:-1] + [""] * -extra)[:tag], cells[-1]]
    if typed[-1:] != [tag]:
        return cells
    name, *words = cells[tag : tag + max(0, extra) + 1]
    is_name = _WORDS.fullmatch(" ".join(words)) and cells[0].lower() not in map(str.lower, words)
    if spaced and words and name != "O" and ("-X-" in cells or is_name):
        return [*cells[:tag], " ".join([name, *words]), *cells[tag + 1 + extra :]]
    return cells if spaced and "".join(words).isdigit() else (cells + [""] * -extra)[:width]


def _are_tags(cells: tuple[str, ...], share: float) -> bool:
    if "*" in cells and any(cell.startswith("(") and cell[1:2].isupper() for cell in cells):
        return True  # the brackets of CoNLL-2012, which the error names
    cells = tuple(cell for cell in cells if cell not in MASKS)
    tags = [parse_tag(cell) for cell in cells]
    outside = tags.count(OUTSIDE)
    typed = sum(tag is not None and tag.name is not None for tag in tags)
    if not outside:
        return typed == len(cells) and any(cell[0] in "BIS" or cell[-1] == "B" for cell in cells)
    return outside + typed >= share * len(cells)


def _are_words(lines: list[Row]) -> bool:
    """Whether a single column holds tokens, as opposed to short texts or texts without spaces."""
    words = [row.cells[0] for row in lines if row.cells]
    sentences = sum(bool(b.cells) and not a.cells for a, b in pairwise([Row(0, []), *lines]))
    return (
        1 < sentences <= len(words) / 3
        and median(map(len, words)) <= 7
        and not any(_UNSPACED_SENTENCE.search(word) for word in words)
    )
