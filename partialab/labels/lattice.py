"""Lattices: the set of tag sequences that a sentence's full or partial labels allow."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Sentence
from partialab.labels.tags import Mask, TagSet, span_positions
from partialab.labels.tokens import Tokens, token_range


@dataclass(frozen=True, eq=False)
class Lattice:
    """The tag sequences that agree with all the annotations of a sentence."""

    allowed: Mask
    """``[tokens, tags]``. Every allowed tag lies on a legal path."""

    required: tuple[Mask, ...] = ()
    """``[tags]`` masks. A path must use a tag from each mask at least once."""

    parts: frozenset[int] = frozenset()
    """The parts of a tag (0 for segmentation, then the facets) that were labelled directly."""

    @property
    def conflict(self) -> bool:
        """Whether the annotations contradict each other."""
        return not self.allowed.any(axis=1).all()


def lattice_of(sentence: Sentence, tags: TagSet) -> Lattice:
    """Intersect the annotations of a sentence."""
    if not sentence.annotations:
        return Lattice(_legal(len(sentence.tokens), tags.size).copy())
    allowed = np.ones((len(sentence.tokens), tags.size), dtype=bool)
    wanted: dict[tuple[str, str], None] = {}
    parts: set[int] = set()
    for annotation in sentence.annotations:
        if annotation.kind == "sentence":
            allowed &= _present(annotation, tags)
            wanted.update(dict.fromkeys(p for p in annotation.pairs() if p[0] in tags.schema.names))
        else:
            allowed &= _token_mask(annotation, sentence.tokens, tags)
        parts |= _parts(annotation, tags)
    _prune(allowed)
    required = []
    for pair in wanted:
        mask = tags.tags_of(tags.matching((pair,)))
        if not allowed[:, mask].any():
            allowed[:] = False
        elif _avoidable(mask, allowed):
            required.append(mask)
    if _reconciled_by_new_types(sentence, tags):
        allowed[:] = False
    return Lattice(allowed, tuple(required), frozenset(parts))


def implied_lattice(sentence: Sentence, tags: TagSet) -> Lattice:
    """The lattice of the annotations, narrowed by each of ``implied`` that contradicts nothing."""
    lattice = lattice_of(sentence, tags)
    settled = not sentence.implied or np.count_nonzero(lattice.allowed) <= len(sentence.tokens)
    if settled or lattice.conflict:
        return lattice
    allowed, parts = lattice.allowed, lattice.parts
    for annotation in sentence.implied:
        narrowed = allowed & _token_mask(annotation, sentence.tokens, tags)
        _prune(narrowed)
        if narrowed.any() and all(narrowed[:, mask].any() for mask in lattice.required):
            allowed, parts = narrowed, parts | _parts(annotation, tags)
    return Lattice(allowed, tuple(e for e in lattice.required if _avoidable(e, allowed)), parts)


@lru_cache(maxsize=128)
def _legal(tokens: int, tags: int) -> Mask:
    """What an unlabelled sentence allows. A round needs this for thousands of them."""
    allowed = np.ones((tokens, tags), dtype=bool)
    _prune(allowed)
    return allowed


def _avoidable(mask: Mask, allowed: Mask) -> bool:
    """Whether some path has none of these tags. If all have one, they need not be required."""
    without = allowed & ~mask
    _prune(without)
    return bool(without.any())


def _reconciled_by_new_types(sentence: Sentence, tags: TagSet) -> bool:
    """Whether the annotations agree only through a type that was added after all of them."""
    if len(sentence.annotations) < 2:
        return False
    unknown = set.intersection(*(set(each.unasked) for each in sentence.annotations))
    denied = tuple(each.denying(unknown) for each in sentence.annotations)
    return bool(unknown) and lattice_of(replace(sentence, annotations=denied), tags).conflict


def unasked_labels(annotation: Annotation, tags: TagSet) -> Mask:
    """``[labels]``: the labels with a type that was added after ``annotation`` was made."""
    labels = np.zeros(len(tags.labels), dtype=bool)
    for pair in annotation.unasked:
        if pair[0] in tags.schema.names:
            labels |= tags.matching((pair,))
    return labels


def _present(annotation: Annotation, tags: TagSet) -> Mask:
    """``[tags]``: the tags that a sentence label leaves possible."""
    labels = np.full(len(tags.labels), bool(annotation.labels) or not annotation.complete)
    if annotation.complete:
        for facet in tags.schema.names:
            named = [tags.matching((pair,)) for pair in annotation.pairs() if pair[0] == facet]
            if named:
                labels &= np.any(named, axis=0)
    mask = tags.tags_of(labels | unasked_labels(annotation, tags))
    mask[0] = True
    return mask


def _token_mask(annotation: Annotation, tokens: Tokens, tags: TagSet) -> Mask:
    # [tokens, labels, positions]
    inside = np.full((len(tokens), len(tags.labels), 4), not annotation.complete)
    outside = np.ones(len(tokens), dtype=bool)
    for start, end in annotation.outside:
        inside[slice(*token_range(tokens, start, end))] = False
    if annotation.unasked:
        inside[:, unasked_labels(annotation, tags)] = True
    choices: dict[tuple[int, int], Mask] = {}
    for span in annotation.spans:
        place = token_range(tokens, span.start, span.end)
        choices[place] = tags.matching(span.label) | choices.get(place, False)
    # A tag sequence cannot represent overlapping spans, so only the longer one is kept.
    for first, last in sorted(choices, key=lambda place: place[0] - place[1]):
        if first == last or not outside[first:last].all():
            continue
        outside[first:last] = False
        positions = np.full((last - first, 4), annotation.kind == "type")
        positions[np.arange(last - first), span_positions(last - first)] = True
        inside[first:last] = positions[:, None, :] & choices[first, last][None, :, None]
    return np.column_stack([outside, inside.reshape(len(tokens), tags.size - 1)])


def _parts(annotation: Annotation, tags: TagSet) -> set[int]:
    named = {facet for facet, _ in annotation.pairs()}
    says_none = annotation.kind != "segmentation" and not annotation.spans + annotation.labels
    parts = {1 + i for i, name in enumerate(tags.schema.names) if says_none or name in named}
    return parts if annotation.kind in ("type", "sentence") else parts | {0}


def _prune(allowed: Mask) -> None:
    """Clear, in place, the tags that lie on no legal path."""
    outside = allowed[:, 0]
    # each [tokens, labels], and views of `allowed`
    begin, inside, end, single = (allowed[:, 1 + position :: 4] for position in range(4))
    begin[-1:] = inside[-1:] = inside[:1] = end[:1] = False
    before = -1
    while (count := np.count_nonzero(allowed)) != before:
        before = count
        open_before = (begin | inside)[:-1]
        inside[1:] &= open_before
        end[1:] &= open_before
        carried_on = (inside | end)[1:]
        begin[:-1] &= carried_on
        inside[:-1] &= carried_on
        # [tokens - 1]: whether the gap between two tokens can lie outside every span
        gap = (outside | (end | single).any(axis=1))[:-1]
        gap &= (outside | (begin | single).any(axis=1))[1:]
        outside[:-1] &= gap
        outside[1:] &= gap
        for closing in (end, single):
            closing[:-1] &= gap[:, None]
        for opening in (begin, single):
            opening[1:] &= gap[:, None]
