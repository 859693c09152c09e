"""What a model learns from besides labels: the types' descriptions, and rules about terms."""

from dataclasses import replace

import numpy as np
import torch

from partialab.labels.annotation import Annotation
from partialab.labels.lattice import implied_lattice
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.labels.terms import Rule, Rules
from partialab.model.encoding.encoder import Encoder
from partialab.model.settings import Settings
from partialab.model.training.data import TrainingData, type_texts
from partialab.model.training.trainer import train_tagger
from tests.reviews import SCHEMA, reviews, sentences

SENTENCES = sentences(reviews(300))
NEGATIVE = make_label("negative")


def trained(encoder, data):
    settings = Settings(max_steps=60, self_steps=60)
    return train_tagger(data, settings, device=torch.device("cpu"), encoder=Encoder(encoder))


def test_a_type_with_no_label_yet_is_learned_from_its_description(tiny_encoder):
    labelled = [s for s in SENTENCES if {*s.annotations[0].pairs()} == {("label", "positive")}][:8]
    data = TrainingData(SCHEMA, labelled)
    described = replace(data, descriptions={NEGATIVE[0]: "awful"})
    for given, expected in ((data, []), (described, [NEGATIVE])):
        (guess,) = trained(tiny_encoder, given).predict("awful")
        assert [span.label for span in guess.spans if span.label == NEGATIVE] == expected


def test_a_description_may_name_its_facet():
    schema = Schema.of({"a": ["x", "y"], "b": ["x"]})
    assert type_texts(schema, {"x": "any", "b.x": "own"}) == {
        ("a", "x"): "x: any",
        ("a", "y"): "y",
        ("b", "x"): "x: own",
    }


def test_a_rule_teaches_what_no_labelled_sentence_shows(tiny_encoder):
    labelled = [each for each in SENTENCES if "rained" not in each.text][:30]
    plain = [replace(each, annotations=()) for each in SENTENCES if "rained" in each.text]
    rules = Rules([Rule(("rained",), "rained", NEGATIVE)])
    ruled = [replace(each, implied=rules.implied(each)) for each in plain]
    found = []
    for unlabelled in (plain, ruled):
        tagger = trained(tiny_encoder, TrainingData(SCHEMA, labelled, unlabelled))
        guesses = tagger.tag(plain)
        found.append(
            np.mean([any("rained" in g.text[s.start : s.end] for s in g.spans) for g in guesses])
        )
    assert found[1] > found[0] + 0.5


def test_a_type_that_a_rule_makes_certain_is_no_longer_required():
    """The loss of a required type needs a path without it."""
    sentence = Sentence.of("it rained", (Annotation("sentence", labels=(NEGATIVE,)),))
    implied = Rules([Rule(("rained",), "rained", NEGATIVE)]).implied(sentence)
    assert implied_lattice(sentence, TagSet(SCHEMA)).required
    assert not implied_lattice(replace(sentence, implied=implied), TagSet(SCHEMA)).required
