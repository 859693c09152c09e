"""What a user chooses about training, and which encoder that means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partialab.model.settings import INT8, Settings
from partialab.project.workspace import Workspace

_NOT_SETTINGS = ("encoder", "vectors")


@dataclass(frozen=True)
class TrainOptions:
    """The options of ``partialab train``. ``annotate`` retrains with the last ones used."""

    preset: str = "fast"
    architecture: str | None = None
    loss: str | None = None
    encoder: str | None = None
    seed: int = 0
    self_training: bool | None = None
    epochs: int | None = None
    crf: bool | None = None
    attention: bool | None = None
    language_models: Sequence[str] | None = None
    vectors: str | None = None

    def settings(self, *, transfer: bool = False) -> Settings:
        """The preset with these options applied. Text of another task needs a modular network."""
        changes = {key: value for key, value in vars(self).items() if key not in _NOT_SETTINGS}
        if transfer and not self.architecture:
            changes["architecture"] = "tig"
        return Settings.of(**changes)


def located(encoder: str | None) -> str | None:
    """An encoder's name, made absolute if it is a folder seen from the current one."""
    return encoder and _seen_from(Path(), encoder)


def encoder_name(space: Workspace, options: TrainOptions) -> str:
    """The encoder to use. A folder is named in full, so that the model finds it from anywhere."""
    return _seen_from(space.folder, options.encoder or space.config.encoder)


def _seen_from(place: Path, encoder: str) -> str:
    model = encoder.removesuffix(INT8)
    folder = place / Path(model).expanduser()
    return str(folder.resolve()) + encoder.removeprefix(model) if folder.is_dir() else encoder
