"""Finding likely label errors by cross-validation.

A label is scored by the probability of its least likely token, under a model that was not trained
on it. Boundaries and types are scored separately.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partialab.labels.annotation import Span, Stretch
from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice, lattice_of
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.project.models import saved, training
from partialab.project.models.options import TrainOptions
from partialab.project.workspace import Workspace

# A boundary can be wrong in more ways than a type, so each wrong one is less likely. Without
# this, boundaries crowd types out of the list.
_WAYS_TO_MISPLACE = 3


@dataclass(frozen=True)
class Opinion:
    """A model's view of a labelled sentence that it was not trained on."""

    trust: float
    """From 0 to 1: about the probability of what the labels say of the least likely token."""

    word: Stretch | None
    """That token. None if the suspected error is a type that should occur somewhere."""

    spans: tuple[Span, ...]
    """The spans that the model predicts."""


def opinions(
    space: Workspace, sentences: Sequence[Sentence], *, folds: int, device: str, seed: int
) -> dict[int, Opinion]:
    """A cross-validated opinion by index, for the sentences where it differs from the labels."""
    from partialab.model.encoding.features import features_of
    from partialab.model.network.inference import infer

    data = replace(training.load_data(space), unlabelled=[])
    encoder = saved.last_options(space).encoder
    options = TrainOptions(encoder=encoder, seed=seed, self_training=False)
    fold_of = np.random.default_rng(seed).permutation(len(sentences)) % folds
    found = {}
    for fold in range(min(folds, len(sentences))):
        space.progress.note(f"Checking the labels: fold {fold + 1} of {folds}.")
        rest = [sentences[index] for index in np.flatnonzero(fold_of != fold)]
        try:
            tagger = training.learn(space, replace(data, labelled=rest), options, device)
        except training.NothingToLearnError:
            continue
        held = {int(index): sentences[index] for index in np.flatnonzero(fold_of == fold)}
        features = features_of(
            [*held.values()], tagger.encoder, cache=space.cache, progress=space.progress
        )
        tags = tagger.network.tags
        for index, belief in zip(held, infer(tagger.network, features), strict=True):
            lattice = lattice_of(held[index], tags)
            agrees = lattice.allowed[np.arange(len(belief.path)), belief.path].all()
            if not (agrees and all(mask[belief.path].any() for mask in lattice.required)):
                found[index] = _opinion(held[index], lattice, belief, tags)
    return found


def _opinion(sentence: Sentence, lattice: Lattice, belief: Belief, tags: TagSet) -> Opinion:
    # [tags, positions]
    table = tags.membership(0)
    # each [tokens]: the probability of the labelled position in a span, then of the type given that
    placed = ((belief.marginals @ table) * (lattice.allowed @ table)).sum(axis=1)
    typed = (belief.marginals * lattice.allowed).sum(axis=1) / np.maximum(placed, 1e-30)
    trust = np.minimum(_WAYS_TO_MISPLACE * placed, typed)
    scores: list[tuple[float, Stretch | None]] = [
        (float(trust.min()), sentence.tokens[int(trust.argmin())]),
        *((float(belief.marginals[:, mask].sum()), None) for mask in lattice.required),
    ]
    least, word = min(scores, key=lambda score: score[0])
    return Opinion(least, word, belief.spans(sentence.tokens, tags))
