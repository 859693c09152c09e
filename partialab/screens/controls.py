"""The building blocks of a label config, which is the XML that lays out a screen."""

from xml.etree.ElementTree import Element, SubElement

from partialab.labels.schema import Facet, Schema
from partialab.screens.instructions import Wording, hotkeys
from partialab.screens.names import CLEARED, NONE, TEXT, control_name, shown_value, stored_value
from partialab.screens.style import YELLOW as YELLOW

NO_KEY = "ctrl+alt+shift+f9"
"""For a hidden option, which would otherwise be given a free key."""

COLOURS = (
    *("#1f77b4", "#e8590c", "#7048e8", "#0c8599", "#c2255c", "#5c940d"),
    *("#8c564b", "#364fc7", "#ae3ec9", "#087f5b", "#a61e4d", "#495057"),
)
_SENTIMENT_COLOURS = {"positive": "#2f9e44", "negative": "#e03131", "neutral": "#748094"}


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
    # The server refuses a config that lacks an option which answers have used.
    for (owner, name), into in wording.retired.items():
        if owner == facet.name:
            shown = shown_value(f"{name} (now {into})" if into else f"{name} (removed)")
            box = SubElement(control, "View", style="display: none")
            SubElement(box, tag, value=shown, alias=stored_value(name), hotkey=NO_KEY)
    return control


def add_none(row: Element) -> None:
    """Add the choice that says that the highlight is in no span."""
    box = SubElement(row, "View", className="partialab-none")
    SubElement(box, "Choice", value="none (not in a span)", alias=NONE, hotkey="0")


def keep_selected(row: Element) -> None:
    """Stop a key from clearing its own option in a finished row of labels or radio buttons.

    The editor toggles every option that has the key, in order. So each key first selects a hidden
    option, which clears the rest, and then its own.
    """
    tag = row.tag.removesuffix("s")
    keys = ",".join(key for option in row.iter(tag) if (key := option.get("hotkey")))
    row.insert(0, box := Element("View", style="display: none"))
    # No stored value holds the invisible joiner, so the editor cannot mistake this for a type.
    SubElement(box, tag, value="?\u2060", alias=CLEARED, hotkey=keys or NO_KEY)


def add_labels(view: Element, schema: Schema, wording: Wording) -> None:
    """Add a row of labels for each facet. Adding a type later changes no other type's colour."""
    # With a `Labels` tag for each facet, rather than choices per region, one drag sets them all.
    for row, facet in enumerate(schema.facets):
        labels = add_types(view, "Label", facet, schema, wording)
        shown = zip(facet.types, labels.findall("Label"), strict=True)
        for position, (name, label) in enumerate(shown):
            default = COLOURS[(position + 5 * row) % len(COLOURS)]
            label.set("background", _SENTIMENT_COLOURS.get(name.lower(), default))
        keep_selected(labels)


def add_label(view: Element, name: str, key: str, colour: str, *, hidden: bool = False) -> None:
    """Add a control with a single label. Even a hidden one needs a key, or it takes a free one."""
    parent = SubElement(view, "View", style="display: none") if hidden else view
    labels = SubElement(parent, "Labels", name=name, toName=TEXT)
    SubElement(labels, "Label", value=name, hotkey=key, background=colour)
    if not hidden:
        keep_selected(labels)
