"""One loss for every kind of label: the negative log probability of the allowed set."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from partialab.crf import CRF, log_likelihoods
from partialab.crf.chain import IMPOSSIBLE
from partialab.labels.lattice import Lattice
from partialab.labels.tags import Mask
from partialab.model.batches import to_device
from partialab.model.network.auxiliary import AttentionScores, attention_losses
from partialab.model.network.inference import absence
from partialab.model.network.layers import length_mask
from partialab.model.network.modular_crf import Network, PartModule, Scores
from partialab.model.training.examples import Example

# Bounds the penalty for a missing type, whose probability is a difference of nearly equal sums.
_MIN_PROBABILITY = 1e-4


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
    whole = {
        row: each.lattice
        for row, each in enumerate(examples)
        if not each.transfer and (not masked or len(each.lattice.parts) == len(tags.parts))
    }
    modules = [(network.crf, scores.emissions, whole)]
    for part, emissions in enumerate(scores.parts):
        table = tags.membership(part)
        projected = {
            row: _projected(each.lattice, table)
            for row, each in enumerate(examples)
            if not (masked or each.transfer) or part in each.lattice.parts
        }
        modules.append((cast(PartModule, network.parts[part]).crf, emissions, projected))
    losses = scores.emissions.new_zeros(len(examples))
    for each in _module_losses(
        [each for each in modules if each[2]], lengths, use_crf=settings.crf
    ):
        losses = losses + each
    levels = {row: each.levels for row, each in enumerate(examples) if each.levels}
    if scores.attended and levels:
        rows = to_device(np.array(list(levels)), losses.device)
        longest = max(len(each.tokens) for each in levels.values())
        sentence, tokens, sizes = (
            each.index_select(0, rows)
            for each in (scores.attended.sentence, scores.attended.tokens[:, :longest], lengths)
        )
        errors = attention_losses(
            AttentionScores(sentence, tokens), list(levels.values()), sizes, settings
        )
        losses = losses.index_add(0, rows, errors)
    return losses


def independent(emissions: Tensor, allowed: Tensor, lengths: Tensor) -> Tensor:
    """The likelihood with no CRF: a softmax over each token's tags."""
    kept = emissions.masked_fill(~allowed, IMPOSSIBLE).logsumexp(dim=2) - emissions.logsumexp(dim=2)
    return kept.masked_fill(~length_mask(lengths, emissions.shape[1]), 0).sum(dim=1)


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


def _module_losses(
    modules: Sequence[tuple[CRF, Tensor, Mapping[int, Lattice]]], lengths: Tensor, *, use_crf: bool
) -> Iterator[Tensor]:
    """``[B]`` for each module's CRF, emissions, and lattices by row of the batch.

    Lattices are never empty, so nothing here waits for a GPU to confirm it.
    """
    if not modules:
        return
    crfs, scores, _ = zip(*modules, strict=True)
    masks = [_allowed(lattices, emissions) for _, emissions, lattices in modules]
    values: Sequence[Tensor]
    if use_crf:
        values = log_likelihoods(crfs, scores, masks, lengths, wait=False)
    else:
        values = [
            independent(each, mask, lengths) for each, mask in zip(scores, masks, strict=True)
        ]
    for (crf, emissions, lattices), allowed, value in zip(modules, masks, values, strict=True):
        loss = -value
        if any(lattice.required for lattice in lattices.values()):
            # Each type that must occur adds -log(1 - Z(allowed, without it) / Z(allowed)).
            likelihood = partial(crf.log_likelihood, wait=False) if use_crf else independent
            kept = emissions.masked_fill(~allowed, IMPOSSIBLE)
            rows, _, log_absent = absence(likelihood, kept, lengths, lattices)
            loss = loss.index_add(0, rows, -torch.log(_MIN_PROBABILITY - torch.expm1(log_absent)))
        yield loss


def _allowed(lattices: Mapping[int, Lattice], emissions: Tensor) -> Tensor:
    """``[B, N, K]``. A row with no lattice allows everything, so it has no loss and no gradient."""
    allowed = np.ones(tuple(emissions.shape), dtype=bool)
    for row, lattice in lattices.items():
        allowed[row, : len(lattice.allowed)] = lattice.allowed
    return to_device(allowed, emissions.device)
