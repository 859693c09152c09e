"""What a round needs of a model: a tagger that knows every label, and its view of the pool."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice
from partialab.labels.sentence import Sentence
from partialab.project.models import saved, training
from partialab.project.models.options import encoder_name
from partialab.project.workspace import Workspace

if TYPE_CHECKING:
    from partialab.model.encoding.encoder import Features, Source
    from partialab.model.tagger import Tagger


class Learner:
    """Keeps ``tagger`` up to date with a project. It is None while there is nothing to learn.

    It starts from ``models/latest``, retrains with the last options, and if ``save`` replaces that
    model. ``seed`` is for a project that has never trained. A final model is too slow to choose
    questions with, so its fast partner does that. It stays ``models/latest`` until labels change.
    """

    def __init__(self, space: Workspace, device: str, *, seed: int = 0, save: bool) -> None:
        self.tagger: Tagger | None = None
        self._space, self.device, self._seed, self._save = space, device, seed, save
        self._cache: Path | None = space.cache

    def update(self) -> training.Trained | None:
        """Retrain if the labels have changed. Returns the model's summary if one was saved."""
        space, device, trained = self._space, self.device, None
        last, fresh = saved.last_training(space)
        final = last is not None and saved.is_final(last)
        folder = space.latest_model / "partner" if final else space.latest_model
        if fresh and folder.is_dir():
            from partialab.model.tagger import Tagger

            self.tagger = training.with_votes(space, Tagger.load(folder, device=device))
            return None
        options = saved.last_options(space, self._seed)
        try:
            if self._save and not fresh:
                trained, self.tagger = training.train(space, options, device, warm=True)
            else:
                data = training.load_data(space)
                self.tagger = training.learn(space, data, options, device, warm=True)
        except training.NothingToLearnError:
            self.tagger = None
        return trained

    @property
    def voted(self) -> bool:
        """Whether the tagger's beliefs draw on the votes of a machine that is trusted."""
        return bool(self.tagger and self.tagger.label_model and self.tagger.label_model.trusted)

    @property
    def prelabelled(self) -> bool:
        """Whether one of those machines claims to mark every span, as a term list does not."""
        return bool(self.tagger and self.tagger.label_model and self.tagger.label_model.exhaustive)

    def encoder(self) -> Source:
        """The source of features to use before there is a tagger."""
        from partialab.model.device import resolve_device
        from partialab.model.encoding.registry import open_encoder

        name = encoder_name(self._space, saved.last_options(self._space))
        return open_encoder(name, device=resolve_device(self.device))

    def survey(
        self, sentences: Sequence[Sentence], lattices: Sequence[Lattice]
    ) -> tuple[list[Features], Sequence[Belief | None]]:
        """The features of each sentence, and the tagger's belief given its labels so far."""
        from partialab.model.encoding.features import features_of
        from partialab.model.encoding.language_check import warn_of_language

        cache, progress = self._cache, self._space.progress
        if self.tagger:
            return self.tagger.survey(sentences, lattices, cache=cache, progress=progress)
        warn_of_language(sentences, encoder := self.encoder(), progress)
        features = features_of(sentences, encoder, cache=cache, progress=progress)
        return features, [None] * len(sentences)
