"""Plain text: one sentence per line."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

_LINE_BREAK = re.compile(r"\r\n?|\n")


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write only the texts."""
    left_out: Counter[str] = Counter()
    for record in records:
        line, breaks = _LINE_BREAK.subn(" ", record.text)
        stream.write(line + "\n")
        left_out["line breaks written as spaces"] += breaks
        labelled = bool(record.annotations or record.predicted)
        left_out["sentences written without their labels"] += labelled
    return +left_out
