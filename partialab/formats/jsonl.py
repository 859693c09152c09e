"""JSON Lines: one native record a line."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

from partialab.errors import DataError
from partialab.formats import foreign
from partialab.formats.native import record_json
from partialab.formats.native_parser import BadRecord, parse_record
from partialab.formats.source import Source
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

MAX_DEPTH = 100
_SAMPLE = 300

# Loose enough for a first line that is broken: a lost brace, Python's quotes, bare keys.
_OBJECT = re.compile(r"""\s*(\{\s*(["'}]|$|\w+\s*:)|"\w+"\s*:\s*["\[{\d].*\}\s*$)""")
_ARRAY = re.compile(r"""\s*\[\s*($|\]\s*$|\{|\[\s*("|$)|"[^"]*"\s*(,|\]\s*$))""")
_RISKY_ESCAPE = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def recognises(source: Source) -> bool:
    """Whether the first line, or a good share of the first lines, opens a JSON value."""
    lines = [line for line in source.head if line.strip()]
    objects = sum(line.lstrip().startswith('{"') for line in lines)
    return bool(_OBJECT.match(lines[0]) or _ARRAY.match(lines[0])) or objects * 3 >= len(lines)


def read(source: Source, notes: Counter[str]) -> Iterator[Record | DataError]:
    """A record for each line that is not blank."""
    opening = source.head[0].strip()
    if opening == "{" or (opening.startswith("[") and not _objects_follow(source)):
        raise source.error(
            None,
            "this is one JSON document, as Label Studio and spaCy write, which partialab does "
            'not read; write one object a line, such as {"text": "The soup was great."}',
        )
    _refuse_foreign(source)
    for number, line in source.lines():
        if not line.strip():
            continue
        try:
            data = _object(line)
            if refusal := foreign.record_refusal(data):
                raise BadRecord(refusal)
            yield parse_record(data, number, notes)
        except BadRecord as fault:
            yield source.error(number, str(fault))


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write every record in full: nothing is left out."""
    for record in records:
        stream.write(json.dumps(record_json(record, schema), ensure_ascii=False) + "\n")
    return Counter()


def _refuse_foreign(source: Source) -> None:
    """Refuse another tool's file whole: with its labelled records skipped, the rest mislead."""
    error = None
    for number, line in islice(source.lines(), _SAMPLE):
        try:
            data = _object(line)
        except BadRecord:
            continue
        if refusal := foreign.record_refusal(data):
            error = error or source.error(number, refusal)
        elif "kind" in data or "spans" in data:
            return
    if error:
        raise error


def _objects_follow(source: Source) -> bool:
    """Whether a first line that is a whole array is only one bad record among good ones."""
    lines = [line.strip() for line in source.head if line.strip()]
    return lines[0].endswith("]") and len(lines) > 1 and lines[1].startswith("{")


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise BadRecord(f"{literal[:20]} is not a finite number; write null for a missing value")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadRecord(f"the key {key!r} occurs twice in one object; keep one")
    return data


_DECODER = json.JSONDecoder(
    parse_float=_finite, parse_constant=_finite, object_pairs_hook=_without_repeats
)
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep; flatten it"


def _object(line: str) -> dict[str, Any]:
    try:
        data = _DECODER.decode(line.strip())
    except json.JSONDecodeError as error:
        column = error.pos + 1 + len(line) - len(line.lstrip())
        raise BadRecord(
            f"not valid JSON ({error.msg.removesuffix(' at')} at column {column}); "
            "each line must be one whole object"
        ) from None
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    except ValueError:
        raise BadRecord("a number has too many digits; write it as a string") from None
    if not isinstance(data, dict):
        raise BadRecord('each line must be an object, such as {"text": "The soup was great."}')
    # Walking every value is slow, and most lines show at a glance that they need no walk.
    if _RISKY_ESCAPE.search(line) or line.count("[") + line.count("{") > MAX_DEPTH:
        _check_storable(data, 1)
    return data


def _check_storable(value: object, depth: int) -> None:
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            raise BadRecord(f"a string holds \\u{ord(found[0]):04x}, {what}; remove it")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise BadRecord(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(item, depth + 1)
