"""The ``paper`` preset's embeddings: word vectors, and a character BiLSTM under a highway layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from partialab.labels.sentence import Sentence
from partialab.model.batches import Features
from partialab.model.network.embedding import Embedder
from partialab.model.network.layers import BiLSTM, within
from partialab.model.network.word_vectors import read_vectors
from partialab.model.settings import Settings

UNKNOWN = 1
"""The id of a word or character that is in no table. 0 is padding."""

SPELLING_SIZE = 50
_WORD_SIZE = 100
_CHARACTER_SIZE = 30
_LONGEST_WORD = 24


class Vocabulary:
    """Gives each token the id of its lower-cased word, then those of its characters.

    The first ``trained`` words are those of the labelled text, the commonest first. The others
    keep the vector that they came with.
    """

    name = "word and character embeddings"
    revision = ""
    cached = False

    def __init__(
        self, words: Sequence[str], characters: Sequence[str], trained: int, size: int
    ) -> None:
        self.words = {word: index for index, word in enumerate(words, start=UNKNOWN + 1)}
        self.characters = {each: index for index, each in enumerate(characters, start=UNKNOWN + 1)}
        self.trained = trained
        self.size = size
        self._vectors: dict[str, NDArray[np.float32]] = {}

    @classmethod
    def of(
        cls, labelled: Iterable[Sentence], others: Iterable[Sentence], vectors: Path | None
    ) -> Vocabulary:
        """What occurs once and has no vector stays unknown, so that the unknown is learned too."""
        tokens = [word for sentence in labelled for word in _words(sentence)]
        counts = Counter(word.lower() for word in tokens)
        wanted = {*counts, *(word.lower() for sentence in others for word in _words(sentence))}
        table = read_vectors(vectors, wanted) if vectors else {}
        own = [word for word, count in counts.most_common() if count > 1 or word in table]
        characters = [each for each, count in Counter("".join(tokens)).items() if count > 1]
        size = len(next(iter(table.values()))) if table else _WORD_SIZE
        vocabulary = cls(list(dict.fromkeys([*own, *table])), characters, len(own), size)
        vocabulary._vectors = table
        return vocabulary

    def as_dict(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values."""
        tables = {"words": list(self.words), "characters": list(self.characters)}
        return {**tables, "trained": self.trained, "size": self.size}

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]:
        features: list[Features] = []
        for sentence in sentences:
            words = _words(sentence)
            rows = np.zeros((len(words), 1 + min(max(map(len, words)), _LONGEST_WORD)), np.int64)
            for row, word in zip(rows, words, strict=True):
                half = _LONGEST_WORD // 2
                spelling = word[:half] + word[half:][-half:]
                row[0] = self.words.get(word.lower(), UNKNOWN)
                row[1 : 1 + len(spelling)] = [self.characters.get(c, UNKNOWN) for c in spelling]
            features.append(rows)
        return features

    def embedder(self, feature_size: int, settings: Settings) -> Embedder:
        bound = (3 / self.size) ** 0.5
        table = torch.empty(UNKNOWN + 1 + len(self.words), self.size).uniform_(-bound, bound)
        if self._vectors:
            rows = [self.words[word] for word in self._vectors]
            table[rows] = torch.from_numpy(np.stack(list(self._vectors.values())))
        characters = UNKNOWN + 1 + len(self.characters)
        return Words(table, UNKNOWN + 1 + self.trained, characters, settings.dropout)


def _words(sentence: Sentence) -> list[str]:
    return [sentence.text[start:end] for start, end in sentence.tokens]


class Highway(nn.Module):
    """``g * relu(W x + b) + (1 - g) * x``, with ``g = sigmoid(V x + c)``."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.transform = nn.Linear(size, size)
        self.gate = nn.Linear(size, size)

    def forward(self, values: Tensor) -> Tensor:
        gate = torch.sigmoid(self.gate(values))
        return gate * torch.relu(self.transform(values)) + (1 - gate) * values


class Words(Embedder):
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
        real = within(lengths, ids.shape[1])
        # [tokens, characters]
        letters = features[real][:, 1:]
        sizes = (letters > 0).sum(dim=1)
        ahead, behind = self.lstm(self.characters(letters), sizes).chunk(2, dim=2)
        ends = ahead[torch.arange(len(sizes), device=sizes.device), sizes - 1]
        spellings = words.new_zeros(*ids.shape, SPELLING_SIZE)
        spellings[real] = self.highway(torch.cat([ends, behind[:, 0]], dim=1))
        return nn.functional.dropout(torch.cat([words, spellings], 2), self.dropout, self.training)
