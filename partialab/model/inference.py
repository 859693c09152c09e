"""What a trained network believes about sentences, given what is already known of them."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from partialab.crf import CRF
from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice
from partialab.model.batches import padded, sorted_batches
from partialab.model.encoder import Features
from partialab.model.losses import absence
from partialab.model.network import Network


@torch.no_grad()
def infer(
    network: Network, features: Sequence[Features], lattices: Sequence[Lattice] | None = None
) -> list[Belief]:
    """A belief for each sentence, within its lattice if lattices are given."""
    network.eval()
    device, crf = network.mean.device, network.crf
    beliefs: dict[int, Belief] = {}
    for batch in sorted_batches([len(rows) for rows in features]):
        sizes = [len(features[index]) for index in batch]
        lengths = torch.tensor(sizes, device=device)
        scores = network(padded([features[index] for index in batch], device), lengths)
        emissions = scores.emissions
        if lattices is not None:
            emissions = _given(crf, emissions, lengths, [lattices[index] for index in batch])
        paths = crf.decode(emissions, lengths)
        best = torch.nn.functional.one_hot(paths.clamp(min=0), crf.num_tags).bool()
        marginals = crf.marginals(emissions, lengths).cpu().numpy()
        entropies = crf.entropy(emissions, lengths).tolist()
        certainties = crf.log_likelihood(emissions, best, lengths).tolist()
        tags, states = paths.tolist(), scores.states.cpu().numpy()
        for row, (index, size) in enumerate(zip(batch, sizes, strict=True)):
            beliefs[index] = Belief(
                path=tags[row][:size],
                log_probability=certainties[row],
                entropy=entropies[row],
                marginals=marginals[row, :size],
                states=states[row, :size],
            )
    return [beliefs[index] for index in range(len(features))]


def _given(crf: CRF, emissions: Tensor, lengths: Tensor, lattices: Sequence[Lattice]) -> Tensor:
    """Emissions that rule out what the lattices do, and favour the types that must occur.

    Given that a type occurs, each of its tags has its marginal divided by the chance that it
    does. A chain cannot say "somewhere", so its scores are moved to give each token those odds.
    """
    allowed = padded([lattice.allowed for lattice in lattices], emissions.device)
    emissions = emissions.masked_fill(~allowed, -torch.inf)
    if not any(lattice.required for lattice in lattices):
        return emissions
    rows, types, log_absent = absence(crf, emissions, lengths, lattices)
    # [required, N]: each token's chance of having the type, before and after it is known to occur
    before = (crf.marginals(emissions[rows], lengths[rows]) * types[:, None, :]).sum(dim=2)
    occurs = torch.maximum(-torch.expm1(log_absent), before.amax(dim=1)).clamp(min=1e-12)
    after = before / occurs[:, None]
    shift = torch.logit(after.clamp(max=0.98), 1e-12) - torch.logit(before.clamp(max=0.98), 1e-12)
    # A span of several tokens would collect the shift once for each of them.
    opening = types & crf.legal_starts
    return emissions.index_add(0, rows, shift[:, :, None] * opening[:, None, :])
