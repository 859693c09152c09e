"""Training on what the store holds, and keeping the result."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partialab.errors import PartialabError, UsageError
from partialab.labels.metrics import Scores
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.model.settings import Settings
from partialab.project.sample import unlabelled_sample
from partialab.project.scoring import score_on_best
from partialab.project.workspace import Workspace
from partialab.store import corpus, history

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger


class NothingToLearnError(PartialabError):
    """No label that could be trained on says that there is a span."""


@dataclass(frozen=True)
class TrainOptions:
    """The options of ``partialab train``. ``annotate`` retrains with the last ones used."""

    preset: str = "fast"
    architecture: str | None = None
    loss: str | None = None
    encoder: str | None = None
    seed: int = 0
    self_training: bool = True

    def settings(self) -> Settings:
        """The preset with these options applied."""
        if self.preset != "fast":
            raise UsageError(f"{self.preset!r} is no preset in this release. Use fast.")
        default = Settings(seed=self.seed, self_training=self.self_training)
        return replace(
            default,
            architecture=self.architecture or default.architecture,
            loss=self.loss or default.loss,
        )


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


def load_material(space: Workspace) -> Material:
    """Every trainable label, and a sample of the text without one."""
    with space.database.transaction() as connection:
        labelled = corpus.load_sentences(
            connection, corpus.trainable_ids(connection, labelled=True)
        )
        unlabelled = corpus.load_sentences(connection, unlabelled_sample(connection))
        digest = history.labels_digest(connection)
        return Material(
            space.schema(connection), [*labelled.values()], [*unlabelled.values()], digest
        )


def learn(space: Workspace, material: Material, options: TrainOptions, device: str) -> Tagger:
    """Train a tagger without saving it."""
    settings = options.settings()
    labels = [annotation for sentence in material.labelled for annotation in sentence.annotations]
    if not any(annotation.spans or annotation.labels for annotation in labels):
        raise NothingToLearnError(
            "There is nothing to learn from yet: no sentence outside dev and test has a span or a "
            "sentence label. Import labels, or run `partialab annotate` to ask for some."
        )
    from partialab.model.device import resolve_device
    from partialab.model.encoder import Encoder
    from partialab.model.features import features_of
    from partialab.model.tagger import Tagger
    from partialab.model.training import fit

    where = resolve_device(device)
    encoder = Encoder(encoder_name(space, options), device=where)
    sentences = [*material.labelled, *(material.unlabelled if settings.self_training else ())]
    features = features_of(sentences, encoder, cache=space.cache, progress=space.progress)
    fitted = fit(
        material.schema,
        sentences,
        features,
        settings=settings,
        device=where,
        progress=space.progress,
    )
    facts = {
        "sentences": len(material.labelled),
        "kinds": dict(Counter(annotation.kind for annotation in labels)),
        "labelled_facets": sorted({facet for label in labels for facet, _ in label.pairs()}),
    }
    return Tagger(encoder, fitted, facts)


def located(encoder: str | None) -> str | None:
    """An encoder's name, made absolute if it is a folder seen from the current one."""
    return str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder


def encoder_name(space: Workspace, options: TrainOptions) -> str:
    """The encoder to use. A folder is named in full, so that the model finds it from anywhere."""
    name = options.encoder or space.config.encoder
    folder = space.folder / Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def train(space: Workspace, options: TrainOptions, device: str) -> tuple[Trained, Tagger]:
    """Train on every label, save the model as ``models/latest`` and score it if possible."""
    began = time.perf_counter()
    material = load_material(space)
    tagger = learn(space, material, options, device)
    tagger.save(space.latest_model)
    seconds = time.perf_counter() - began
    scored_on, scores = score_on_best(space, tagger)
    trained = Trained(
        space.latest_model,
        str(tagger.network.mean.device),
        round(seconds, 2),
        tagger.facts["sentences"],
        tagger.facts["kinds"],
        scored_on,
        scores,
    )
    summary = {**trained.as_dict(), "options": asdict(options), "facets": material.schema.as_dict()}
    summary["encoder"] = tagger.encoder.name
    del summary["model"]
    folder = space.latest_model.relative_to(space.folder).as_posix()
    with space.database.transaction(write=True) as connection:
        history.add_training(connection, history.Training(folder, material.digest, summary))
    return trained, tagger


def last_training(space: Workspace) -> tuple[history.Training | None, bool]:
    """The newest training, and whether its model has today's labels, types and encoder."""
    with space.database.transaction() as connection:
        last = history.last_training(connection)
        fresh = (
            last is not None
            and last.digest == history.labels_digest(connection)
            and Schema.of(last.summary["facets"]) == space.schema(connection)
            and last.summary["encoder"]
            == encoder_name(space, TrainOptions(**last.summary["options"]))
        )
    return last, fresh and space.latest_model.is_dir()


def last_options(space: Workspace) -> TrainOptions:
    """The options of the newest training, or the defaults."""
    last, _ = last_training(space)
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
            trained, tagger = train(space, last_options(space), device)
            return tagger, trained
        return learn(space, load_material(space), last_options(space), device), None
    except NothingToLearnError:
        return None, None
