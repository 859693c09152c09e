"""A table with one token per row. Blank rows or a column of sentence ids separate sentences."""

from collections.abc import Iterator

from partialab.errors import DataError
from partialab.formats.records import objects
from partialab.formats.records.json_values import holds_json
from partialab.formats.source import Source
from partialab.formats.tables import delimited, fields
from partialab.formats.tables.delimited import Row
from partialab.formats.tokens import columns, token_rows
from partialab.labels.sentence import Record


def recognises(source: Source) -> bool:
    """Whether a column has single words, and either a heading that says so or tags beside it."""
    table = source.once(delimited.layout)
    if holds_json(source) or (len(table.names) < 2 and not table.header):
        return False
    if table.header is None and table.separator == "\t" and not delimited.is_all_quoted(source):
        return False  # CoNLL, in which a quote is a token
    whole = [row for row in table.sample if len(row) >= len(table.names)]
    cells = {name: [row[index] for row in whole] for index, name in enumerate(table.names)}
    wordy = [name for name in cells if sum(c.count(" ") > 1 for c in cells[name]) * 4 > len(whole)]
    if any(fields.is_heading(name, source.options) or not table.header for name in wordy):
        return False
    if any(list in map(type, row.values()) for row in objects.sampled_objects(source)):
        return False
    numbering = fields.matching(table.names, fields.SENTENCE)
    texts = [name for name in fields.matching(table.names, fields.TEXT) if name not in numbering]
    if fields.matching(table.names, fields.TOKEN) and not texts:
        return True
    if table.header is None and source.options.default_label:
        return True
    tags = (tag for each in cells.values() if columns.share_of_tags(each) > 0.6 for tag in each)
    return any(tag in ("O", "o") or len(tag) > 2 for tag in tags)  # other letters may be grades


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each sentence."""
    table = source.once(delimited.layout)
    width = len(table.names)

    def rows() -> Iterator[Row]:
        for line, cells, _ in delimited.rows(source):
            cells = [cell.strip() for cell in cells]
            while len(cells) > width and not cells[-1]:
                cells.pop()
            yield Row(line, cells, bool(cells and token_rows.COMMENT.match(cells[0])))

    return token_rows.records(source, rows, table.names if table.header else None)
