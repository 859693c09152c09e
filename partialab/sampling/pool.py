"""Everything that a policy may know: text, features, the answers so far and the model's beliefs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from partialab.labels.annotation import Stretch
from partialab.labels.belief import Belief, Floats
from partialab.labels.lattice import Lattice
from partialab.labels.questions import Question
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.labels.terms import Term
from partialab.sampling.costs import Costs
from partialab.sampling.question_types import QuestionType, TokenRange, question_type

Asked = tuple[str, Stretch | None]

_COMPONENTS = 128
_FITTED_ON = 4000
_ITERATIONS = 2
_PROJECTED_TOGETHER = 32
_FROM_ONE_SENTENCE = 512


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sentence that could be asked about."""

    sentence: Sentence
    lattice: Lattice
    vectors: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """``[tokens, components]`` of unit length, from :func:`token_vectors`."""

    belief: Belief | None = None
    """The model's distribution, given ``lattice``. None while there is no model."""

    asked: Collection[Asked] = ()
    """The questions that were asked before, whatever the outcome. None is asked again."""

    waiting: Collection[Asked] = ()
    """The questions that are open. They count as answered, and the sentence gets no other."""

    @property
    def available(self) -> bool:
        """Whether a question could still settle something."""
        undecided = np.count_nonzero(self.lattice.allowed) > len(self.sentence.tokens)
        return bool(undecided) and not self.waiting


@dataclass(frozen=True)
class Pool:
    """The candidates of one round, with the kinds of question allowed and their costs."""

    candidates: Sequence[Candidate]
    tags: TagSet
    costs: Costs
    kinds: tuple[str, ...]
    rng: np.random.Generator = field(repr=False)
    goal: str = "model"
    """``model`` for the best tagger of new text, or ``labels`` for the best labels of this pool."""

    voted: bool = False
    """Whether the candidates' beliefs draw on the votes of a machine that marks every span."""

    asked_terms: Collection[Term] = ()
    """The terms that were asked about before, whatever the outcome. None is asked again."""

    unseen: int = 0
    """How many more unlabelled sentences the project has. A rule about a term reaches them too."""

    @cached_property
    def question_type(self) -> Callable[[str], QuestionType]:
        """Gives the definition of a kind. A round needs it many times for each candidate."""
        return cache(question_type)

    def can_ask(self, candidate: Candidate, kind: str, highlight: Stretch | None = None) -> bool:
        """Whether this question is wanted, makes sense for the schema and is new."""
        if self.question_type(kind).needs_types and not self.tags.schema.facets:
            return False
        return kind in self.kinds and (kind, highlight) not in candidate.asked

    def seconds(self, candidate: Candidate, kind: str, token: int = 0) -> float:
        """The expected time of a question. ``token`` is the first that it highlights."""
        marginals = candidate.belief.marginals if candidate.belief else None
        tokens = len(candidate.sentence.tokens)
        work = self.question_type(kind).expected_work(tokens, self.tags, marginals, token)
        return self.costs.prices[kind].seconds(work)

    def question(
        self,
        candidate: Candidate,
        kind: str,
        tokens: TokenRange | None = None,
        *,
        value: float = 0.0,
        reason: str,
    ) -> Question:
        """A priced question with its suggestion. ``tokens`` are the highlight's first and end."""
        highlight = stretch_of(candidate, tokens)
        seconds = self.seconds(candidate, kind, tokens[0] if tokens else 0)
        suggestion = None
        if candidate.belief:
            predicted = candidate.belief.spans(candidate.sentence.tokens, self.tags)
            suggestion = self.question_type(kind).suggestion(predicted, highlight)
        return Question(
            kind,
            candidate.sentence,
            highlight,
            suggestion,
            seconds=seconds,
            cost=seconds * self.costs.prices[kind].rate,
            value=value,
            reason=reason,
        )


def stretch_of(candidate: Candidate, tokens: TokenRange | None) -> Stretch | None:
    """The characters under a range of a candidate's tokens."""
    offsets = candidate.sentence.tokens
    return None if tokens is None else (offsets[tokens[0]][0], offsets[tokens[1] - 1][1])


def token_vectors(features: Sequence[NDArray[np.float16]]) -> list[Floats]:
    """Each token's leading principal components, scaled so that dot products are cosines."""
    if not features:
        return []
    heads = [rows[:_FROM_ONE_SENTENCE] for rows in features]
    sample = np.concatenate(heads[:: max(1, sum(map(len, heads)) // _FITTED_ON)]).astype(np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    spread = np.maximum(spread, max(0.1 * float(np.median(spread)), 1e-6))
    sample = (sample - mean) / spread
    # A few steps of subspace iteration find nearly the same span as an eigendecomposition does.
    basis = sample[:: max(1, len(sample) // _COMPONENTS)][:_COMPONENTS].T
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    basis = basis / spread[:, None]
    centre = mean @ basis
    vectors = []
    for start in range(0, len(features), _PROJECTED_TOGETHER):
        some = features[start : start + _PROJECTED_TOGETHER]
        projected = unit(np.concatenate(some, dtype=np.float32) @ basis - centre)
        vectors += np.split(projected, np.cumsum([len(rows) for rows in some[:-1]], dtype=int))
    return vectors


def unit(vectors: Floats) -> Floats:
    """The rows scaled to length 1."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return scaled
