"""The screens on which the annotator only chooses types."""

from collections.abc import Iterable
from html import escape
from xml.etree.ElementTree import Element, SubElement

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Label, Schema
from partialab.screens.controls import add_sentence, add_types
from partialab.screens.names import NONE, UNSURE, control_name, stored_value
from partialab.screens.results import Entry, Json, choices_item, chosen_types, labels_of
from partialab.screens.screen import QuestionScreen, at_highlight, highlight_of


class TypeScreen(QuestionScreen):
    """Choose the type of the highlighted text."""

    title = "choose a type"
    steps = (
        "Press 0 if the text is not part of any span, and x if its words differ in type or you "
        "cannot tell.",
        "A suggestion may be chosen already. Pressing its key again clears it.",
    )
    needs_types = True

    def headline(self) -> str:
        how = " Choose one in each row." if len(self.schema.facets) > 1 else ""
        return f"Which type is the highlighted text?{how}"

    def lay_out(self, view: Element) -> None:
        add_sentence(view, "HyperText", "$html", inline="true", selectionEnabled="false")
        first, *_ = (
            add_types(view, "Choice", facet, self.schema, self.wording, choice="single-radio")
            for facet in self.schema.facets
        )
        # These are among the first facet's radio buttons, so one key replaces a suggestion.
        SubElement(first, "Choice", value="none (not in a span)", alias=NONE, hotkey="0")
        SubElement(first, "Choice", value="mixed or unsure", alias=UNSURE, hotkey="x")
        first.set("required", "true")
        first.set("requiredMessage", "Choose an answer. Pressing a chosen key again clears it.")

    def data(self, question: Question) -> Json:
        text, (start, end) = question.text, highlight_of(question)
        before, marked, after = escape(text[:start]), escape(text[start:end]), escape(text[end:])
        return {"html": f'<p dir="auto">{before}<mark>{marked}</mark>{after}</p>'}

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        if spans := at_highlight(annotation, question).spans:
            return _ticks([spans[0].label], self.schema)
        return [choices_item(control_name(self.schema.names[0]), [NONE])]

    def unsure_result(self) -> list[Json]:
        return [choices_item(control_name(self.schema.names[0]), [UNSURE])]

    def read(self, entries: list[Entry], question: Question) -> Annotation | None:
        # "Unsure" and "none" overrule the other facets, which may still hold the suggestion.
        chosen = [value for entry in entries for value in entry.values]
        if UNSURE in chosen:
            return None
        if NONE in chosen or not (pairs := chosen_types(entries)):
            return Annotation("type", outside=(highlight_of(question),), complete=False)
        spans = tuple(Span(*highlight_of(question), label) for label in labels_of(pairs))
        return Annotation("type", spans, complete=False)


class SentenceScreen(QuestionScreen):
    """Tick the types that occur in the sentence."""

    title = "tick the types"
    steps = ("Suggestions may be ticked already. A key ticks or unticks its type.",)
    needs_types = True

    def headline(self) -> str:
        return "Tick the type of every span in this sentence. If it has no span, tick nothing."

    def lay_out(self, view: Element) -> None:
        add_sentence(view, showLabels="true")
        for facet in self.schema.facets:
            add_types(view, "Choice", facet, self.schema, self.wording, choice="multiple")

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        spans = first_labels(annotation.spans)
        return _ticks([*annotation.labels, *(span.label for span in spans)], self.schema)

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        return Annotation("sentence", labels=tuple((pair,) for pair in chosen_types(entries)))


def _ticks(labels: Iterable[Label], schema: Schema) -> list[Json]:
    """The result in which every type of ``labels`` is chosen."""
    pairs = {pair for label in labels for pair in label}
    ticked = {
        facet.name: [stored_value(name) for name in facet.types if (facet.name, name) in pairs]
        for facet in schema.facets
    }
    return [choices_item(control_name(facet), values) for facet, values in ticked.items() if values]
