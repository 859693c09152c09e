"""A model's output for one sentence, as NumPy arrays that a sampler can use without torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partialab.labels.annotation import Span
from partialab.labels.tags import TagSet
from partialab.labels.tokens import Tokens

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Belief:
    """A probability distribution over the tag sequences of a sentence."""

    path: list[int]
    """The most likely tag sequence."""

    log_probability: float
    """The log probability of ``path``."""

    entropy: float
    """The entropy of the whole distribution, in nats."""

    marginals: Floats
    """``[tokens, tags]``: the probability of each tag at each token."""

    states: Floats
    """``[tokens, width]``: the hidden states from which the model computed the tag scores."""

    attention: tuple[Floats, Floats] | None = None
    """The sentence classifier's ``[types]`` and ``[tokens, types]`` scores, if there is one."""

    def spans(self, tokens: Tokens, tags: TagSet) -> tuple[Span, ...]:
        """The spans of ``path``, each scored by the probability of its least likely tag."""
        chosen = self.marginals[np.arange(len(self.path)), self.path]
        return tuple(
            Span(
                tokens[first][0],
                tokens[last - 1][1],
                tags.labels[label],
                score=round(min(1.0, float(chosen[first:last].min())), 4),
            )
            for first, last, label in tags.chunks(self.path)
        )
