"""Plain text: one sentence a line."""

from __future__ import annotations

from collections.abc import Iterator

from partialab.formats.source import Source
from partialab.labels.sentence import Record


def recognises(source: Source) -> bool:
    """Never: nothing marks a file as plain text, so it is what remains when all else fails."""
    return False


def read(source: Source) -> Iterator[Record]:
    """An unlabelled record for each line that is not blank."""
    return (Record(line, line=number) for number, line in source.lines() if line.strip())
