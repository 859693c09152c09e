"""How a model is built and trained. Importing this does not import torch."""

from __future__ import annotations

from dataclasses import dataclass

from partialab.errors import UsageError

DEFAULT_ENCODER = "intfloat/e5-small-v2"
ARCHITECTURES = ("crf", "t", "ti", "tig")
LOSSES = ("lattice", "masked")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults serve from 20 labelled sentences to 20,000. See docs/models.md."""

    architecture: str = "crf"
    loss: str = "lattice"
    by_parts: bool = True
    """Add to each tag's score those of its segmentation tag and its types."""

    width: int = 128
    input_dropout: float = 0.15
    dropout: float = 0.1
    learning_rate: float = 2e-3
    weight_decay: float = 3.0
    batch_size: int = 16
    epochs: int = 8
    min_steps: int = 200
    max_steps: int = 6000
    self_training: bool = True
    """Go on to train on unlabelled text with its unlikely tags ruled out."""

    self_steps: int = 150
    self_threshold: float = 0.3
    self_weight: float = 1.0
    lstm_bias: float = 1.5
    lstm_gain: float = 2.0
    t_in: float = 0.1
    t_out: float = 0.3
    self_rate: float = 1.0
    wd_pow: float = 0.0
    self_rounds: int = 1
    partial_weight: float = 1.0
    token_dropout: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("architecture", ARCHITECTURES), ("loss", LOSSES)):
            if getattr(self, name) not in choices:
                raise UsageError(
                    f"{getattr(self, name)!r} is no {name}. Choose from {', '.join(choices)}."
                )
