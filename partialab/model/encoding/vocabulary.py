"""The features of the ``paper`` preset: ids of words and characters, and a file of word vectors."""

import gzip
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from partialab.errors import DataError
from partialab.labels.sentence import Sentence
from partialab.model.batches import Features
from partialab.model.network.embedding import Embedder
from partialab.model.network.word_embeddings import UNKNOWN, WordEmbedder
from partialab.model.settings import Settings

_WORD_SIZE = 100
_LONGEST_WORD = 24
_MOST_FREQUENT = 100_000
_ADVICE = "Use a text file with a word and its numbers on each line. Convert a binary file first."


class Vocabulary:
    """A token's features are the id of its lower-cased word, then the ids of its characters.

    The first ``trained`` words are from the labelled text, most frequent first, and their vectors
    are trained. The other words keep their pretrained vectors.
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
    ) -> Self:
        """Build a vocabulary. Words seen once and without a vector train the unknown word."""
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
        return WordEmbedder(table, UNKNOWN + 1 + self.trained, characters, settings.dropout)


def _words(sentence: Sentence) -> list[str]:
    return [sentence.text[start:end] for start, end in sentence.tokens]


def read_vectors(path: Path, wanted: Container[str]) -> dict[str, NDArray[np.float32]]:
    """Read a GloVe or word2vec text file into vectors, keyed by lower-cased word.

    Only the first 100,000 words, which are the most frequent, and the ``wanted`` ones are kept.
    """
    vectors: dict[str, NDArray[np.float32]] = {}
    size = 0
    for number, line in _lines(path):
        if not size:
            fields = line.split()
            if number == 1 and len(fields) == 2 and all(field.isdecimal() for field in fields):
                size = int(fields[1])
                continue
            size = len(fields) - 1
        line = line.replace("\t", " ")
        if len(vectors) >= _MOST_FREQUENT and line[: line.find(" ")].lower() not in wanted:
            continue
        # Some tables have words with spaces in them.
        word, *numbers = line.rsplit(" ", size)
        try:
            vector = np.array(numbers, dtype=np.float32)
        except ValueError:
            vector = np.array([], dtype=np.float32)
        if not size or len(vector) != size or not np.isfinite(vector).all():
            shape = f"{size} numbers" if size else "numbers"
            raise DataError(str(path), number, f"this is not a word and {shape}. {_ADVICE}")
        vectors.setdefault(word.lower(), vector)
    if not vectors:
        raise DataError(str(path), None, f"it holds no word vectors. {_ADVICE}")
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            for number, raw in enumerate(file, start=1):
                if line := raw.decode("utf-8-sig", errors="replace").rstrip(" \t\r\n"):
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(str(path), None, f"it cannot be read ({error}). Check --vectors.") from None
