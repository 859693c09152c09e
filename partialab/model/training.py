"""Fit a network to any mix of labels. Nothing here reads a development set."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from partialab.model.settings import Settings
from partialab.progress import SILENT, Progress

_STANDARDISED_ON = 300


@dataclass(frozen=True, eq=False)
class Example:
    """A sentence's features and the tag sequences that its labels allow."""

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
    hook=None,
) -> Network:
    """Train a new network on the labelled sentences, then self-train it with the others.

    A sentence whose labels contradict each other is named in a warning and left out. On a CPU,
    the same input, seed and number of threads give the same weights.
    """
    labelled = _examples(sentences, features, TagSet(schema), progress)
    unlabelled = [rows for s, rows in zip(sentences, features, strict=True) if not s.annotations]
    rng = np.random.default_rng(settings.seed)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        network = Network(schema, features[0].shape[1], settings)
        sample = [features[index] for index in rng.permutation(len(features))[:_STANDARDISED_ON]]
        network.standardise(torch.from_numpy(np.concatenate(sample)).float())
        network.to(device)
        steps = settings.epochs * math.ceil(len(labelled) / settings.batch_size)
        steps = min(max(steps, settings.min_steps), settings.max_steps)
        _descend(network, labelled, steps, rng, progress, "Training")
        if hook:
            hook(network)
        for _ in range(settings.self_rounds * settings.self_training):
            guessed = _guesses(network, labelled, unlabelled)
            if not guessed: break
            copies = math.ceil(settings.self_weight * len(guessed) / len(labelled))
            mixed = [*labelled * copies, *guessed]
            _descend(network, mixed, settings.self_steps, rng, progress, "Self-training")
    return network.eval()


def _examples(
    sentences: Sequence[Sentence], features: Sequence[Features], tags: TagSet, progress: Progress
) -> list[Example]:
    examples, conflicts = [], []
    for sentence, rows in zip(sentences, features, strict=True):
        if sentence.annotations:
            lattice = lattice_of(sentence, tags)
            if lattice.conflict:
                conflicts.append(quoted(sentence.text))
            else:
                examples.append(Example(rows, lattice))
    named = ", ".join(conflicts[:3]) + (", ..." if len(conflicts) > 3 else "")
    problem = f"No tag sequence agrees with all the labels of {len(conflicts)} sentences: {named}."
    if not examples:
        raise PartialabError(f"{problem if conflicts else 'No sentence has a label.'} Add labels.")
    if conflicts:
        progress.warn(f"{problem} They are kept, but not trained on.")
    return examples


def _guesses(
    network: Network, labelled: Sequence[Example], unlabelled: Sequence[Features]
) -> list[Example]:
    """The text that labels leave undecided, with the tags that the network doubts ruled out."""
    size = network.tags.size
    undecided = [
        *(each for each in labelled if each.lattice.allowed.sum() > len(each.features)),
        *(Example(rows, Lattice(np.ones((len(rows), size), dtype=bool))) for rows in unlabelled),
    ]
    beliefs = infer(network, [e.features for e in undecided], [e.lattice for e in undecided])
    every_part = frozenset(range(len(network.tags.parts)))
    guessed = []
    tables = [network.tags.membership(p).astype(np.float32) for p in range(len(network.tags.parts))]
    for example, belief in zip(undecided, beliefs, strict=True):
        allowed = belief.marginals >= network.settings.self_threshold
        if network.settings.t_in:
            m = belief.marginals
            inside = 1 - m[:, :1]
            allowed = np.repeat(inside >= network.settings.t_in, size, 1)
            for part, values in enumerate(network.tags.parts):
                t = (m @ tables[part]); t[:, 0] = 0
                allowed &= (t >= network.settings.self_threshold * t.max(1, keepdims=True))[:, values]
            allowed &= m > 0
            allowed[:, 0] = m[:, 0] >= network.settings.t_out
        allowed[np.arange(len(allowed)), belief.path] = True
        guessed.append(replace(example, lattice=Lattice(allowed, parts=every_part)))
    return guessed


def _descend(
    network: Network,
    examples: Sequence[Example],
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
    description: str,
) -> None:
    """AdamW at a rate that rises briefly and then falls to zero, so no early stop is needed."""
    settings, device = network.settings, network.mean.device
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(parameters, weight_decay=settings.weight_decay * min(1, 200 / steps) ** settings.wd_pow, fused=True)
    batches = shuffled_batches([len(each.features) for each in examples], settings.batch_size, rng)
    network.train()
    with progress.task(description, steps) as advance:
        for step in range(steps):
            rate = min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9)
            optimiser.param_groups[0]["lr"] = settings.learning_rate * rate * (1 if description == "Training" else settings.self_rate)
            batch = [examples[index] for index in next(batches)]
            lengths = torch.tensor([len(each.features) for each in batch], device=device)
            scores = network(padded([each.features for each in batch], device), lengths)
            loss = sentence_losses(
                network, scores, [each.lattice for each in batch], lengths
            )
            w = torch.tensor([settings.partial_weight if description == "Training" and e.lattice.allowed.sum() > 2 * len(e.features) else 1.0 for e in batch])
            loss = (loss * w).mean()
            if loss.requires_grad:  # under the masked loss, a batch may hold nothing for any module
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(parameters, 5.0, foreach=True)
                optimiser.step()
            advance(1)
