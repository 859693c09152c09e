"""Splitting a document into sentences, and joining them again with the original offsets."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from partialab.labels import segmenter
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Schema
from partialab.labels.sentence import Part, Piece, Record
from partialab.labels.settle import settle, undisputed

_DEFAULT_NAME = re.compile("text-[0-9a-f]{16}")


def mean_sentences(records: Sequence[Record]) -> float:
    """How many sentences these texts have on average, or 1 if there are none."""
    counts = [len(cut(record, "split").parts) or 1 for record in records]
    return sum(counts) / len(counts) if counts else 1.0


def rule_for(mean: float) -> str | None:
    """The rule for texts with ``mean`` sentences. None for single sentences, which suit any.

    The segmenter finds a second sentence in up to a tenth of the lines of a file of sentences.
    """
    return "split" if mean >= 1.5 else "long" if mean >= 1.1 else None


def is_one_sentence(record: Record) -> bool:
    """Whether the source gave it as one: as tokens with no running text, or a sentence label."""
    text, tokens = record.text, record.tokens
    if tokens and text == " ".join(text[start:end] for start, end in tokens):
        return True
    return has_sentence_label(record)


def has_sentence_label(record: Record) -> bool:
    """Whether a label names types without saying where they are, so that it cannot be divided."""
    return any(each.kind == "sentence" and each.labels for each in record.annotations)


def cut(record: Record, rule: str, *, forced: bool = False, keep_spans: bool = False) -> Record:
    """The record with its ``parts`` under one of the segmenter's rules, unless it lists its own.

    With ``forced``, even a sentence that came as tokens is cut. Spans do not affect the cut unless
    ``keep_spans`` is true, which would reveal gold boundaries in text that is scored.
    """
    if record.parts or not segmenter.applies(rule, record.text):
        return record
    if rule == "long" and record.tokens:
        return record
    if has_sentence_label(record) if forced else is_one_sentence(record):
        return record
    spans = [(s.start, s.end) for each in record.annotations for s in each.spans if keep_spans]
    return _with_parts(
        record, segmenter.ranges(record.text, rule, [*spans, *(record.tokens or ())])
    )


def bare_sentences(record: Record, rule: str) -> list[Record]:
    """Its sentences to be scored, ignoring its own tokens and parts, which may follow its spans.

    If only its parts can hold its labels, they stay. Those that no rule would find lose theirs.
    """
    labels, record = record.annotations, replace(record, tokens=None)
    whole = bool(labels) and all(each.complete for each in labels)
    if whole or not any(part.annotations for part in record.parts):
        return split(cut(replace(record, parts=()), rule))
    found = {place for each in (rule, "split") for place in segmenter.ranges(record.text, each)}
    parts = (p if (p.start, p.end) in found else p._replace(annotations=()) for p in record.parts)
    return split(replace(record, parts=tuple(parts)))


def as_predicted(records: Iterable[Record], rule: str, schema: Schema) -> Iterator[Record]:
    """Stored sentences as a model with this ``rule`` would find them in their bare texts."""
    for group in grouped(records):
        own = [(r.piece.start, r.piece.start + len(r.text)) for r in group if r.piece]
        if own and (not is_whole(group) or own == segmenter.ranges(text_of(group)[0], rule)):
            yield from (replace(record, tokens=None) for record in group)
        else:
            yield from bare_sentences(join(group, schema), rule)


def trimmed(record: Record) -> Record:
    """A text that was not cut is one sentence, which leaves out the whitespace at its ends."""
    if record.parts or not (record.text[:1].isspace() or record.text[-1:].isspace()):
        return record
    return _with_parts(record, segmenter.ranges(record.text, "keep"))


def _with_parts(record: Record, ranges: list[Stretch]) -> Record:
    """A record that lists no sentences, with these. One that is the whole text is not listed."""
    if ranges in ([], [(0, len(record.text))]):
        return record
    edited = bool(record.edited)
    return replace(record, parts=tuple(Part(start, end, edited=edited) for start, end in ranges))


def split(record: Record) -> list[Record]:
    """A record for each of its ``parts``, or the record alone if it has none."""
    if not (parts := record.parts):
        return [record]
    whole = fingerprint(record.text)
    annotations = divided(record.annotations, parts)
    starts, tokens = [part.start for part in parts], record.tokens or ()
    continued = {
        index
        for each in record.annotations
        for span in each.spans
        for index in range(bisect_left(starts, span.start + 1), bisect_left(starts, span.end))
    }
    pieces, reached = [], 0
    for index, (start, end, own, held_out, edited) in enumerate(parts):
        within = tokens[bisect_left(tokens, (start, 0)) : bisect_left(tokens, (end, 0))]
        after = record.text[end:] if index == len(parts) - 1 else None
        seams = index in continued, index + 1 in continued
        pieces.append(
            Record(
                record.text[start:end],
                annotations[index] if own is None else tuple(moved(a, -start) for a in own),
                id=record.id,
                document=record.document or default_name(whole),
                offset=(record.offset or 0) + start,
                meta=record.meta,
                tokens=tuple((a - start, min(b, end) - start) for a, b in within) or None,
                split=record.split,
                extra={} if index else record.extra,
                line=record.line,
                piece=Piece(whole, start, record.text[reached:start], after, *seams),
                held_out=held_out,
                edited=None if record.edited is None else edited,
            )
        )
        reached = end
    return pieces


def fault_in_parts(record: Record) -> str | None:
    """Why the sentences that a record lists do not fit its text and labels, or None if they do."""
    text, parts = record.text, record.parts
    edges = [Part(0, 0), *parts, Part(len(text), len(text))]
    for before, part in pairwise(edges):
        if not before.end <= part.start <= part.end or text[before.end : part.start].strip():
            return '"sentences" must cover the text in order without overlap; fix them'
    for start, end, own, *_ in parts:
        if not text[start:end].strip():
            return f"the sentence {start}-{end} is blank; remove it"
        for annotation in own or ():
            if problem := moved(annotation, -start).fault(text[start:end]):
                return f"in the sentence {start}-{end}, {problem}"
    starts = [part.start for part in parts]
    for start, end in record.tokens or ():
        part = parts[max(0, bisect_left(starts, start + 1) - 1)]
        if not part.start <= start < end <= part.end:
            return f'the token {start}-{end} is not inside one of the "sentences"; fix the offsets'
    if has_sentence_label(record):
        return 'a sentence label must be listed under one of the "sentences"; move it'
    return None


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


def is_whole(group: Sequence[Record]) -> bool:
    """Whether one of the groups from :func:`grouped` has all the sentences of its text."""
    first, last = group[0].piece, group[-1].piece
    return not (first and last) or (last.after is not None and first.start <= len(first.before))


def text_of(group: Sequence[Record]) -> tuple[str, int]:
    """The text of one of the groups from :func:`grouped`, and where it starts in its whole."""
    first, last = group[0], group[-1].piece
    if not (last and is_whole(group)):
        return first.text, first.piece.start if first.piece else 0
    spaced = (record.piece.before + record.text for record in group if record.piece)
    return "".join(spaced) + (last.after or ""), 0


def join(group: Sequence[Record], schema: Schema) -> Record:
    """Join one of the groups from :func:`grouped` into a single record."""
    first, pieces = group[0], [record.piece for record in group if record.piece]
    if not (pieces and is_whole(group)):
        return first
    pairs = list(zip(group, pieces, strict=True))
    parts = [Part(p.start, p.start + len(r.text), held_out=r.held_out) for r, p in pairs]
    own = [tuple(moved(a, piece.start) for a in record.annotations) for record, piece in pairs]
    annotations = tuple(map(_concatenated, zip(*own, strict=False)))
    settled = [settle(r.text, r.annotations, schema, r.tokens) for r in group]
    disputed = [at for at, record in enumerate(group) if record.annotations and not settled[at]]
    for at in disputed:
        r = group[at]
        settled[at] = Annotation("spans", undisputed(r.text, r.annotations, schema, r.tokens))
    if (
        disputed
        or any(each.labels for each in annotations)
        or divided(annotations, parts) != [record.annotations for record in group]
    ):
        annotations = _summary(settled, parts)
        parts = [part._replace(annotations=each) for part, each in zip(parts, own, strict=True)]
    predicted = None
    if any(record.predicted for record in group):
        labels = [record.predicted or known for record, known in zip(group, settled, strict=True)]
        predicted = rejoined(_summary(labels, parts)[0], group)
    tokens = [(a + p.start, b + p.start) for record, p in pairs for a, b in record.tokens or ()]
    return replace(
        first,
        text=text_of(group)[0],
        annotations=tuple(rejoined(each, group) for each in annotations),
        document=None if first.document == default_name(pieces[0].whole) else first.document,
        offset=(first.offset or 0) - pieces[0].start or None,
        tokens=tuple(tokens) if all(record.tokens for record in group) else None,
        piece=None,
        parts=tuple(parts),
        predicted=predicted,
        held_out=any(record.held_out for record in group),
    )


def rejoined(annotation: Annotation, group: Sequence[Record]) -> Annotation:
    """An annotation of a group's whole text, with the parts of each divided span made one."""
    seams = {
        piece.start: piece.start - len(piece.before)
        for record in group
        if (piece := record.piece) and piece.continued
    }
    if not seams:
        return annotation
    spans: list[Span] = []
    for span in annotation.spans:
        wanted = seams.get(span.start), span.label
        at = next(
            (i for i, s in enumerate(spans) if wanted[0] and (s.end, s.label) == wanted), None
        )
        if at is None:
            spans.append(span)
        else:
            spans[at] = replace(spans[at], end=span.end)
    return replace(annotation, spans=tuple(spans))


def moved(annotation: Annotation, by: int) -> Annotation:
    """The same annotation with ``by`` added to its offsets."""
    if not by or not (annotation.spans or annotation.outside):
        return annotation
    return annotation.with_ranges(
        [Span(s.start + by, s.end + by, s.label, s.score) for s in annotation.spans],
        [(start + by, end + by) for start, end in annotation.outside],
    )


def fingerprint(text: str) -> str:
    """A short hash of a whole text, which its pieces share."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def default_name(whole: str) -> str:
    """The ``document`` of the sentences of a text that has this fingerprint, and no name."""
    return f"text-{whole}"


def is_default_name(document: str | None) -> bool:
    """Whether a ``document`` was made up by :func:`default_name`."""
    return document is not None and _DEFAULT_NAME.fullmatch(document) is not None


def _follows(record: Record, last: Record) -> bool:
    new, old = record.piece, last.piece
    if new is None or old is None or new.whole != old.whole:
        return False
    return new.start == old.start + len(last.text) + len(new.before)


def divided(
    annotations: Sequence[Annotation], parts: Sequence[Part]
) -> list[tuple[Annotation, ...]]:
    """Divide annotations of the whole text among its parts, with offsets into each.

    The first part gets their seconds. A span across several parts leaves its share in each.
    """
    shares: list[list[Annotation]] = [[] for _ in parts]
    starts, ends = [part.start for part in parts], [part.end for part in parts]

    def clipped(start: int, end: int) -> Iterator[tuple[int, int, int]]:
        for at in range(bisect_left(ends, start + 1), bisect_left(starts, end)):
            yield at, max(start - starts[at], 0), min(end, ends[at]) - starts[at]

    for annotation in annotations:
        spans: list[list[Span]] = [[] for _ in parts]
        outside: list[list[Stretch]] = [[] for _ in parts]
        for span in annotation.spans:
            for index, start, end in clipped(span.start, span.end):
                spans[index].append(Span(start, end, span.label, span.score))
        for gap in annotation.outside:
            for index, start, end in clipped(*gap):
                outside[index].append((start, end))
        if annotation.labels and len(parts) > 1:
            annotation = replace(annotation, labels=())
        for share, within, gaps in zip(shares, spans, outside, strict=True):
            if annotation.complete or within or gaps or annotation.labels:
                share.append(annotation.with_ranges(within, gaps))
                if annotation.seconds is not None:
                    annotation = replace(annotation, seconds=None)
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
        if each and (each.kind not in ("type", "sentence") or _has_no_span(each))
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


def _has_no_span(annotation: Annotation) -> bool:
    return annotation.complete and not (annotation.spans or annotation.labels)


def _gaps(annotation: Annotation, part: Part) -> list[Stretch]:
    """The ranges between the spans of a complete annotation."""
    gaps, reached = [], part.start
    for start, end in (*sorted((s.start, s.end) for s in annotation.spans), (part.end, part.end)):
        if start > reached and annotation.complete:
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps
