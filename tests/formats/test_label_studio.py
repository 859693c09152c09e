"""Label Studio's exports, of projects that partialab did not make."""

import csv
import io
import json

import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked

TEXT = "Hot soup, rude staff"
SOUP, STAFF = {"start": 4, "end": 8, "text": "soup"}, {"start": 15, "end": 20, "text": "staff"}


def entry(control, place=None, *, kind="labels", **value):
    return {"from_name": control, "type": kind, "value": {**(place or {}), **value}}


def task(*results, text=TEXT, **keys):
    answers = [{"result": result, "completed_by": 1, "lead_time": 2.5} for result in results]
    return {"id": 1, "data": {"text": text, "row": "r"}, "annotations": answers, **keys}


def flat(form, *rows):
    own = {"id": 1, "text": TEXT, "annotator": 1, "annotation_id": 5, "lead_time": 2.5}
    rows = [own | row for row in rows]
    if form == "json":
        return json.dumps(rows, indent=2)
    writer = csv.DictWriter(stream := io.StringIO(), sorted({key for row in rows for key in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
    return stream.getvalue()


def test_answers_keep_their_source_and_choices_of_a_span_are_a_facet(load):
    result = [entry("mood", SOUP, labels=["good"]), entry("topic", SOUP, choices=["food"])]
    (record,) = load(json.dumps({"total": 1, "tasks": [task(result, [])]}))
    span = Span(4, 8, make_label({"mood": "good", "topic": "food"}))
    said = [Annotation("full", spans, annotator="1", seconds=2.5) for spans in ((span,), ())]
    assert record == Record(TEXT, tuple(said), id=1, meta={"row": "r"})


def test_skips_drafts_and_predictions_are_not_labels(load):
    guess = [{"result": [entry("label", SOUP, labels=["food"])]}]
    tasks = [
        task(annotations=[guess[0] | {"was_cancelled": True}]),
        task(drafts=guess),
        task(predictions=guess),
    ]
    assert [record.annotations for record in load(json.dumps(tasks))] == [()] * 3
    kept = load(json.dumps(tasks), keep_predicted=True)
    assert [marked(record) for record in kept] == [[], [], [("soup", "food")]]


def test_controls_that_mark_different_spans_are_one_facet(load):
    (record,) = load([task([entry("a", SOUP, labels=["x"]), entry("b", STAFF, labels=["y"])])])
    assert [span.label for span in record.annotations[0].spans] == [
        make_label("x"),
        make_label("y"),
    ]


def test_a_choice_about_one_given_span_leaves_the_rest_unknown(load):
    given = entry("span", SOUP, labels=["span"]) | {"readonly": True}
    (record,) = load([task([given, entry("mood", kind="choices", choices=["good"])])])
    expected = Annotation("type", (Span(4, 8, make_label("good")),), complete=False)
    assert record.annotations[0].anonymous() == expected


@pytest.mark.parametrize("form", ["json", "csv"])
def test_flat_exports(load, form):
    both = [SOUP | {"labels": ["good"]}, STAFF | {"labels": ["bad"]}]
    rows = {"mood": both, "topic": ["food", "service"]}, {"mood": both[:1], "topic": "food"}, {}
    records = load(flat(form, *rows))
    found = [("soup", "good/food"), ("staff", "bad/service")]
    assert [marked(record) for record in records] == [found, found[:1], []]
    assert records[2].annotations == (Annotation("full", annotator="1", seconds=2.5),)

    records = load(
        flat(form, {"types": {"choices": ["a", "b"]}}, {"types": "a"}, {"types": "none"})
    )
    assert [len(record.annotations[0].labels) for record in records] == [2, 1, 0]

    rows = [{"span": [place | {"labels": ["span"]}], "mood": "good"} for place in (SOUP, STAFF)]
    said = [record.annotations[0] for record in load(flat(form, *rows))]
    assert [(each.kind, each.complete) for each in said] == [("type", False)] * 2


def test_a_flat_export_does_not_say_which_key_is_a_choice(load):
    content = flat("csv", {"source": "web", "mood": "good"})
    with pytest.raises(DataError, match="--label-column"):
        load(content)
    assert load(content, label_columns=["mood"])[0].annotations[0].labels == (make_label("good"),)


@pytest.mark.parametrize("format", ["label-studio", "huggingface"])
def test_what_is_unknown_is_never_written_as_no_span(load, dump, format):
    span = Span(4, 8, make_label("x"))
    partial = [
        Annotation("spans", (span,)),
        Annotation("segmentation", (Span(4, 8),)),
        Annotation("full", (span,), unasked=(("label", "y"),)),
    ]
    records = [Record(TEXT, (each,)) for each in (Annotation("full", (span,)), *partial)]
    written, left_out = dump(records, format, label=["x", "y"])
    assert [each for record in load(written) for each in record.annotations] == [
        Annotation("full", (span,))
    ]
    assert sorted(left_out.values()) == [1, 2]


def test_two_facets_are_written_and_read_back(load, dump):
    said = (Annotation("full", (Span(4, 8, make_label({"a": "x", "b": "y"})),)),)
    records = [Record(TEXT, said, id="r", meta={"stars": 3})]
    assert load(dump(records, "label-studio", a=["x"], b=["y"])[0]) == records
