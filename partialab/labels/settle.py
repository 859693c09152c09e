"""Combining several annotations of a sentence into one, and detecting conflicts between them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

import numpy as np

from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.lattice import lattice_of, unasked_labels
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tags import BEGIN, END, SINGLE, Mask, TagSet
from partialab.labels.tokens import Tokens

_T = TypeVar("_T")
_tag_set = lru_cache(maxsize=8)(TagSet)


def in_conflict(
    text: str, annotations: Sequence[Annotation], schema: Schema, tokens: Tokens | None = None
) -> bool:
    """Whether no tag sequence agrees with all of ``annotations``."""
    distinct = _distinct(annotations)
    return (
        len(distinct) > 1
        and lattice_of(Sentence.of(text, distinct, tokens), _tag_set(schema)).conflict
    )


def settle(
    text: str, annotations: Sequence[Annotation], schema: Schema, tokens: Tokens | None = None
) -> Annotation | None:
    """Combine ``annotations`` into one annotation that keeps as much information as it can.

    It never says more than they do. The result is None if they say nothing or are in conflict.
    """
    distinct = _distinct(annotations)
    if len(distinct) <= 1:
        return distinct[0] if distinct else None
    sentence, tags = Sentence.of(text, distinct, tokens), _tag_set(schema)
    lattice = lattice_of(sentence, tags)
    if lattice.conflict:
        return None
    # A token that could only be in a span of a type that was added later counts as outside. The
    # result then leaves those types unknown too.
    unasked = tuple(dict.fromkeys(pair for each in distinct for pair in each.unasked))
    new = tags.tags_of(unasked_labels(Annotation("spans", unasked=unasked), tags))
    allowed = lattice.allowed.copy()
    allowed[allowed[:, 0] & ~allowed[:, ~new][:, 1:].any(axis=1), 1:] = False
    settled = _stated(allowed, sentence, tags)
    if settled is None:
        return next((a for a in distinct if a.kind == "sentence"), None)
    return settled if (allowed == lattice.allowed).all() else replace(settled, unasked=unasked)


def undisputed(
    text: str, annotations: Sequence[Annotation], schema: Schema, tokens: Tokens | None = None
) -> tuple[Span, ...]:
    """The spans of conflicting annotations that none of them contradicts."""
    spans = dict.fromkeys(s for each in annotations if each.kind != "type" for s in each.spans)
    return tuple(
        span
        for span in spans
        if not any(
            in_conflict(text, [Annotation("spans", (span,)), each], schema, tokens)
            for each in annotations
        )
    )


def gap_in(settled: Annotation | None, record: Record, schema: Schema) -> str | None:
    """Why ``settled`` is not a full label, as a phrase to follow "sentences". None if it is."""
    if settled is None:
        return "with conflicting or inconclusive labels" if record.annotations else "without labels"
    if settled.kind == "sentence":
        known = not settled.labels
    else:
        bounded = settled.kind != "type" or not settled.spans
        known = bounded and all(len(span.label) >= len(schema.facets) for span in settled.spans)
    if not (known and settled.complete):
        return "with partial labels"
    return "labelled before a type was added" if settled.unasked else None


def stated_spans(settled: Annotation | None) -> set[Span]:
    """The spans that people gave. Any other in a completed sentence is a guess."""
    return set(settled.spans if settled and settled.kind != "type" else ())


def _stated(allowed: Mask, sentence: Sentence, tags: TagSet) -> Annotation | None:
    """The most informative annotation that follows from a ``[tokens, tags]`` mask."""
    positions = allowed @ tags.membership(0)
    # [tokens]: the segmentation tag where only one is possible (O is -1), else -2
    known = np.where(positions.sum(axis=1) == 1, positions.argmax(axis=1) - 1, -2)
    labels = [_shared_types(row, tags) for row in allowed]
    spans = _known_spans(known.tolist(), labels, sentence.tokens)
    if (known > -2).all():
        untyped = spans and not any(span.label for span in spans)
        return Annotation("segmentation" if untyped else "full", spans)
    outside = tuple(place for place, value in _runs((known == -1).tolist(), sentence) if value)
    inside = ~allowed[:, 0]
    typed = tuple(
        Span(*place, label)
        for place, (covered, label) in _runs(
            list(zip(inside.tolist(), labels, strict=True)), sentence
        )
        if covered
    )
    if (inside | (known == -1)).all():
        return Annotation("type", typed)
    if spans or (outside and not typed):
        return Annotation("spans", spans, outside)
    return Annotation("type", typed, outside, complete=False) if typed else None


def _distinct(annotations: Sequence[Annotation]) -> tuple[Annotation, ...]:
    anonymous = tuple(annotation.anonymous() for annotation in annotations)
    return tuple(dict.fromkeys(anonymous)) if len(anonymous) > 1 else anonymous


def _shared_types(row: Mask, tags: TagSet) -> Label:
    """The types that all the possible labels of a token have in common."""
    possible = [set(tags.labels[i]) for i in np.flatnonzero(row[1:].reshape(-1, 4).any(axis=1))]
    return tuple(sorted(set.intersection(*possible))) if possible else ()


def _known_spans(known: list[int], labels: list[Label], tokens: Tokens) -> tuple[Span, ...]:
    spans = []
    first = None
    for index, position in enumerate(known):
        if position in (BEGIN, SINGLE):
            first = index
        elif position < 0:
            first = None
        if position in (END, SINGLE) and first is not None:
            spans.append(Span(tokens[first][0], tokens[index][1], labels[index]))
    return tuple(spans)


def _runs(values: list[_T], sentence: Sentence) -> list[tuple[Stretch, _T]]:
    """The character ranges over which a per-token value stays the same."""
    runs = []
    for value, group in groupby(zip(values, sentence.tokens, strict=True), key=lambda p: p[0]):
        tokens = [token for _, token in group]
        runs.append(((tokens[0][0], tokens[-1][1]), value))
    return runs
