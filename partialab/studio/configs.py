"""The screen of each kind of question: its label config, title and instructions."""

from __future__ import annotations

from html import escape
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partialab.errors import UsageError
from partialab.labels.questions import QuestionKind
from partialab.labels.schema import Facet, Schema
from partialab.studio.names import (
    HIGHLIGHT,
    NONE,
    SPAN,
    TEXT,
    UNSURE,
    control_name,
    shown_value,
    stored_value,
)

_TITLE_LENGTH = 50  # the server's limit
_TITLES: dict[QuestionKind, str] = {
    "full": "label sentences",
    "segmentation": "mark spans",
    "type": "choose a type",
    "focus": "check one word",
    "sentence": "tick the types",
}

# Rows of the keyboard, dealt out to the facets. The editor keeps `u` for itself.
_KEY_ROWS = ("123456789", "qwertyiop", "asdfghjkl", "zcvbnm")
_NONE_KEY = "0"
_UNSURE_KEY = "x"
# A hidden label without a key of its own would be given a free one.
_HIDDEN_KEYS = {SPAN: "ctrl+alt+shift+f9", HIGHLIGHT: "ctrl+alt+shift+f10"}

# No yellow: that is the highlight's.
_COLOURS = (
    *("#1f77b4", "#e8590c", "#7048e8", "#0c8599", "#c2255c", "#5c940d"),
    *("#8c564b", "#364fc7", "#ae3ec9", "#087f5b", "#a61e4d", "#495057"),
)
_CUSTOMARY_COLOURS = {"positive": "#2f9e44", "negative": "#e03131", "neutral": "#748094"}
_YELLOW = "#ffe14d"

# The editor makes a class of each region's id. Clicks pass through the highlight, because no key
# works while a locked region is selected.
_WORD = f".partialab-sentence .htx-highlight[class*=htx-highlight-{HIGHLIGHT}-]"
_STYLE = f"""
.partialab-sentence {{ margin: 12px 0; }}
.partialab-sentence .lsf-htx-richtext {{ font-size: 20px; line-height: 2; }}
.partialab-sentence p {{ margin: 0; font: inherit; white-space: pre-wrap; }}
.partialab-sentence mark, {_WORD} {{
  background: {_YELLOW} !important; color: #000 !important; font-weight: 700;
  padding: 3px; margin: 0 2px; border-radius: 4px; box-shadow: 0 0 0 2px #000; }}
{_WORD} {{ pointer-events: none; }}
{_WORD}::after {{ display: none; }}
{_WORD} .htx-highlight {{ pointer-events: auto; }}
"""


def project_title(name: str, kind: QuestionKind) -> str:
    """The title of the Label Studio project that asks one kind of question for project ``name``."""
    ending = f": {_TITLES[kind]}"
    room = _TITLE_LENGTH - len(ending)
    name = " ".join(name.split()) or "partialab"
    return (name if len(name) <= room else name[: room - 1] + "…") + ending


def instruction(kind: QuestionKind, schema: Schema) -> str:
    """The one line at the top of the screen."""
    several = len(schema.facets) > 1
    if kind == "type":
        return f"Which type is the highlighted text?{' Choose one in each row.' if several else ''}"
    if kind == "sentence":
        return "Tick the type of every span in this sentence. If it has no span, tick nothing."
    if kind == "segmentation" or not schema.facets:
        key = "1"
    else:
        key = "a key in each row" if several else "its type's key"
    if kind == "focus":
        line = f"Mark the yellow word's span, if any: press {key}, then drag."
    else:
        line = f"Mark every span: press {key}, then drag over it."
    # In the sentence, the editor names only one facet of each span.
    return f"{line} Check types under Regions." if several and kind != "segmentation" else line


def project_instructions(kind: QuestionKind, schema: Schema) -> str:
    """The longer help behind the editor's instructions button, as HTML."""
    lines = [instruction(kind, schema)]
    if kind == "type":
        lines += [
            f"Press {_NONE_KEY} if the text is not part of any span, and {_UNSURE_KEY} if its "
            "words differ in type or you cannot tell.",
            "A suggestion may be chosen already. Pressing its key again clears it.",
        ]
    elif kind == "sentence":
        lines += ["Suggestions may be ticked already. A key ticks or unticks its type."]
    else:
        lines += [
            "Suggestions may be marked already. Click a span and press Backspace to remove it"
            + (", or a type's key to change it." if _is_typed(kind, schema) else "."),
            "Spans are widened to whole words, so a drag need not be exact.",
            'To press a key only once for many spans, turn on "Keep label selected after '
            "creating a region\" in the editor's settings.",
            "If the yellow word is in no span, submit with nothing marked. Ignore other spans."
            if kind == "focus"
            else "If the sentence has no span, submit with nothing marked.",
        ]
    lines += ["Ctrl+Enter (Cmd+Enter on a Mac) submits. Skip gives no answer at all."]
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def label_config(kind: QuestionKind, schema: Schema) -> str:
    """The XML of the screen. Adding types leaves the keys and colours of the others as they are."""
    if kind in ("type", "sentence") and not schema.facets:
        raise UsageError(f"{kind} questions need types, and this project has none")
    view = Element("View")
    SubElement(view, "Style").text = _STYLE
    SubElement(view, "Header", value=instruction(kind, schema), size="5")
    if kind in ("type", "sentence"):
        _add_sentence(view, kind, schema)
        for index in range(len(schema.facets)):
            _add_choices(view, kind, schema, index)
    else:
        _add_labels(view, kind, schema)
        _add_sentence(view, kind, schema)
    indent(view)
    return tostring(view, encoding="unicode")


def hotkeys(schema: Schema, index: int) -> dict[str, str]:
    """The key of each type of the facet at ``index``. Types past the last key are left out."""
    plain = "".join(_KEY_ROWS[index :: len(schema.facets)])
    keys = [*plain, *(f"shift+{key}" for key in plain)]
    return dict(zip(schema.facets[index].types, keys, strict=False))


def _is_typed(kind: QuestionKind, schema: Schema) -> bool:
    return kind != "segmentation" and bool(schema.facets)


def _add_sentence(view: Element, kind: QuestionKind, schema: Schema) -> None:
    box = SubElement(view, "View", className="partialab-sentence")
    if kind == "type":
        SubElement(
            box, "HyperText", name=TEXT, value="$html", inline="true", selectionEnabled="false"
        )
        return
    # No `granularity`: the browser's words would keep "Ann" in "Ann's" from being marked.
    text = SubElement(box, "Text", name=TEXT, value="$text")
    if kind == "focus" or _is_typed(kind, schema):
        text.set("showLabels", "true")


def _add_labels(view: Element, kind: QuestionKind, schema: Schema) -> None:
    typed = _is_typed(kind, schema)
    if typed:
        # A `Labels` per facet, and not choices per region, lets one drag take every facet.
        for index, facet in enumerate(schema.facets):
            labels = _add_control(view, "Labels", facet, schema)
            keys = hotkeys(schema, index)
            for position, name in enumerate(facet.types):
                usual = _COLOURS[(position + 5 * index) % len(_COLOURS)]
                label = _add_option(labels, "Label", name, keys.get(name))
                label.set("background", _CUSTOMARY_COLOURS.get(name.lower(), usual))
        # The server refuses a config that drops a control used before the project had types.
        _add_hidden_label(view, SPAN, _COLOURS[0])
    else:
        labels = SubElement(view, "Labels", name=SPAN, toName=TEXT)
        SubElement(labels, "Label", value=SPAN, hotkey="1", background=_COLOURS[0])
    if kind == "focus":
        _add_hidden_label(view, HIGHLIGHT, _YELLOW)


def _add_hidden_label(view: Element, name: str, colour: str) -> None:
    hidden = SubElement(view, "View", style="display: none")
    labels = SubElement(hidden, "Labels", name=name, toName=TEXT)
    SubElement(labels, "Label", value=name, hotkey=_HIDDEN_KEYS[name], background=colour)


def _add_choices(view: Element, kind: QuestionKind, schema: Schema, index: int) -> None:
    facet = schema.facets[index]
    choices = _add_control(view, "Choices", facet, schema)
    choices.set("choice", "single-radio" if kind == "type" else "multiple")
    keys = hotkeys(schema, index)
    for name in facet.types:
        _add_option(choices, "Choice", name, keys.get(name))
    if kind == "type" and index == 0:
        # Among the first facet's radio buttons, one key replaces whatever was suggested.
        SubElement(choices, "Choice", value="none (not in a span)", alias=NONE, hotkey=_NONE_KEY)
        SubElement(choices, "Choice", value="mixed or unsure", alias=UNSURE, hotkey=_UNSURE_KEY)
        choices.set("required", "true")
        choices.set("requiredMessage", "Choose an answer. Pressing a chosen key again clears it.")


def _add_control(view: Element, tag: str, facet: Facet, schema: Schema) -> Element:
    if len(schema.facets) > 1:
        style = "margin: 4px 0 -12px; font-size: 13px; opacity: 0.7"
        SubElement(view, "Header", value=shown_value(facet.name), size="5", style=style)
    return SubElement(view, tag, name=control_name(facet.name), toName=TEXT, showInline="true")


def _add_option(control: Element, tag: str, name: str, key: str | None) -> Element:
    option = SubElement(control, tag, value=shown_value(name))
    if stored_value(name) != name:
        option.set("alias", stored_value(name))
    if key is not None:
        option.set("hotkey", key)
    return option
