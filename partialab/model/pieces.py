"""Running a transformer over any number of word pieces, in overlapping windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from partialab.labels.tokens import Tokens
from partialab.model.batches import sorted_batches

_MAX_WINDOW = 512
_PIECES_PER_BATCH = 1024


@dataclass(frozen=True)
class _Window:
    """A run of one sentence's word pieces, of which ``keep`` is used."""

    sentence: int
    ids: list[int]
    keep: range


class Transformer(nn.Module):
    """Gives each word piece the states of the middle layer and the last two, side by side."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        super().__init__()
        self.model = model
        self.hidden_size: int = model.config.hidden_size
        # The special pieces that the model expects before and after a text.
        sample = tokenizer("a", return_special_tokens_mask=True)
        ids, special = sample["input_ids"], sample["special_tokens_mask"]
        self._before, self._after = (
            ids[: special.index(0)],
            ids[len(ids) - special[::-1].index(0) :],
        )
        self._padding = tokenizer.pad_token_id or 0
        positions = getattr(model.config, "max_position_embeddings", _MAX_WINDOW)
        # Some models reserve two positions for padding.
        limit = min(tokenizer.model_max_length, positions - 2, _MAX_WINDOW)
        self._room = limit - len(self._before) - len(self._after)

    def forward(self, sentences: Sequence[list[int]]) -> list[Tensor]:
        """``[pieces, 3 hidden]`` for each sentence's piece ids."""
        windows = [w for at, ids in enumerate(sentences) for w in _windows(at, ids, self._room)]
        kept: dict[int, Tensor] = {}
        for batch in sorted_batches([len(w.ids) + 2 for w in windows], _PIECES_PER_BATCH):
            for at, rows in zip(batch, self._states([windows[at] for at in batch]), strict=True):
                kept[at] = rows[len(self._before) :][windows[at].keep.start : windows[at].keep.stop]
        parts = [
            [torch.zeros(0, 3 * self.hidden_size, device=self.model.device)] for _ in sentences
        ]
        for at, window in enumerate(windows):
            parts[window.sentence].append(kept[at].float())
        return [torch.cat(each) for each in parts]

    def _states(self, batch: list[_Window]) -> Tensor:
        """``[windows, pieces, width]``, with the special pieces still in place."""
        rows = [torch.tensor([*self._before, *window.ids, *self._after]) for window in batch]
        pad = nn.utils.rnn.pad_sequence
        ids = pad(rows, batch_first=True, padding_value=self._padding)
        mask = pad([torch.ones_like(row) for row in rows], batch_first=True)
        model = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        layers = model(
            input_ids=ids.to(self.model.device),
            attention_mask=mask.to(self.model.device),
            output_hidden_states=True,
        ).hidden_states
        return torch.cat([layers[len(layers) // 2], *layers[-2:]], dim=2)


def piece_ranges(offsets: Sequence[tuple[int, int]], tokens: Tokens) -> NDArray[np.int64]:
    """``[tokens, 2]``: the first and end of the pieces that overlap each token."""
    pieces, places = np.array(offsets).reshape(-1, 2), np.array(tokens)
    first = np.searchsorted(pieces[:, 1], places[:, 0], side="right")
    stop = np.searchsorted(pieces[:, 0], places[:, 1], side="left")
    return np.column_stack([first, np.maximum(first, stop)])


def pooled(states: Tensor, ranges: Tensor) -> Tensor:
    """Average the ``states`` in each of the ``ranges``. An empty one gets zeros."""
    counts = ranges[:, 1] - ranges[:, 0]
    owners = torch.repeat_interleave(counts)
    shifts = ranges[:, 0] - (counts.cumsum(dim=0) - counts)
    pieces = torch.arange(len(owners), device=owners.device) + shifts[owners]
    sums = states.new_zeros(len(ranges), states.shape[1]).index_add(0, owners, states[pieces])
    return sums / counts.clamp(min=1)[:, None]


def _windows(sentence: int, ids: list[int], room: int) -> Iterator[_Window]:
    """Overlapping windows, so that every piece is read with context on both sides."""
    margin = room // 4
    done = 0
    while done < len(ids):
        first = max(0, min(done - margin, len(ids) - room))
        stop = len(ids) if first + room >= len(ids) else first + room - margin
        yield _Window(sentence, ids[first : first + room], range(done - first, stop - first))
        done = stop
