"""Each kind of label allows exactly the readings of a sentence that it is true of."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partialab.labels.annotation import KINDS, Annotation, Span, weakened
from partialab.labels.lattice import lattice_of
from partialab.labels.metrics import Gold, score_against
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.settle import in_conflict, settle
from partialab.labels.tags import TagSet

SCHEMA = Schema.of({"label": ["a", "b"]})
TAGS = TagSet(SCHEMA)
TEXT = "w x y z"
A, B = make_label("a"), make_label("b")


def legal_paths(tags, length):
    steps, starts, ends = tags.legal()
    return [
        path
        for path in itertools.product(range(tags.size), repeat=length)
        if starts[path[0]] and ends[path[-1]] and all(steps[p] for p in itertools.pairwise(path))
    ]


def spans_of(path):
    return tuple(Span(2 * a, 2 * b - 1, TAGS.labels[label]) for a, b, label in TAGS.chunks(path))


READINGS = {spans_of(path): path for path in legal_paths(TAGS, 4)}


def types_by_token(spans):
    return {at: span.label for span in spans for at in range(span.start, span.end, 2)}


def is_true_of(annotation, reading):
    """The meaning of each kind, written without masks."""
    if annotation.kind == "sentence":
        present, named = {span.label for span in reading}, set(annotation.labels)
        return present == named if annotation.complete else named <= present
    actual = types_by_token(reading)
    if any(at in actual for start, end in annotation.outside for at in range(start, end, 2)):
        return False
    if annotation.kind == "type":
        said = types_by_token(annotation.spans)
    else:
        actual = {(span.start, span.end): span.label for span in reading}
        said = {(span.start, span.end): span.label for span in annotation.spans}
    agrees = all(place in actual and label in ((), actual[place]) for place, label in said.items())
    return agrees and (not annotation.complete or len(said) == len(actual))


def allowed_readings(annotations):
    lattice = lattice_of(Sentence.of(TEXT, tuple(annotations)), TAGS)
    return {
        reading
        for reading, path in READINGS.items()
        if lattice.allowed[range(4), path].all()
        and all(mask[list(path)].any() for mask in lattice.required)
    }


@st.composite
def annotations(draw, readings):
    reading = draw(readings)
    kind = draw(st.sampled_from(KINDS))
    if kind != "spans" and draw(st.booleans()):
        return weakened(Annotation("full", reading), kind)
    some = tuple(span for span in reading if draw(st.booleans()))
    free = [at for at in range(0, 8, 2) if at not in types_by_token(reading)]
    outside = tuple((at, at + 1) for at in free if draw(st.booleans()))
    return weakened(Annotation("spans", some, outside), kind) or Annotation("spans")


ANY = st.sampled_from(list(READINGS))
MIXED = st.lists(annotations(ANY), min_size=1, max_size=3)
AGREEING = ANY.flatmap(lambda one: st.lists(annotations(st.just(one)), min_size=2, max_size=3))


@settings(max_examples=250, derandomize=True, deadline=None)
@given(MIXED | AGREEING)
def test_annotations_allow_exactly_the_readings_that_all_are_true_of(labels):
    expected = {r for r in READINGS if all(is_true_of(each, r) for each in labels)}
    assert allowed_readings(labels) == expected
    lattice = lattice_of(Sentence.of(TEXT, tuple(labels)), TAGS)
    if not lattice.required:
        used = np.zeros_like(lattice.allowed)
        for reading in expected:
            used[range(4), READINGS[reading]] = True
        assert (lattice.allowed == used).all()
        assert lattice.conflict == (not expected)


@settings(max_examples=250, derandomize=True, deadline=None)
@given(AGREEING)
def test_settling_never_claims_more_than_was_said(labels):
    settled = settle(TEXT, labels, SCHEMA)
    known = allowed_readings(labels)
    assert known <= allowed_readings([settled] if settled else [])
    if len(known) == 1 and not any(each.kind == "sentence" for each in labels):
        assert allowed_readings([settled]) == known


def test_segmentation_and_types_settle_into_a_full_label():
    boundaries = Annotation("segmentation", (Span(0, 1), Span(2, 5)))
    types = Annotation("type", (Span(0, 5, A),))
    expected = Annotation("full", (Span(0, 1, A), Span(2, 5, A)))
    assert settle(TEXT, [boundaries, types], SCHEMA) == expected


def test_two_labels_on_one_span_allow_either_but_in_two_annotations_conflict():
    first, second = Span(0, 3, A), Span(0, 3, B)
    assert allowed_readings([Annotation("full", (first, second))]) == {(first,), (second,)}
    assert in_conflict(TEXT, [Annotation("full", (first,)), Annotation("full", (second,))], SCHEMA)


def test_the_longer_of_two_overlapping_spans_is_trained_on():
    outer = Span(0, 5, A)
    assert allowed_readings([Annotation("full", (Span(2, 3, B), outer))]) == {(outer,)}


def test_a_facet_left_out_is_unknown():
    tags = TagSet(Schema.of({"category": ["food", "staff"], "polarity": ["+", "-"]}))
    annotation = Annotation("full", (Span(0, 1, make_label({"polarity": "-"})),))
    lattice = lattice_of(Sentence.of("w", (annotation,)), tags)
    labels = [dict(tags.labels[(tag - 1) // 4]) for tag in np.flatnonzero(lattice.allowed[0])]
    assert labels == [{"category": name, "polarity": "-"} for name in ("food", "staff")]
    assert lattice.parts == {0, 2}


@pytest.mark.parametrize(("kind", "to"), [("segmentation", "type"), ("type", "segmentation")])
def test_weakening_invents_nothing(kind, to):
    assert weakened(weakened(Annotation("full", (Span(0, 3, A),)), kind), to) is None


def test_a_sentence_label_denies_no_type_of_a_facet_that_a_span_lacks():
    both, one = make_label({"category": "food", "polarity": "+"}), make_label({"category": "staff"})
    assert not weakened(
        Annotation("full", (Span(0, 1, both), Span(2, 3, one))), "sentence"
    ).complete


def before_b(annotation):
    return replace(annotation, unasked=B)


def without_b(reading):
    return tuple(span for span in reading if span.label != B)


ONLY_A = st.sampled_from([reading for reading in READINGS if reading == without_b(reading)])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(annotations(ONLY_A).filter(lambda label: all(span.label for span in label.spans)))
def test_a_label_from_before_a_type_allows_it_wherever_it_marked_nothing(label):
    expected = {reading for reading in READINGS if is_true_of(label, without_b(reading))}
    assert allowed_readings([before_b(label)]) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data(), ANY)
def test_settling_old_and_new_labels_never_claims_more_than_was_said(data, reading):
    old = before_b(data.draw(annotations(st.just(without_b(reading)))))
    labels = [old, data.draw(annotations(st.just(reading)))]
    settled = settle(TEXT, labels, SCHEMA)
    assert reading in allowed_readings(labels) <= allowed_readings([settled] if settled else [])


def test_a_span_of_a_new_type_joins_an_old_label_and_the_rest_stays_open():
    old, new = Span(0, 1, A), Span(4, 5, B)
    labels = [before_b(Annotation("full", (old,))), Annotation("spans", (new,))]
    assert settle(TEXT, labels, SCHEMA) == before_b(Annotation("full", (old, new)))
    whole = Annotation("full", (old, new))
    assert settle(TEXT, [labels[0], whole], SCHEMA) == whole


def test_a_type_that_neither_annotator_knew_does_not_reconcile_them():
    labels = [Annotation("segmentation", (Span(0, 1),)), Annotation("full")]
    assert in_conflict(TEXT, [before_b(label) for label in labels], SCHEMA)


def test_gold_labels_from_before_a_type_do_not_count_it_as_wrong():
    gold = [Gold(Sentence.of(TEXT), before_b(Annotation("full", (Span(0, 1, A),))))]
    assert score_against(gold, [[Span(0, 1, A), Span(4, 5, B)]], ["label"]).f1 == 1
    assert score_against(gold, [[Span(0, 1, B)]], ["label"]).spans.predicted == 1
