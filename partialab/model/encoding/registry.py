"""Frozen encoders by name: a Hugging Face model, or ``NAME:ARGUMENT`` for a plugin's."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from partialab.errors import UsageError
from partialab.model.settings import INT8
from partialab.plugins import Registry

if TYPE_CHECKING:
    import torch

    from partialab.model.encoding.encoder import Source

HUGGING_FACE = "huggingface"
# A prefix has at least two letters, because a single letter is a Windows drive.
_PREFIX = re.compile(r"[\w-]{2,}:")


class EncoderFactory(Protocol):
    """Creates a source of features, which should load its weights only when it first encodes.

    ``revision`` is the one that a saved model was trained with, if there is a model.
    """

    def __call__(
        self, argument: str, /, *, revision: str | None, device: torch.device | None
    ) -> Source: ...


ENCODERS: Registry[EncoderFactory] = Registry("encoder")


def split_name(name: str) -> tuple[str, str]:
    """The registered name of an encoder's factory, and its argument."""
    if name in ENCODERS or (_PREFIX.match(name) and not Path(name).is_dir()):
        factory, _, argument = name.partition(":")
        return factory, argument
    return HUGGING_FACE, name


def open_encoder(
    name: str, *, revision: str | None = None, device: torch.device | None = None
) -> Source:
    """The encoder that ``--encoder`` names."""
    factory, argument = split_name(name)
    if factory == HUGGING_FACE and not argument:
        raise UsageError(f"Name a model or a folder, as in {HUGGING_FACE}:intfloat/e5-small-v2.")
    source = ENCODERS.named(factory)(argument, revision=revision, device=device)
    if factory != HUGGING_FACE:
        source.name = name  # the cache and saved models identify it by this name
    return source


def folder_of(name: str) -> Path | None:
    """The folder that holds an encoder's files, if its name gives one."""
    argument = split_name(name)[1].removesuffix(INT8)
    return Path(argument).resolve() if argument and Path(argument).is_dir() else None


def moved_to(name: str, folder: Path) -> str:
    """The name of the same encoder in another folder."""
    return f"{split_name(name)[0]}:{folder}{INT8 if name.endswith(INT8) else ''}"
