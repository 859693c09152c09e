"""A simulated annotator that answers from gold labels."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from partialab.errors import PartialabError, UsageError
from partialab.formats.reading import read_documents
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span, first_labels, without_overlap
from partialab.labels.metrics import Gold, gold_of
from partialab.labels.questions import Question
from partialab.labels.relabelling import Relabelling
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tokens import Tokens, snap, split_at, token_range
from partialab.project.workspace import Workspace
from partialab.sampling.costs import PRESETS, Costs
from partialab.sampling.question_types import question_type, work_of
from partialab.store.answers import Response
from partialab.store.queues import Asked

_NAME = "gold labels"


class GoldAnnotator:
    """Answers a question with only what it asks for, in whole tokens, as people do.

    An answer takes the time that ``costs`` assume. With ``noise``, that share of the spans is
    wrong: missed, mistyped, given a wrong boundary, or joined by a false one. The mistakes depend
    only on the seed and the text, so every policy meets the same ones. If ``exact``, a span that
    ends inside a token is given as it is.
    """

    def __init__(
        self,
        gold: Mapping[str, Sequence[Span]],
        schema: Schema,
        *,
        costs: Costs = PRESETS["default"],
        noise: float = 0.0,
        seed: int = 0,
        exact: bool = False,
    ) -> None:
        self._gold = gold
        self._schema = schema
        self._costs = costs
        self._noise = noise
        self._seed = seed
        self._exact = exact
        self._spent = 0.0
        self.time_limit = math.inf
        """The total cost at which it stops. The questions that it has not reached stay open."""

    def ask(self, questions: Sequence[Asked]) -> None:
        """There is nothing to send."""

    def collect(self, questions: Sequence[Asked]) -> Iterator[list[Response]]:
        """Answer the best questions first. A sentence that has no gold label is skipped."""
        batch = []
        for asked in sorted(questions, key=lambda asked: -asked.question.value):
            question = asked.question
            texts = [question.text, *(each.sentence.text for each in question.contexts)]
            if not all(text in self._gold for text in texts):
                batch.append(Response.skip(asked, annotator=_NAME))
                continue
            answer = self.answer(question)
            seconds = self.seconds(question, answer, self._costs)
            cost = seconds * self._costs.prices[question.kind].rate
            if self._spent + cost > self.time_limit * (1 + 1e-9):
                break
            self._spent += cost
            batch.append(Response.of(asked, answer, annotator=_NAME, seconds=seconds))
        yield batch

    def answer(self, question: Question) -> Annotation | None:
        """The answer, or None for "mixed or unsure"."""
        return question_type(question.kind).gold_rule(question, self._spans)

    def seconds(self, question: Question, answer: Annotation | None, costs: Costs) -> float:
        """The clock time of an answer. Suggestions save none of it."""
        work = work_of(question, len(self._schema.facets), answer)
        return costs.prices[question.kind].seconds(work)

    def _spans(self, sentence: Sentence) -> tuple[Span, ...]:
        gold = first_labels(self._gold[sentence.text])
        cuts = (edge for span in gold for edge in (span.start, span.end) if self._exact)
        tokens = split_at(sentence.tokens, cuts)
        spans = [Span(*place, s.label) for s in gold if (place := snap(tokens, s.start, s.end))]
        if self._noise:
            rng = np.random.default_rng([self._seed, zlib.crc32(sentence.text.encode())])
            spans = [made for span in spans for made in self._noisy(span, sentence.tokens, rng)]
        return without_overlap(spans)

    def _noisy(self, span: Span, tokens: Tokens, rng: np.random.Generator) -> list[Span]:
        if rng.random() >= self._noise:
            return [span]
        mistakes: list[list[Span]] = [[]]
        first, last = token_range(tokens, span.start, span.end)
        known = dict(span.label)
        others = [(f, t) for f, t in self._schema.pairs() if f in known and t != known[f]]
        if others:
            facet, name = others[rng.integers(len(others))]
            mistakes.append([replace(span, label=tuple(sorted({**known, facet: name}.items())))])
        if first:
            mistakes.append([replace(span, start=tokens[first - 1][0])])
        if elsewhere := tokens[:first] + tokens[last:]:
            mistakes.append([span, Span(*elsewhere[rng.integers(len(elsewhere))], span.label)])
        return mistakes[rng.integers(len(mistakes))]


def fully_labelled(records: Iterable[Record], schema: Schema) -> list[Gold]:
    """The sentences that can answer any question, because every span has all its types."""
    kinds = ("full",) if schema.facets else ("full", "segmentation")
    return [
        replace(item, annotation=kept)
        for item in gold_of(records, schema)
        if (kept := item.annotation.with_facets(schema.names)).kind in kinds
        and all(len(span.label) == len(schema.facets) for span in kept.spans)
    ]


def from_file(space: Workspace, file: str) -> GoldAnnotator:
    """The annotator ``gold:FILE``, which answers from that file's full labels."""
    if not file:
        raise UsageError("The gold annotator needs a labelled file, as in gold:train.jsonl.")
    schema = space.schema()
    rule = space.sentence_rule() or "long"
    wholes = read_documents(file, Relabelling(schema, None).apply, rule=rule)
    # A project of release 0.1.0 may have stored a sentence with the whitespace around it.
    cuts = (each for whole in wholes for each in (whole, documents.trimmed(whole)))
    records = (record for each in cuts for record in documents.split(each))
    gold = {each.sentence.text: each.annotation.spans for each in fully_labelled(records, schema)}
    if not gold:
        raise PartialabError(f"{file} has no fully labelled sentence to answer from.")
    pairs = {pair for spans in gold.values() for span in spans for pair in span.label}
    if unknown := sorted(name for _, name in pairs - set(schema.pairs())):
        raise PartialabError(
            f"{file} has types that the project lacks: {', '.join(unknown)}. "
            "Add them with `partialab types add`."
        )
    return GoldAnnotator(gold, schema, costs=space.costs(), exact=True)
