"""Rule-based sentence segmentation, which needs no model and is not tied to a language."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise, zip_longest

import regex

from partialab.errors import UsageError
from partialab.labels.annotation import Stretch

LONG = 2_000
"""The characters in a long text. A sentence that has more is split at a space."""

RULES = {
    "split": "Texts are split into sentences",
    "long": f"Texts of up to {LONG:,} characters are kept whole",
    "keep": "Texts are kept whole",
}
"""The rules for which texts are split into sentences."""

_CLOSERS = r"[\p{Pe}\p{Pf}\"']*+"
_BREAK = regex.compile(
    rf"""
      (?P<stop> (?<![.!?\u2026]) [.!?\u2026]++ {_CLOSERS} ) (?=\s)
    | (?P<certain> [\u3002\uff01\uff1f\u0964\u0965\u061f\u06d4\u1362]++ [\p{{Pe}}\p{{Pf}}]*+ )
    | (?P<line> [\r\n\u2029] \s*+ )
    """,
    regex.VERBOSE,
)
_NEXT = regex.compile(r"\s*+(\S{0,80})")
_ABBREVIATION = regex.compile(
    r"(?<![\p{L}\p{N}'\u2019])(\p{Lu}|(\p{L}\.)+\p{L}|(?i:"
    r"mr|mrs|ms|dr|prof|st|sr|sra|jr|dhr|mevr|hr|fr|mme|gen|gov|sen|rev|mt|vs|cf|al|ca|bzw|"
    r"approx|fig|figs|eq|vol|pp|nr|rs|jan|feb|aug|sept|oct|nov|dec))$"
)
_BLANK_LINE = regex.compile(r"\u2029|(\r\n|\r(?!\n)|\n)[^\r\n]*[\r\n]")
_SPACE = regex.compile(r"\s")
_LETTER = regex.compile(r"\p{L}")
_BULLET = regex.compile(r"[-*#\u2022\u2013\u25aa]+|\d{1,2}\)")
_STOP = regex.compile(r"[.!?\u2026\u3002\uff01\uff1f\u0964\u061f\u06d4\u1362](?!\w*[a-z0-9])")
_NARROWEST = 40
_NEARBY = 600
"""How many characters around a line break are looked at, to tell whether the text is wrapped."""


def check_rule(rule: str | None) -> None:
    """Raise ``UsageError`` unless this is None or one of ``RULES``."""
    if rule not in (None, *RULES):
        raise UsageError(f"Unknown --sentences {rule!r}. Choose from {', '.join(RULES)}.")


def applies(rule: str, text: str) -> bool:
    """Whether one of ``RULES`` splits ``text``."""
    return rule == "split" or (rule == "long" and len(text) > LONG)


def ranges(text: str, rule: str, protected: Iterable[Stretch] = ()) -> list[Stretch]:
    """What is tagged as one sentence under one of ``RULES``, without the whitespace around it."""
    if not applies(rule, text):
        return _trimmed(text, [0, len(text)])
    if rule == "long":
        return sentences(text, protected)
    return _with_words(text, sentences(text, protected, uncased=text.islower()))


def _with_words(text: str, found: list[Stretch]) -> list[Stretch]:
    """Join what has no letter, such as ``2.`` or ``:)``, to the sentence beside it."""
    joined: list[Stretch] = []
    waiting = None
    for (start, end), following in zip_longest(found, found[1:]):
        start, waiting = start if waiting is None else waiting, None
        if _LETTER.search(text, start, end):
            joined.append((start, end))
        elif following and following[1] - start <= LONG and text[end : following[0]] == " ":
            waiting = start
        elif joined and end - joined[-1][0] <= LONG:
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    return joined


def sentences(
    text: str, protected: Iterable[Stretch] = (), *, uncased: bool = False
) -> list[Stretch]:
    """The start and end of each sentence. No boundary falls inside a ``protected`` range.

    A sentence may start in lower case only if the text is ``uncased``.
    """
    ordered = sorted(protected)
    starts = [start for start, _ in ordered]
    reach = list(accumulate((end for _, end in ordered), max, initial=0))

    def is_free(offset: int) -> bool:
        return reach[bisect_left(starts, offset)] <= offset

    cuts = [0]
    for cut in (*filter(is_free, _ends(text, uncased)), len(text)):
        while cut - cuts[-1] > LONG:
            spaces = (each.start() for each in _SPACE.finditer(text, cuts[-1] + LONG // 2, cut))
            if (space := next(filter(is_free, spaces), None)) is None:
                break
            cuts.append(space)
        cuts.append(cut)
    return _trimmed(text, cuts)


def _trimmed(text: str, cuts: Iterable[int]) -> list[Stretch]:
    found = []
    for start, end in pairwise(cuts):
        if rest := text[start:end].lstrip():
            found.append((end - len(rest), end - len(rest) + len(rest.rstrip())))
    return found


def _ends(text: str, uncased: bool) -> Iterator[int]:
    for match in _BREAK.finditer(text):
        following = _NEXT.match(text, match.end())
        word = following[1] if following else ""
        continues = word[:1].islower()
        if match["stop"]:
            before = text[max(0, match.start() - 12) : match.start()]
            abbreviated = match[0] == "." and _ABBREVIATION.search(before)
            if (uncased or not continues) and not abbreviated:
                yield match.end()
        elif (
            match["certain"]
            or _BLANK_LINE.search(match[0])
            or not (continues or _is_wrapped(text, *match.span(), word))
        ):
            yield match.end()


def _is_wrapped(text: str, start: int, end: int, word: str) -> bool:
    """Whether a line break before ``word`` is inside running text, not after a title or an item."""
    *above, line = text[max(0, start - _NEARBY) : start].splitlines() or [""]
    rest = text[end : end + _NEARBY]
    if not line.strip():
        return False
    cuts_name = line.split()[-1][0].isupper() and word[:1].isupper()
    if not _STOP.search(rest):  # lines with no punctuation are usually items or messages
        return cuts_name and len(line) >= _NARROWEST
    width = max(map(len, [*above[-1:], *rest.splitlines()[:1]]))
    if len(line) > 0.6 * width or len(line) + 1 + len(word) > width:
        return not (_BULLET.fullmatch(word) and _BULLET.fullmatch(line.split()[0]))
    # A short line ends a sentence, unless that could cut a name in two.
    return cuts_name
