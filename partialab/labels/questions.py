"""A question is a promise to shrink a sentence's set of tag sequences, at a price in seconds."""

from collections.abc import Collection
from dataclasses import dataclass

from partialab.labels.annotation import Span, Stretch
from partialab.labels.sentence import Sentence
from partialab.labels.terms import Occurrence

TERM = "term"
"""The kind of question whose answer is about every occurrence of the highlighted words."""

QUESTION_KINDS = ("full", "segmentation", "type", "focus", "sentence", TERM)
"""The usual kinds, in the order in which they are listed. A ``QuestionType`` defines each."""

REVIEW = "review"
"""The queue that holds full questions for a reviewer."""

SHARED = "questions"
"""The queue that the usual kinds share. Any other queue is named after its kind."""


@dataclass(frozen=True)
class Question:
    """Something to ask about a sentence, or about the ``highlight`` in it."""

    kind: str
    sentence: Sentence
    highlight: Stretch | None = None
    suggestion: tuple[Span, ...] | None = None
    """The predicted spans that the question is about. None shows no prediction."""

    seconds: float = 0.0
    """The expected clock time."""

    cost: float = 0.0
    """The expected seconds times the rate of this kind. Budgets are in this unit."""

    value: float = 0.0
    """The expected value per unit of cost, on the scale of the policy that chose it."""

    reason: str = ""
    """Why it was chosen, in words."""

    annotators: int = 1
    """How many people are to answer it. ``seconds`` and ``cost`` are for one."""

    contexts: tuple[Occurrence, ...] = ()
    """The occurrences in other sentences that a term question shows too."""

    @property
    def shown(self) -> tuple[Occurrence, ...]:
        """The highlight, if there is one, and the ``contexts``."""
        return (Occurrence(self.sentence, self.highlight), *self.contexts) if self.highlight else ()

    @property
    def text(self) -> str:
        """The sentence's text."""
        return self.sentence.text


def in_order(kinds: Collection[str]) -> list[str]:
    """Kinds of question or queue, each once, in the order in which they are listed."""
    return [kind for kind in dict.fromkeys([REVIEW, *QUESTION_KINDS, *kinds]) if kind in kinds]
