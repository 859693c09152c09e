"""What a policy needs to ask about a term: where it occurs, and the question with its contexts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from partialab.labels.belief import Floats
from partialab.labels.questions import TERM, Question
from partialab.labels.terms import CONTEXTS, WINDOW, Occurrence, Term, words_of
from partialab.sampling.pool import Candidate, Pool
from partialab.sampling.question_types import TokenRange

LONGEST = 4
"""The most tokens that a term has."""

# Contexts are chosen from about this many occurrences, so that a very frequent word is no slower.
_COMPARED = 40
# How far the model's mistakes about one term go together: 1 if always, 0 if they are independent.
_TOGETHER = 0.8


class Place(NamedTuple):
    """A range of a candidate's tokens."""

    candidate: Candidate
    tokens: TokenRange

    @property
    def occurrence(self) -> Occurrence:
        """The same in characters."""
        sentence, (first, last) = self.candidate.sentence, self.tokens
        return Occurrence(sentence, (sentence.tokens[first][0], sentence.tokens[last - 1][1]))


def asked_terms(questions: Iterable[Question]) -> set[Term]:
    """The terms that some questions are about."""
    return {each.shown[0].term for each in questions if each.kind == TERM and each.highlight}


class Terms:
    """The terms in a pool's candidates. A policy makes one each time that it runs."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._places: dict[Term, list[Place]] = {}

    def at(self, candidate: Candidate, tokens: TokenRange) -> Term | None:
        """The term under a highlight, if a question can be asked about it."""
        if TERM not in self._pool.kinds or tokens[1] - tokens[0] > LONGEST:
            return None
        term = words_of(candidate.sentence, *tokens)
        # A rule about a hyphen or a digit would be wrong in most places that were not shown.
        return term if any(map(str.isalpha, "".join(term))) and self.can_ask(term) else None

    def can_ask(self, term: Term) -> bool:
        """Whether a term is new, and occurs in enough sentences to fill a screen."""
        if term in self._asked:
            return False
        sentences = set()
        for place in self.places(term):
            sentences.add(place.candidate)
            if len(sentences) == CONTEXTS:
                return True
        return False

    def waiting(self) -> set[Term]:
        """The terms whose questions are open."""
        return asked_terms(
            Question(kind, candidate.sentence, highlight)
            for candidate in self._pool.candidates
            for kind, highlight in candidate.waiting
        )

    def places(self, term: Term) -> Sequence[Place]:
        """Every occurrence of a term in the candidates."""
        if term not in self._places:
            self._places[term] = [
                Place(candidate, (first, first + len(term)))
                for candidate, words, first in self._index.get(term[0], ())
                if words[first : first + len(term)] == term
            ]
        return self._places[term]

    def outcomes(self, places: Sequence[Place]) -> Floats:
        """``[places, 1 + labels]``: the probability of being in no span, and in one of each label.

        For a phrase it is the mean over its words. Every candidate must have a belief.
        """
        rows = [
            p.candidate.belief.marginals[slice(*p.tokens)] for p in places if p.candidate.belief
        ]
        tags = np.array(rows).mean(axis=1)
        return np.column_stack([tags[:, 0], tags[:, 1:].reshape(len(tags), -1, 4).sum(axis=2)])

    def cost(self, term: Term) -> float:
        """The cost of a question if each of its contexts fills a window. It is never more."""
        return self._seconds(CONTEXTS * (len(term) + 2 * WINDOW)) * self._rate

    def question(self, anchor: Place, *, value: float = 0.0, reason: str) -> Question:
        """The priced question about the term at ``anchor``. That term cannot be asked again."""
        shown = [place.occurrence for place in self._contexts(anchor)]
        self._asked.add(shown[0].term)
        seconds = self._seconds(sum(last - first for first, last in (e.window for e in shown)))
        return Question(
            TERM,
            *shown[0],
            seconds=seconds,
            cost=seconds * self._rate,
            value=value,
            reason=reason,
            contexts=tuple(shown[1:]),
        )

    def _contexts(self, anchor: Place) -> list[Place]:
        """The anchor, then each time the place whose words and belief are least like the chosen."""
        everywhere = self.places(anchor.occurrence.term)
        apart = [
            *{p.candidate: p for p in everywhere if p.candidate is not anchor.candidate}.values()
        ]
        places = [anchor, *apart[:: max(1, len(apart) // _COMPARED)]]
        around = [set(words_of(p.candidate.sentence, *p.occurrence.window)) for p in places]
        beliefs = self.outcomes(places) if anchor.candidate.belief else np.zeros((len(places), 1))
        chosen, nearest = [0], np.full(len(places), np.inf)
        while len(chosen) < min(CONTEXTS, len(places)):
            last = chosen[-1]
            shared = np.array([len(around[last] & e) / len(around[last] | e) for e in around])
            distance = 1 - shared + np.abs(beliefs - beliefs[last]).sum(axis=1) / 2
            nearest = np.minimum(nearest, distance)
            nearest[last] = -1
            chosen.append(int(nearest.argmax()))
        return [places[index] for index in chosen]

    def _seconds(self, tokens: int) -> float:
        pool = self._pool
        work = pool.question_type(TERM).work(tokens, len(pool.tags.schema.facets))
        return pool.costs.prices[TERM].seconds(work)

    @property
    def _rate(self) -> float:
        return self._pool.costs.prices[TERM].rate

    @cached_property
    def _asked(self) -> set[Term]:
        own = (
            Question(kind, candidate.sentence, highlight)
            for candidate in self._pool.candidates
            for kind, highlight in candidate.asked
        )
        return {*self._pool.asked_terms, *asked_terms(own), *self.waiting()}

    @cached_property
    def _index(self) -> dict[str, list[tuple[Candidate, Term, int]]]:
        """Where each word occurs: the candidate, all its words, and the index of this one."""
        index = defaultdict(list)
        for candidate in self._pool.candidates:
            words = words_of(candidate.sentence)
            for first, word in enumerate(words):
                index[word].append((candidate, words, first))
        return index


def agreement(outcomes: Floats) -> Floats:
    """``[places]``: the probability that each place has the outcome which is usual for its term.

    The model's beliefs about the places are marginals, and say nothing of how they go together. So
    this mixes the most agreement that they permit with that of independent draws.
    """
    usual = outcomes.mean(axis=0)
    joint = _TOGETHER * np.minimum(outcomes, usual) + (1 - _TOGETHER) * outcomes * usual
    agreeing: Floats = joint.sum(axis=1)
    return agreeing


def expected_corrections(outcomes: Floats) -> float:
    """How many places a question is expected to put right, less those that its rule puts wrong.

    There is a rule only if every context agrees. If the types vary, it can still say "a span".
    """
    spans = np.column_stack([outcomes[:, 0], 1 - outcomes[:, 0]])
    gains = []
    for beliefs in (outcomes, spans):
        right = agreement(beliefs)
        gains.append(float(right.mean() ** CONTEXTS * (right - beliefs.max(axis=1)).sum()))
    return max(gains)
