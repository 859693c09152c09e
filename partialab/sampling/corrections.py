"""Asking where the current labels are most likely to be wrong, per second.

The current labels are the best guess of the tagger and the machines together. Where they disagree
its probability is low, so that is where the questions go.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from partialab.labels.belief import Belief
from partialab.labels.questions import TERM, Question
from partialab.labels.tags import TagSet
from partialab.labels.terms import Term, words_of
from partialab.sampling.baselines import random_order
from partialab.sampling.pool import Candidate, Pool, stretch_of
from partialab.sampling.question_types import TokenRange, span_starts
from partialab.sampling.terms import Place, Terms, expected_corrections

CORRECTING = {"full", "focus", "type", TERM}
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
    best, terms = [], Terms(pool)
    places: dict[Term, list[Place]] = defaultdict(list)
    for candidate in pool.candidates:
        if candidate.available and candidate.belief:
            own = list(_offers(candidate.belief, pool.tags))
            for tokens in dict.fromkeys(offer.highlight for offer in own):
                if tokens and (term := terms.at(candidate, tokens)):
                    places[term].append(Place(candidate, tokens))
            offers = (
                (offer.gain / _cost(pool, candidate, offer), offer, candidate)
                for offer in own
                if pool.can_ask(candidate, offer.kind, stretch_of(candidate, offer.highlight))
            )
            best += sorted(offers, key=lambda each: -each[0])[:1]
    best += _term_offers(pool, terms, places)
    asked: set[str] = set()
    # The answer about a term will probably settle these, so they wait for a later round.
    pending = terms.waiting()
    drawn = (each for each in random_order(pool) if each.text not in asked)
    owed = 0.0
    for value, offer, candidate in sorted(best, key=lambda each: -each[0]):
        words = offer.highlight and words_of(candidate.sentence, *offer.highlight)
        if candidate.sentence.text in asked or words in pending:
            continue
        asked.add(candidate.sentence.text)
        if offer.kind == TERM and offer.highlight and words:
            pending.add(words)
            place = Place(candidate, offer.highlight)
            question = terms.question(place, value=value, reason=offer.reason)
        else:
            question = pool.question(
                candidate, offer.kind, offer.highlight, value=value, reason=offer.reason
            )
        yield question
        owed += question.cost * RANDOM_SHARE / (1 - RANDOM_SHARE)
        if owed > question.cost and (check := next(drawn, None)):
            asked.add(check.text)
            owed -= check.cost
            yield replace(check, value=value, reason=_RANDOM)


def _term_offers(
    pool: Pool, terms: Terms, anchors: Mapping[Term, list[Place]]
) -> Iterator[tuple[float, _Offer, Candidate]]:
    """Each term's question at every one of its ``anchors``, since some may be taken by then."""
    scale = 1 + pool.unseen / max(1, len(pool.candidates))
    for term, places in anchors.items():
        everywhere = terms.places(term)
        count = scale * expected_corrections(terms.outcomes(everywhere))
        if count > 0:
            gain = count * (_DROPPED + _FOUND) / 2
            among = f"about {scale * len(everywhere):,.0f} occurrences"
            reason = f"expected to correct {count:.1f} of {among}"
            for candidate, tokens in places:
                yield gain / terms.cost(term), _Offer(gain, TERM, tokens, reason), candidate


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
