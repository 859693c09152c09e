"""Native JSON Lines, which hold everything."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.formats import documents
from partialab.formats.native.serialiser import record_json
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

# JSON leaves these bare, but terminals obey them and some readers break lines at them.
_RISKY = re.compile("[\x7f-\x9f\u2028\u2029]")


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every record in full, and a text that was split as one record again."""
    for record in documents.joined(records, schema):
        stream.write(line(record_json(record, schema)) + "\n")
    return Counter()


def line(value: object) -> str:
    """JSON that is one line to any reader, and holds no control code."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isascii() and "\x7f" not in text else _RISKY.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
