"""The one parser of Label Studio's results, for pulled answers and exported files alike.

The server stores whatever it is sent, so everything is checked here.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from partialab.labels.annotation import Span, Stretch
from partialab.labels.schema import UNNAMED, Label
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import markable, snap
from partialab.screens.names import CLEARED, HIGHLIGHT, SPAN, TEXT, facet_name, own_name, type_name

Json = dict[str, Any]

_MAX_LABELS = 100
_WHOLE = re.compile(r"(-?[0-9]{1,40})(\.0+)?")


class ResultError(Exception):
    """A result cannot be read. The message is the reason, written as a lower-case clause."""


@dataclass(frozen=True)
class RawAnswer:
    """One annotation as Label Studio stores it. Editing it does not change its ``id``.

    ``annotator`` is an email address, if known. ``seconds`` is clock time, including idle time.
    """

    id: int
    annotator: str | None
    seconds: float | None
    skipped: bool
    result: list[Json]
    updated: str = ""


@dataclass(frozen=True)
class Entry:
    """The values that one control gave to the region at ``place``, or else to the whole task.

    ``field`` is ``labels`` or ``choices``. For any other control it is None, and only ``raw``,
    the item of the result, says what the annotator entered. ``position`` is that item's index.
    """

    control: str
    field: str | None
    values: list[Any]
    place: Stretch | None
    raw: Json
    position: int = 0


def raw_answer(
    annotation: Mapping[str, Any], user_name: Callable[[int], str] = "user {}".format
) -> RawAnswer:
    """Read an item of a task's ``annotations``. ``user_name`` names a user who has only an id."""
    user = annotation.get("completed_by")
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    name = user_name(user) if type(user) is int else user.strip() if isinstance(user, str) else ""
    skipped = bool(annotation.get("was_cancelled") or annotation.get("skipped"))
    seconds, result = _seconds(annotation.get("lead_time")), annotation.get("result") or []
    updated = str(annotation.get("updated_at") or "")
    return RawAnswer(annotation.get("id", 0), name or None, seconds, skipped, result, updated)


def outdated(answers: Sequence[RawAnswer]) -> list[RawAnswer]:
    """Those of a task's answers whose annotator has since given or edited another."""
    given = [answer for answer in answers if answer.annotator and not answer.skipped]
    newest = {each.annotator: each for each in sorted(given, key=lambda each: each.updated)}
    return [answer for answer in given if answer != newest[answer.annotator]]


def _seconds(lead_time: object) -> float | None:
    try:
        seconds = float(str(lead_time).replace(",", "."))  # a spreadsheet may have saved it
    except ValueError:
        return None
    return seconds if 0 <= seconds < 2**31 else None


def entries_of(result: object) -> list[Entry]:
    """Parse a result. Relations are dropped, as the editor allows them on every screen."""
    if not isinstance(result, list) or not all(isinstance(item, dict) for item in result):
        raise ResultError("the result is not a list of regions and choices")
    items = (item for item in result if item.get("type") != "relation")
    return [replace(_entry(item), position=position) for position, item in enumerate(items)]


def _entry(item: Json) -> Entry:
    control, value = own_name(str(item.get("from_name") or UNNAMED)), item.get("value") or {}
    if not isinstance(value, dict):
        raise ResultError(f"the entry for {control!r} has no list of labels or choices")
    if "choices" in value or "taxonomy" in value:
        field, values = "choices", value.get("choices", value.get("taxonomy"))
    elif "start" in value and item.get("type") in ("labels", None):
        field, values = "labels", value.get("labels", [])
    else:
        return Entry(control, None, [], None, item)
    place = _place(value["start"], value.get("end")) if "start" in value else None
    values = values if isinstance(values, list) else [values]
    return Entry(control, field, [each for each in values if each != CLEARED], place, item)


def _place(start: object, end: object) -> Stretch:
    """Offsets, which a script or a spreadsheet may have rewritten as 4.0 or "4"."""
    first, last = (_WHOLE.fullmatch(str(offset)) for offset in (start, end))
    if not (first and last):
        raise ResultError(f"the offsets {start!r}-{end!r} are not whole numbers")
    return int(first[1]), int(last[1])


def snapped(entries: Iterable[Entry], sentence: Sentence) -> list[Entry]:
    """The entries in the order of the text, with each region widened to whole tokens."""
    kept, units = [], markable(sentence.text, sentence.tokens)
    for entry in entries:
        if entry.place is None:
            kept.append(entry)
            continue
        (start, end), size = entry.place, len(sentence.text)
        if not 0 <= start < end <= size:
            raise ResultError(f"the offsets {start}-{end} do not fit a text of {size} characters")
        # A slip of the mouse can mark a single space, which is in no token.
        if place := snap(units, start, end):
            kept.append(replace(entry, place=place))
    return sorted(kept, key=lambda entry: entry.place or ())


def marked_spans(entries: Iterable[Entry]) -> tuple[Span, ...]:
    """The spans that were marked. Entries with the same offsets describe the same span."""
    marked: dict[Stretch, list[tuple[str, str]]] = {}
    for entry in (entry for entry in entries if entry.control != HIGHLIGHT):
        untyped = entry.control == SPAN and entry.values in ([], [SPAN])
        pairs = [] if untyped else _pairs(entry)
        if entry.place is None:
            raise ResultError(f"the entry for {entry.control!r} has no list of labels")
        marked.setdefault(entry.place, []).extend(pairs)
    return tuple(Span(*place, label) for place in marked for label in labels_of(marked[place]))


def chosen_types(entries: Iterable[Entry]) -> list[tuple[str, str]]:
    """Each ``(facet, type)`` that was chosen for the whole task."""
    pairs = []
    for entry in entries:
        if entry.field != "choices":
            raise ResultError(f"the entry for {entry.control!r} has no list of choices")
        pairs += _pairs(entry)
    return list(dict.fromkeys(pairs))


def labels_of(pairs: Iterable[tuple[str, str]]) -> list[Label]:
    """Every label with one type from each facet. Types of the same facet are alternatives."""
    facets: dict[str, list[tuple[str, str]]] = {}
    for pair in dict.fromkeys(pairs):
        facets.setdefault(pair[0], []).append(pair)
    if math.prod(map(len, facets.values())) > _MAX_LABELS:
        raise ResultError(f"one span has more than {_MAX_LABELS} alternative labels")
    return list(product(*(facets[name] for name in sorted(facets))))


def _pairs(entry: Entry) -> list[tuple[str, str]]:
    if (facet := facet_name(entry.control)) is None:
        raise ResultError(f"the control {entry.control!r} does not ask for any facet")
    pairs = []
    for value in entry.values:
        if (name := type_name(value)) is None:
            raise ResultError(f"{value!r} is not a type of {facet!r}")
        pairs.append((facet, name))
    return pairs


def choices_item(control: str, values: list[str]) -> Json:
    """The item of a result in which ``values`` are chosen for the whole task."""
    return {"from_name": control, "to_name": TEXT, "type": "choices", "value": {"choices": values}}


def region_item(region_id: str, span: Span, control: str, value: str, text: str) -> Json:
    """The item of a result that labels a span of ``text``. A span's items share ``region_id``."""
    start, end = int(span.start), int(span.end)
    return {
        "id": region_id,
        "from_name": control,
        "to_name": TEXT,
        "type": "labels",
        "value": {"start": start, "end": end, "text": text[start:end], "labels": [value]},
    }
