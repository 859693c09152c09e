"""The auxiliary objectives of Rei & Søgaard 2019: a sentence classifier, and language models.

The classifier labels sentences and tokens together, with one attention score for each type. The
language models need no labels: they predict a word from its neighbours.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from partialab.labels.levels import Levels
from partialab.model.batches import padded, to_device
from partialab.model.network.layers import length_mask
from partialab.model.network.word_embeddings import SPELLING_SIZE, UNKNOWN
from partialab.model.settings import Settings


@dataclass(frozen=True)
class AttentionScores:
    """The sentence classifier's scores for each type, from 0 to 1."""

    sentence: Tensor
    """``[B, types]``."""

    tokens: Tensor
    """``[B, N, types]``, 0 past the end."""


class Attention(nn.Module):
    """A token's score is its prediction and, divided by the sentence's sum, its weight.

    The weighted sum of the states then classifies the sentence.
    """

    def __init__(self, width: int, types: int) -> None:
        super().__init__()
        self.token = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, types))
        self.sentence = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, types))

    def forward(self, states: Tensor, lengths: Tensor) -> AttentionScores:
        tokens = (
            torch.sigmoid(self.token(states)) * length_mask(lengths, states.shape[1])[:, :, None]
        )
        weights = tokens / tokens.sum(dim=1, keepdim=True).clamp(min=1e-12)
        # [B, types, width]: each type's own summary, of which only its own score is used
        summaries = weights.transpose(1, 2) @ states
        return AttentionScores(
            torch.sigmoid(self.sentence(summaries).diagonal(dim1=1, dim2=2)), tokens
        )


def attention_losses(
    scores: AttentionScores, levels: Sequence[Levels], lengths: Tensor, settings: Settings
) -> Tensor:
    """``[B]``: squared errors of the sentence, the tokens and their range, wherever known.

    The range term is ``min(score)² + (max(score) - sentence label)²``.
    """
    device = lengths.device
    sentence = to_device(np.stack([each.sentence for each in levels]), device)
    tokens = padded([each.tokens for each in levels], device)
    known, label = ~sentence.isnan(), sentence.nan_to_num()
    past_end = ~length_mask(lengths, tokens.shape[1])[:, :, None]
    lowest, highest = scores.tokens.masked_fill(past_end, 1).amin(dim=1), scores.tokens.amax(dim=1)
    whole = settings.sentence_weight * (scores.sentence - label) ** 2
    whole = whole + settings.range_weight * (lowest**2 + (highest - label) ** 2)
    each = (scores.tokens - tokens.nan_to_num()) ** 2 * ~tokens.isnan()
    return (whole * known).sum(dim=1) + settings.token_weight * each.sum(dim=(1, 2))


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
