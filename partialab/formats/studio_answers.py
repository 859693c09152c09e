"""What Label Studio answers say, however they were exported and whatever the labelling config."""

from __future__ import annotations

import html
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any
from urllib.parse import unquote

from partialab.formats.records import offsets
from partialab.formats.records.objects import Object, wrong
from partialab.formats.records.offsets import Mark
from partialab.formats.source import Source
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import UNNAMED, Label, make_label

UNTYPED = "span"
"""The one label of a project that only marks spans."""

NONE = "none"
# These are how partialab's own projects name things. A file of one can outlive the project.
_OWN_FACET, _OWN_NONE, _OWN_UNSURE, _HIGHLIGHT = "facet_", "%none", "%unsure", "highlight"
_MARKED = re.compile(r"<p dir=\"auto\">([^<]*)<mark>([^<]*)</mark>")


@dataclass
class Region:
    """A marked stretch, with the values that each control gave it."""

    mark: Mark
    labels: dict[str, list[str]] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    locked: bool = False

    @property
    def place(self) -> Stretch:
        return self.mark.start, self.mark.end


@dataclass
class Answer:
    """One person's regions, and the ``choices`` that they made for the whole task."""

    regions: list[Region] = field(default_factory=list)
    choices: dict[str, list[str]] = field(default_factory=dict)
    annotator: str | None = None
    seconds: float | None = None


def mark_of(value: Object) -> Mark:
    """The offsets and text of a region's value."""
    start, end, text = (value.get(key) for key in ("start", "end", "text"))
    if type(start) is not int or type(end) is not int:
        raise wrong("a span", 'given by a "start" and an "end" that are whole numbers', value)
    return Mark(start, end, (), text if isinstance(text, str) else None)


def values_of(value: Any, control: str, source: Source) -> list[str]:
    """The names that a control holds. A taxonomy's path is joined with ``/``."""
    items = value if isinstance(value, list) else [value]
    names = ["/".join(map(str, item)) if isinstance(item, list) else item for item in items]
    names = [offsets.type_name(name, source) for name in names]
    if not control.startswith(_OWN_FACET):
        return names
    decoded = (name if name in (_OWN_NONE, _OWN_UNSURE) else unquote(name) for name in names)
    return [name.replace("\0", " ") for name in decoded]


def source_of(who: object, lead_time: object) -> Answer:
    """An empty answer with its maker, named by e-mail address or number, and its time."""
    if isinstance(who, dict):
        who = who.get("email") or who.get("id")
    try:
        seconds = float(str(lead_time).replace(",", "."))
    except ValueError:
        seconds = -1
    name = str(who).strip() if type(who) in (str, int) else ""
    return Answer(annotator=name or None, seconds=seconds if 0 <= seconds < 2**31 else None)


class Controls:
    """What the controls of a whole export stand for. Only all its answers can show that."""

    def __init__(self, answers: Iterable[tuple[str, Answer]], source: Source) -> None:
        self._source = source
        used: Counter[str] = Counter()
        shared: Counter[tuple[str, str]] = Counter()
        names: set[str] = set()
        regional: set[str] = set()
        general: set[str] = set()
        places: dict[str, Stretch] = {}
        single, given = True, bool(source.options.label_columns)
        for text, answer in answers:
            general.update(answer.choices)
            held = defaultdict(set)
            for region in answer.regions:
                regional.update(region.choices)
                names.update(name for each in region.labels.values() for name in each)
                held[region.place].update(region.labels.keys() - {_HIGHLIGHT})
                given |= places.setdefault(text, region.place) != region.place or region.locked
            for controls in held.values():
                used.update(controls)
                shared.update(combinations(sorted(controls), 2))
            single &= len(answer.regions) == 1
        self._has_spans = bool(places)
        self.untyped = names - {_HIGHLIGHT} == {UNTYPED}
        self.one_span_a_task = single and given and self.untyped
        """Whether each task shows one span, so that a choice for the task is that span's type."""

        # Controls that label the same stretches are facets. Others only group the types.
        apart = {c for (a, b), n in shared.items() if n * 2 > min(used[a], used[b]) for c in (a, b)}
        own = {control for control in used if control.startswith(_OWN_FACET)}
        rest = [] if self.untyped else sorted(used.keys() - apart - own)
        asked = general if self.one_span_a_task or not places else set()
        self._facets = {control: _facet(control) for control in (*apart, *own, *regional, *asked)}
        self._facets |= dict.fromkeys(rest, rest[0] if len(rest) == 1 else UNNAMED)
        if len(set(self._facets.values())) == 1 and not own:
            self._facets = dict.fromkeys(self._facets, UNNAMED)
        self._asks_choices = bool(asked)

    def annotation(self, answer: Answer, text: str, data: Object) -> Annotation | None:
        """What one answer to the task with this ``data`` says, if anything."""
        marked = _MARKED.match(str(data.get("html")))
        if marked and not answer.regions:
            start = len(html.unescape(marked[1]))
            said = self._type((start, start + len(html.unescape(marked[2]))), answer)
        elif not self._has_spans and self._asks_choices:
            said = self._sentence(answer)
        else:
            places = offsets.placed([each.mark for each in answer.regions], text, self._source)
            if self.one_span_a_task and self._asks_choices:
                said = self._type((places[0].start, places[0].end), answer) if places else None
            else:
                said = self._spans(answer, places)
        return said and replace(said, annotator=answer.annotator, seconds=answer.seconds)

    def _labels(self, values: dict[str, list[str]]) -> list[Label]:
        """Every way to take one value from each facet."""
        facets: dict[str, list[str]] = defaultdict(list)
        for control, names in values.items():
            if control in self._facets:
                facets[self._facets[control]] += names
        pairs = [[(facet, name) for name in names] for facet, names in facets.items() if names]
        if math.prod(map(len, pairs)) > 100:
            raise wrong("the labels of one span", "fewer than 100", values)
        return [make_label(dict(chosen)) for chosen in product(*pairs)]

    def _type(self, place: Stretch, answer: Answer) -> Annotation | None:
        chosen = {name.casefold() for names in answer.choices.values() for name in names}
        if not chosen or _OWN_UNSURE in chosen:
            return None
        if chosen <= {NONE, _OWN_NONE}:
            return Annotation("type", outside=(place,), complete=False)
        spans = tuple(Span(*place, label) for label in self._labels(answer.choices))
        return Annotation("type", spans, complete=False)

    def _sentence(self, answer: Answer) -> Annotation:
        none = (NONE, _OWN_NONE, (self._source.options.default_label or "").casefold())
        labels = (
            make_label({self._facets[control]: name})
            for control, names in answer.choices.items()
            for name in names
            if name.casefold() not in none
        )
        self._source.notes["answers whose choices are read as the types of the spans"] += 1
        return Annotation("sentence", labels=tuple(dict.fromkeys(labels)))

    def _spans(self, answer: Answer, places: tuple[Span, ...]) -> Annotation:
        if answer.choices:
            self._source.notes["choices for a whole task left out, as they type no span"] += 1
        values: dict[Stretch, dict[str, list[str]]] = {}
        focus = []
        for region, span in zip(answer.regions, places, strict=True):
            if _HIGHLIGHT in region.labels:
                focus.append((span.start, span.end))
                continue
            held = values.setdefault((span.start, span.end), defaultdict(list))
            for control, names in (*region.labels.items(), *region.choices.items()):
                held[control] += names
        spans = tuple(
            Span(*place, label) for place, held in values.items() for label in self._labels(held)
        )
        if focus:
            return Annotation("spans", spans, () if spans else tuple(focus))
        typed = any(span.label for span in spans) if spans else not self.untyped
        return Annotation("full" if typed else "segmentation", spans)


def _facet(control: str) -> str:
    return control.removeprefix(_OWN_FACET).replace("_5f_", "_").replace("_20_", " ") or control
