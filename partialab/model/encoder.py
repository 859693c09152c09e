"""A frozen Hugging Face encoder that gives one vector for each of our tokens."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.shapes import word_shapes

Features = NDArray[np.float16]
"""``[tokens, width]`` for one sentence: the encoder's states, then the word shapes."""

_MAX_WINDOW = 512
_PIECES_PER_BATCH = 1024


@dataclass(frozen=True)
class _Window:
    """A run of one sentence's word pieces, of which ``keep`` is used."""

    sentence: int
    first: int
    ids: list[int]
    keep: range


class Encoder:
    """Averages the middle layer and the last two over each token's word pieces.

    The weights load on first use, so a run whose features are all cached never pays for them.
    """

    def __init__(
        self, name: str, *, revision: str | None = None, device: torch.device | None = None
    ) -> None:
        self.name = name
        self._pinned = revision
        self._device = device or torch.device("cpu")

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or for a folder a digest that changes with its weights."""
        folder = Path(self.name)
        if folder.is_dir():
            return _folder_digest(folder)
        if self._pinned:
            return self._pinned
        from huggingface_hub import hf_hub_download

        try:
            try:
                config = hf_hub_download(self.name, "config.json", local_files_only=True)
            except FileNotFoundError:
                config = hf_hub_download(self.name, "config.json")
        except Exception as error:
            raise self._failure(error) from error
        return Path(config).parent.name

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]:
        """Features for sentences of any length. Each must have at least one token."""
        tokenizer, model = self._loaded
        pieces = tokenizer(
            [sentence.text for sentence in sentences],
            add_special_tokens=False,
            return_offsets_mapping=True,
            verbose=False,
        )
        before, after = self._frame
        positions = getattr(model.config, "max_position_embeddings", _MAX_WINDOW)
        # Some models reserve two positions for padding.
        limit = min(tokenizer.model_max_length, positions - 2, _MAX_WINDOW)
        room = limit - len(before) - len(after)
        windows = [
            window
            for index, ids in enumerate(pieces["input_ids"])
            for window in _windows(index, ids, room)
        ]
        width = 3 * model.config.hidden_size
        states = [np.zeros((len(ids), width), np.float32) for ids in pieces["input_ids"]]
        for batch in _batches(sorted(windows, key=lambda window: -len(window.ids))):
            for window, rows in zip(batch, self._states(batch), strict=True):
                shift = len(before) - window.first
                start, stop = window.keep.start, window.keep.stop
                states[window.sentence][start:stop] = rows[start + shift : stop + shift]
        return [
            np.hstack([_pooled(rows, offsets, sentence), word_shapes(sentence)])
            for rows, offsets, sentence in zip(
                states, pieces["offset_mapping"], sentences, strict=True
            )
        ]

    def _states(self, batch: list[_Window]) -> NDArray[np.float32]:
        """``[windows, pieces, width]``, with the special pieces still in place."""
        tokenizer, model = self._loaded
        before, after = self._frame
        rows = [torch.tensor([*before, *window.ids, *after]) for window in batch]
        pad = torch.nn.utils.rnn.pad_sequence
        ids = pad(rows, batch_first=True, padding_value=tokenizer.pad_token_id or 0)
        mask = pad([torch.ones_like(row) for row in rows], batch_first=True)
        with torch.inference_mode():
            layers = model(
                input_ids=ids.to(self._device),
                attention_mask=mask.to(self._device),
                output_hidden_states=True,
            ).hidden_states
            return torch.cat([layers[len(layers) // 2], *layers[-2:]], dim=2).cpu().numpy()

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """The special pieces that the model expects before and after a text."""
        sample = self._loaded[0]("a", return_special_tokens_mask=True)
        ids, special = sample["input_ids"], sample["special_tokens_mask"]
        return ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        where = {} if Path(self.name).is_dir() else {"revision": self.revision}
        try:
            try:
                tokenizer, model = _load(self.name, local_files_only=True, **where)
            except (OSError, ValueError):
                tokenizer, model = _load(self.name, **where)
        except Exception as error:
            raise self._failure(error) from error
        return tokenizer, model.to(self._device).eval()

    def _failure(self, error: Exception) -> PartialabError:
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return PartialabError(
            f"The encoder {self.name} cannot be loaded: {cause.rstrip('.')}. Check the name and "
            "that huggingface.co can be reached (HF_HUB_OFFLINE forbids it), or give --encoder "
            "a folder with a downloaded model: config.json, tokenizer.json and safetensors weights."
        )


def _load(name: str, **options: Any) -> tuple[Any, Any]:
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    options["trust_remote_code"] = False
    model = library.AutoModel.from_pretrained(
        name, use_safetensors=True, dtype=torch.float32, **options
    )
    tokenizer = library.AutoTokenizer.from_pretrained(name, **options)
    # Without its files a tokenizer still loads, knowing only its special pieces.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer that gives character offsets")
    return tokenizer, model.get_encoder() if model.config.is_encoder_decoder else model


def _folder_digest(folder: Path) -> str:
    """Sample each file, because reading gigabytes of weights on every start would be slow."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
        size = path.stat().st_size
        with path.open("rb") as file:
            for part in range(64):
                file.seek(size * part // 64)
                digest.update(file.read(4096))
    return digest.hexdigest()[:40]


def _windows(sentence: int, ids: list[int], room: int) -> Iterator[_Window]:
    """Overlapping windows, so that every piece is read with context on both sides."""
    margin = room // 4
    done = 0
    while done < len(ids):
        first = max(0, min(done - margin, len(ids) - room))
        stop = len(ids) if first + room >= len(ids) else first + room - margin
        yield _Window(sentence, first, ids[first : first + room], range(done, stop))
        done = stop


def _batches(longest_first: list[_Window]) -> Iterator[list[_Window]]:
    start = 0
    while start < len(longest_first):
        count = max(1, _PIECES_PER_BATCH // (len(longest_first[start].ids) + 2))
        yield longest_first[start : start + count]
        start += count


def _pooled(
    states: NDArray[np.float32], offsets: list[tuple[int, int]], sentence: Sentence
) -> Features:
    """Average the pieces that overlap each token. A token that the model drops gets zeros."""
    pieces, tokens = np.array(offsets).reshape(-1, 2), np.array(sentence.tokens)
    first = np.searchsorted(pieces[:, 1], tokens[:, 0], side="right")
    stop = np.searchsorted(pieces[:, 0], tokens[:, 1], side="left")
    means = np.zeros((len(tokens), states.shape[1]), np.float32)
    for token in np.flatnonzero(first < stop):
        means[token] = states[first[token] : stop[token]].mean(axis=0)
    largest = np.finfo(np.float16).max
    return means.clip(-largest, largest).astype(np.float16)
