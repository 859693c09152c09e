"""Spans as other tools write them, and the conversion of their offsets to code points."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from partialab.formats.records.objects import Object, value_of, whole_number, wrong
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Span, Stretch
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record, quoted
from partialab.labels.tokens import cuts_word

Convert = Callable[[int, int], Stretch]

STARTS = ("start", "start_offset", "startOffset", "start_char", "BeginOffset", "begin", "from")
ENDS = ("end", "end_offset", "endOffset", "end_char", "EndOffset", "to")
TYPES = (
    *("label", "labels", "type", "tag", "entity", "entity_group", "class", "category"),
    *("entity_type", "entity_label", "span_type", "polarity", "sentiment", "types", "tags"),
    *("label_id", "type_id"),
)
_PLAIN_KEYS = {*STARTS, *ENDS, "label", "text", "score", "id", "token_start", "token_end"}
_NOT_A_TYPE = re.compile(
    r"(\w+_)?(id|start|end|begin|from|to|offset|char|text|score|confidence|source|answer|hash|at"
    r"|by|annotator|user|comment|note|colou?r|origin|url|uri|lemma|occurrence|normali[sz]ed)s?"
)
_UNITS = {
    "code-points": "in code points",
    "inclusive": "with an inclusive end",
    "utf-16": "in UTF-16 units",
    "utf-16-inclusive": "in UTF-16 units with an inclusive end",
    "lf": "that count CRLF as one character",
    "composed": "that count a letter and its accent as one character",
    "bytes": "in bytes of UTF-8",
}


class Mark(NamedTuple):
    """A span with unconverted offsets, and the ``text`` that the file says it covers."""

    start: int
    end: int
    label: Label = ()
    text: str | None = None


def type_name(value: object, source: Source) -> str:
    """The name of a type or a facet, stripped of whitespace and normalised to NFC."""
    if not isinstance(value, str) or not value.strip():
        raise wrong("a label", "a name, or an object of facets and names", value)
    if value != value.strip():
        source.notes["label names trimmed of whitespace"] += 1
    return unicodedata.normalize("NFC", value.strip())


def parse_label(value: object, source: Source) -> Label:
    """A label from a name, or from an object with a name for each facet that is known."""
    if isinstance(value, dict):
        known = {facet: name for facet, name in value.items() if name is not None}
        return make_label({type_name(k, source): type_name(v, source) for k, v in known.items()})
    return make_label(type_name(value, source))


def are_listed(value: object) -> bool:
    """Whether a value is a list of spans with offsets, in the format of any tool."""
    item = value[0] if isinstance(value, list) and value else None
    if isinstance(item, dict):
        return any(key in item for key in STARTS) and any(key in item for key in ENDS)
    if not (isinstance(item, list) and len(item) <= 4 and [*map(type, item[2:3])] == [str]):
        return False
    start, end, name = map(whole_number, item[:3])
    return None not in (start, end) and (name is None or type(item[0]) is int)


def marks_of(items: Sequence[Any], source: Source, text: str = "") -> list[Mark]:
    """Parse spans of ``text`` from lists of start, end and type, or from objects with such keys."""
    marks = []
    for item in items:
        data = item
        if isinstance(item, list) and len(item) >= 2:  # the span's words may come before its type
            keys = ("start", "end", "entity", "span_type")
            data = dict(zip(keys if item[3:] else (*keys[:2], "label"), item, strict=False))
        if not isinstance(data, dict):
            raise wrong("a span", 'a list such as [4, 8, "food"], or an object', item)
        start, end = (
            whole_number(next((data[key] for key in keys if key in data), None))
            for keys in (STARTS, ENDS)
        )
        if start is None or end is None:
            raise wrong("a span", "given by a start and an end that are whole numbers", item)
        words = value_of(data, "text", (str,), "a string")
        labels = labels_in(data, (text[start:end], text[start : end + 1]), source)
        marks += [Mark(start, end, label, words) for label in labels]
    return marks


def labels_in(span: Object, words: Sequence[str], source: Source) -> list[Label]:
    """The alternative labels of a span that covers one of these forms of its ``words``."""
    is_plain = span.get("label") and span.keys() <= _PLAIN_KEYS
    value, labels = span["label"] if is_plain else _type_in(span, words, source), []
    for name in value if isinstance(value, list) else [value]:
        if isinstance(name, dict) and name.keys() >= {"id", "name"}:  # an entry in a list of types
            name = name["name"]
        if type(name) in (int, float):
            source.notes["spans whose type is a number (name it with --map NUMBER=NAME)"] += 1
            name = str(name)
        labels.append(() if name is None else parse_label(name, source))
    return labels


def _type_in(span: Object, words: Sequence[str], source: Source) -> Any:
    """The value under a usual key, or else under the only one that could have the type."""
    given = {key: value for key, value in span.items() if value not in (None, "", [])}
    echoes = [key for key, value in given.items() if str(value).lower() in map(str.lower, words)]
    usual = [k for k in given if fields.plain(k) in TYPES and not echoes == [k] == ["entity"]]
    usual.sort(key=lambda key: TYPES.index(fields.plain(key)))
    rest = [k for k in given if k not in echoes and not _NOT_A_TYPE.fullmatch(fields.plain(k))]
    named = [key for key in rest if type(given[key]) is str and given[key].count(" ") < 3]
    key = usual[0] if usual else named[0] if len(named) == 1 else None
    if key and not usual:
        source.notes[f"spans whose type is read from {key!r}"] += 1
    for other in (each for each in rest if each != key and (each in usual or not key)):
        source.notes[f'spans whose {other!r} is left out (if it is the type, name it "label")'] += 1
    return key and given[key]


def placed(marks: Sequence[Mark], text: str, source: Source) -> tuple[Span, ...]:
    """Convert another tool's marks to spans, whose offsets count code points."""
    convert = conversion(marks, text, source)
    if not source.options.offsets and all(mark.text is None for mark in marks):
        _reject_ambiguous(marks, text)
    return tuple(Span(*convert(mark.start, mark.end), mark.label) for mark in marks)


def conversion(marks: Sequence[Mark], text: str, source: Source) -> Convert:
    """A converter from the unit that the user names, unless the marks only match in another."""
    stated = _converter(source.options.offsets or "code-points", text)
    miss = _first_mismatch(marks, text, stated)
    if miss is None:
        return stated
    for unit, description in _UNITS.items():
        convert = _converter(unit, text)
        if _first_mismatch(marks, text, convert) is None:
            source.notes[f"records with offsets {description}, converted"] += 1
            return convert
    if source.options.offsets:
        source.notes["records whose spans differ from their text, read as --offsets says"] += 1
        return stated
    if source.lenient:
        return _relocator(marks, text, source)
    covered, words = text[miss.start : miss.end], miss.text or ""
    # Offsets deserve trust only if they fit, and the span's text may be another form of its words.
    doubtful = words in text or miss.end > len(text) or covered != covered.strip()
    doubtful |= cuts_word(text, miss.start) or cuts_word(text, miss.end)
    trust = "" if doubtful else ", or trust them with --offsets code-points"
    cause = f"the span {miss.start}-{miss.end} covers {quoted(covered)}"
    raise BadRecord(f"{cause}, but its text is {quoted(words)}; fix the offsets{trust}")


def _relocator(marks: Sequence[Mark], text: str, source: Source) -> Convert:
    """Moves a span that misses its own words to their nearest occurrence, or else off the text."""
    moves = {}
    for mark in marks:
        if _first_mismatch([mark], text, _converter("code-points", text)):
            found = (m.span() for m in re.finditer(re.escape((mark.text or "").strip()), text))
            whole = [(a, b) for a, b in found if not (cuts_word(text, a) or cuts_word(text, b))]
            nearest = min(((abs(a - mark.start), a, b) for a, b in whole), default=(0, -1, -1))
            moves[mark.start, mark.end] = nearest[1:]
            source.notes["spans with wrong offsets, moved to the words they quote"] += bool(whole)
    return lambda start, end: moves.get((start, end), (start, end))


def _first_mismatch(marks: Sequence[Mark], text: str, convert: Convert) -> Mark | None:
    for mark in marks:
        if mark.text is not None:
            start, end = convert(mark.start, mark.end)
            covered = text[start:end]
            differs = covered != mark.text and _normalised(covered) != _normalised(mark.text)
            if differs or end > len(text):
                return mark
    return None


def _normalised(text: str) -> str:
    # Label Studio writes a line break as \n, and some corpora change the case.
    compact = "".join(text.replace("\\n", " ").replace("\\r", " ").split())
    return unicodedata.normalize("NFC", compact).casefold()


def _converter(unit: str, text: str) -> Convert:
    extra = int(unit.endswith("inclusive"))
    if unit in ("code-points", "inclusive"):
        return lambda start, end: (start, end + extra)
    if unit == "bytes":
        widths = [len(character.encode()) for character in text]
    elif unit == "lf":
        widths = [int(text[max(0, i - 1) : i + 1] != "\r\n") for i in range(len(text))]
    elif unit == "composed":
        widths = [int(not unicodedata.combining(character)) for character in text]
    else:
        widths = [1 + (character > "\uffff") for character in text]
    # [characters + 1]: where each character starts, in the unit
    starts = list(accumulate(widths, initial=0))

    def index(offset: int) -> int:
        if not 0 <= offset <= starts[-1]:
            return offset if offset < 0 else len(text) + offset - starts[-1]
        found = bisect_left(starts, offset)
        while found < len(text) and not widths[found]:
            found += 1
        return found

    return lambda start, end: (index(start), index(end + extra))


def reject_other_units(records: Sequence[Record], source: Source) -> None:
    """Raise if a file's offsets only make sense as numbers of words, or if each were off by one."""
    found = [(r.text, s.start, s.end) for r in records for a in r.annotations for s in a.spans]
    astray = sum(cuts_word(text, a) or text[a : b - 1][:1] == " " for text, a, b in found)
    if astray * 3 > len(found) and all(b <= len(text.split()) for text, _, b in found):
        cause = "the spans seem to count words and not characters"
        raise source.error(None, f'{cause}; list the words under "tokens" in each record')
    # A particle of one syllable, as in Korean, is no sign of an inclusive end.
    short = sum(cuts_word(text, b) and text[b].isascii() for text, _, b in found)
    if short > max(2, len(found) / 2) and not any(cuts_word(text, b + 1) for text, _, b in found):
        advice = "use --offsets inclusive to include it, or else --offsets code-points"
        raise source.error(None, f"most spans lack the last letter of a word; {advice}")
    late = sum(cuts_word(text, a) and text[a - 1].isascii() for text, a, _ in found)
    if late > max(2, len(found) / 2) and not any(cuts_word(text, a - 1) for text, a, _ in found):
        advice = "count offsets from 0 and not from 1, or keep them with --offsets code-points"
        raise source.error(None, f"most spans lack the first letter of a word; {advice}")


def _reject_ambiguous(marks: Sequence[Mark], text: str) -> None:
    """With no span text to check, reject offsets that split words only as code points."""

    def cuts(unit: str) -> bool:
        convert = _converter(unit, text)
        ranges = (convert(mark.start, mark.end) for mark in marks)
        return any(b > len(text) or cuts_word(text, a) or cuts_word(text, b) for a, b in ranges)

    if (text.isascii() and "\r\n" not in text) or not cuts("code-points"):
        return
    for unit in ("utf-16", "composed", "lf"):
        if not cuts(unit):
            cause = f"the spans split words, but would not as offsets {_UNITS[unit]}"
            raise BadRecord(f"{cause}; choose with --offsets {unit} or --offsets code-points")
