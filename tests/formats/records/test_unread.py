"""Whatever looks like labels is read, or else it is named and nothing is fully labelled."""

import json

import pytest

from partialab.errors import DataError
from partialab.formats.notes import UnreadNote
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked
from tests.formats.tables.test_tables import table

TEXT, PLAIN = "Ida Roe flew to Lima today", "It rained all week"
IDA, LIMA = {"start": 0, "end": 7, "label": "PER"}, {"start": 16, "end": 20, "label": "LOC"}
TAGS = ["B-PER", "I-PER", "O", "O", "B-LOC", "O"]
LOOKALIKES = {
    "triples": {"gold": [[16, 20, "LOC"]]},
    "pairs of offsets": {"offsets": [[16, 20]]},
    "type first": {"gold": [["LOC", 16, 20]]},
    "objects": {"gold": [LIMA]},
    "one object": {"gold": LIMA},
    "other names": {"gold": [{"char_begin": 16, "char_stop": 20, "kind": "LOC"}]},
    "token indices": {"gold": [{"start_token": 4, "end_token": 4, "type": "LOC"}]},
    "a length": {"found": [{"offset": 16, "length": 4, "category": "LOC"}]},
    "a position": {"found": [{"position": [16, 20], "type": "LOC"}]},
    "a numbered type": {"ner": [[16, 20, 3]]},
    "types by word": {"gold_entities": {"Lima": "LOC"}},
    "points": {"annotation": [{"label": ["LOC"], "points": [{"start": 16, "end": 19}]}]},
    "ranges": {"opinions": [{"Target": [["Lima"], ["16:20"]], "Polarity": "Positive"}]},
    "range text": {"annotation": "16 20 LOC"},
    "by type": {"annotation": {"LOC": {"Lima": [[16, 20]]}}},
    "inclusive": {"gold_labels": {"LOC": {"Lima": [[16, 19]]}}},
    "words and types": {"gold_entities": "Lima (LOC); Ida Roe (PER)"},
    "subject": {"subj_start": 4, "subj_end": 4, "subj_type": "LOC"},
    "labelled tokens": {
        "tokens": [{"text": w, "label": t} for w, t in zip(TEXT.split(), TAGS, strict=True)]
    },
    "columns": {"ents_gold": {"start": [0, 16], "end": [7, 20], "label": ["PER", "LOC"]}},
    "deep": {"work": {"round": {"gold": [LIMA]}}},
    "in sentences": {"sents": [{"start": 0, "end": 26, "gold": [LIMA]}]},
    "JSON text": {"gold": json.dumps([LIMA])},
    "Python text": {"gold": "[(16, 20, 'LOC')]"},
    "quotes": {"gold": [{"word": "Lima", "type": "LOC"}]},
    "quoted pairs": {"gold": [["Lima", "LOC"]]},
    "words": {"targets": ["Lima"]},
    "words by type": {"output": {"LOC": ["Lima"]}},
    "one word": {"target": "Lima"},
    "flat": {"start": 16, "end": 20, "category": "LOC"},
    "tags": {"gold": TAGS},
    "bare tags": {"gold": ["PER", "PER", "O", "O", "LOC", "O"]},
    "tag text": {"gold": " ".join(TAGS)},
    "numbered tags": {"ner": [1, 2, 0, 0, 3, 0]},
    "tagged pairs": {"gold": [*map(list, zip(TEXT.split(), TAGS, strict=True))]},
    "tagged tokens": {
        "words": [{"form": w, "ne": t} for w, t in zip(TEXT.split(), TAGS, strict=True)]
    },
}
METADATA = {
    "plain": {"author": "Ida Roe", "city": "Lima", "stars": 4, "year": "2019-2020", "grade": "O"},
    "keywords": {"keywords": ["Lima", "travel"], "tags": ["Lima"], "topics": ["B-roll", "E-mail"]},
    "times": {"start": 0, "end": 3, "clips": [{"start": 1500, "end": 4200, "speaker": "A"}]},
    "pages": {"page_from": 0, "page_to": 3, "size": [0, 3], "box": [0, 3, 4, 7]},
    "letters": {"from": "Ida Roe", "to": "Lima", "version": [0, 3, 1]},
    "pieces": {"sents": [{"start": 0, "end": 26}], "offset_mapping": [[0, 3], [4, 7]]},
    "words": {"words": [{"word": "Ida", "start": 0, "end": 3, "tag": "NNP"}]},
    "syntax": {"chunk_tags": ["B-NP", "I-NP", "B-VP", "O", "B-NP", "O"], "pos_tags": [0] * 6},
    "tweet": {"raw": {"entities": {"hashtags": [{"text": "Lima", "indices": [16, 20]}]}}},
    "guesses": {"predictions": [LIMA], "model_spans": [LIMA]},
    "vector": {"embedding": "[0.1 0.2 ... 0.9]", "mask": [1, 1, 0, 0, 1, 0]},
    "index terms": {"mesh_terms": ["Humans", "Lima"], "grades": ["B", "O", "B"]},
    "subjects": {"topics": [{"name": "Lima", "type": "city"}], "KEYWORDS": ["Lima"]},
    "the whole text": {"place": {"start": 0, "end": 26}, "sentence_offsets": [[0, 12], [13, 26]]},
    "every token": {"offsets": [[0, 3], [4, 7], [8, 12], [13, 15], [16, 20], [21, 26]]},
    "timed words": {"words": [{"word": "Ida", "start": n, "end": n + 1} for n in range(6)]},
    "the page": {"raw": f"<doc>{TEXT}</doc>", "lead": "All about that flight is over [here](top)"},
    "a search": {"term": "Lima", "target": "today"},
    "the same spans": {"entity_texts": ["Ida Roe"], "gold": [[0, 7, "PER"]], "bio": [*"BIOOOO"]},
}


def unread(notes):
    return [note for note in +notes if isinstance(note, UnreadNote)]


def as_csv(records):
    names = list(dict.fromkeys(key for record in records for key in record))
    cells = ([record.get(name, "") for name in names] for record in records)
    rows = ([json.dumps(c) if isinstance(c, list | dict) else c for c in row] for row in cells)
    return table([names, *rows])


@pytest.mark.parametrize("saved", [list, as_csv], ids=["json", "csv"])
@pytest.mark.parametrize("key", ["spans", "label"])
@pytest.mark.parametrize("shape", LOOKALIKES)
def test_an_empty_list_beside_spans_is_never_a_label_of_none(load, notes, shape, key, saved):
    content = saved([{"text": PLAIN, key: []}, {"text": TEXT, key: [], **LOOKALIKES[shape]}])
    first, second = load(content, notes=notes, empty_is_labelled=True)
    if marked(second):
        assert ("Lima", "LOC") in marked(second)
    else:
        assert (first.annotations, second.annotations) == ((), ())
        assert any(repr(name) in note for name in LOOKALIKES[shape] for note in unread(notes))


@pytest.mark.parametrize("places", [[LIMA], " ".join(TAGS)])
def test_spans_that_were_read_are_kept_with_the_rest_unknown(load, notes, places):
    records = [{"text": PLAIN, "spans": []}, {"text": TEXT, "spans": [IDA], "places": places}]
    ida = (Span(0, 7, make_label("PER")),)
    assert [r.annotations for r in load(records, notes=notes)] == [(), (Annotation("spans", ida),)]
    assert ["'places'" in note for note in unread(notes)] == [True]
    chosen = load(records, label_columns=["spans"])
    assert [r.annotations for r in chosen] == [(Annotation("full"),), (Annotation("full", ida),)]


def test_spans_that_start_late_in_a_file_are_found(load, notes):
    records = [{"text": PLAIN, "spans": []}] * 1200 + [{"text": TEXT, "spans": [], "x": [LIMA]}]
    assert load(records, notes=notes)[-1].annotations == ()
    assert len(unread(notes)) == 1


@pytest.mark.parametrize("shape", METADATA)
def test_metadata_raises_no_alarm(load, notes, shape):
    (record,) = load({"text": TEXT, "spans": [IDA], **METADATA[shape]}, notes=notes)
    assert (record.annotations[0].kind, unread(notes)) == ("full", [])
    assert record.metadata == METADATA[shape]


@pytest.mark.parametrize("shape", ["the whole text", "the page"])
def test_metadata_about_the_whole_text_marks_no_span(load, notes, shape):
    (record,) = load({"text": TEXT, "spans": [], **METADATA[shape]}, notes=notes)
    assert (record.annotations, unread(notes)) == ((Annotation("full"),), [])


def test_the_word_o_is_no_tag(load, notes):
    words = ["O", "voo", "para", "Lima"]
    (record,) = load({"tokens": words, "tags": [*"OOO", "B-LOC"], "forms": words}, notes=notes)
    assert (record.annotations[0].kind, unread(notes)) == ("full", [])


@pytest.mark.parametrize("spans", [["LOC: Lima"], [["LOC", "Lima"]]])
def test_no_span_is_no_label_if_no_quote_of_the_file_is_found(load, spans):
    records = [{"text": PLAIN, "spans": []}, {"text": TEXT, "spans": spans}]
    assert [record.annotations for record in load(records)] == [(), ()]


def test_an_object_in_a_cell_makes_no_types(load):
    with pytest.raises(DataError, match="must contain type names"):
        load(as_csv([{"text": TEXT, "label": {"travel": 0.9, "sport": 0.1}}]))


def test_the_odd_match_in_prose_is_no_markup(load, notes):
    texts = ["It is [here](top).", "As shown [12]PCR works.", *[PLAIN] * 20]
    records = load([{"text": text, "spans": []} for text in texts], notes=notes)
    assert ({record.annotations for record in records}, +notes) == ({(Annotation("full"),)}, {})
    load("\n".join([*texts, "So <PER>Ida</PER> left."]), notes=notes)
    assert ["'<PER>Ida</PER>'" in note for note in +notes] == [True]


@pytest.mark.parametrize("saved", [list, as_csv])
@pytest.mark.parametrize(
    "guess",
    [
        {"text": TEXT, "prediction": [LIMA]},
        {"text": TEXT, "ner.suggestion": [LIMA]},
        {"tokens": TEXT.split(), "pred_tags": [*"OOOO", "B-LOC", "O"]},
    ],
)
def test_a_key_of_predictions_is_read_only_on_request(load, notes, guess, saved):
    assert load(saved([guess]), notes=notes)[0].annotations == ()
    assert ["--keep-predicted" in note for note in +notes] == [True]
    assert marked(*load(saved([guess]), keep_predicted=True)) == [("Lima", "LOC")]
    gold = {"annotation": [IDA]} if "text" in guess else {"labels": [*TAGS[:2], *"OOOO"]}
    assert marked(*load(saved([guess | gold]))) == [("Ida Roe", "PER")]


def test_columns_of_spans_that_are_read_together_are_named(load, notes):
    assert len(marked(*load(as_csv([{"text": TEXT, "a": [IDA], "b": [LIMA]}]), notes=notes))) == 2
    assert ["'a', 'b' are read together" in note for note in +notes] == [True]


def test_numbers_that_fit_the_words_by_chance_raise_no_alarm(load, notes):
    clips = [{"start": start, "end": start + 4} for start in (1, 5, 9, 16)]
    records = load([{"text": TEXT, "spans": [], "clip": clip} for clip in clips], notes=notes)
    assert ({r.annotations for r in records}, unread(notes)) == ({(Annotation("full"),)}, [])


@pytest.mark.parametrize("format", ["jsonl", "csv", "huggingface", "label-studio"])
def test_an_export_keeps_its_labels_whatever_its_metadata(load, dump, notes, format):
    said = (Annotation("full"),)
    written, _ = dump([Record(TEXT, said, meta={"gold": [LIMA]})], format, label=["LOC"])
    (record,) = load(written, notes=notes)
    assert (record.annotations[0].spans, record.annotations[0].complete) == ((), True)
    assert (record.meta, unread(notes)) == ({"gold": [LIMA]}, [])


@pytest.mark.parametrize("saved", [list, as_csv], ids=["json", "csv"])
@pytest.mark.parametrize("shape", ["points", "ranges", "type first", "inclusive"])
def test_naming_a_key_of_unreadable_spans_makes_no_types_of_them(load, notes, shape, saved):
    (key,) = LOOKALIKES[shape]
    content = saved([{"text": TEXT, **LOOKALIKES[shape]}])
    assert load(content, label_columns=[key], notes=notes)[0].annotations == ()
    assert [repr(key) in note for note in unread(notes)] == [True]


@pytest.mark.parametrize("key", ["spans", "entities"])
@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"polarity": 6.0}, "6.0"),
        ({"label": 0}, "0"),
        ({"entityType": "LOC"}, "LOC"),
        ({"ne": "LOC", "id": "T1", "score": 0.5, "surface": "Lima"}, "LOC"),
        ({"entity": "Lima", "entity_type": "LOC"}, "LOC"),
        ({"label": "Lima"}, "Lima"),
        ({"entity": "Lima"}, "span"),
        ({"name": "lima", "why": "it is a city"}, "span"),
        ({"mention": "Lima", "annotator": "kim"}, "span"),
    ],
)
def test_a_type_is_found_under_any_one_key(load, key, keys, name):
    assert marked(*load({"text": TEXT, key: [{"start": 16, "end": 20, **keys}]})) == [
        ("Lima", name)
    ]


def test_several_keys_that_could_be_the_type_are_named(load, notes):
    span = {"start": 16, "end": 20, "coarse": "LOC", "fine": "city"}
    (record,) = load({"text": TEXT, "entities": [span]}, notes=notes)
    assert record.annotations[0].kind == "segmentation"
    assert [note.split()[2] for note in +notes] == ["'coarse'", "'fine'"]


@pytest.mark.parametrize(
    "keys",
    [
        {"label": [[16, 20, "Lima", "LOC"]]},
        {"label": [[16, 20, "LOC", "Q2868"]]},
        {"label": [["16", "20", "LOC"]]},
        {"label": [[16.0, 20.0, "LOC"]]},
        {"Entities": [{"BeginOffset": 16, "EndOffset": 20, "Type": "LOC", "Score": 0.9}]},
        {"entities": [{**LIMA, "label": {"id": "7", "name": "LOC", "color": "red"}}]},
        {"spans": [{"start": "16", "end": 20.0, "label": "LOC", "text": "Lima"}]},
        {"spans": [{**LIMA, "start": 16.0}], "outside": [["0", 3.0]]},
        {"spans": [{**LIMA, "end": "20"}], "answer": "accept"},
        {"labels": {"entities": [[16, 20, "LOC"]]}},
        {"annotations": {"entities": [[16, 20, "LOC"]], "cats": {}}},
        {"gold": {"entities": [], "spans": {"sc": [[16, 20, "LOC"]]}}},
    ],
)
def test_other_ways_to_write_a_span(load, keys):
    assert marked(*load({"text": TEXT, **keys})) == [("Lima", "LOC")]


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_spacys_object_in_a_cell(load, write):
    rows = [[TEXT, write({"entities": [(16, 20, "LOC")]})], [PLAIN, write({"entities": []})]]
    first, second = load(table([["text", "annotation"], *rows]))
    assert (marked(first), second.annotations) == ([("Lima", "LOC")], (Annotation("full"),))


def test_a_list_for_each_key_is_not_taken_for_words_by_type(load, notes):
    columns = {"text": ["Lima"], "label": ["LOC"]}
    assert load({"text": TEXT, "entities": columns}, notes=notes)[0].annotations == ()
    assert len(unread(notes)) == 1


def xml(inside, text=TEXT):
    first = f"<sentence><text>{text}</text>{inside}</sentence>"
    read = '<Opinion target="rained" from="3" to="9" polarity="bad"/>'
    rest = f"<sentence><text>{PLAIN}</text>{read}</sentence><sentence><text>Oh</text></sentence>"
    return f"<sentences>{first}{rest}</sentences>"


@pytest.mark.parametrize(
    "attributes",
    [
        'target="Lima" target_from="16" target_to="19" polarity="good"',
        'term="Lima" start="16.0" end="20" sentiment="good"',
    ],
)
def test_other_attributes_of_an_opinion(load, notes, attributes):
    records = load(xml(f"<Opinion {attributes}/>"), notes=notes)
    assert (marked(records[0]), unread(notes)) == ([("Lima", "good")], [])
    assert {record.annotations[0].kind for record in records} == {"full"}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (xml('<entity from="16" to="20" type="LOC"/>'), "<entity from>"),
        (xml('<Opinion ote_start="16" ote_end="20" polarity="good"/>'), "ote_start"),
        (xml('<Opinion aspect="Lima" polarity="good"/>'), "aspect"),
        (xml("<aspects><aspect>Lima</aspect></aspects>"), "<aspect>"),
        (xml("", "Ida flew to <LOC>Lima</LOC>"), "<LOC>"),
    ],
)
def test_spans_in_xml_that_were_not_read(load, notes, content, name):
    kinds = [[a.kind for a in record.annotations] for record in load(content, notes=notes)]
    assert kinds == [[], ["spans"], []]
    assert [name in note for note in unread(notes)] == [True]


@pytest.mark.parametrize(
    "content",
    [
        [{"text": TEXT, "spans": [], "gold": [LIMA]}],
        [{"text": TEXT, "spans": [{"start": 3, "end": 99}], "kind": "odd"}],
        [{"text": TEXT, "first": [IDA], "second": [{**LIMA, "end": 99}]}],
        [{"text": TEXT, "spans": [{"start": "x"}], "answer": "accept"}],
        json.dumps([[TEXT, {"entities": [[3, 99, "LOC"]]}]]),
        [{"data": {"text": TEXT}, "annotations": [{"result": [{"value": {"start": "/p"}}]}]}],
        f"text,start,end,label\n{TEXT},3,99,LOC\n",
        f"<sentences><sentence><text>{TEXT}</text><Opinion from='x'/></sentence></sentences>",
    ],
)
def test_labels_that_are_ignored_cause_no_error_or_alarm(load, notes, content):
    (record,) = load(content, ignore_labels=True, notes=notes)
    assert (record.text, record.annotations, unread(notes)) == (TEXT, (), [])


@pytest.mark.parametrize(
    "content",
    [
        [{"text": TEXT, "spans": [LIMA], "predicted": True}],
        [{"text": TEXT, "kind": "full", "spans": [LIMA], "predicted": True}],
        [{"text": TEXT, "kind": "full", "spans": [LIMA], "evidence": [{"tokens": []}]}],
        [{"text": TEXT, "label": [[16, 20, "LOC"]], "predicted": True}],
        [{"text": TEXT, "spans": [LIMA], "answer": "accept", "predicted": True}],
        [{"text": TEXT, "ents": [LIMA], "predicted": True}],
        [{"text": TEXT, "ner": [{**LIMA, "labels": ["LOC"]}], "predicted": True}],
        as_csv([{"text": TEXT, "spans": [LIMA], "predicted": "TRUE"}]),
        as_csv([{"text": TEXT, "spans": [LIMA], "source": "model"}]),
        as_csv([{"text": TEXT, **LIMA, "source": "model"}]),
    ],
)
def test_guesses_are_labels_only_if_they_are_kept(load, notes, content):
    (record,) = load(content, notes=notes, empty_is_labelled=True)
    assert (record.annotations, "predicted" in record.metadata) == ((), False)
    assert any("--keep-predicted" in note for note in notes)
    assert marked(*load(content, keep_predicted=True)) == [("Lima", "LOC")]


def test_whole_numbers_as_pandas_writes_them(load):
    assert load({"id": 7.0, "text": PLAIN, "offset": 40.0}) == [Record(PLAIN, id=7, offset=40)]


def test_an_early_prediction_of_nothing_is_a_guess(load):
    data = {"text": PLAIN, "kind": "full", "spans": [], "labels": [], "evidence": []}
    assert load(data) == [Record(PLAIN)]


def test_a_guessed_row_leaves_its_words_unknown(load):
    rows = [{"text": TEXT, **IDA, "source": "human"}, {"text": TEXT, **LIMA, "source": "model"}]
    (record,) = load(as_csv(rows))
    assert record.annotations == (Annotation("spans", (Span(0, 7, make_label("PER")),)),)


@pytest.mark.parametrize("bad", ["16,x,LOC", "16,20,LOC,big", "16,99,LOC"])
def test_a_skipped_row_leaves_its_words_unknown(load, bad):
    content = f"text,start,end,label\n{TEXT},0,7,PER\n{TEXT},{bad}\n"
    with pytest.raises(DataError, match=":3: "):
        load(content)
    (record,) = load(content, on_bad=lambda error: None)
    assert record.annotations == (Annotation("spans", (Span(0, 7, make_label("PER")),)),)


def test_a_skipped_phrase_leaves_its_words_unknown(load):
    rows = [f"7\t1\t{at}.0\t{at}\tpositive\t{TEXT}\n" for at in (0, 9)]
    (record,) = load("".join(rows), on_bad=lambda error: None)
    assert record.annotations[0].kind == "spans"


@pytest.mark.parametrize("key", ["text", "tagged"])
def test_inline_markup_is_named_in_a_record_too(load, notes, key):
    record = {"text": TEXT, "spans": []} | {key: "Ida flew to <LOC>Lima</LOC>"}
    (found,) = load(json.dumps(record), notes=notes)
    (note,) = +notes
    assert ("'<LOC>Lima</LOC>'" if key == "text" else "'tagged'") in note
    assert not found.annotations


def test_offsets_that_count_from_1_are_refused(load):
    spans = [span | {"start": span["start"] + 1} for span in (IDA, LIMA)]
    content = f"{json.dumps({'text': TEXT, 'spans': spans})}\n" * 2
    with pytest.raises(DataError, match="count offsets from 0"):
        load(content)
