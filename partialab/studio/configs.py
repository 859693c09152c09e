"""The screen of each kind of question, as a label config."""

from __future__ import annotations

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partialab.errors import UsageError
from partialab.labels.questions import QueueKind
from partialab.labels.schema import Facet, Schema
from partialab.studio.instructions import (
    PLAIN,
    Wording,
    headline,
    instructions,
    project_title,
)
from partialab.studio.keys import NONE_KEY, UNSURE_KEY, hotkeys, is_armed, is_typed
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
.lsf-richtext__line, .partialab-aside * {{ display: block; unicode-bidi: plaintext; }}
.lsf-richtext__line + br {{ display: none; }}
.partialab-aside * {{ margin: 0 8px !important; font-size: 16px; font-weight: 400;
  opacity: 0.55; white-space: pre-wrap; user-select: none; }}
.partialab-about * {{ font-size: 13px; margin-bottom: 4px !important; }}
.partialab-note * {{ font-size: 14px; opacity: 1; margin-top: 12px !important; }}
"""


@dataclass(frozen=True)
class Screen:
    """A Label Studio project's title, its label config and its instructions as HTML."""

    title: str
    config: str
    instructions: str


def screen_of(kind: QueueKind, schema: Schema, wording: Wording = PLAIN) -> Screen:
    """All that a Label Studio project shows for one kind of question."""
    return Screen(
        project_title(wording.title, kind),
        label_config(kind, schema, wording),
        instructions(kind, schema, wording),
    )


def label_config(kind: QueueKind, schema: Schema, wording: Wording = PLAIN) -> str:
    """The XML of the screen. Adding types leaves the keys and colours of the others as they are."""
    if kind in ("type", "sentence") and not schema.facets:
        raise UsageError(f"{kind} questions need types, and this project has none")
    view = Element("View")
    SubElement(view, "Style").text = _STYLE
    SubElement(view, "Header", value=headline(kind, schema), size="5")
    if kind in ("type", "sentence"):
        _add_sentence(view, kind, schema)
        for index in range(len(schema.facets)):
            _add_choices(view, kind, schema, index, wording)
    else:
        _add_labels(view, kind, schema, wording)
        _add_sentence(view, kind, schema)
    indent(view)
    return tostring(view, encoding="unicode")


def _add_sentence(view: Element, kind: QueueKind, schema: Schema) -> None:
    box = SubElement(view, "View", className="partialab-sentence")
    _add_aside(box, "about")
    _add_aside(box, "before")
    if kind == "type":
        SubElement(
            box, "HyperText", name=TEXT, value="$html", inline="true", selectionEnabled="false"
        )
    else:
        # No `granularity`: the browser's words would keep "Ann" in "Ann's" from being marked.
        text = SubElement(box, "Text", name=TEXT, value="$text")
        if kind == "focus" or is_typed(kind, schema):
            text.set("showLabels", "true")
    _add_aside(box, "after")
    if kind == "review":
        _add_aside(box, "note")


def _add_aside(box: Element, field: str) -> None:
    # A header is plain text that cannot be marked, and is blank if a task lacks the field.
    aside = SubElement(box, "View", className=f"partialab-aside partialab-{field}")
    SubElement(aside, "Header", value=f"${field}", size="5")


def _add_labels(view: Element, kind: QueueKind, schema: Schema, wording: Wording) -> None:
    if is_typed(kind, schema):
        # A `Labels` per facet, and not choices per region, lets one drag take every facet.
        for index, facet in enumerate(schema.facets):
            labels = _add_control(view, "Labels", facet, schema)
            keys = hotkeys(schema, index)
            for position, name in enumerate(facet.types):
                usual = _COLOURS[(position + 5 * index) % len(_COLOURS)]
                label = _add_option(labels, "Label", (facet.name, name), keys.get(name), wording)
                label.set("background", _CUSTOMARY_COLOURS.get(name.lower(), usual))
        # The server refuses a config that drops a control used before the project had types.
        _add_hidden_label(view, SPAN, _COLOURS[0])
    else:
        labels = SubElement(view, "Labels", name=SPAN, toName=TEXT)
        label = SubElement(labels, "Label", value=SPAN, hotkey="1", background=_COLOURS[0])
    if is_armed(kind, schema):
        label.set("selected", "true")
    if kind == "focus":
        _add_hidden_label(view, HIGHLIGHT, _YELLOW)


def _add_hidden_label(view: Element, name: str, colour: str) -> None:
    hidden = SubElement(view, "View", style="display: none")
    labels = SubElement(hidden, "Labels", name=name, toName=TEXT)
    SubElement(labels, "Label", value=name, hotkey=_HIDDEN_KEYS[name], background=colour)


def _add_choices(
    view: Element, kind: QueueKind, schema: Schema, index: int, wording: Wording
) -> None:
    facet = schema.facets[index]
    choices = _add_control(view, "Choices", facet, schema)
    choices.set("choice", "single-radio" if kind == "type" else "multiple")
    keys = hotkeys(schema, index)
    for name in facet.types:
        _add_option(choices, "Choice", (facet.name, name), keys.get(name), wording)
    if kind == "type" and index == 0:
        # Among the first facet's radio buttons, one key replaces whatever was suggested.
        SubElement(choices, "Choice", value="none (not in a span)", alias=NONE, hotkey=NONE_KEY)
        SubElement(choices, "Choice", value="mixed or unsure", alias=UNSURE, hotkey=UNSURE_KEY)
        choices.set("required", "true")
        choices.set("requiredMessage", "Choose an answer. Pressing a chosen key again clears it.")


def _add_control(view: Element, tag: str, facet: Facet, schema: Schema) -> Element:
    if len(schema.facets) > 1:
        style = "margin: 4px 0 -12px; font-size: 13px; opacity: 0.7"
        SubElement(view, "Header", value=shown_value(facet.name), size="5", style=style)
    return SubElement(view, tag, name=control_name(facet.name), toName=TEXT, showInline="true")


def _add_option(
    control: Element, tag: str, pair: tuple[str, str], key: str | None, wording: Wording
) -> Element:
    shown, stored = shown_value(wording.name(pair)), stored_value(pair[1])
    option = SubElement(control, tag, value=shown)
    if stored != shown:
        option.set("alias", stored)
    if description := wording.description(pair):
        option.set("hint", shown_value(description))
    if key is not None:
        option.set("hotkey", key)
    return option
