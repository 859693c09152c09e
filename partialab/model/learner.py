"""From sentences to a tagger, under any preset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from partialab.errors import UsageError
from partialab.labels.gold import Gold, gold_of, score_against
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tokenizers import in_force
from partialab.model.descent import Judge
from partialab.model.encoder import Encoder, Source
from partialab.model.encoders import HUGGING_FACE, open_encoder, parts
from partialab.model.features import features_of
from partialab.model.finetuning import TunedEncoder
from partialab.model.inference import infer
from partialab.model.language import warn_of_language
from partialab.model.network import Network
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.model.tagger import Tagger
from partialab.model.training import fit
from partialab.model.words import Vocabulary
from partialab.progress import SILENT, Progress

_FEWEST_TO_HOLD_OUT = 100


@dataclass(frozen=True)
class Lesson:
    """What a tagger learns from."""

    schema: Schema
    labelled: Sequence[Sentence]
    unlabelled: Sequence[Sentence] = ()
    transfer: Sequence[Sentence] = ()
    """Labelled text of another task."""

    dev: Sequence[Gold] = ()
    """Scored after each epoch, for the early stop and the ``curve`` among the tagger's facts."""


def train_tagger(
    lesson: Lesson,
    settings: Settings,
    *,
    device: torch.device,
    encoder: str = DEFAULT_ENCODER,
    vectors: Path | None = None,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Tagger:
    """Train a tagger. ``vectors`` is for the ``paper`` preset, and ``encoder`` for the others."""
    if vectors and settings.preset != "paper":
        raise UsageError("Only the paper preset reads word vectors. Add --preset paper.")
    labelled, dev, transfer = lesson.labelled, lesson.dev, lesson.transfer
    if transfer and settings.architecture == "crf":
        progress.warn("The crf architecture has no module for the transfer text, so it is unused.")
        transfer = ()
    if settings.patience and not dev:
        labelled, dev = _held_out(lesson, settings.seed)
    sentences = [*labelled, *(lesson.unlabelled if settings.self_training else ())]
    source: Source
    if settings.preset == "paper":
        others = [*lesson.unlabelled, *(each.sentence for each in dev)]
        source = Vocabulary.of([*labelled, *transfer], others, vectors)
    else:
        tuned = settings.preset == "finetune"
        source = _tuned(encoder) if tuned else open_encoder(encoder, device=device)
        if isinstance(source, Encoder):
            warn_of_language(sentences, source, progress)
    features = features_of([*sentences, *transfer], source, cache=cache, progress=progress)
    fitted = fit(
        lesson.schema,
        sentences,
        features[: len(sentences)],
        settings=settings,
        device=device,
        embedder=source.embedder,
        transfer=list(zip(transfer, features[len(sentences) :], strict=True)),
        judge=_judge(dev, source, cache) if dev else None,
        progress=progress,
    )
    facts = {
        **label_facts(labelled),
        "transfer_sentences": len(transfer),
        "curve": [round(score, 4) for score in fitted.curve],
    }
    return Tagger(source, fitted, facts, in_force())


def label_facts(labelled: Sequence[Sentence]) -> dict[str, Any]:
    """What a tagger records of the labels that it was trained on."""
    labels = [annotation for sentence in labelled for annotation in sentence.annotations]
    return {
        "sentences": len(labelled),
        "kinds": dict(Counter(annotation.kind for annotation in labels)),
        "labelled_facets": sorted({facet for label in labels for facet, _ in label.pairs()}),
    }


def _tuned(encoder: str) -> TunedEncoder:
    maker, argument = parts(encoder)
    if maker != HUGGING_FACE:
        raise UsageError(f"The {maker} encoder cannot be fine-tuned. Use --preset fast.")
    return TunedEncoder(argument)


def _held_out(lesson: Lesson, seed: int) -> tuple[Sequence[Sentence], list[Gold]]:
    """The labelled sentences without a tenth of the fully labelled ones, and that tenth."""
    records = (Record(s.text, s.annotations, tokens=s.tokens) for s in lesson.labelled)
    full = [each for each in gold_of(records, lesson.schema) if each.annotation.kind == "full"]
    if len(full) < _FEWEST_TO_HOLD_OUT:
        return lesson.labelled, []
    held = [full[at] for at in np.random.default_rng(seed).permutation(len(full))[::10]]
    texts = {each.sentence.text for each in held}
    return [each for each in lesson.labelled if each.text not in texts], held


def _judge(dev: Sequence[Gold], source: Source, cache: Path | None) -> Judge:
    features = features_of([each.sentence for each in dev], source, cache=cache)
    facets = {facet for each in dev for facet, _ in each.annotation.pairs()}

    def f1(network: Network) -> float:
        beliefs = zip(dev, infer(network, features), strict=True)
        found = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
        return score_against(dev, found, facets).f1

    return f1
