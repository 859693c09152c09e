"""The votes on a sentence, counted token by token."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from partialab.labels.annotation import Annotation, first_labels, without_overlap
from partialab.labels.belief import Floats
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import Tokens, token_range
from partialab.model.votes.agreement import Voter

STARTS, ENDS, CONTINUES = range(3)


class Tally(NamedTuple):
    """What each voter says about each token. All zeros is an abstention."""

    edges: Floats
    """``[tokens, voters, 3]``: whether a span starts here, ends here, or continues into here."""

    decided: Floats
    """``[tokens, voters]``: whether the voter says if the token is in a span."""

    types: Floats
    """``[tokens, voters, types]``, over the types of all facets. Alternatives share one vote."""


def tally(sentence: Sentence, voters: Mapping[Voter, int], schema: Schema) -> Tally:
    """Count a sentence's votes. Those of other ``voters``, and unknown types, are left out."""
    columns = {pair: at for at, pair in enumerate(schema.pairs())}
    shape = len(sentence.tokens), len(voters)
    counted = Tally(*(np.zeros((*shape, *rest), np.float32) for rest in ([3], [], [len(columns)])))
    for machine, run, annotation in sentence.votes:
        if (voter := voters.get((machine, run))) is not None:
            _count(annotation, sentence.tokens, columns, Tally(*(a[:, voter] for a in counted)))
    return counted


def _count(
    annotation: Annotation, tokens: Tokens, columns: Mapping[tuple[str, str], int], own: Tally
) -> None:
    # Unmarked text may hold a type that the machine was not asked for, or that it did not locate.
    own.decided[:] = annotation.complete and not annotation.unasked and not annotation.labels
    for start, end in annotation.outside:
        own.decided[slice(*token_range(tokens, start, end))] = 1
    for label in annotation.labels:
        own.types[:, [columns[pair] for pair in label if pair in columns]] = 1 / len(
            annotation.labels
        )
    facets = {facet for facet, _ in columns}
    for span in without_overlap(first_labels(annotation.spans)):
        first, last = token_range(tokens, span.start, span.end)
        if first == last:
            continue
        if any(pair[0] in facets and pair not in columns for pair in span.label):  # a newer type
            own.decided[first:last] = 0
            continue
        own.decided[first:last] = 1
        own.edges[first, STARTS] = own.edges[last - 1, ENDS] = 1
        own.edges[first + 1 : last, CONTINUES] = 1
        labels = [s.label for s in annotation.spans if (s.start, s.end) == (span.start, span.end)]
        for label in labels:
            own.types[first:last, [columns[p] for p in label if p in columns]] += 1 / len(labels)
