"""Changing what annotations say about some places in a text, and nothing else that they say."""

from collections.abc import Sequence
from dataclasses import replace

from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Label, make_label


def is_in_longer_span(place: Stretch, annotations: Sequence[Annotation]) -> bool:
    """Whether a span that overlaps the place reaches beyond it."""
    start, end = place
    return any(
        span.start < end and start < span.end and (span.start < start or end < span.end)
        for each in annotations
        for span in each.spans
    )


def stated(places: Sequence[Stretch], label: Label | None) -> Annotation:
    """Says only that each place is a span with ``label`` or, if that is None, in no span."""
    if label is None:
        return Annotation("spans", outside=tuple(places))
    return Annotation("spans", tuple(Span(*place, label) for place in places))


def amended(annotation: Annotation, places: Sequence[Stretch], label: Label | None) -> Annotation:
    """The annotation with the spans inside each place replaced by one with ``label``, or by none.

    A span keeps the facets that ``label`` does not name. No span may cross the edge of a place.
    """
    spans, outside = list(annotation.spans), list(annotation.outside)
    for start, end in places:
        old = [span for span in spans if start <= span.start and span.end <= end]
        spans = [span for span in spans if span not in old]
        denied = any(a < end and start < b for a, b in outside)
        if label is None:
            outside += [(start, end)] * bool(old and not annotation.complete)
        elif old or denied or annotation.complete:
            pieces = (cut for a, b in outside for cut in ((a, min(b, start)), (max(a, end), b)))
            outside = [(a, b) for a, b in pieces if a < b]
            types = dict(old[0].label if old else ()) | dict(label)
            untyped = annotation.kind == "segmentation"
            spans.append(Span(start, end, () if untyped else make_label(types)))
    if ({*spans}, outside) == ({*annotation.spans}, [*annotation.outside]):
        return annotation
    ordered = sorted(spans, key=lambda span: (span.start, span.end))
    return replace(annotation, spans=tuple(ordered), outside=tuple(outside))
