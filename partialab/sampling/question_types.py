"""What defines a kind of question, and the kinds by name.

A kind of question is one :class:`QuestionType`. To be asked in Label Studio, it also needs a screen
of the same name: see ``partialab.screens``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span, Stretch, first_labels
from partialab.labels.belief import Floats
from partialab.labels.questions import QUESTION_KINDS, REVIEW, Question, in_order
from partialab.labels.sentence import Sentence
from partialab.labels.tags import BEGIN, SINGLE, TagSet
from partialab.plugins import Registry, warn_once

TokenRange = tuple[int, int]
"""The index of a first token, and that after the last."""

Settled = tuple[TokenRange, Sequence[float]]
"""The tokens that an answer is about, and the share of each part's entropy that it removes."""

# With no model, expect about as many spans as review and news corpora have.
SPANS_PER_TOKEN = 0.08
_LONGEST_NAME = 16  # the width of the database's column


class Work(NamedTuple):
    """The tokens read, spans marked and types chosen for one answer. Expectations are fractions."""

    tokens: float
    marks: float
    choices: float


@dataclass(frozen=True)
class SentenceView:
    """What the model knows about one sentence, and where it is uncertain."""

    tags: TagSet
    entropy: Floats
    """``[parts, tokens]``, in nats: first of the span boundaries, then of each facet's type."""

    inside: Floats
    """``[tokens]``: the probability of being in a span."""

    vectors: Floats
    """``[tokens, components]``, of unit length."""

    marginals: Floats | None
    """``[tokens, tags]``. None while there is no model."""

    spans: Sequence[TokenRange]
    """The predicted spans."""


class QuestionType(ABC):
    """A kind of question: what it offers, settles and costs, and how gold labels answer it.

    The defaults describe a question in which the annotator marks and types a whole sentence.
    """

    discount = 1.0
    """What the entropy that it settles is worth, relative to that of a full question."""

    needs_types = False
    """Whether it makes sense only in a project that has types."""

    priced_like = "full"
    """The kind whose price it takes, unless a cost preset has a price for it."""

    @abstractmethod
    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation | None:
        """The answer of someone who knows that ``spans`` are all the spans. None is "unsure"."""

    def gold_rule(
        self, question: Question, spans_in: Callable[[Sentence], Sequence[Span]]
    ) -> Annotation | None:
        """The same, for a kind that shows other sentences too and must look up their spans."""
        return self.gold_answer(question, spans_in(question.sentence))

    def tokens_read(self, question: Question) -> int:
        """How many tokens a question shows."""
        return len(question.sentence.tokens)

    def offers(self, view: SentenceView) -> Iterable[TokenRange | None]:
        """The highlight of each question that is worth considering. None is the whole sentence."""
        return [None]

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        """What an answer would tell the model."""
        return highlight or (0, len(view.inside)), [1.0] * len(view.entropy)

    def suggestion(self, spans: Sequence[Span], highlight: Stretch | None) -> tuple[Span, ...]:
        """The part of a prediction that the annotator is shown."""
        return touching(spans, highlight) if highlight else tuple(spans)

    def work(self, tokens: int, facets: int, *, spans: float = 0, types: float = 0) -> Work:
        """The work of an answer that has so many ``spans`` and distinct ``types``."""
        return Work(tokens, spans, spans * facets)

    def expected_work(
        self, tokens: int, tags: TagSet, marginals: Floats | None, token: int
    ) -> Work:
        """The work that an answer is expected to take. A highlight starts at ``token``."""
        spans = SPANS_PER_TOKEN * tokens if marginals is None else span_starts(marginals).sum()
        return self.work(tokens, len(tags.schema.facets), spans=float(spans))


QUESTION_TYPES: Registry[type[QuestionType]] = Registry("question")


def question_type(kind: str) -> QuestionType:
    """The definition of a kind of question."""
    if problem := _problem(kind):
        raise UsageError(problem)
    return QUESTION_TYPES[kind]()


def question_kinds() -> list[str]:
    """The names of the built-in kinds of question, then those of plugins that are valid."""
    problems = {kind: _problem(kind) for kind in QUESTION_TYPES.added()}
    for problem in filter(None, problems.values()):
        warn_once(problem)
    return in_order([*QUESTION_TYPES.built_in(), *(k for k in problems if not problems[k])])


def _problem(kind: str) -> str | None:
    priced = QUESTION_TYPES.named(kind).priced_like in QUESTION_KINDS
    if priced and kind != REVIEW and len(kind) <= _LONGEST_NAME:
        return None
    return (
        f"Invalid kind of question {kind!r}. Its name must have at most {_LONGEST_NAME} characters "
        f"and not be {REVIEW!r}, and its priced_like must be a built-in kind."
    )


def work_done(kind: str, tokens: int, facets: int, answer: Annotation | None) -> Work:
    """The work that an answer took, whatever was suggested. None is "mixed or unsure"."""
    spans = len(first_labels(answer.spans)) if answer else 0
    types = len(set(answer.pairs())) if answer else 0
    return question_type(kind).work(tokens, facets, spans=spans, types=types)


def work_of(question: Question, facets: int, answer: Annotation | None) -> Work:
    """Like :func:`work_done`, for all that a question shows."""
    tokens = question_type(question.kind).tokens_read(question)
    return work_done(question.kind, tokens, facets, answer)


def touching(spans: Iterable[Span], highlight: Stretch) -> tuple[Span, ...]:
    """The spans that overlap a highlight."""
    return tuple(span for span in spans if span.start < highlight[1] and highlight[0] < span.end)


def span_starts(marginals: Floats) -> Floats:
    """``[tokens, labels]``: the probability that a span of each label starts at each token."""
    return np.add(marginals[:, 1 + BEGIN :: 4], marginals[:, 1 + SINGLE :: 4], dtype=np.float32)
