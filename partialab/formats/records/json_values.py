"""The records of a JSON Lines or JSON file, each with the line that it starts on.

The ``json`` module parses every value. It is given one record at a time, so that a bad record has
a line number and can be skipped.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from partialab.formats.limits import MAX_DEPTH, MAX_JSON_FILE, MAX_RECORD
from partialab.formats.source import BadRecord, Source

# These also match a broken first line, with a missing brace, Python's quotes or unquoted keys.
_OBJECT = re.compile(r"""\s*(\{\s*(["'}]|$|\w+\s*:)|"\w+"\s*:\s*["\[{\d].*\}\s*$)""")
_ARRAY = re.compile(r"""\s*\[\s*($|\]\s*$|\{|\[\s*("|$)|"(?:[^"\\]|\\.)*+"\s*(,|\]\s*$|$))""")
_RISKY_ESCAPE = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SPACE = re.compile(r"[\s\ufeff]*")
_LISTS = ("tasks", "annotations", "data", "examples", "records", "rows", "items", "sentences")
_TOO_DEEP = f"the record is nested more than the limit of {MAX_DEPTH} levels deep; flatten it"
_scan = json.JSONDecoder(parse_int=str).raw_decode

_Place = tuple[int, int, int | None]
"""Where a record starts and ends in a JSON document, and its number if it is in a list."""


class Item(NamedTuple):
    """A value, or the ``BadRecord`` that explains why it is invalid, and its number in a list."""

    line: int
    value: Any
    number: int | None = None


def holds_json(source: Source) -> bool:
    """Whether the first line, or a third of the first lines, starts a JSON value."""
    lines = [line for line in source.head if line.strip()]
    objects = sum(line.lstrip().startswith('{"') for line in lines)
    opens = bool(_OBJECT.match(lines[0]) or _ARRAY.match(lines[0]))
    return not source.is_sheet and (opens or objects * 3 >= len(lines))


def items(source: Source) -> Iterator[Item]:
    """Each record with its line."""
    lines = (Item(number, line) for number, line in source.lines() if line.strip())
    for line, text, number in _document_records(source) if _is_document(source) else lines:
        try:
            yield Item(line, decode(text), number)
        except BadRecord as error:
            yield Item(line, error, number)


def decode(text: str) -> Any:
    """Parse ``text``, and check that the value can be stored and written back unchanged."""
    try:
        value = _STRICT.decode(text.strip())
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"{_describe(error)}; each line must be one complete object") from None
    except ValueError:
        raise BadRecord("a number has too many digits; write it as a string") from None
    # Visiting every value is slow, and a look at the text shows that most records are safe.
    if text.count("[") + text.count("{") > MAX_DEPTH or _RISKY_ESCAPE.search(text):
        _check_storable(value)
    return value


def _describe(error: json.JSONDecodeError) -> str:
    return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"


def _check_storable(value: object, depth: int = 1) -> None:
    """Reject what a database or a UTF-8 file cannot hold, and nesting that exceeds the limit."""
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            raise BadRecord(f"a string contains \\u{ord(found[0]):04x}, {what}; remove it")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise BadRecord(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(item, depth + 1)


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise BadRecord(f"{literal[:20]} is not a finite number; write null for a missing value")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadRecord(f"the key {key[:40]!r} occurs twice in one object; remove one")
    return data


_STRICT = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, object_pairs_hook=_unique)


def _is_document(source: Source) -> bool:
    """Whether the file is a JSON document, as opposed to JSON Lines."""
    first, *rest = (line.rstrip() for line in source.head if line.strip())
    first = first.strip()
    if first.startswith("["):
        return not (first.endswith("]") and rest and rest[0].startswith(("{", "[")))
    if not first.startswith("{") or (first.endswith("}") and rest):
        return False
    whole = sum(line.startswith("{") and line.endswith("}") for line in rest)
    return whole * 2 < len(rest) or (not rest and source.size <= MAX_JSON_FILE)


def _document_records(source: Source) -> Iterator[Item]:
    """The text of each record in a JSON document."""
    if source.size > MAX_JSON_FILE:
        cause = f"the JSON value exceeds the limit of {MAX_JSON_FILE:,} bytes"
        raise source.error(None, f"{cause}; save it as JSON Lines")
    with source.open() as stream:
        text = stream.read()
    line, counted = 1, 0
    try:
        for start, end, number in _places(text):
            line += text.count("\n", counted, start) or text.count("\r", counted, start)
            counted = start
            if end - start > MAX_RECORD:
                raise source.too_long(line, "record")
            yield Item(line, text[start:end], number)
    except json.JSONDecodeError as error:
        raise source.error(error.lineno, f"{_describe(error)}; fix the syntax") from None
    except RecursionError:
        raise source.error(line, _TOO_DEEP) from None


def _places(text: str) -> Iterator[_Place]:
    """Find the records in lists, in objects that wrap a list, and in objects that follow others."""
    end = 0
    while (start := _skip_space(text, end)) < len(text):
        if text[start] == "[":
            end = yield from _children(text, start, ",", "]")
            continue
        value, end = _scan(text, start)
        if key := _list_key(value):
            starts = [place[0] for place in _children(text, start, ":,", "}")]
            values = {_scan(text, k)[0]: v for k, v in zip(starts[::2], starts[1::2], strict=True)}
            yield from _children(text, values[key], ",", "]")
        else:
            yield start, end, None


def _children(text: str, opening: int, separators: str, close: str) -> Generator[_Place, None, int]:
    """Find the items of a list, or the keys and values of an object. Returns where it ends."""
    start, number = _skip_space(text, opening + 1), 0
    while not text.startswith(close, start):
        end, number = _scan(text, start)[1], number + 1
        yield start, end, number
        start = _skip_space(text, end)
        if text.startswith(tuple(separators), start):
            start = _skip_space(text, start + 1)
        elif not text.startswith(close, start):
            raise json.JSONDecodeError(f"Expecting ',' or '{close}'", text, start)
    return start + 1


def _skip_space(text: str, index: int) -> int:
    return space.end() if (space := _SPACE.match(text, index)) else index


def _list_key(value: object) -> str | None:
    """The key of the records, if ``value`` is an object that wraps them and is not one itself."""
    if not isinstance(value, dict) or value.keys() & {"text", "tokens", "paragraphs", "ner"}:
        return None
    if isinstance(value.get("data"), dict | str):
        return None
    return next((key for key in _LISTS if isinstance(value.get(key), list)), None)
