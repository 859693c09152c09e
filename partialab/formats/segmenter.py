"""Rule-based sentence segmentation, which needs no model and is not tied to a language."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import regex

from partialab.labels.annotation import Stretch

LONG = 2_000
"""A text with more characters is a document. A sentence that long is split at a space."""

_CLOSERS = r"[\p{Pe}\p{Pf}\"']*+"
_BREAK = regex.compile(
    rf"""
      (?P<stop> (?<![.!?\u2026]) [.!?\u2026]++ {_CLOSERS} ) (?=\s)
    | (?P<certain> [\u3002\uff01\uff1f\u0964\u0965\u061f\u06d4\u1362]++ [\p{{Pe}}\p{{Pf}}]*+ )
    | (?P<line> [\r\n\u2029] \s*+ )
    """,
    regex.VERBOSE,
)
_NEXT = regex.compile(r"\s*+(.?)")
_ABBREVIATION = regex.compile(
    r"(?<![\p{L}\p{N}'\u2019])(\p{Lu}|(\p{L}\.)+\p{L}|(?i:"
    r"mr|mrs|ms|dr|prof|st|sr|sra|jr|dhr|mevr|hr|fr|mme|gen|gov|sen|rev|mt|vs|cf|al|ca|bzw|"
    r"approx|fig|figs|eq|vol|pp|nr|rs|jan|feb|aug|sept|oct|nov|dec))$"
)
_BLANK_LINE = regex.compile(r"\u2029|(\r\n|\r(?!\n)|\n)[^\r\n]*[\r\n]")
_SPACE = regex.compile(r"\s")


def sentences(text: str, protected: Iterable[Stretch] = ()) -> list[Stretch]:
    """The start and end of each sentence. No boundary falls inside a ``protected`` range."""
    ordered = sorted(protected)
    starts = [start for start, _ in ordered]
    reach = list(accumulate((end for _, end in ordered), max, initial=0))

    def is_free(offset: int) -> bool:
        return reach[bisect_left(starts, offset)] <= offset

    cuts = [0]
    for cut in (*filter(is_free, _ends(text)), len(text)):
        while cut - cuts[-1] > LONG:
            spaces = (each.start() for each in _SPACE.finditer(text, cuts[-1] + LONG // 2, cut))
            if (space := next(filter(is_free, spaces), None)) is None:
                break
            cuts.append(space)
        cuts.append(cut)
    found = []
    for start, end in pairwise(cuts):
        if rest := text[start:end].lstrip():
            found.append((end - len(rest), end - len(rest) + len(rest.rstrip())))
    return found


def _ends(text: str) -> Iterator[int]:
    for match in _BREAK.finditer(text):
        following = _NEXT.match(text, match.end())
        continues = following is not None and following[1].islower()
        if match["stop"]:
            before = text[max(0, match.start() - 12) : match.start()]
            if not continues and not (match[0] == "." and _ABBREVIATION.search(before)):
                yield match.end()
        # Text that is wrapped at a fixed width continues in lower case.
        elif match["certain"] or not continues or _BLANK_LINE.search(match[0]):
            yield match.end()
