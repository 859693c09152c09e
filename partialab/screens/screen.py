"""What a kind of question must define for Label Studio, and the functions that look it up."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Stretch
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.plugins import Registry
from partialab.screens.controls import add_aside
from partialab.screens.instructions import PLAIN, Wording, instructions
from partialab.screens.names import KEY, MODEL_VERSION, QUESTION, shown_value
from partialab.screens.overlaps import overlap
from partialab.screens.results import Entry, Json, RawAnswer, ResultError, entries_of, snapped
from partialab.screens.style import style_sheet

_TITLE_LENGTH = 50  # the server's limit
_LONGEST_ENDING = 40
ASIDES = ("about", "before", "after", "note", "suggested", "left", "word")
_LAST_STEP = (
    "Grey text is only there to help you read. "
    "Ctrl+Enter (Cmd+Enter on a Mac) submits. Skip gives no answer at all."
)


class QuestionScreen(ABC):
    """Everything that Label Studio needs for one kind of question.

    Register a subclass under the kind's name in the entry point group ``partialab.screens``.
    """

    title: str
    """A few words that follow the kind's name in the title of its Label Studio project."""

    steps: tuple[str, ...] = ()
    """The lines of the instructions that explain how to answer."""

    asks_types = True
    """Whether the annotator chooses types, so that the instructions list their keys."""

    needs_types = False
    """Whether the screen is useless in a project that has no types."""

    def __init__(self, schema: Schema, wording: Wording = PLAIN) -> None:
        self.schema, self.wording = schema, wording

    @abstractmethod
    def headline(self) -> str:
        """The line at the top of the screen."""

    def hint(self, *, scripted: bool) -> str:
        """The line below the headline: how to answer, with or without editor.js."""
        return ""

    @abstractmethod
    def lay_out(self, view: Element) -> None:
        """Add the sentence and the controls to the label config, below the headline."""

    @abstractmethod
    def result(self, annotation: Annotation, question: Question) -> list[Json]:
        """What an annotator who agrees with ``annotation`` submits. Suggestions use this too."""

    @abstractmethod
    def read(self, entries: list[Entry], question: Question) -> Annotation | None:
        """The label that a result gives, or None for "unsure". May raise ``ResultError``."""

    def slip(self, entries: list[Entry], question: Question) -> str | None:
        """Why a readable result may not be what the annotator meant, as a lower-case clause."""
        return None

    def unsure_result(self) -> list[Json] | None:
        """What an annotator who is unsure submits, if the screen has such an answer."""
        return None

    def data(self, question: Question) -> Json:
        """Any fields that the label config needs in the task's data, besides the text."""
        return {}

    def has_prediction(self, question: Question) -> bool:
        """Whether the task comes with a result already filled in."""
        return question.suggestion is not None


SCREENS: Registry[type[QuestionScreen]] = Registry("screen")


@dataclass(frozen=True)
class Screen:
    """A Label Studio project's title, its label config, and its instructions as HTML."""

    title: str
    config: str
    instructions: str


@dataclass(frozen=True)
class Answer:
    """A parsed answer. ``reason`` says why it was rejected, or why its label may be a slip."""

    outcome: Literal["label", "unsure", "skip", "rejected"]
    annotation: Annotation | None = None
    reason: str | None = None


def screen_of(kind: str, schema: Schema, wording: Wording = PLAIN) -> Screen:
    """Everything that a Label Studio project shows for one kind of question, or for ``review``."""
    screen = SCREENS.named(kind)(schema, wording)
    if screen.needs_types and not schema.facets:
        raise UsageError(f"{kind} questions need types, but this project has none.")
    view = new_view(schema, wording)
    view.append(screen_view(kind, screen))
    title, steps = f"{kind} ({screen.title})", [screen.headline(), *screen.steps]
    return finished_screen(view, title, steps, schema, wording, keyed=screen.asks_types)


def new_view(schema: Schema, wording: Wording) -> Element:
    """The root of a label config, with its style sheet."""
    view, names = Element("View"), (shown_value(wording.name(pair)) for pair in schema.pairs())
    SubElement(view, "Style").text = style_sheet(names)
    return view


def screen_view(kind: str, screen: QuestionScreen) -> Element:
    """One kind's part of a label config: its name, headline and hint, then its own layout."""
    view = Element("View", className=f"partialab-screen partialab-screen-{kind}")
    top = SubElement(view, "View", className="partialab-top")
    badge = SubElement(top, "View", className=f"partialab-kind partialab-kind-{kind}")
    SubElement(badge, "Header", value=kind, size="5")
    SubElement(top, "Header", value=screen.headline(), size="5")
    add_aside(top, "left")
    for name, scripted in (("plain", False), ("quick", True)):
        if hint := screen.hint(scripted=scripted):
            line = SubElement(view, "View", className=f"partialab-hint partialab-{name}")
            SubElement(line, "Header", value=hint, size="5")
    screen.lay_out(view)
    return view


def finished_screen(
    view: Element, title: str, steps: list[str], schema: Schema, wording: Wording, *, keyed: bool
) -> Screen:
    """A label config with its project's title, which ends in ``title``, and its instructions."""
    indent(view)
    return Screen(
        _title(wording.title, f": {title}"[:_LONGEST_ENDING]),
        tostring(view, encoding="unicode"),
        instructions(schema, wording, [*steps, _LAST_STEP], keyed=keyed),
    )


def _title(name: str, ending: str) -> str:
    room = _TITLE_LENGTH - len(ending)
    name = " ".join(name.split()) or "partialab"
    return (name if len(name) <= room else name[: room - 1] + "…") + ending


def task_of(
    key: str, question: Question, schema: Schema, asides: Mapping[str, str] | None = None
) -> Json:
    """The task that asks ``question``.

    ``asides`` are the grey lines around the sentence: ``about`` shows its meta, ``before`` and
    ``after`` its neighbours, ``note`` a message for a reviewer, ``suggested`` every facet of the
    suggestion, ``left`` how many questions remain, and ``word`` a focus question's word.
    """
    screen = SCREENS.named(question.kind)(schema)
    highlight = [*map(int, question.highlight or ())]
    asked = {"kind": question.kind, "highlight": highlight, "facets": [*schema.names]}
    blank = dict.fromkeys(ASIDES, "")
    data = {"text": question.text, **blank, **(asides or {}), KEY: key, QUESTION: asked}
    task: Json = {"data": data | screen.data(question)}
    if screen.has_prediction(question):
        result = screen.result(Annotation("full", question.suggestion or ()), question)
        task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
    return task


def has_prediction(question: Question) -> bool:
    """Whether the task of ``question`` carries a prediction, which its project must show."""
    return SCREENS.named(question.kind)(Schema()).has_prediction(question)


def result_of(annotation: Annotation | None, question: Question, schema: Schema) -> list[Json]:
    """What a person who gives this answer submits. None stands for "mixed or unsure".

    The annotation may say more than was asked, as gold labels do. The rest is left out.
    """
    screen = SCREENS.named(question.kind)(schema)
    result = screen.unsure_result() if annotation is None else screen.result(annotation, question)
    if result is None:
        raise UsageError(f'A {question.kind} question has no "mixed or unsure" answer; skip it.')
    return result


def read_answer(
    raw: RawAnswer, question: Question, schema: Schema, facets: Collection[str] | None = None
) -> Answer:
    """Read an answer to ``question``. It may have been given when ``schema`` had fewer types.

    If it had fewer facets, name them: a span that lacks one of the others is no slip.
    """
    if raw.skipped:  # its result can still hold the suggestion
        return Answer("skip")
    try:
        entries = snapped(entries_of(raw.result), question.sentence)
        screen = SCREENS.named(question.kind)
        annotation = screen(schema).read(entries, question)
    except ResultError as error:
        return Answer("rejected", reason=str(error))
    if annotation is None:
        return Answer("unsure")
    for facet, name in annotation.pairs():
        if (facet, name) not in schema.pairs():
            return Answer("rejected", reason=f"{name!r} is not a type of {facet!r}")
    label = replace(annotation, annotator=raw.annotator, seconds=raw.seconds)
    asked = Schema().extended(p for p in schema.pairs() if facets is None or p[0] in facets)
    return Answer("label", label, screen(asked).slip(entries, question))


def highlight_of(question: Question) -> Stretch:
    """The offsets of the text that a question is about, for kinds that need them."""
    if question.highlight is None:
        raise UsageError(f"A {question.kind} question needs a highlight.")
    return question.highlight


def at_highlight(annotation: Annotation, question: Question) -> Annotation:
    """The annotation with only the spans that overlap the question's highlight."""
    word = highlight_of(question)
    spans = (span for span in annotation.spans if overlap((span.start, span.end), word))
    return replace(annotation, spans=tuple(spans))
