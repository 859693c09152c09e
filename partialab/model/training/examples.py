"""Training examples: the tags that a sentence allows, by its labels or for self-training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from partialab.labels.annotation import Annotation, Span
from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice, implied_lattice, lattice_of
from partialab.labels.levels import Levels
from partialab.labels.sentence import Sentence, quoted
from partialab.labels.tags import TagSet
from partialab.model.batches import Features
from partialab.model.encoding.encoder import Source
from partialab.model.encoding.features import features_of
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.training.data import NothingToLearnError
from partialab.model.training.mentions import with_other_mentions
from partialab.model.votes.label_model import LabelModel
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

    voted: bool = False
    """Whether machines' votes have narrowed ``lattice``."""

    sentence: Sentence | None = None
    """The labelled sentence that it was made from."""


def labelled_examples(
    encoded: Sequence[Encoded],
    tags: TagSet,
    progress: Progress,
    *,
    levels: bool,
    voted: Mapping[Sentence, Lattice] | None = None,
) -> list[Example]:
    """An example for each labelled or ``voted`` sentence, unless its labels conflict."""
    examples, conflicts = [], []
    for sentence, rows in encoded:
        narrowed = (voted or {}).get(sentence)
        if narrowed or sentence.annotations:
            lattice = narrowed or implied_lattice(sentence, tags)
            if lattice.conflict:
                conflicts.append(quoted(sentence.text))
            else:
                known = Levels.of(sentence, tags) if levels and sentence.annotations else None
                examples.append(Example(rows, lattice, known, False, bool(narrowed), sentence))
    named = ", ".join(conflicts[:3]) + (", ..." if len(conflicts) > 3 else "")
    problem = f"The labels of {counted(len(conflicts), 'sentence')} contradict each other: {named}."
    if not examples:
        cause = problem if conflicts else "No sentence has a label."
        raise NothingToLearnError(f"{cause} Add labels.")
    if conflicts:
        progress.warn(f"{problem} They are kept, but not trained on.")
    return examples


def copied_examples(encoded: Sequence[Encoded], tags: TagSet) -> list[Example]:
    """An example for each copy of a labelled sentence, unless its labels conflict."""
    examples = (Example(rows, implied_lattice(sentence, tags)) for sentence, rows in encoded)
    return [each for each in examples if not each.lattice.conflict]


def type_examples(described: Mapping[tuple[str, str], Features], tags: TagSet) -> list[Example]:
    """For each type, a span of one token: the mean of the features of its name and description."""
    examples = []
    for pair, rows in described.items():
        word = Sentence("x", ((0, 1),), (Annotation("full", (Span(0, 1, (pair,)),)),))
        mean = rows.mean(axis=0, keepdims=True, dtype=np.float32).astype(rows.dtype)
        examples.append(Example(mean, lattice_of(word, tags)))
    return examples


def replaced_examples(
    labelled: Sequence[Example], encoder: Source, tags: TagSet, rng: np.random.Generator
) -> list[Example]:
    """Copies of the labelled sentences, with other mentions in place of some of their spans."""
    known = [(each.sentence, each.lattice) for each in labelled if each.sentence]
    copies = list(with_other_mentions(known, tags, rng))
    features = features_of([sentence for sentence, _ in copies], encoder)
    return [Example(rows, lattice) for rows, (_, lattice) in zip(features, copies, strict=True)]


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


# O is ruled out sooner than a span is, because with few labels most errors are missed spans.
_MIN_INSIDE = 0.1
_MIN_OUTSIDE = 0.3
_MIN_RATIO_TO_BEST = 0.3
# The share of the words outside voted spans that may be in a span. A term list says nothing about
# those words, and a tagger that was free to mark them all would do so.
_MOST_OPEN = 0.1


def pseudo_labelled(
    network: Network, labelled: Sequence[Example], unlabelled: Sequence[Encoded]
) -> list[Example]:
    """The unlabelled and partly labelled sentences, restricted to their likely tags.

    This is where rules about terms reach the sentences that nobody was asked about.
    """
    tags = network.tags
    partial = [e for e in labelled if not e.voted and e.lattice.allowed.sum() > len(e.features)]
    # A few ambiguous spans do not justify a second run. With only sentence labels, nothing would
    # correct the network's guesses at span boundaries.
    marked = any((~each.lattice.allowed[:, 0]).any() for each in labelled)
    if len(partial) + len(unlabelled) < len(labelled) / 10 or not marked:
        return []
    features = [*(each.features for each in partial), *(rows for _, rows in unlabelled)]
    lattices = [
        *(each.lattice for each in partial),
        *(Lattice(implied_lattice(s, tags).allowed[: len(rows)]) for s, rows in unlabelled),
    ]
    beliefs = infer(network, features, lattices)
    return [Example(f, likely_tags(b, tags)) for f, b in zip(features, beliefs, strict=True)]


def voted_lattices(
    label_model: LabelModel,
    sentences: Sequence[Sentence],
    features: Sequence[Features],
    tags: TagSet,
    advisor: Network | None = None,
) -> dict[Sentence, Lattice]:
    """The likely tags of each sentence where votes decide something that people left open.

    An ``advisor``, which has learned from people alone, is heard beside the votes. A sentence is
    left out if those tags would let a tagger miss a type that people say it has.
    """
    lattices = [implied_lattice(each, tags) for each in sentences]
    advice = infer(advisor, features, lattices) if advisor else None
    beliefs = {
        at: belief
        for at, belief in label_model.beliefs(sentences, features, lattices, advice)
        if lattices[at].allowed.sum() > len(belief.path)
    }
    unmarked = (1 - each.marginals[np.equal(each.path, 0), 0] for each in beliefs.values())
    least = np.quantile(np.concatenate([[0], *unmarked]), 1 - _MOST_OPEN) + 1e-3
    likely = {at: likely_tags(each, tags, max(least, _MIN_INSIDE)) for at, each in beliefs.items()}
    return {
        sentences[at]: each
        for at, each in likely.items()
        if not any(each.allowed[:, ~mask].any(axis=1).all() for mask in lattices[at].required)
    }


def likely_tags(belief: Belief, tags: TagSet, min_inside: float = _MIN_INSIDE) -> Lattice:
    """Rule out what the belief finds unlikely, and leave the rest open.

    Each part of a tag is tested separately. A threshold on whole tags would rule out a likely span
    just because its probability is spread over many types.
    """
    marginals = belief.marginals
    allowed = (marginals > 0) & (1 - marginals[:, :1] >= min_inside)
    for part, values in enumerate(tags.parts):
        # [tokens, values]
        shares = marginals[:, 1:] @ tags.membership(part)[1:].astype(np.float32)
        allowed &= (shares >= _MIN_RATIO_TO_BEST * shares.max(axis=1, keepdims=True))[:, values]
    allowed[:, 0] = marginals[:, 0] >= _MIN_OUTSIDE
    # The best path keeps the set from being empty.
    allowed[np.arange(len(allowed)), belief.path] = True
    return Lattice(allowed, parts=frozenset(range(len(tags.parts))))
