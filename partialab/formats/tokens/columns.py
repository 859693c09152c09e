"""Finding the token and tag columns in a file with one token per row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from partialab.formats.records import objects
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.formats.tokens.schemes import OUTSIDE, parse_tag

FEATURE = re.compile(r"(?:^|\|)(?:NE|NER|name|ner|Entity)=([^|]+)")
"""Where CoNLL-U keeps a tag, among the features of its last column."""

_NUMBER = re.compile(r"(?i)(sentence:? ?)?\d+([-.]\d+)?")
_ENTITIES = re.compile(r"(\w+_)?(ner|ne|entity|entities)(_\w+)?")
_SYNTAX = re.compile(r"(\w+_)?([ux]?pos|chunk|dep|lemma)(_\w+)?")


@dataclass(frozen=True)
class Columns:
    """Column indices. The ``sentence`` column has a new value wherever a sentence starts."""

    width: int
    token: int = 0
    tags: tuple[int, ...] = ()
    sentence: int | None = None
    opinions: bool = False
    """Whether the columns are token, ``T-`` polarity and category."""

    universal: bool = False
    """Whether this is CoNLL-U, with numbered tokens and ten columns."""


def share_of_tags(cells: Sequence[str]) -> float:
    """The share of cells that are O or a tag with a prefix such as B."""
    return sum(parse_tag(cell) is not None for cell in cells) / max(1, len(cells))


def has_opinions(rows: Sequence[list[str]]) -> bool:
    """Whether most rows are a token, a ``T-`` polarity and a category."""
    fitting = (len(r) == 3 and (r[1].startswith("T-") or r[1:] == ["O", "NIL"]) for r in rows)
    return sum(fitting) * 2 > len(rows)


def is_universal(rows: Sequence[list[str]]) -> bool:
    """Whether the rows are CoNLL-U."""
    return bool(rows) and all(len(row) == 10 and _NUMBER.fullmatch(row[0]) for row in rows)


def choose(rows: list[list[str]], header: list[str] | None, source: Source) -> Columns:
    """Choose the columns from the header, the user's options and the first rows."""
    widths = Counter(map(len, rows))
    # On a tie the wider layout wins: a missing tag is more likely than an extra one.
    width = len(header) if header else max(widths, key=lambda n: (widths[n], n), default=1)
    rows = [row for row in rows if len(row) == width]
    names = header or [str(number) for number in range(1, width + 1)]
    cells = [[row[index] for row in rows] for index in range(width)]
    tags = [names.index(name) for name in objects.label_keys(source, names)]
    if not tags and has_opinions(rows):
        return Columns(width, 0, (1,), opinions=True)
    token = _token(cells, names, tags, source)
    sentence = _sentence(cells, names, token, source)
    universal = is_universal(rows) and not share_of_tags(cells[-1]) > 0.5
    if not tags:
        free = [i for i in range(width) if i not in (token, sentence) and any(cells[i])]
        tags = _universal_tags(cells, source) if universal else _tags(cells, names, free, source)
    return Columns(width, token, tuple(tags), sentence, universal=universal)


def _is_numbered(cells: list[str]) -> bool:
    return sum(not cell or bool(_NUMBER.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)


def _is_repetitive(cells: list[str]) -> bool:
    """Whether a column mostly repeats the row above, or is blank, as sentence ids do."""
    return sum(not b or a == b for a, b in pairwise(cells)) * 3 > len(cells)


def _token(cells: list[list[str]], names: list[str], tags: list[int], source: Source) -> int:
    if source.options.text_column is not None:
        wanted = objects.column(source, names, source.options.text_column, "--text-column")
        return names.index(wanted)
    if with_heading := fields.matching(names, fields.TOKEN) or [
        n for n in names if n.lower() == "text"
    ]:
        return names.index(with_heading[0])
    if len(cells) <= 2 and share_of_tags(cells[-1]) >= share_of_tags(cells[0]):
        return 0
    for index, column in enumerate(cells):
        tagged = share_of_tags(column) > max(0.5, share_of_tags(cells[-1]))
        named = len(set(column)) * 10 < len(column) and _is_repetitive(column)
        if not (index in tags or tagged or named or _is_numbered(column)):
            return index
    return 0


def _sentence(cells: list[list[str]], names: list[str], token: int, source: Source) -> int | None:
    if source.options.id_column is not None:
        return names.index(objects.column(source, names, source.options.id_column, "--id-column"))
    for name in fields.matching(names, fields.SENTENCE):
        return names.index(name)
    identified = [names.index(name) for name in names if fields.plain(name).endswith("id")]
    for index in [*identified, *([0] if token and _is_numbered(cells[0]) else [])]:
        if _is_repetitive(cells[index]) and any(cells[index]):
            return index
    return None


def _universal_tags(cells: list[list[str]], source: Source) -> list[int]:
    if any(FEATURE.search(cell) for cell in cells[-1]):
        return [len(cells) - 1]
    source.notes["CoNLL-U files without entity tags, read unlabelled (see --label-column)"] += 1
    return []


def _tags(cells: list[list[str]], names: list[str], free: list[int], source: Source) -> list[int]:
    if default := source.options.default_label:
        usual = (i for i in reversed(free) if cells[i].count(default) * 3 > len(cells[i]))
        if (found := next(usual, None)) is not None:
            return [found]
    with_heading = [index for index in free if not names[index].isdigit()]
    tagged = [index for index in free if share_of_tags(cells[index]) > 0.5]
    if with_heading:
        entities = [
            index for index in with_heading if _ENTITIES.fullmatch(fields.plain(names[index]))
        ]
        likely = [
            i for i in with_heading if i in tagged or fields.TAG.fullmatch(fields.plain(names[i]))
        ]
        likely = [index for index in likely if not _SYNTAX.fullmatch(fields.plain(names[index]))]
        return layers(
            entities or [i for i in likely if i in tagged] or likely, cells, names, source
        )
    if not free:
        return []
    last = free[-1]
    if last in tagged or cells[last].count("O") * 5 >= len(cells[last]):
        # The last column is the usual one, unless another has the same kind of tags.
        similar = [index for index in tagged if _types(cells[index]) & _types(cells[last])]
        if len(similar) > 1:
            return layers(similar, cells, names, source)
        if any(index != last and _types(cells[index]) for index in tagged):
            source.notes["files read only from their last tag column (see --label-column)"] += 1
        return [last]
    return layers(tagged or [last], cells, names, source)


def layers(
    found: list[int], cells: Sequence[Sequence[str]], names: Sequence[str], source: Source
) -> list[int]:
    """The tag columns to read. Several are combined by default only if they have no types."""
    if len(found) <= 1:
        return found
    shown = fields.listed(names[index] for index in found)
    if any(_types(cells[index]) - {None} for index in found):
        raise source.error(
            None,
            f"the columns or keys {shown} all contain tags; choose one with "
            "--label-column, or repeat that option to read several as layers",
        )
    source.notes[f"files whose layers {shown} are read together (see --label-column)"] += 1
    return found


def _types(cells: Sequence[str]) -> set[str | None]:
    """The types in a column, with None for a tag that has only a prefix."""
    tags = ((cell, parse_tag(cell)) for cell in set(cells) if cell)
    return {tag.name if tag else cell for cell, tag in tags if tag != OUTSIDE}
