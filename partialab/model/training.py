"""Fit a network to any mix of labels. Nothing here reads a development set."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from partialab.errors import PartialabError
from partialab.labels.lattice import Lattice, lattice_of
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence, quoted
from partialab.labels.tags import TagSet
from partialab.model.batches import padded, shuffled_batches
from partialab.model.encoder import Features
from partialab.model.inference import infer
from partialab.model.losses import sentence_losses
from partialab.model.network import Network
from partialab.model.selftraining import likely_tags
from partialab.model.settings import Settings
from partialab.progress import SILENT, Progress
from partialab.units import counted

_STANDARDISED_ON = 300
_GUESSES_PER_LABEL = 2


@dataclass(frozen=True)
class Fitted:
    """The network that tags, and its ``teacher``: the same one before it was self-trained.

    Self-training makes a network sure of the very text that the sampler chooses from, so the
    sampler asks the teacher what is in doubt.
    """

    network: Network
    teacher: Network


@dataclass(frozen=True, eq=False)
class _Example:
    features: Features
    lattice: Lattice


def fit(
    schema: Schema,
    sentences: Sequence[Sentence],
    features: Sequence[Features],
    *,
    settings: Settings,
    device: torch.device,
    progress: Progress = SILENT,
) -> Fitted:
    """Train a new network on the labelled sentences, then self-train it with the others.

    A sentence whose labels contradict each other is named in a warning and left out. On a CPU,
    the same input, seed and number of threads give the same weights.
    """
    labelled = _examples(sentences, features, TagSet(schema), progress)
    unlabelled = [rows for s, rows in zip(sentences, features, strict=True) if not s.annotations]
    # A token is labelled if it is known to be in a span, or known not to be.
    masks = np.concatenate([each.lattice.allowed for each in labelled])
    settings = settings.sized(int((masks[:, 0] != masks[:, 1:].any(axis=1)).sum()))
    steps = settings.epochs * math.ceil(len(labelled) / settings.batch_size)
    steps = min(max(steps, settings.min_steps), settings.max_steps)
    decay = settings.weight_decay * math.sqrt(settings.min_steps / steps)
    rng = np.random.default_rng(settings.seed)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        teacher = network = Network(schema, features[0].shape[1], settings)
        sample = [features[index] for index in rng.permutation(len(features))[:_STANDARDISED_ON]]
        network.standardise(torch.from_numpy(np.concatenate(sample)).float())
        _descend(network.to(device), labelled, steps, decay, rng, progress, "Training")
        guessed = _guesses(network, labelled, unlabelled) if settings.self_training else []
        if guessed:
            teacher = copy.deepcopy(network)
            copies = math.ceil(len(guessed) / len(labelled) / _GUESSES_PER_LABEL)
            # With many labels, a short second run would forget more than it learns.
            steps = max(settings.self_steps, steps // 2)
            mixed = [*labelled * copies, *guessed]
            _descend(network, mixed, steps, decay, rng, progress, "Self-training")
    return Fitted(network.eval(), teacher.eval())


def _examples(
    sentences: Sequence[Sentence], features: Sequence[Features], tags: TagSet, progress: Progress
) -> list[_Example]:
    examples, conflicts = [], []
    for sentence, rows in zip(sentences, features, strict=True):
        if sentence.annotations:
            lattice = lattice_of(sentence, tags)
            if lattice.conflict:
                conflicts.append(quoted(sentence.text))
            else:
                examples.append(_Example(rows, lattice))
    named = ", ".join(conflicts[:3]) + (", ..." if len(conflicts) > 3 else "")
    problem = f"The labels of {counted(len(conflicts), 'sentence')} contradict each other: {named}."
    if not examples:
        raise PartialabError(f"{problem if conflicts else 'No sentence has a label.'} Add labels.")
    if conflicts:
        progress.warn(f"{problem} They are kept, but not trained on.")
    return examples


def _guesses(
    network: Network, labelled: Sequence[_Example], unlabelled: Sequence[Features]
) -> list[_Example]:
    """The sentences that labels leave undecided, narrowed to what the network finds likely."""
    tags = network.tags
    partial = [each for each in labelled if each.lattice.allowed.sum() > len(each.features)]
    # A few spans with two labels are not worth a second run.
    if len(partial) + len(unlabelled) < len(labelled) / 10:
        return []
    features = [*(each.features for each in partial), *unlabelled]
    lattices = [
        *(each.lattice for each in partial),
        *(Lattice(np.ones((len(rows), tags.size), dtype=bool)) for rows in unlabelled),
    ]
    beliefs = infer(network, features, lattices)
    return [_Example(f, likely_tags(b, tags)) for f, b in zip(features, beliefs, strict=True)]


def _descend(
    network: Network,
    examples: Sequence[_Example],
    steps: int,
    decay: float,
    rng: np.random.Generator,
    progress: Progress,
    description: str,
) -> None:
    """AdamW at a rate that rises briefly and then falls to zero, so no early stop is needed."""
    settings, device = network.settings, network.mean.device
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(parameters, weight_decay=decay, fused=True)
    batches = shuffled_batches([len(each.features) for each in examples], settings.batch_size, rng)
    network.train()
    with progress.task(description, steps) as advance:
        for step in range(steps):
            rate = min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9)
            optimiser.param_groups[0]["lr"] = settings.learning_rate * min(rate, 1)
            batch = [examples[index] for index in next(batches)]
            lengths = torch.tensor([len(each.features) for each in batch], device=device)
            scores = network(padded([each.features for each in batch], device), lengths)
            losses = sentence_losses(network, scores, [each.lattice for each in batch], lengths)
            # Under the masked loss, a batch may hold nothing for any module.
            if losses.requires_grad:
                optimiser.zero_grad()
                torch.autograd.backward(losses.mean())
                torch.nn.utils.clip_grad_norm_(parameters, 5.0)
                optimiser.step()
            advance(1)
    optimiser.zero_grad()
