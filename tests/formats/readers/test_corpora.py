"""Tokens and tags as public corpora write them."""

import pytest

from partialab.errors import DataError
from tests.formats.records.test_unread import TAGS, TEXT, as_csv
from tests.formats.seeing import marked

WORDS, SPANS = TEXT.split(), [("Ida Roe", "PER"), ("Lima", "LOC")]


def lines(tags=TAGS):
    return "".join(f"{word} {tag}\n" for word, tag in zip(WORDS, tags, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        f"# 1\n{lines()}",
        f"#id 1\n{lines()}",
        lines(["B_PER", "I", "O", "O", "B_LOC", "O"]),
        lines(["B-PER Ida", "I-PER Roe", "O", "O", "B-LOC Lima", "O"]) + "\n" + "so O\n" * 9,
    ],
    ids=["numbered comment", "named comment", "only B has a type", "a link after the tag"],
)
def test_columns(load, content):
    assert marked(load(content)[0]) == SPANS


@pytest.mark.parametrize("content", [lines(["_ _"] * 6), {"tokens": WORDS, "tags": ["_"] * 6}])
def test_a_test_set_with_hidden_tags_is_unlabelled(load, content):
    (record,) = load(content, "test.conll")
    assert (record.text, record.annotations) == (TEXT, ())


@pytest.mark.parametrize("saved", [list, as_csv])
@pytest.mark.parametrize(
    ("record", "options"),
    [
        ({"tokens": TEXT, "ner_tags": " ".join(TAGS)}, {}),
        ({"text": TEXT, "labels": [tag[2:] or tag for tag in TAGS]}, {}),
        ({"text": TEXT, "slots": " ".join(TAGS)}, {"label_columns": "slots"}),
        ({"text": TEXT, "labels": [1, 2, 0, 0, 3, 0]}, {"tag_names": ["O", *TAGS[:2], "B-LOC"]}),
    ],
)
def test_a_text_with_a_tag_for_each_word(load, record, options, saved):
    assert marked(*load(saved([record]), **options)) == SPANS


def test_numbers_for_each_word_need_names(load):
    with pytest.raises(DataError, match="--tag-names"):
        load({"text": TEXT, "labels": [1, 2, 0, 0, 3, 0]})


def test_listed_spans_outrank_numbers_for_each_word(load):
    spans = [[0, 7, "PER"], [16, 20, "LOC"]]
    assert marked(*load({"text": TEXT, "entities": spans, "labels": [1, 2, 0, 0, 3, 0]})) == SPANS


def test_a_list_for_each_sentence_counts_through_the_document(load):
    sentences = [["Oh", "!"], WORDS[:3], WORDS[3:]]
    (record,) = load({"sentences": sentences, "ner": [[], [[2, 3, "PER"]], [[6, 6, "LOC"]]]})
    assert (record.text, marked(record)) == (f"Oh ! {TEXT}", SPANS)


def test_columns_that_only_spans_have_are_named(load, notes):
    load("Ida\tB\tIda\t--NME--\nflew\nhome\n", "a.tsv", notes=notes)
    assert ["inline markup" in note for note in +notes] == [True]


def test_spacys_pairs_that_count_words_are_refused(load):
    with pytest.raises(DataError, match="count words"):
        load([[TEXT, {"entities": [[0, 2, "PER"], [5, 6, "DATE"]]}]] * 2, on_bad=print)
