"""Splitting running text, and putting it back together."""

import json
from dataclasses import replace

import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.segmenter import sentences
from tests.formats.seeing import marked


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. Lee paid $3.50, e.g. Cash.", 'He said "Go!"', "Why?", "Ok"],
        ["We saw S. aureus etc. in it .", "PWS is rare ."],
        ["A title\n", "This line is\nwrapped.", "So\r\n\r\n", "ends it"],
        ["好吃。", "「很贵！」", "ラーメンです"],
    ],
)
def test_sentences(expected):
    text = " ".join(expected)
    assert [text[a:b] for a, b in sentences(text)] == [each.strip() for each in expected]


def test_only_long_texts_are_split_unasked(load):
    short, long = {"text": "It is. So be it."}, {"text": "word " * 1000}
    assert [len(load(short, sentences=how)) for how in ("auto", "split")] == [1, 2]
    assert [len(load(long, sentences=how)) > 1 for how in ("auto", "keep")] == [True, False]
    assert [r.document for r in load("It is.\nSo be\nit.", "a.txt", format="document")] == ["a"] * 2


def test_a_document_is_written_whole_with_its_own_offsets(load, dump):
    span = {"start": 16, "end": 19, "label": "x"}
    data = {"id": 1, "text": " It is hot.\n\nMy tea is not.\n", "kind": "full", "spans": [span]}
    first, second = load(data, sentences="split")
    assert (second.text, second.offset, marked(second)) == ("My tea is not.", 13, [("tea", "x")])
    places = [{"start": 1, "end": 11}, {"start": 13, "end": 27}]
    assert json.loads(dump([first, second], label=["x"])[0]) == data | {"sentences": places}

    unlabelled = [replace(first, annotations=()), second]
    written = dump(unlabelled, label=["x"])[0]
    said = json.loads(written)
    assert (said["kind"], said["spans"], said["outside"]) == ("spans", [span], [[13, 16], [19, 27]])
    assert load(written) == unlabelled
    assert json.loads(dump([second], label=["x"])[0])["offset"] == 13


@pytest.mark.parametrize("format", ["jsonl", "csv", "conll", "huggingface", "label-studio"])
def test_predictions_are_marked_and_do_not_come_back_as_labels(load, dump, format):
    guess = Annotation("full", (Span(3, 6, make_label("x"), 0.5),))
    records = [replace(r, predicted=guess) for r in load("My tea\nMy jam\n")]
    written = dump(records, format, label=["x"])[0]
    assert [record.annotations for record in load(written)] == [(), ()]
    assert [r.annotations for r in load(written, keep_predicted=True)] == [(guess,)] * 2


@pytest.mark.parametrize(
    ("places", "cause"),
    [([(0, 2)], "must cover the text"), ([(0, 2), (3, 5)], "token 0-5 is not inside")],
)
def test_listed_sentences_must_fit(load, places, cause):
    data = {"text": "ab cd", "kind": "none", "tokens": [[0, 5]]}
    with pytest.raises(DataError, match=cause):
        load(data | {"sentences": [{"start": a, "end": b} for a, b in places]})
