"""The BIOES tags of a schema."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from partialab.errors import PartialabError
from partialab.labels.schema import Label, Schema

Mask = NDArray[np.bool_]

BEGIN, INSIDE, END, SINGLE = range(4)
MAX_LABELS = 500


def span_positions(length: int) -> list[int]:
    """The position of each token in a span of ``length`` tokens."""
    return [SINGLE] if length == 1 else [BEGIN, *[INSIDE] * (length - 2), END]


class TagSet:
    """Tag 0 is O, and tag ``1 + 4 * l + p`` is position ``p`` (B, I, E or S) of label ``l``.

    The labels are all combinations of one type from each facet. A tag has *parts*: first its
    segmentation tag (O, B, I, E, S), then for each facet its type, with 0 for O.
    """

    def __init__(self, schema: Schema) -> None:
        count = math.prod(len(facet.types) for facet in schema.facets)
        if count > MAX_LABELS:
            raise PartialabError(
                f"The facets combine into {count} labels, but the limit is {MAX_LABELS}. "
                "Merge types with --map, or keep fewer facets with --facets."
            )
        self.schema = schema
        choices = [[(facet.name, name) for name in facet.types] for facet in schema.facets]
        self.labels: tuple[Label, ...] = tuple(tuple(sorted(c)) for c in product(*choices))
        self.size = 1 + 4 * count
        self.part_sizes = (5, *(1 + len(facet.types) for facet in schema.facets))
        types = product(*(range(1, size) for size in self.part_sizes[1:]))
        rows = [(position, *chosen) for chosen in types for position in range(1, 5)]
        # [parts, tags]: the value that each tag has in each part
        self.parts: NDArray[np.int64] = np.array([(0,) * len(self.part_sizes), *rows]).T.copy()
        self._matching: dict[Label, Mask] = {}

    def matching(self, label: Label) -> Mask:
        """``[labels]``: which labels agree with ``label``, which may leave out some facets.

        Facets that are not in the schema are ignored.
        """
        if label not in self._matching:
            wanted = {pair for pair in label if pair[0] in self.schema.names}
            self._matching[label] = np.array([wanted <= set(whole) for whole in self.labels])
        return self._matching[label]

    def tags_of(self, labels: Mask) -> Mask:
        """``[tags]``: the B, I, E and S tags of the labels in a ``[labels]`` mask."""
        return np.concatenate([[False], np.repeat(labels, 4)])

    def membership(self, part: int) -> Mask:
        """``[tags, values]``: which value each tag has in a part."""
        table: Mask = self.parts[part][:, None] == np.arange(self.part_sizes[part])
        return table

    def legal(self) -> tuple[Mask, Mask, Mask]:
        """The legal transitions ``[from, to]``, first tags and last tags."""
        position = self.parts[0] - 1
        label = (np.arange(self.size) - 1) // 4
        starts = ~np.isin(position, (INSIDE, END))
        ends = ~np.isin(position, (BEGIN, INSIDE))
        carries_on = np.outer(~ends, ~starts) & (label[:, None] == label[None, :])
        return np.outer(ends, starts) | carries_on, starts, ends

    def chunks(self, path: Sequence[int]) -> list[tuple[int, int, int]]:
        """The spans of a legal tag sequence as (first token, end token, label index)."""
        found = []
        first = 0
        for index, tag in enumerate(path):
            if tag <= 0:
                continue
            label, position = divmod(tag - 1, 4)
            if position in (BEGIN, SINGLE):
                first = index
            if position in (END, SINGLE):
                found.append((first, index + 1, label))
        return found
