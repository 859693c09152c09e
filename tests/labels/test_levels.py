import numpy as np
import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.levels import Levels, score_predictions
from partialab.labels.metrics import Counts, Gold
from partialab.labels.predictions import (
    Prediction,
    evidence_from_attention,
    evidence_from_spans,
)
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet

SCHEMA = Schema.of({"label": ["a", "b"]})
A, B, X = make_label("a"), make_label("b"), np.nan
TEXT = Sentence.of("x y z")


@pytest.mark.parametrize(
    ("annotation", "sentence", "first", "last"),
    [
        (Annotation("full", (Span(0, 1, A),)), [1, 0], [1, 0], [0, 0]),
        (Annotation("segmentation", (Span(0, 1),)), [X, X], [X, X], [0, 0]),
        (Annotation("spans", (Span(0, 1, B),)), [X, 1], [0, 1], [X, X]),
        (Annotation("sentence", labels=(A,)), [1, 0], [X, X], [X, X]),
        (Annotation("sentence", labels=(A,), complete=False), [1, X], [X, X], [X, X]),
    ],
)
def test_each_kind_of_label_decides_only_what_it_says(annotation, sentence, first, last):
    levels = Levels.of(Sentence.of(TEXT.text, (annotation,)), TagSet(SCHEMA))
    np.testing.assert_array_equal([levels.sentence, *levels.tokens[::2]], [sentence, first, last])


def test_both_levels_are_scored_and_a_sentence_label_counts_for_sentences_alone():
    gold = [
        Gold(TEXT, Annotation("full", (Span(0, 3, A),))),
        Gold(TEXT, Annotation("sentence", labels=(B,))),
    ]
    spans = (Span(2, 5, A, 0.9),)
    guess = Prediction(TEXT.text, spans, evidence_from_spans(spans, TEXT.tokens))
    scores = score_predictions(gold, [guess, guess], SCHEMA, ["label"])
    assert scores.spans == Counts(correct=0, predicted=1, gold=1)
    assert scores.sentence_level == Counts(correct=1, predicted=2, gold=2)
    assert scores.token_level == Counts(correct=1, predicted=2, gold=2)


def test_a_predicted_label_always_has_a_token():
    scores = np.array([[0.1, 0.9], [0.3, 0.8], [0.2, 0.1]])
    found = evidence_from_attention(np.array([0.7, 0.6]), scores, TEXT.tokens, SCHEMA)
    assert [[token.start for token in each.tokens] for each in found] == [[2], [0, 2]]
    assert evidence_from_attention(np.array([0.2, 0.4]), scores, TEXT.tokens, SCHEMA) == ()
