"""A native JSON object as a record, with every value checked."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from partialab.formats.native import ANNOTATION_KEYS, RECORD_KEYS
from partialab.labels.annotation import KINDS, Annotation, Kind, Span, Stretch
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record, Split, quoted
from partialab.labels.tokens import Tokens

_Object = Mapping[str, Any]

_SPAN_KEYS = frozenset(("start", "end", "label", "score", "text"))
_TYPE_KEYS = frozenset(
    ("label", "labels", "type", "tag", "entity", "class", "category", "polarity", "sentiment")
)
_SPLITS: dict[str, Split] = {
    "pool": "pool",
    "train": "pool",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
}
_LARGEST = 2**31 - 1


class BadRecord(Exception):
    """The cause of a record's refusal and the way out. The reader adds the file and the line."""


def parse_record(data: _Object, line: int, notes: Counter[str]) -> Record:
    """The record that a JSON object stands for. A null is the same as a key left out."""
    text = _value(data, "text", (str,), "a string")
    if text is None:
        keys = quoted(", ".join(data))
        raise BadRecord(f'the record has no "text" (its keys are {keys}); put the sentence there')
    extra = {key: value for key, value in data.items() if key not in RECORD_KEYS}
    listed = _value(data, "annotations", (list,), "a list of objects")
    for item in listed or ():
        if not isinstance(item, dict) or ANNOTATION_KEYS.isdisjoint(item):
            raise _wrong("an annotation", 'an object with "kind", "spans" or "labels"', item)
    annotations = tuple(filter(None, (_annotation(item, text, notes) for item in listed or [data])))
    for key in () if annotations else extra:
        if key.strip().lower() in ("spans", "annotations", "labels"):
            raise BadRecord(f'the key {key!r} is not read; spell it "{key.strip().lower()}"')
        if key in _TYPE_KEYS:
            notes[f'records whose "{key}" is kept but not read as a label'] += 1
    tokens = None
    if (given := _value(data, "tokens", (list,), "a list")) is not None:
        tokens = _tokens(given, text)
        if tokens is None:
            notes["token lists kept but not used, as they do not spell the text"] += 1
        if tokens is None or given != [text[start:end] for start, end in tokens]:
            extra["tokens"] = given
    document = _value(data, "document", (str, int), "a string")
    return Record(
        text,
        annotations,
        id=_value(data, "id", (str, int), "a string or a whole number"),
        document=None if document is None else str(document),
        offset=_amount(data, "offset", (int,), "a whole number"),
        meta=data.get("meta"),
        tokens=tokens,
        split=_split(data),
        extra=extra,
        line=line,
    )


def _wrong(what: str, expected: str, value: object) -> BadRecord:
    shown = json.dumps(value, ensure_ascii=False)
    shown = shown if len(shown) <= 60 else shown[:57] + "..."
    return BadRecord(f"{what} must be {expected}, not {shown}")


def _value(data: _Object, key: str, types: tuple[type, ...], expected: str) -> Any:
    # Exact types, since isinstance takes `true` for an integer.
    if (value := data.get(key)) is not None and type(value) not in types:
        raise _wrong(f'"{key}"', expected, value)
    return value


def _amount(data: _Object, key: str, types: tuple[type, ...], expected: str) -> Any:
    if (value := _value(data, key, types, expected)) is not None and not 0 <= value <= _LARGEST:
        raise _wrong(f'"{key}"', f"{expected} from 0 to {_LARGEST}", value)
    return value


def _split(data: _Object) -> Split | None:
    if (name := _value(data, "split", (str,), "a string")) is None:
        return None
    if name.lower() not in _SPLITS:
        raise _wrong('"split"', "pool, dev or test", name)
    return _SPLITS[name.lower()]


def _annotation(data: _Object, text: str, notes: Counter[str]) -> Annotation | None:
    lists = {key: _value(data, key, (list,), "a list") for key in ("spans", "outside", "labels")}
    spans = tuple(span for item in lists["spans"] or () for span in _spans(item, text, notes))
    complete = _value(data, "complete", (bool,), "true or false")
    kind = _kind(data, spans)
    if kind is None:
        return None
    return Annotation(
        kind,
        spans,
        outside=tuple(_stretch(item, 'an item of "outside"') for item in lists["outside"] or ()),
        labels=tuple(dict.fromkeys(_label(item, notes) for item in lists["labels"] or ())),
        complete=complete is not False,
        annotator=_annotator(data),
        seconds=_amount(data, "seconds", (int, float), "a number"),
    )


def _annotator(data: _Object) -> str | None:
    name = _value(data, "annotator", (str, int), "a string")
    return None if name is None else str(name)


def _kind(data: _Object, spans: tuple[Span, ...]) -> Kind | None:
    """The kind as stated, checked against what is there, or else inferred. None for no label."""
    typed = any(span.label for span in spans)
    stated = data.get("kind")
    if stated is None:
        if data.get("outside") and not data.get("complete"):
            return "spans"
        if data.get("spans") is not None or data.get("outside"):
            return "segmentation" if spans and not typed else "full"
        return None if data.get("labels") is None else "sentence"
    if stated != "none" and stated not in KINDS:
        raise _wrong('"kind"', f"one of none, {', '.join(KINDS)}", stated)
    barred = {"none": ("spans", "outside", "labels"), "sentence": ("spans", "outside")}
    for key in barred.get(stated, ()):
        if data.get(key):
            raise BadRecord(f'the kind "{stated}" has no "{key}"; remove one or the other')
    if stated == "none":
        return None
    if stated == "segmentation" and typed:
        raise BadRecord('the kind "segmentation" has no types; remove them, or the "kind"')
    needed = "labels" if stated == "sentence" else "spans"
    if data.get(needed) is None and not data.get("outside"):
        raise BadRecord(f'the kind "{stated}" needs "{needed}"; write [] if there are none')
    return KINDS[KINDS.index(stated)]


def _spans(item: object, text: str, notes: Counter[str]) -> list[Span]:
    """A span for each label of one object."""
    if not isinstance(item, dict):
        raise _wrong("a span", 'an object such as {"start": 4, "end": 8, "label": "food"}', item)
    start, end = _stretch(item, "a span")
    stated = _value(item, "text", (str,), "a string")
    if stated is not None and stated.strip() != text[start:end].strip():
        raise BadRecord(
            f"the span {start}-{end} covers {quoted(text[start:end])}, but its text is "
            f"{quoted(stated)}; offsets count code points from 0, and the end is exclusive"
        )
    value = item.get("label")
    for key in item:
        if key not in _SPAN_KEYS:
            if value is None and key.strip().lower() in _TYPE_KEYS:
                raise BadRecord(f'a span has {key!r} but no "label"; put its type under "label"')
            notes["unknown keys of spans left out"] += 1
    score = _value(item, "score", (int, float), "a number")
    choices = value if isinstance(value, list) else [value]
    labels = [() if choice is None else _label(choice, notes) for choice in choices or [None]]
    return [Span(start, end, label, score) for label in labels]


def _stretch(item: object, what: str) -> Stretch:
    pair = [item.get("start"), item.get("end")] if isinstance(item, dict) else item
    if not isinstance(pair, list) or [type(offset) for offset in pair] != [int, int]:
        raise _wrong(what, 'given by a "start" and an "end" that are whole numbers', item)
    return pair[0], pair[1]


def _label(value: object, notes: Counter[str]) -> Label:
    if isinstance(value, dict):
        known = {facet: name for facet, name in value.items() if name is not None}
        return make_label({_name(key, notes): _name(name, notes) for key, name in known.items()})
    return make_label(_name(value, notes))


def _name(value: object, notes: Counter[str]) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _wrong("a label", "a name, or an object of facets and names", value)
    if value != value.strip():
        notes["label names trimmed of whitespace"] += 1
    return value.strip()


def _tokens(given: list[Any], text: str) -> Tokens | None:
    """The offsets of the tokens. None unless they hold all of the text but its whitespace."""
    stretches: list[Stretch] = []
    if all(isinstance(token, str) for token in given):
        end = 0
        for token in filter(None, map(str.strip, given)):
            if (start := text.find(token, end)) < 0:
                return None
            end = start + len(token)
            stretches.append((start, end))
    else:
        stretches = [_stretch(token, "a token") for token in given]
    edges = [(0, 0), *stretches, (len(text), len(text))]
    for (_, before), (start, end) in pairwise(edges):
        if not before <= start <= end <= len(text):
            raise BadRecord(
                f"the token {start}-{end} does not fit; tokens must be in order, "
                f"apart, and within the text's {len(text)} characters"
            )
    if any(text[before:start].strip() for (_, before), (start, _) in pairwise(edges)):
        return None
    return tuple((start, end) for start, end in stretches if text[start:end].strip())
