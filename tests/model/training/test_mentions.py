"""Copies of sentences with other mentions say only what the labels say."""

from dataclasses import replace

import numpy as np
import pytest

from partialab.labels.annotation import weakened
from partialab.labels.lattice import lattice_of
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.model.training.mentions import with_other_mentions
from tests.reviews import DISHES, OPINIONS, SCHEMA, reviews, sentences

TAGS = TagSet(SCHEMA)
SENTENCES = sentences(reviews(60))


def copies(labelled, kind="full"):
    weak = [replace(s, annotations=(weakened(s.annotations[0], kind),)) for s in labelled]
    known = [(each, lattice_of(each, TAGS)) for each in weak]
    return list(with_other_mentions(known, TAGS, np.random.default_rng(0)))


@pytest.mark.parametrize("kind", ["full", "spans"])
def test_a_new_mention_has_its_own_edges_and_the_type_of_its_place(kind):
    made = copies(SENTENCES, kind)
    assert len(made) == 2 * sum(bool(each.annotations[0].spans) for each in SENTENCES)
    assert len({each.text for each, _ in made} - {each.text for each in SENTENCES}) > 30
    for sentence, lattice in made:
        text, tokens = sentence.text, sentence.tokens
        assert tokens == Sentence.of(text).tokens
        certain = lattice.allowed.sum(axis=1) == 1
        assert certain.all() == (kind == "full")
        spans = TAGS.chunks(np.where(certain, lattice.allowed.argmax(axis=1), 0).tolist())
        assert len(spans) == text.count(" was ")
        for first, last, label in spans:
            assert text[tokens[first][0] : tokens[last - 1][1]] in DISHES
            assert text[slice(*tokens[last + 1])] in OPINIONS[TAGS.labels[label][0][1]]


@pytest.mark.parametrize("kind", ["segmentation", "sentence"])
def test_a_span_that_is_not_certain_is_never_moved(kind):
    assert copies(SENTENCES, kind) == []


def test_text_without_spaces_stays_without():
    (labelled,) = sentences(
        [
            {
                "text": "绿茶好，汤好",
                "spans": [{"start": a, "end": b, "label": "positive"} for a, b in ((0, 2), (4, 5))],
            }
        ]
    )
    texts = {each.text for each, _ in copies([labelled] * 20)}
    assert texts == {f"{a}好，{b}好" for a in ("绿茶", "汤") for b in ("绿茶", "汤")}
