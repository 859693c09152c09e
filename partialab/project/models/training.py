"""Training on what the store holds, and keeping the result."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from partialab.errors import PartialabError
from partialab.labels.metrics import Scores
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.model.fingerprints import is_intact, model_fingerprint
from partialab.model.settings import PRESETS
from partialab.model.training.data import TrainingData
from partialab.outputs import check_model_folder
from partialab.project.loop.pool_sample import unlabelled_sample
from partialab.project.models.evaluation import dev_gold, score_on_best
from partialab.project.models.options import TrainOptions, after_move, encoder_name
from partialab.project.workspace import Workspace
from partialab.store import corpus, history

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger


class NothingToLearnError(PartialabError):
    """No label that could be trained on says that there is a span."""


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

    def as_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        scores = self.scores.as_dict() if self.scores else None
        return {**vars(self), "model": str(self.model), "scores": scores}


@dataclass(frozen=True)
class Material:
    """What there is to train on. ``labelled`` is in the order in which labelling began."""

    schema: Schema
    labelled: Sequence[Sentence]
    unlabelled: Sequence[Sentence]
    digest: str
    transfer: Sequence[Sentence] = ()
    left_out: int = 0
    """How many pool sentences dev or test also has."""


def load_material(space: Workspace) -> Material:
    """Every trainable label, and a sample of the text without one."""
    with space.database.transaction() as connection:
        labelled = corpus.load_sentences(
            connection, corpus.trainable_ids(connection, labelled=True)
        )
        unlabelled = corpus.load_sentences(connection, unlabelled_sample(connection))
        transfer = corpus.load_sentences(connection, corpus.transfer_ids(connection))
        return Material(
            space.schema(connection),
            [*labelled.values()],
            [*unlabelled.values()],
            history.labels_digest(connection),
            [*transfer.values()],
            corpus.shared_with_scoring(connection),
        )


def learn(
    space: Workspace, material: Material, options: TrainOptions, device: str, *, warm: bool = False
) -> Tagger:
    """Train a tagger without saving it. If ``warm``, it may go on from the saved one."""
    settings = options.settings(transfer=bool(material.transfer))
    labels = [annotation for sentence in material.labelled for annotation in sentence.annotations]
    if not any(annotation.spans or annotation.labels for annotation in labels):
        raise NothingToLearnError(
            "There is nothing to learn from yet: no sentence outside dev and test has a span or a "
            "sentence label. Import labels, or run `partialab annotate` to ask for some."
        )
    from partialab.model.device import resolve_device
    from partialab.model.training.trainer import train_tagger

    warm = warm and PRESETS[settings.preset].warm_starts
    dev = dev_gold(space) if settings.patience else []
    data = TrainingData(
        material.schema, material.labelled, material.unlabelled, material.transfer, dev
    )
    return train_tagger(
        data,
        settings,
        device=resolve_device(device),
        encoder=encoder_name(space, options),
        vectors=Path(options.vectors) if options.vectors else None,
        earlier=_earlier(space, material, device) if warm else None,
        cache=space.cache,
        progress=space.progress,
    )


def _earlier(space: Workspace, material: Material, device: str) -> Tagger | None:
    """The saved tagger, unless it may know text that has since been removed or is now scored."""
    from partialab.model.encoding.registry import open_encoder
    from partialab.model.tagger import Tagger

    with space.database.transaction() as connection:
        last = _last(space, connection)
        usable = last is not None and _same_task(space, connection, last)
    # Removing anything blanks the digest.
    if not (usable and last and last.digest and last.summary.get("left_out") == material.left_out):
        return None
    if model_fault(space, last):
        return None
    try:
        tagger = Tagger.load(space.latest_model, device=device)
        today = open_encoder(last.summary["encoder"]).revision
    except PartialabError:  # training afresh replaces it
        return None
    return tagger if tagger.encoder.revision == today else None


def train(
    space: Workspace, options: TrainOptions, device: str, *, warm: bool = False
) -> tuple[Trained, Tagger]:
    """Train on every label, save the model as ``models/latest`` and score it if possible."""
    preset = PRESETS[options.settings().preset]
    tuned = Path(encoder_name(space, options)) if preset.tuned_encoder else None
    inputs = [options.vectors, tuned if tuned and tuned.is_absolute() else None]
    check_model_folder(space.latest_model, inputs=inputs)
    began = time.perf_counter()
    material = load_material(space)
    tagger = learn(space, material, options, device, warm=warm)
    seconds = time.perf_counter() - began
    with space.database.transaction() as connection:
        tagger.facts |= {"files": history.imported_files(connection), "scores": None}
    try:
        scored_on, scores = score_on_best(space, tagger)
        tagger.facts |= {"scored_on": scored_on, "scores": scores and scores.as_dict()}
    finally:  # the model card wants the scores, but a failure to score must not lose the model
        tagger.save(space.latest_model)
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
    )
    summary = {**trained.as_dict(), "options": asdict(options), "facets": material.schema.as_dict()}
    summary["encoder"] = encoder_name(space, options)
    summary["left_out"] = material.left_out
    summary["warm_starts"] = tagger.facts.get("warm_starts", 0)
    summary["fingerprint"] = model_fingerprint(space.latest_model)
    summary["project"] = str(space.folder.resolve())
    del summary["model"]
    folder = space.latest_model.relative_to(space.folder).as_posix()
    with space.database.transaction(write=True) as connection:
        history.add_training(connection, history.Training(folder, material.digest, summary))
    return trained, tagger


def last_training(space: Workspace) -> tuple[history.Training | None, bool]:
    """The newest training, and whether its model is intact and has today's labels and task."""
    with space.database.transaction() as connection:
        last = _last(space, connection)
        fresh = (
            last is not None
            and last.digest == history.labels_digest(connection)
            and _same_task(space, connection, last)
        )
    return last, fresh and last is not None and not model_fault(space, last)


def model_fault(space: Workspace, last: history.Training) -> str | None:
    """Why ``models/latest`` is not what the ``last`` training saved, or None if it is."""
    folder, summary = space.latest_model, last.summary
    if not folder.is_dir():
        return f"{last.folder} is missing."
    with suppress(OSError, ValueError, KeyError, TypeError):
        facts = json.loads((folder / "model.json").read_bytes())["facts"]
        same = all(facts[key] == summary[key] for key in ("sentences", "kinds", "scores"))
        frozen = PRESETS[summary["options"]["preset"]].frozen_encoder
        if same and is_intact(folder, summary.get("fingerprint"), frozen=frozen):
            return None
    shared = ", unless another folder has trained on this database since" * bool(space.db_url)
    return f"{last.folder} has been damaged or replaced since it was trained{shared}."


def _last(space: Workspace, connection: Connection) -> history.Training | None:
    """The newest training, with its paths as they are where the project is now."""
    last = history.last_training(connection)
    if last is None or "project" not in last.summary:
        return last
    summary = dict(last.summary)
    here = partial(after_move, Path(summary.pop("project")), space.folder)
    options = summary["options"]
    paths = {key: here(options[key]) for key in ("encoder", "vectors") if options[key]}
    summary |= {"encoder": here(summary["encoder"]), "options": options | paths}
    return replace(last, summary=summary)


def _same_task(space: Workspace, connection: Connection, last: history.Training) -> bool:
    """Whether a training had today's types and encoder."""
    encoder = encoder_name(space, TrainOptions(**last.summary["options"]))
    same_types = Schema.of(last.summary["facets"]) == space.schema(connection)
    return same_types and bool(last.summary["encoder"] == encoder)


def last_options(space: Workspace) -> TrainOptions:
    """The options of the newest training, or the defaults."""
    with space.database.transaction() as connection:
        last = _last(space, connection)
    return TrainOptions(**last.summary["options"]) if last else TrainOptions()


def current_tagger(
    space: Workspace, device: str, *, save: bool
) -> tuple[Tagger | None, Trained | None]:
    """A tagger that knows every label, retrained if need be. None if there is nothing to learn."""
    if last_training(space)[1]:
        from partialab.model.tagger import Tagger

        return Tagger.load(space.latest_model, device=device), None
    try:
        if save:
            trained, tagger = train(space, last_options(space), device, warm=True)
            return tagger, trained
        return learn(space, load_material(space), last_options(space), device, warm=True), None
    except NothingToLearnError:
        return None, None
