"""A simulated annotator: the only holder of the gold labels."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import Tokens, snap, token_range
from partialab.sampling.costs import Costs, Work


class GoldAnnotator:
    """Answers a question with only what it reveals, in whole tokens, as the screens do.

    With ``noise``, that share of the spans is got wrong: missed, mistyped, given a wrong
    boundary, or joined by a false one. The mistakes depend on the seed and the text alone, so
    every policy meets the same ones.
    """

    def __init__(
        self,
        gold: Mapping[str, Sequence[Span]],
        schema: Schema,
        *,
        noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        self._gold = gold
        self._schema = schema
        self._noise = noise
        self._seed = seed

    def answer(self, question: Question) -> Annotation | None:
        """The answer, or None for a type question's "mixed"."""
        spans = self._spans(question.sentence)
        if question.kind == "full":
            return Annotation("full", spans)
        if question.kind == "segmentation":
            return Annotation("segmentation", tuple(Span(s.start, s.end) for s in spans))
        if question.kind == "sentence":
            pairs = sorted({pair for span in spans for pair in span.label})
            return Annotation("sentence", labels=tuple((pair,) for pair in pairs))
        assert question.highlight is not None
        start, end = question.highlight
        touched = tuple(span for span in spans if span.start < end and start < span.end)
        outside = () if touched else (question.highlight,)
        if question.kind == "focus":
            return Annotation("spans", touched, outside)
        tokens = question.sentence.tokens
        labels = {
            next((span.label for span in touched if span.start <= first < span.end), None)
            for first, _ in tokens[slice(*token_range(tokens, start, end))]
        }
        if len(labels) > 1:
            return None
        typed = tuple(Span(start, end, label) for label in labels if label is not None)
        return Annotation("type", typed, outside, complete=False)

    def seconds(self, question: Question, answer: Annotation | None, costs: Costs) -> float:
        """The clock time of an answer. Suggestions save none of it."""
        tokens, facets = len(question.sentence.tokens), len(self._schema.facets)
        return costs.prices[question.kind].seconds(Work.done(question.kind, tokens, facets, answer))

    def _spans(self, sentence: Sentence) -> tuple[Span, ...]:
        spans = [
            Span(*place, span.label)
            for span in first_labels(self._gold[sentence.text])
            if (place := snap(sentence.tokens, span.start, span.end))
        ]
        if self._noise:
            rng = np.random.default_rng([self._seed, zlib.crc32(sentence.text.encode())])
            spans = [made for span in spans for made in self._err(span, sentence.tokens, rng)]
        kept: list[Span] = []
        for span in sorted(spans, key=lambda span: span.start - span.end):
            if not any(other.start < span.end and span.start < other.end for other in kept):
                kept.append(span)
        return tuple(sorted(kept, key=lambda span: span.start))

    def _err(self, span: Span, tokens: Tokens, rng: np.random.Generator) -> list[Span]:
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
