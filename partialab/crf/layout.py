"""Where the legal transitions lie, so that the CPU kernels visit little else."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partialab.crf.simd import LANES

Mask = NDArray[np.bool_]
Places = NDArray[np.uint32]


class Layout(NamedTuple):
    """An order of the tags in which those with the same legal predecessors lie side by side.

    A tag's *place* is its position in that order, and a *block* is ``LANES`` places. Under BIOES
    with many labels, the blocks that a tag can step into are about a quarter of all.
    """

    order: Places
    """``[K]``: the tag at each place."""

    ranges: Places
    """``[K, 2]``: each place's successors lie from one block's start to before another's."""

    arrivals: Places
    """The places that can step into the first block, then those for the second, and so on."""

    bounds: Places
    """``[blocks + 1]``: where each block's ``arrivals`` begin."""

    steps: Places
    """``[legal transitions, 2]``: the places from and to."""

    edges: Mask
    """``[2, K]``: which places may begin a sentence, and which may end one."""

    @classmethod
    def of(cls, transitions: Mask, starts: Mask, ends: Mask) -> Layout:
        order = np.lexsort(transitions)
        legal = transitions[np.ix_(order, order)]
        # [K, blocks]
        reached = np.logical_or.reduceat(legal, np.arange(0, len(order), LANES), axis=1)
        stop = (reached * np.arange(1, reached.shape[1] + 1)).max(axis=1)
        places = (
            order,
            LANES * np.column_stack([reached.argmax(axis=1), stop]),
            reached.T.nonzero()[1],
            np.append(0, reached.sum(axis=0).cumsum()),
            np.argwhere(legal),
        )
        order, ranges, arrivals, bounds, steps = (
            np.ascontiguousarray(each, dtype=np.uint32) for each in places
        )
        return cls(order, ranges, arrivals, bounds, steps, np.stack([starts[order], ends[order]]))
