"""Features that stay on a GPU for a whole run, so that a step sends only their row numbers."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from partialab.model.batches import Features, lengths_of, to_device
from partialab.model.device import free_memory

_SHARE_OF_FREE_MEMORY = 0.5
_UPLOAD_CHUNK = 512


class GpuFeatures:
    """The tokens of many sentences in one table. Row 0 is padding."""

    def __init__(self, features: Sequence[Features], device: torch.device) -> None:
        # Arrays are looked up by id(), which is valid only while a reference is held.
        self._held = held = _distinct(features)
        firsts = np.cumsum([1, *map(len, held)]).tolist()
        self._firsts = dict(zip(map(id, held), firsts, strict=False))
        dtype = torch.from_numpy(np.zeros(0, held[0].dtype)).dtype
        self._table = torch.zeros(firsts[-1], held[0].shape[1], dtype=dtype, device=device)
        for at in range(0, len(held), _UPLOAD_CHUNK):
            rows = torch.from_numpy(np.concatenate(held[at : at + _UPLOAD_CHUNK]))
            self._table.narrow(0, firsts[at], len(rows)).copy_(rows)

    @classmethod
    def upload(cls, features: Sequence[Features], device: torch.device) -> Self | None:
        """Upload the features. None on the CPU, or if they need over half of the free memory."""
        size = sum(rows.nbytes for rows in _distinct(features))
        if size > _SHARE_OF_FREE_MEMORY * free_memory(device):
            return None
        try:
            return cls(features, device)
        except torch.OutOfMemoryError:  # another program took the memory first
            return None

    def inputs(self, features: Sequence[Features]) -> tuple[Tensor, Tensor]:
        """The zero-padded ``[B, N, width]`` features of a batch, and its lengths."""
        lengths = np.array([[len(rows)] for rows in features])
        firsts = np.array([[self._firsts[id(rows)]] for rows in features])
        position = np.arange(lengths.max())
        places = to_device(np.where(position < lengths, firsts + position, 0), self._table.device)
        return torch.nn.functional.embedding(places, self._table), lengths_of(
            features, places.device
        )


def _distinct(features: Sequence[Features]) -> list[Features]:
    return list({id(rows): rows for rows in features}.values())
