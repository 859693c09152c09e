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
from partialab.model.encoding.encoder import Encoder, Source
from partialab.model.encoding.features import features_of
from partialab.model.encoding.finetuning import TunedEncoder
from partialab.model.encoding.language_check import warn_of_language
from partialab.model.encoding.registry import HUGGING_FACE, open_encoder, parts
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.network.word_embeddings import Vocabulary
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.model.tagger import Tagger
from partialab.model.training.optimiser import Judge
from partialab.model.training.stages import fit
from partialab.progress import SILENT, Progress

_FEWEST_TO_HOLD_OUT = 100


@dataclass(frozen=True)
class TrainingData:
    """What a tagger learns from."""

    schema: Schema
    labelled: Sequence[Sentence]
    unlabelled: Sequence[Sentence] = ()
    transfer: Sequence[Sentence] = ()
    """Labelled text of another task."""

    dev: Sequence[Gold] = ()
    """Scored after each epoch, for the early stop and the ``curve`` among the tagger's facts."""


def train_tagger(
    data: TrainingData,
    settings: Settings,
    *,
    device: torch.device,
    encoder: str | Source = DEFAULT_ENCODER,
    vectors: Path | None = None,
    earlier: Tagger | None = None,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Tagger:
    """Train a tagger. ``vectors`` is for the ``paper`` preset, and ``encoder`` for the others.

    An ``encoder`` that is already open is used under any preset. Where training afresh would take
    long, the run warm-starts from ``earlier``, which must have seen nothing that is now left out.
    """
    if earlier and (
        tagger := resume_tagger(earlier, data, settings, cache=cache, progress=progress)
    ):
        return tagger
    if vectors and settings.preset != "paper":
        raise UsageError("Only the paper preset reads word vectors. Add --preset paper.")
    labelled, dev, transfer = data.labelled, data.dev, data.transfer
    if transfer and settings.architecture == "crf":
        progress.warn("The crf architecture has no module for the transfer text, so it is unused.")
        transfer = ()
    if settings.patience and not dev:
        labelled, dev = _held_out(data, settings.seed)
    sentences = [*labelled, *(data.unlabelled if settings.self_training else ())]
    source: Source
    if not isinstance(encoder, str):
        source = encoder
    elif settings.preset == "paper":
        others = [*data.unlabelled, *(each.sentence for each in dev)]
        source = Vocabulary.of([*labelled, *transfer], others, vectors)
    else:
        tuned = settings.preset == "finetune"
        source = _tuned(encoder) if tuned else open_encoder(encoder, device=device)
        if isinstance(source, Encoder):
            warn_of_language(sentences, source, progress)
    features = features_of([*sentences, *transfer], source, cache=cache, progress=progress)
    fitted = fit(
        data.schema,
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


def _held_out(data: TrainingData, seed: int) -> tuple[Sequence[Sentence], list[Gold]]:
    """The labelled sentences without a tenth of the fully labelled ones, and that tenth."""
    records = (Record(s.text, s.annotations, tokens=s.tokens) for s in data.labelled)
    full = [each for each in gold_of(records, data.schema) if each.annotation.kind == "full"]
    if len(full) < _FEWEST_TO_HOLD_OUT:
        return data.labelled, []
    held = [full[at] for at in np.random.default_rng(seed).permutation(len(full))[::10]]
    texts = {each.sentence.text for each in held}
    return [each for each in data.labelled if each.text not in texts], held


def _judge(dev: Sequence[Gold], source: Source, cache: Path | None) -> Judge:
    features = features_of([each.sentence for each in dev], source, cache=cache)
    facets = {facet for each in dev for facet, _ in each.annotation.pairs()}

    def f1(network: Network) -> float:
        beliefs = zip(dev, infer(network, features), strict=True)
        found = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
        return score_against(dev, found, facets).f1

    return f1


# The largest share of the labelled sentences that a short run is trusted to learn.
_MOST_NEW = 0.25


def resume_tagger(
    earlier: Tagger,
    data: TrainingData,
    settings: Settings,
    *,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Tagger | None:
    """A tagger for ``data`` that starts from ``earlier``. None if it should start afresh.

    The caller vouches that ``earlier`` has seen nothing that may no longer be trained on.
    """
    new = len(data.labelled) - earlier.facts.get("sentences", 0)
    if (
        new > _MOST_NEW * len(data.labelled)
        or data.transfer
        or earlier.facts.get("transfer_sentences")
        or data.schema != earlier.schema
        or not settings.can_resume(earlier.teacher.settings)
    ):
        return None
    sentences = [*data.labelled, *(data.unlabelled if settings.self_training else ())]
    fitted = fit(
        data.schema,
        sentences,
        features_of(sentences, earlier.encoder, cache=cache, progress=progress),
        settings=settings,
        device=earlier.network.device,
        embedder=earlier.encoder.embedder,
        # The self-trained network would pass its own guesses on from round to round.
        start=earlier.teacher,
        progress=progress,
    )
    facts = earlier.facts | {
        **label_facts(data.labelled),
        "warm_starts": earlier.facts.get("warm_starts", 0) + 1 if fitted.resumed else 0,
    }
    return Tagger(earlier.encoder, fitted, facts, in_force())
