"""The JSON that an LLM answers in. Models cannot count characters, so spans are quoted."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from partialab.formats.records.quotes import Quote
from partialab.labels.annotation import Annotation, Span, Stretch, first_labels, without_overlap
from partialab.labels.schema import Facet, Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import cuts_word, markable, snap
from partialab.machines.protocol import Outcome

_THOUGHTS = re.compile(r"\A.*</think(ing)?>|\A\s*<think(ing)?>.*", re.DOTALL)
_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_APOSTROPHES = "'\u2018\u2019"


def reply_schema(schema: Schema) -> dict[str, Any]:
    """The JSON schema of a reply, within what OpenAI's strict mode accepts."""

    def closed(properties: dict[str, Any]) -> dict[str, Any]:
        rules = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **rules}

    types = {_key(facet): {"type": "string", "enum": facet.types} for facet in schema.facets}
    span = closed({"text": {"type": "string"}, "occurrence": {"type": "integer"}, **types})
    return closed({"spans": {"type": "array", "items": span}})


def reply_for(sentence: Sentence, schema: Schema) -> dict[str, Any] | None:
    """The right reply for a labelled sentence. None if its label leaves part of that unknown."""
    annotation, items = sentence.annotations[0], []
    for span in sorted(first_labels(annotation.spans), key=lambda span: span.start):
        words, label = sentence.text[span.start : span.end], dict(span.label)
        places, place = _places(words, sentence, 1), snap(sentence.tokens, span.start, span.end)
        if place not in places or any(label.get(f.name) not in f.types for f in schema.facets):
            return None
        types = {_key(facet): label[facet.name] for facet in schema.facets}
        items.append({"text": words, "occurrence": places.index(place) + 1, **types})
    return {"spans": items} if annotation.complete and not annotation.unasked else None


def read_reply(reply: str, sentence: Sentence, schema: Schema) -> tuple[Outcome, Annotation | None]:
    """The spans of a reply. If one is not in the sentence or the schema, the rest is unknown."""
    if (items := _items(reply)) is None:
        return "invalid", None
    quotes = [_quote(item, schema) for item in items]
    groups: dict[str, list[Quote]] = defaultdict(list)
    for quote in filter(None, quotes):
        groups[quote.text].append(quote)
    aligned = [spans for group in groups.values() for spans in _aligned(group, sentence)]
    found = dict.fromkeys(span for spans in aligned for span in spans)
    kept = [(span.start, span.end) for span in without_overlap(found)]
    spans = tuple(span for place in kept for span in found if (span.start, span.end) == place)
    if all(quotes) and all(aligned):
        return "label", Annotation("full" if schema.facets else "segmentation", spans)
    return "invented", Annotation("spans", spans) if spans else None


def _key(facet: Facet) -> str:
    return f"{facet.name}_type" if facet.name in ("text", "occurrence") else facet.name


def _items(reply: str) -> list[Any] | None:
    """The list of spans, which may come after thoughts, in a code block or amid prose."""
    answer = _THOUGHTS.sub("", reply, count=1)
    braced = answer[answer.find("{") : answer.rfind("}") + 1]
    for text in (reply, answer, *reversed(_FENCED.findall(answer)), braced):
        with suppress(ValueError, RecursionError):
            value = json.loads(text, strict=False)
            value = value.get("spans") if isinstance(value, dict) else value
            if isinstance(value, list):
                return value
    return None


def _quote(item: object, schema: Schema) -> Quote | None:
    """None unless the item has words, and a known type for each facet."""
    if not isinstance(item, dict) or not isinstance(item.get("text"), str):
        return None
    label = {}
    for facet in schema.facets:
        name = str(item.get(_key(facet), item.get("type", "")))
        alike = [each for each in facet.types if each.casefold() == name.strip().casefold()]
        if not alike:
            return None
        label[facet.name] = name if name in alike else alike[0]
    # Some models count from 0, so that number does not tell which occurrence is meant.
    if not re.fullmatch("[0-9]{1,6}", number := str(item.get("occurrence") or 0)):
        return None
    return Quote(item["text"].strip(), tuple(sorted(label.items())), int(number) or None)


def _aligned(quotes: Sequence[Quote], sentence: Sentence) -> list[list[Span]]:
    """The spans of each of some quotes of the same words. One with no number marks them all."""
    numbers = [quote.occurrence or 0 for quote in quotes]
    places = _places(quotes[0].text, sentence, max(1, *numbers))
    if len(quotes) == len(places) and (len(set(numbers)) < len(quotes) or not all(numbers)):
        numbers = [*range(1, len(quotes) + 1)]  # it listed each occurrence, but miscounted
    return [
        [Span(*place, quote.label) for place in (places[number - 1 : number] if number else places)]
        for quote, number in zip(quotes, numbers, strict=True)
    ]


def _places(words: str, sentence: Sentence, wanted: int) -> list[Stretch]:
    """Where the words stand, with any spacing, by the strictest rule that finds ``wanted`` places.

    The rules are: whole tokens, whole tokens in any case, and a stem without its ending.
    """
    forms = dict.fromkeys([words, *(unicodedata.normalize(form, words) for form in ("NFC", "NFD"))])
    pattern = "|".join(
        r"\s*".join(
            f"[{_APOSTROPHES}]" if piece in _APOSTROPHES else re.escape(piece)
            for piece in re.findall(r"\w+|\S", form)
        )
        for form in forms
    )
    if not words.strip():
        return []
    text, tokens = sentence.text, sentence.tokens
    exact = [match.span() for match in re.finditer(pattern, text)]
    loose = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
    rules = [[place for place in each if snap(tokens, *place) == place] for each in (exact, loose)]
    if not any(rules):
        units = markable(text, tokens)
        stems = (snap(units, *place) for place in exact if not cuts_word(text, place[0]))
        rules.append([*dict.fromkeys(filter(None, stems))])
    return next((places for places in rules if len(places) >= wanted), rules[0])
