"""One loss for every kind of label: the negative log probability of the allowed set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from partialab.crf.chain import IMPOSSIBLE
from partialab.labels.lattice import Lattice
from partialab.labels.tags import Mask
from partialab.model.attention import Attended, attention_losses
from partialab.model.batches import padded
from partialab.model.examples import Example
from partialab.model.layers import within
from partialab.model.network import Network, PartModule, Scores

# Bounds the penalty for a missing type, whose probability is a difference of nearly equal sums.
_LEAST_PROBABILITY = 1e-4

Likelihood = Callable[[Tensor, Tensor, Tensor], Tensor]
"""The ``[B]`` log probability of an allowed set, from emissions, that set and lengths."""


def sentence_losses(
    network: Network, scores: Scores, examples: Sequence[Example], lengths: Tensor
) -> Tensor:
    """``[B]``: the decision module's loss plus those of the other modules, equally weighted.

    Under ``lattice`` every module learns from what a label implies for it. Under ``masked``
    (Zhang & Goldwasser 2019) a module learns only from labels of its own part, and the decision
    module only from labels of all parts.
    """
    tags, settings = network.tags, network.settings
    masked = settings.loss == "masked"
    losses = scores.emissions.new_zeros(len(examples))
    whole = {
        row: each.lattice
        for row, each in enumerate(examples)
        if not each.transfer and (not masked or len(each.lattice.parts) == len(tags.parts))
    }
    likelihood = network.crf if settings.crf else independent
    losses = _add(losses, likelihood, scores.emissions, lengths, whole)
    for part, emissions in enumerate(scores.parts):
        table = tags.membership(part)
        projected = {
            row: _projected(each.lattice, table)
            for row, each in enumerate(examples)
            if not (masked or each.transfer) or part in each.lattice.parts
        }
        likelihood = cast(PartModule, network.parts[part]).crf if settings.crf else independent
        losses = _add(losses, likelihood, emissions, lengths, projected)
    levels = {row: each.levels for row, each in enumerate(examples) if each.levels}
    if scores.attended and levels:
        rows = torch.tensor(list(levels), device=losses.device)
        longest = max(len(each.tokens) for each in levels.values())
        own = Attended(scores.attended.sentence[rows], scores.attended.tokens[rows, :longest])
        errors = attention_losses(own, list(levels.values()), lengths[rows], settings)
        losses = losses.index_add(0, rows, errors)
    return losses


def independent(emissions: Tensor, allowed: Tensor, lengths: Tensor) -> Tensor:
    """The likelihood with no CRF: a softmax over each token's tags."""
    kept = emissions.masked_fill(~allowed, IMPOSSIBLE).logsumexp(dim=2) - emissions.logsumexp(dim=2)
    return kept.masked_fill(~within(lengths, emissions.shape[1]), 0).sum(dim=1)


def _projected(lattice: Lattice, table: Mask) -> Lattice:
    """What a lattice says about one part of the tag. ``table`` is ``[tags, values]``."""
    allowed = lattice.allowed.astype(np.float32) @ table.astype(np.float32) > 0
    # A required type concerns this part if it is exactly one of the part's values.
    values = (mask @ table for mask in lattice.required)
    required = tuple(
        value
        for value, mask in zip(values, lattice.required, strict=True)
        if (table @ value == mask).all() and allowed[:, ~value].any(axis=1).all()
    )
    return Lattice(allowed, required)


def _add(
    losses: Tensor,
    likelihood: Likelihood,
    emissions: Tensor,
    lengths: Tensor,
    lattices: dict[int, Lattice],
) -> Tensor:
    """Add one module's loss for the rows of the batch that ``lattices`` names."""
    if not lattices:
        return losses
    rows = torch.tensor(list(lattices), device=losses.device)
    allowed = padded([lattice.allowed for lattice in lattices.values()], losses.device)
    if len(lattices) < len(losses):
        emissions, lengths = emissions[rows, : allowed.shape[1]], lengths[rows]
    loss = -likelihood(emissions, allowed, lengths)

    if any(lattice.required for lattice in lattices.values()):
        # Each type that must occur adds -log(1 - Z(allowed, without it) / Z(allowed)).
        kept = emissions.masked_fill(~allowed, IMPOSSIBLE)
        which, _, log_absent = absence(likelihood, kept, lengths, list(lattices.values()))
        loss = loss.index_add(0, which, -torch.log(_LEAST_PROBABILITY - torch.expm1(log_absent)))
    return losses.index_add(0, rows, loss)


def absence(
    likelihood: Likelihood, emissions: Tensor, lengths: Tensor, lattices: Sequence[Lattice]
) -> tuple[Tensor, Tensor, Tensor]:
    """For each required type: its row, its ``[K]`` tags, and the log chance that none occurs."""
    pairs = [(row, mask) for row, lattice in enumerate(lattices) for mask in lattice.required]
    rows = torch.tensor([row for row, _ in pairs], device=emissions.device)
    types = torch.from_numpy(np.stack([mask for _, mask in pairs])).to(emissions.device)
    scores = emissions[rows]
    log_absent = likelihood(scores, ~types[:, None, :].expand_as(scores), lengths[rows])
    return rows, types, log_absent.clamp(max=0)
