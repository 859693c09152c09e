"""Three corpora of marked phrases, whose formats only the benchmarks read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record

Marks = list[tuple[int, int, str]]
_POLARITY = {"0": "negative", "1": "negative", "3": "positive", "4": "positive"}


def sst(path: Path) -> list[Record]:
    """The treebank, with the smallest phrases that have a polarity as spans."""
    records = []
    for line in path.read_text(encoding="utf-8").strip().split("\n"):
        words: list[str] = []
        marks: Marks = []
        opened: list[tuple[str, int, int]] = []
        for piece in re.findall(r"\(\d|\)|[^ ()]+", line):
            if piece[0] == "(":
                opened.append((piece[1], len(words), len(marks)))
            elif piece != ")":
                words.append(piece)
            else:
                grade, first, marked = opened.pop()
                if grade in _POLARITY and len(marks) == marked:
                    marks.append((first, len(words), _POLARITY[grade]))
        records.append(_record(words, marks))
    return records


def sms(path: Path) -> list[Record]:
    """SemEval-13's messages, with the phrases that have a polarity."""
    messages: dict[str, Marks] = {}
    for line in path.read_text(encoding="utf-8").strip().split("\n"):
        _, _, first, last, polarity, text = line.rstrip("\r").split("\t")
        messages.setdefault(text, []).append((int(first), int(last) + 1, polarity))
    return [
        _record([re.sub(r"\\u([0-9a-f]{4})", _unescaped, w) for w in text.split(" ")], marks)
        for text, marks in messages.items()
    ]


def bioscope(path: Path) -> list[Record]:
    """Sentences with their speculation cues."""
    records = []
    for sentence in ElementTree.parse(path).iter("sentence"):
        text, spans = "", []
        for part, cue in _parts(sentence):
            if cue:
                spans.append(Span(len(text), len(text) + len(part), make_label("hedge")))
            text += part
        if text.strip():
            records.append(Record(text, (Annotation("full", tuple(spans)),)))
    return records


def _parts(element: Any) -> Iterator[tuple[str, bool]]:
    yield element.text or "", element.get("type") == "speculation" and bool(element.text)
    for child in element:
        yield from _parts(child)
        yield child.tail or "", False


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))


def _record(words: Sequence[str], marks: Marks) -> Record:
    """``marks`` are ranges of ``words``, of which some may be empty."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    places = [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    spans = [
        Span(held[0][0], held[-1][1], make_label(name))
        for first, end, name in marks
        if (held := [(a, b) for a, b in places[first:end] if a < b])
    ]
    tokens = tuple((start, end) for start, end in places if start < end)
    return Record(" ".join(words), (Annotation("full", tuple(spans)),), tokens=tokens)
