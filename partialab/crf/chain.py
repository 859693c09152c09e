"""The interface of a back end: its input, and what it must compute."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Mask = NDArray[np.bool_]
Places = NDArray[np.uint32]

IMPOSSIBLE = -1e30
"""The score of what cannot happen. It is finite so that no gradient becomes NaN."""

RULED_OUT = IMPOSSIBLE / 2
"""A score at or below this stands for ``IMPOSSIBLE``."""


class Layout(NamedTuple):
    """An order of the tags in which those with the same legal predecessors lie side by side.

    A tag's *place* is its position in that order. Under BIOES with many labels, the range of
    places that can follow a tag is then about a quarter of all, and the CPU kernels skip the rest.
    """

    order: Places
    """``[K]``: the tag at each place."""

    ranges: Places
    """``[K, 2]``: the start and end of the range that holds each place's legal successors."""

    steps: Places
    """``[legal transitions, 2]``: the places from and to."""

    edges: Mask
    """``[2, K]``: which places may begin a sentence, and which may end one."""

    @classmethod
    def of(cls, transitions: Mask, starts: Mask, ends: Mask) -> Self:
        order = np.lexsort(transitions)
        legal = transitions[np.ix_(order, order)]
        stop = (legal * np.arange(1, len(order) + 1)).max(axis=1)
        places = order, np.column_stack([legal.argmax(axis=1), stop]), np.argwhere(legal)
        order, ranges, steps = (np.ascontiguousarray(each, dtype=np.uint32) for each in places)
        return cls(order, ranges, steps, np.stack([starts[order], ends[order]]))


class Chain(NamedTuple):
    """A batch of scored sentences, with all scores in single or all in double precision."""

    emissions: Tensor
    """``[B, N, K]``. What lies past a sentence's end may be anything."""

    allowed: Tensor | None
    """``[B, N, K]`` booleans, or None for every tag."""

    lengths: Tensor
    """``[B]``."""

    scores: tuple[Tensor, Tensor, Tensor]
    """Of transitions (``[K, K]``, from row to column), first tags and last tags."""

    legal: tuple[Tensor, Tensor, Tensor]
    """Boolean masks of the legal entries of ``scores``."""

    layout: Layout


class Backend(Protocol):
    """The chain algorithms. A sentence with no allowed path gets a score below ``RULED_OUT``."""

    def log_partition(self, chain: Chain) -> Tensor:
        """``[B]`` log of the summed weight of the allowed paths, differentiable."""

    def log_likelihoods(self, chains: Sequence[Chain]) -> Sequence[Tensor]:
        """``[B]`` ``log Z(allowed) - log Z(all)`` for each of several chains of equal lengths."""

    def posterior(self, chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
        """The log partition, the ``[B, N, K]`` marginals, and the ``[B]`` entropy in nats."""

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        """The best path's score and its ``[B, N]`` tags, -1 past the end."""
