"""Mention replacement (Dai & Adel 2020): copies of sentences with other spans of the same type."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from partialab.labels.lattice import Lattice
from partialab.labels.sentence import Sentence
from partialab.labels.tags import Mask, TagSet, span_positions

_COPIES = 2
_REPLACED_SHARE = 0.6


class _Words(NamedTuple):
    """Consecutive tokens, the text before each of them, and the tags that they allow."""

    gaps: list[str]
    words: list[str]
    allowed: Mask


def with_other_mentions(
    known: Sequence[tuple[Sentence, Lattice]], tags: TagSet, rng: np.random.Generator
) -> Iterator[tuple[Sentence, Lattice]]:
    """Copies of the sentences that have a span whose edges and type are certain.

    Some of those spans are replaced, and whatever is known about the other tokens stays.
    """
    cut = [(_cut(sentence, lattice, tags), lattice) for sentence, lattice in known]
    mentions = defaultdict(list)
    for parts, _ in cut:
        for label, part in parts:
            mentions[label].append(part)

    def drawn(label: int | None, part: _Words) -> _Words:
        if label is None or rng.random() >= _REPLACED_SHARE:
            return part
        other = mentions[label][rng.integers(len(mentions[label]))]
        return other._replace(gaps=[part.gaps[0], *other.gaps[1:]])

    for parts, lattice in cut * _COPIES:
        if any(label is not None for label, _ in parts):
            yield _joined([drawn(*each) for each in parts], lattice)


def _cut(sentence: Sentence, lattice: Lattice, tags: TagSet) -> list[tuple[int | None, _Words]]:
    """The sentence in parts: each certain span with its label, and the rest with None."""
    text, tokens, allowed = sentence.text, sentence.tokens, lattice.allowed
    ends = [0, *(end for _, end in tokens)]
    gaps = [text[before:start] for before, (start, _) in zip(ends, tokens, strict=False)]
    words = [text[start:end] for start, end in tokens]
    certain = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), 0)
    positions, places, done = (tags.parts[0][certain] - 1).tolist(), [], 0
    for first, last, label in tags.chunks(certain.tolist()):
        if first >= done and positions[first:last] == span_positions(last - first):
            places += [(None, slice(done, first)), (label, slice(first, last))]
            done = last
    places.append((None, slice(done, None)))
    return [(label, _Words(gaps[at], words[at], allowed[at])) for label, at in places]


def _joined(parts: Sequence[_Words], original: Lattice) -> tuple[Sentence, Lattice]:
    text, tokens = "", []
    for part in parts:
        for gap, word in zip(part.gaps, part.words, strict=True):
            text += gap + word
            tokens.append((len(text) - len(word), len(text)))
    allowed = np.concatenate([part.allowed for part in parts])
    return Sentence(text, tuple(tokens)), Lattice(allowed, original.required, original.parts)
