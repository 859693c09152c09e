"""What annotators read: a title, one line on the screen, and the instructions behind a button."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape

from partialab.labels.questions import QueueKind
from partialab.labels.schema import Schema
from partialab.studio.keys import NONE_KEY, UNSURE_KEY, hotkeys, is_armed, is_typed

_TITLE_LENGTH = 50  # the server's limit
_TITLES: dict[QueueKind, str] = {
    "full": "label sentences",
    "segmentation": "mark spans",
    "type": "choose a type",
    "focus": "check one word",
    "sentence": "tick the types",
    "review": "review labels",
}


@dataclass(frozen=True)
class Wording:
    """The user's own words.

    Label Studio knows a type by its first name for good, so that tasks, drafts and answers
    outlive a renaming. ``names`` says what each is called now; ``descriptions`` go by that.
    """

    title: str = ""
    guidelines: str = ""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[tuple[str, str], str] = field(default_factory=dict)

    def name(self, pair: tuple[str, str]) -> str:
        """What a ``(facet, type)`` is called."""
        return self.names.get(pair, pair[1])

    def description(self, pair: tuple[str, str]) -> str:
        """What a type means. Where two facets share a name, ``facet.type`` tells them apart."""
        name = self.name(pair)
        return self.descriptions.get(f"{pair[0]}.{name}", self.descriptions.get(name, ""))


PLAIN = Wording()


def project_title(name: str, kind: QueueKind) -> str:
    """The title of the Label Studio project that asks one kind of question for project ``name``."""
    ending = f": {_TITLES[kind]}"
    room = _TITLE_LENGTH - len(ending)
    name = " ".join(name.split()) or "partialab"
    return (name if len(name) <= room else name[: room - 1] + "…") + ending


def headline(kind: QueueKind, schema: Schema) -> str:
    """The one line at the top of the screen."""
    several = len(schema.facets) > 1
    if kind == "type":
        return f"Which type is the highlighted text?{' Choose one in each row.' if several else ''}"
    if kind == "sentence":
        return "Tick the type of every span in this sentence. If it has no span, tick nothing."
    if is_armed(kind, schema):
        how = "drag over it" if kind == "focus" else "drag over the first, and press 1 for another"
    else:
        how = "press a key in each row" if several else "press its type's key"
        how += ", then drag over it"
    what = {"focus": "Mark the yellow word's span, if any", "review": "Make every span right"}
    line = f"{what.get(kind, 'Mark every span')}: {how}."
    # In the sentence, the editor names only one facet of each span.
    return f"{line} Check types under Regions." if several and kind != "segmentation" else line


def instructions(kind: QueueKind, schema: Schema, wording: Wording) -> str:
    """The user's guidelines, the types and how to work the screen, as HTML."""
    own = [part.strip() for part in re.split(r"\n\s*\n", wording.guidelines) if part.strip()]
    html = [_paragraph(part) for part in own]
    for index, facet in enumerate(schema.facets):
        keys = hotkeys(schema, index) if is_typed(kind, schema) else {}
        items = []
        for name in facet.types:
            key = f" (key {keys[name]})" if name in keys else ""
            meaning = wording.description((facet.name, name))
            shown = f"<b><bdi>{escape(wording.name((facet.name, name)))}</bdi></b>"
            items.append(f"{shown}{key}{': ' if meaning else ''}{escape(meaning)}")
        html.append(_list(facet.name if len(schema.facets) > 1 else "Types", items))
    html.append(_list("How to answer", [escape(step) for step in _steps(kind, schema)]))
    return "<br>".join(html)


def _list(heading: str, items: list[str]) -> str:
    # The dialog drops styles, and with them every margin and bullet.
    lines = "".join(f"<p>• {item}</p>" for item in items)
    return f"<h4>{escape(heading)}</h4>{lines}"


def _paragraph(text: str) -> str:
    return f'<p dir="auto">{"<br>".join(map(escape, text.splitlines()))}</p>'


def _steps(kind: QueueKind, schema: Schema) -> list[str]:
    lines = [headline(kind, schema)]
    if kind == "type":
        lines += [
            f"Press {NONE_KEY} if the text is not part of any span, and {UNSURE_KEY} if its "
            "words differ in type or you cannot tell.",
            "A suggestion may be chosen already. Pressing its key again clears it.",
        ]
    elif kind == "sentence":
        lines += ["Suggestions may be ticked already. A key ticks or unticks its type."]
    else:
        marked = (
            "One of the labels in doubt is marked, and your answer replaces them all."
            if kind == "review"
            else "Suggestions may be marked already."
        )
        lines += [
            f"{marked} Click a span and press Backspace to remove it"
            + (", or a type's key to change it." if is_typed(kind, schema) else "."),
            "Spans are widened to whole words, so a drag need not be exact.",
            'To press a key only once for many spans, turn on "Keep label selected after '
            "creating a region\" in the editor's settings.",
            "If the yellow word is in no span, submit with nothing marked. Ignore other spans."
            if kind == "focus"
            else "If the sentence has no span, submit with nothing marked.",
        ]
    return [
        *lines,
        "Grey text is only there to help you read. "
        "Ctrl+Enter (Cmd+Enter on a Mac) submits. Skip gives no answer at all.",
    ]
