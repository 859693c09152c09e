"""The inputs of the label model: a sentence's votes as numbers, beside its token vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partialab.labels.belief import Floats
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.model.batches import Features
from partialab.model.votes.agreement import consistency, run_shares
from partialab.model.votes.tally import CONTINUES, ENDS, STARTS, tally

_SCALED_ON = 500
_LEAST_SAY = 0.05
# The first run to mark a span is better evidence than each further one, so the share that marks
# it is raised to this power.
_DIMINISHING = 0.4

# each [3, 1]
_EDGE = np.eye(3, dtype=np.float32)[:, :, None]
_OUTER = _EDGE[STARTS] + _EDGE[ENDS]


class Inputs(NamedTuple):
    """A row for each token."""

    edges: Tensor
    """``[tokens, 3, inputs]``, for a span that starts, ends or continues here.

    For each machine: its vote for an outer edge, then for continuing, then whether it decided.
    Then how each run differs from the others, and a constant for starting and for continuing.
    """

    types: Tensor
    """``[tokens, types, inputs]``: each machine's vote, then how each run differs."""

    vectors: Tensor
    """``[tokens, width]``, of unit length."""


class Panel:
    """The machines and runs that voted on some sentences, and what their agreement says of them.

    The ``features`` may have no columns, if the encoder has no fixed vectors.
    """

    def __init__(
        self, sentences: Sequence[Sentence], features: Sequence[Features], schema: Schema
    ) -> None:
        shares = run_shares(sentences)
        self.voters = {voter: at for at, voter in enumerate(shares)}
        self.machines = sorted({machine for machine, _ in shares})
        self.shares = np.array([*shares.values()], np.float32)
        self.trust = np.array([consistency(sentences, name) for name in self.machines], np.float32)
        # [voters, machines]
        self.member = np.array([[v[0] == m for m in self.machines] for v in shares], np.float32)
        self._say = self.shares * (self.member @ np.maximum(self.trust, _LEAST_SAY))
        self._schema = schema
        rows = np.concatenate(features[:_SCALED_ON]).astype(np.float32)
        self._mean, spread = rows.mean(axis=0), rows.std(axis=0)
        self._spread = np.maximum(spread, 0.1 * np.median(np.append(spread, 0)) + 1e-6)
        self.width = rows.shape[1]

    def inputs(self, sentences: Sequence[Sentence], features: Sequence[Features]) -> Inputs:
        """The inputs of all the sentences' tokens, concatenated."""
        tallies = (tally(each, self.voters, self._schema) for each in sentences)
        edges, decided, types = map(np.concatenate, zip(*tallies, strict=True))
        vectors = (np.concatenate(features).astype(np.float32) - self._mean) / self._spread
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)

        marked, differences, deciding = self._pooled(edges, decided)
        marked *= np.maximum(marked.sum(axis=2, keepdims=True), 1e-6) ** (_DIMINISHING - 1)
        constants = np.hstack([_EDGE[STARTS], _EDGE[CONTINUES]])
        boundary = [
            marked * _OUTER,
            marked * _EDGE[CONTINUES],
            deciding[:, None] * _EDGE[STARTS],
            differences * _OUTER,
            np.broadcast_to(constants, (len(edges), *constants.shape)),
        ]
        typed = self._pooled(types, np.sign(types.sum(axis=2)))[:2]
        arrays = np.concatenate(boundary, axis=2), np.concatenate(typed, axis=2), vectors
        return Inputs(*(torch.tensor(each, dtype=torch.float32) for each in arrays))

    def _pooled(self, votes: Floats, voting: Floats) -> tuple[Floats, Floats, Floats]:
        """From ``[tokens, voters, choices]`` votes, and who is ``voting`` at each token.

        Returns each machine's part of the weighted mean, each voter's difference from that mean,
        and each machine's share of the weight.
        """
        weights = voting * self._say
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        parts = (votes * weights[:, :, None]).transpose(0, 2, 1) @ self.member
        differences = (votes.transpose(0, 2, 1) - parts.sum(axis=2, keepdims=True)) * voting[
            :, None
        ]
        return parts, differences, weights @ self.member
