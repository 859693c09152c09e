"""A network's confident guesses, as partial labels for the text that has none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.model.network.examples import Example
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network

# O is ruled out sooner than a span is, because with few labels the commoner error is a miss.
_LEAST_INSIDE = 0.1
_LEAST_OUTSIDE = 0.3
_LEAST_BESIDE_BEST = 0.3


def guesses(
    network: Network, labelled: Sequence[Example], unlabelled: Sequence[Features]
) -> list[Example]:
    """The sentences that labels leave undecided, narrowed to what the network finds likely."""
    tags = network.tags
    partial = [each for each in labelled if each.lattice.allowed.sum() > len(each.features)]
    # A few spans with two labels are not worth a second run, and with sentence labels alone
    # there is nothing to keep a guess at boundaries honest.
    marked = any((~each.lattice.allowed[:, 0]).any() for each in labelled)
    if len(partial) + len(unlabelled) < len(labelled) / 10 or not marked:
        return []
    features = [*(each.features for each in partial), *unlabelled]
    lattices = [
        *(each.lattice for each in partial),
        *(Lattice(np.ones((len(rows), tags.size), dtype=bool)) for rows in unlabelled),
    ]
    beliefs = infer(network, features, lattices)
    return [Example(f, likely_tags(b, tags)) for f, b in zip(features, beliefs, strict=True)]


def likely_tags(belief: Belief, tags: TagSet) -> Lattice:
    """Rule out what the belief finds unlikely, and leave the rest open.

    Each part of a tag is judged by itself. One bound on whole tags would rule out a likely span
    just because its probability is spread over many types.
    """
    marginals = belief.marginals
    allowed = (marginals > 0) & (1 - marginals[:, :1] >= _LEAST_INSIDE)
    for part, values in enumerate(tags.parts):
        # [tokens, values]
        chances = marginals[:, 1:] @ tags.membership(part)[1:].astype(np.float32)
        allowed &= (chances >= _LEAST_BESIDE_BEST * chances.max(axis=1, keepdims=True))[:, values]
    allowed[:, 0] = marginals[:, 0] >= _LEAST_OUTSIDE
    # The best path keeps the set from being empty.
    allowed[np.arange(len(allowed)), belief.path] = True
    return Lattice(allowed, parts=frozenset(range(len(tags.parts))))
