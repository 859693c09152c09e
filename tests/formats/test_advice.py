"""Each option that a message suggests is taken from the message, and gives the right labels."""

import re
from collections import Counter

import pytest

from partialab.errors import DataError
from partialab.labels.schema import label_name
from tests.formats.records.test_unread import IDA, LIMA, PLAIN, TEXT, as_csv
from tests.formats.seeing import marked
from tests.formats.tables.test_tables import workbook

FOUND = [[("Lima", "LOC")]]
TRIPLE = [[16, 20, "LOC"]]


def followed(load, content, flag, value=None):
    """The records with ``flag``. Its value is the message's own, unless the user must choose."""
    notes = Counter()
    try:
        load(content, notes=notes)
    except DataError as error:
        notes[error.cause] += 1
    (message,) = (note for note in +notes if flag in note)
    if value is None:
        value = re.search(rf"{flag} ([\w-]+)", message)[1]
    name = flag[2:].replace("-", "_").replace("label_column", "label_columns")
    return load(content, **{name: value})


@pytest.mark.parametrize(
    ("content", "flag", "value"),
    [
        ([{"text": TEXT, "spans": [], "entities": TRIPLE}], "--label-column", None),
        ([{"text": TEXT, "spans": [IDA], "gold": [LIMA]}], "--label-column", None),
        ([{"text": TEXT, "spans": [], "gold": {"entities": TRIPLE}}], "--label-column", None),
        ([{"text": TEXT, "spans": [], "gold": str(TRIPLE)}], "--label-column", None),
        ([{"text": TEXT, "gold": [{"word": "Lima", "type": "LOC"}]}], "--label-column", None),
        ([{"text": TEXT, "output": {"LOC": ["Lima"]}}], "--label-column", None),
        ([{"text": TEXT, "labels": [], "ner": [["Lima", "LOC"]]}], "--label-column", None),
        (as_csv([{"text": TEXT, "gold": [["Lima", "LOC"]]}]), "--label-column", None),
        ([{"text": TEXT, "first": [IDA], "second": [LIMA]}], "--label-column", "second"),
        ([{"text": TEXT, "spans": {"who": [IDA], "sc": [LIMA]}}], "--label-column", "sc"),
        (f"text,start,end,ne\n{TEXT},16,20,LOC\n", "--label-column", "ne"),
        ([{"line": TEXT, "spans": [LIMA]}], "--text-column", "line"),
        (as_csv([{"review": TEXT, "body": PLAIN, "spans": [LIMA]}]), "--text-column", "review"),
        ([{"text": "😀 Lima is far", "label": [[3, 7, "LOC"]]}], "--offsets", None),
        ([{"text": TEXT, "spans": [LIMA | {"text": "Lima, Peru"}]}], "--offsets", None),
        ([{"text": TEXT, "spans": [LIMA], "predicted": True}], "--keep-predicted", True),
        (
            workbook(A=[["text"], [PLAIN]], B=[["text", "spans"], [TEXT, str(TRIPLE)]]),
            "--sheet",
            "B",
        ),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_advice_gives_the_spans(load, content, flag, value):
    records = followed(load, content, flag, value)
    assert [marked(record) for record in records] == FOUND
    assert records[0].annotations[0].kind == "full"


@pytest.mark.parametrize(("start", "end"), [(17, 21), (14, 18), (0, 3), (40, 44)])
def test_wrong_offsets_are_not_offered_for_trust(load, start, end):
    with pytest.raises(DataError, match=r"fix the offsets$"):
        load({"text": TEXT, "spans": [{"start": start, "end": end, "text": "Lima"}]})


def test_trusting_some_offsets_still_converts_those_that_their_text_corrects(load):
    spans = [LIMA | {"text": "Lima, Peru"}, LIMA | {"end": 19, "text": "Lima"}]
    records = followed(load, [{"text": TEXT, "spans": [span]} for span in spans], "--offsets")
    assert [marked(record) for record in records] == FOUND * 2


def test_another_tools_record_is_read_in_the_format_that_is_named(load):
    for other in ({"label": TRIPLE}, {"spans": [LIMA], "answer": "accept"}):
        native = [{"text": PLAIN, "spans": []}] * 2
        with pytest.raises(DataError, match="separate file") as caught:
            load([*native, {"text": TEXT, **other}])
        format = caught.value.cause.split("--format ")[1]
        assert [marked(*load({"text": TEXT, **other}, format=format))] == FOUND


@pytest.mark.parametrize("saved", [list, as_csv])
def test_an_empty_list_becomes_a_label(load, saved):
    content = saved([{"text": PLAIN, "label": []}, {"text": TEXT, "label": TRIPLE}])
    records = followed(load, content, "--empty-is-labelled", True)
    assert [(r.annotations[0].kind, len(marked(r))) for r in records] == [("full", 0), ("full", 1)]


def types(records):
    return [[[*map(label_name, each.labels)] for each in r.annotations] for r in records]


@pytest.mark.parametrize("saved", [list, as_csv])
def test_classes_become_types_except_for_none(load, notes, saved):
    content = saved([{"text": TEXT, "category": name} for name in ("LOC", "none", "")])
    assert types(followed(load, content, "--label-column", "category")) == [[["LOC"]], [[]], []]
    content = saved([{"text": TEXT, "label": number} for number in (1, 0)])
    load(content, notes=notes)
    assert ["--label-column and --default-label" in note for note in +notes] == [True]
    assert types(load(content, label_columns="label", default_label="0")) == [[["1"]], [[]]]


@pytest.mark.parametrize("key", ["label", "ents"])
def test_ends_that_all_lack_a_letter_are_not_read_in_silence(load, key):
    content = [{"text": TEXT, key: [[16, 19, "LOC"]]}] * 3
    assert [*map(marked, followed(load, content, "--offsets"))] == FOUND * 3
    assert marked(load(content, offsets="code-points")[0]) == [("Lim", "LOC")]
    assert marked(load([{"text": "부산에 갔다", key: [[0, 2, "LOC"]]}] * 3)[0]) == [("부산", "LOC")]


def test_the_path_of_an_upload_is_not_offered_for_trust(load):
    value = {"start": 0, "end": 6, "text": "Ida Ro", "labels": ["PER"]}
    result = [{"from_name": "label", "type": "labels", "value": value}]
    with pytest.raises(DataError, match="holds an address"):
        load({"data": {"text": "upload/3/a1-trip.txt"}, "annotations": [{"result": result}]})
