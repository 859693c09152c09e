"""Splitting a long text into sentences, and joining them again with the original offsets."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from partialab.formats import segmenter
from partialab.formats.source import BadRecord
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Schema
from partialab.labels.sentence import Part, Piece, Record
from partialab.labels.settle import settle


def split(record: Record) -> list[Record]:
    """Split a record into the sentences that it lists, or else detect them, keeping spans whole."""
    parts = record.parts
    if not parts:
        if any(each.kind == "sentence" and each.labels for each in record.annotations):
            return [record]  # it is not known which sentence has the type
        spans = [(s.start, s.end) for each in record.annotations for s in each.spans]
        ranges = segmenter.sentences(record.text, [*spans, *(record.tokens or ())])
        if ranges in ([], [(0, len(record.text))]):
            return [record]
        parts = tuple(Part(*each) for each in ranges)
    whole = hashlib.blake2b(record.text.encode(), digest_size=8).hexdigest()
    annotations = _divided(record.annotations, parts)
    tokens = record.tokens or ()
    pieces, reached = [], 0
    for index, (start, end, own) in enumerate(parts):
        within = tokens[bisect_left(tokens, (start, 0)) : bisect_left(tokens, (end, 0))]
        after = record.text[end:] if index == len(parts) - 1 else None
        pieces.append(
            replace(
                record,
                text=record.text[start:end],
                annotations=annotations[index]
                if own is None
                else tuple(moved(a, -start) for a in own),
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


def check_parts(record: Record) -> None:
    """Raise ``BadRecord`` if the sentences that a record lists do not fit its text and spans."""
    text, parts = record.text, record.parts
    edges = [Part(0, 0), *parts, Part(len(text), len(text))]
    for before, part in pairwise(edges):
        if not before.end <= part.start <= part.end or text[before.end : part.start].strip():
            raise BadRecord('"sentences" must cover the text in order without overlap; fix them')
    for start, end, own in parts:
        if not text[start:end].strip():
            raise BadRecord(f"the sentence {start}-{end} is blank; remove it")
        for annotation in own or ():
            if problem := moved(annotation, -start).fault(text[start:end]):
                raise BadRecord(f"in the sentence {start}-{end}, {problem}")
    starts = [part.start for part in parts]
    spans = [(span.start, span.end) for each in record.annotations for span in each.spans]
    for start, end in (*spans, *(record.tokens or ())):
        part = parts[max(0, bisect_left(starts, start + 1) - 1)]
        if not part.start <= start < end <= part.end:
            cause = f'the span or token {start}-{end} is not inside one of the "sentences"'
            raise BadRecord(f"{cause}; fix the offsets")
    if any(each.kind == "sentence" and each.labels for each in record.annotations):
        raise BadRecord('a sentence label must be listed under one of the "sentences"; move it')


def grouped(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Group the sentences of each text that was split. Any other record is a group of one."""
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
    """The records as they were before splitting. A text with a sentence missing is not joined."""
    return (join(group, schema) for group in grouped(records))


def join(group: Sequence[Record], schema: Schema) -> Record:
    """Join one of the groups from :func:`grouped` into a single record."""
    first, pieces = group[0], [record.piece for record in group if record.piece]
    if not pieces or pieces[-1].after is None or pieces[0].start > len(pieces[0].before):
        return first
    pairs = list(zip(group, pieces, strict=True))
    parts = [Part(piece.start, piece.start + len(record.text)) for record, piece in pairs]
    own = [tuple(moved(a, piece.start) for a in record.annotations) for record, piece in pairs]
    annotations = tuple(map(_concatenated, zip(*own, strict=False)))
    settled = [settle(r.text, r.annotations, schema, r.tokens) for r in group]
    if any(each.labels for each in annotations) or _divided(annotations, parts) != [
        r.annotations for r in group
    ]:
        annotations = _summary(settled, parts)
        parts = [part._replace(annotations=each) for part, each in zip(parts, own, strict=True)]
    predicted = None
    if any(record.predicted for record in group):
        labels = (record.predicted or known for record, known in zip(group, settled, strict=True))
        found = [moved(a, part.start) for a, part in zip(labels, parts, strict=True) if a]
        predicted = Annotation("full", tuple(span for each in found for span in each.spans))
    tokens = [(a + p.start, b + p.start) for record, p in pairs for a, b in record.tokens or ()]
    return replace(
        first,
        text="".join(piece.before + record.text for record, piece in pairs) + pieces[-1].after,
        annotations=annotations,
        document=None if first.document == _name(pieces[0].whole) else first.document,
        offset=(first.offset or 0) - pieces[0].start or None,
        tokens=tuple(tokens) if all(record.tokens for record in group) else None,
        piece=None,
        parts=tuple(parts),
        predicted=predicted,
    )


def moved(annotation: Annotation, by: int) -> Annotation:
    """The same annotation with ``by`` added to its offsets."""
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


def _divided(
    annotations: Sequence[Annotation], parts: Sequence[Part]
) -> list[tuple[Annotation, ...]]:
    """Divide annotations of the whole text among its parts. The first part gets their seconds."""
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
        outside=tuple(gap for share in shares for gap in share.outside),
        labels=tuple(label for share in shares for label in share.labels),
    )


def _summary(settled: Sequence[Annotation | None], parts: Sequence[Part]) -> tuple[Annotation, ...]:
    """One annotation for a whole text, with as much of its sentences' labels as it can hold."""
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
    """The ranges between the spans of a complete annotation."""
    gaps, reached = [], part.start
    for start, end in (*sorted((s.start, s.end) for s in annotation.spans), (part.end, part.end)):
        if start > reached and annotation.complete:
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps
