"""Rei & Søgaard 2019's two objectives that need no labels: predict a word from its neighbours."""

from __future__ import annotations

from collections.abc import Collection

import torch
from torch import Tensor, nn

from partialab.model.network.layers import length_mask
from partialab.model.network.word_embeddings import SPELLING_SIZE, UNKNOWN

WEIGHT = 0.1
_MAX_WORDS = 7500
_HIDDEN = 50


class LanguageModels(nn.Module):
    """Under ``word``, a forward state predicts the next word and a backward one the previous.

    Under ``character``, the spellings of a word's two neighbours predict it.
    """

    def __init__(self, kinds: Collection[str], width: int, words: int) -> None:
        super().__init__()
        self.words = min(words, _MAX_WORDS)
        sizes = {"next": width // 2, "previous": width // 2} if "word" in kinds else {}
        if "character" in kinds:
            sizes["between"] = 2 * SPELLING_SIZE
        self.heads = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.Linear(size, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, self.words)
                )
                for name, size in sizes.items()
            }
        )

    def forward(self, ids: Tensor, embeddings: Tensor, states: Tensor, lengths: Tensor) -> Tensor:
        """``[B]``: the weighted negative log probability of the words in ``ids``."""
        ids = ids.masked_fill(ids >= self.words, UNKNOWN)
        real = length_mask(lengths, ids.shape[1])
        ahead, behind = states.chunk(2, dim=2)
        spellings = embeddings[:, :, -SPELLING_SIZE:]
        neighbours = torch.cat([spellings[:, :-2], spellings[:, 2:]], dim=2)
        tasks = {
            "next": (ahead[:, :-1], ids[:, 1:], real[:, 1:]),
            "previous": (behind[:, 1:], ids[:, :-1], real[:, 1:]),
            "between": (neighbours, ids[:, 1:-1], real[:, 2:]),
        }
        losses = states.new_zeros(len(ids))
        for name, head in self.heads.items():
            inputs, targets, counted = tasks[name]
            errors = nn.functional.cross_entropy(
                head(inputs[counted]), targets[counted], reduction="none"
            )
            losses = losses.index_add(0, counted.nonzero()[:, 0], errors)
        return WEIGHT * losses
