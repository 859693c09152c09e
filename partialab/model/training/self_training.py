"""Pseudo-labels for self-training: a network's confident predictions, as partial labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.training.examples import Example

# O is ruled out sooner than a span is, because with few labels most errors are missed spans.
_MIN_INSIDE = 0.1
_MIN_OUTSIDE = 0.3
_MIN_RATIO_TO_BEST = 0.3


def pseudo_labelled(
    network: Network, labelled: Sequence[Example], unlabelled: Sequence[Features]
) -> list[Example]:
    """The unlabelled and partly labelled sentences, restricted to their likely tags."""
    tags = network.tags
    partial = [each for each in labelled if each.lattice.allowed.sum() > len(each.features)]
    # A few ambiguous spans do not justify a second run. With only sentence labels, nothing would
    # correct the network's guesses at span boundaries.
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

    Each part of a tag is tested separately. A threshold on whole tags would rule out a likely span
    just because its probability is spread over many types.
    """
    marginals = belief.marginals
    allowed = (marginals > 0) & (1 - marginals[:, :1] >= _MIN_INSIDE)
    for part, values in enumerate(tags.parts):
        # [tokens, values]
        shares = marginals[:, 1:] @ tags.membership(part)[1:].astype(np.float32)
        allowed &= (shares >= _MIN_RATIO_TO_BEST * shares.max(axis=1, keepdims=True))[:, values]
    allowed[:, 0] = marginals[:, 0] >= _MIN_OUTSIDE
    # The best path keeps the set from being empty.
    allowed[np.arange(len(allowed)), belief.path] = True
    return Lattice(allowed, parts=frozenset(range(len(tags.parts))))
