"""A made-up corpus with its features, and a random encoder, for a machine with no data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from partialab.labels.annotation import Annotation, Span
from partialab.labels.sentence import Sentence
from partialab.labels.tags import BEGIN, END, INSIDE, SINGLE, TagSet
from partialab.model.batches import Features
from partialab.model.network.embedding import SHAPE_SIZE

_WORDS = [f"w{number}" for number in range(1000)]
_HIDDEN = 384
_SPANS_PER_TOKEN = 0.1
# In units of the noise. It leaves F1 well short of 1, so that a worse learner shows.
_SIGNAL = 3.5


@dataclass(frozen=True)
class Corpus:
    """Fully labelled sentences, and the features of each."""

    sentences: list[Sentence]
    features: list[Features]


def corpus(tags: TagSet, size: int, seed: int) -> Corpus:
    """Sentences about as long as those of reviews, with features as wide as the default encoder's.

    A token's features are noise, plus a fixed direction for each part of its tag.
    """
    directions = np.random.default_rng(0).standard_normal((sum(tags.part_sizes), 3 * _HIDDEN))
    membership = np.hstack([tags.membership(part) for part in range(len(tags.parts))])
    means = membership @ directions * _SIGNAL / np.sqrt(3 * _HIDDEN)
    rng, made = np.random.default_rng([1, seed]), Corpus([], [])
    for length in rng.gamma(2.5, 6, size).astype(int) + 1:
        path: list[int] = []
        while len(path) < length:
            first = 1 + 4 * rng.integers(len(tags.labels))
            positions = [[SINGLE], [BEGIN, END], [BEGIN, INSIDE, END]][rng.integers(3)]
            path += [first + at for at in positions] if rng.random() < _SPANS_PER_TOKEN else [0]
        bare = Sentence.of(" ".join(rng.choice(_WORDS, len(path))))
        spans = tuple(
            Span(bare.tokens[start][0], bare.tokens[end - 1][1], tags.labels[label])
            for start, end, label in tags.chunks(path)
        )
        made.sentences.append(Sentence.of(bare.text, (Annotation("full", spans),)))
        states = means[path] + rng.standard_normal((len(path), 3 * _HIDDEN), np.float32)
        made.features.append(np.pad(states, ((0, 0), (0, SHAPE_SIZE))).astype(np.float16))
    return made


def save_encoder(folder: Path) -> None:
    """A BERT with the layers of the default encoder and random weights, which takes as long."""
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS]
    BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    BertModel(BertConfig(hidden_size=_HIDDEN, intermediate_size=4 * _HIDDEN)).save_pretrained(
        folder
    )
