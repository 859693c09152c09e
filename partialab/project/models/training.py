"""Training on a project's labels, and saving the model."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partialab.errors import PartialabError
from partialab.labels.metrics import Scores
from partialab.labels.particles import learned_particles
from partialab.labels.tokenizers import (
    DEFAULT_TOKENIZER,
    in_force,
    particles_of,
    tokenizing,
    with_particles,
)
from partialab.model.fingerprints import model_fingerprint
from partialab.model.settings import INT8, PRESETS
from partialab.model.training.data import NothingToLearnError as NothingToLearnError
from partialab.model.training.data import TrainingData, retokenised, type_texts
from partialab.outputs import check_model_folder
from partialab.project.models import kept
from partialab.project.models.comparison import warn_if_worse
from partialab.project.models.evaluation import calibrate, dev_gold, score_on_best
from partialab.project.models.options import TrainOptions, encoder_name
from partialab.project.models.pool_sample import unlabelled_sample, voted_sample
from partialab.project.models.saved import (
    is_final,
    model_problem,
    newest_training,
    same_task,
)
from partialab.project.workspace import Workspace
from partialab.store import corpus, history, relabels, votes

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger


@dataclass(frozen=True)
class Trained:
    """A saved model. ``scored_on`` is ``test``, ``dev`` or ``holdout``, if there are scores."""

    model: Path
    device: str
    seconds: float
    sentences: int
    kinds: dict[str, int]
    scored_on: str | None
    scores: Scores | None
    voted: int = 0
    """How many sentences were learned, wholly or partly, from the votes of machines."""

    worse_than: str | None = None
    """The name of the model before it, if that one is clearly better."""

    def as_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        scores = self.scores.as_dict() if self.scores else None
        return {**vars(self), "model": str(self.model), "scores": scores}


@dataclass(frozen=True, kw_only=True)
class StoredData(TrainingData):
    """A project's training data. ``labelled`` is in the order in which labelling began."""

    digest: str
    """Changes whenever the labels do."""

    left_out: int
    """How many pool sentences are also in the dev or test split."""

    tokenizer: str = DEFAULT_TOKENIZER
    """The project's, with the particles that its labels leave out of spans."""

    @property
    def learnable(self) -> bool:
        """Whether any label or vote says that there is a span."""
        stated = [each for sentence in self.labelled for each in sentence.annotations]
        stated += [v.annotation for each in self.voted for v in each.votes if v.stands_alone]
        return any(each.spans or each.labels for each in stated)


def load_data(space: Workspace) -> StoredData:
    """Every trainable label, and samples of the text with votes and of the other text."""
    with space.database.transaction() as connection:
        ids = [*relabels.learned_ids(connection), *unlabelled_sample(connection)]
        ids += voted_sample(connection) if votes.has_votes(connection) else ()
        # Together, so that a new type that only people or only machines have used counts for both.
        found = corpus.load_sentences(connection, dict.fromkeys(ids)).values()
        said = ((s.text, s.annotations or [v.annotation for v in s.votes]) for s in found)
        tokenizer = with_particles(space.config.tokenizer, learned_particles(said))
        if tokenizer != in_force():
            with tokenizing(tokenizer):
                found = corpus.load_sentences(connection, dict.fromkeys(ids)).values()
        schema = space.schema(connection)
        return StoredData(
            schema,
            [each for each in found if each.annotations],
            [each for each in found if not each.annotations],
            [*corpus.load_sentences(connection, corpus.transfer_ids(connection)).values()],
            descriptions=type_texts(schema, space.config.descriptions),
            digest=history.labels_digest(connection),
            left_out=corpus.shared_with_scoring(connection),
            tokenizer=tokenizer,
        )


def learn(
    space: Workspace, data: StoredData, options: TrainOptions, device: str, *, warm: bool = False
) -> Tagger:
    """Train a tagger without saving it. If ``warm``, it may warm-start from the saved one."""
    settings = options.settings(transfer=bool(data.transfer))
    if not data.learnable:
        raise NothingToLearnError(
            "There is nothing to learn from yet: no sentence outside dev and test has a span or a "
            "sentence label. Import labels, or run `partialab annotate` to ask for some."
        )
    from partialab.model.device import resolve_device
    from partialab.model.training.trainer import train_tagger

    warm = warm and PRESETS[settings.preset].warm_starts
    with tokenizing(data.tokenizer):
        dev = dev_gold(space) if settings.patience else data.dev
        tagger = train_tagger(
            replace(data, dev=dev, retokenised=retokenised(data.labelled)),
            settings,
            device=resolve_device(device),
            encoder=encoder_name(space, options),
            partner_encoder=encoder_name(space, TrainOptions()),
            vectors=Path(options.vectors) if options.vectors else None,
            earlier=_earlier(space, data, device) if warm else None,
            cache=space.cache,
            progress=space.progress,
        )
    tagger.sentences = space.sentence_rule() or "long"
    return tagger


def with_votes(space: Workspace, tagger: Tagger) -> Tagger:
    """A loaded tagger, made to use the project's votes as well, if it has any."""
    with space.database.transaction() as connection:
        if not votes.has_votes(connection):
            return tagger
    tagger.listen(load_data(space).voted, cache=space.cache)
    return tagger


def _earlier(space: Workspace, data: StoredData, device: str) -> Tagger | None:
    """The saved tagger, unless it may know text that has since been removed or is now scored."""
    from partialab.model.encoding.registry import open_encoder
    from partialab.model.tagger import Tagger

    with space.database.transaction() as connection:
        last = newest_training(space, connection)
        usable = last is not None and same_task(space, connection, last)
    # Removing anything blanks the digest.
    if not (usable and last and last.digest and last.summary.get("left_out") == data.left_out):
        return None
    if is_final(last) or model_problem(space, last):
        return None
    try:
        tagger = Tagger.load(space.latest_model, device=device)
        current = open_encoder(last.summary["encoder"]).revision
    except PartialabError:  # training from scratch replaces it
        return None
    return tagger if tagger.encoder.revision == current else None


def train(
    space: Workspace, options: TrainOptions, device: str, *, warm: bool = False
) -> tuple[Trained, Tagger]:
    """Train on every label, save the model as ``models/latest`` and score it if possible.

    A final model is also saved as ``models/preset-best``, where the next round does not replace it.
    """
    preset = PRESETS[options.settings().preset]
    tuned = Path(encoder_name(space, options).removesuffix(INT8)) if preset.tuned_encoder else None
    inputs = [options.vectors, tuned if tuned and tuned.is_absolute() else None]
    folders = [space.latest_model, space.best_model] if preset.final else [space.latest_model]
    for each in folders:
        check_model_folder(each, inputs=inputs)
    began = time.perf_counter()
    data = load_data(space)
    tagger = learn(space, data, options, device, warm=warm)
    seconds = time.perf_counter() - began
    if (particles := particles_of(data.tokenizer)) and data.tokenizer != in_force():
        space.progress.note(
            "Many spans end inside words, so the model splits off particles such as "
            f"{' '.join(particles[:5])}."
        )
    with space.database.transaction() as connection:
        tagger.facts |= {"files": history.imported_files(connection), "scores": None}
        last = history.last_training(connection)
    try:
        earlier = last and kept.keep(space, last)
        calibrate(space, tagger)
        scored_on, scores = score_on_best(space, tagger)
        tagger.facts |= {"scored_on": scored_on, "scores": scores and scores.as_dict()}
    finally:  # the model card wants the scores, but no failure here may lose the model
        tagger.save(space.latest_model)
        if preset.final:
            kept.copy_model(space.latest_model, space.best_model)
    if scored_on == "dev" and tagger.facts["curve"]:
        space.progress.note("The dev split chose the best epoch, so its score is optimistic.")
    trained = Trained(
        space.latest_model,
        str(tagger.network.device),
        round(seconds, 2),
        tagger.facts["sentences"],
        tagger.facts["kinds"],
        scored_on,
        scores,
        tagger.facts.get("voted", 0),
        warn_if_worse(space, tagger, scores, last, device) if earlier and last else None,
    )
    summary = {**trained.as_dict(), "options": asdict(options), "facets": data.schema.as_dict()}
    summary["encoder"] = encoder_name(space, options)
    summary["splitting"] = tagger.sentences
    summary["left_out"] = data.left_out
    summary["reliability"] = tagger.facts.get("reliability", [])
    summary["warm_starts"] = tagger.facts.get("warm_starts", 0)
    summary["fingerprint"] = model_fingerprint(space.latest_model)
    summary["project"] = str(space.folder.resolve())
    del summary["model"]
    folder = space.latest_model.relative_to(space.folder).as_posix()
    with space.database.transaction(write=True) as connection:
        history.add_training(connection, history.Training(folder, data.digest, summary))
    kept.prune(space)
    return trained, tagger
