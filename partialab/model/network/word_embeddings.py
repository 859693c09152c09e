"""The ``paper`` preset's embeddings: word vectors, and a character BiLSTM with a highway layer."""

import torch
from torch import Tensor, nn

from partialab.model.network.embedding import Embedder
from partialab.model.network.layers import BiLSTM, length_mask

UNKNOWN = 1
"""The id of a word or character that is in no table. 0 is padding."""

SPELLING_SIZE = 50
_CHARACTER_SIZE = 30


class Highway(nn.Module):
    """``g * relu(W x + b) + (1 - g) * x``, with ``g = sigmoid(V x + c)``."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.transform = nn.Linear(size, size)
        self.gate = nn.Linear(size, size)

    def forward(self, values: Tensor) -> Tensor:
        gate = torch.sigmoid(self.gate(values))
        return gate * torch.relu(self.transform(values)) + (1 - gate) * values


class WordEmbedder(Embedder):
    """A word's vector, then the last states of the character BiLSTM after the highway layer."""

    fixed: Tensor

    def __init__(self, table: Tensor, trained: int, characters: int, dropout: float) -> None:
        super().__init__()
        self.size = table.shape[1] + SPELLING_SIZE
        self.dropout = dropout
        self.trained = nn.Parameter(table[:trained].clone())
        # Row 0 stands in for the trained words.
        self.register_buffer("fixed", table[trained - 1 :].clone())
        self.characters = nn.Embedding(characters, _CHARACTER_SIZE)
        self.lstm = BiLSTM(_CHARACTER_SIZE, SPELLING_SIZE)
        self.highway = Highway(SPELLING_SIZE)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        ids, last = features[:, :, 0], len(self.trained) - 1
        words = torch.where(
            (ids <= last)[:, :, None],
            nn.functional.embedding(ids.clamp(max=last), self.trained),
            self.fixed[(ids - last).clamp(min=0)],
        )
        real = length_mask(lengths, ids.shape[1])
        # [tokens, characters]
        letters = features[real][:, 1:]
        sizes = (letters > 0).sum(dim=1)
        ahead, behind = self.lstm(self.characters(letters), sizes).chunk(2, dim=2)
        ends = ahead[torch.arange(len(sizes), device=sizes.device), sizes - 1]
        spellings = words.new_zeros(*ids.shape, SPELLING_SIZE)
        spellings[real] = self.highway(torch.cat([ends, behind[:, 0]], dim=1))
        return nn.functional.dropout(torch.cat([words, spellings], 2), self.dropout, self.training)
