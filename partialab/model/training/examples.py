"""Training examples: the tags that each sentence allows, and which modules learn from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from partialab.errors import PartialabError
from partialab.labels.lattice import Lattice, lattice_of
from partialab.labels.levels import Levels
from partialab.labels.sentence import Sentence, quoted
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.progress import Progress
from partialab.units import counted

Encoded = tuple[Sentence, Features]


@dataclass(frozen=True, eq=False)
class Example:
    """A sentence's features and what is known of its tags."""

    features: Features
    lattice: Lattice
    levels: Levels | None = None
    """The targets of the sentence classifier, if the network has one."""

    transfer: bool = False
    """Whether it is from another task. If so, it trains only the modules of ``lattice.parts``."""


def labelled_examples(
    encoded: Sequence[Encoded], tags: TagSet, progress: Progress, *, levels: bool
) -> list[Example]:
    """An example for each labelled sentence, unless its labels contradict each other."""
    examples, conflicts = [], []
    for sentence, rows in encoded:
        if sentence.annotations:
            lattice = lattice_of(sentence, tags)
            if lattice.conflict:
                conflicts.append(quoted(sentence.text))
            else:
                known = Levels.of(sentence, tags) if levels else None
                examples.append(Example(rows, lattice, known))
    named = ", ".join(conflicts[:3]) + (", ..." if len(conflicts) > 3 else "")
    problem = f"The labels of {counted(len(conflicts), 'sentence')} contradict each other: {named}."
    if not examples:
        raise PartialabError(f"{problem if conflicts else 'No sentence has a label.'} Add labels.")
    if conflicts:
        progress.warn(f"{problem} They are kept, but not trained on.")
    return examples


def transfer_examples(encoded: Sequence[Encoded], tags: TagSet) -> list[Example]:
    """Text of another task trains the modules of the facets that its labels have.

    That task may define spans differently, so it trains the segmentation module only if it has no
    types at all.
    """
    named = {facet for each, _ in encoded for a in each.annotations for facet, _ in a.pairs()}
    parts = {1 + at for at, name in enumerate(tags.schema.names) if name in named} or {0}
    lattices = ((rows, lattice_of(sentence, tags)) for sentence, rows in encoded)
    return [
        Example(rows, replace(lattice, parts=lattice.parts & parts), transfer=True)
        for rows, lattice in lattices
        if lattice.parts & parts and not lattice.conflict
    ]
