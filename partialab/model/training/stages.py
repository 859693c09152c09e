"""The two stages of training a network: supervised training, and then self-training."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from partialab.labels.lattice import Lattice
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.model.encoding.encoder import Source
from partialab.model.network.embedding import Embedder, Projection
from partialab.model.network.modular_crf import Fitted, Network
from partialab.model.settings import PRESETS, Settings
from partialab.model.training.examples import (
    Encoded,
    copied_examples,
    labelled_examples,
    pseudo_labelled,
    replaced_examples,
    transfer_examples,
    type_examples,
)
from partialab.model.training.optimiser import DevScorer, optimise
from partialab.progress import SILENT, Progress

_SAMPLED_SENTENCES = 300
# Sampled text is cut to this many tokens per sentence, so that no sentence dominates.
_SAMPLED_TOKENS = 512
_STEPS_AT_FULL_DECAY = 200
_PSEUDO_PER_LABELLED = 2
_TEACHER_SHARE = 0.4
_SENTENCE_LABELS_FOR_ATTENTION = 0.2


def fit(
    schema: Schema,
    sentences: Sequence[Sentence],
    features: Sequence[Features],
    *,
    settings: Settings,
    device: torch.device,
    embedder: Callable[[int, Settings], Embedder] = Projection,
    transfer: Sequence[Encoded] = (),
    retokenised: Sequence[Encoded] = (),
    voted: Mapping[Sentence, Lattice] | None = None,
    described: Mapping[tuple[str, str], Features] | None = None,
    replacing: Source | None = None,
    dev_score: DevScorer | None = None,
    start: Network | None = None,
    progress: Progress = SILENT,
) -> Fitted:
    """Train a new network on the labelled sentences, then self-train it with the others.

    A ``voted`` sentence counts as labelled, with the tags that machines and people leave likely.
    If ``start`` has the right settings for these labels, a copy of it is trained briefly instead.
    ``described`` has the features of the types' descriptions. With the encoder ``replacing``,
    copies of the sentences with other mentions are learned from too.
    A sentence whose labels contradict each other is named in a warning and left out. On a CPU,
    the same input, seed and number of threads give the same weights.
    """
    tags, encoded = TagSet(schema), list(zip(sentences, features, strict=True))
    voted = voted or {}
    if settings.attention is None:
        kinds = [{a.kind for a in s.annotations} for s in sentences if s.annotations or s in voted]
        common = kinds.count({"sentence"}) > _SENTENCE_LABELS_FOR_ATTENTION * len(kinds)
        settings = replace(settings, attention=common)
    levels = bool(settings.attention)
    labelled = labelled_examples(encoded, tags, progress, levels=levels, voted=voted)
    transferred = transfer_examples(transfer, tags)
    # A token is labelled if it is known to be in a span, or known not to be. Votes do not count,
    # because a larger network would learn their mistakes.
    masks = (each.lattice.allowed for each in labelled if not each.voted)
    tokens = sum(int((mask[:, 0] != mask[:, 1:].any(axis=1)).sum()) for mask in masks)
    settings = settings.sized(tokens)
    steps = settings.steps(len(labelled), tokens, judged=dev_score is not None)
    steps = steps * (len(labelled) + len(transferred)) // len(labelled)
    decay = settings.weight_decay * math.sqrt(min(1, _STEPS_AT_FULL_DECAY / steps))
    if start is not None and start.settings != settings:
        start = None
    # The weight decay stays that of the long run, whose last part this repeats.
    steps = steps if start is None else settings.resumed_steps(len(labelled))
    rng = np.random.default_rng(settings.seed)
    others = transferred + (replaced_examples(labelled, replacing, tags, rng) if replacing else [])
    others += copied_examples(retokenised, tags)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        if start is None:
            input_layer = embedder(features[0].shape[1], settings)
            network = Network(schema, input_layer, settings).to(device)
            drawn = rng.permutation(len(features))[:_SAMPLED_SENTENCES]
            input_layer.adapt([features[at][:_SAMPLED_TOKENS] for at in drawn])
        else:
            network = copy.deepcopy(start).to(device)
        with progress.task("Training", steps) as advance:
            examples = [*labelled, *others, *type_examples(described or {}, tags)]
            curve = optimise(network, examples, steps, decay, rng, advance, dev_score)
        teacher = network
        unlabelled = [
            (s, rows[:_SAMPLED_TOKENS]) for s, rows in encoded if not (s.annotations or s in voted)
        ]
        if (
            pseudo := pseudo_labelled(network, labelled, unlabelled)
            if settings.self_training
            else []
        ):
            # A copy scatters an LSTM's weights. Moving it packs them again, as cuDNN needs.
            teacher = copy.deepcopy(network).to(device)
            copies = math.ceil(len(pseudo) / len(labelled) / _PSEUDO_PER_LABELLED)
            # With many labels, a short second run would forget more than it learns.
            steps = max(settings.self_steps, steps // 2)
            with progress.task("Self-training", steps) as advance:
                examples = [*labelled * copies, *others, *pseudo]
                optimise(network, examples, steps, decay, rng, advance)
            # The two networks make different errors, and their average is better than either.
            for own, old in zip(network.parameters(), teacher.parameters(), strict=True):
                own.detach().lerp_(old.detach(), _TEACHER_SHARE)
    teacher = teacher.eval() if PRESETS[settings.preset].keeps_teacher else network
    return Fitted(network.eval(), teacher, curve, resumed=start is not None)
