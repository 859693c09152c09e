"""Sentences of like length, padded into tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Features = NDArray[Any]
"""A sentence as a network takes it, a row for each token: an encoder's states, or ids."""

TOKENS_PER_BATCH = 2048
_SORTED_TOGETHER = 6
_T = TypeVar("_T")


def sent(array: NDArray[Any], device: torch.device) -> Tensor:
    """The array on ``device``. A plain copy to CUDA would first wait for all work queued there."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def padded(rows: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    """Stack ``[n, width]`` arrays into ``[B, N, width]``, with zeros past each one's edges."""
    stacked = np.zeros((len(rows), *np.max([row.shape for row in rows], axis=0)), rows[0].dtype)
    for target, row in zip(stacked, rows, strict=True):
        target[: len(row), : row.shape[1]] = row
    return sent(stacked, device)


def lengths_of(rows: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    return sent(np.array([len(each) for each in rows]), device)


def shuffled_batches(
    lengths: Sequence[int], size: int, rng: np.random.Generator
) -> Iterator[list[int]]:
    """Batches of indices without end, each index once in an epoch."""
    while True:
        order = rng.permutation(len(lengths)).tolist()
        batches: list[list[int]] = []
        for start in range(0, len(order), size * _SORTED_TOGETHER):
            group = sorted(order[start : start + size * _SORTED_TOGETHER], key=lengths.__getitem__)
            batches.extend(part.tolist() for part in np.array_split(group, -(-len(group) // size)))
        yield from (batches[index] for index in rng.permutation(len(batches)))


def parts_of(lengths: Sequence[int], tokens: int, most: int) -> Iterator[list[int]]:
    """A batch's indices, in parts of ``most`` sentences and ``tokens`` padded tokens at most.

    A longer sentence is a part by itself, so that no other is padded to its length.
    """
    for like in map(sorted, sorted_batches(lengths, tokens)):
        yield from (like[start : start + most] for start in range(0, len(like), most))


def sorted_batches(lengths: Sequence[int], tokens: int = TOKENS_PER_BATCH) -> Iterator[list[int]]:
    """Every index once, in batches of bounded size with little padding."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        count = max(1, tokens // lengths[order[start]])
        yield order[start : start + count]
        start += count


def batched(items: Iterable[_T], size: Callable[[_T], int], most: int) -> Iterator[list[_T]]:
    """The items in order, in lists that each end as soon as their sizes add up to ``most``."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
