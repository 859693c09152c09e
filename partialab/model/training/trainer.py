"""The entry point of training, which turns sentences into a tagger under any preset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from partialab.errors import UsageError
from partialab.labels.calibration import Calibration, ambiguity
from partialab.labels.likeness import likeness
from partialab.labels.metrics import Gold, gold_of, score_against
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import in_conflict
from partialab.labels.tags import TagSet
from partialab.labels.tokenizers import in_force
from partialab.model.encoding.encoder import Features, Source
from partialab.model.encoding.features import features_of
from partialab.model.encoding.finetuning import TunedEncoder
from partialab.model.encoding.language_check import warn_of_language
from partialab.model.encoding.registry import HUGGING_FACE, open_encoder, split_name
from partialab.model.encoding.vocabulary import Vocabulary
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.settings import DEFAULT_ENCODER, INT8, PRESETS, Preset, Settings
from partialab.model.tagger import Tagger
from partialab.model.training.data import NothingToLearnError, TrainingData
from partialab.model.training.examples import voted_lattices
from partialab.model.training.optimiser import DevScorer
from partialab.model.training.stages import fit
from partialab.model.votes.label_model import LabelModel
from partialab.progress import SILENT, Progress

_MIN_TO_HOLD_OUT = 100
# A warm start is a short run, so it is trusted with at most this share of new sentences.
_MAX_NEW_SHARE = 0.25
# Up to this many labelled sentences, the types' names and descriptions are learned from too.
_FEW_SENTENCES = 100


def train_tagger(
    data: TrainingData,
    settings: Settings,
    *,
    device: torch.device,
    encoder: str | Source = DEFAULT_ENCODER,
    partner_encoder: str | Source | None = None,
    vectors: Path | None = None,
    earlier: Tagger | None = None,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Tagger:
    """Train a tagger, reading ``vectors`` or ``encoder`` as the preset requires.

    An ``encoder`` that is already open is used under any preset. If training from scratch would
    take long, the run warm-starts from ``earlier`` and keeps its encoder. The caller must ensure
    that ``earlier`` was not trained on any text that is now left out. A preset's fast partner
    reads ``partner_encoder``, and is left out if there is none.
    """
    preset = PRESETS[settings.preset]
    if vectors and not preset.word_vectors:
        raise UsageError("Only the paper preset reads word vectors. Add --preset paper.")
    if earlier and not _can_warm_start(earlier, data, settings):
        earlier = None
    if data.transfer and settings.architecture == "crf":
        progress.warn("The crf architecture has no module for the transfer text, so it is unused.")
        data = replace(data, transfer=())
    if settings.patience and not data.dev:
        data = _with_dev_set(data, settings.seed)
    unlabelled = [each for each in data.unlabelled if settings.self_training or each.votes]
    sentences = [*data.labelled, *unlabelled]
    source = earlier.encoder if earlier else encoder
    if isinstance(source, str):
        source = _open_source(source, preset, data, vectors, device)
        warn_of_language(sentences, source, progress)
    if stretch := preset.stretches.get(source.name.removesuffix(INT8)):
        settings = replace(settings, stretch=stretch)
    features = features_of([*sentences, *data.transfer], source, cache=cache, progress=progress)
    own, label_model, voted = features[: len(sentences)], None, {}
    used = [
        each
        for each in data.labelled
        if not in_conflict(each.text, each.annotations, data.schema, each.tokens)
    ]
    train = partial(fit, data.schema, device=device, embedder=source.embedder, progress=progress)
    if data.voted:
        tags, advisor = TagSet(data.schema), None
        label_model = LabelModel(sentences, own, tags, vectors=source.cached)
        _check_trust(label_model, data, progress)
        if label_model.deference:
            rows, sound = dict(zip(sentences, own, strict=True)), [*used, *unlabelled]
            plain = replace(settings, self_training=False)
            advisor = train(sound, [rows[each] for each in sound], settings=plain).network
        voted = voted_lattices(label_model, sentences, own, tags, advisor)
    few = len(used) + len(voted) <= _FEW_SENTENCES
    copies = features_of(data.retokenised, source, cache=cache, progress=progress)
    fitted = train(
        sentences,
        own,
        voted=voted,
        settings=settings,
        transfer=list(zip(data.transfer, features[len(sentences) :], strict=True)),
        retokenised=list(zip(data.retokenised, copies, strict=True)),
        described=_described(data, source, cache) if preset.frozen_encoder and few else None,
        replacing=source if preset.replaces_mentions else None,
        dev_score=_dev_scorer(data.dev, source, cache) if data.dev else None,
        # The self-trained network would pass its own guesses on from round to round.
        start=earlier.teacher if earlier else None,
    )
    labels = [annotation for sentence in used for annotation in sentence.annotations]
    trusted = label_model.trusted if label_model else ()
    cast = [v.annotation for sentence in voted for v in sentence.votes if v.machine in trusted]
    facts: dict[str, Any] = {
        "sentences": len(used),
        "conflicts": len(data.labelled) - len(used),
        "kinds": dict(Counter(annotation.kind for annotation in labels)),
        "labelled_facets": sorted(
            {facet for each in (*labels, *cast) for facet, _ in each.pairs()}
        ),
        "transfer_sentences": len(data.transfer),
        "curve": [round(score, 4) for score in fitted.curve],
        "warm_starts": earlier.facts.get("warm_starts", 0) + 1 if earlier and fitted.resumed else 0,
    }
    if label_model:
        facts |= {"voted": len(voted), "reliability": label_model.reliability()}
    facts["calibration"] = _expected_calibration(preset, [*dict.fromkeys([*used, *voted])])
    tagger = Tagger(source, fitted, facts, in_force())
    tagger.label_model = label_model
    if preset.partnered and partner_encoder:
        fast = Settings.of(architecture=settings.architecture, crf=settings.crf, seed=settings.seed)
        tagger.partner = train_tagger(
            data, fast, device=device, encoder=partner_encoder, cache=cache, progress=progress
        )
        tagger.facts["partnered"] = True
    return tagger


def _expected_calibration(preset: Preset, learned: Sequence[Sentence]) -> list[float]:
    said = (
        (sentence.text, annotation)
        for sentence in learned
        for annotation in sentence.annotations or [vote.annotation for vote in sentence.votes[:1]]
    )
    usual = Calibration.expected(len(learned), ambiguity(said))
    return [usual.slope * preset.calibration[0], usual.intercept + preset.calibration[1]]


def _described(
    data: TrainingData, source: Source, cache: Path | None
) -> dict[tuple[str, str], Features]:
    texts = [Sentence.of(text) for text in data.descriptions.values()]
    return dict(zip(data.descriptions, features_of(texts, source, cache=cache), strict=True))


def _check_trust(label_model: LabelModel, data: TrainingData, progress: Progress) -> None:
    machines = {vote.machine for sentence in data.voted for vote in sentence.votes}
    if not (ignored := ", ".join(sorted(machines - label_model.trusted))):
        return
    problem = f"The votes of {ignored} are ignored, because they are little better than chance."
    stated = (each for sentence in data.labelled for each in sentence.annotations)
    if not (label_model.trusted or any(each.spans or each.labels for each in stated)):
        raise NothingToLearnError(f"{problem} Add labels, or run `partialab annotate`.")
    progress.warn(problem)


def _can_warm_start(earlier: Tagger, data: TrainingData, settings: Settings) -> bool:
    """Whether the task is unchanged, and few enough sentences are new for a short run."""
    new = len(data.labelled) - sum(earlier.facts.get(key, 0) for key in ("sentences", "conflicts"))
    return (
        new <= _MAX_NEW_SHARE * len(data.labelled)
        and not (data.transfer or earlier.facts.get("transfer_sentences"))
        and not (data.voted or earlier.facts.get("voted"))
        and data.schema == earlier.schema
        and settings.can_resume(earlier.teacher.settings)
    )


def _open_source(
    encoder: str, preset: Preset, data: TrainingData, vectors: Path | None, device: torch.device
) -> Source:
    """The source of features that the preset calls for."""
    if preset.word_vectors:
        voted = (each for each in data.unlabelled if each.votes)
        others = [*data.unlabelled, *(each.sentence for each in data.dev)]
        return Vocabulary.of([*data.labelled, *data.transfer, *voted], others, vectors)
    if preset.frozen_encoder:
        return open_encoder(encoder, device=device)
    factory, argument = split_name(encoder)
    if factory != HUGGING_FACE:
        raise UsageError(f"The {factory} encoder cannot be fine-tuned. Use --preset fast.")
    return TunedEncoder(argument)


def _with_dev_set(data: TrainingData, seed: int) -> TrainingData:
    """Move a tenth of the fully labelled sentences to the development set, if there are enough."""
    # Without their tokens, which are split at the gold spans.
    records = (Record(each.text, each.annotations) for each in data.labelled)
    full = [each for each in gold_of(records, data.schema) if each.annotation.kind == "full"]
    if len(full) < _MIN_TO_HOLD_OUT:
        return data
    held = [full[at] for at in np.random.default_rng(seed).permutation(len(full))[::10]]
    texts = {likeness(each.sentence.text) for each in held}
    labelled, copies = (
        [each for each in own if likeness(each.text) not in texts]
        for own in (data.labelled, data.retokenised)
    )
    return replace(data, labelled=labelled, retokenised=copies, dev=held)


def _dev_scorer(dev: Sequence[Gold], source: Source, cache: Path | None) -> DevScorer:
    features = features_of([each.sentence for each in dev], source, cache=cache)
    facets = {facet for each in dev for facet, _ in each.annotation.pairs()}

    def f1(network: Network) -> float:
        beliefs = zip(dev, infer(network, features), strict=True)
        found = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
        return score_against(dev, found, facets).f1

    return f1
