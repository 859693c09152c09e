"""A policy that asks about one word of each sentence: the one that the model is least sure of."""

from __future__ import annotations

from collections.abc import Iterator

from partialab.labels.questions import Question
from partialab.sampling.baselines import random_order
from partialab.sampling.planning import asks
from partialab.sampling.pool import Pool, stretch_of


@asks("full", "focus")
def policy(pool: Pool) -> Iterator[Question]:
    """The most doubt for the money first. Until there is a model, random full questions."""
    ranked = []
    for candidate in pool.candidates:
        if candidate.available and candidate.belief is not None:
            # [tokens]: the chance that the likeliest tag is wrong
            doubts = 1 - candidate.belief.marginals.max(axis=1)
            at = int(doubts.argmax())
            if pool.can_ask(candidate, "focus", stretch_of(candidate, (at, at + 1))):
                cost = pool.seconds(candidate, "focus", at) * pool.costs.prices["focus"].rate
                ranked.append((float(doubts[at]) / cost, candidate, at))
    if not ranked:
        yield from random_order(pool)
    for value, candidate, at in sorted(ranked, key=lambda each: -each[0]):
        yield pool.question(
            candidate, "focus", (at, at + 1), value=value, reason="its most doubtful word"
        )
