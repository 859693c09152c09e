"""Folders that lie at the top of a checkout and inside the package in a wheel."""

from __future__ import annotations

from pathlib import Path


def bundled(name: str) -> Path:
    """The folder ``name``, such as ``migrations``, wherever this installation keeps it."""
    package = Path(__file__).resolve().parent
    packed = package / "_bundled" / name
    return packed if packed.is_dir() else package.parent / name
