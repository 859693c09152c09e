"""The default policy: ask what settles the most tokens like the uncertain ones, per second.

Uncertainty alone picks outliers and near-duplicates. Coverage is a facility-location objective,
which is submodular, so a lazy greedy search (Minoux 1978) does well and a duplicate has no value.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partialab.labels.belief import Floats
from partialab.labels.questions import TERM, Question
from partialab.labels.terms import CONTEXTS, Term
from partialab.labels.tokens import token_range
from partialab.sampling.corrections import CORRECTING, corrections
from partialab.sampling.pool import Candidate, Pool, stretch_of
from partialab.sampling.question_types import TokenRange
from partialab.sampling.search import search, spans_are_rare
from partialab.sampling.terms import Place, Terms, agreement
from partialab.sampling.uncertainty import Uncertainty

Indices = NDArray[np.intp]

_TARGETS = 1000
# The entropy of types understates their errors: a type that the model is sure of is often wrong.
_TYPE_FLOOR = 0.3
# Tokens with less than this share of a typical target's entropy cover nothing, which saves work.
_LEAST_ENTROPY = 0.02
_MOST_ROWS = 60_000
# Once every target is covered, this share of their own entropy keeps questions worth asking.
_TIE_BREAK = 1e-9
_SCORED_TOGETHER = 128


class _Offer(NamedTuple):
    """A question that would settle ``shares`` of each part's entropy for the tokens in ``reach``.

    ``highlight`` counts the candidate's own tokens, and ``reach`` those of the whole pool.
    """

    candidate: int
    kind: str
    highlight: TokenRange | None
    reach: TokenRange
    shares: Sequence[float]
    term: Term | None


class _Targets:
    """Tokens drawn in proportion to one part's entropy, and how well each is covered so far.

    A token covers a target by their cosine, clipped at zero and cubed, times the fourth root of
    the token's relative entropy, times the probability that it has this part. An offer covers it
    by its best token, times the share of this part that it settles.
    """

    def __init__(
        self, pool: Uncertainty, part: int, offers: Sequence[_Offer], rng: np.random.Generator
    ) -> None:
        nats, relevance = pool.entropy[part], pool.relevance[part]
        nats = (nats + _TYPE_FLOOR) * (nats > 0) if part else nats
        mass = (nats * relevance * pool.rarity).astype(np.float64)
        self.total = float(mass.sum())
        self._shares = np.array([offer.shares[part] for offer in offers], np.float32)
        places = np.array([offer.reach for offer in offers])
        self._own = self._shares * np.diff(np.concatenate([[0], np.cumsum(mass)])[places])[:, 0]
        reaches, self._rows = np.unique(places, axis=0, return_inverse=True)
        self._covered = np.zeros(_TARGETS, np.float32)
        # [reaches, targets]
        self._best = np.zeros((len(reaches), _TARGETS), np.float32)
        if not self.total:
            return
        targets = rng.choice(len(mass), _TARGETS, p=mass / self.total)
        kept = np.flatnonzero(mass >= _LEAST_ENTROPY * np.quantile(mass[targets], 0.95))
        kept = np.sort(rng.permutation(kept)[:_MOST_ROWS])
        quality = np.minimum(nats[kept] / np.quantile(nats[targets], 0.95), 1) ** 0.25
        # [kept, targets]. Cubing keeps the order, so it can wait until the best are known.
        weights = np.cbrt(quality * relevance[kept]).astype(np.float32)
        roots = (pool.vectors[kept] * weights[:, None]) @ pool.vectors[targets].T
        bounds: Any = np.searchsorted(kept, reaches)
        for row, (first, last) in zip(self._best, bounds.tolist(), strict=True):
            roots[first:last].max(axis=0, initial=0, out=row)
            row *= row * row

    def gains(self, offers: Indices) -> NDArray[np.float64]:
        """The nats that each of some offers would newly cover."""
        covered = self.total * self._new(offers).mean(axis=1, dtype=np.float64)
        gains: NDArray[np.float64] = covered + _TIE_BREAK * self._own[offers]
        return gains

    def take(self, offer: int) -> float:
        """Count an offer as answered, and return what it gained."""
        (gain,) = self.gains(np.array([offer]))
        self._covered += self._new(np.array([offer]))[0]
        return float(gain)

    def _new(self, offers: Indices) -> Floats:
        cover = self._best[self._rows[offers]] * self._shares[offers, None]
        new: Floats = np.maximum(cover - self._covered, 0)
        return new


def coverage(pool: Pool) -> Iterator[Question]:
    """The default policy. It corrects the pool's labels if they are the goal, or machines' work.

    If spans are rare, it looks for them instead of covering the pool.
    """
    able = any(each.belief for each in pool.candidates) and CORRECTING & set(pool.kinds)
    if able and (pool.goal == "labels" or pool.voted):
        return corrections(pool)
    return search(pool) if spans_are_rare(pool) else _covering(pool)


def _covering(pool: Pool) -> Iterator[Question]:
    """Questions of every kind, by new coverage per unit of expected cost."""
    candidates = [each for each in pool.candidates if each.available or each.waiting]
    if not candidates:
        return
    if candidates[0].belief is None and "full" in pool.kinds:
        # Without a model, nothing says which words deserve a cheap question.
        pool = replace(pool, kinds=("full",))
    uncertainty, terms = Uncertainty.of(candidates, pool.tags), Terms(pool)
    waiting, offers = _offers(pool, candidates, uncertainty, terms)
    if not offers:
        return
    parts = [
        _Targets(uncertainty, part, offers + waiting, pool.rng)
        for part in range(len(uncertainty.entropy))
    ]
    for part in parts:
        for at in range(len(waiting)):
            part.take(len(offers) + at)
    owners = np.array([offer.candidate for offer in offers])
    by_term = {term: _term_scale(pool, terms, term) for term in {e.term for e in offers} if term}
    scales = np.array(
        [by_term[e.term] if e.term else _scale(pool, candidates[e.candidate], e) for e in offers]
    )

    # An offer's value only falls, so its last one bounds it. Only the best need scoring again.
    bounds = np.full(len(offers), np.inf)
    while True:
        fresh = bounds <= 0
        while not fresh[best := int(bounds.argmax())]:
            stale = np.flatnonzero(~fresh)
            top = stale[np.argpartition(-bounds[stale], min(_SCORED_TOGETHER, len(stale) - 1))]
            top = top[:_SCORED_TOGETHER]
            bounds[top] = sum(part.gains(top) for part in parts) * scales[top]
            fresh[top] = True
        if (value := float(bounds[best])) <= 0:
            return
        offer, candidate = offers[best], candidates[owners[best]]
        if offer.term and not terms.can_ask(offer.term):
            bounds[best] = 0
            continue
        bounds[owners == owners[best]] = 0
        reason = _reason([part.take(best) for part in parts], parts, pool, candidate)
        if offer.term and offer.highlight:
            yield terms.question(Place(candidate, offer.highlight), value=value, reason=reason)
        else:
            yield pool.question(candidate, offer.kind, offer.highlight, value=value, reason=reason)


def coverage_full(pool: Pool) -> Iterator[Question]:
    """The same with full questions only."""
    return coverage(replace(pool, kinds=("full",)))


def _offers(
    pool: Pool, candidates: Sequence[Candidate], uncertainty: Uncertainty, terms: Terms
) -> tuple[list[_Offer], list[_Offer]]:
    """The questions that are open, and those that could be asked."""
    waiting: list[_Offer] = []
    offers: list[_Offer] = []
    for index, candidate in enumerate(candidates):
        view, start = uncertainty.view(index, candidate, pool.tags), uncertainty.starts[index]
        questions = [
            (kind, highlight and token_range(candidate.sentence.tokens, *highlight))
            for kind, highlight in candidate.waiting
        ]
        for kind in pool.kinds if candidate.available else ():
            for tokens in pool.question_type(kind).offers(view):
                if pool.can_ask(candidate, kind, stretch_of(candidate, tokens)):
                    questions.append((kind, tokens))
        for kind, tokens in questions:
            term = terms.at(candidate, tokens) if kind == TERM and tokens else None
            if kind == TERM and not (term or candidate.waiting):
                continue
            (first, last), shares = pool.question_type(kind).settles(view, tokens)
            offer = _Offer(index, kind, tokens, (start + first, start + last), shares, term)
            (waiting if candidate.waiting else offers).append(offer)
    return waiting, offers


def _scale(pool: Pool, candidate: Candidate, offer: _Offer) -> float:
    """The factor that turns an offer's coverage into its value per unit of cost."""
    seconds = pool.seconds(candidate, offer.kind, (offer.highlight or (0,))[0])
    return pool.question_type(offer.kind).discount / (seconds * pool.costs.prices[offer.kind].rate)


def _term_scale(pool: Pool, terms: Terms, term: Term) -> float:
    """The same for a term. It teaches nothing if "it depends", and more if it is frequent."""
    places = terms.places(term)
    settled = 1.0
    if places[0].candidate.belief:
        settled = float(agreement(terms.outcomes(places)).mean()) ** CONTEXTS
    return pool.question_type(TERM).discount * settled * math.log(len(places)) / terms.cost(term)


def _reason(gains: list[float], parts: list[_Targets], pool: Pool, candidate: Candidate) -> str:
    share = f"{sum(gains) / sum(part.total for part in parts):.2%}"
    if candidate.belief is None:
        return f"no model yet; its words are similar to {share} of the pool not yet covered"
    facets = pool.tags.schema.names
    about = ["boundaries", *(facets if len(facets) > 1 else ["types"])][np.argmax(gains)]
    follow_up = "adds to an earlier label; " if candidate.sentence.annotations else ""
    return f"{follow_up}covers {share} of the model's uncertainty, mostly about {about}"
