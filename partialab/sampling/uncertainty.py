"""What is still unknown about each token of a pool, one part of the tag at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partialab.labels.tags import TagSet
from partialab.sampling.pool import Candidate, Vectors, unit

Floats = NDArray[np.float32]

# How much of the similarity of two tokens comes from the trained network, not the encoder.
_NETWORK_SHARE = 0.3
_MOST_RARITY = 3.0


def entropy(chances: Floats) -> Floats:
    """Of each distribution along the last axis, in nats."""
    nats: Floats = -(chances * np.log(np.maximum(chances, 1e-12))).sum(axis=-1)
    return np.maximum(nats, 0)


def binary_entropy(chance: Floats) -> Floats:
    """Of yes-or-no events."""
    yes, no = np.maximum(chance, 1e-12), np.maximum(1 - chance, 1e-12)
    nats: Floats = np.maximum(-yes * np.log(yes) - no * np.log(no), 0)
    return nats


@dataclass(frozen=True)
class Uncertainty:
    """The tokens of all the candidates, end to end.

    By the chain rule, a tag's entropy is about that of its segmentation part, plus the chance of
    being in a span times the entropy of each facet's type given that it is. Keeping these apart
    lets questions that settle different parts compete.
    """

    starts: list[int]
    """Where each candidate's tokens begin, and at the end their total."""

    vectors: Vectors
    inside: Floats
    """``[tokens]``: the chance of lying in a span."""

    nats: Floats
    """``[parts, tokens]``: the entropy of the segmentation tag, then of each type if in a span."""

    rarity: Floats
    """``[tokens]``, from 1 up: higher for likely members of types that the pool seldom has."""

    @property
    def relevance(self) -> Floats:
        """``[parts, tokens]``: the chance that a token has each part at all."""
        return np.vstack([np.ones_like(self.inside), *[self.inside] * (len(self.nats) - 1)])

    @classmethod
    def of(cls, candidates: Sequence[Candidate], tags: TagSet) -> Uncertainty:
        """With no model, every undecided token is equally in doubt, and there is one part."""
        starts = np.cumsum([0, *(len(each.sentence.tokens) for each in candidates)]).tolist()
        vectors = np.concatenate([each.vectors for each in candidates])
        allowed = np.concatenate([each.lattice.allowed for each in candidates])
        beliefs = [each.belief for each in candidates if each.belief]
        ones = np.ones(len(vectors), np.float32)
        if not beliefs:
            return cls(starts, vectors, ones, (ones * (allowed.sum(axis=1) > 1))[None], ones)

        states = np.concatenate([belief.states for belief in beliefs])
        halves = (
            (1 - _NETWORK_SHARE, vectors),
            (_NETWORK_SHARE, unit(states - states.mean(axis=0))),
        )
        vectors = np.hstack([share**0.5 * half for share, half in halves])
        marginals = np.concatenate([belief.marginals for belief in beliefs])
        nats, rarity = [], ones
        for part in range(len(tags.parts)):
            # [tags, values], without O for a facet
            table = tags.membership(part)[:, min(part, 1) :].astype(np.float32)
            chances = marginals @ table
            undecided = (allowed.astype(np.float32) @ table > 0).sum(axis=1) > 1
            given = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-12)
            # However sure the model is, only an answer brings doubt to nothing.
            nats.append(np.maximum(entropy(given), 1e-5) * undecided)
            if part:
                counts = chances.sum(axis=0) + 1
                boost = np.clip(np.sqrt(counts.mean() / counts), 1, _MOST_RARITY)
                rarity = np.maximum(rarity, 1 + given @ (boost - 1))
        return cls(starts, vectors, marginals[:, 1:].sum(axis=1).clip(0, 1), np.array(nats), rarity)
