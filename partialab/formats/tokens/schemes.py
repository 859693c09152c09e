"""Converting token tags to spans: IOB1, IOB2, BIOES, BILOU, nested tags, and bare types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby, zip_longest
from typing import NamedTuple, Self, TypeVar

from partialab.formats.source import BadRecord, Source
from partialab.labels.annotation import Annotation, Kind, Span
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import quoted
from partialab.labels.tokens import Tokens

_T = TypeVar("_T")

NESTED = re.compile(r"\|(?=[BIESLU]-)", re.IGNORECASE)
UNKNOWN = ""
"""The tag of a token that nobody has labelled. spaCy, test sets and training code mask it."""
MASKS = frozenset(("-", "-1", "-100"))

NUMBERED = (
    "the tags are numbers, and the file does not say what they stand for; list their names in "
    "order, as in --tag-names O,B-PER,I-PER, or use --default-label 0 if each is a type"
)

_TAG = re.compile(r"([BIESLUM])(?:[-_] *(?!.*[;,+ ][BI]-)(\S.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(\w[^|]*\w)[-_]([BIESLUM])", re.IGNORECASE)
_MARKED = re.compile(
    r"^[(\[<{]|^[^(]*\)$|[*=]|\d\]$|^\d+:|(^|[\W_])([BI]|(?i:begin|inside))([\W_]|$)"
)
_SYNONYMS = {"L": "E", "U": "S", "M": "I"}
_NO_TYPE = ("O", "o", "0", "_")


class Tag(NamedTuple):
    """A ``position`` (O, B, I, E or S) and a type, if the tag names one."""

    position: str
    name: str | None = None


OUTSIDE = Tag("O")


class BadTag(BadRecord):
    """A tag that does not fit its file's scheme. ``index`` is the index of its token."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


@lru_cache(maxsize=4096)
def parse_tag(cell: str) -> Tag | None:
    """Parse a tag in upper or lower case. None if it has no position, as in a bare ``PER``."""
    if cell in ("O", "o"):
        return OUTSIDE
    cell = unicodedata.normalize("NFC", cell)
    if match := _TAG.fullmatch(cell):
        position, name = match.groups()
    elif match := _SUFFIXED.fullmatch(cell):
        name, position = match.groups()
    return match and Tag(_SYNONYMS.get(position.upper(), position.upper()), name)


def joined(words: Sequence[str]) -> tuple[str, Tokens]:
    """The words joined by single spaces, and their offsets in that text."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    tokens = tuple((start, start + len(word)) for word, start in zip(words, starts, strict=False))
    return " ".join(words), tokens


def runs(values: Sequence[_T]) -> Iterator[tuple[int, int, _T]]:
    """The runs of equal values that are true, as (first, last exclusive, value)."""
    first = 0
    for value, group in groupby(values):
        last = first + len(list(group))
        if value:
            yield first, last, value
        first = last


@dataclass(frozen=True)
class Scheme:
    """The tagging scheme of a whole file. One sentence cannot show it, as it may be all O."""

    kind: Kind
    opens: str = "BISE"
    """The positions that a well-formed span starts with."""

    closes: str = "BISE"

    @classmethod
    def of(cls, sequences: Iterable[Sequence[str]], source: Source) -> Self:
        """Detect the scheme by majority, so that a typo invalidates only its own record."""
        seen: Counter[tuple[str, str]] = Counter()
        for tags in sequences:
            seen.update(zip(["O", *tags], tags, strict=False))
        count: Counter[str] = Counter()
        names: Counter[str] = Counter()
        for pair, times in seen.items():
            names[pair[1]] += times
            above, cell = _translated(pair, source)
            if cell in (UNKNOWN, "0", "_"):
                continue
            tag = parse_tag(cell)
            count[tag.position if tag else "other"] += times
            if tag and tag != OUTSIDE:
                count["typed" if tag.name else "bare"] += times
                if parse_tag(above) == OUTSIDE:
                    count[f"{tag.position} first"] += times
        if names["-"] and count["typed"] and not count["O"]:
            source.notes["files with - but no O (if it means outside, use --default-label -)"] += 1
        positioned = count["typed"] + count["bare"]
        # Grammatical error detection uses `c` and `i`, where `i` is a type and not "inside".
        letters = source.options.default_label not in (None, "O", "o") or not count["O"]
        bare_types = letters and count["bare"] and not count["typed"] and not count["B"]
        if count["other"] > positioned or bare_types or (positioned and count["E"] == positioned):
            _check_types(names, source)
            return cls("type")
        kind: Kind = "segmentation" if count["bare"] and not count["typed"] else "full"
        opens = "BS" if count["B first"] >= count["I first"] else "BISE"
        return cls(kind, opens, "ES" if count["E"] else "BISE")

    def annotations(
        self, layers: Sequence[Sequence[str]], tokens: Tokens, source: Source
    ) -> tuple[Annotation, ...]:
        """Combine layers of tags into one annotation, or none if every tag is unknown."""
        layers = [_translated(tags, source) for tags in layers]
        found = [span for tags in layers for span in self._spans(tags, source)]
        spans = tuple(dict.fromkeys(Span(tokens[a][0], tokens[b - 1][1], x) for a, b, x in found))
        if not any(UNKNOWN in tags for tags in layers):
            return (Annotation(self.kind, spans),) if layers else ()
        is_outside = [UNKNOWN not in cells for cells in zip(*layers, strict=True)]
        for first, last, _ in found:
            is_outside[first:last] = [False] * (last - first)
        outside = tuple((tokens[a][0], tokens[b - 1][1]) for a, b, _ in runs(is_outside))
        if not spans and not outside:
            return ()
        source.notes["sentences with missing tags, which stay unknown"] += 1
        return (Annotation("type" if self.kind == "type" else "spans", spans, outside, (), False),)

    def _spans(self, cells: Sequence[str], source: Source) -> Iterator[tuple[int, int, Label]]:
        if self.kind == "type":
            yield from runs([_bare_type(index, cell) for index, cell in enumerate(cells)])
            return
        layers: Iterable[Sequence[str]] = [cells]
        if "|" in "".join(cells):
            layers = zip_longest(*map(NESTED.split, cells), fillvalue="O")
        for layer in layers:
            tags = [parse_tag(cell) or _no_tag(index, cell) for index, cell in enumerate(layer)]
            for first, last in _chunks(tags):
                opening, closing = tags[first].position, tags[last - 1].position
                if opening not in self.opens or closing not in self.closes:
                    source.notes["spans kept although their tags break the scheme"] += 1
                yield first, last, make_label(tags[first].name)


def _translated(cells: Sequence[str], source: Source) -> Sequence[str]:
    """Tags with the user's names for numbers, O for the default label, and no masks."""
    names, default = source.options.tag_names, source.options.default_label
    if not names and default is None and MASKS.isdisjoint(cells):
        return cells
    masks = MASKS - {"-1"} if default == "0" and "0" in cells else MASKS  # there it is a polarity
    known = dict.fromkeys(masks, UNKNOWN) | {str(number): name for number, name in enumerate(names)}
    if default is not None:  # grammatical error detection uses NA for a token that was not judged
        known |= {"NA": UNKNOWN} | dict.fromkeys((default, default.lower(), default.upper()), "O")
    return [known.get(cell, cell) for cell in cells]


def _check_types(names: Counter[str], source: Source) -> None:
    """Bare types mark no boundaries, and need a label for "outside", which cannot be guessed."""
    default = source.options.default_label
    untyped = (*_NO_TYPE, *MASKS, UNKNOWN, default)
    types = [name for name in names if name not in untyped and not parse_tag(name)]
    marked = [n for n in types if _MARKED.search(n) or {f"B{n[1:]}", f"I{n[1:]}"} <= names.keys()]
    if marked and len(marked) * 2 >= len(types):
        cause = f"tags such as {quoted(marked[0])} use brackets or another unknown scheme"
        raise source.error(None, f"{cause}; rewrite them as B-TYPE, I-TYPE and O")
    labels = {name.casefold() for name in names}
    numbered = len(labels) > 2 and all(name.isdigit() for name in labels - {UNKNOWN, *MASKS})
    if numbered and not default and not source.options.tag_names:
        raise source.error(None, NUMBERED)
    if labels.intersection(_NO_TYPE) or (default and default.casefold() in (*labels, "o")):
        return
    common = [name for name, _ in names.most_common(8) if name != UNKNOWN]
    problem = f"no token has the label {default!r}" if default else "no token has the label O"
    usual = quoted(common[0]) if names[common[0]] * 2 >= names.total() else "LABEL"
    cause = f"{problem} (the labels are {', '.join(map(quoted, common))})"
    advice = f"name the one that means outside, as in --default-label {usual}"
    raise source.error(
        None, f"{cause}; {advice}, or use --default-label O if every token has a type"
    )


def _no_tag(index: int, cell: str) -> Tag:
    if cell == UNKNOWN:
        return OUTSIDE
    if cell.isdigit() and cell != "0":
        raise BadTag(index, f"the tag {cell} has no name; list every tag with --tag-names")
    advice = "write O, B-TYPE or I-TYPE, or name it with --default-label if it means outside"
    raise BadTag(index, f"{quoted(cell)} does not match the file's other tags; {advice}")


def _bare_type(index: int, cell: str) -> Label:
    if cell in _NO_TYPE or cell == UNKNOWN:
        return ()
    if cell.startswith(("B-", "I-")):
        cause = f"{quoted(cell)} marks a boundary, but the file's other tags do not; use one style"
        raise BadTag(index, cause)
    return make_label(unicodedata.normalize("NFC", cell.removeprefix("T-").strip() or cell))


def _chunks(tags: Sequence[Tag]) -> Iterator[tuple[int, int]]:
    """The spans of a sequence in any scheme: a tag that cannot continue a span starts one."""
    first = 0
    for index, (tag, following) in enumerate(zip(tags, [*tags[1:], OUTSIDE], strict=False)):
        name = (tags[first].name or "").casefold()
        alike = (following.name or name).casefold() == name  # some corpora give only B a type
        if not (tag.position in "BI" and following.position in "IE" and alike):
            if tag is not OUTSIDE:
                yield first, index + 1
            first = index + 1
