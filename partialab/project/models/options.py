"""The options of training, and the encoder that they name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partialab.model.settings import INT8, PRESETS, Settings
from partialab.project.workspace import Workspace

_NOT_SETTINGS = ("encoder", "vectors")


@dataclass(frozen=True)
class TrainOptions:
    """The options of ``partialab train``. Rounds use the last that were not ``final``."""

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
    """An encoder's name, made absolute if it is a folder relative to the current one."""
    return encoder and resolved(Path(), encoder)


def encoder_name(space: Workspace, options: TrainOptions) -> str:
    """The encoder to use. A folder is named in full, so that the model finds it from anywhere."""
    own = space.config.encoder
    stronger = PRESETS[options.preset].encoders.get(own.removesuffix(INT8))
    return resolved(space.folder, options.encoder or stronger or own)


def resolved(place: Path, name: str) -> str:
    """An encoder's or a file's name, made absolute if it is a path relative to ``place``."""
    plain = name.removesuffix(INT8)
    path = place / Path(plain).expanduser()
    local = path.is_dir() or name.startswith("./")
    return str(path.resolve()) + name.removeprefix(plain) if local else name


def portable(project: Path, name: str) -> str:
    """The name to store. A path inside the ``project`` is relative, so that it moves with it."""
    path, home = Path(name), project.resolve()
    return f"./{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else name


def after_move(old: Path, new: Path, name: str) -> str:
    """An encoder's or a file's name, after its project has moved from ``old`` to ``new``."""
    moved = resolved(new, portable(old, name))
    return moved if Path(moved.removesuffix(INT8)).exists() else name
