"""The page of a model's mistakes, which a script filters."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

from partialab.labels.mistakes import NAMES
from partialab.reports.pages import render
from partialab.reports.verdicts import Json

_SIDES = ("gold", "predicted")


def mistakes_page(name: str, found: Json, command: str | None) -> str:
    """``found`` is what ``errors --json`` prints, and ``command`` gives the same numbers again."""
    by_number, groups = {each["number"]: each for each in found["errors"]}, []
    for group in found["groups"]:
        rows = [by_number[number] for number in group["numbers"]]
        types = [*dict.fromkeys(rows[0][side]["label"] for side in _SIDES if rows[0][side])]
        shown = [row | {"pieces": [*_pieces(row)]} for row in rows]
        groups.append(group | {"types": types, "change": " taken for ".join(types), "rows": shown})
    script = files("partialab.reports").joinpath("templates/errors.js").read_text("utf-8")
    return render(
        "errors.html",
        name=name,
        found=found,
        groups=groups,
        kinds=NAMES,
        types=sorted({each for group in groups for each in group["types"]}),
        command=command,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _pieces(mistake: Json) -> Iterator[tuple[str, str]]:
    """The sentence in parts, each with the names of the spans that cover it."""
    spans = {side: (s["start"], s["end"]) for side in _SIDES if (s := mistake[side])}
    cuts = {0, len(mistake["text"]), *(offset for span in spans.values() for offset in span)}
    for start, end in pairwise(sorted(cuts)):
        covering = (side for side, (first, last) in spans.items() if first <= start < last)
        yield mistake["text"][start:end], " ".join(covering)
