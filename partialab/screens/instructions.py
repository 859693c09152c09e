"""What annotators read about a task: the user's guidelines, and each type with its key."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from partialab.labels.schema import Facet, Schema, description_of

# The facets take turns at the rows of the keyboard. The editor reserves `u`.
_KEY_ROWS = ("123456789", "qwertyiop", "asdfghjkl", "zcvbnm")


@dataclass(frozen=True)
class Wording:
    """The user's own title, guidelines and descriptions of the types.

    Label Studio always stores a type's original name, so tasks, drafts and answers survive a
    renaming. ``names`` gives each type's current name, which is also its key in ``descriptions``.
    """

    title: str = ""
    guidelines: str = ""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[tuple[str, str], str] = field(default_factory=dict)
    retired: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    """The original name of each type that is gone, with the type that it was merged into."""

    def name(self, pair: tuple[str, str]) -> str:
        """The current name of a ``(facet, type)``."""
        return self.names.get(pair, pair[1])

    def description(self, pair: tuple[str, str]) -> str:
        """What a type means, under its current name."""
        return description_of((pair[0], self.name(pair)), self.descriptions)


PLAIN = Wording()


def hotkeys(schema: Schema, facet: Facet) -> dict[str, str]:
    """The key of each of a facet's types. If the keys run out, the remaining types have none."""
    plain = "".join(_KEY_ROWS[schema.facets.index(facet) :: len(schema.facets)])
    keys = [*plain, *(f"shift+{key}" for key in plain)]
    return dict(zip(facet.types, keys, strict=False))


def submit_key(scripted: bool) -> str:
    """The shortest key that submits, with or without the private server's script."""
    return "Enter" if scripted else "Ctrl+Enter"


def instructions(schema: Schema, wording: Wording, steps: Sequence[str], *, keyed: bool) -> str:
    """The guidelines, the types (with their keys, if ``keyed``) and the ``steps``, as HTML."""
    parts = [part.strip() for part in re.split(r"\n\s*\n", wording.guidelines) if part.strip()]
    html = [f'<p dir="auto">{"<br>".join(map(escape, part.splitlines()))}</p>' for part in parts]
    for facet in schema.facets:
        keys = hotkeys(schema, facet) if keyed else {}
        items = []
        for name in facet.types:
            key = f" (key {keys[name]})" if name in keys else ""
            meaning = wording.description((facet.name, name))
            shown = f"<b><bdi>{escape(wording.name((facet.name, name)))}</bdi></b>"
            items.append(f"{shown}{key}{': ' if meaning else ''}{escape(meaning)}")
        html.append(_list(facet.name if len(schema.facets) > 1 else "Types", items))
    html.append(_list("How to answer", [escape(step) for step in steps]))
    return "<br>".join(html)


def _list(heading: str, items: list[str]) -> str:
    # The dialog removes all styles, including the margins and bullets of a real list.
    lines = "".join(f"<p>• {item}</p>" for item in items)
    return f"<h4>{escape(heading)}</h4>{lines}"
