"""Fit a network to any mix of labels. It sees a development set only if it is given a judge."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.model.network.embedding import Embedder, Projection
from partialab.model.network.examples import Encoded, labelled_examples, transfer_examples
from partialab.model.network.modular_crf import Network
from partialab.model.settings import PRESETS, Settings
from partialab.model.training.optimiser import Judge, descend
from partialab.model.training.self_training import guesses
from partialab.progress import SILENT, Progress

_ADAPTED_ON = 300
# Where text is only sampled, a sentence gives this many tokens at most, so that none dominates.
_SAMPLED_TOKENS = 512
_STEPS_AT_FULL_DECAY = 200
_GUESSES_PER_LABEL = 2
_TEACHER_SHARE = 0.4
_SENTENCE_LABELS_FOR_ATTENTION = 0.2


@dataclass(frozen=True)
class Fitted:
    """The network that tags, and its ``teacher``: the same one before it was self-trained.

    Self-training makes a network sure of the very text that the sampler chooses from, so the
    sampler asks the teacher what is in doubt. Only the ``fast`` preset keeps the two apart.
    """

    network: Network
    teacher: Network
    curve: Sequence[float] = ()
    """The judge's score after each epoch."""

    resumed: bool = False
    """Whether it went on from an earlier network."""


def fit(
    schema: Schema,
    sentences: Sequence[Sentence],
    features: Sequence[Features],
    *,
    settings: Settings,
    device: torch.device,
    embedder: Callable[[int, Settings], Embedder] = Projection,
    transfer: Sequence[Encoded] = (),
    judge: Judge | None = None,
    start: Network | None = None,
    progress: Progress = SILENT,
) -> Fitted:
    """Train a new network on the labelled sentences, then self-train it with the others.

    If ``start`` has the settings that these labels call for, a short run goes on from a copy of it.
    A sentence whose labels contradict each other is named in a warning and left out. On a CPU,
    the same input, seed and number of threads give the same weights.
    """
    tags, encoded = TagSet(schema), list(zip(sentences, features, strict=True))
    if settings.attention is None:
        kinds = [{each.kind for each in s.annotations} for s in sentences if s.annotations]
        common = kinds.count({"sentence"}) > _SENTENCE_LABELS_FOR_ATTENTION * len(kinds)
        settings = replace(settings, attention=common)
    labelled = labelled_examples(encoded, tags, progress, levels=bool(settings.attention))
    borrowed = transfer_examples(transfer, tags)
    # A token is labelled if it is known to be in a span, or known not to be.
    masks = np.concatenate([each.lattice.allowed for each in labelled])
    tokens = int((masks[:, 0] != masks[:, 1:].any(axis=1)).sum())
    settings = settings.sized(tokens)
    steps = settings.steps(len(labelled), tokens, judged=judge is not None)
    steps = steps * (len(labelled) + len(borrowed)) // len(labelled)
    decay = settings.weight_decay * math.sqrt(min(1, _STEPS_AT_FULL_DECAY / steps))
    if start is not None and start.settings != settings:
        start = None
    # The weight decay stays that of the long run, whose last part this repeats.
    steps = steps if start is None else settings.resumed_steps(len(labelled))
    rng = np.random.default_rng(settings.seed)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        if start is None:
            front = embedder(features[0].shape[1], settings)
            network = Network(schema, front, settings).to(device)
            drawn = rng.permutation(len(features))[:_ADAPTED_ON]
            front.adapt([features[at][:_SAMPLED_TOKENS] for at in drawn])
        else:
            network = copy.deepcopy(start).to(device)
        with progress.task("Training", steps) as advance:
            curve = descend(network, [*labelled, *borrowed], steps, decay, rng, advance, judge)
        teacher = network
        unlabelled = [rows[:_SAMPLED_TOKENS] for s, rows in encoded if not s.annotations]
        if guessed := guesses(network, labelled, unlabelled) if settings.self_training else []:
            teacher = copy.deepcopy(network)
            copies = math.ceil(len(guessed) / len(labelled) / _GUESSES_PER_LABEL)
            # With many labels, a short second run would forget more than it learns.
            steps = max(settings.self_steps, steps // 2)
            with progress.task("Self-training", steps) as advance:
                descend(
                    network, [*labelled * copies, *borrowed, *guessed], steps, decay, rng, advance
                )
            # Two related networks err differently, and their mean is better than either.
            for own, old in zip(network.parameters(), teacher.parameters(), strict=True):
                own.detach().lerp_(old.detach(), _TEACHER_SHARE)
    teacher = teacher.eval() if PRESETS[settings.preset].keeps_teacher else network
    return Fitted(network.eval(), teacher, curve, resumed=start is not None)
