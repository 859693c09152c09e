"""Predicted spans and sentence labels, and their conversion to and from pandas frames."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from partialab.errors import UsageError
from partialab.labels import highlight
from partialab.labels.annotation import Span
from partialab.labels.schema import Label, Schema
from partialab.labels.tokens import Tokens

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Group
    from rich.text import Text

_COLUMNS = ("text", "start", "end", "span", "score")
_MAX_SHOWN = 50


@dataclass(frozen=True)
class Evidence:
    """A sentence label and the tokens that support it. Each has a score from 0 to 1."""

    label: Label
    score: float
    tokens: tuple[Span, ...]


@dataclass(frozen=True)
class Prediction:
    """The spans found in a text, and its sentence labels.

    A span's ``score`` is the probability that its boundaries and its label are exactly right.
    """

    text: str
    spans: tuple[Span, ...]
    evidence: tuple[Evidence, ...] = ()
    """It comes from the sentence classifier if the model has one, or else from the spans."""

    @property
    def labels(self) -> tuple[Label, ...]:
        """The distinct labels of the sentence."""
        return tuple(each.label for each in self.evidence)

    def above(self, threshold: float) -> Prediction:
        """The prediction without the spans and labels that score under ``threshold``."""
        if not threshold:
            return self
        spans = tuple(span for span in self.spans if (span.score or 0) >= threshold)
        evidence = (
            replace(each, tokens=tuple(t for t in each.tokens if (t.score or 0) >= threshold))
            for each in self.evidence
            if each.score >= threshold
        )
        return Prediction(self.text, spans, tuple(evidence))

    def _repr_html_(self) -> str:
        return highlight.as_html(self.text, self.spans)

    def __rich__(self) -> Text:
        return highlight.as_rich(self.text, self.spans)


def check_threshold(threshold: float) -> None:
    """Refuse a threshold that is not a probability."""
    if not 0 <= threshold <= 1:
        raise UsageError(f"Invalid threshold {threshold:g}. Give a fraction such as 0.8.")


def joined(text: str, sentences: Sequence[tuple[int, Prediction]]) -> Prediction:
    """The prediction for a document, from the start and the prediction of each of its sentences.

    The document has a label if any sentence has it, with the evidence of all that do.
    """

    def moved(spans: Iterable[Span], by: int) -> tuple[Span, ...]:
        return tuple(Span(s.start + by, s.end + by, s.label, s.score) for s in spans)

    evidence: dict[Label, Evidence] = {}
    for start, guess in sentences:
        for each in guess.evidence:
            held = evidence.get(each.label, replace(each, tokens=()))
            tokens = held.tokens + moved(each.tokens, start)
            evidence[each.label] = Evidence(each.label, max(held.score, each.score), tokens)
    spans = tuple(span for start, guess in sentences for span in moved(guess.spans, start))
    return Prediction(text, spans, tuple(evidence.values()))


def evidence_from_spans(spans: Iterable[Span], tokens: Tokens) -> tuple[Evidence, ...]:
    """Each label that occurs in ``spans``, supported by the tokens of its spans."""
    found: dict[Label, list[Span]] = {}
    for span in spans:
        inside = (Span(a, b, score=span.score) for a, b in tokens if span.start <= a < span.end)
        if span.label:
            found.setdefault(span.label, []).extend(inside)
    return tuple(
        Evidence(label, max(token.score or 0 for token in held), tuple(held))
        for label, held in found.items()
    )


def evidence_from_attention(
    sentence: NDArray[np.float32], scores: NDArray[np.float32], tokens: Tokens, schema: Schema
) -> tuple[Evidence, ...]:
    """Each type that scores above 0.5, supported by the tokens that do, or else by the best one.

    ``sentence`` is ``[types]`` and ``scores`` is ``[tokens, types]``.
    """
    found = []
    for pair, score, column in zip(schema.pairs(), sentence.tolist(), scores.T, strict=True):
        if score > 0.5:
            chosen = np.flatnonzero(column >= min(column.max(), 0.5))
            spans = (Span(*tokens[int(at)], score=round(float(column[at]), 4)) for at in chosen)
            found.append(Evidence((pair,), round(score, 4), tuple(spans)))
    return tuple(found)


def is_pandas(value: object) -> bool:
    """Whether ``value`` is a frame or a series. The check does not import pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def texts_of(given: Any) -> tuple[list[str], list[Hashable]]:
    """The texts in a string, iterable, series or frame's ``text`` column, and their index."""
    if is_pandas(given) and given.ndim == 2:
        if "text" not in given.columns:
            raise UsageError("The frame has no `text` column. Pass the column with the text.")
        given = given["text"]
    texts = [given] if isinstance(given, str) else list(given)
    keys: list[Hashable] = list(given.index if is_pandas(given) else range(len(texts)))
    for key, text in zip(keys, texts, strict=True):
        if not isinstance(text, str):
            raise UsageError(f"Item {key!r} is {text!r:.40}, not a string. Drop it or fill it in.")
    return texts, keys


def spans_frame(
    rows: Iterable[tuple[Hashable, str, Iterable[Span]]], facets: Sequence[str]
) -> DataFrame:
    """A frame with a row for each span in ``(index, text, spans)``, and a column for each facet."""
    import pandas

    found = [(key, text, span) for key, text, spans in rows for span in spans]
    names = [f"{name}_type" if name in _COLUMNS else name for name in facets]
    cells = [
        (text, s.start, s.end, text[s.start : s.end], *map(dict(s.label).get, facets), s.score)
        for _, text, s in found
    ]
    columns = [*_COLUMNS[:-1], *names, _COLUMNS[-1]]
    return pandas.DataFrame(cells, pandas.Index([key for key, _, _ in found]), columns)


class Predictions(list[Prediction]):
    """A list that displays as highlighted text in a notebook or with ``rich.print``."""

    def __init__(
        self, items: Iterable[Prediction], keys: Sequence[Hashable], facets: Sequence[str]
    ) -> None:
        super().__init__(items)
        # Each key is paired with its item, so that it is still right after the list is sorted.
        self._keys = [(item, key) for item, key in zip(self, keys, strict=True)]
        self._facets = facets

    def to_frame(self) -> DataFrame:
        """A row for each span, with the index of its text, so that it joins onto the input."""
        keys = {id(item): key for item, key in self._keys}
        rows = ((keys.get(id(each)), each.text, each.spans) for each in self)
        return spans_frame(rows, self._facets)

    def _repr_html_(self) -> str:
        rest = f"<p>and {len(self) - _MAX_SHOWN:,} more</p>" if len(self) > _MAX_SHOWN else ""
        return "".join(each._repr_html_() for each in self[:_MAX_SHOWN]) + rest

    def __rich__(self) -> Group:
        from rich.console import Group

        return Group(*self)
