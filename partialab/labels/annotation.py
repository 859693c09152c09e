"""Annotations: what one source says about one sentence, in character offsets."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, get_args

from partialab.labels.schema import Label

Kind = Literal["full", "segmentation", "type", "spans", "sentence"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Stretch = tuple[int, int]
"""A ``(start, end)`` range of Unicode code point offsets into a text. The end is exclusive."""


@dataclass(frozen=True)
class Span:
    """A range of text and what is known about its type. Only predictions have a ``score``."""

    start: int
    end: int
    label: Label = ()
    score: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Annotation:
    """A full or partial label of a sentence. It stands for the tag sequences that it allows.

    ============== ==========================================================================
    ``full``         ``spans`` are all the spans
    ``segmentation`` the same, with no types
    ``type``         the tokens under ``spans`` have these types; boundaries are unknown
    ``spans``        ``spans`` are some of the spans; the rest is unknown
    ``sentence``     exactly the types in ``labels`` occur
    ============== ==========================================================================

    ``outside`` holds ranges that contain no span. If ``complete`` is false, any text that is not
    mentioned is unknown. Spans with the same offsets are alternatives: training allows any of
    them, and scoring uses the first.
    """

    kind: Kind
    spans: tuple[Span, ...] = ()
    outside: tuple[Stretch, ...] = ()
    labels: tuple[Label, ...] = ()
    complete: bool = True
    annotator: str | None = None
    seconds: float | None = None
    unasked: tuple[tuple[str, str], ...] = ()
    """The ``(facet, type)`` pairs that were added to the project after this label was made.

    Any text that the label left unmarked may contain a span of these types.
    """

    def __post_init__(self) -> None:
        if self.kind == "spans":
            object.__setattr__(self, "complete", False)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Every ``(facet, type)`` that the annotation mentions."""
        for span in self.spans:
            yield from span.label
        for label in self.labels:
            yield from label

    def anonymous(self) -> Annotation:
        """A copy without the annotator and the time taken."""
        if self.annotator is None and self.seconds is None:
            return self
        return replace(self, annotator=None, seconds=None)

    def with_ranges(self, spans: Iterable[Span], outside: Iterable[Stretch]) -> Annotation:
        """A copy with other spans and ``outside`` ranges. It is much faster than ``replace``."""
        rest = self.labels, self.complete, self.annotator, self.seconds, self.unasked
        return Annotation(self.kind, tuple(spans), tuple(outside), *rest)

    def relabelled(self, change: Callable[[Label], Label]) -> Annotation:
        """A copy with every label passed through ``change``."""
        return replace(
            self,
            spans=tuple(replace(span, label=change(span.label)) for span in self.spans),
            labels=tuple(dict.fromkeys(change(label) for label in self.labels)),
            unasked=tuple(dict.fromkeys(new for old in self.unasked for new in change((old,)))),
        )

    def denying(self, pairs: Collection[tuple[str, str]]) -> Annotation:
        """A copy that rules out ``pairs``, as if the annotator could have chosen them."""
        unasked = tuple(pair for pair in self.unasked if pair not in pairs)
        return self if unasked == self.unasked else replace(self, unasked=unasked)

    def with_facets(self, facets: Collection[str]) -> Annotation:
        """A copy that keeps only ``facets``. The other facets become unknown."""
        kept = self.relabelled(lambda label: tuple(pair for pair in label if pair[0] in facets))
        return replace(kept, spans=tuple(dict.fromkeys(kept.spans)))

    def fault(self, text: str) -> str | None:
        """Why this annotation is not valid for ``text``, or None if it is valid."""
        for start, end in [*((span.start, span.end) for span in self.spans), *self.outside]:
            if not 0 <= start < end <= len(text):
                return (
                    f"offsets {start}-{end} do not fit a text of {len(text)} characters; "
                    "offsets count code points from 0, and the end is exclusive"
                )
        outside = sorted(self.outside)
        reach = [0, *accumulate((end for _, end in outside), max)] if outside else []
        for span in self.spans:
            if text[span.start : span.end].isspace():
                return f"the span {span.start}-{span.end} contains only whitespace; fix its offsets"
            if outside and reach[bisect_left(outside, (span.end, 0))] > span.start:
                return f"the span {span.start}-{span.end} overlaps an `outside` range; remove one"
        return None


def first_labels(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Keep the first span for each pair of offsets, and drop the alternatives."""
    first: dict[Stretch, Span] = {}
    for span in spans:
        first.setdefault((span.start, span.end), span)
    return tuple(first.values())


def without_overlap(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The spans from left to right. Of two that overlap, the longer is kept."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if not any(other.start < span.end and span.start < other.end for other in kept):
            kept.append(span)
    return tuple(sorted(kept, key=lambda span: span.start))


def weakened(annotation: Annotation, kind: Kind) -> Annotation | None:
    """Reduce an annotation to what one of ``kind`` would say. None if nothing is left."""
    if kind in (annotation.kind, "full"):
        return annotation
    if annotation.kind == "sentence":
        return None
    has_boundaries = annotation.kind != "type"
    typed = tuple(span for span in annotation.spans if span.label)
    if kind == "spans":
        return replace(annotation, kind="spans" if has_boundaries else "type", complete=False)
    if kind == "segmentation":
        spans = tuple(Span(span.start, span.end) for span in first_labels(annotation.spans))
        return replace(annotation, kind=kind, spans=spans, labels=()) if has_boundaries else None
    if annotation.spans and not typed:
        return None
    if kind == "type":
        return replace(annotation, kind=kind)
    # A span that lacks a facet could have any of its types, so no type is known to be absent.
    facets = {tuple(facet for facet, _ in span.label) for span in annotation.spans}
    complete = annotation.complete and len(facets) <= 1
    if not complete and not typed:
        return None
    labels = tuple(dict.fromkeys(span.label for span in first_labels(typed)))
    return replace(annotation, kind=kind, spans=(), outside=(), labels=labels, complete=complete)
