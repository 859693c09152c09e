"""Cover the pool's doubt: ask what settles the most tokens like the doubted ones, per second.

Doubt alone picks outliers and near-copies. Coverage is a facility-location objective, which is
submodular, so a lazy greedy search (Minoux 1978) does well and a second copy is worth nothing.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partialab.labels.questions import Question
from partialab.labels.tokens import token_range
from partialab.sampling.doubt import Doubt, Floats
from partialab.sampling.offers import Offer, Prospect
from partialab.sampling.pool import Candidate, Pool, stretch_of

_TARGETS = 1500
# The entropy of types understates their errors more than that of boundaries does.
_TYPE_WEIGHT = 2.0
# Tokens with less than this share of a typical target's doubt cover nothing, which saves most work.
_LEAST_DOUBT = 0.02
_MOST_ROWS = 60_000
# A question's own doubt counts this much, to order those that are left when all is covered.
_OWN_DOUBT = 1e-3


class _Targets:
    """Tokens drawn in proportion to one part's doubt, and how well each is covered so far.

    A token covers a target by their cosine, cut at zero and cubed, times the square root of the
    token's relative entropy, times the chance that it has this part.
    """

    def __init__(self, doubt: Doubt, part: int, rng: np.random.Generator) -> None:
        nats, relevance = doubt.nats[part], doubt.relevance[part]
        mass = (nats * relevance * doubt.rarity).astype(np.float64) * (_TYPE_WEIGHT if part else 1)
        self.total = float(mass.sum())
        self._own = np.concatenate([[0], np.cumsum(mass)])
        self._covered = np.zeros(_TARGETS, np.float32)
        self._rows = [0] * (len(mass) + 1)
        if not self.total:
            return
        targets = rng.choice(len(mass), _TARGETS, p=mass / self.total)
        kept = np.flatnonzero(mass >= _LEAST_DOUBT * np.quantile(mass[targets], 0.95))
        kept = np.sort(rng.permutation(kept)[:_MOST_ROWS])
        # For each token, the first row of `_cover` at or after it.
        self._rows = np.searchsorted(kept, np.arange(len(mass) + 1)).tolist()
        quality = np.sqrt(np.minimum(nats[kept] / np.quantile(nats[targets], 0.95), 1))
        weights = np.cbrt(quality * relevance[kept]).astype(np.float32)
        # [kept, targets]
        self._cover: Floats = (doubt.vectors[kept] * weights[:, None]) @ doubt.vectors[targets].T
        for block in np.array_split(self._cover, 1 + len(kept) // 64):
            np.maximum(block, 0, out=block)
            block *= block * block

    def gain(self, reach: tuple[int, int], share: float, *, take: bool = False) -> float:
        """The nats newly covered by settling ``share`` of some tokens, which ``take`` does."""
        own = _OWN_DOUBT * share * float(self._own[reach[1]] - self._own[reach[0]])
        first, last = self._rows[reach[0]], self._rows[reach[1]]
        if first == last or not share:
            return own
        new = np.maximum(share * self._cover[first:last].max(axis=0) - self._covered, 0)
        if take:
            self._covered += new
        return own + self.total * float(new.sum()) / _TARGETS


def coverage(pool: Pool) -> Iterator[Question]:
    """Questions of every kind, by new coverage per unit of expected cost."""
    candidates = [each for each in pool.candidates if each.available or each.waiting]
    if not candidates:
        return
    if candidates[0].belief is None and "full" in pool.kinds:
        # Nothing says yet which words deserve a cheap question.
        pool = replace(pool, kinds=("full",))
    doubt = Doubt.of(candidates, pool.tags)
    parts = [_Targets(doubt, part, pool.rng) for part in range(len(doubt.nats))]

    def gains(offer: Offer, *, take: bool = False) -> list[float]:
        pairs = zip(parts, offer.shares, strict=True)
        return [part.gain(offer.reach, share, take=take) for part, share in pairs]

    offers: list[tuple[int, Offer, float]] = []
    for index, candidate in enumerate(candidates):
        prospect = _prospect(doubt, pool, candidate, index)
        for kind, highlight in candidate.waiting:
            tokens = highlight and token_range(candidate.sentence.tokens, *highlight)
            gains(prospect.offer(kind, tokens), take=True)
        for offer in prospect.offers() if candidate.available else ():
            if pool.can_ask(candidate, offer.kind, stretch_of(candidate, offer.highlight)):
                seconds = pool.seconds(candidate, offer.kind, (offer.highlight or (0,))[0])
                cost = seconds * pool.costs.prices[offer.kind].rate
                offers.append((index, offer, offer.discount / cost))

    heap = [(-sum(gains(offer)) * worth, at) for at, (_, offer, worth) in enumerate(offers)]
    heapq.heapify(heap)
    used: set[int] = set()
    while heap:
        _, at = heapq.heappop(heap)
        index, offer, worth = offers[at]
        if index in used or not (value := sum(gains(offer)) * worth):
            continue
        if heap and value < -heap[0][0]:
            heapq.heappush(heap, (-value, at))
            continue
        used.add(index)
        reason = _reason(gains(offer, take=True), parts, pool, candidates[index])
        yield pool.question(
            candidates[index], offer.kind, offer.highlight, value=value, reason=reason
        )


def coverage_full(pool: Pool) -> Iterator[Question]:
    """The same with full questions only."""
    return coverage(replace(pool, kinds=("full",)))


def _prospect(doubt: Doubt, pool: Pool, candidate: Candidate, index: int) -> Prospect:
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
