"""Gold labels, and the precision, recall and F1 of exact span matches against them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.quality import least_design_effect
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Piece, Record, Sentence
from partialab.labels.settle import settle

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Counts:
    """The numbers of correct, predicted and gold spans. A ratio with a zero denominator is 0."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.predicted + self.gold) if self.correct else 0.0

    def as_dict(self) -> dict[str, float]:
        """Precision, recall, F1 and ``support``, which is the number of gold spans."""
        ratios = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**ratios, "support": self.gold}


@dataclass(frozen=True)
class Comparison:
    """The gold and predicted spans of one sentence."""

    gold: Sequence[Span]
    predicted: Sequence[Span]
    typed: bool = True
    """False if the gold spans have no types, so that only segmentation can be scored."""

    group: object = None
    """Sentences of one group, such as a document, count as one for the interval."""


@dataclass(frozen=True)
class Scores:
    """Micro-averaged scores, which match those of seqeval's strict mode."""

    spans: Counts
    segmentation: Counts
    per_type: dict[str, Counts]
    sentences: int
    untyped: int = 0
    """How many of the sentences count for segmentation only."""

    groups: tuple[Counts, ...] = field(default=(), repr=False)
    sentence_level: Counts = Counts()
    """The counts for the types that occur in each sentence."""

    token_level: Counts = Counts()
    """The counts for the type of each token, ignoring span boundaries."""

    shared_documents: int = 0
    """How many documents of a held-out sample also have labelled sentences in training."""

    @property
    def f1(self) -> float:
        return self.spans.f1

    @property
    def precision(self) -> float:
        return self.spans.precision

    @property
    def recall(self) -> float:
        return self.spans.recall

    @property
    def segmentation_f1(self) -> float:
        return self.segmentation.f1

    @property
    def sentence_f1(self) -> float:
        return self.sentence_level.f1

    @property
    def token_f1(self) -> float:
        return self.token_level.f1

    @property
    def documents(self) -> int:
        """How many documents the sentences come from. One that has none counts as its own."""
        return len(self.groups)

    def interval(self, draws: int = 2000) -> tuple[float, float]:
        """A 95% interval for F1, which allows for mistakes that come together in documents.

        It is Wilson's for the share of right spans among all gold and predicted ones, of which F1
        is a function. That counts as many spans as the spread between documents justifies, and
        has Student's t. It needs no ``draws``.
        """
        if self.documents < 2 or not self.spans.gold:
            return 0.0, 1.0
        hits, sizes = np.array([(c.correct, c.predicted + c.gold) for c in self.groups]).T
        trials = sizes - hits
        share = float(hits.sum() / trials.sum())
        size = trials.sum() / least_design_effect(trials)
        if share < 1 and (variance := _jackknife(_ratios_without_each(hits, trials))):
            size = min(size, share * (1 - share) / variance)
        weight = _t_value(self.documents) ** 2 / size
        middle = (share + weight / 2) / (1 + weight)
        margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
        low, high = (2 * edge / (1 + edge) for edge in (middle - margin, middle + margin))
        return float(np.clip(low, 0, self.f1)), float(np.clip(high, self.f1, 1))

    def gain_interval(self, other: Scores, draws: int = 2000) -> tuple[float, float]:
        """The same for F1 less that of an ``other`` model on the same gold labels, paired."""
        if self.documents < 2 or not self.spans.gold:
            return -1.0, 1.0
        own, theirs = (
            _ratios_without_each(*np.array([(2 * c.correct, c.predicted + c.gold) for c in g]).T)
            for g in (self.groups, other.groups)
        )
        gain = self.f1 - other.f1
        margin = _t_value(self.documents) * math.sqrt(_jackknife(own - theirs))
        return max(gain - margin, -1.0), min(gain + margin, 1.0)

    def as_dict(self) -> dict[str, Any]:
        """The scores as JSON values."""
        return {
            **self.spans.as_dict(),
            "f1_interval": list(self.interval()),
            "segmentation_f1": self.segmentation_f1,
            "per_type": {name: counts.as_dict() for name, counts in self.per_type.items()},
            "sentences": self.sentences,
            "documents": self.documents,
            "shared_documents": self.shared_documents,
            "sentence_f1": self.sentence_f1,
            "token_f1": self.token_f1,
            "sentence_level": self.sentence_level.as_dict(),
            "token_level": self.token_level.as_dict(),
        }

    def to_frame(self) -> DataFrame:
        """Precision, recall, F1 and support: a row for each type, and one for ``all types``."""
        import pandas

        rows = [*self.per_type.items(), ("all types", self.spans)]
        return pandas.DataFrame([counts.as_dict() for _, counts in rows], [n for n, _ in rows])


def _ratios_without_each(tops: NDArray[np.int64], bottoms: NDArray[np.int64]) -> NDArray[Any]:
    """``[documents]``: the ratio of the two sums if that document is left out."""
    ratios: NDArray[np.float64] = (tops.sum() - tops) / np.maximum(bottoms.sum() - bottoms, 1)
    return ratios


def _jackknife(estimates: NDArray[np.float64]) -> float:
    """The variance of an estimate, from its values without each document."""
    return float((len(estimates) - 1) * estimates.var())


def _t_value(documents: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(documents - 1, 0.975))


def score(comparisons: Iterable[Comparison]) -> Scores:
    """A span is correct if its offsets and its whole label match. A repeated span counts once."""
    by_type: dict[str, Counter[str]] = {}
    by_group: dict[object, Counter[str]] = {}
    boundaries: Counter[str] = Counter()
    sentences = untyped = 0
    for sentences, item in enumerate(comparisons, start=1):
        gold, predicted = set(first_labels(item.gold)), set(item.predicted)
        places = [{(span.start, span.end) for span in spans} for spans in (gold, predicted)]
        boundaries.update(
            correct=len(places[0] & places[1]), gold=len(gold), predicted=len(predicted)
        )
        if not item.typed:
            untyped += 1
            continue
        group = by_group.setdefault((sentences,) if item.group is None else item.group, Counter())
        for role, spans in ("gold", gold), ("predicted", predicted), ("correct", gold & predicted):
            group[role] += len(spans)
            for span in spans:
                by_type.setdefault(label_name(span.label), Counter())[role] += 1
    return Scores(
        spans=Counts(**sum(by_type.values(), Counter[str]())),
        segmentation=Counts(**boundaries),
        per_type={name: Counts(**by_type[name]) for name in sorted(by_type)},
        sentences=sentences,
        untyped=untyped,
        groups=tuple(Counts(**counts) for counts in by_group.values()),
    )


@dataclass(frozen=True)
class Gold:
    """A sentence and all its spans. The sentence is tokenised without using the labels."""

    sentence: Sentence
    annotation: Annotation
    document: str | None = None
    continued: bool = False
    """Whether a span runs into it from the sentence before."""

    continues: bool = False
    """Whether a span runs from it into the next sentence."""

    id: str | int | None = None
    offset: int = 0
    """The id of the record that it is from, and where it starts in that record's text."""


def gold_of(records: Iterable[Record], schema: Schema) -> list[Gold]:
    """The records whose labels cover their whole text. A type-only range counts as one span."""
    found: list[Gold] = []
    for record in records:
        known = schema.extended(pair for each in record.annotations for pair in each.pairs())
        settled = settle(record.text, record.annotations, known, record.tokens)
        if settled and settled.complete and settled.kind != "sentence":
            piece = record.piece or Piece("", 0, "")
            origin = piece.continued, piece.continues, record.id, piece.start
            sentence = Sentence.of(record.text, (), record.tokens)
            found.append(Gold(sentence, settled, record.document, *origin))
    return found


def score_against(
    gold: Sequence[Gold], predicted: Iterable[Sequence[Span]], facets: Collection[str]
) -> Scores:
    """Score on ``facets``. A sentence whose gold spans lack one counts for segmentation only."""
    return score(compared(gold, predicted, facets))


def compared(
    gold: Sequence[Gold], predicted: Iterable[Sequence[Span]], facets: Collection[str]
) -> list[Comparison]:
    """The spans of each sentence that a score on ``facets`` counts."""
    comparisons = []
    for item, spans in zip(gold, predicted, strict=True):
        right = _whole_spans(item, item.annotation.with_facets(facets).spans)
        judged = tuple(span for span in spans if not _unjudged(span, item.annotation))
        guessed = Annotation("full", judged).with_facets(facets).spans
        typed = not facets or item.annotation.kind != "segmentation"
        typed &= all(len(span.label) == len(facets) for span in right)
        comparisons.append(Comparison(right, guessed, typed, item.document))
    return comparisons


def _whole_spans(item: Gold, spans: Sequence[Span]) -> list[Span]:
    """A span across sentences counts once, where it starts, and no prediction can match it."""
    size = len(item.sentence.text)
    return [
        replace(span, end=size + 1) if item.continues and span.end == size else span
        for span in spans
        if span.start or not item.continued
    ]


def _unjudged(span: Span, gold: Annotation) -> bool:
    """Whether a span's type is newer than the gold label, and the label left that text unmarked."""
    return any(pair in gold.unasked for pair in span.label) and not any(
        span.start < other.end and other.start < span.end for other in gold.spans
    )
