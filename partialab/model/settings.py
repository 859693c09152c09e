"""How a model is built and trained. Importing this does not import torch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from partialab.errors import UsageError

DEFAULT_ENCODER = "intfloat/e5-small-v2"
ARCHITECTURES = ("crf", "t", "ti", "tig")
LOSSES = ("lattice", "masked")

_MANY_TOKENS = 20_000
_FOR_FEW: dict[str, Any] = {"width": 64, "dropout": 0.1, "token_dropout": 0.1, "epochs": 6}
_FOR_MANY = {"width": 128, "dropout": 0.3, "token_dropout": 0.2, "epochs": 18}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults serve from 20 labelled sentences to 20,000. docs/models.md gives the reasons."""

    architecture: str = "crf"
    loss: str = "lattice"
    by_parts: bool = True
    """Add to each tag's score those of its segmentation tag and its types."""

    width: int = 0
    """Of the projection and each BiLSTM. For it and the next three, 0 lets the labels decide."""

    dropout: float = 0.0
    token_dropout: float = 0.0
    epochs: int = 0
    learning_rate: float = 3e-3
    weight_decay: float = 3.0
    """At ``min_steps``. It falls with the square root of the steps, as the labels outweigh it."""

    batch_size: int = 16
    min_steps: int = 200
    max_steps: int = 6000
    self_training: bool = True
    """Go on to train on the unlabelled text, with its unlikely tags ruled out."""

    self_steps: int = 150
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("architecture", ARCHITECTURES), ("loss", LOSSES)):
            if getattr(self, name) not in choices:
                raise UsageError(
                    f"{getattr(self, name)!r} is no {name}. Choose from {', '.join(choices)}."
                )

    def sized(self, labelled_tokens: int) -> Settings:
        """With every 0 decided. On few labels, a narrow network and a short run are as good."""
        usual = _FOR_MANY if labelled_tokens > _MANY_TOKENS else _FOR_FEW
        return replace(self, **{key: getattr(self, key) or value for key, value in usual.items()})
