"""A question is a promise to shrink a sentence's set of tag sequences, at a price in seconds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from partialab.labels.annotation import Span, Stretch
from partialab.labels.sentence import Sentence

QuestionKind = Literal["full", "segmentation", "type", "focus", "sentence"]
QUESTION_KINDS: tuple[QuestionKind, ...] = get_args(QuestionKind)

QueueKind = Literal["review", QuestionKind]
"""A queue of questions. That of ``review`` holds full questions about labels that are in doubt."""

QUEUE_KINDS: tuple[QueueKind, ...] = get_args(QueueKind)


@dataclass(frozen=True)
class Question:
    """Something to ask about a sentence.

    ============== ================================== =========================================
    Kind             The annotator                      The answer, as an annotation
    ============== ================================== =========================================
    ``full``         marks and types every span         ``full``
    ``segmentation`` marks every span                   ``segmentation``
    ``type``         types the ``highlight``            incomplete ``type``: a span or outside
    ``focus``        marks the span at the              ``spans``: that span, or the highlight
                     ``highlight``, if there is one     as outside
    ``sentence``     ticks the types that occur         ``sentence``
    ============== ================================== =========================================
    """

    kind: QuestionKind
    sentence: Sentence
    highlight: Stretch | None = None
    suggestion: tuple[Span, ...] | None = None
    """The model's guess at the spans that the question is about. None shows no guess."""

    seconds: float = 0.0
    """Expected clock time."""

    cost: float = 0.0
    """Expected seconds times the rate of this kind. Budgets are in this unit."""

    value: float = 0.0
    """Expected worth per unit of cost, on the scale of the policy that chose it."""

    reason: str = ""
    """Why it was chosen, in words."""

    annotators: int = 1
    """How many people are to answer it. ``seconds`` and ``cost`` are for one."""

    @property
    def text(self) -> str:
        """The sentence's text."""
        return self.sentence.text
