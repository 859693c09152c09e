"""Sentence-level and token-level types, which ignore span boundaries, and their scores."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from partialab.labels.annotation import first_labels
from partialab.labels.lattice import lattice_of
from partialab.labels.metrics import Counts, Gold, Scores, score_against
from partialab.labels.predictions import Evidence, Prediction
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.labels.tokens import token_range


@dataclass(frozen=True, eq=False)
class Levels:
    """What the labels say about each type: 1 for present, 0 for absent, NaN for unknown."""

    sentence: NDArray[np.float32]
    """``[types]``: whether each type occurs in the sentence."""

    tokens: NDArray[np.float32]
    """``[tokens, types]``. A sentence label leaves these unknown, as in Rei & Søgaard 2019."""

    @classmethod
    def of(cls, sentence: Sentence, tags: TagSet) -> Self:
        """The levels of a sentence. If its labels conflict, everything is unknown."""
        marks = tuple(each for each in sentence.annotations if each.kind != "sentence")
        whole = lattice_of(sentence, tags)
        marked = lattice_of(replace(sentence, annotations=marks), tags)
        pairs = tags.schema.pairs()
        # [tags, types]
        table = np.array([tags.tags_of(tags.matching((pair,))) for pair in pairs], dtype=bool)
        table = table.reshape(len(pairs), tags.size).T
        named = {p for a in sentence.annotations if a.kind == "sentence" for p in a.pairs()}
        occurs = (~(whole.allowed @ ~table)).any(axis=0) | np.array(
            [p in named for p in pairs], bool
        )
        levels = (
            np.where(occurs, 1, np.where((whole.allowed @ table).any(axis=0), np.nan, 0)),
            np.where(marked.allowed @ table, np.where(marked.allowed @ ~table, np.nan, 1), 0),
        )
        return cls(*(np.where(whole.conflict, np.nan, each).astype(np.float32) for each in levels))


def score_predictions(
    gold: Sequence[Gold], predictions: Sequence[Prediction], schema: Schema, facets: Collection[str]
) -> Scores:
    """Score spans, sentences and tokens. A sentence label counts only at sentence level."""
    marked = [at for at, each in enumerate(gold) if each.annotation.kind != "sentence"]
    spans = score_against(
        [gold[at] for at in marked], (predictions[at].spans for at in marked), facets
    )
    sentence_level, token_level = _score_levels(
        (replace(each.sentence, annotations=(each.annotation,)) for each in gold),
        (each.evidence for each in predictions),
        schema.extended(pair for each in gold for pair in each.annotation.pairs()),
        facets,
    )
    return replace(spans, sentence_level=sentence_level, token_level=token_level)


def _score_levels(
    sentences: Iterable[Sentence],
    predicted: Iterable[Iterable[Evidence]],
    schema: Schema,
    facets: Collection[str],
) -> tuple[Counts, Counts]:
    """Micro-averaged sentence and token counts, wherever the gold labels are known."""
    tags = TagSet(Schema(tuple(facet for facet in schema.facets if facet.name in facets)))
    column = {pair: index for index, pair in enumerate(tags.schema.pairs())}
    totals = Counter[str](), Counter[str]()
    for sentence, evidence in zip(sentences, predicted, strict=True):
        firsts = (replace(each, spans=first_labels(each.spans)) for each in sentence.annotations)
        gold = Levels.of(replace(sentence, annotations=tuple(firsts)), tags)
        guess = np.zeros(gold.tokens.shape, dtype=bool)
        for each in evidence:
            columns = [column[pair] for pair in each.label if pair in column]
            for token in each.tokens:
                guess[slice(*token_range(sentence.tokens, token.start, token.end)), columns] = True
        levels = (gold.sentence, guess.any(axis=0)), (gold.tokens, guess)
        for total, (right, found) in zip(totals, levels, strict=True):
            total.update(
                correct=int((found & (right == 1)).sum()),
                predicted=int((found & ~np.isnan(right)).sum()),
                gold=int((right == 1).sum()),
            )
    return Counts(**totals[0]), Counts(**totals[1])
