"""Parsing a native JSON object into a record, and validating every value."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from partialab.formats.native import edits
from partialab.formats.native.serialiser import ANNOTATION_KEYS, RECORD_KEYS
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object, id_of, text_of, value_of, whole_number, wrong
from partialab.formats.records.offsets import Mark, parse_label
from partialab.formats.source import BadRecord, Source
from partialab.labels.annotation import KINDS, Annotation, Kind, Span, Stretch
from partialab.labels.sentence import Part, Record, Split
from partialab.labels.tokens import Tokens

SPLITS: dict[str, Split] = {
    "pool": "pool",
    "train": "pool",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "transfer": "transfer",
}

_SPAN_KEYS = frozenset(("start", "end", "label", "score", "text", "source"))
_MAX_NUMBER = 2**30


def parse_record(data: Object, line: int, source: Source) -> Record:
    """Parse one JSON object. A null is the same as a missing key."""
    text = text_of(data, "text")
    extra = {key: value for key, value in data.items() if key not in RECORD_KEYS}
    wanted = not source.options.ignore_labels
    annotations = _annotation_list(data, text, source) if wanted else ()
    parts: tuple[Part, ...] = ()
    checksum = extra.pop(edits.KEY, None)
    held_out = predicted = False
    if extra and "kind" in data:  # without it, these keys are the user's own
        parts = _parts(extra, text, source)
        held_out = extra.get("held_out") is True and extra.pop("held_out")
        evidence = extra.get("evidence")
        # Only `predict` writes it, and its first releases had no other mark.
        if predicted := _is_list_with(evidence, "tokens") or evidence == data.get("labels") == []:
            del extra["evidence"]
    if predicted := predicted or objects.is_predicted(data):
        extra.pop("predicted", None)
        if source.options.keep_predicted and wanted:
            annotations, parts = None, tuple(Part(start, end) for start, end, *_ in parts)
            checksum = None
        else:
            source.notes[objects.PREDICTED_NOTE] += 1
            annotations = annotations or ()
    checksum = wanted and checksum
    merged = _annotation(data, text, source) if checksum or annotations is None else None
    if annotations is None:
        annotations = (merged,) if merged else ()
    for key in extra if wanted and not annotations else ():
        if key.strip().lower() in ("spans", "annotations", "labels"):
            raise BadRecord(f'the key {key!r} is not recognised; spell it "{key.strip().lower()}"')
        names = extra[key] if isinstance(extra[key], list) else [extra[key]]
        if key in offsets.TYPES and key != "tags" and {list, dict}.isdisjoint(map(type, names)):
            advice = "--label-column" + " and --default-label" * (extra[key] in (0, 1, "0", "1"))
            source.notes[f'records whose "{key}" is not read as a label (see {advice})'] += 1
    tokens = None
    if (given := value_of(data, "tokens", (list,), "a list")) is not None:
        tokens = tokens_of(given, text)
        if tokens is None:
            source.notes["token lists kept but not used, because they do not match the text"] += 1
        if tokens is None or given != [text[start:end] for start, end in tokens]:
            extra["tokens"] = given
    document = value_of(data, "document", (str, int), "a string")
    record = Record(
        text,
        annotations,
        id=id_of(data, "id"),
        document=None if document is None else str(document),
        offset=None if (offset := data.get("offset")) is None else _offset(offset),
        meta=data.get("meta"),
        tokens=tokens,
        split=_split(data),
        extra=extra,
        line=line,
        parts=parts,
        held_out=held_out,
    )
    if not checksum:
        return record
    return edits.with_edits(record, merged, str(checksum), source, predicted=predicted)


def tokens_of(given: list[Any], text: str) -> Tokens | None:
    """The offsets of the tokens, or None unless they cover the whole text except whitespace."""
    words = [token.get("text") if isinstance(token, dict) else token for token in given]
    ranges: list[Stretch] = []
    if all(isinstance(word, str) for word in words):
        end = 0
        for word in filter(None, (str(word).strip() for word in words)):
            if (start := text.find(word, end)) < 0:
                return None
            end = start + len(word)
            ranges.append((start, end))
    else:
        ranges = [_range(token, "a token") for token in given]
    edges = [(0, 0), *ranges, (len(text), len(text))]
    for (_, before), (start, end) in pairwise(edges):
        if not before <= start <= end <= len(text):
            raise BadRecord(
                f"the token {start}-{end} does not fit; tokens must be in order, "
                f"without overlap, and within the text's {len(text)} characters"
            )
    if any(text[before:start].strip() for (_, before), (start, _) in pairwise(edges)):
        return None
    return tuple((start, end) for start, end in ranges if text[start:end].strip())


def _is_list_with(value: object, key: str) -> bool:
    """Whether ``value`` is a list of objects that have ``key``."""
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(item, dict) and key in item for item in items)


def _annotation_list(data: Object, text: str, source: Source) -> tuple[Annotation, ...] | None:
    """The annotations under ``annotations``. None if there are none."""
    items = value_of(data, "annotations", (list,), "a list of objects")
    if not items or source.options.ignore_labels:
        return None
    for item in items:
        if not isinstance(item, dict) or ANNOTATION_KEYS.isdisjoint(item):
            raise wrong("an annotation", 'an object with "kind", "spans" or "labels"', item)
    return tuple(filter(None, (_annotation(item, text, source) for item in items)))


def _parts(extra: dict[str, Any], text: str, source: Source) -> tuple[Part, ...]:
    if not _is_list_with(extra.get("sentences"), "start"):
        return ()
    return tuple(
        Part(
            *_range(item, "a sentence"),
            (_annotation_list(item, text, source) or ()) if "annotations" in item else None,
            held_out=item.get("held_out") is True,
        )
        for item in extra.pop("sentences")
    )


def _offset(value: object) -> int:
    if (number := whole_number(value)) is None or not 0 <= number <= _MAX_NUMBER:
        raise wrong('"offset"', f"a whole number from 0 to {_MAX_NUMBER}", value)
    return number


def _split(data: Object) -> Split | None:
    if (name := value_of(data, "split", (str,), "a string")) is None:
        return None
    if name.strip().lower() not in SPLITS:
        raise wrong('"split"', "pool, dev or test", name)
    return SPLITS[name.strip().lower()]


def _annotation(data: Object, text: str, source: Source) -> Annotation | None:
    if ANNOTATION_KEYS.isdisjoint(data):
        return None
    items, outside, labels, unasked = [
        (key in data and value_of(data, key, (list,), "a list")) or ()
        for key in ("spans", "outside", "labels", "unasked")
    ]
    quoted = [item for item in items if type(item) is not dict or item.get("start") is None]
    if quoted := quoted and [*filter(quotes.is_quote, quoted)]:
        items = [item for item in items if item not in quoted]
    spans = tuple([span for item in items for span in _spans(item, text, source)])
    outside = outside and tuple(_range(item, 'an item of "outside"') for item in outside)
    if source.options.offsets or any("text" in item for item in items):
        words = (value_of(item, "text", (str,), "a string") for item in items)
        marks = [Mark(*_range(i, "a span"), (), w) for i, w in zip(items, words, strict=True)]
        convert = offsets.conversion(marks, text, source)
        ranges = (convert(span.start, span.end) for span in spans)
        spans = tuple(replace(s, start=a, end=b) for s, (a, b) in zip(spans, ranges, strict=True))
        outside = tuple(convert(*each) for each in outside)
    complete = value_of(data, "complete", (bool,), "true or false")
    if quoted:
        located, all_found = quotes.located(quotes.quotes_of(quoted, source), text, source)
        spans, complete = spans + located, all_found and complete
    kind = _kind(data, spans)
    if kind is None or (quoted and not (spans or outside or source.lenient)):
        return None
    name = value_of(data, "annotator", (str, int), "a string")
    seconds = value_of(data, "seconds", (int, float), "a number")
    if seconds and not 0 <= seconds <= _MAX_NUMBER:
        raise wrong('"seconds"', f"a number from 0 to {_MAX_NUMBER}", seconds)
    return Annotation(
        kind,
        spans,
        outside=outside,
        labels=labels and tuple(dict.fromkeys(parse_label(item, source) for item in labels)),
        complete=complete is not False,
        annotator=None if name is None else str(name),
        seconds=seconds,
        unasked=unasked and tuple(pair for item in unasked for pair in parse_label(item, source)),
    )


def _kind(data: Object, spans: tuple[Span, ...]) -> Kind | None:
    """The stated kind, checked against the other keys, or else inferred. None if unlabelled."""
    typed = any(span.label for span in spans)
    stated = data.get("kind")
    if stated is None:
        if data.get("outside") and not data.get("complete"):
            return "spans"
        if data.get("spans") is not None or data.get("outside"):
            return "segmentation" if spans and not typed else "full"
        return None if data.get("labels") is None else "sentence"
    stated = stated.strip().lower() if isinstance(stated, str) else stated
    if stated != "none" and stated not in KINDS:
        raise wrong('"kind"', f"one of none, {', '.join(KINDS)}", stated)
    forbidden = {"none": ("spans", "outside", "labels"), "sentence": ("spans", "outside")}
    for key in forbidden.get(stated, ()):
        if data.get(key):
            way = 'set "kind" to "full" if those are all the spans, or else to "spans"'
            way = way if key == "spans" else "remove one of the two"
            raise BadRecord(f'the kind "{stated}" cannot have "{key}"; {way}')
    if stated == "none":
        return None
    if stated == "segmentation" and typed:
        raise BadRecord('the kind "segmentation" cannot have types; remove them or the "kind"')
    needed = "labels" if stated == "sentence" else "spans"
    if data.get(needed) is None and not data.get("outside"):
        raise BadRecord(f'the kind "{stated}" needs "{needed}"; write [] if there are none')
    return KINDS[KINDS.index(stated)]


def _spans(item: object, text: str, source: Source) -> list[Span]:
    """A span for each label of one object."""
    if not isinstance(item, dict):
        raise wrong("a span", 'an object such as {"start": 4, "end": 8, "label": "food"}', item)
    start, end, value = item.get("start"), item.get("end"), item.get("label")
    if type(start) is type(end) is int and isinstance(value, str) and len(item) == 3:
        # The usual span skips the checks below, which would slow an import by a twentieth.
        return [Span(item["start"], item["end"], parse_label(value, source))]
    start, end = _range(item, "a span")
    if value is not None and (unknown := item.keys() - _SPAN_KEYS):
        source.notes["unknown keys of spans left out"] += len(unknown)
    score = value_of(item, "score", (int, float), "a number")
    labels = offsets.labels_in(item, (text[start:end],), source)
    return [Span(start, end, label, score) for label in labels]


def _range(item: object, what: str) -> Stretch:
    pair = [item.get("start"), item.get("end")] if isinstance(item, dict) else item
    start, end = map(whole_number, pair if isinstance(pair, list) and len(pair) == 2 else ["", ""])
    if start is None or end is None:
        raise wrong(what, 'given by a "start" and an "end" that are whole numbers', item)
    return start, end
