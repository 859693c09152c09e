"""Inference: the best tags and their probabilities, given the labels that a sentence has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from partialab.crf import CRF
from partialab.labels.belief import Belief, Floats
from partialab.labels.lattice import Lattice
from partialab.labels.tags import BEGIN, END, INSIDE, SINGLE, TagSet
from partialab.model.batches import (
    TOKENS_PER_BATCH,
    Features,
    lengths_of,
    padded,
    sorted_batches,
    to_device,
)
from partialab.model.device import is_out_of_memory, out_of_memory_error
from partialab.model.network.modular_crf import Network
from partialab.units import counted

# A GPU finishes a small batch faster than the next one can be sent.
_TOKENS_ON_A_GPU = 16_384
_CPU = torch.device("cpu")

Likelihood = Callable[[Tensor, Tensor, Tensor], Tensor]
"""The ``[B]`` log probability of an allowed set, from emissions, that set and lengths."""


@torch.no_grad()
def infer(
    network: Network, features: Sequence[Features], lattices: Sequence[Lattice] | None = None
) -> list[Belief]:
    """A belief for each sentence, within its lattice if lattices are given.

    If the device runs out of memory, the rest goes in smaller batches.
    """
    network.eval()
    tokens = TOKENS_PER_BATCH if network.device.type == "cpu" else _TOKENS_ON_A_GPU
    beliefs: dict[int, Belief] = {}
    while left := [index for index in range(len(features)) if index not in beliefs]:
        for places in sorted_batches([len(features[index]) for index in left], tokens):
            batch = [left[place] for place in places]
            rows = [features[index] for index in batch]
            given = None if lattices is None else [lattices[index] for index in batch]
            try:
                beliefs.update(zip(batch, _beliefs(network, rows, given), strict=True))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    what = f"one sentence of {counted(len(rows[0]), 'token')}"
                    raise out_of_memory_error(network.device, what) from error
                tokens = len(batch) // 2 * len(rows[0])
                break
    return [beliefs[index] for index in range(len(features))]


def _beliefs(
    network: Network, features: Sequence[Features], lattices: Sequence[Lattice] | None
) -> list[Belief]:
    crf, sizes = network.crf, [len(rows) for rows in features]
    inputs, lengths = network.inputs(features)
    scores = network(inputs, lengths)
    emissions = scores.emissions
    if lattices is not None:
        emissions = conditioned(crf, emissions, lengths, lattices)
    paths, log_probabilities, probabilities, entropies = crf.posterior(emissions, lengths)
    if not network.settings.crf and lattices is None:
        paths = _well_formed(emissions.argmax(dim=2), sizes)
        best = torch.nn.functional.one_hot(paths, crf.num_tags).bool()
        log_probabilities = crf.log_likelihood(emissions, best, lengths)
    marginals, states = probabilities.cpu().numpy(), scores.states.cpu().numpy()
    attention: list[tuple[Floats, Floats]] | None = None
    if scores.attended:
        levels = scores.attended.sentence.cpu().numpy(), scores.attended.tokens.cpu().numpy()
        attention = [(s, t[:size]) for s, t, size in zip(*levels, sizes, strict=True)]
    numbers = zip(
        sizes, paths.tolist(), log_probabilities.tolist(), entropies.tolist(), strict=True
    )
    return [
        Belief(
            path=path[:size],
            log_probability=log_probability,
            entropy=entropy,
            marginals=marginals[row, :size],
            states=states[row, :size],
            attention=attention[row] if attention else None,
        )
        for row, (size, path, log_probability, entropy) in enumerate(numbers)
    ]


def with_required_types(
    network: Network,
    features: Sequence[Features],
    lattices: Sequence[Lattice],
    beliefs: Sequence[Belief],
) -> list[Belief]:
    """Where a best path lacks a type that must occur, force that type on its likeliest token."""
    results = []
    for rows, lattice, belief in zip(features, lattices, beliefs, strict=True):
        allowed = lattice.allowed.copy()
        for _ in lattice.required:
            missing = next((mask for mask in lattice.required if not mask[belief.path].any()), None)
            if (
                missing is None
                or not (probabilities := belief.marginals[:, missing].sum(axis=1)).any()
            ):
                break
            allowed[probabilities.argmax()] &= missing
            (belief,) = infer(network, [rows], [Lattice(allowed)])
        results.append(belief)
    return results


@torch.no_grad()
def averaged(first: Sequence[Belief], second: Sequence[Belief], tags: TagSet) -> list[Belief]:
    """The ``first`` beliefs with the mean of both marginals, and the best legal path under it."""
    means = [(a.marginals + b.marginals) / 2 for a, b in zip(first, second, strict=True)]
    crf, paths = CRF(tags.size, *tags.legal()), dict[int, list[int]]()
    for batch in sorted_batches([len(each) for each in means]):
        rows = [means[at] for at in batch]
        found = crf.posterior(padded(rows, _CPU).log(), lengths_of(rows, _CPU)).paths
        paths.update(zip(batch, found.tolist(), strict=True))
    return [
        replace(belief, path=paths[at][: len(mean)], marginals=mean)
        for at, (belief, mean) in enumerate(zip(first, means, strict=True))
    ]


def _well_formed(paths: Tensor, sizes: Sequence[int]) -> Tensor:
    """Paths chosen token by token, with O in place of whatever is not a whole span."""
    kept = torch.zeros(paths.shape, dtype=paths.dtype)
    for row, (path, size) in enumerate(zip(paths.tolist(), sizes, strict=True)):
        first = None
        for at, tag in enumerate(path[:size]):
            position = (tag - 1) % 4 if tag else None
            if position in (BEGIN, SINGLE):
                first = at
            elif first is not None and tag - path[first] not in (INSIDE, END):
                first = None
            if first is not None and position in (END, SINGLE):
                kept[row, first : at + 1] = torch.tensor(path[first : at + 1])
                first = None
    return kept.to(paths.device)


def conditioned(
    crf: CRF, emissions: Tensor, lengths: Tensor, lattices: Sequence[Lattice]
) -> Tensor:
    """Emissions that rule out what the lattices do, and favour the types that must occur.

    Given that a type occurs, the marginals of its tags are divided by the probability that it does.
    A linear chain cannot express "somewhere", so each token's scores are shifted to match.
    """
    allowed = padded([lattice.allowed for lattice in lattices], emissions.device)
    emissions = emissions.masked_fill(~allowed, -torch.inf)
    if not any(lattice.required for lattice in lattices):
        return emissions
    rows, types, log_absent = absence(crf, emissions, lengths, dict(enumerate(lattices)))
    # [required, N]: each token's probability of the type, before and after conditioning
    before = (crf.marginals(emissions[rows], lengths[rows]) * types[:, None, :]).sum(dim=2)
    occurs = torch.maximum(-torch.expm1(log_absent), before.amax(dim=1)).clamp(min=1e-12)
    after = before / occurs[:, None]
    shift = torch.logit(after.clamp(max=0.98), 1e-12) - torch.logit(before.clamp(max=0.98), 1e-12)
    # A span of several tokens would collect the shift once for each of them.
    opening = types & crf.legal_starts
    return emissions.index_add(0, rows, shift[:, :, None] * opening[:, None, :])


def absence(
    likelihood: Likelihood, emissions: Tensor, lengths: Tensor, lattices: Mapping[int, Lattice]
) -> tuple[Tensor, Tensor, Tensor]:
    """For each required type: its row, its ``[K]`` tags, and the log probability of absence."""
    pairs = [(row, mask) for row, lattice in lattices.items() for mask in lattice.required]
    rows, types = (to_device(np.array(each), emissions.device) for each in zip(*pairs, strict=True))
    scores, sizes = emissions.index_select(0, rows), lengths.index_select(0, rows)
    log_absent = likelihood(scores, ~types[:, None, :].expand_as(scores), sizes)
    return rows, types, log_absent.clamp(max=0)
