"""The files of doccano, Prodigy, spaCy, Hugging Face and brat."""

import json

import pytest

from partialab.errors import DataError
from partialab.formats import read
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked

TEXT = "The soup was great"
SPAN = {"start": 4, "end": 8, "label": "food"}
WORDS, TAGS = TEXT.split(), ["O", "B-food", "O", "O"]
BILUO = [{"orth": w, "ner": t.replace("B", "U")} for w, t in zip(WORDS, TAGS, strict=True)]
SHAPES = {
    "doccano": {"id": 1, "text": TEXT, "label": [[4, 8, "food"]], "Comments": []},
    "old doccano": {"data": TEXT, "label": [[4, 8, "food"]]},
    "relations": {
        "text": TEXT,
        "entities": [{"start_offset": 4, "end_offset": 8, "label": "food"}],
    },
    "prodigy": {"text": TEXT, "spans": [SPAN], "answer": "accept", "_view_id": "ner_manual"},
    "spacy pair": [TEXT, {"entities": [[4, 8, "food"]]}],
    "spacy doc": {"text": TEXT, "ents": [SPAN], "sents": [{"start": 0, "end": 18}]},
    "spacy 2": {"id": 0, "paragraphs": [{"sentences": [{"tokens": BILUO}]}]},
    "tags": {"tokens": WORDS, "pos_tags": [1, 2, 3, 4], "ner_tags": TAGS},
    "labels": {"words": WORDS, "labels": TAGS},
    "native": {"Sentence": TEXT, "spans": [SPAN]},
}
LAYOUTS = {
    "lines": lambda items: "\n".join(map(json.dumps, items)),
    "list": json.dumps,
    "indented": lambda items: json.dumps(items, indent=2).replace("\n", "\r\n"),
    "wrapped": lambda items: json.dumps({"classes": ["food"], "annotations": items}, indent=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_label(load, shape, layout):
    said = (Annotation("full", (Span(4, 8, make_label("food")),)),)
    records = load(LAYOUTS[layout]([SHAPES[shape]] * 2))
    assert [(record.text, record.annotations) for record in records] == [(TEXT, said)] * 2


def test_an_empty_doccano_list_is_no_label_unless_the_user_says_so(load, notes):
    records = [{"text": "Hi", "label": []}, SHAPES["doccano"]]
    assert load(records, notes=notes)[0].annotations == ()
    assert ["--empty-is-labelled" in note for note in notes] == [True]
    assert load(records, empty_is_labelled=True)[0].annotations == (Annotation("full"),)


@pytest.mark.parametrize(
    ("keys", "kinds"),
    [
        ({"answer": "reject"}, []),
        ({"answer": "ignore"}, []),
        ({"answer": None, "_task_hash": 1}, []),
        ({"_view_id": "classification"}, []),
        ({"_view_id": "ner"}, ["spans"]),
        ({"spans": []}, ["full"]),
    ],
)
def test_prodigy_says_only_what_was_accepted(load, keys, kinds):
    (record,) = load(SHAPES["prodigy"] | keys)
    assert [each.kind for each in record.annotations] == kinds


def test_numbered_tags_need_their_names(load):
    data = {"tokens": WORDS, "ner_tags": [0, 1, 0, -100]}
    with pytest.raises(DataError, match="--tag-names"):
        load(data)
    (record,) = load(data, tag_names=["O", "B-food"])
    assert (marked(record), record.annotations[0].outside) == (
        [("soup", "food")],
        ((0, 3), (9, 12)),
    )


def test_lists_of_unequal_length_are_named(load):
    bad = []
    items = [SHAPES["tags"], {"id": 82, "tokens": WORDS, "ner_tags": TAGS[1:]}]
    assert len(load("[\n" + ",\n".join(map(json.dumps, items)) + "]", on_bad=bad.append)) == 1
    assert [(e.line, "4 and 3" in e.cause, "id 82" in e.cause) for e in bad] == [(3, True, True)]


def test_layers_without_types_are_joined_and_others_must_be_chosen(load):
    data = {"tokens": WORDS, "tags_a": [*"BIOO"], "tags_b": [*"OOOB"]}
    assert marked(*load(data)) == [("The soup", "span"), ("great", "span")]
    assert marked(*load(data, label_columns=["tags_b"])) == [("great", "span")]
    with pytest.raises(DataError, match="--label-column"):
        load(data | {"tags_a": TAGS})


@pytest.mark.parametrize(
    ("text", "start", "end", "unit"),
    [
        ("a soup b", 2, 5, "inclusive"),
        ("😀😀 soup b", 5, 9, "utf-16"),
        ("😀😀 soup", 5, 8, "utf-16-inclusive"),
        ("a\r\n\r\nsoup", 3, 7, "lf"),
        ("e\u0301e\u0301 soup b", 3, 7, "composed"),
        ("ééé soup b", 7, 11, "bytes"),
    ],
)
def test_offsets_in_other_units(load, notes, text, start, end, unit):
    quoted = {"text": text, "spans": [{"start": start, "end": end, "text": "soup"}]}
    assert marked(*load(quoted, notes=notes)) == [("soup", "span")]
    assert ["converted" in note for note in notes] == [True]
    bare = {"text": text, "label": [[start, end, "food"]]}
    assert marked(*load(bare, offsets=unit)) == [("soup", "food")]


def test_offsets_that_look_like_utf16_but_have_no_text_must_be_settled(load):
    data = {"text": "😀 soup was hot", "label": [[3, 7, "food"]]}
    with pytest.raises(DataError, match="--offsets utf-16"):
        load(data)
    assert marked(*load(data, offsets="code-points")) == [("oup", "food")]


@pytest.fixture
def brat(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Dr. Lee ate.\r\nThe St. Ives pie. It was hot.\r\n")
    (tmp_path / "a.ann").write_text(
        "T1\tPerson 0 7\tDr. Lee\nT2\tFood 17 33\tSt. Ives pie. It\nA1\tMood T2 good\n"
        "R1\tAte Arg1:T1 Arg2:T2\n"
    )
    (tmp_path / "annotation.conf").write_text("[entities]\n")
    return tmp_path


@pytest.mark.parametrize("name", ["", "a.txt", "a.ann"])
def test_brat_is_read_once_and_split_around_its_spans(brat, name):
    assert [(r.document, r.offset, marked(r)) for r in read(brat / name)] == [
        ("a", 0, [("Dr. Lee", "Person")]),
        ("a", 14, [("St. Ives pie. It", "Food")]),
    ]


def test_brat_attributes_and_faults(brat):
    assert marked(list(read(brat, label_columns=["Mood"]))[1])[0][1] == "good/Food"
    assert next(read(brat / "a.txt", format="text")) == Record("Dr. Lee ate.")
    for line, cause in (("T1\tFood 0 4\tsoup", r"a\.ann: .*covers"), ("oops", r"a\.ann:1: ")):
        (brat / "a.ann").write_text(line)
        with pytest.raises(DataError, match=cause):
            list(read(brat))
    (brat / "a.ann").write_text("")
    assert [record.annotations for record in read(brat)] == [()] * 3


def test_the_phrases_of_semeval_2013(load):
    rows = "7\t1\t0\t1\tpositive\tSo good  but late\n7\t2\t4\t4\tnegative\tSo good  but late\n"
    assert [marked(r) for r in load(rows)] == [[("So good", "positive"), ("late", "negative")]]
