"""Telling which sentences of an exported record have had their labels edited.

An export states a sentence's labels twice: merged under ``spans``, and as they were given under
``annotations``. It keeps a checksum of each, so an import knows which one was changed, and that
the other sentences were left alone, however much the project has changed since.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from partialab.formats.source import BadRecord, Source
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.sentence import Record

KEY = "export_checksum"

_CHECKED = "edited sentences with predicted spans, which are now all taken as labels"
WIDTH = 6

_Labels = tuple[Annotation, ...]


def checksum(value: object) -> str:
    """A short hash of plain values. Exports hold these, so it must never change."""
    return f"{zlib.crc32(ascii(value).encode()) & 0xFFFFFF:06x}"


def span_values(spans: Sequence[Span]) -> list[tuple[object, ...]]:
    """What a checksum covers of spans. A file may leave out the name of an only facet."""
    return sorted([(s.start, s.end, *sorted([name for _, name in s.label])) for s in spans])


def checksums(record: Record, merged: Annotation | None) -> str:
    """The value of ``KEY``: a word for each sentence, after a letter so that it is no number."""
    words = []
    for top, listed in _sentences(record, merged):
        first = _checksum(top)
        second = first if listed == top else _checksum(listed)
        words.append(first if first == second else first + second)
    return "c" + "/".join(words)


def with_edits(
    record: Record, merged: Annotation | None, stated: str, source: Source, *, predicted: bool
) -> Record:
    """The record with ``edited`` set, and with each sentence's labels as the user left them.

    ``merged`` is the annotation in the record's own keys, and ``stated`` the value of ``KEY``.
    """
    if merged and merged.outside:
        merged = replace(merged, outside=without(merged.outside, merged.spans))
    if merged and (problem := merged.fault(record.text)):
        raise BadRecord(problem)
    sentences, words = _sentences(record, merged), stated[1:].split("/")
    if len(words) != len(sentences):
        raise BadRecord(f'"sentences" has changed since the export; restore it, or remove "{KEY}"')
    results = []
    for word, (top, listed) in zip(words, sentences, strict=True):
        relisted = _checksum(listed) != word[-WIDTH:]
        if _checksum(top) == word[:WIDTH]:
            results.append((listed, relisted))
            continue
        spans = top[0].spans if top else ()
        if relisted and len(listed) == 1 and not predicted:
            if span_values(listed[0].spans) != span_values(spans):
                raise BadRecord(
                    '"spans" and "annotations" were edited differently; make them agree'
                )
            top = listed if record.parts else top
        # A partly labelled document states a full label as its spans and the ranges between them.
        elif record.parts and top and top[0].outside and any(map(is_bounded, listed)):
            top = (replace(top[0], kind="full", outside=(), complete=True),)
        source.notes[_CHECKED] += predicted and not any(map(is_bounded, listed))
        results.append((top, True))
    if not any(edited for _, edited in results):
        return replace(record, edited=False)
    if not record.parts:
        return replace(record, annotations=results[0][0], edited=True)
    parts = tuple(
        part._replace(annotations=tuple(documents.moved(a, part.start) for a in own), edited=edited)
        for part, (own, edited) in zip(record.parts, results, strict=True)
    )
    overall = record.annotations if predicted or not merged else (merged,)
    return replace(record, annotations=overall, parts=parts, edited=True)


def without(ranges: Sequence[Stretch], spans: Sequence[Span]) -> tuple[Stretch, ...]:
    """The ranges, except where a span has been added in them."""
    for span in spans if ranges else ():
        halves = (h for a, b in ranges for h in ((a, min(b, span.start)), (max(a, span.end), b)))
        ranges = [(start, end) for start, end in halves if start < end]
    return tuple(ranges)


def is_bounded(annotation: Annotation) -> bool:
    """Whether it gives the boundaries of every span."""
    return annotation.complete and annotation.kind in ("full", "segmentation")


def _sentences(record: Record, merged: Annotation | None) -> list[tuple[_Labels, _Labels]]:
    """Each sentence's share of the merged annotation, and its listed annotations."""
    top = (merged,) if merged else ()
    if not record.parts:
        return [(top, record.annotations)]
    shares = documents.divided(top, record.parts)
    lists = (
        shares if record.annotations == top else documents.divided(record.annotations, record.parts)
    )
    return [
        (share, listed if own is None else tuple(documents.moved(a, -start) for a in own))
        for (start, _, own, *_), share, listed in zip(record.parts, shares, lists, strict=True)
    ]


def _checksum(labels: _Labels) -> str:
    values = [
        (
            each.kind,
            each.complete,
            span_values(each.spans),
            each.outside,
            [sorted(name for _, name in label) for label in each.labels],
        )
        for each in labels
    ]
    return checksum(values)
