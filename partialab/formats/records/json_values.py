"""The records of a JSON file, whether they stand a line each or in a list."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from partialab.formats.limits import MAX_DEPTH, MAX_JSON_FILE, MAX_RECORD
from partialab.formats.source import BadRecord, Source

# Loose enough for a first line that is broken: a lost brace, Python's quotes, bare keys.
_OBJECT = re.compile(r"""\s*(\{\s*(["'}]|$|\w+\s*:)|"\w+"\s*:\s*["\[{\d].*\}\s*$)""")
_ARRAY = re.compile(r"""\s*\[\s*($|\]\s*$|\{|\[\s*("|$)|"(?:[^"\\]|\\.)*+"\s*(,|\]\s*$|$))""")
_RISKY_ESCAPE = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SPACE = re.compile(r"[\s\ufeff]*")
_LISTS = ("tasks", "annotations", "data", "examples", "records", "rows", "items", "sentences")
_TOO_DEEP = f"the record is nested more than the limit of {MAX_DEPTH} levels deep; flatten it"


class Item(NamedTuple):
    """A value, or why it cannot be read. ``number`` is its place in a list, if it is in one."""

    line: int
    value: Any
    number: int | None = None


def holds_json(source: Source) -> bool:
    """Whether the first line, or a good share of the first lines, opens a JSON value."""
    lines = [line for line in source.head if line.strip()]
    objects = sum(line.lstrip().startswith('{"') for line in lines)
    opens = bool(_OBJECT.match(lines[0]) or _ARRAY.match(lines[0]))
    return not source.is_sheet and (opens or objects * 3 >= len(lines))


def items(source: Source) -> Iterator[Item]:
    """Each record with its line."""
    if _is_one_value(source):
        yield from _Document(source).items()
        return
    for number, line in source.lines():
        if line.strip():
            try:
                yield Item(number, decode(line))
            except BadRecord as fault:
                yield Item(number, fault)


def decode(text: str) -> Any:
    """The value that is all of ``text``, if it can be stored and written back."""
    try:
        return _decode_at(text := text.strip(), 0, whole=True)[0]
    except json.JSONDecodeError as error:
        raise BadRecord(
            f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1}); "
            "each line must be one whole object"
        ) from None


def check_storable(value: object, depth: int = 1) -> None:
    """Refuse what a database or a UTF-8 file cannot hold, and nesting past the limit."""
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            raise BadRecord(f"a string holds \\u{ord(found[0]):04x}, {what}; remove it")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise BadRecord(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            check_storable(item, depth + 1)


def _is_one_value(source: Source) -> bool:
    first, *rest = (line.rstrip() for line in source.head if line.strip())
    first = first.strip()
    if first.startswith("["):
        return not (first.endswith("]") and rest and rest[0].startswith(("{", "[")))
    if not first.startswith("{") or first.endswith("}") and rest:  # noqa: RUF021
        return False
    whole = sum(line.startswith("{") and line.endswith("}") for line in rest)
    return whole * 2 < len(rest) or (not rest and source.size <= MAX_JSON_FILE)


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise BadRecord(f"{literal[:20]} is not a finite number; write null for a missing value")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadRecord(f"the key {key[:40]!r} occurs twice in one object; keep one")
    return data


_STRICT = json.JSONDecoder(
    parse_float=_finite, parse_constant=_finite, object_pairs_hook=_without_repeats
)
_LENIENT = json.JSONDecoder(parse_int=str)


def _decode_at(text: str, start: int, *, whole: bool = False) -> tuple[Any, int]:
    try:
        value, end = _STRICT.raw_decode(text, start)
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadRecord("a number has too many digits; write it as a string") from None
    if whole and end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    # Walking every value is slow, and most records show at a glance that they need no walk.
    brackets = text.count("[", start, end) + text.count("{", start, end)
    if brackets > MAX_DEPTH or _RISKY_ESCAPE.search(text, start, end):
        check_storable(value)
    return value, end


class _Document:
    """Lists, objects around a list, and objects over several lines, one record at a time."""

    def __init__(self, source: Source) -> None:
        if source.size > MAX_JSON_FILE:
            cause = f"one JSON value is past the limit of {MAX_JSON_FILE:,} bytes"
            raise source.error(None, f"{cause}; write a record on each line")
        with source.open() as stream:
            self._text = stream.read()
        self._source, self._counted, self._line = source, 0, 1

    def items(self) -> Iterator[Item]:
        text, place = self._text, self._skip(0)
        try:
            while place < len(text):
                if text[place] == "[":
                    end = yield from self._elements(place)
                else:
                    value, end = _LENIENT.raw_decode(text, place)
                    if key := _list_key(value):
                        yield from self._elements(self._value_of(key, place))
                    else:
                        yield self._item(place, None)[0]
                place = self._skip(end)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise self._source.error(error.lineno, f"not valid JSON ({cause}); mend it") from None
        except RecursionError:
            raise self._source.error(self._line, _TOO_DEEP) from None

    def _elements(self, opening: int) -> Generator[Item, None, int]:
        place, number = self._skip(opening + 1), 0
        while not self._text.startswith("]", place):
            number += 1
            item, end = self._item(place, number)
            yield item
            place = self._skip(end)
            if self._text.startswith(",", place):
                place = self._skip(place + 1)
            elif not self._text.startswith("]", place):
                raise json.JSONDecodeError("Expecting ',' or ']'", self._text, place)
        return place + 1

    def _item(self, start: int, number: int | None) -> tuple[Item, int]:
        self._line += self._text.count("\n", self._counted, start) or self._text.count(
            "\r", self._counted, start
        )
        self._counted = start
        try:
            value, end = _decode_at(self._text, start)
        except BadRecord as fault:
            value, end = fault, _LENIENT.raw_decode(self._text, start)[1]
        if end - start > MAX_RECORD:
            raise self._source.too_long(self._line, "record")
        return Item(self._line, value, number), end

    def _value_of(self, key: str, opening: int) -> int:
        """Where the last value of ``key`` starts, in an object that is known to be well formed."""
        place = found = opening
        while self._text[place] != "}":
            name, end = _LENIENT.raw_decode(self._text, self._skip(place + 1))
            start = self._skip(self._skip(end) + 1)
            found = start if name == key else found
            place = self._skip(_LENIENT.raw_decode(self._text, start)[1])
        return found

    def _skip(self, place: int) -> int:
        return space.end() if (space := _SPACE.match(self._text, place)) else place


def _list_key(value: object) -> str | None:
    """The key of the records, if ``value`` is an object around them and not itself one."""
    if not isinstance(value, dict) or value.keys() & {"text", "tokens", "paragraphs"}:
        return None
    if isinstance(value.get("data"), dict | str):
        return None
    return next((key for key in _LISTS if isinstance(value.get(key), list)), None)
