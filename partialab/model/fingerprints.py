"""Hashes that detect changes to a model's files. Importing this does not import torch."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open

from partialab.outputs import ENCODER_FILES

_SAMPLES = 64
_READ_WHOLE = 16 * 2**20


def encoder_revision(folder: Path) -> str:
    """A hash of the weights and configuration. Saved models record it, so it must stay stable."""
    return _digest([*folder.glob("*.safetensors"), *folder.glob("*.json")], lambda size: 4096)


def model_fingerprint(folder: Path) -> dict[str, str]:
    """A hash of each file that a saved model may load, keyed by its path within ``folder``."""
    return {
        path.relative_to(folder).as_posix(): _fingerprint(path)
        for model in (folder, folder / "partner")
        for place in (model, model / "encoder")
        for pattern in ENCODER_FILES
        for path in place.glob(pattern)
    }


def is_intact(folder: Path, fingerprint: Mapping[str, str] | None, *, frozen: bool) -> bool:
    """Whether a saved model still has its ``fingerprint``. A ``frozen`` encoder may be missing.

    Release 0.1.0 recorded no fingerprint. For its models, this detects only unreadable weights.
    """
    without_encoder = frozen and not (folder / "encoder").exists()
    try:
        if fingerprint is None:
            for path in (folder / "model.safetensors", *folder.glob("encoder/[!.]*.safetensors")):
                with safe_open(path, "numpy"):
                    pass
        return all(
            (without_encoder and name.startswith("encoder/"))
            or _fingerprint(folder / name) == digest
            for name, digest in (fingerprint or {}).items()
        )
    except (OSError, SafetensorError):
        return False


def _fingerprint(file: Path) -> str:
    return _digest([file], lambda size: min(size, _READ_WHOLE) // _SAMPLES + 1)


def _digest(files: Iterable[Path], sample_size: Callable[[int], int]) -> str:
    """Sample each file, because reading gigabytes of weights on every start would be slow."""
    digest = hashlib.sha256()
    for path in sorted(files):
        size = path.stat().st_size
        with path.open("rb") as file:
            for part in range(_SAMPLES):
                file.seek(size * part // _SAMPLES)
                digest.update(file.read(sample_size(size)))
    return digest.hexdigest()[:40]
