"""A gold corpus prepared for simulation, with the labels kept separate from the text."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from partialab.errors import PartialabError
from partialab.labels.annotation import Span
from partialab.labels.metrics import Gold
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.progress import SILENT, Progress
from partialab.project.annotators.gold import GoldAnnotator, fully_labelled
from partialab.sampling.costs import Costs


@dataclass(frozen=True)
class Task:
    """``records`` have no labels. ``answers`` has them, by text, for the annotator alone."""

    schema: Schema
    records: Sequence[Record]
    answers: dict[str, tuple[Span, ...]]
    test: Sequence[Gold]

    @classmethod
    def of(
        cls, gold: Sequence[Record], test: Sequence[Record], progress: Progress = SILENT
    ) -> Self:
        """As in a project, identical text is asked once and test text is never asked."""
        schema = Schema().extended(sorted(_pairs(gold)))
        usable, scored = (fully_labelled(records, schema) for records in (gold, test))
        for name, records, kept in (("gold", gold, usable), ("test", test, scored)):
            if not any(item.annotation.spans for item in kept):
                raise PartialabError(
                    f"The {name} file has no fully labelled sentence with a span. A simulation "
                    "needs every span with its types; --facets leaves out a facet that some lack."
                )
            if len(kept) < len(records):
                progress.warn(f"{len(records) - len(kept)} {name} sentences lack full labels.")
        held = {item.sentence.text for item in scored}
        pool = [item for item in usable if item.sentence.text not in held]
        if not pool:
            raise PartialabError("Every gold sentence is also in the test file. Use another one.")
        # Of several copies of a text, the first gives the labels.
        answers = {item.sentence.text: item.annotation.spans for item in reversed(pool)}
        unlabelled = [
            Record(item.sentence.text, document=item.document, tokens=item.sentence.tokens)
            for item in pool
        ]
        return cls(schema, unlabelled, answers, scored)

    @property
    def pool(self) -> list[Sentence]:
        """The distinct sentences, each with the tokens of its first copy."""
        first: dict[str, Sentence] = {}
        for record in self.records:
            first.setdefault(record.text, Sentence.of(record.text, (), record.tokens))
        return list(first.values())

    @cached_property
    def digest(self) -> str:
        """Changes with any text or label, so that a stale run is never resumed."""
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def whole_cost(self, costs: Costs) -> float:
        """The cost of asking about every sentence in full."""
        annotator = GoldAnnotator(self.answers, self.schema)
        questions = (Question("full", sentence) for sentence in self.pool)
        seconds = sum(annotator.seconds(q, annotator.answer(q), costs) for q in questions)
        return seconds * costs.prices["full"].rate


def _pairs(records: Iterable[Record]) -> set[tuple[str, str]]:
    return {pair for record in records for each in record.annotations for pair in each.pairs()}
