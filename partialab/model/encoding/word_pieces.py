"""Running a transformer over any number of word pieces, in overlapping windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from partialab.labels.tokens import Tokens
from partialab.model.batches import sorted_batches

_MAX_WINDOW = 512
PIECES_PER_BATCH = 1024


@dataclass(frozen=True)
class Window:
    """Consecutive pieces of one sentence, with special tokens. Only the ``keep`` part is used."""

    sentence: int
    ids: list[int]
    keep: slice


class WindowSplitter:
    """Splits sentences into windows that fit a model with this number of ``positions``.

    A model without a limit, such as XLNet, reports -1 positions.
    """

    def __init__(self, tokenizer: Any, positions: int) -> None:
        # The special pieces that the model expects before and after a text.
        sample = tokenizer("a", return_special_tokens_mask=True)
        ids, special = sample["input_ids"], sample["special_tokens_mask"]
        self._before, self._after = (
            ids[: special.index(0)],
            ids[len(ids) - special[::-1].index(0) :],
        )
        # Some models reserve two positions for padding.
        usable = positions - 2 if positions > 0 else _MAX_WINDOW
        limit = min(tokenizer.model_max_length, usable, _MAX_WINDOW)
        self._capacity = limit - len(self._before) - len(self._after)
        if self._capacity < 1:
            raise ValueError(f"a window of {limit} pieces has no room for text")

    def windows(self, sentences: Sequence[list[int]]) -> list[Window]:
        """Overlapping windows, so that every piece is read with context on both sides."""
        return [window for at, ids in enumerate(sentences) for window in self._split(at, ids)]

    def _split(self, sentence: int, ids: list[int]) -> Iterator[Window]:
        capacity, margin = self._capacity, self._capacity // 4
        done = 0
        while done < len(ids):
            first = max(0, min(done - margin, len(ids) - capacity))
            stop = len(ids) if first + capacity >= len(ids) else first + capacity - margin
            wrapped = [*self._before, *ids[first : first + capacity], *self._after]
            shift = len(self._before) - first
            yield Window(sentence, wrapped, slice(done + shift, stop + shift))
            done = stop


def joined(
    windows: Sequence[Window], states: Mapping[int, Tensor], count: int, empty: Tensor
) -> list[Tensor]:
    """Join the ``states`` of the windows, keyed by index, into those of ``count`` sentences."""
    parts = [[empty] for _ in range(count)]
    for at, window in enumerate(windows):
        parts[window.sentence].append(states[at][window.keep].float())
    return [torch.cat(each) for each in parts]


def feature_layers(count: int) -> list[int]:
    """Which of the ``count`` hidden states form the features. State 0 is the embeddings."""
    return [count // 2, count - 2, count - 1]


class Transformer(nn.Module):
    """Concatenates the states of the middle layer and the last two, for each word piece."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        super().__init__()
        self.model = model
        self.hidden_size: int = model.config.hidden_size
        self._padding = tokenizer.pad_token_id or 0
        positions = getattr(model.config, "max_position_embeddings", _MAX_WINDOW)
        self._splitter = WindowSplitter(tokenizer, positions)

    def forward(self, sentences: Sequence[list[int]]) -> list[Tensor]:
        """``[pieces, 3 hidden]`` for each sentence's piece ids."""
        windows = self._splitter.windows(sentences)
        states: dict[int, Tensor] = {}
        for batch in sorted_batches([len(each.ids) for each in windows], PIECES_PER_BATCH):
            states.update(zip(batch, self._states([windows[at] for at in batch]), strict=True))
        empty = torch.zeros(0, 3 * self.hidden_size, device=self.model.device)
        return joined(windows, states, len(sentences), empty)

    def _states(self, batch: list[Window]) -> Tensor:
        """``[windows, pieces, width]``, with the special pieces still in place."""
        rows = [torch.tensor(window.ids) for window in batch]
        pad = nn.utils.rnn.pad_sequence
        ids = pad(rows, batch_first=True, padding_value=self._padding)
        mask = pad([torch.ones_like(row) for row in rows], batch_first=True)
        model = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        layers = model(
            input_ids=ids.to(self.model.device),
            attention_mask=mask.to(self.model.device),
            output_hidden_states=True,
        ).hidden_states
        return torch.cat([layers[at] for at in feature_layers(len(layers))], dim=2)


def piece_ranges(offsets: Sequence[tuple[int, int]], tokens: Tokens) -> NDArray[np.int64]:
    """``[tokens, 2]``: the start and end of the range of pieces that overlap each token."""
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
