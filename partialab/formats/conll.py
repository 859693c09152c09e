"""CoNLL columns: a token a line, its tag last, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from partialab.errors import DataError
from partialab.formats import foreign
from partialab.formats.schemes import OUTSIDE, chunks, parse_tag, runs
from partialab.formats.source import Source
from partialab.labels.annotation import Annotation, Kind, Span
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record, quoted

DOCSTART = "-DOCSTART-"
NESTED = re.compile(r"\|(?=[BIESLU]-)")

_COMMENT = re.compile(r"#+ +\S")
_TOKEN_HEADING = re.compile(r"(token|word|form|text)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r"(\w+[ _-])?(tag|label|ner|ne|type|entity|bio|iob)s?", re.IGNORECASE)
_PLAIN_TAG = re.compile(r'"?(O|[BIES]-.+|[BI])"?')
_MISPLACED = (
    "the file has tags, but not as a last column after the tokens; write the token first and "
    "its tag last, without quotes and with a tab or spaces between"
)
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}
_UNSPACED_SENTENCE = re.compile(".[\u3002\uff01\uff1f]$")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    may_be_comment: bool


@dataclass(frozen=True)
class _Layout:
    """What holds for a whole file, since one sentence may be all O."""

    width: int
    kind: Kind | None
    opens: str = ""
    """The positions that a well-formed span starts with."""

    closes: str = ""
    opinions: bool = False
    """Whether the columns are token, ``T-`` polarity and category."""


def recognises(source: Source) -> bool:
    """Whether the first lines are columns of equal width with tags, or short runs of words."""
    blocks = [block for block in _blocks(enumerate(source.head)) if block]
    rows = [row.cells for block in blocks for row in block if not row.may_be_comment]
    if not rows:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1:
        words = count == len(rows) and _are_words([row[0] for row in rows], len(blocks))
        return words and foreign.file_refusal(source) is None
    if count < 0.6 * len(rows) or (count == 1 and width > 2):
        return False
    regular = [row for row in rows if len(row) == width]
    tags = [parse_tag(row[1 if _has_opinions(regular) else -1]) for row in regular]
    outside = tags.count(OUTSIDE)
    typed = sum(tag is not None and tag.name is not None for tag in tags)
    if not outside:
        return typed == count and any(row[-1][0] in "BIS" for row in regular)
    return outside + typed >= 0.2 * count


def read(source: Source, notes: Counter[str]) -> Iterator[Record | DataError]:
    """A record for each sentence, whose text is its tokens joined by single spaces."""
    layout = _survey(source)
    name = source.path.name if source.path else source.name
    has_documents = any(line.lstrip().upper().startswith(DOCSTART) for _, line in source.lines())
    documents, fresh = 0, True
    for index, block in enumerate(_blocks(source.lines())):
        if not block:
            fresh = True
            continue
        if index == 0 and _is_heading(block[0].cells):
            notes["header lines left out"] += 1
            block = block[1:]
        while block and _is_comment(block[0], layout):
            notes["comment lines left out"] += 1
            block = block[1:]
        if not block:
            continue
        documents, fresh = documents + fresh, False
        error = next(
            (source.error(row.line, fault) for row in block if (fault := _fault(row, layout))), None
        )
        document = f"{name}#{documents}" if has_documents else None
        yield error or _record(block, layout, document, notes)


def _blocks(lines: Iterable[tuple[int, str]]) -> Iterator[list[_Row]]:
    """The rows of each sentence, and an empty list where a document starts."""
    block: list[_Row] = []
    for number, line in lines:
        line = line.strip(" \t")
        # Only ASCII separators count: a token may hold a no-break space.
        parts = line.split("\t" if "\t" in line else " ")
        cells = [cell for part in parts if (cell := part.strip() or part.strip(" "))]
        if line.strip() and cells[0].upper() != DOCSTART:
            block.append(_Row(number, cells, bool(_COMMENT.match(line))))
            continue
        if block:
            yield block
        if line.strip():
            yield []
        block = []
    if block:
        yield block


def _are_words(lines: list[str], sentences: int) -> bool:
    """Tell a single column of tokens from a list of short texts, or of texts without spaces."""
    return (
        1 < sentences <= len(lines) / 3
        and median(map(len, lines)) <= 7
        and not any(_UNSPACED_SENTENCE.search(line) for line in lines)
    )


def _has_opinions(rows: list[list[str]]) -> bool:
    return all(
        len(row) == 3 and (row[1].startswith("T-") or row[1:] == ["O", "NIL"]) for row in rows
    )


def _is_heading(cells: list[str]) -> bool:
    return bool(_TOKEN_HEADING.fullmatch(cells[0]) and _TAG_HEADING.fullmatch(cells[-1]))


def _is_comment(row: _Row, layout: _Layout) -> bool:
    """A line such as ``# id = 3`` above a sentence, but not the token ``#`` with its tag."""
    return row.may_be_comment and ("=" in row.cells[1:-1] or _fault(row, layout) is not None)


def _survey(source: Source) -> _Layout:
    """Decide the columns and the tag scheme by the majority, so that a slip is one bad record."""
    widths: Counter[int] = Counter()
    seen: Counter[tuple[int, str]] = Counter()
    for block in _blocks(source.lines()):
        for index, row in enumerate(block):
            if row.may_be_comment and parse_tag(row.cells[-1]) is None:
                continue
            width = len(row.cells)
            widths[width] += 1
            for trait in _traits(row.cells, block[index - 1].cells if index else None):
                seen[width, trait] += 1
    # On a tie the wider layout wins: a lost tag is likelier than a stray one.
    width = max(widths, key=lambda each: (widths[each], each), default=1)
    if width == 1:
        if foreign.holds_tags(source.head):
            raise source.error(None, _MISPLACED)
        return _Layout(1, None)
    count = Counter({trait: n for (each, trait), n in seen.items() if each == width})
    if count["opinion"] * 2 > widths[width]:
        return _Layout(width, "type", opinions=True)
    positioned = count["typed"] + count["bare"]
    if width > 2 and count["numbered"] * 2 > widths[width]:
        raise source.error(
            None, "the first column holds numbers, not tokens; remove it, and keep the tag last"
        )
    if count["other"] > positioned + count["O"] and count["misplaced"] * 2 > count["other"]:
        raise source.error(None, _MISPLACED)
    if count["other"] > positioned or (positioned and not any(count[p] for p in "BIS")):
        return _Layout(width, "type")
    kind: Kind = "segmentation" if count["bare"] and not count["typed"] else "full"
    opens = "BS" if count["B first"] >= count["I first"] else "BISE"
    return _Layout(width, kind, opens, "ES" if count["E"] else "BISE")


def _traits(cells: list[str], above: list[str] | None) -> Iterator[str]:
    """What one row suggests about its file."""
    if _has_opinions([cells]):
        yield "opinion"
    if len(cells) > 2 and re.fullmatch(r"(?i)(sentence:? ?)?\d+", cells[0]):
        yield "numbered"
    tag = parse_tag(cells[-1])
    if tag is None:
        yield "other"
        if any(_PLAIN_TAG.fullmatch(cell) for cell in cells):
            yield "misplaced"
        return
    yield tag.position
    if tag != OUTSIDE:
        yield "typed" if tag.name else "bare"
        if above is None or parse_tag(above[-1]) == OUTSIDE:
            yield f"{tag.position} first"


def _fault(row: _Row, layout: _Layout) -> str | None:
    if len(row.cells) != layout.width:
        return (
            f"{quoted(' '.join(row.cells))} has {len(row.cells)} column(s) where the rest of the "
            f"file has {layout.width}; give each line one token first and its tag last"
        )
    if row.cells[0].isspace():
        return "the token is only whitespace; remove the line"
    if layout.kind is None:
        return None
    cell = row.cells[1 if layout.opinions else -1]
    if "\0" in "".join(row.cells):
        return "the line holds a NUL character; remove it"
    if NESTED.search(cell):
        return f"{quoted(cell)} joins nested tags; keep one, or list the spans in JSON Lines"
    if layout.kind != "type" and parse_tag(cell) is None:
        return f"{quoted(cell)} is not a tag like the file's others; write O, B-TYPE or I-TYPE"
    if layout.kind == "type" and cell.startswith(("B-", "I-")):
        return f"{quoted(cell)} marks a boundary, but the file's other tags do not; use one style"
    return None


def _record(rows: list[_Row], layout: _Layout, document: str | None, notes: Counter[str]) -> Record:
    words = [row.cells[0] for row in rows]
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    tokens = tuple((start, start + len(word)) for word, start in zip(words, starts, strict=False))
    annotations: tuple[Annotation, ...] = ()
    if layout.kind is not None:
        spans = tuple(
            Span(tokens[first][0], tokens[last - 1][1], label)
            for first, last, label in _spans(rows, layout, notes)
        )
        annotations = (Annotation(layout.kind, spans),)
    return Record(" ".join(words), annotations, document=document, tokens=tokens, line=rows[0].line)


def _spans(
    rows: list[_Row], layout: _Layout, notes: Counter[str]
) -> Iterator[tuple[int, int, Label]]:
    if layout.kind == "type":
        yield from runs([_type(row.cells, layout) for row in rows])
        return
    for chunk in chunks([parse_tag(row.cells[-1]) or OUTSIDE for row in rows]):
        if chunk.opening not in layout.opens or chunk.closing not in layout.closes:
            notes["spans kept although their first or last tag breaks the scheme"] += 1
        yield chunk.first, chunk.last, make_label(chunk.name)


def _type(cells: list[str], layout: _Layout) -> Label:
    cell = cells[1 if layout.opinions else -1]
    if cell in ("O", "o", "0", "_"):
        return ()
    name = cell.removeprefix("T-") or cell
    if not layout.opinions:
        return make_label(name)
    # The facets and names of SemEval's XML, so that the two can be used together.
    category = {} if cells[2] == "NIL" else {"category": cells[2]}
    return make_label({"polarity": _POLARITIES.get(name, name), **category})
