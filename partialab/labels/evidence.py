"""A prediction: spans, and the sentence's labels with the tokens that explain them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partialab.labels import highlight
from partialab.labels.annotation import Span
from partialab.labels.schema import Label, Schema
from partialab.labels.tokens import Tokens

if TYPE_CHECKING:
    from rich.text import Text


@dataclass(frozen=True)
class Evidence:
    """One label of a sentence. It and each of its ``tokens`` have a score from 0 to 1."""

    label: Label
    score: float
    tokens: tuple[Span, ...]


@dataclass(frozen=True)
class Prediction:
    """The spans found in a text, each with a ``score`` from 0 to 1, and the text's own labels."""

    text: str
    spans: tuple[Span, ...]
    evidence: tuple[Evidence, ...] = ()
    """From the sentence classifier if the model has one, and else from the spans."""

    @property
    def labels(self) -> tuple[Label, ...]:
        """The sentence's labels, each once."""
        return tuple(each.label for each in self.evidence)

    def _repr_html_(self) -> str:
        return highlight.as_html(self.text, self.spans)

    def __rich__(self) -> Text:
        return highlight.as_rich(self.text, self.spans)


def from_spans(spans: Iterable[Span], tokens: Tokens) -> tuple[Evidence, ...]:
    """Each label that a span has, explained by the tokens of its spans."""
    found: dict[Label, list[Span]] = {}
    for span in spans:
        inside = (Span(a, b, score=span.score) for a, b in tokens if span.start <= a < span.end)
        if span.label:
            found.setdefault(span.label, []).extend(inside)
    return tuple(
        Evidence(label, max(token.score or 0 for token in held), tuple(held))
        for label, held in found.items()
    )


def from_attention(
    sentence: NDArray[np.float32], scores: NDArray[np.float32], tokens: Tokens, schema: Schema
) -> tuple[Evidence, ...]:
    """Each type that scores over a half, explained by the tokens that do, or else the best one.

    ``sentence`` is ``[types]`` and ``scores`` is ``[tokens, types]``.
    """
    found = []
    for pair, score, column in zip(schema.pairs(), sentence.tolist(), scores.T, strict=True):
        if score > 0.5:
            chosen = np.flatnonzero(column >= min(column.max(), 0.5))
            spans = (
                Span(start, end, score=round(float(column[at]), 4))
                for at in chosen
                for start, end in [tokens[at]]
            )
            found.append(Evidence((pair,), round(score, 4), tuple(spans)))
    return tuple(found)
