"""Finding a term in a text, and saying how a label treats the place where it occurs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import regex

from partialab.errors import PartialabError, UsageError
from partialab.labels.annotation import Annotation, Stretch, first_labels
from partialab.labels.schema import Label, label_name
from partialab.labels.tokens import WORD_CHARACTER

_SECONDS_PER_TEXT = 2
_LONGEST_NEEDLE = 50


@dataclass(frozen=True)
class Pattern:
    """A term as whole words with any spacing, or a regular expression."""

    compiled: regex.Pattern[str]
    needle: str = ""
    """Letters and digits that every match has in some case. Empty for a regular expression."""

    timeout: float | None = None

    @classmethod
    def of(cls, text: str, *, is_regex: bool = False, match_case: bool = False) -> Self:
        """Check and compile what a user has typed."""
        if not (words := text.split()):
            raise UsageError("There is nothing to look for. Give a word or a phrase.")
        flags = 0 if match_case else regex.IGNORECASE
        if is_regex:
            try:
                # Keeping time triples a search. Only a repeated group can take exponential time.
                risky = regex.search(r"\)\s*[*+{]", text)
                return cls(regex.compile(text, flags), "", _SECONDS_PER_TEXT if risky else None)
            except regex.error as error:
                raise UsageError(f"Invalid regular expression {text!r}: {error}.") from None
        before, after = (
            edge if regex.match(WORD_CHARACTER, letter, regex.VERSION1) else ""
            for edge, letter in (
                (f"(?<!{WORD_CHARACTER})", words[0][0]),
                (f"(?!{WORD_CHARACTER})", words[-1][-1]),
            )
        )
        body = r"\s+".join(regex.sub("['\u2019]", "['\u2019]", regex.escape(w)) for w in words)
        needle = max(regex.findall(r"[\p{L}\p{N}]+", text), key=len, default="")
        return cls(regex.compile(f"(?V1-f){before}{body}{after}", flags), needle[:_LONGEST_NEEDLE])

    def places(self, text: str) -> list[Stretch]:
        """Each match, without the whitespace at its ends."""
        if self.needle:
            return [match.span() for match in self.compiled.finditer(text)]
        found = []
        try:
            for match in self.compiled.finditer(text, timeout=self.timeout):
                if word := match[0].strip():
                    found.append((start := text.index(word, match.start()), start + len(word)))
        except TimeoutError:
            raise PartialabError("The regular expression is too slow. Make it simpler.") from None
        return found


class Usage(NamedTuple):
    """How a place is labelled. It is ``part`` if a span covers more than it, or only some of it."""

    kind: Literal["span", "part", "no span", "unknown", "conflict"]
    label: Label = ()

    @property
    def name(self) -> str:
        """Such as ``LOC``, ``part of LOC`` or ``no span``."""
        named = {"span": label_name(self.label), "part": f"part of {label_name(self.label)}"}
        return named.get(self.kind, self.kind)


def usage_at(place: Stretch, settled: Annotation | None) -> Usage:
    """What a sentence's one merged label says about a place in it."""
    if settled is None or settled.labels:
        return Usage("unknown")
    start, end = place
    for span in first_labels(settled.spans):
        if span.start < end and start < span.end:
            return Usage("span" if (span.start, span.end) == place else "part", span.label)
    if settled.complete or any(a <= start and end <= b for a, b in settled.outside):
        return Usage("no span")
    return Usage("unknown")


def usages(
    places: Sequence[Stretch], labels: Sequence[Annotation], settled: Annotation | None
) -> Iterator[Usage]:
    """The usage of each place. If the ``labels`` conflict, they may still agree about it."""
    for place in places:
        said = {usage_at(place, each) for each in ([settled] if settled else labels)}
        said.discard(Usage("unknown"))
        yield Usage("conflict") if len(said) > 1 else next(iter(said), Usage("unknown"))
