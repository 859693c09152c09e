"""Spans as the rows of a pandas frame, and the texts in whatever a caller holds them in."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from partialab.errors import UsageError
from partialab.labels.annotation import Span

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = ("text", "start", "end", "span", "score")


def is_pandas(value: object) -> bool:
    """Whether this is a frame or a series. Asking does not import pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def texts_of(given: Any) -> tuple[list[str], list[Hashable]]:
    """The texts of a string, an iterable, a series or a frame's ``text`` column, and their keys."""
    if is_pandas(given) and given.ndim == 2:
        if "text" not in given.columns:
            raise UsageError("The frame has no column `text`. Pass the column that holds it.")
        given = given["text"]
    texts = [given] if isinstance(given, str) else list(given)
    keys: list[Hashable] = list(given.index if is_pandas(given) else range(len(texts)))
    for key, text in zip(keys, texts, strict=True):
        if not isinstance(text, str):
            raise UsageError(f"Item {key!r} is {text!r:.40}, not a text. Drop it or fill it in.")
    return texts, keys


def spans_frame(
    rows: Iterable[tuple[Hashable, str, Iterable[Span]]], facets: Sequence[str]
) -> DataFrame:
    """A row for each span, under its text's key, with a column for each facet.

    ``rows`` holds each text's key, the text and its spans.
    """
    import pandas

    found = [(key, text, span) for key, text, spans in rows for span in spans]
    names = [f"{name}_type" if name in _COLUMNS else name for name in facets]
    cells = [
        (text, s.start, s.end, text[s.start : s.end], *map(dict(s.label).get, facets), s.score)
        for _, text, s in found
    ]
    columns = [*_COLUMNS[:-1], *names, _COLUMNS[-1]]
    return pandas.DataFrame(cells, pandas.Index([key for key, _, _ in found]), columns)
