"""The screen that shows a word or phrase in several contexts, and asks about all of them."""

from collections.abc import Iterable
from dataclasses import replace
from html import escape
from xml.etree.ElementTree import Element, SubElement

from partialab.labels.annotation import Annotation
from partialab.labels.questions import Question
from partialab.labels.terms import Occurrence, answer_at
from partialab.screens.controls import NO_KEY, add_types, keep_selected
from partialab.screens.instructions import submit_key
from partialab.screens.names import NONE, TEXT, UNKNOWN, UNSURE, control_name, stored_value
from partialab.screens.results import (
    Entry,
    Json,
    ResultError,
    choices_item,
    chosen_types,
    labels_of,
)
from partialab.screens.screen import QuestionScreen, at_highlight, highlight_of

_UNTYPED = "verdict"
"""The row of a project that has no types."""


class TermScreen(QuestionScreen):
    """Say that the highlighted words are always in a span, or never, or that it depends.

    It shows no suggestion, since one that is accepted by reflex would be wrong many times over.
    """

    title = "always or never"
    steps = (
        "Your answer is applied wherever these words occur, except where someone labels them "
        "directly. They need only be part of a span, not all of it.",
        "Choose a type only if it would hold in other sentences too. A sentiment seldom does.",
        'Choose "it depends" if they are in a span in only some contexts, or you cannot tell.',
    )

    def headline(self) -> str:
        if self.schema.facets:
            return "Which type does the highlighted text always have?"
        return "Is the highlighted text always in a span?"

    def hint(self, *, scripted: bool) -> str:
        keys = "Press one key."
        if len(self.schema.facets) > 1:
            keys = "Press a key in the first row, and in each other row whose type never varies."
        return f"{keys} Your answer counts for other sentences too. {submit_key(scripted)} submits."

    def lay_out(self, view: Element) -> None:
        box = SubElement(view, "View", className="partialab-sentence")
        options = {"inline": "true", "selectionEnabled": "false"}
        SubElement(box, "HyperText", options, name=TEXT, value="$html")
        facets, single = self.schema.facets, {"choice": "single-radio"}
        rows = [add_types(view, "Choice", f, self.schema, self.wording, **single) for f in facets]
        # The server refuses a config that lacks a control which answers have used.
        place = SubElement(view, "View", style="display: none") if facets else view
        untyped = SubElement(
            place, "Choices", single, name=_UNTYPED, toName=TEXT, showInline="true"
        )
        if rows:
            _add_verdicts(rows[0], "always in a span, type varies", ("shift+x", "0", "x"))
        _add_verdicts(untyped, "always in a span", [NO_KEY] * 3 if rows else "10x")
        first = rows[0] if rows else untyped
        first.set("required", "true")
        first.set("requiredMessage", 'Choose an answer, or "it depends".')
        keep_selected(first)  # in the other rows, a second press takes a choice back

    def data(self, question: Question) -> Json:
        highlight_of(question)
        # Nobody is paid to read the neighbouring sentences, so the task does not hold them.
        return {"html": contexts_html(question.shown), "about": "", "before": "", "after": ""}

    def has_prediction(self, question: Question) -> bool:
        return False

    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        if not (spans := at_highlight(annotation, question).spans):
            return [choices_item(self._first_row, [NONE])]
        chosen = {control_name(facet): stored_value(name) for facet, name in spans[0].label}
        rows = {self._first_row: UNKNOWN} | chosen
        return [choices_item(control, [value]) for control, value in rows.items()]

    def unsure_result(self) -> list[Json]:
        return [choices_item(self._first_row, [UNSURE])]

    def read(self, entries: list[Entry], question: Question) -> Annotation | None:
        # An answer that was edited after the project got types still holds its hidden choice.
        entries = [e for e in entries if e.values and e.control != _UNTYPED] or entries
        chosen = [value for entry in entries for value in entry.values]
        if UNSURE in chosen or not chosen:  # no rule is ever made by default
            return None
        if NONE in chosen:
            return answer_at(highlight_of(question), None)
        known = (replace(e, values=[v for v in e.values if v != UNKNOWN]) for e in entries)
        label, *others = labels_of(chosen_types(entry for entry in known if entry.values))
        if others:
            raise ResultError("it gives the term several types of one facet")
        return answer_at(highlight_of(question), label)

    @property
    def _first_row(self) -> str:
        return control_name(self.schema.names[0]) if self.schema.facets else _UNTYPED


def _add_verdicts(row: Element, in_span: str, keys: Iterable[str]) -> None:
    verdicts = {UNKNOWN: in_span, NONE: "never in a span", UNSURE: "it depends"}
    for (stored, shown), key in zip(verdicts.items(), keys, strict=True):
        SubElement(row, "Choice", value=shown, alias=stored, hotkey=key)


def contexts_html(shown: Iterable[Occurrence]) -> str:
    """A paragraph for each occurrence, with its window of tokens around the highlight."""
    lines = []
    for each in shown:
        text, tokens = each.sentence.text, each.sentence.tokens
        (first, last), (start, end) = each.window, each.highlight
        before = "… " * (first > 0) + escape(text[tokens[first][0] : start])
        after = escape(text[end : tokens[last - 1][1]]) + " …" * (last < len(tokens))
        lines.append(f'<p dir="auto">{before}<mark>{escape(text[start:end])}</mark>{after}</p>')
    return "".join(lines)
