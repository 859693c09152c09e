"""Tags of tokens as spans: IOB1, IOB2, BIOES, BILOU, and bare types."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from partialab.labels.schema import Label

_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?", re.IGNORECASE)
_SYNONYMS = {"L": "E", "U": "S", "M": "I"}


class Tag(NamedTuple):
    """A ``position`` (O, B, I, E or S) and a type, if the tag names one."""

    position: str
    name: str | None = None


class Chunk(NamedTuple):
    """Tokens ``first`` to ``last``, exclusive, and the positions that open and close them."""

    first: int
    last: int
    name: str | None
    opening: str
    closing: str


OUTSIDE = Tag("O")


def parse_tag(cell: str) -> Tag | None:
    """The tag that a cell spells, in either case. None if it has no position, as a bare type."""
    if cell in ("O", "o"):
        return OUTSIDE
    match = _TAG.fullmatch(cell)
    if match is None:
        return None
    position = match[1].upper()
    return Tag(_SYNONYMS.get(position, position), match[2])


def chunks(tags: Sequence[Tag]) -> Iterator[Chunk]:
    """The spans of a sequence in any scheme: a tag that cannot carry a span on starts one."""
    first = 0
    for index, (tag, following) in enumerate(zip(tags, [*tags[1:], OUTSIDE], strict=True)):
        carried_on = (
            tag.position in "BI"
            and following.position in "IE"
            and (tag.name or "").casefold() == (following.name or "").casefold()
        )
        if not carried_on:
            if tag != OUTSIDE:
                yield Chunk(first, index + 1, tags[first].name, tags[first].position, tag.position)
            first = index + 1


def runs(labels: Sequence[Label]) -> Iterator[tuple[int, int, Label]]:
    """The longest stretches of tokens with the same label, as (first, last exclusive, label)."""
    first = 0
    for label, group in groupby(labels):
        last = first + len(list(group))
        if label:
            yield first, last, label
        first = last
