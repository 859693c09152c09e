"""The model's uncertainty about each token of a pool, split into boundaries and types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from partialab.labels.belief import Floats
from partialab.labels.tags import TagSet
from partialab.sampling.pool import Candidate
from partialab.sampling.question_types import SentenceView

_MOST_RARITY = 3.0


@dataclass(frozen=True)
class Uncertainty:
    """The tokens of all the candidates, concatenated.

    By the chain rule, a tag's entropy is about that of its boundary part, plus the probability of
    being in a span times the entropy of each facet's type given that it is. Keeping these parts
    separate lets questions that settle different parts compete.
    """

    starts: list[int]
    """Where each candidate's tokens begin, followed by their total."""

    vectors: Floats
    inside: Floats
    """``[tokens]``: the probability of being in a span."""

    entropy: Floats
    """``[parts, tokens]``, in nats: of the boundary tag, then of each type if in a span."""

    rarity: Floats
    """``[tokens]``, from 1 up: higher for likely members of types that are rare in the pool."""

    @property
    def relevance(self) -> Floats:
        """``[parts, tokens]``: the probability that a token has each part at all."""
        return np.vstack([np.ones_like(self.inside), *[self.inside] * (len(self.entropy) - 1)])

    def view(self, index: int, candidate: Candidate, tags: TagSet) -> SentenceView:
        """The tokens of the candidate at ``index``."""
        own, belief = slice(*self.starts[index : index + 2]), candidate.belief
        return SentenceView(
            tags,
            self.entropy[:, own],
            self.inside[own],
            self.vectors[own],
            belief.marginals if belief else None,
            [chunk[:2] for chunk in tags.chunks(belief.path)] if belief else [],
        )

    @classmethod
    def of(cls, candidates: Sequence[Candidate], tags: TagSet) -> Self:
        """With no model, every undecided token is equally uncertain, and there is one part."""
        starts = np.cumsum([0, *(len(each.sentence.tokens) for each in candidates)]).tolist()
        vectors = np.concatenate([each.vectors for each in candidates])
        allowed = np.concatenate([each.lattice.allowed for each in candidates])
        beliefs = [each.belief for each in candidates if each.belief]
        ones = np.ones(len(vectors), np.float32)
        if not beliefs:
            return cls(starts, vectors, ones, (ones * (allowed.sum(axis=1) > 1))[None], ones)

        marginals = np.concatenate([belief.marginals for belief in beliefs])
        parts, rarity = [], ones
        for part in range(len(tags.parts)):
            # [tags, values], without O for a facet
            table = tags.membership(part)[:, min(part, 1) :].astype(np.float32)
            joint = marginals @ table
            undecided = (allowed.astype(np.float32) @ table > 0).sum(axis=1) > 1
            given = joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-12)
            entropy = -(given * np.log(np.maximum(given, 1e-12))).sum(axis=-1)
            # However sure the model is, only an answer brings the entropy to zero.
            parts.append(np.maximum(entropy, 1e-5) * undecided)
            if part:
                counts = joint.sum(axis=0) + 1
                boost = np.clip(np.sqrt(counts.mean() / counts), 1, _MOST_RARITY)
                rarity = np.maximum(rarity, 1 + given @ (boost - 1))
        inside = marginals[:, 1:].sum(axis=1).clip(0, 1)
        return cls(starts, vectors, inside, np.array(parts), rarity)
