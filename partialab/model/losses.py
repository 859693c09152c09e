"""One loss for every kind of label: the negative log probability of the allowed set."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from partialab.crf import CRF
from partialab.labels.lattice import Lattice
from partialab.labels.tags import Mask
from partialab.model.batches import padded
from partialab.model.network import Network, PartModule, Scores

# Bounds the penalty for a missing type, whose probability is a difference of nearly equal sums.
_LEAST_PROBABILITY = 1e-4


def sentence_losses(
    network: Network, scores: Scores, lattices: Sequence[Lattice], lengths: Tensor
) -> Tensor:
    """``[B]``: the decision module's loss plus those of the other modules, equally weighted.

    Under ``lattice`` every module learns from what a label implies for it. Under ``masked``
    (Zhang & Goldwasser 2019) a module learns only from labels of its own part, and the decision
    module only from labels of all parts.
    """
    tags = network.tags
    masked = network.settings.loss == "masked"
    losses = scores.emissions.new_zeros(len(lattices))
    rows = [
        row
        for row, lattice in enumerate(lattices)
        if not masked or len(lattice.parts) == len(tags.parts)
    ]
    losses = _add(losses, network.crf, scores.emissions, lengths, {r: lattices[r] for r in rows})
    for part, emissions in enumerate(scores.parts):
        table = tags.membership(part)
        projected = {
            row: _projected(lattice, table)
            for row, lattice in enumerate(lattices)
            if not masked or part in lattice.parts
        }
        crf = cast(PartModule, network.parts[part]).crf
        losses = _add(losses, crf, emissions, lengths, projected)
    return losses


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
    losses: Tensor, crf: CRF, emissions: Tensor, lengths: Tensor, lattices: dict[int, Lattice]
) -> Tensor:
    """Add one CRF's loss for the rows of the batch that ``lattices`` names."""
    if not lattices:
        return losses
    rows = torch.tensor(list(lattices), device=losses.device)
    allowed = padded([lattice.allowed for lattice in lattices.values()], losses.device)
    if len(lattices) < len(losses):
        emissions, lengths = emissions[rows, : allowed.shape[1]], lengths[rows]
    loss = -crf.log_likelihood(emissions, allowed, lengths)

    if any(lattice.required for lattice in lattices.values()):
        # Each type that must occur adds -log(1 - Z(allowed, without it) / Z(allowed)).
        kept = emissions.masked_fill(~allowed, -torch.inf)
        which, _, log_absent = absence(crf, kept, lengths, list(lattices.values()))
        loss = loss.index_add(0, which, -torch.log(_LEAST_PROBABILITY - torch.expm1(log_absent)))
    return losses.index_add(0, rows, loss)


def absence(
    crf: CRF, emissions: Tensor, lengths: Tensor, lattices: Sequence[Lattice]
) -> tuple[Tensor, Tensor, Tensor]:
    """For each required type: its row, its ``[K]`` tags, and the log chance that none occurs."""
    pairs = [(row, mask) for row, lattice in enumerate(lattices) for mask in lattice.required]
    rows = torch.tensor([row for row, _ in pairs], device=emissions.device)
    types = torch.from_numpy(np.stack([mask for _, mask in pairs])).to(emissions.device)
    scores = emissions[rows]
    log_absent = crf.log_likelihood(scores, ~types[:, None, :].expand_as(scores), lengths[rows])
    return rows, types, log_absent.clamp(max=0)
