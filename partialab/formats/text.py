"""Plain text: one sentence a line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TextIO

from partialab.formats.source import Source
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

_LINE_BREAK = re.compile(r"\r\n?|\n")


def recognises(source: Source) -> bool:
    """Never: nothing marks a file as plain text, so it is what remains when all else fails."""
    return False


def read(source: Source, notes: Counter[str]) -> Iterator[Record]:
    """An unlabelled record for each line that is not blank."""
    return (Record(line, line=number) for number, line in source.lines() if line.strip())


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write the texts alone."""
    left_out: Counter[str] = Counter()
    for record in records:
        line, breaks = _LINE_BREAK.subn(" ", record.text)
        stream.write(line + "\n")
        left_out["line breaks written as spaces"] += breaks
        left_out["sentences written without their labels"] += bool(record.annotations)
    return +left_out
