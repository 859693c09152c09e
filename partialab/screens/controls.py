"""The building blocks of a label config, which is the XML that lays out a screen."""

from xml.etree.ElementTree import Element, SubElement

from partialab.labels.schema import Facet, Schema
from partialab.screens.instructions import Wording, hotkeys
from partialab.screens.names import HIGHLIGHT, TEXT, control_name, shown_value, stored_value

YELLOW = "#ffe14d"
"""The colour of the highlight, which no type may have."""

COLOURS = (
    *("#1f77b4", "#e8590c", "#7048e8", "#0c8599", "#c2255c", "#5c940d"),
    *("#8c564b", "#364fc7", "#ae3ec9", "#087f5b", "#a61e4d", "#495057"),
)
_SENTIMENT_COLOURS = {"positive": "#2f9e44", "negative": "#e03131", "neutral": "#748094"}

# The editor turns each region's id into a CSS class. Clicks pass through the highlight, because
# no key works while a locked region is selected.
_WORD = f".partialab-sentence .htx-highlight[class*=htx-highlight-{HIGHLIGHT}-]"
STYLE = f"""
.partialab-sentence {{ margin: 12px 0; }}
.partialab-sentence .lsf-htx-richtext {{ font-size: 20px; line-height: 2; }}
.partialab-sentence p {{ margin: 0; font: inherit; white-space: pre-wrap; }}
.partialab-sentence mark, {_WORD} {{
  background: {YELLOW} !important; color: #000 !important; font-weight: 700;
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


def add_sentence(view: Element, tag: str = "Text", value: str = "$text", **options: str) -> Element:
    """Add the sentence, between its grey lines of context. Returns the box that holds them."""
    box = SubElement(view, "View", className="partialab-sentence")
    add_aside(box, "about")
    add_aside(box, "before")
    SubElement(box, tag, {"name": TEXT, "value": value, **options})
    add_aside(box, "after")
    return box


def add_aside(box: Element, field: str) -> None:
    """Add a grey line that shows a field of the task's data."""
    # A header is plain text that cannot be marked, and is blank if a task lacks the field.
    aside = SubElement(box, "View", className=f"partialab-aside partialab-{field}")
    SubElement(aside, "Header", value=f"${field}", size="5")


def add_types(
    view: Element, tag: str, facet: Facet, schema: Schema, wording: Wording, **options: str
) -> Element:
    """Add a row with one ``Label`` or ``Choice`` tag for each type of a facet, and return it."""
    if len(schema.facets) > 1:
        style = "margin: 4px 0 -12px; font-size: 13px; opacity: 0.7"
        SubElement(view, "Header", value=shown_value(facet.name), size="5", style=style)
    attributes = {"name": control_name(facet.name), "toName": TEXT, "showInline": "true"}
    control, keys = SubElement(view, f"{tag}s", attributes | options), hotkeys(schema, facet)
    for name in facet.types:
        shown, stored = shown_value(wording.name((facet.name, name))), stored_value(name)
        option = SubElement(control, tag, value=shown)
        if stored != shown:
            option.set("alias", stored)
        if description := wording.description((facet.name, name)):
            option.set("hint", shown_value(description))
        if name in keys:
            option.set("hotkey", keys[name])
    return control


def add_labels(view: Element, schema: Schema, wording: Wording) -> None:
    """Add a row of labels for each facet. Adding a type later changes no other type's colour."""
    # With a `Labels` tag for each facet, rather than choices per region, one drag sets them all.
    for row, facet in enumerate(schema.facets):
        labels = add_types(view, "Label", facet, schema, wording)
        for position, (name, label) in enumerate(zip(facet.types, labels, strict=True)):
            default = COLOURS[(position + 5 * row) % len(COLOURS)]
            label.set("background", _SENTIMENT_COLOURS.get(name.lower(), default))


def add_label(view: Element, name: str, key: str, colour: str, *, hidden: bool = False) -> None:
    """Add a control with a single label. Even a hidden one needs a key, or it takes a free one."""
    parent = SubElement(view, "View", style="display: none") if hidden else view
    labels = SubElement(parent, "Labels", name=name, toName=TEXT)
    SubElement(labels, "Label", value=name, hotkey=key, background=colour)
