"""The answers in a Label Studio export, read by the same screens that read pulled answers.

partialab's own tasks say which question they ask. For any other label config, the question and
the facets are inferred from the whole export, and the result is translated to partialab's names.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

from partialab.errors import UsageError
from partialab.formats.records import objects, offsets
from partialab.formats.records.objects import Object
from partialab.formats.records.unread import Unread
from partialab.formats.source import BadRecord, Source
from partialab.labels.annotation import Annotation, Stretch
from partialab.labels.questions import Question
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Sentence, quoted
from partialab.screens.names import (
    HIGHLIGHT,
    KEY,
    QUESTION,
    SPAN,
    control_name,
    facet_name,
    stored_value,
)
from partialab.screens.results import Entry, ResultError, entries_of, raw_answer, snapped
from partialab.screens.screen import SCREENS

_NONE = "none"
_MARKED = re.compile(r"<p dir=\"auto\">([^<]*)<mark>([^<]*)</mark>")
_ADDRESS = re.compile(
    r"(https?://)\S+|(s3|gs|azure-blob)://.+|(/(storage-)?data/[\w-]+|upload/\d+)/.+"
)
_USE_TEXT = "label plain text with <Text> and <Labels>, or convert the spans to native JSON Lines"


class AnswerReader:
    """Reads the answers of one export. It is first given all of them, each with its task's text."""

    def __init__(self, answers: Iterable[tuple[str, Object]], source: Source) -> None:
        self._source, quiet = source, source.without_notes()
        used: Counter[str] = Counter()
        shared: Counter[tuple[str, str]] = Counter()
        names: set[str] = set()
        per_region: set[str] = set()
        per_task: set[str] = set()
        places: dict[str, Stretch] = {}
        self._quotes_text = False
        single, given = True, bool(source.options.label_columns)
        for text, answer in () if source.options.ignore_labels else answers:
            with suppress(BadRecord, ResultError):
                entries = _entries(raw_answer(answer).result, quiet)
                labelled = defaultdict(set)
                for entry in entries:
                    if entry.field == "choices":
                        (per_region if entry.place else per_task).add(entry.control)
                    elif entry.field == "labels" and not _is_highlight(entry):
                        names.update(map(str, entry.values))
                        labelled[entry.place].add(entry.control)
                    if entry.place:
                        moved = places.setdefault(text, entry.place) != entry.place
                        given |= moved or entry.raw.get("readonly") is True
                        self._quotes_text |= _quote(entry) == text[slice(*entry.place)]
                for controls in labelled.values():
                    used.update(controls)
                    shared.update(combinations(sorted(controls), 2))
                single &= sum(entry.place is not None for entry in entries) == 1
        self.untyped = names == {SPAN}
        self.one_span_per_task = single and given and self.untyped
        """Whether each task shows one span, so that a choice for the task is that span's type."""

        asked = per_task if self.one_span_per_task or not places else set()
        self._choice_kind = ("type" if places else "sentence") if asked else None
        # Controls that label the same spans are facets. Other controls only group the types.
        apart = {c for (a, b), n in shared.items() if n * 2 > min(used[a], used[b]) for c in (a, b)}
        own = set(filter(facet_name, used))
        rest = [] if self.untyped else sorted(used.keys() - apart - own)
        self._facets = {control: control for control in (*apart, *own, *per_region, *asked)}
        self._facets |= dict.fromkeys(rest, rest[0] if len(rest) == 1 else UNNAMED)
        if len(set(self._facets.values())) == 1:
            self._facets = dict.fromkeys(self._facets, UNNAMED)

    def check_texts(self, sample: Sequence[Object], key: str) -> None:
        """Fail unless the data of the first tasks has the text itself under ``key``."""
        texts = [d.get(key) for d in sample if KEY not in d and not objects.held_out_key(d)]
        found = [address for text in texts if (address := _ADDRESS.fullmatch(str(text)))]
        # Among other texts, a link may be all that someone wrote.
        is_links = len(found) * 2 <= len(texts) and all(address[1] for address in found)
        if not (is_links or self._quotes_text):
            cause = f'{key!r} holds an address, {quoted(found[0][0])}, as with valueType="url"'
            advice = "put the text in its place, as it is not fetched"
            raise self._source.error(None, f"{cause}; {advice}")
        if any(isinstance(text, list) and dict in map(type, text) for text in texts):
            raise self._source.error(None, f"{key!r} holds Paragraphs, not a text; {_USE_TEXT}")

    def read(self, answer: Object, data: Object, key: str) -> Annotation | None:
        """The label, if any, that an answer gives to a task whose text is ``data[key]``."""
        if objects.skips_labels(data, self._source):
            return None
        text = data[key]
        raw = raw_answer(answer) if KEY in data else raw_answer(answer, str)
        try:
            given = _entries(raw.result, self._source)
            entries = _located(self._on_text(given, data, key), text, self._source)
            if question := self._own_question(entries, text, data):
                label = _read(snapped(entries, question.sentence), question)
            else:
                label = self._infer(entries, Sentence(text, ()))
        except (ResultError, UsageError) as error:
            raise BadRecord(f"{error}; correct the answer in Label Studio") from None
        if label and any("\0" in name for pair in label.pairs() for name in pair):
            raise BadRecord("the name of a type or facet contains a NUL character; rename it")
        if others := len(raw.result) - sum(entry.field is not None for entry in given):
            self._source.notes["relations, comments and other results left out"] += others
        return label and replace(label, annotator=raw.annotator, seconds=raw.seconds)

    def _on_text(self, entries: list[Entry], data: Object, key: str) -> list[Entry]:
        """The entries without the regions of a task's other texts. Unread regions are named."""
        kept, source, starts = [], self._source, {e.place[0] for e in entries if e.place}
        for entry in entries:
            if (shown := _shown(entry, data, key) if entry.place else key) == key:
                kept.append(entry)
            elif not source.options.text_column:
                cause = f"the tasks have several texts, with spans on {shown!r} (their to_name)"
                raise source.error(None, f"{cause}; choose one with --text-column {key} or {shown}")
            else:
                advice = f"read them with --text-column {shown} --separate"
                source.once(Unread).add(repr(shown), advice, lacking=not self._quotes_text)
            start = (entry.raw.get("value") or {}).get("start")
            if not entry.field and start not in (None, *starts):
                what = f"the {entry.raw.get('type')} control {entry.control!r}"
                source.once(Unread).add(what, "mark them with <Labels>")
        return kept

    def _own_question(self, entries: list[Entry], text: str, data: Object) -> Question | None:
        """The question of a task that partialab made, or None for any other task."""
        kind, highlight = _stated_question(data)
        # The tasks of release 0.1.0 do not state their question.
        if not highlight and (marked := _MARKED.match(str(data.get("html")))):
            start = len(html.unescape(marked[1]))
            kind, highlight = kind or "type", (start, start + len(html.unescape(marked[2])))
        elif word := next(filter(_is_highlight, entries), None):
            kind, highlight = kind or "focus", word.place
        elif KEY in data:
            kind = kind or self._choice_kind or self._span_kind(entries)
        return Question(kind, Sentence.of(text), highlight) if kind else None

    def _span_kind(self, entries: list[Entry]) -> str:
        typed = [entry.control in self._facets and entry.values for entry in entries if entry.place]
        return "full" if (any(typed) if typed else not self.untyped) else "segmentation"

    def _infer(self, entries: list[Entry], sentence: Sentence) -> Annotation | None:
        """Read an answer to someone else's config. Its spans are not snapped to tokens."""
        # Without their origins, spans that overlap are all kept: there they may be nested.
        regions = [self._translated(replace(entry, raw={})) for entry in entries if entry.place]
        choices = [entry for entry in entries if entry.field and not entry.place]
        if self._choice_kind == "type":
            chosen = {str(name).casefold() for entry in choices for name in entry.values}
            choices = [self._translated(entry) for entry in choices if chosen != {_NONE}]
            highlight = regions[0].place if regions and chosen else None
            return _read(choices, Question("type", sentence, highlight)) if highlight else None
        if self._choice_kind == "sentence":
            self._source.notes["answers whose choices are read as the types of the spans"] += 1
            ignored = (_NONE, (self._source.options.default_label or "").casefold())
            choices = [self._translated(entry, ignored) for entry in choices]
            return _read(choices, Question("sentence", sentence))
        if choices:
            self._source.notes["choices for a whole task left out, as they belong to no span"] += 1
        return _read(regions, Question(self._span_kind(entries), sentence))

    def _translated(self, entry: Entry, ignored: tuple[str, ...] = ()) -> Entry:
        """The entry as one of partialab's screens would have made it."""
        if facet_name(entry.control):
            return entry
        if entry.control not in self._facets:
            return replace(entry, control=SPAN, values=[])
        values = [stored_value(name) for name in entry.values if name.casefold() not in ignored]
        return replace(entry, control=control_name(self._facets[entry.control]), values=values)


def _read(entries: list[Entry], question: Question) -> Annotation | None:
    return SCREENS[question.kind](Schema()).read(entries, question)


def _stated_question(data: Object) -> tuple[str | None, Stretch | None]:
    match data.get(QUESTION):
        case None | "":
            return None, None
        case {"kind": str(kind), "highlight": [int(start), int(end)]} if kind in SCREENS.built_in():
            return kind, (start, end)
        case {"kind": str(kind)} if kind in SCREENS.built_in():
            return kind, None
    # A plugin's screen may need more of its question than the task states.
    cause = f"the task's {QUESTION} is not a built-in kind of question"
    raise BadRecord(f"{cause}; import this export into the project that asked it")


def _entries(result: object, source: Source) -> list[Entry]:
    """Parse a result, and tidy the names in it. A taxonomy's path is joined with ``/``."""

    def tidied(value: Any) -> str:
        name = "/".join(map(str, value)) if isinstance(value, list) else value
        return offsets.type_name(name, source)

    for item in result if isinstance(result, list) else ():
        match item:
            case {"value": {"startOffset": _, "start": start}}:
                tag = "Paragraphs" if str(start).isdigit() else "HyperText"
                raise source.error(None, f"the spans are on {tag}, and are not read; {_USE_TEXT}")
    entries = entries_of(result)
    for entry in entries:
        if not entry.field and str(kind := entry.raw.get("type")).endswith("labels"):
            raise BadRecord(f"{kind!r} does not mark plain text; use <Labels> on <Text>")
    return [
        each if facet_name(each.control) else replace(each, values=[*map(tidied, each.values)])
        for each in entries
    ]


def _located(entries: list[Entry], text: str, source: Source) -> list[Entry]:
    """The entries with their offsets in code points, whichever unit the file uses."""
    marks = [offsets.Mark(*entry.place, (), _quote(entry)) for entry in entries if entry.place]
    places = ((span.start, span.end) for span in offsets.placed(marks, text, source))
    return [replace(entry, place=next(places)) if entry.place else entry for entry in entries]


def _quote(entry: Entry) -> str | None:
    return quote if type(quote := entry.raw["value"].get("text")) is str else None


def _shown(entry: Entry, data: Object, key: str) -> str:
    """The key of the text that a region is on. An export has no config, which would say."""
    place, quote = slice(*entry.place or ()), _quote(entry)
    fits = [k for k, text in data.items() if type(text) is str and quote in (None, text[place])]
    return next((name for name in (entry.raw.get("to_name"), key, *fits) if name in fits), key)


def _is_highlight(entry: Entry) -> bool:
    return entry.place is not None and (entry.control, entry.values) == (HIGHLIGHT, [HIGHLIGHT])
