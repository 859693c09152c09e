"""The rarer things that Label Studio, Prodigy, spaCy, NumPy and spreadsheets write."""

import io
import json

import numpy as np
import openpyxl
import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from tests.formats.records.test_unread import IDA, LIMA, PLAIN, TEXT, as_csv, unread
from tests.formats.seeing import marked
from tests.formats.tables.test_tables import table

REGION = {"start": 16, "end": 20, "text": "Lima", "labels": ["LOC"]}
FOUND = [("Lima", "LOC")]


def export(form, data, *regions):
    """A task in one of Label Studio's formats. A region is a value with the name of its text."""
    if form == "json":
        result = [
            {"from_name": f"on_{name}", "to_name": name, "type": "labels", "value": value}
            for name, value in regions
        ]
        return json.dumps([{"id": 1, "data": data, "annotations": [{"result": result}]}])
    row = {**data, "id": 1, **{f"on_{name}": [value] for name, value in regions}}
    row |= {"annotator": 1, "annotation_id": 1}
    return json.dumps([row]) if form == "min" else as_csv([row])


FORMS = pytest.mark.parametrize("form", ["json", "min", "csv"])


@FORMS
@pytest.mark.parametrize("regions", [[], [("text", {"start": 0, "end": 4, "labels": ["LOC"]})]])
@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/2/a1-log.txt",
        "/data/local-files/?d=logs/day one.txt",
        "https://files.invalid/log?id=3",
        "s3://logs/a.txt",
        "gs://logs/a.txt",
    ],
)
def test_an_address_is_not_a_text(load, form, address, regions):
    with pytest.raises(DataError, match="holds an address"):
        load(export(form, {"text": address}, *regions), on_bad=lambda error: None)


def test_a_link_can_be_a_text(load):
    link = "https://lima.invalid/a"
    assert len(load([{"data": {"text": text}} for text in (link, TEXT, PLAIN)])) == 3
    host = {"start": 8, "end": 12, "text": "lima", "labels": ["host"]}
    assert marked(*load(export("json", {"text": link}, ("text", host)))) == [("lima", "host")]


@FORMS
def test_two_texts_are_read_one_at_a_time(load, form):
    rain = {"start": 3, "end": 9, "text": "rained", "labels": ["sky"]}
    content = export(form, {"text": TEXT, "reply": PLAIN}, ("text", REGION), ("reply", rain))
    with pytest.raises(DataError, match=r"several texts.*--text-column text or reply"):
        load(content, on_bad=lambda error: None)
    assert marked(*load(content, text_column="text")) == FOUND
    assert marked(*load(content, text_column="reply")) == [("rained", "sky")]


def test_to_name_decides_if_the_regions_have_no_text(load):
    content = export("json", {"text": TEXT * 2, "reply": TEXT}, ("reply", REGION | {"text": None}))
    with pytest.raises(DataError, match="several texts"):
        load(content)
    assert load(content, text_column="text")[0].annotations == ()


def test_a_text_need_not_be_named_after_its_key(load):
    assert marked(*load(export("json", {"text": TEXT, "title": "Hi"}, ("title", REGION)))) == FOUND


@FORMS
@pytest.mark.parametrize(
    ("tag", "text", "start"),
    [
        ("HyperText", f"<p>{TEXT}</p>", "/p[1]/text()[1]"),
        ("Paragraphs", [{"author": "A", "text": TEXT}], "0"),
    ],
)
def test_regions_that_are_not_on_plain_text(load, form, tag, text, start):
    value = {"start": start, "end": start, "startOffset": 16, "endOffset": 20}
    value[f"{tag.lower().removesuffix('s')}labels"] = ["LOC"]
    with pytest.raises(DataError, match=f"{tag}.*<Text>"):
        load(export(form, {"text": text}, ("text", value)), on_bad=lambda error: None)


@FORMS
def test_a_taxonomy_on_regions(load, form):
    value = {"start": 16.0, "end": "20", "taxonomy": [["place", "city"]]}
    assert marked(*load(export(form, {"text": TEXT}, ("text", value)))) == [("Lima", "place/city")]


def test_regions_of_other_controls_are_named(load, notes):
    def task(*results):
        return {"data": {"text": TEXT}, "annotations": [{"result": results}]}

    note = {"from_name": "fix", "type": "textarea", "value": {**LIMA, "text": ["Cusco"]}}
    label = {"from_name": "ner", "type": "labels", "value": REGION}
    assert load(task(label, note), notes=notes)[0].annotations[0].kind == "full"
    assert not unread(notes)
    assert [record.annotations for record in load([task(), task(note)], notes=notes)] == [(), ()]
    assert ["textarea control 'fix'" in each for each in unread(notes)] == [True]


@pytest.mark.parametrize(
    ("view", "answer", "kinds"),
    [
        ("ner_manual", "accept", ["full"]),
        ("spans_manual", "accept", ["full"]),
        ("ner_manual", "reject", []),
        ("ner", "accept", ["spans"]),
        ("classification", "accept", []),
    ],
)
def test_a_review_in_prodigy_is_the_reviewers_answer(load, notes, view, answer, kinds):
    versions = [
        {"text": TEXT, "spans": spans, "answer": "accept", "sessions": [who], "_view_id": view}
        for who, spans in (("kim", [IDA, LIMA]), ("lee", []))
    ]
    data = {"text": TEXT, "spans": [LIMA], "answer": answer, "_view_id": "review", "view_id": view}
    (record,) = load(data | {"sessions": ["kim", "lee"], "versions": versions}, notes=notes)
    assert [each.kind for each in record.annotations] == kinds
    assert (marked(record), unread(notes)) == (FOUND * len(kinds), [])


TOKENS = [{"id": 0, "start": 0, "end": 26}]


@pytest.mark.parametrize(
    "data",
    [
        {"text": TEXT, "tokens": TOKENS, "spans": {"sc": [{**LIMA, "kb_id": ""}]}},
        {"text": TEXT, "ents": [], "spans": {"sc": [LIMA]}},
        {"text": TEXT, "ents": [LIMA], "spans": {"ruler": [LIMA]}},
        [TEXT, {"spans": {"sc": [[16, 20, "LOC", "Q2868"]]}}],
        [TEXT, {"entities": ["O", "O", "O", "O", "U-LOC", "O"]}],
    ],
)
def test_spacys_groups_and_tags(load, data):
    assert load(json.dumps([data]))[0].annotations == (
        Annotation("full", (Span(16, 20, make_label("LOC")),)),
    )


@pytest.mark.parametrize(
    "data", [{"text": TEXT, "tokens": TOKENS}, [TEXT, {"entities": None}], [TEXT, {"cats": {}}]]
)
def test_a_doc_without_entities_is_unlabelled(load, data):
    assert load(json.dumps([data]), empty_is_labelled=True)[0].annotations == ()
    assert load([data, *[{"text": TEXT, "ents": [LIMA]}] * 2])[0].annotations == ()


def test_groups_in_a_few_of_the_docs(load):
    bare = {"text": TEXT, "tokens": TOKENS}
    docs = [bare] * 3 + [bare | {"spans": {"sc": spans}} for spans in ([], [], [LIMA])]
    said = [[len(each.spans) for each in record.annotations] for record in load(docs)]
    assert said == [[], [], [], [0], [0], [1]]


def test_a_missing_biluo_tag_is_unknown(load):
    words, tags = ["Ida", "saw", "Lima", "."], ["-", "O", "U-LOC", None]
    tokens = [{"orth": word, "ner": tag} for word, tag in zip(words, tags, strict=True)]
    paragraph = {"raw": "Ida saw Lima.", "entities": [[8, 12, "LOC"]]}
    for data in (
        ["Ida saw Lima.", {"words": words, "entities": tags}],
        {"paragraphs": [paragraph | {"sentences": [{"tokens": tokens}]}]},
    ):
        lima = (Span(8, 12, make_label("LOC")),)
        assert load(json.dumps([data]))[0].annotations == (Annotation("spans", lima, ((4, 7),)),)
    with pytest.raises(DataError, match='"words"'):
        load(json.dumps([["Ida saw Lima.", {"entities": tags}]]))


def test_lists_as_numpy_prints_them(load):
    words = ["it's", 'a"b', "\\", "array(", "dtype=x", "...", "a, b"] * 6 + ["Lima"]
    numbers = np.array([0] * 42 + [1])
    for show in (str, repr, lambda array: repr(list(array))):
        content = table([["tokens", "ner_tags"], [show(np.array(words)), show(numbers)]])
        (record,) = load(content, "a.csv", tag_names=["O", "B-LOC"])
        assert (record.text, marked(record)) == (" ".join(words), FOUND)


@pytest.mark.parametrize(
    "value",
    [
        np.array([IDA, LIMA]),
        {"entities": np.array([np.array([*s.values()], dtype=object) for s in (IDA, LIMA)])},
        [(np.int64(s["start"]), np.float64(s["end"]), np.str_(s["label"])) for s in (IDA, LIMA)],
    ],
)
def test_spans_as_numpy_prints_them(load, value):
    (record,) = load(table([["text", "entities"], [TEXT, str(value)]]))
    assert marked(record) == [("Ida Roe", "PER"), *FOUND]


def test_an_abbreviated_list_is_refused(load):
    row = [str(np.array([cell] * 1001)) for cell in ("Lima", "B-LOC")]
    with pytest.raises(DataError, match=":2: a list is abbreviated"):
        load(table([["tokens", "ner_tags"], row]), "a.csv")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(load, state):
    book = openpyxl.Workbook()
    for sheet, text in ((book.active, PLAIN), (book.create_sheet("New"), TEXT)):
        sheet.append(["text"])
        sheet.append([text])
    book.active = 1
    book["Sheet"].sheet_state = state
    book.save(stream := io.BytesIO())
    assert [record.text for record in load(stream.getvalue())] == [TEXT]
    assert [record.text for record in load(stream.getvalue(), sheet="Sheet")] == [PLAIN]
