"""Data folders that are at the top of a checkout, but inside the package in a wheel."""

from pathlib import Path


def bundled(name: str) -> Path:
    """The path of the folder ``name``, such as ``migrations``, in this installation."""
    package = Path(__file__).resolve().parent
    packed = package / "_bundled" / name
    return packed if packed.is_dir() else package.parent / name
