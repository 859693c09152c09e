"""Grouping sentences of similar length into batches, and padding them into tensors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Features = NDArray[Any]
"""A sentence as input to the network. Each token has a row of encoder states or of ids."""

TOKENS_PER_BATCH = 2048
_BATCHES_PER_BUCKET = 6
_T = TypeVar("_T")


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy the array to ``device``. A blocking copy to CUDA would wait for all queued work."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def padded(rows: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    """Stack ``[n, width]`` arrays into ``[B, N, width]``, padded with zeros."""
    stacked = np.zeros((len(rows), *np.max([row.shape for row in rows], axis=0)), rows[0].dtype)
    for target, row in zip(stacked, rows, strict=True):
        target[: len(row), : row.shape[1]] = row
    return to_device(stacked, device)


def lengths_of(rows: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    return to_device(np.array([len(each) for each in rows]), device)


def shuffled_batches(
    lengths: Sequence[int], size: int, rng: np.random.Generator
) -> Iterator[list[int]]:
    """An endless stream of batches of indices. Each index occurs once per epoch."""
    while True:
        order = rng.permutation(len(lengths)).tolist()
        batches: list[list[int]] = []
        for start in range(0, len(order), size * _BATCHES_PER_BUCKET):
            group = sorted(
                order[start : start + size * _BATCHES_PER_BUCKET], key=lengths.__getitem__
            )
            batches.extend(part.tolist() for part in np.array_split(group, -(-len(group) // size)))
        yield from (batches[index] for index in rng.permutation(len(batches)))


def split_batch(lengths: Sequence[int], tokens: int, limit: int) -> Iterator[list[int]]:
    """Split a batch's indices into parts of up to ``limit`` sentences and ``tokens`` padded tokens.

    A longer sentence is a part by itself, so that no other is padded to its length.
    """
    for similar in map(sorted, sorted_batches(lengths, tokens)):
        yield from (similar[start : start + limit] for start in range(0, len(similar), limit))


def sorted_batches(lengths: Sequence[int], tokens: int = TOKENS_PER_BATCH) -> Iterator[list[int]]:
    """Every index once, in batches of bounded size with little padding."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        count = max(1, tokens // lengths[order[start]])
        yield order[start : start + count]
        start += count


def batched(items: Iterable[_T], size: Callable[[_T], int], limit: int) -> Iterator[list[_T]]:
    """The items in order, in lists that each end as soon as their sizes add up to ``limit``."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
