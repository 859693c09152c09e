"""Particles: the parts of words that spans leave out, such as case endings or attached articles.

A model tags whole tokens. Where labels often end inside a word, the tokenizer must therefore split
the same endings off every word, including those in text that nobody has labelled.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

import regex

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Stretch
from partialab.labels.tokens import WORD_CHARACTER, Tokens, cuts_word, snap, split_at, tokenize

# Slips of the mouse cut a word in up to 1.4% of the spans of public corpora.
_LEAST_SHARE = 0.05
_LONGEST = 12
_MOST = 500
_PARTICLE = regex.compile(rf"{WORD_CHARACTER}{{1,{_LONGEST}}}", regex.VERSION1)


def learned_particles(labelled: Iterable[tuple[str, Iterable[Annotation]]]) -> list[str]:
    """What the labels of these texts cut off words, as ``prefix-`` and ``-suffix``.

    There are none if so few spans cut a word that those are probably mistakes.
    """
    found, total = Counter[str](), 0
    for text, labels in labelled:
        for place in {(span.start, span.end) for each in labels for span in each.spans}:
            total += 1
            found.update(_left_out(text, place))
    if found.total() < max(2, _LEAST_SHARE * total):
        return []
    return sorted(particle for particle, _ in found.most_common(_MOST))


def _left_out(text: str, place: Stretch) -> Iterator[str]:
    start, end = place
    before, after = cuts_word(text, start), cuts_word(text, end)
    if (before or after) and (word := snap(tokenize(text), start, end)):
        prefix, suffix = text[word[0] : start].lower(), text[end : word[1]].lower()
        if before and _PARTICLE.fullmatch(prefix):
            yield f"{prefix}-"
        if after and _PARTICLE.fullmatch(suffix):
            yield f"-{suffix}"


@lru_cache(maxsize=8)
def parse_particles(listed: str) -> frozenset[str]:
    """The particles in the argument of the default tokenizer, which spaces separate."""
    for particle in listed.split():
        if particle.startswith("-") == particle.endswith("-"):
            raise UsageError(
                f"Invalid particle {particle!r} for the default tokenizer. Write an ending as "
                "-ssa and a prefix as al-, with spaces between them."
            )
    return frozenset(listed.lower().split())


def split_particles(text: str, tokens: Tokens, particles: Collection[str]) -> Tokens:
    """Split each word wherever one of the particles fits, so that the model can choose."""
    cuts = []
    for start, end in tokens:
        for size in range(1, min(end - start, _LONGEST + 1)):
            if f"{text[start : start + size].lower()}-" in particles:
                cuts.append(start + size)
            if f"-{text[end - size : end].lower()}" in particles:
                cuts.append(end - size)
    return split_at(tokens, (cut for cut in cuts if cuts_word(text, cut)))
