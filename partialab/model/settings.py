"""How a model is built and trained. Importing this does not import torch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from partialab.errors import UsageError

DEFAULT_ENCODER = "intfloat/e5-small-v2"
MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
INT8 = "+int8"
"""The suffix that selects the quantised version of an encoder. Saved models and the cache use the
whole name, so quantised and exact features are never mixed."""

ARCHITECTURES = ("crf", "t", "ti", "tig")
LOSSES = ("lattice", "masked")
LANGUAGE_MODELS = ("word", "character")


@dataclass(frozen=True, kw_only=True)
class Preset:
    """How one preset differs from the others. Exactly one of the first three fields is true."""

    frozen_encoder: bool = False
    """Features come from a frozen transformer, so they can be cached."""

    tuned_encoder: bool = False
    """The transformer is part of the network, and is trained with it."""

    word_vectors: bool = False
    """There is no transformer. Tokens are embedded by word vectors and by their characters."""

    warm_starts: bool = False
    """A round may continue training from the previous model."""

    keeps_teacher: bool = False
    """The model also stores its network from before self-training, for choosing questions."""

    final: bool = False
    """It is for the final model: rounds go on with the options of the training before.

    Its encoder is tuned for a short run, and predicts in half precision wherever it trains in it.
    """

    replaces_mentions: bool = False
    """It also learns from copies of the sentences in which spans have changed places."""

    partnered: bool = False
    """A model of the ``fast`` preset is trained too, and their probabilities are averaged."""

    stretches: Mapping[str, float] = field(default_factory=dict)
    """How many times the usual steps an encoder needs, if it is slow to learn."""

    encoders: Mapping[str, str] = field(default_factory=dict)
    """Stronger encoders that replace a project's, unless training is given one by name."""

    calibration: tuple[float, float] = (1.0, 0.0)
    """The factor on the slope of ``Calibration.expected``, and what is added to its intercept."""

    encoder_rate: float = 0.03
    """Divided by its width, a tuned encoder's learning rate: 4e-5 for a model of base size."""

    epochs: int = 0
    """The default length of a run. With 0, it depends on the number of labels."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The values that replace the defaults of :class:`Settings`."""


_TUNED = {
    "width": 128,
    "dropout": 0.1,
    "token_dropout": 0.05,
    "learning_rate": 2e-3,
    "self_training": False,
}
PRESETS = {
    "fast": Preset(frozen_encoder=True, warm_starts=True, keeps_teacher=True),
    "finetune": Preset(tuned_encoder=True, calibration=(0.7, 0.0), epochs=5, defaults=_TUNED),
    "best": Preset(
        tuned_encoder=True,
        final=True,
        replaces_mentions=True,
        partnered=True,
        calibration=(1.0, 0.5),
        stretches={MULTILINGUAL_ENCODER: 2.5},
        encoders={DEFAULT_ENCODER: "FacebookAI/roberta-base"},
        encoder_rate=0.06,
        epochs=4,
        defaults=_TUNED | {"batch_size": 8, "min_steps": 100},
    ),
    "paper": Preset(
        word_vectors=True,
        defaults={
            "architecture": "tig",
            "loss": "masked",
            "by_parts": False,
            "surroundings": False,
            "width": 300,
            "dropout": 0.5,
            "optimiser": "sgd",
            "learning_rate": 0.01,
            "batch_size": 10,
            "patience": 30,
            "min_epochs": 120,
            "adversarial": 0.05,
            "self_training": False,
        },
    ),
}

_MANY_TOKENS = 20_000
_SMALL_NETWORK: dict[str, Any] = {"width": 64, "dropout": 0.1, "token_dropout": 0.1}
_LARGE_NETWORK: dict[str, Any] = {"width": 128, "dropout": 0.3, "token_dropout": 0.2}
_EPOCHS_FOR_MANY = 18
_MAX_EPOCHS = 300


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Hyperparameters. The defaults suit 20 to 20,000 labelled sentences: see docs/models.md."""

    preset: str = "fast"
    """The name of a row of ``PRESETS``. :meth:`of` also applies that preset's defaults."""

    architecture: str = "crf"
    loss: str = "lattice"
    by_parts: bool = True
    """Whether a tag's score includes the scores of its BIOES position and of its types."""

    crf: bool = True
    """If false, every module uses a softmax over each token's tags instead of a CRF."""

    width: int = 0
    """The size of the projection and of each BiLSTM.

    For this field and the next three, 0 chooses a value from the number of labels.
    """

    dropout: float = 0.0
    token_dropout: float = 0.0
    epochs: int = 0
    surroundings: bool | None = None
    """Whether to add a linear map of nearby tokens to each state. None adds it for few labels."""

    optimiser: str = "adamw"
    learning_rate: float = 3e-3
    weight_decay: float = 3.0
    """The value for 200 steps. It falls with the square root of the steps, as labels grow."""

    batch_size: int = 16
    min_steps: int = 150
    max_steps: int = 6000
    """The limits on the length of a run, if ``epochs`` is 0."""

    stretch: float = 1.0
    """The factor on the length of a fine-tuning run, if ``epochs`` is 0."""

    patience: int = 0
    """Stop after this many epochs without a better development score, once past ``min_epochs``."""

    min_epochs: int = 0
    adversarial: float = 0.0
    """The size of the adversarial perturbation of the embeddings, relative to their norm."""

    self_training: bool = True
    """Whether to continue training on the unlabelled text, with its unlikely tags ruled out."""

    self_steps: int = 150
    attention: bool | None = None
    """Whether to add the sentence classifier. None adds it if sentence labels are common."""

    sentence_weight: float = 1.0
    token_weight: float = 1.0
    range_weight: float = 0.01
    language_models: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "language_models", tuple(self.language_models))
        for name, value, choices in (
            ("preset", self.preset, PRESETS),
            ("architecture", self.architecture, ARCHITECTURES),
            ("loss", self.loss, LOSSES),
            ("optimiser", self.optimiser, ("adamw", "sgd")),
            *(("language model", each, LANGUAGE_MODELS) for each in self.language_models),
        ):
            if value not in choices:
                raise UsageError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")
        if self.epochs < 0:
            raise UsageError(f"The number of epochs must be 1 or more, not {self.epochs}.")
        if self.language_models and not PRESETS[self.preset].word_vectors:
            raise UsageError(
                "A transformer has already seen the words that a language model would predict. "
                "Use --language-models with --preset paper."
            )

    @classmethod
    def of(cls, preset: str = "fast", **changes: Any) -> Self:
        """A preset's settings, overridden by every change that is not None."""
        given = {key: value for key, value in changes.items() if value is not None}
        return replace(cls(preset=preset), **{**PRESETS[preset].defaults, **given})

    def sized(self, labelled_tokens: int) -> Settings:
        """Fill in what depends on the number of labels. With few, a small network does as well."""
        few = labelled_tokens <= _MANY_TOKENS
        defaults = _SMALL_NETWORK if few else _LARGE_NETWORK
        sizes = {key: getattr(self, key) or value for key, value in defaults.items()}
        near = few if self.surroundings is None else self.surroundings
        return replace(self, surroundings=near, **sizes)

    def can_resume(self, earlier: Settings) -> bool:
        """Whether a run may warm-start from a network trained with the ``earlier`` settings.

        Only long runs on many labels qualify, and only if the user has not set their length.
        """
        same = replace(self.sized(_MANY_TOKENS + 1), attention=earlier.attention) == earlier
        return same and PRESETS[self.preset].warm_starts and not (self.epochs or self.patience)

    def resumed_steps(self, sentences: int) -> int:
        """The number of steps in a warm start."""
        return max(round(6 * math.sqrt(sentences)), self.min_steps)

    def steps(self, sentences: int, labelled_tokens: int, *, judged: bool = False) -> int:
        """The number of steps in a run. ``judged`` means that a development score can stop it."""
        per_epoch = math.ceil(sentences / self.batch_size)
        if self.epochs:
            return self.epochs * per_epoch
        if self.patience:
            return (_MAX_EPOCHS if judged else self.min_epochs) * per_epoch
        if epochs := PRESETS[self.preset].epochs:
            return round(self.stretch * max(epochs * per_epoch, self.min_steps))
        # Actively selected sentences are hard, and take more passes to learn than random ones.
        steps = round(20 * math.sqrt(sentences))
        if labelled_tokens > _MANY_TOKENS:
            steps = max(steps, _EPOCHS_FOR_MANY * per_epoch)
        return min(max(steps, self.min_steps), self.max_steps)


def encoder_for(language: str) -> str:
    """The default encoder for a language's code or English name."""
    english = language.lower().replace("_", "-").split("-")[0] in ("en", "eng", "english")
    return DEFAULT_ENCODER if english else MULTILINGUAL_ENCODER
