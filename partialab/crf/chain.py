"""What a back end is given, and what it must compute."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from torch import Tensor

if TYPE_CHECKING:
    from partialab.crf.layout import Layout

IMPOSSIBLE = -1e30
"""The score of what cannot happen. It is finite so that no gradient becomes NaN."""

RULED_OUT = IMPOSSIBLE / 2
"""A score at or below this stands for ``IMPOSSIBLE``."""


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
    """Which of the ``scores`` belong to something legal."""

    layout: Layout


class Backend(Protocol):
    """The chain algorithms. Each gives a ``[B]`` score below ``RULED_OUT`` for no path."""

    def log_partition(self, chain: Chain) -> Tensor:
        """``[B]`` log of the summed weight of the allowed paths, differentiable."""

    def log_likelihoods(self, chains: Sequence[Chain]) -> Sequence[Tensor]:
        """``[B]`` ``log Z(allowed) - log Z(all)`` for each of several chains of equal lengths."""

    def posterior(self, chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
        """The log partition, the ``[B, N, K]`` marginals, and the ``[B]`` entropy in nats."""

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        """The best path's score and its ``[B, N]`` tags, -1 past the end."""
