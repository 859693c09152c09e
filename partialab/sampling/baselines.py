"""The policies that coverage is measured against."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from partialab.labels.annotation import first_labels
from partialab.labels.belief import Belief
from partialab.labels.questions import Question
from partialab.sampling.pool import Candidate, Pool, stretch_of

MIX: tuple[str, ...] = ("full", "segmentation", "type")


def _shuffled(pool: Pool) -> list[Candidate]:
    order = pool.rng.permutation(len(pool.candidates))
    return [pool.candidates[index] for index in order if pool.candidates[index].available]


def random_order(pool: Pool) -> Iterator[Question]:
    """Full questions in random order."""
    for candidate in _shuffled(pool):
        if pool.can_ask(candidate, "full"):
            yield pool.question(candidate, "full", reason="drawn at random")


def _ranked(
    pool: Pool, score: Callable[[Candidate, Belief], float], measure: str
) -> Iterator[Question]:
    """Full questions, the highest score first. With no model, they are drawn at random."""
    ranked = [
        (score(candidate, candidate.belief), candidate)
        for candidate in pool.candidates
        if candidate.belief and candidate.available and pool.can_ask(candidate, "full")
    ]
    if not ranked:
        yield from random_order(pool)
    for value, candidate in sorted(ranked, key=lambda pair: -pair[0]):
        yield pool.question(candidate, "full", value=value, reason=f"{value:.3f} {measure}")


def mnlp(pool: Pool) -> Iterator[Question]:
    """Maximum normalised log probability (Shen et al. 2018): the least confident first."""
    return _ranked(
        pool,
        lambda _, belief: -belief.log_probability / len(belief.path),
        "negative log probability per token of the prediction",
    )


def entropy(pool: Pool) -> Iterator[Question]:
    """The most entropy per expected second first."""
    return _ranked(
        pool,
        lambda candidate, belief: belief.entropy / pool.seconds(candidate, "full"),
        "nats of entropy per second",
    )


def disputed(pool: Pool) -> Iterator[Question]:
    """The sentences first on whose spans the machines' runs and the prediction disagree most."""

    def disagreement(candidate: Candidate, belief: Belief) -> float:
        sentence = candidate.sentence
        opinions = [first_labels(vote.annotation.spans) for vote in sentence.votes]
        opinions.append(belief.spans(sentence.tokens, pool.tags))
        marked = Counter((s.start, s.end, s.label) for spans in opinions for s in spans)
        return sum(min(count, len(opinions) - count) for count in marked.values()) / len(opinions)

    return _ranked(pool, disagreement, "disputed spans")


def fixed_mix(pool: Pool) -> Iterator[Question]:
    """Zhang & Goldwasser 2019: random sentences, a third each full, segmentation and type.

    A type question needs a highlight: a suggested span, or any word if there is none.
    """
    for candidate in _shuffled(pool):
        chunks = pool.tags.chunks(candidate.belief.path) if candidate.belief else []
        places = [chunk[:2] for chunk in chunks] or [
            (index, index + 1) for index in range(len(candidate.sentence.tokens))
        ]
        place = places[pool.rng.integers(len(places))]
        for index in np.argsort(pool.rng.random(len(MIX))):
            kind = MIX[index]
            tokens = place if kind == "type" else None
            fresh = not candidate.sentence.annotations or kind == "full"
            if fresh and pool.can_ask(candidate, kind, stretch_of(candidate, tokens)):
                yield pool.question(candidate, kind, tokens, reason="drawn at random")
                break
