"""The screens on which the annotator only chooses types."""

from collections.abc import Iterable
from dataclasses import replace
from html import escape
from xml.etree.ElementTree import Element, SubElement

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Label, Schema
from partialab.screens.controls import NO_KEY, add_none, add_sentence, add_types, keep_selected
from partialab.screens.instructions import submit_key
from partialab.screens.names import NONE, UNKNOWN, UNSURE, control_name, shown_value, stored_value
from partialab.screens.results import Entry, Json, choices_item, chosen_types, labels_of
from partialab.screens.screen import QuestionScreen, at_highlight, highlight_of

_UNSURE_KEYS = ("x", "shift+x", "alt+x")


class TypeScreen(QuestionScreen):
    """Choose the type of the highlighted text."""

    title = "choose a type"
    steps = (
        'Choose "none" if the text is not part of any span, and "mixed or unsure" if its words '
        "differ in type or you cannot tell.",
        "A suggestion may be chosen already.",
    )
    needs_types = True

    def headline(self) -> str:
        return "Which type is the highlighted text?"

    def hint(self, *, scripted: bool) -> str:
        keys = "a key in each row" if len(self.schema.facets) > 1 else "its key"
        return f"Press {keys}, unless it is chosen already. {submit_key(scripted)} submits."

    def lay_out(self, view: Element) -> None:
        add_sentence(view, "HyperText", "$html", inline="true", selectionEnabled="false")
        facets, first = self.schema.facets, control_name(self.schema.names[0])
        for index, facet in enumerate(facets):
            # "None" is among the first facet's radio buttons, so one key replaces a suggestion.
            # It hides the other rows, which are then not required.
            when = {"visibleWhen": "choice-unselected", "whenTagName": first}
            box = SubElement(view, "View", when, whenChoiceValue=NONE) if index else view
            row = add_types(box, "Choice", facet, self.schema, self.wording, choice="single-radio")
            if not index:
                add_none(row)
            key = _UNSURE_KEYS[index] if index < len(_UNSURE_KEYS) else NO_KEY
            unsure = UNKNOWN if len(facets) > 1 else UNSURE
            SubElement(row, "Choice", value="mixed or unsure", alias=unsure, hotkey=key)
            keep_selected(row)
            where = f' in the row "{shown_value(facet.name)}"' * (len(facets) > 1)
            row.set("required", "true")
            row.set("requiredMessage", f'Choose a type{where}, or "mixed or unsure".')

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
        # These two overrule the other facets, which may still hold the suggestion.
        chosen = [value for entry in entries for value in entry.values]
        if UNSURE in chosen:
            return None
        if NONE in chosen or not entries:
            return Annotation("type", outside=(highlight_of(question),), complete=False)
        known = (replace(e, values=[v for v in e.values if v != UNKNOWN]) for e in entries)
        if not (pairs := chosen_types(known)):
            return None
        spans = tuple(Span(*highlight_of(question), label) for label in labels_of(pairs))
        return Annotation("type", spans, complete=False)


class SentenceScreen(QuestionScreen):
    """Tick the types that occur in the sentence."""

    title = "tick the types"
    steps = ("Suggestions may be ticked already. If the sentence has no span, tick nothing.",)
    needs_types = True

    def headline(self) -> str:
        return "Tick the type of every span in this sentence."

    def hint(self, *, scripted: bool) -> str:
        if scripted:
            keys = "A key ticks its type, and 0 clears every tick."
        else:
            keys = "A key ticks its type, or unticks it if it is ticked already."
        return f"{keys} No tick means no span. {submit_key(scripted)} submits."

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
