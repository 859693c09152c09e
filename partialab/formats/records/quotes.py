"""Spans that are given by their words alone, as a language model gives them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from partialab.formats.records.objects import value_of, wrong
from partialab.formats.records.offsets import ENDS, STARTS, labels_in
from partialab.formats.source import Source
from partialab.labels.annotation import Span, Stretch
from partialab.labels.schema import Label
from partialab.labels.sentence import quoted
from partialab.labels.tokens import cuts_word

_WORDS = (
    *("text", "span", "quote", "term", "mention", "phrase", "word", "name", "value"),
    *("entity_text", "span_text", "target", "aspect", "entity"),
)
_MISSING = "quoted spans that are not in their text, whose unmarked words are left unknown"


class Quote(NamedTuple):
    """A span's words, and which ``occurrence`` of them it is, from 1, if the file says."""

    text: str
    label: Label = ()
    occurrence: int | None = None


def is_quote(item: object) -> bool:
    """Whether a list item is a span without offsets: words, alone or with their type."""
    if isinstance(item, dict):
        placed = any(item.get(key) is not None for key in (*STARTS, *ENDS))
        return not placed and any(isinstance(item.get(key), str) for key in _WORDS)
    return isinstance(item, str) or (isinstance(item, list) and [*map(type, item)] == [str, str])


def listed(value: object) -> list[Any]:
    """The quotes in a list, or in an object that has a list of words for each type."""
    if isinstance(value, dict) and all(isinstance(each, list) for each in value.values()):
        if value.keys() & {"text", *STARTS}:  # a list for each key of the spans, not for each type
            return []
        value = [[words, name] for name, each in value.items() for words in each]
    return [*filter(is_quote, value)] if isinstance(value, list) else []


def quotes_of(items: Sequence[Any], source: Source) -> list[Quote]:
    """Parse items for which :func:`is_quote` holds."""
    quotes = []
    for item in items:
        if not isinstance(item, dict):
            words, name = (item, None) if isinstance(item, str) else item
            item = {"text": words, "label": name}
        key = next(key for key in _WORDS if isinstance(item.get(key), str))
        number = value_of(item, "occurrence", (int,), "a whole number")
        if number is not None and number < 1:
            raise wrong('"occurrence"', "a number from 1", number)
        labels = labels_in({k: v for k, v in item.items() if k != key}, (), source)
        quotes += [Quote(item[key], label, number) for label in labels]
    return quotes


def located(quotes: Sequence[Quote], text: str, source: Source) -> tuple[tuple[Span, ...], bool]:
    """The spans of the quotes in ``text``, and whether every quote was found.

    A quote marks every occurrence of its words that is not inside a longer quote. If it is listed
    once for each of them, their types are taken in order.
    """
    groups: dict[str, list[Quote]] = defaultdict(list)
    for quote in quotes:
        groups[" ".join(quote.text.split())].append(quote)
    spans: dict[Span, None] = {}
    missing = False
    for words in sorted(groups, key=len, reverse=True):
        alike, places = groups[words], places_of(words, text)
        free = [p for p in places if not any(s.start < p[1] and p[0] < s.end for s in spans)]
        free = free or places
        for index, quote in enumerate(alike):
            if quote.occurrence:
                chosen = places[quote.occurrence - 1 : quote.occurrence]
            else:
                chosen = free[index : index + 1] if len(alike) == len(free) else free
            spans |= dict.fromkeys(Span(*place, quote.label) for place in chosen)
            if not chosen:
                missing, source.missing_quote = True, source.missing_quote or quoted(words, 30)
                source.notes[f"{_MISSING} (the first is {source.missing_quote})"] += 1
    return tuple(sorted(spans, key=lambda span: (span.start, span.end))), not missing


def places_of(words: str, text: str) -> list[Stretch]:
    """Where the words stand whole, with any spacing. Case is ignored if nothing else matches."""
    forms = dict.fromkeys([words, *(unicodedata.normalize(form, words) for form in ("NFC", "NFD"))])
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    for flags in (re.NOFLAG, re.IGNORECASE) if words else ():
        found = (match.span() for match in re.finditer(pattern, text, flags))
        if whole := [(a, b) for a, b in found if not (cuts_word(text, a) or cuts_word(text, b))]:
            return whole
    return []
