"""What one source says about one sentence, in character offsets."""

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
"""Unicode code point offsets into a text, end exclusive."""


@dataclass(frozen=True)
class Span:
    """A stretch of text and what is known of its type. Only predictions have a ``score``."""

    start: int
    end: int
    label: Label = ()
    score: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Annotation:
    """One statement about a sentence, standing for the set of tag sequences that it allows.

    ============== ==========================================================================
    ``full``         ``spans`` are all the spans
    ``segmentation`` the same, with no types
    ``type``         the tokens under ``spans`` have these types; boundaries are unknown
    ``spans``        ``spans`` are some of the spans; the rest is unknown
    ``sentence``     exactly the types in ``labels`` occur
    ============== ==========================================================================

    ``outside`` holds stretches without a span. With ``complete`` off, whatever is not mentioned
    is unknown. Spans with the same offsets are alternatives: training allows any of them, and
    scoring uses the first.
    """

    kind: Kind
    spans: tuple[Span, ...] = ()
    outside: tuple[Stretch, ...] = ()
    labels: tuple[Label, ...] = ()
    complete: bool = True
    annotator: str | None = None
    seconds: float | None = None
    unasked: tuple[tuple[str, str], ...] = ()
    """The ``(facet, type)`` pairs that came after this label, and of which it says nothing.

    Whatever it left unmarked may hold a span of one of them. Its own spans stay as they are.
    """

    def __post_init__(self) -> None:
        if self.kind == "spans":
            object.__setattr__(self, "complete", False)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Every ``(facet, type)`` that is mentioned."""
        for span in self.spans:
            yield from span.label
        for label in self.labels:
            yield from label

    def anonymous(self) -> Annotation:
        """The same statement without its source."""
        return replace(self, annotator=None, seconds=None)

    def relabelled(self, change: Callable[[Label], Label]) -> Annotation:
        """The same statement with every label passed through ``change``."""
        return replace(
            self,
            spans=tuple(replace(span, label=change(span.label)) for span in self.spans),
            labels=tuple(dict.fromkeys(change(label) for label in self.labels)),
            unasked=tuple(dict.fromkeys(new for old in self.unasked for new in change((old,)))),
        )

    def denying(self, pairs: Collection[tuple[str, str]]) -> Annotation:
        """The same statement, as if ``pairs`` had been on offer when it was made."""
        unasked = tuple(pair for pair in self.unasked if pair not in pairs)
        return self if unasked == self.unasked else replace(self, unasked=unasked)

    def with_facets(self, facets: Collection[str]) -> Annotation:
        """The same statement about ``facets`` only. The others become unknown."""
        kept = self.relabelled(lambda label: tuple(pair for pair in label if pair[0] in facets))
        return replace(kept, spans=tuple(dict.fromkeys(kept.spans)))

    def problem(self, text: str) -> str | None:
        """Why this cannot be a statement about ``text``, or None if it can."""
        for start, end in [*((span.start, span.end) for span in self.spans), *self.outside]:
            if not 0 <= start < end <= len(text):
                return (
                    f"offsets {start}-{end} do not fit a text of {len(text)} characters; "
                    "they count code points from 0, and the end is exclusive"
                )
        outside = sorted(self.outside)
        reach = [0, *accumulate((end for _, end in outside), max)] if outside else []
        for span in self.spans:
            if text[span.start : span.end].isspace():
                return f"the span {span.start}-{span.end} holds only whitespace; mend its offsets"
            if outside and reach[bisect_left(outside, (span.end, 0))] > span.start:
                return f"the span {span.start}-{span.end} is also listed as outside; drop one"
        return None


def first_labels(spans: Iterable[Span]) -> tuple[Span, ...]:
    """One span for each pair of offsets, with the label that came first."""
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
    """Keep only what an annotation of ``kind`` would say. None if that is nothing."""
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
    # A span that lacks a facet could have any type of it, so then none is known to be absent.
    facets = {tuple(facet for facet, _ in span.label) for span in annotation.spans}
    complete = annotation.complete and len(facets) <= 1
    if not complete and not typed:
        return None
    labels = tuple(dict.fromkeys(span.label for span in first_labels(typed)))
    return replace(annotation, kind=kind, spans=(), outside=(), labels=labels, complete=complete)
