"""A trained tagger: an encoder, a schema and weights. It needs no database."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from partialab.labels import segmenter
from partialab.labels.annotation import Annotation
from partialab.labels.belief import Belief
from partialab.labels.calibration import Calibration
from partialab.labels.lattice import Lattice, implied_lattice
from partialab.labels.predictions import Prediction as Prediction
from partialab.labels.predictions import (
    Predictions,
    check_threshold,
    evidence_from_attention,
    evidence_from_spans,
    joined,
    texts_of,
)
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tokenizers import DEFAULT_TOKENIZER, tokenizing
from partialab.model.batches import Features
from partialab.model.device import resolve_device
from partialab.model.encoding.encoder import Encoder, Source
from partialab.model.encoding.features import features_of
from partialab.model.folder import PARTNER, read_model, write_model
from partialab.model.network.inference import averaged, infer, with_required_types
from partialab.model.network.modular_crf import Fitted
from partialab.model.votes.label_model import LabelModel
from partialab.progress import SILENT, Progress

_PREDICTION_CHUNK = 1024


class Tagger:
    """Finds and types spans. ``facts`` describes its training data, as JSON values.

    ``tokenizer`` is the name of the tokenizer used in training, which :meth:`predict` also uses.
    ``sentences`` is the project's rule for splitting texts: ``split``, ``long`` or ``keep``. A
    model of release 0.1.0 has None, which is ``keep`` here and ``long`` for files.

    With a ``partner``, which has an encoder of its own, their probabilities are averaged.

    With a ``label_model``, :meth:`complete` and :meth:`survey` also use the sentences' votes. It is
    not saved, because it belongs to a project's machines.
    """

    def __init__(
        self,
        encoder: Source,
        fitted: Fitted,
        facts: Mapping[str, Any] | None = None,
        tokenizer: str = DEFAULT_TOKENIZER,
        sentences: str | None = None,
    ) -> None:
        self.encoder = encoder
        self.network = fitted.network
        self.teacher = fitted.teacher
        self.facts = dict(facts or {})
        self.tokenizer = tokenizer
        self.sentences = sentences
        self.label_model: LabelModel | None = None
        self.partner: Tagger | None = None

    @property
    def schema(self) -> Schema:
        """The facets and types that it can predict."""
        return self.network.tags.schema

    @property
    def labelled_facets(self) -> tuple[str, ...]:
        """The facets that had training labels. Predictions leave out the others as pure guesses."""
        seen = self.facts.get("labelled_facets", self.schema.names)
        return tuple(name for name in self.schema.names if name in seen)

    @property
    def concurrent(self) -> bool:
        """Whether two threads that tag at once are faster than one, as with ONNX Runtime."""
        encoder, on_cpu = self.encoder, self.network.device.type == "cpu"
        return on_cpu and type(encoder) is Encoder and encoder.concurrent

    @property
    def calibration(self) -> Calibration | None:
        """What makes its scores probabilities. Models of releases before 0.1.3 have none."""
        return Calibration(*line) if (line := self.facts.get("calibration")) else None

    def predict(self, texts: Iterable[str] | str, *, threshold: float = 0) -> Predictions:
        """A prediction for each text, of any length, in a list that has ``to_frame()``.

        A single string counts as one text. From a pandas DataFrame, the column ``text`` is read.
        A text is split into sentences as the project's were, and offsets are into the whole text.
        Spans that score under ``threshold`` are left out.
        """
        check_threshold(threshold)
        strings, keys = texts_of(texts)
        ranges = [segmenter.ranges(text, self.sentences or "keep") for text in strings]
        pairs = list(zip(strings, ranges, strict=True))
        with tokenizing(self.tokenizer):
            guesses = iter(
                self.tag([Sentence.of(text[a:b]) for text, own in pairs for a, b in own])
            )
        found = [joined(text, [(start, next(guesses)) for start, _ in own]) for text, own in pairs]
        return Predictions((each.above(threshold) for each in found), keys, self.labelled_facets)

    def tag(
        self,
        sentences: Sequence[Sentence],
        *,
        cache: Path | None = None,
        progress: Progress = SILENT,
    ) -> list[Prediction]:
        """Like :meth:`predict`, for tokenised sentences. Their annotations are ignored."""
        return self._predictions(sentences, False, cache, progress)

    def complete(
        self,
        sentences: Sequence[Sentence],
        *,
        cache: Path | None = None,
        progress: Progress = SILENT,
    ) -> list[Prediction]:
        """Predict the best tags that agree with each sentence's annotations.

        Annotations that contradict each other, or name a type unknown to the model, are ignored.
        """
        return self._predictions(sentences, True, cache, progress)

    def survey(
        self,
        sentences: Sequence[Sentence],
        lattices: Sequence[Lattice],
        *,
        cache: Path | None = None,
        progress: Progress = SILENT,
    ) -> tuple[list[Features], list[Belief]]:
        """The input of a sampler: token vectors for measuring similarity, and tag probabilities."""
        features = features_of(sentences, self.encoder, cache=cache, progress=progress)
        beliefs = infer(self.teacher, features, lattices)
        if self.label_model:
            beliefs = self.label_model.combined(sentences, features, lattices, beliefs)
        return features if self.encoder.cached else [each.states for each in beliefs], beliefs

    def listen(self, voted: Sequence[Sentence], *, cache: Path | None = None) -> None:
        """Fit the ``label_model`` to sentences that have votes, and perhaps labels."""
        features = features_of(voted, self.encoder, cache=cache)
        tags, vectors = self.network.tags, self.encoder.cached
        self.label_model = LabelModel(voted, features, tags, vectors=vectors) if voted else None

    def save(self, folder: str | Path) -> None:
        """Write the weights, the encoder and a model card to a folder, atomically."""
        fitted = Fitted(self.network, self.teacher)
        parts = self.encoder, fitted, self.facts, self.tokenizer, self.sentences
        write_model(Path(folder), *parts, save_partner=self.partner.save if self.partner else None)

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        device: str = "auto",
        encoder: str | None = None,
        sentences: str | None = None,
    ) -> Self:
        """Read a saved tagger. A frozen ``encoder``, and ``sentences``, replace its own."""
        segmenter.check_rule(sentences)
        tagger = cls(*read_model(Path(folder), resolve_device(device), encoder))
        tagger.sentences = sentences or tagger.sentences
        if tagger.facts.get("partnered"):
            tagger.partner = cls.load(Path(folder, PARTNER), device=device, encoder=encoder)
        return tagger

    def _predictions(
        self,
        sentences: Sequence[Sentence],
        constrained: bool,
        cache: Path | None,
        progress: Progress,
    ) -> list[Prediction]:
        found: dict[int, Prediction] = {}
        non_empty = [index for index, sentence in enumerate(sentences) if sentence.tokens]
        for start in range(0, len(non_empty), _PREDICTION_CHUNK):
            indices = non_empty[start : start + _PREDICTION_CHUNK]
            chunk = [sentences[index] for index in indices]
            lattices = [self._lattice(sentence) for sentence in chunk] if constrained else None
            features, beliefs = self._beliefs(chunk, lattices, cache, progress)
            if lattices and self.label_model:
                beliefs = self.label_model.combined(chunk, features, lattices, beliefs)
            for index, belief in zip(indices, beliefs, strict=True):
                found[index] = self._prediction(sentences[index], belief, attend=not constrained)
        return [found.get(index) or Prediction(s.text, ()) for index, s in enumerate(sentences)]

    def _beliefs(
        self,
        sentences: Sequence[Sentence],
        lattices: Sequence[Lattice] | None,
        cache: Path | None,
        progress: Progress,
    ) -> tuple[list[Features], list[Belief]]:
        features = features_of(sentences, self.encoder, cache=cache, progress=progress)
        beliefs = infer(self.network, features, lattices)
        if lattices:
            beliefs = with_required_types(self.network, features, lattices, beliefs)
        if self.partner:
            _, others = self.partner._beliefs(sentences, lattices, cache, progress)
            for at, mean in enumerate(averaged(beliefs, others, self.network.tags)):
                # The two may put a type that must occur on different words, and so outvote it.
                if not lattices or all(mask[mean.path].any() for mask in lattices[at].required):
                    beliefs[at] = mean
        return features, beliefs

    def _lattice(self, sentence: Sentence) -> Lattice:
        lattice = implied_lattice(sentence, self.network.tags)
        return Lattice(lattice.allowed | True) if lattice.conflict else lattice

    def _prediction(self, sentence: Sentence, belief: Belief, *, attend: bool) -> Prediction:
        facets, tokens = self.labelled_facets, sentence.tokens
        spans = (
            Annotation("full", belief.spans(tokens, self.network.tags)).with_facets(facets).spans
        )
        if calibration := self.calibration:
            spans = tuple(replace(s, score=calibration.probability(s.score or 0)) for s in spans)
        if belief.attention is None or not attend:
            return Prediction(sentence.text, spans, evidence_from_spans(spans, tokens))
        labels = evidence_from_attention(*belief.attention, tokens, self.schema)
        return Prediction(sentence.text, spans, tuple(e for e in labels if e.label[0][0] in facets))
