"""The screens on which the annotator marks spans with the mouse."""

from xml.etree.ElementTree import Element

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.screens import controls
from partialab.screens.instructions import PLAIN, Wording
from partialab.screens.names import HIGHLIGHT, SPAN, control_name, stored_value
from partialab.screens.results import Entry, Json, marked_spans, region_item
from partialab.screens.screen import QuestionScreen, at_highlight, highlight_of


class FullScreen(QuestionScreen):
    """Mark every span and choose its type. The other screens here are variants of this one."""

    title = "label sentences"
    task = "Mark every span"
    how_with_one_label = "drag over the first, and press 1 for another"
    about_suggestions = "Suggestions may be marked already."
    about_no_span = "If the sentence has no span, submit with nothing marked."
    always_names_spans = False

    def __init__(self, schema: Schema, wording: Wording = PLAIN) -> None:
        # Without facets, the rest of this class asks for spans only.
        super().__init__(schema if self.asks_types else Schema(), wording)
        self.one_label = len(self.schema.pairs()) <= 1
        self.steps = (
            f"{self.about_suggestions} Click a span and press Backspace to remove it"
            + (", or a type's key to change it." if self.schema.facets else "."),
            "Spans are widened to whole words, so a drag need not be exact.",
            'To press a key only once for many spans, turn on "Keep label selected after '
            "creating a region\" in the editor's settings.",
            self.about_no_span,
        )

    def headline(self) -> str:
        if self.one_label:
            return f"{self.task}: {self.how_with_one_label}."
        if len(self.schema.facets) == 1:
            return f"{self.task}: press its type's key, then drag over it."
        # In the sentence itself, the editor shows only one facet of each span.
        how = "press a key in each row, then drag over it"
        return f"{self.task}: {how}. Check types under Regions."

    def lay_out(self, view: Element) -> None:
        self.add_labels(view)
        self.add_sentence(view)

    def add_labels(self, view: Element) -> None:
        """Add the labels. If there is only one, it is selected, so the first span needs no key."""
        controls.add_labels(view, self.schema, self.wording)
        # Once there are types, the untyped label is hidden rather than removed, because the
        # server refuses a config that drops a control which answers have used.
        key = "ctrl+alt+shift+f9" if self.schema.facets else "1"
        controls.add_label(view, SPAN, key, controls.COLOURS[0], hidden=bool(self.schema.facets))
        if self.one_label:
            next(view.iter("Label")).set("selected", "true")

    def add_sentence(self, view: Element) -> Element:
        """Add the sentence, and return the box around it."""
        # `granularity` is not set: the browser's words would stop "Ann" in "Ann's" being marked.
        options = {"showLabels": "true"} if self.schema.facets or self.always_names_spans else {}
        return controls.add_sentence(view, **options)

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        result = []
        for index, span in enumerate(first_labels(annotation.spans)):
            # The types go in the schema's order, as the editor colours a span by its first item.
            pairs = [pair for pair in self.schema.pairs() if pair in span.label]
            values = [(control_name(facet), stored_value(name)) for facet, name in pairs]
            for control, value in values or [(SPAN, SPAN)]:
                result.append(region_item(f"span{index}", span, control, value, question.text))
        return result

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        return Annotation("full", marked_spans(entries))


class ReviewScreen(FullScreen):
    """Correct a label that may be wrong. A note below the sentence says why it was chosen."""

    title = "review labels"
    task = "Make every span right"
    about_suggestions = "One of the existing labels is marked, and your answer replaces them all."

    def lay_out(self, view: Element) -> None:
        self.add_labels(view)
        controls.add_aside(self.add_sentence(view), "note")


class SegmentationScreen(FullScreen):
    """Mark every span, without types."""

    title = "mark spans"
    asks_types = False

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        spans = (Span(span.start, span.end) for span in marked_spans(entries))
        return Annotation("segmentation", tuple(dict.fromkeys(spans)))


class FocusScreen(FullScreen):
    """Mark the span that contains the highlighted word, if there is one."""

    title = "check one word"
    task = "Mark the yellow word's span, if any"
    how_with_one_label = "drag over it"
    about_no_span = (
        "If the yellow word is in no span, submit with nothing marked. Ignore other spans."
    )
    always_names_spans = True

    def add_labels(self, view: Element) -> None:
        super().add_labels(view)
        controls.add_label(view, HIGHLIGHT, "ctrl+alt+shift+f10", controls.YELLOW, hidden=True)

    def has_prediction(self, question: Question) -> bool:
        return True  # the highlight is part of the prediction

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        # A locked region is the only way to highlight a word in text that can also be marked.
        word = Span(*highlight_of(question))
        locked = region_item(HIGHLIGHT, word, HIGHLIGHT, HIGHLIGHT, question.text)
        spans = super().result(at_highlight(annotation, question), question)
        return [{**locked, "readonly": True}, *spans]

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        marked = Annotation("spans", marked_spans(entries))
        if at_highlight(marked, question).spans:
            return marked
        return Annotation("spans", marked.spans, outside=(highlight_of(question),))
