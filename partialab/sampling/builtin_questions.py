"""The built-in kinds of question.

A partial answer teaches less than its entropy suggests: a full one also reveals the mistakes that
the model was sure of, and labels the easy words beside the hard one. The discounts for that were
chosen on development data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.belief import Floats
from partialab.labels.questions import Question
from partialab.labels.schema import Label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.labels.terms import Occurrence, answer_at
from partialab.sampling.question_types import (
    SPANS_PER_TOKEN,
    QuestionType,
    SentenceView,
    Settled,
    TokenRange,
    Work,
    span_starts,
    touching,
)

# Outside the predicted spans, up to this many words are offered, if they have this much entropy.
_WORDS = 3
_LEAST_ENTROPY = 0.2
# A predicted span whose boundaries have less entropy than this is highlighted whole.
_SURE_BOUNDARIES = 0.4
# A type answer says whether a word is in a span, but not where the span ends.
_TYPE_ON_BOUNDARIES = 0.7


class FullQuestion(QuestionType):
    """Mark and type every span."""

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation:
        return Annotation("full", tuple(spans))


class SegmentationQuestion(QuestionType):
    """Mark every span, without its type."""

    discount = 0.8

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation:
        return Annotation("segmentation", self.suggestion(spans, None))

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        return (0, len(view.inside)), [1.0, *[0.0] * (len(view.entropy) - 1)]

    def suggestion(self, spans: Sequence[Span], highlight: Stretch | None) -> tuple[Span, ...]:
        return tuple(Span(span.start, span.end) for span in spans)

    def work(self, tokens: int, facets: int, *, spans: float = 0, types: float = 0) -> Work:
        return Work(tokens, spans, 0)


class TypeQuestion(QuestionType):
    """Choose the type of the highlighted text, or say that it is in no span."""

    discount = 0.6
    needs_types = True

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation | None:
        shown = question.shown[0]
        labels = _labels_at(shown, spans)
        return answer_at(shown.highlight, *labels) if len(labels) == 1 else None

    def offers(self, view: SentenceView) -> Iterator[TokenRange]:
        for first, last in view.spans:
            sure = view.entropy[0, first:last].max() < _SURE_BOUNDARIES
            yield (first, last) if sure else _likeliest_word(view, first, last)
        yield from _uncertain_words(view)

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        assert highlight is not None
        learned = float(_binary_entropy(view.inside[highlight[0]]))
        unknown = max(float(view.entropy[0, highlight[0]]), 1e-6)
        share = _TYPE_ON_BOUNDARIES * min(1.0, learned / unknown + 1e-3)
        return highlight, [share, *[1.0] * (len(view.entropy) - 1)]

    def suggestion(self, spans: Sequence[Span], highlight: Stretch | None) -> tuple[Span, ...]:
        """One type is suggested for all of the highlight."""
        assert highlight is not None
        return tuple(
            replace(span, start=min(span.start, highlight[0]), end=max(span.end, highlight[1]))
            for span in touching(spans, highlight)[:1]
        )

    def work(self, tokens: int, facets: int, *, spans: float = 0, types: float = 0) -> Work:
        return Work(tokens, 0, facets)


class FocusQuestion(QuestionType):
    """Mark and type the span at the highlighted word, if there is one."""

    discount = 0.75

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation:
        assert question.highlight is not None
        found = touching(spans, question.highlight)
        return Annotation("spans", found, () if found else (question.highlight,))

    def offers(self, view: SentenceView) -> Iterator[TokenRange]:
        yield from (_likeliest_word(view, first, last) for first, last in view.spans)
        yield from _uncertain_words(view)

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        """If the word is in a span, the answer settles that span's other words too."""
        assert highlight is not None
        word = highlight[0]
        first, last = next((span for span in view.spans if span[0] <= word < span[1]), highlight)
        share = float(view.inside[word]) if last - first > 1 else 1.0
        return (first, last), [share, *[1.0] * (len(view.entropy) - 1)]

    def expected_work(
        self, tokens: int, tags: TagSet, marginals: Floats | None, token: int
    ) -> Work:
        spans = 2 * SPANS_PER_TOKEN if marginals is None else 1 - float(marginals[token, 0])
        return self.work(tokens, len(tags.schema.facets), spans=spans)


class SentenceQuestion(QuestionType):
    """Tick the types that occur in the sentence."""

    discount = 0.4
    needs_types = True

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation:
        pairs = sorted({pair for span in spans for pair in span.label})
        return Annotation("sentence", labels=tuple((pair,) for pair in pairs))

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        """An answer removes its own entropy: whether there is any span, and which types occur."""
        if view.marginals is None:
            return super().settles(view, highlight)
        starts = span_starts(view.marginals)
        any_span = 1 - np.prod(1 - starts.sum(axis=1).clip(max=1))
        learned, unknown = [float(_binary_entropy(any_span))], [float(view.entropy[0].sum())]
        for part in range(1, len(view.entropy)):
            by_type = starts @ view.tags.membership(part)[1::4, 1:].astype(np.float32)
            occurs = 1 - np.prod(1 - by_type.clip(max=1), axis=0)
            given = (occurs / max(any_span, 1e-6)).clip(max=1)
            learned.append(float(any_span * _binary_entropy(given).sum()))
            unknown.append(float(starts.sum(axis=1) @ view.entropy[part]))
        shares = [min(1.0, a / max(b, 1e-6)) for a, b in zip(learned, unknown, strict=True)]
        return (0, len(view.inside)), shares

    def work(self, tokens: int, facets: int, *, spans: float = 0, types: float = 0) -> Work:
        return Work(tokens, 0, types)

    def expected_work(
        self, tokens: int, tags: TagSet, marginals: Floats | None, token: int
    ) -> Work:
        facets = len(tags.schema.facets)
        if marginals is None:
            return self.work(tokens, facets, types=min(SPANS_PER_TOKEN * tokens, 1) * facets)
        spans = span_starts(marginals).sum(axis=0)
        types = (np.bincount(part[1::4], spans).clip(max=1).sum() for part in tags.parts[1:])
        return self.work(tokens, facets, types=float(sum(types)))


class TermQuestion(QuestionType):
    """Say whether a word or phrase is always in a span, and of which type, or never in one.

    Its contexts are other sentences, so policies make these with ``partialab.sampling.terms``.
    """

    def gold_answer(self, question: Question, spans: Sequence[Span]) -> Annotation | None:
        return self.gold_rule(replace(question, contexts=()), lambda _: spans)

    def gold_rule(
        self, question: Question, spans_in: Callable[[Sentence], Sequence[Span]]
    ) -> Annotation | None:
        """What holds in every context that is shown. None is "it depends"."""
        labels = set().union(*(_labels_at(e, spans_in(e.sentence)) for e in question.shown))
        highlight, typed = question.shown[0].highlight, [set(e) for e in labels if e is not None]
        if None in labels:
            return None if typed else answer_at(highlight, None)
        return answer_at(highlight, tuple(sorted(set.intersection(*typed))))

    def tokens_read(self, question: Question) -> int:
        return sum(last - first for first, last in (each.window for each in question.shown))

    def offers(self, view: SentenceView) -> Iterator[TokenRange]:
        yield from view.spans
        yield from _uncertain_words(view)

    def settles(self, view: SentenceView, highlight: TokenRange | None) -> Settled:
        return TypeQuestion().settles(view, highlight)

    def work(self, tokens: int, facets: int, *, spans: float = 0, types: float = 0) -> Work:
        return Work(tokens, 0, max(1, facets))


def _labels_at(place: Occurrence, spans: Sequence[Span]) -> set[Label | None]:
    """The labels of the spans that the highlighted tokens lie in, with None for no span."""
    return {
        next((span.label for span in spans if span.start <= first < span.end), None)
        for first, _ in place.sentence.tokens[slice(*place.tokens)]
    }


def _likeliest_word(view: SentenceView, first: int, last: int) -> TokenRange:
    word = first + int(view.inside[first:last].argmax())
    return word, word + 1


def _uncertain_words(view: SentenceView) -> Iterator[TokenRange]:
    """The words outside the predicted spans whose boundary tags have the most entropy."""
    entropy = view.entropy[0]
    if view.marginals is None:  # the word least like the others stands in for a likely span
        entropy = entropy * (2 - view.vectors @ view.vectors.mean(axis=0))
    for rank, word in enumerate(np.argsort(-entropy)[:_WORDS].tolist()):
        predicted = any(first <= word < last for first, last in view.spans)
        if not predicted and (entropy[word] > _LEAST_ENTROPY or not rank):
            yield word, word + 1


def _binary_entropy(probability: Floats) -> Floats:
    yes, no = np.maximum(probability, 1e-12), np.maximum(1 - probability, 1e-12)
    nats: Floats = np.maximum(-yes * np.log(yes) - no * np.log(no), 0)
    return nats
