"""The predictions for several texts."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from partialab.labels.evidence import Prediction
from partialab.labels.frames import spans_frame

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Group

_SHOWN = 50


class Predictions(list[Prediction]):
    """A list that shows as highlighted text in a notebook or under ``rich.print``."""

    def __init__(
        self, items: Iterable[Prediction], keys: Sequence[Hashable], facets: Sequence[str]
    ) -> None:
        super().__init__(items)
        # Tied to each item, so that the keys still fit after the list is sorted.
        self._keys = [(item, key) for item, key in zip(self, keys, strict=True)]
        self._facets = facets

    def to_frame(self) -> DataFrame:
        """A row for each span. The index is that of the texts, so it joins onto their frame."""
        keys = {id(item): key for item, key in self._keys}
        rows = ((keys.get(id(each)), each.text, each.spans) for each in self)
        return spans_frame(rows, self._facets)

    def _repr_html_(self) -> str:
        rest = f"<p>and {len(self) - _SHOWN:,} more</p>" if len(self) > _SHOWN else ""
        return "".join(each._repr_html_() for each in self[:_SHOWN]) + rest

    def __rich__(self) -> Group:
        from rich.console import Group

        return Group(*self)
