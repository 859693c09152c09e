"""Asking where the current labels are most likely to be wrong, per second.

The current labels are the best guess of the tagger and the machines together. Where they disagree
its probability is low, so that is where the questions go.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from partialab.labels.belief import Belief
from partialab.labels.questions import Question
from partialab.labels.tags import TagSet
from partialab.sampling.baselines import random_order
from partialab.sampling.pool import Candidate, Pool, stretch_of
from partialab.sampling.question_types import TokenRange, span_starts

CORRECTING = {"full", "focus", "type"}
"""The kinds of question that correct a span."""

RANDOM_SHARE = 0.1
"""Of the cost. These questions find the mistakes that the tagger and every machine share."""

# At an F1 of 0.8, this is what it gains by losing a wrong span and by gaining a right one.
_DROPPED, _FOUND = 0.4, 0.6
_WORDS = 3
_RANDOM = "drawn at random, to find mistakes that no disagreement reveals"


class _Offer(NamedTuple):
    gain: float
    kind: str
    highlight: TokenRange | None
    reason: str


def expected_mistakes(belief: Belief, tags: TagSet) -> float:
    """How many spans a full answer would be expected to correct."""
    return next(_offers(belief, tags)).gain


def corrections(pool: Pool) -> Iterator[Question]:
    """The most expected corrections per unit of cost first, with random sentences among them."""
    best = []
    for candidate in pool.candidates:
        if candidate.available and candidate.belief:
            offers = (
                (offer.gain / _cost(pool, candidate, offer), offer, candidate)
                for offer in _offers(candidate.belief, pool.tags)
                if pool.can_ask(candidate, offer.kind, stretch_of(candidate, offer.highlight))
            )
            best += sorted(offers, key=lambda each: -each[0])[:1]
    asked: set[str] = set()
    drawn = (each for each in random_order(pool) if each.text not in asked)
    owed = 0.0
    for value, offer, candidate in sorted(best, key=lambda each: -each[0]):
        if candidate.sentence.text in asked:
            continue
        asked.add(candidate.sentence.text)
        question = pool.question(
            candidate, offer.kind, offer.highlight, value=value, reason=offer.reason
        )
        yield question
        owed += question.cost * RANDOM_SHARE / (1 - RANDOM_SHARE)
        if owed > question.cost and (check := next(drawn, None)):
            asked.add(check.text)
            owed -= check.cost
            yield replace(check, value=value, reason=_RANDOM)


def _cost(pool: Pool, candidate: Candidate, offer: _Offer) -> float:
    seconds = pool.seconds(candidate, offer.kind, (offer.highlight or (0,))[0])
    return seconds * pool.costs.prices[offer.kind].rate


def _offers(belief: Belief, tags: TagSet) -> Iterator[_Offer]:
    """The full question, and then the cheap ones about predicted spans and other likely words."""
    marginals, path = belief.marginals, np.array(belief.path)
    inside, tokens = 1 - marginals[:, 0], np.arange(len(path))
    chosen = marginals[tokens, path]
    placed = (marginals @ tags.membership(0).astype(np.float32))[tokens, tags.parts[0][path]]
    missed = _FOUND * span_starts(marginals).sum(axis=1) * (path == 0)
    total, cheap = float(missed.sum()), []
    for first, last, _ in tags.chunks(belief.path):
        word = first + int(inside[first:last].argmax())
        right, bounded = float(chosen[first:last].min()), float(placed[first:last].min())
        present = float(inside[word])
        gain = _DROPPED * (1 - right) + _FOUND * (present - right)
        total += gain
        reason = f"the suggested span is wrong with probability {max(0, 1 - right):.2f}"
        cheap.append(_Offer(gain, "focus", (word, word + 1), reason))
        # A type answer cannot move a boundary.
        gain = _DROPPED * (1 - present) + (_DROPPED + _FOUND) * (bounded - right)
        cheap.append(_Offer(gain, "type", (first, last), reason))
    for word in np.argsort(-missed)[:_WORDS].tolist():
        if missed[word]:
            reason = f"a span was missed here with probability {inside[word]:.2f}"
            cheap.append(_Offer(float(missed[word]), "focus", (word, word + 1), reason))
    yield _Offer(total, "full", None, f"expected to correct {total / _FOUND:.1f} spans")
    yield from cheap
