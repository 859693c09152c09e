import json

import pytest

from partialab.errors import DataError
from partialab.formats import prediction_json
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Record

TEXT = "The soup was great."
GOOD, BAD = make_label("good"), make_label("bad")
BARE = {"start": 4, "end": 8}
TYPED = {**BARE, "label": "good"}
SOUP = Span(4, 8, GOOD)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, None),
        ({"spans": None}, None),
        ({"kind": "none", "spans": []}, None),
        ({"spans": []}, Annotation("full")),
        ({"spans": [TYPED]}, Annotation("full", (SOUP,))),
        ({"spans": [{**BARE, "type": "good"}]}, Annotation("full", (SOUP,))),
        ({"spans": [BARE]}, Annotation("segmentation", (Span(4, 8),))),
        ({"spans": [TYPED], "complete": False}, Annotation("full", (SOUP,), complete=False)),
        ({"kind": "type", "spans": [TYPED]}, Annotation("type", (SOUP,))),
        ({"spans": [TYPED], "outside": [[9, 12]]}, Annotation("spans", (SOUP,), ((9, 12),))),
        ({"outside": [[9, 12]]}, Annotation("spans", outside=((9, 12),))),
        ({"labels": ["good"]}, Annotation("sentence", labels=(GOOD,))),
        ({"labels": []}, Annotation("sentence")),
        ({"spans": [], "labels": ["good"]}, Annotation("full", labels=(GOOD,))),
        ({"spans": [{**TYPED, "text": "soup", "score": 0.5}]}, Annotation("full", (SOUP,))),
        ({"spans": [TYPED, {**BARE, "label": "bad"}]}, Annotation("full", (SOUP, Span(4, 8, BAD)))),
        (
            {"spans": [{**BARE, "label": ["good", "bad"]}]},
            Annotation("full", (SOUP, Span(4, 8, BAD))),
        ),
        (
            {"spans": [{**BARE, "label": {"b": "y", "a": "x", "c": None}}]},
            Annotation("full", (Span(4, 8, (("a", "x"), ("b", "y"))),)),
        ),
        (
            {"spans": [TYPED], "annotations": [{"labels": [], "annotator": "kim", "seconds": 2}]},
            Annotation("sentence", annotator="kim", seconds=2),
        ),
    ],
)
def test_keys_become_an_annotation(load, keys, expected):
    (record,) = load({"text": TEXT, **keys})
    assert record.annotations == (() if expected is None else (expected,))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"text": None}, 'no "text"'),
        ({"text": 3}, "must be a string"),
        ({"text": " "}, "blank"),
        ({"text": "a\0"}, "NUL"),
        ({"meta": {"\ud83d": 1}}, "surrogate"),
        ({"meta": float("nan")}, "finite"),
        ({"id": True}, '"id"'),
        ({"offset": -1}, '"offset"'),
        ({"split": "later"}, "pool, dev or test"),
        ({"kind": ["full"]}, '"kind" must be'),
        ({"kind": "full"}, 'needs "spans"'),
        ({"kind": "none", "spans": [TYPED]}, 'cannot have "spans"'),
        ({"kind": "segmentation", "spans": [TYPED]}, "cannot have types"),
        ({"Spans": []}, "spell it"),
        ({"spans": [[4, 8, "good"]]}, "must be an object"),
        ({"spans": [{"start": True, "end": 8}]}, "whole numbers"),
        ({"spans": [{"start": 4, "end": 80}]}, "do not fit"),
        ({"spans": [{"start": 3, "end": 4}]}, "only whitespace"),
        ({"spans": [{**BARE, "label": True}]}, "a label must be"),
        ({"spans": [{"start": 4.5, "end": 8}]}, "whole numbers"),
        ({"spans": [{"start": 4, "end": 6, "text": "soup"}]}, "covers 'so'"),
        ({"spans": [TYPED], "outside": [[0, 5]]}, "overlaps an `outside` range"),
        ({"spans": [], "complete": "no"}, "true or false"),
        ({"annotations": [{"who": "kim"}]}, "an annotation must be"),
        ({"tokens": [[4, 8], [0, 3]]}, "in order"),
        ({"entities": [[4, 8, "good"]]}, "--format doccano"),
    ],
)
def test_a_bad_record_gives_its_line_and_cause(load, keys, cause):
    bad = []
    records = load([{"text": "Fine.", "spans": []}, {"text": TEXT, **keys}], on_bad=bad.append)
    assert [record.text for record in records] == ["Fine."]
    assert [error.line for error in bad] == [2]
    assert cause in bad[0].cause


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        ("1e999", "finite"),
        ("1" * 5000, "digits"),
        ("[" * 200 + "]" * 200, "nested"),
        ("[" * 100_000, "nested"),
        ('1, "text": "b"', "twice"),
    ],
    ids=["overflow", "long", "deep", "deeper", "repeated"],
)
def test_json_that_cannot_be_kept_is_refused(load, meta, cause):
    with pytest.raises(DataError, match=cause):
        load(f'{{"text": "a", "meta": {meta}}}')


def test_spans_are_trimmed_with_a_note(load, notes):
    (record,) = load({"text": TEXT, "spans": [{**TYPED, "start": 3, "end": 9}]}, notes=notes)
    assert record.annotations[0].spans == (SOUP,)
    assert notes == {"spans trimmed of whitespace": 1}


@pytest.mark.parametrize(
    ("tokens", "offsets"),
    [
        (["a", "b."], ((0, 1), (2, 4))),
        (["a", " ", "b."], ((0, 1), (2, 4))),
        ([[0, 1], [2, 4]], ((0, 1), (2, 4))),
        ([{"start": 0, "end": 1, "pos": "X"}, {"start": 2, "end": 4}], ((0, 1), (2, 4))),
        (["A", "B."], None),
        (["a", "."], None),
    ],
)
def test_a_record_survives_in_the_form_given(load, dump, tokens, offsets):
    given = {"id": 0, "text": "a b.", "kind": "none", "tokens": tokens, "meta": [1, {"é": None}]}
    given |= {"document": "d", "offset": 0, "split": "dev", "source": None}
    records = load(given)
    assert records[0].tokens == offsets
    written, left_out = dump(records)
    assert (json.loads(written), left_out) == (given, {})
    assert "é" in written


def test_several_annotations_are_settled_and_listed(dump):
    parts = (Annotation("segmentation", (Span(4, 8),)), Annotation("type", (SOUP,)))
    written, _ = dump([Record(TEXT, parts, split="pool")], label=["good", "bad"])
    assert json.loads(written) == {
        "text": TEXT,
        "kind": "full",
        "spans": [TYPED],
        "annotations": [
            {"kind": "segmentation", "spans": [BARE]},
            {"kind": "type", "spans": [TYPED]},
        ],
    }


def test_a_conflict_settles_nothing_and_loses_nothing(load, dump):
    record = Record(TEXT, (Annotation("full", (SOUP,)), Annotation("full")))
    written, _ = dump([record], label=["good"])
    assert json.loads(written)["kind"] == "none"
    assert load(written) == [record]


def test_labels_are_objects_only_with_several_facets(dump):
    record = Record(TEXT, (Annotation("sentence", labels=((("a", "x"),),)),))
    assert json.loads(dump([record], a=["x"])[0])["labels"] == ["x"]
    assert json.loads(dump([record], a=["x"], b=["y"])[0])["labels"] == [{"a": "x"}]


def test_a_prediction_reads_back(load):
    schema = Schema.of({"label": ["good"]})
    record = Record(TEXT, (Annotation("full", (Span(4, 8, GOOD, 0.9),), labels=(GOOD,)),), id="r")
    data = prediction_json(record, schema)
    assert data["spans"] == [{**TYPED, "text": "soup", "score": 0.9}]
    assert load(data, keep_predicted=True) == [record]
    empty = prediction_json(Record(TEXT, (Annotation("full"),)), schema)
    assert empty == {"text": TEXT, "kind": "full", "spans": [], "labels": [], "predicted": True}
