"""What a back end is given, and what it must compute."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

IMPOSSIBLE = -1e30
"""The score of what cannot happen. It is finite so that no gradient becomes NaN."""


class Layout(NamedTuple):
    """An order of the tags in which each tag's legal successors lie close together.

    Tag ``order[i]`` can only be followed by tags in ``order[low[i]:high[i]]``. Under BIOES those
    ranges hold nothing illegal, and cover about a quarter of the transition matrix.
    """

    order: NDArray[np.int64]
    low: NDArray[np.uint64]
    high: NDArray[np.uint64]

    @classmethod
    def of(cls, legal: NDArray[np.bool_]) -> Layout:
        """Put tags with the same legal predecessors side by side."""
        order = np.lexsort(legal).astype(np.int64)
        ordered = legal[np.ix_(order, order)]
        low = ordered.argmax(axis=1)
        high = np.where(ordered.any(axis=1), len(order) - ordered[:, ::-1].argmax(axis=1), 0)
        return cls(order, low.astype(np.uint64), high.astype(np.uint64))


@dataclass(frozen=True)
class Chain:
    """A batch of scored chains. Scores at or below ``IMPOSSIBLE / 2`` rule a tag or step out."""

    emissions: Tensor
    """``[B, N, K]``, with start and end scores added. Finite past a sentence's end."""

    transitions: Tensor
    """``[K, K]``, from row to column."""

    lengths: Tensor
    """``[B]``."""

    layout: Layout


class Backend(Protocol):
    """The chain algorithms. Each gives a ``[B]`` score below ``IMPOSSIBLE / 2`` for no path."""

    def log_partition(self, chain: Chain) -> Tensor:
        """``[B]`` log of the summed weight of all paths, differentiable."""

    def marginals(self, chain: Chain) -> tuple[Tensor, Tensor]:
        """The log partition and the ``[B, N, K]`` probability of each tag."""

    def entropy(self, chain: Chain) -> tuple[Tensor, Tensor]:
        """The log partition and the ``[B]`` entropy of the path, in nats."""

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        """The best path's score and its ``[B, N]`` tags, -1 past the end."""
