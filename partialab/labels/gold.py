"""Gold labels: which records can be used for evaluation, and scoring spans against them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from partialab.labels.annotation import Annotation, Span
from partialab.labels.metrics import Comparison, Scores, score
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import settle


@dataclass(frozen=True)
class Gold:
    """A sentence and all its spans. The sentence is tokenised without using the labels."""

    sentence: Sentence
    annotation: Annotation
    document: str | None = None


def gold_of(records: Iterable[Record], schema: Schema) -> list[Gold]:
    """The records whose labels cover their whole text. A type-only range counts as one span."""
    found = []
    for record in records:
        known = schema.extended(pair for each in record.annotations for pair in each.pairs())
        settled = settle(record.text, record.annotations, known, record.tokens)
        if settled and settled.complete and settled.kind != "sentence":
            found.append(
                Gold(Sentence.of(record.text, (), record.tokens), settled, record.document)
            )
    return found


def score_against(
    gold: Sequence[Gold], predicted: Iterable[Sequence[Span]], facets: Collection[str]
) -> Scores:
    """Score on ``facets``. A sentence whose gold spans lack one counts for segmentation only."""
    comparisons = []
    for item, spans in zip(gold, predicted, strict=True):
        right = item.annotation.with_facets(facets).spans
        judged = tuple(span for span in spans if not _unjudged(span, item.annotation))
        guessed = Annotation("full", judged).with_facets(facets).spans
        typed = not facets or item.annotation.kind != "segmentation"
        typed &= all(len(span.label) == len(facets) for span in right)
        comparisons.append(Comparison(right, guessed, typed, item.document))
    return score(comparisons)


def _unjudged(span: Span, gold: Annotation) -> bool:
    """Whether a span's type is newer than the gold label, and the label left that text unmarked."""
    return any(pair in gold.unasked for pair in span.label) and not any(
        span.start < other.end and other.start < span.end for other in gold.spans
    )
