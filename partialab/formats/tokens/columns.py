"""Finding the token and tag columns in a file with one token per row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from partialab.formats.records import objects
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.formats.tokens.schemes import MASKS, OUTSIDE, parse_tag

MISC = 9
"""The column of CoNLL-U that holds items such as ``NER=B-PER|SpaceAfter=No``."""

TOGETHER = "files whose layers {} are read together (see --label-column)"
_NUMBER = re.compile(r"(?i)(sentence:? ?)?\d+([-.]\d+)?")
_ENTITIES = re.compile(r"(\w+_)?(ner|ne|entity|entities)(_\w+)?")
SYNTAX = re.compile(r"(\w+_)?([ux]?pos|chunk|dep|lemma)(_\w+)?")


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
    """Whether this is CoNLL-U, with numbered tokens and ten columns or more."""

    key: str | None = None
    """The key of the tags in the ``MISC`` column, which is empty if they have none."""

    seen: frozenset[str] = frozenset()
    """The tags of the first rows."""


def share_of_tags(cells: Sequence[str]) -> float:
    """The share of cells that are O or a tag with a prefix such as B."""
    known = [cell for cell in cells if cell not in MASKS]
    return sum(parse_tag(cell) is not None for cell in known) / max(1, len(known))


def has_opinions(rows: Sequence[list[str]]) -> bool:
    """Whether most rows are a token, a ``T-`` polarity and a category."""
    fitting = (len(r) == 3 and (r[1].startswith("T-") or r[1:] == ["O", "NIL"]) for r in rows)
    return sum(fitting) * 2 > len(rows)


def is_universal(rows: Sequence[list[str]]) -> bool:
    """Whether the rows are CoNLL-U."""
    numbered = all(len(row) > MISC and _NUMBER.fullmatch(row[0]) for row in rows)
    return numbered and sum(row[0].isdigit() for row in rows) * 2 > len(rows)


def items_of(cell: str) -> list[tuple[str, str]]:
    """The keys and values in a cell of the ``MISC`` column."""
    return [item.rpartition("=")[::2] for item in cell.split("|") if item != "_"]


def choose(rows: list[list[str]], header: list[str] | None, source: Source) -> Columns:
    """Choose the columns from the header, the user's options and the first rows."""
    widths = Counter(map(len, rows))
    # On a tie the wider layout wins: a missing tag is more likely than an extra one.
    width = len(header) if header else max(widths, key=lambda n: (widths[n], n), default=1)
    rows = [row for row in rows if len(row) == width]
    names = header or [str(number) for number in range(1, width + 1)]
    cells = [[row[index] for row in rows] for index in range(width)]
    universal = not header and is_universal(rows)
    if universal and (layout := _universal(cells, _token(cells, names, [], source), source)):
        return layout
    tags = [names.index(name) for name in objects.label_keys(source, names)]
    if not tags and has_opinions(rows):
        return Columns(width, 0, (1,), opinions=True)
    token = _token(cells, names, tags, source)
    sentence = _sentence(cells, names, token, source)
    if not tags:
        free = [i for i in range(width) if i not in (token, sentence) and {*cells[i]} - {"", "_"}]
        tags = _tags(cells, names, free, source)
    seen = frozenset(cells[tags[0]] if tags else ())
    return Columns(width, token, tuple(tags), sentence, universal=universal, seen=seen)


def _is_numbered(cells: list[str]) -> bool:
    return sum(not cell or bool(_NUMBER.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)


def _is_repetitive(cells: list[str]) -> bool:
    """Whether a column mostly repeats the row above, or is blank, as sentence ids do."""
    return sum(not b or a == b for a, b in pairwise(cells)) * 3 > len(cells)


def _token(cells: list[list[str]], names: list[str], tags: list[int], source: Source) -> int:
    if source.options.text_column is not None:
        return names.index(objects.text_key(source, names))
    for name in fields.matching(names, fields.TOKEN) or [n for n in names if n.lower() == "text"]:
        return names.index(name)
    if len(cells) == 2 and not names[0].isdigit() and _is_numbered(cells[0]):
        raise source.error(None, f"{names[0]!r} holds numbers, not tokens; add a column of words")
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


def _universal(cells: list[list[str]], token: int, source: Source) -> Columns | None:
    """The layout of CoNLL-U, unless its tags have a column of their own."""
    values = defaultdict(set)
    for key, value in (item for cell in cells[MISC] for item in items_of(cell)):
        values[key].add(value)
    wanted = source.options.label_columns
    if not (keys := [key for key in values if key in wanted]):
        if wanted != (str(MISC + 1),) if wanted else len(cells) > MISC + 1:
            return None
        named = [key for key in values if key == "name" or _ENTITIES.fullmatch(key.lower())]
        tagged = [key for key in values if share_of_tags([*values[key]]) > 0.5]
        keys = named or [k for k in tagged if "O" in values[k] or None not in _types([*values[k]])]
    if keys := [key for key in keys if not min(values[key]).startswith("(")]:
        key = layers(keys, [[*values[key]] for key in keys], source)[0]
        return Columns(len(cells), token, (MISC,), None, False, True, key, frozenset(values[key]))
    note = "CoNLL-U files without entity tags other than brackets, read unlabelled"
    source.notes[f"{note} (see --label-column)"] += 1
    return Columns(len(cells), token, universal=True)


def _tags(cells: list[list[str]], names: list[str], free: list[int], source: Source) -> list[int]:
    default = source.options.default_label
    if usual := [i for i in free if default and cells[i].count(default) * 3 > len(cells[i])]:
        return usual[-1:]
    headings = {i: fields.plain(names[i]) for i in free if not names[i].isdigit()}
    tagged = [index for index in free if share_of_tags(cells[index]) > 0.5]
    if headings:
        entities = [i for i, name in headings.items() if _ENTITIES.fullmatch(name)]
        likely = [i for i, name in headings.items() if i in tagged or fields.TAG.fullmatch(name)]
        likely = [i for i in likely if not SYNTAX.fullmatch(headings[i])]
        found = entities or [i for i in likely if i in tagged] or likely
    elif not free:
        return []
    elif (last := free[-1]) in tagged or cells[last].count("O") * 5 >= len(cells[last]):
        # The last column is the usual one, unless it only adds nested spans to another.
        found = [i for i in tagged if i != last and _is_outer(cells[i], cells[last])]
        if not found and any(index != last and _types(cells[index]) for index in tagged):
            source.notes["files read only from their last tag column (see --label-column)"] += 1
        found.append(last)
    else:
        found = tagged or [i for i in free if cells[i].count("*") * 5 > len(cells[i])][:1] or [last]
    return [*map(names.index, layers([names[i] for i in found], [cells[i] for i in found], source))]


def _is_outer(cells: list[str], last: list[str]) -> bool:
    outer, inner = ({i for i, tag in enumerate(tags) if tag != "O"} for tags in (cells, last))
    covers = inner <= outer and len(inner) * 2 < len(outer) and "B-NP" not in cells
    return bool(_types(cells) & _types(last) or (covers and _types(cells) - {None}))


def layers(found: list[str], cells: Sequence[Sequence[str]], source: Source) -> list[str]:
    """The tag columns to read. Several are combined by default only if they have no types."""
    if len(found) <= 1 or source.options.ignore_labels:
        return found
    shown = fields.listed(found)
    if any(_types(each) - {None} for each in cells):
        advice = "choose one with --label-column, or repeat that option to read several as layers"
        raise source.error(None, f"the columns or keys {shown} all contain tags; {advice}")
    source.notes[TOGETHER.format(shown)] += 1
    return found


def _types(cells: Sequence[str]) -> set[str | None]:
    """The types in a column, with None for a tag that has only a prefix."""
    tags = ((cell, parse_tag(cell)) for cell in set(cells) - MASKS if cell)
    return {tag.name if tag else cell for cell, tag in tags if tag != OUTSIDE}
