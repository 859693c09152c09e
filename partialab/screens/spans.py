"""The screens on which the annotator marks spans with the mouse."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.screens import controls
from partialab.screens.instructions import PLAIN, Wording, submit_key
from partialab.screens.names import CHOICE, HIGHLIGHT, NONE, SPAN, TEXT, control_name, stored_value
from partialab.screens.overlaps import corrected, regions_of
from partialab.screens.results import Entry, Json, chosen_types, marked_spans, region_item
from partialab.screens.screen import QuestionScreen, at_highlight, highlight_of
from partialab.screens.slips import clash, missing_type, stray_span

_REPLACES = "A new span replaces any that it overlaps."


class FullScreen(QuestionScreen):
    """Mark every span and choose its type. The other screens here are variants of this one."""

    title = "label sentences"
    task = "Mark every span"
    how_with_one_label = "press 1, then drag over it"
    about_suggestions = "Suggestions may be marked already."
    about_no_span = "If the sentence has no span, submit with nothing marked."
    always_names_spans = False

    def __init__(self, schema: Schema, wording: Wording = PLAIN) -> None:
        # Without facets, the rest of this class asks for spans only.
        super().__init__(schema if self.asks_types else Schema(), wording)
        self.one_label = len(self.schema.pairs()) <= 1
        self.steps = (
            self.about_suggestions,
            f"{_REPLACES} Spans are widened to whole words, so a drag need not be exact.",
            self.about_no_span,
        )

    def headline(self) -> str:
        return f"{self.task}."

    def hint(self, *, scripted: bool) -> str:
        rows = len(self.schema.facets) > 1
        keys = "a key in each row" if rows else "its type's key"
        # The editor can ignore the first click after a drag.
        click = "click it (or press Tab)" if scripted else "click it until it is dark"
        if self.one_label:
            add = "drag over it" if scripted else self.how_with_one_label
            change = f"To remove one, {click} and press Backspace."
        else:
            either = f"drag over it and press {keys}, in either order"
            add = either if scripted else f"press {keys}, then drag over it"
            retype = "a type's key" if scripted else "a type's key and then Esc"
            change = f"To change one, {click} and press {retype}, or Backspace to remove it."
        check = " Regions, on the right, shows all its types." * (rows and not scripted)
        return f"To add a span, {add}. {change}{check} {_REPLACES} {submit_key(scripted)} submits."

    def lay_out(self, view: Element) -> None:
        controls.add_aside(self.add_sentence(view), "suggested")
        self.add_labels(view)

    def add_labels(self, view: Element) -> None:
        """Add the labels. If there is only one, it is selected, so the first span needs no key."""
        controls.add_labels(view, self.schema, self.wording)
        # Once there are types, the untyped label is hidden rather than removed, because the
        # server refuses a config that drops a control which answers have used.
        key = controls.NO_KEY if self.schema.facets else "1"
        controls.add_label(view, SPAN, key, controls.COLOURS[0], hidden=bool(self.schema.facets))
        if self.one_label:
            view.findall(".//Labels/Label")[0].set("selected", "true")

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
        return Annotation("full", marked_spans(corrected(entries)))

    def slip(self, entries: list[Entry], question: Question) -> str | None:
        regions = regions_of(entries)
        # A result that no editor made may lack a type on purpose.
        spans = self.read(entries, question).spans if any(r.origin for r in regions) else ()
        return missing_type(spans, question, self.schema) or clash(regions, question)


class ReviewScreen(FullScreen):
    """Correct a label that may be wrong. A note below the sentence says why it was chosen."""

    title = "review labels"
    task = "Make every span right"
    about_suggestions = "One of the existing labels is marked, and your answer replaces them all."

    def lay_out(self, view: Element) -> None:
        super().lay_out(view)
        controls.add_aside(view, "note")


class SegmentationScreen(FullScreen):
    """Mark every span, without types."""

    title = "mark spans"
    task = "Mark every span, without types"
    asks_types = False

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        spans = (Span(span.start, span.end) for span in marked_spans(corrected(entries)))
        return Annotation("segmentation", tuple(dict.fromkeys(spans)))


class FocusScreen(FullScreen):
    """Give the span that contains the underlined word, if there is one.

    A key cannot reach a span that is not selected, so the keys answer in rows of radio buttons,
    which overrule the types of the span. They also select hidden labels, for a drag.
    """

    title = "check one word"
    task = "Check the span at the underlined word"
    about_suggestions = "A span may be suggested, and is kept unless you change it."
    about_no_span = "If the underlined word is in no span, press 0. Ignore the other words."
    always_names_spans = True

    def hint(self, *, scripted: bool) -> str:
        key = "1 marks the word" if self.one_label else "A type's key marks or retypes it"
        drag = "drag" if scripted else f"press {'1' if self.one_label else 'that key'} and drag"
        return (
            f"{key}, and 0 says that it is in no span. If the span has other words, {drag} over "
            f"all of them. {submit_key(scripted)} accepts what is shown."
        )

    def add_labels(self, view: Element) -> None:
        controls.add_aside(view, "word")
        super().add_labels(hidden := SubElement(view, "View", style="display: none"))
        if not self.one_label:  # so that correcting a boundary needs no key
            hidden.findall(f".//Labels[@name='{SPAN}']/Label")[0].set("selected", "true")
        controls.add_label(hidden, HIGHLIGHT, controls.NO_KEY, controls.YELLOW, hidden=True)
        radio = {"choice": "single-radio", "showInline": "true", "toName": TEXT}
        rows = []
        for index, facet in enumerate(self.schema.facets):
            box = SubElement(view, "View", className=f"partialab-row-{index}")
            rows.append(
                controls.add_types(box, "Choice", facet, self.schema, self.wording, **radio)
            )
        # As with the untyped label, this row stays in the config once there are types.
        untyped = SubElement(hidden if rows else view, "Choices", radio, name=SPAN)
        SubElement(untyped, "Choice", value=SPAN, hotkey=controls.NO_KEY if rows else "1")
        controls.add_none(rows[0] if rows else untyped)
        for row in (*rows, untyped):
            row.set("name", CHOICE + row.attrib["name"])
            controls.keep_selected(row)

    def data(self, question: Question) -> Json:
        return {"word": f"The word is «{question.text[slice(*highlight_of(question))]}»."}

    def has_prediction(self, question: Question) -> bool:
        return True  # the highlight is part of the prediction

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        # A locked region is the only way to highlight a word in text that can also be marked.
        word = Span(*highlight_of(question))
        locked = region_item(HIGHLIGHT, word, HIGHLIGHT, HIGHLIGHT, question.text)
        spans = super().result(at_highlight(annotation, question), question)
        return [{**locked, "readonly": True}, *spans]

    def read(self, entries: list[Entry], question: Question) -> Annotation:
        word, rows = highlight_of(question), [e for e in entries if e.control.startswith(CHOICE)]
        regions = [entry for entry in entries if entry not in rows]
        spans = marked_spans(corrected(regions))
        here = [*at_highlight(Annotation("spans", spans), question).spans]
        others = [span for span in spans if span not in here]
        chosen = [replace(row, control=row.control.removeprefix(CHOICE)) for row in rows]
        if any(NONE in row.values for row in chosen):
            here = []
        elif any(row.values for row in chosen):
            types = dict(chosen_types(row for row in chosen if row.control != SPAN))
            # With a span drawn elsewhere, the key was pressed for that one.
            here = here or ([] if others else [Span(*word)])
            here = [replace(s, label=tuple(sorted((dict(s.label) | types).items()))) for s in here]
        kept = sorted(dict.fromkeys([*here, *others]), key=lambda span: (span.start, span.end))
        return Annotation("spans", tuple(kept), outside=() if here else (word,))

    def slip(self, entries: list[Entry], question: Question) -> str | None:
        return stray_span(regions_of(entries), question) or super().slip(entries, question)
