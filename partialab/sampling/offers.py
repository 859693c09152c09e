"""The questions worth weighing for one sentence, and how much of its doubt each would settle."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from partialab.labels.questions import QuestionKind
from partialab.labels.tags import BEGIN, SINGLE, TagSet
from partialab.sampling.uncertainty import Floats, Uncertainty, binary_entropy

# A partial answer teaches less than its entropy promises: a full one also shows the mistakes that
# the model was sure of, and the easy words beside the hard one. Chosen on development data.
_DISCOUNTS = {"full": 1.0, "segmentation": 0.95, "focus": 0.75, "type": 0.6, "sentence": 0.4}
# A type answer says whether a word is in a span, but not where the span ends.
_TYPE_ON_BOUNDARIES = 0.7

_WORDS = 3
_WORTH_A_LOOK = 0.2
_SURE_BOUNDARIES = 0.4


@dataclass(frozen=True)
class Offer:
    """A question that settles ``shares`` of each part's doubt about the tokens in ``reach``."""

    kind: QuestionKind
    highlight: tuple[int, int] | None
    """A range of the sentence's own tokens."""

    reach: tuple[int, int]
    """A range of the pool's tokens."""

    shares: tuple[float, ...]

    @property
    def discount(self) -> float:
        """What its coverage is worth, beside that of a full question."""
        return _DISCOUNTS[self.kind]


@dataclass(frozen=True)
class Prospect:
    """One candidate's part of the pool: its tokens from ``start`` to ``end``, and its belief."""

    doubt: Uncertainty
    tags: TagSet
    start: int
    end: int
    marginals: Floats | None
    chunks: list[tuple[int, int]]
    """The suggested spans, as ranges of the sentence's tokens."""

    def offers(self, kinds: Collection[QuestionKind]) -> Iterator[Offer]:
        """The three whole-sentence questions, and two for each suggested span and doubted word."""
        for kind in ("full", "segmentation", "sentence"):
            if kind in kinds:
                yield self.offer(kind, None)
        if "focus" not in kinds and "type" not in kinds:
            return
        own = slice(self.start, self.end)
        boundaries, inside = self.doubt.nats[0, own], self.doubt.inside[own]
        for first, last in self.chunks:
            word = first + int(inside[first:last].argmax())
            sure = boundaries[first:last].max() < _SURE_BOUNDARIES
            yield self.offer("focus", (word, word + 1))
            yield self.offer("type", (first, last) if sure else (word, word + 1))
        if self.marginals is None:  # the word least like the rest stands in for a likely span
            vectors = self.doubt.vectors[own]
            boundaries = boundaries * (2 - vectors @ vectors.mean(axis=0))
        for rank, word in enumerate(np.argsort(-boundaries)[:_WORDS].tolist()):
            suggested = any(first <= word < last for first, last in self.chunks)
            if not suggested and (boundaries[word] > _WORTH_A_LOOK or not rank):
                yield self.offer("focus", (word, word + 1))
                yield self.offer("type", (word, word + 1))

    def offer(self, kind: QuestionKind, highlight: tuple[int, int] | None) -> Offer:
        """What one question would settle."""
        facets = len(self.doubt.nats) - 1
        if highlight is None:
            shares = (1.0, *[float(kind == "full")] * facets)
            whole = (self.start, self.end)
            return Offer(
                kind, None, whole, self._sentence_shares() if kind == "sentence" else shares
            )
        first, last = highlight
        inside = self.doubt.inside[self.start + first]
        if kind == "type":
            nats = max(float(self.doubt.nats[0, self.start + first]), 1e-6)
            share = _TYPE_ON_BOUNDARIES * min(1.0, float(binary_entropy(inside)) / nats + 1e-3)
        else:
            # If the word is in a span, the answer settles the span's other words too.
            first, last = next((c for c in self.chunks if c[0] <= first < c[1]), highlight)
            share = float(inside) if last - first > 1 else 1.0
        reach = (self.start + first, self.start + last)
        return Offer(kind, highlight, reach, (share, *[1.0] * facets))

    def _sentence_shares(self) -> tuple[float, ...]:
        """An answer carries its own entropy: whether there is any span, then which types occur."""
        if self.marginals is None:
            return (1.0,)
        nats = self.doubt.nats[:, self.start : self.end]
        # [tokens, labels]: the chance that a span of each label starts at each token
        opens = self.marginals[:, 1 + BEGIN :: 4] + self.marginals[:, 1 + SINGLE :: 4]
        any_span = 1 - np.prod(1 - opens.sum(axis=1).clip(max=1))
        learned, doubted = [float(binary_entropy(any_span))], [float(nats[0].sum())]
        for part in range(1, len(nats)):
            by_type = opens @ self.tags.membership(part)[1::4, 1:].astype(np.float32)
            occurs = 1 - np.prod(1 - by_type.clip(max=1), axis=0)
            given = (occurs / max(any_span, 1e-6)).clip(max=1)
            learned.append(float(any_span * binary_entropy(given).sum()))
            doubted.append(float(opens.sum(axis=1) @ nats[part]))
        return tuple(min(1.0, a / max(b, 1e-6)) for a, b in zip(learned, doubted, strict=True))
