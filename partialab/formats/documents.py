"""Cutting a long text into sentences, and putting it back together with its own offsets."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from partialab.formats import segmenter
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Schema
from partialab.labels.sentence import Part, Piece, Record
from partialab.labels.settle import settle


def split(record: Record) -> list[Record]:
    """The sentences of a record: those that it lists, or else those found around its spans."""
    parts = record.parts
    if not parts:
        if any(each.kind == "sentence" and each.labels for each in record.annotations):
            return [record]  # it is not known which sentence has the type
        spans = [(s.start, s.end) for each in record.annotations for s in each.spans]
        places = segmenter.sentences(record.text, [*spans, *(record.tokens or ())])
        if places in ([], [(0, len(record.text))]):
            return [record]
        parts = tuple(Part(*place) for place in places)
    whole = hashlib.blake2b(record.text.encode(), digest_size=8).hexdigest()
    said = _shared_out(record.annotations, parts)
    tokens = record.tokens or ()
    pieces, reached = [], 0
    for index, (start, end, own) in enumerate(parts):
        within = tokens[bisect_left(tokens, (start, 0)) : bisect_left(tokens, (end, 0))]
        after = record.text[end:] if index == len(parts) - 1 else None
        pieces.append(
            replace(
                record,
                text=record.text[start:end],
                annotations=said[index] if own is None else tuple(moved(a, -start) for a in own),
                document=record.document or _name(whole),
                offset=(record.offset or 0) + start,
                tokens=tuple((a - start, b - start) for a, b in within) or None,
                extra={} if index else record.extra,
                piece=Piece(whole, start, record.text[reached:start], after),
                parts=(),
            )
        )
        reached = end
    return pieces


def fault(record: Record) -> str | None:
    """Why the sentences that a record lists cannot be its own."""
    text, parts = record.text, record.parts
    edges = [Part(0, 0), *parts, Part(len(text), len(text))]
    for before, part in pairwise(edges):
        if not before.end <= part.start <= part.end or text[before.end : part.start].strip():
            return 'the "sentences" must be in order, apart, and hold all of the text; remove them'
    starts = [part.start for part in parts]
    for start, end, own in parts:
        if not text[start:end].strip():
            return f"the sentence {start}-{end} is blank; remove it"
        if found := next(
            filter(None, (moved(a, -start).problem(text[start:end]) for a in own or ())), None
        ):
            return f"in the sentence {start}-{end}, {found}"
    spans = [(span.start, span.end) for each in record.annotations for span in each.spans]
    for start, end in (*spans, *(record.tokens or ())):
        part = parts[max(0, bisect_left(starts, start + 1) - 1)]
        if not part.start <= start < end <= part.end:
            return (
                f'the span or token {start}-{end} is not inside one of the "sentences"; mend them'
            )
    if any(each.kind == "sentence" and each.labels for each in record.annotations):
        return 'a sentence label must be listed under one of the "sentences"; move it there'
    return None


def grouped(records: Iterable[Record]) -> Iterator[list[Record]]:
    """The sentences of each text that was split, and every other record by itself."""
    group: list[Record] = []
    for record in records:
        if group and not _follows(record, group[-1]):
            yield from ([each] for each in group)
            group = []
        if record.piece is None or (not group and record.piece.start > len(record.piece.before)):
            yield [record]
            continue
        group.append(record)
        if record.piece.after is not None:
            yield group
            group = []
    yield from ([each] for each in group)


def joined(records: Iterable[Record], schema: Schema) -> Iterator[Record]:
    """The records as they were before they were split. A text with a gap stays in sentences."""
    return (join(group, schema) for group in grouped(records))


def join(group: Sequence[Record], schema: Schema) -> Record:
    """One record for one of the lists that :func:`grouped` gives."""
    first, pieces = group[0], [record.piece for record in group if record.piece]
    if not pieces or pieces[-1].after is None or pieces[0].start > len(pieces[0].before):
        return first
    pairs = list(zip(group, pieces, strict=True))
    parts = [Part(piece.start, piece.start + len(record.text)) for record, piece in pairs]
    own = [tuple(moved(a, piece.start) for a in record.annotations) for record, piece in pairs]
    said = tuple(map(_concatenated, zip(*own, strict=False)))
    settled = [settle(r.text, r.annotations, schema, r.tokens) for r in group]
    if any(each.labels for each in said) or _shared_out(said, parts) != [
        r.annotations for r in group
    ]:
        said = _short_form(settled, parts)
        parts = [part._replace(annotations=each) for part, each in zip(parts, own, strict=True)]
    predicted = None
    if any(record.predicted for record in group):
        guesses = (record.predicted or known for record, known in zip(group, settled, strict=True))
        found = [moved(a, part.start) for a, part in zip(guesses, parts, strict=True) if a]
        predicted = Annotation("full", tuple(span for each in found for span in each.spans))
    tokens = [(a + p.start, b + p.start) for record, p in pairs for a, b in record.tokens or ()]
    return replace(
        first,
        text="".join(piece.before + record.text for record, piece in pairs) + pieces[-1].after,
        annotations=said,
        document=None if first.document == _name(pieces[0].whole) else first.document,
        offset=(first.offset or 0) - pieces[0].start or None,
        tokens=tuple(tokens) if all(record.tokens for record in group) else None,
        piece=None,
        parts=tuple(parts),
        predicted=predicted,
    )


def moved(annotation: Annotation, by: int) -> Annotation:
    """The same statement with ``by`` added to its offsets."""
    return replace(
        annotation,
        spans=tuple(replace(s, start=s.start + by, end=s.end + by) for s in annotation.spans),
        outside=tuple((start + by, end + by) for start, end in annotation.outside),
    )


def _name(whole: str) -> str:
    return f"text-{whole}"


def _follows(record: Record, last: Record) -> bool:
    new, old = record.piece, last.piece
    if new is None or old is None or new.whole != old.whole:
        return False
    return new.start == old.start + len(last.text) + len(new.before)


def _shared_out(
    annotations: Sequence[Annotation], parts: Sequence[Part]
) -> list[tuple[Annotation, ...]]:
    """What annotations of the whole text say of each part. The first part takes their time."""
    shares: list[list[Annotation]] = [[] for _ in parts]
    starts, ends = [part.start for part in parts], [part.end for part in parts]
    for annotation in annotations:
        spans: list[list[Span]] = [[] for _ in parts]
        outside: list[list[Stretch]] = [[] for _ in parts]
        for span in annotation.spans:
            spans[max(0, bisect_left(starts, span.start + 1) - 1)].append(span)
        for start, end in annotation.outside:
            for index in range(bisect_left(ends, start + 1), bisect_left(starts, end)):
                outside[index].append((max(start, starts[index]), min(end, ends[index])))
        seconds = annotation.seconds
        for index, part in enumerate(parts):
            if annotation.complete or spans[index] or outside[index]:
                share = replace(annotation, spans=tuple(spans[index]), labels=(), seconds=seconds)
                share = replace(share, outside=tuple(outside[index]))
                shares[index].append(moved(share, -part.start))
                seconds = None
    return [tuple(share) for share in shares]


def _concatenated(shares: Sequence[Annotation]) -> Annotation:
    return replace(
        shares[0],
        spans=tuple(span for share in shares for span in share.spans),
        outside=tuple(stretch for share in shares for stretch in share.outside),
        labels=tuple(label for share in shares for label in share.labels),
    )


def _short_form(
    settled: Sequence[Annotation | None], parts: Sequence[Part]
) -> tuple[Annotation, ...]:
    """The most that one annotation can say of a text whose sentences have labels of any kind."""
    bounded = [
        (moved(each, part.start), part)
        for each, part in zip(settled, parts, strict=True)
        if each and each.kind not in ("type", "sentence")
    ]
    if not bounded:
        return ()
    spans = tuple(span for each, _ in bounded for span in each.spans)
    unasked = tuple(dict.fromkeys(pair for each, _ in bounded for pair in each.unasked))
    if len(bounded) == len(parts) and all(each.complete for each, _ in bounded):
        typed = not spans or any(span.label for span in spans)
        return (Annotation("full" if typed else "segmentation", spans, unasked=unasked),)
    outside = [s for each, part in bounded for s in (_gaps(each, part) or each.outside)]
    return (Annotation("spans", spans, tuple(outside), unasked=unasked),)


def _gaps(annotation: Annotation, part: Part) -> list[Stretch]:
    """The stretches between the spans of a complete annotation."""
    gaps, reached = [], part.start
    for start, end in (*sorted((s.start, s.end) for s in annotation.spans), (part.end, part.end)):
        if start > reached and annotation.complete:
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps
