"""Taking a stream of any length in portions of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


def portions(items: Iterable[_T], size: Callable[[_T], int], most: int) -> Iterator[list[_T]]:
    """The items in order, in lists that each end as soon as their sizes add up to ``most``."""
    portion, total = [], 0
    for item in items:
        portion.append(item)
        total += size(item)
        if total >= most:
            yield portion
            portion, total = [], 0
    if portion:
        yield portion
