"""Native JSON Lines, which can hold everything."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.formats.native.serialiser import record_json
from partialab.labels import documents
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

joins = True

# JSON does not escape these, but terminals interpret them and some readers break lines at them.
_RISKY = re.compile("[\x7f-\x9f\u2028\u2029]")


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every record in full, and join the sentences of a text that was split."""
    for record in documents.joined(records, schema):
        stream.write(line(record_json(record, schema)) + "\n")
    return Counter()


def line(value: object) -> str:
    """JSON that is a single line to any reader, and contains no control characters."""
    text = json.dumps(value, ensure_ascii=False)
    return _RISKY.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
