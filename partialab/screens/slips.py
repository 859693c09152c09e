"""Signs that marked spans are not what the annotator meant. Each check gives a reason, or None."""

from collections.abc import Iterable
from itertools import combinations, product

from partialab.labels.annotation import Span, Stretch
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.screens.overlaps import CHANGED, DRAWN, SUGGESTED, Region, overlap, replaces
from partialab.screens.results import marked_spans
from partialab.screens.screen import highlight_of


def missing_type(spans: Iterable[Span], question: Question, schema: Schema) -> str | None:
    """A span lacks one of the facets."""
    for span, facet in product(spans, schema.names):
        if facet not in dict(span.label):
            what = facet if len(schema.facets) > 1 else "type"
            return f"{_words(question, (span.start, span.end))} has no {what}"
    return None


def stray_span(regions: Iterable[Region], question: Question) -> str | None:
    """A span was drawn that does not touch the question's highlight."""
    for region in regions:
        if region.origin == DRAWN and not overlap(region.place, highlight_of(question)):
            return f"{_words(question, region.place)} leaves out the underlined word"
    return None


def clash(regions: Iterable[Region], question: Question) -> str | None:
    """A span replaced the annotator's earlier work, or its key may have changed that work."""
    touched = (region for region in regions if region.origin != SUGGESTED)
    for older, newer in combinations(touched, 2):
        old, new = _words(question, older.place), _words(question, newer.place)
        if replaces(newer, older):
            if older.dragged != newer.dragged:
                return f"{old} is dropped, as {new} overlaps it"
        elif _leaked(older, newer, question):
            return f"the key for {new} may also have retyped {old}, if that was still selected"
    return None


def _leaked(retyped: Region, drawn: Region, question: Question) -> bool:
    """Whether a key gave a suggestion the very type that a new span has.

    Without the private server's script, which marks the spans drawn under it, a span stays
    selected after it is retyped, and takes the next key too.
    """
    is_scripted = any(entry.raw.get("meta") for entry in drawn.entries)
    if is_scripted or (retyped.origin, drawn.origin) != (CHANGED, DRAWN):
        return False
    before = [s for s in question.suggestion or () if (s.start, s.end) == retyped.place]
    now, new = (set(marked_spans(region.entries)[0].label) for region in (retyped, drawn))
    # Two keys in a row can also have brought it back to the suggested type.
    return bool(before and ((now - set(before[0].label)) or now) & new)


def _words(question: Question, place: Stretch) -> str:
    return f"«{question.text[slice(*place)]}»"
