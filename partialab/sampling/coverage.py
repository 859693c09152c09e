"""Cover the pool's doubt: ask what settles the most tokens like the doubted ones, per second.

Uncertainty alone picks outliers and near-copies. Coverage is a facility-location objective: it is
submodular, so a lazy greedy search (Minoux 1978) does well and a second copy is worth nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partialab.labels.questions import Question
from partialab.labels.tokens import token_range
from partialab.sampling.offers import Offer, Prospect
from partialab.sampling.pool import Candidate, Pool, stretch_of
from partialab.sampling.uncertainty import Floats, Uncertainty

Indices = NDArray[np.intp]

_TARGETS = 1000
# The entropy of types understates their errors: a type that the model is sure of is often wrong.
_TYPE_WEIGHT = 1.5
_TYPE_FLOOR = 0.3
# Tokens with less than this share of a typical target's doubt cover nothing, which saves most work.
_LEAST_DOUBT = 0.02
_MOST_ROWS = 60_000
# What an answer teaches beyond its likeness to the targets, as a share of the doubt it settles.
_OWN_DOUBT = 0.1
_WEIGHED_TOGETHER = 128


class _Targets:
    """Tokens drawn in proportion to one part's doubt, and how well each is covered so far.

    A token covers a target by their cosine, cut at zero and cubed, times the fourth root of the
    token's relative entropy, times the chance that it has this part. An offer covers it by its
    best token, times the share of this part that it settles.
    """

    def __init__(
        self, doubt: Uncertainty, part: int, offers: Sequence[Offer], rng: np.random.Generator
    ) -> None:
        nats, relevance = doubt.nats[part], doubt.relevance[part]
        nats = (nats + _TYPE_FLOOR) * (nats > 0) if part else nats
        mass = (nats * relevance * doubt.rarity).astype(np.float64) * (_TYPE_WEIGHT if part else 1)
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
        kept = np.flatnonzero(mass >= _LEAST_DOUBT * np.quantile(mass[targets], 0.95))
        kept = np.sort(rng.permutation(kept)[:_MOST_ROWS])
        quality = np.minimum(nats[kept] / np.quantile(nats[targets], 0.95), 1) ** 0.25
        # [kept, targets]. Cubing keeps the order, so it can wait until the best are known.
        weights = np.cbrt(quality * relevance[kept]).astype(np.float32)
        roots = (doubt.vectors[kept] * weights[:, None]) @ doubt.vectors[targets].T
        bounds: Any = np.searchsorted(kept, reaches)
        for row, (first, last) in zip(self._best, bounds.tolist(), strict=True):
            roots[first:last].max(axis=0, initial=0, out=row)
            row *= row * row

    def gains(self, offers: Indices) -> NDArray[np.float64]:
        """The nats that each of some offers would newly cover."""
        covered = self.total * self._new(offers).mean(axis=1, dtype=np.float64)
        gains: NDArray[np.float64] = covered + _OWN_DOUBT * self._own[offers]
        return gains

    def take(self, offer: int) -> float:
        """Count an offer as answered, and give what it gained."""
        (gain,) = self.gains(np.array([offer]))
        self._covered += self._new(np.array([offer]))[0]
        return float(gain)

    def _new(self, offers: Indices) -> Floats:
        cover = self._best[self._rows[offers]] * self._shares[offers, None]
        new: Floats = np.maximum(cover - self._covered, 0)
        return new


def coverage(pool: Pool) -> Iterator[Question]:
    """Questions of every kind, by new coverage per unit of expected cost."""
    candidates = [each for each in pool.candidates if each.available or each.waiting]
    if not candidates:
        return
    if candidates[0].belief is None and "full" in pool.kinds:
        # Nothing says yet which words deserve a cheap question.
        pool = replace(pool, kinds=("full",))
    doubt = Uncertainty.of(candidates, pool.tags)
    waiting, offers, owners = _offers(pool, candidates, doubt)
    if not offers:
        return
    parts = [_Targets(doubt, at, offers + waiting, pool.rng) for at in range(len(doubt.nats))]
    for part in parts:
        for at in range(len(waiting)):
            part.take(len(offers) + at)
    worth = np.array([_worth(pool, candidates[i], o) for i, o in zip(owners, offers, strict=True)])

    # An offer's value only falls, so its last one bounds it. Only the best need weighing again.
    bounds = np.full(len(offers), np.inf)
    while True:
        fresh = bounds <= 0
        while not fresh[best := int(bounds.argmax())]:
            stale = np.flatnonzero(~fresh)
            top = stale[np.argpartition(-bounds[stale], min(_WEIGHED_TOGETHER, len(stale) - 1))]
            top = top[:_WEIGHED_TOGETHER]
            bounds[top] = sum(part.gains(top) for part in parts) * worth[top]
            fresh[top] = True
        if (value := float(bounds[best])) <= 0:
            return
        bounds[owners == owners[best]] = 0
        offer, candidate = offers[best], candidates[owners[best]]
        reason = _reason([part.take(best) for part in parts], parts, pool, candidate)
        yield pool.question(candidate, offer.kind, offer.highlight, value=value, reason=reason)


def _offers(
    pool: Pool, candidates: Sequence[Candidate], doubt: Uncertainty
) -> tuple[list[Offer], list[Offer], Indices]:
    """The open questions, those that could be asked, and the candidate of each of the latter."""
    waiting, offers, owners = [], [], []
    for index, candidate in enumerate(candidates):
        prospect = _prospect(doubt, pool, candidate, index)
        for kind, highlight in candidate.waiting:
            tokens = highlight and token_range(candidate.sentence.tokens, *highlight)
            waiting.append(prospect.offer(kind, tokens))
        for offer in prospect.offers(pool.kinds) if candidate.available else ():
            if pool.can_ask(candidate, offer.kind, stretch_of(candidate, offer.highlight)):
                offers.append(offer)
                owners.append(index)
    return waiting, offers, np.array(owners)


def _worth(pool: Pool, candidate: Candidate, offer: Offer) -> float:
    """What a nat of an offer's coverage is worth for each unit of its cost."""
    seconds = pool.seconds(candidate, offer.kind, (offer.highlight or (0,))[0])
    return offer.discount / (seconds * pool.costs.prices[offer.kind].rate)


def coverage_full(pool: Pool) -> Iterator[Question]:
    """The same with full questions only."""
    return coverage(replace(pool, kinds=("full",)))


def _prospect(doubt: Uncertainty, pool: Pool, candidate: Candidate, index: int) -> Prospect:
    belief = candidate.belief
    chunks = [chunk[:2] for chunk in pool.tags.chunks(belief.path)] if belief else []
    start, end = doubt.starts[index : index + 2]
    return Prospect(doubt, pool.tags, start, end, belief.marginals if belief else None, chunks)


def _reason(gains: list[float], parts: list[_Targets], pool: Pool, candidate: Candidate) -> str:
    share = f"{sum(gains) / sum(part.total for part in parts):.2%}"
    if candidate.belief is None:
        return f"no model yet; its words stand for {share} of the pool not yet covered"
    facets = pool.tags.schema.names
    names = ["where spans are", *(facets if len(facets) > 1 else ["types"])]
    follow_up = "adds to an earlier label; " if candidate.sentence.annotations else ""
    return f"{follow_up}covers {share} of the pool's doubt, mostly on {names[np.argmax(gains)]}"
