"""A gold corpus prepared for simulation, with the labels kept separate from the text."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.likeness import likeness
from partialab.labels.metrics import Gold
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence, quoted
from partialab.model.training.data import type_texts
from partialab.progress import SILENT, Progress
from partialab.project.annotators.gold import GoldAnnotator, fully_labelled
from partialab.sampling.costs import Costs
from partialab.sampling.question_types import work_done
from partialab.units import counted


@dataclass(frozen=True)
class Task:
    """``records`` have no labels. ``answers`` has them, by text, for the annotator alone.

    ``votes`` are a machine's runs and answers by text, and ``examples`` are the labels by people
    that its prompt used.
    """

    schema: Schema
    records: Sequence[Record]
    answers: dict[str, tuple[Span, ...]]
    test: Sequence[Gold]
    votes: Mapping[str, Sequence[tuple[str, Annotation]]] = field(default_factory=dict)
    examples: Sequence[Record] = ()

    @classmethod
    def of(
        cls, gold: Sequence[Record], test: Sequence[Record] | None, progress: Progress = SILENT
    ) -> Self:
        """As in a project, identical text is asked once and test text is never asked."""
        schema = Schema().extended(sorted(_pairs(gold)))
        usable, scored = (fully_labelled(records, schema) for records in (gold, test or ()))
        for name, records, kept in (("gold", gold, usable), ("test", test, scored)):
            if records is None:
                continue
            if not any(item.annotation.spans for item in kept):
                raise PartialabError(
                    f"The {name} file has no fully labelled sentence with a span. A simulation "
                    "needs every span with its types; --facets leaves out a facet that some lack."
                )
            if len(kept) < len(records):
                progress.warn(f"{len(records) - len(kept)} {name} sentences lack full labels.")
        held = {likeness(item.sentence.text) for item in scored}
        pool = [item for item in usable if likeness(item.sentence.text) not in held]
        if not pool:
            raise PartialabError("Every gold sentence is also in the test file. Use another one.")
        # Of several copies of a text, the first gives the labels.
        answers = {item.sentence.text: item.annotation.spans for item in reversed(pool)}
        unlabelled = [
            Record(item.sentence.text, document=item.document, tokens=item.sentence.tokens)
            for item in pool
        ]
        return cls(schema, unlabelled, answers, scored)

    def with_machine(
        self, answers: Iterable[Record], examples: Sequence[Record], progress: Progress = SILENT
    ) -> Self:
        """The task with recorded ``answers``, in which each annotator is a run of one machine."""
        schema = self.schema.extended(sorted(_pairs(examples)))
        shown = {each.sentence.text: each for each in fully_labelled(examples, schema)}
        if len(shown) < len({each.text for each in examples}):
            raise PartialabError("Every example needs all its spans, each with all its types.")
        held = {likeness(each.sentence.text) for each in self.test}
        if leaked := [text for text in shown if likeness(text) in held]:
            raise PartialabError(
                f"The example {quoted(leaked[0])} is in the test file. Remove it from there."
            )
        # What a machine says about its own examples is no sign of how reliable it is.
        wanted = self.answers.keys() - shown.keys()
        votes = {
            each.text: [(said.annotator or "run-1", said) for said in each.annotations]
            for each in answers
            if each.annotations and each.text in wanted
        }
        if not votes:
            raise PartialabError(
                "The machine's file has no labels for any sentence of the gold file. "
                "The two files must have the same texts."
            )
        if missing := len(wanted) - len(votes):
            progress.warn(f"The machine has no answer for {counted(missing, 'sentence')}.")
        pooled = {each.text: each for each in self.pool}
        sentences = [pooled.get(text, each.sentence) for text, each in shown.items()]
        annotator = GoldAnnotator({text: e.annotation.spans for text, e in shown.items()}, schema)
        labelled = [
            Record(each.text, (answer,), tokens=each.tokens)
            for each in sentences
            if (answer := annotator.answer(Question("full", each)))
        ]
        return replace(self, schema=schema, votes=votes, examples=labelled)

    @property
    def sentences(self) -> list[Sentence]:
        """All that a run encodes."""
        examples = (Sentence.of(each.text, (), each.tokens) for each in self.examples)
        names = map(Sentence.of, type_texts(self.schema, {}).values())
        return [*self.pool, *examples, *(item.sentence for item in self.test), *names]

    @cached_property
    def pool_gold(self) -> list[Gold]:
        """The pool with its gold labels, on which the goal ``labels`` is scored."""
        return [Gold(each, Annotation("full", self.answers[each.text])) for each in self.pool]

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

    def examples_cost(self, costs: Costs) -> float:
        """What it took people to label the examples."""
        facets = len(self.schema.facets)
        done = (
            work_done("full", len(e.tokens or ()), facets, *e.annotations) for e in self.examples
        )
        return sum(costs.cost("full", work) for work in done)

    def whole_cost(self, costs: Costs) -> float:
        """The cost of asking about every sentence in full."""
        annotator = GoldAnnotator(self.answers, self.schema)
        questions = (Question("full", sentence) for sentence in self.pool)
        seconds = sum(annotator.seconds(q, annotator.answer(q), costs) for q in questions)
        return seconds * costs.prices["full"].rate


def _pairs(records: Iterable[Record]) -> set[tuple[str, str]]:
    return {pair for record in records for each in record.annotations for pair in each.pairs()}
