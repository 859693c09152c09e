import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation
from tests.formats.seeing import marked

ENTITY = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value"
POS = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue"
OPINION = "#T_SP=webanno.custom.Opinion|category|polarity"
RELATION = "#T_RL=webanno.custom.Link|kind|BT_webanno.custom.Opinion"


def tsv(layers, *sentences):
    """A file from its layers and sentences. In the rows, a space stands for a tab."""
    lines = ["#FORMAT=WebAnno TSV 3.3", *layers, "", ""]
    for sentence in sentences:
        lines += [line if line[0] == "#" else line.replace(" ", "\t") + "\t" for line in sentence]
        lines.append("")
    return "\n".join(lines)


def test_ids_stacking_and_spans_without_a_type(load, notes):
    first = [
        *("#Sentence.id=s1", "#Text=Turku Zoo, Ida", "#Text=Eva left"),
        "1-1 0-5 Turku N *[1]|Q1[2] ORG[1]|LOC[2]",
        "1-2 6-9 Zoo N *[1] ORG[1]",
        "1-3 9-10 , P _ _",
        "1-4 11-14 Ida N * PER",
        "1-5 15-18 Eva N * PER",
        "1-6 19-23 left V * *",
    ]
    content = tsv([POS, ENTITY], first, ["#Text=Yes", "2-1 25-28 Yes I _ _"])
    one, two = load(content, "a.tsv", notes=notes)
    assert (one.text, one.line, len(one.tokens)) == ("Turku Zoo, Ida\nEva left", 9, 6)
    assert marked(one) == [
        *(("Turku Zoo", "ORG"), ("Turku", "LOC"), ("Ida", "PER"), ("Eva", "PER"), ("left", "span"))
    ]
    assert two.annotations == (Annotation("full"),)
    assert sorted(note.split("'")[1] for note in notes) == [
        "NamedEntity.identifier",
        "POS.PosValue",
    ]


def test_escapes_and_parts_of_tokens_after_an_emoji(load):
    rows = [
        r"#Text=😀 a_b 😀Turkus \\ x",
        "1-1 100-102 😀 _ _",
        r"1-2 103-106 a\_b * A\_\|\[1\]",
        "1-3 107-115 😀Turkus _ _",
        "1-3.1 109-114 Turku * LOC",
        "1-3.2 114-115 s *[3] X[3]",
        r"1-4 116-117 \\ *[3] X[3]",
        "1-5 118-119 x _ _",
    ]
    (record,) = load(tsv([ENTITY], rows))
    assert record.text == "😀 a_b 😀Turkus \\ x"
    assert marked(record) == [("a_b", "A_|[1]"), ("Turku", "LOC"), ("s \\", "X")]


def test_several_features_are_chosen_and_become_facets(load, notes):
    rows = ["#Text=Ida tea", "1-1 0-3 Ida * PER _ _ _ _", "1-2 4-7 tea _ _ drink bad likes 1-1"]
    content = tsv([ENTITY, OPINION, RELATION], rows)
    with pytest.raises(DataError, match=r"'NamedEntity.value', 'Opinion.category'.*--label-column"):
        load(content)
    assert marked(*load(content, label_columns=["5"])) == [("Ida", "PER")]
    (record,) = load(content, label_columns=["Opinion.category", "Opinion.polarity"], notes=notes)
    (span,) = record.annotations[0].spans
    assert dict(span.label) == {"category": "drink", "polarity": "bad"}
    assert "files whose WebAnno feature 'Link.kind' is not read" in notes


def test_spaces_around_a_value_do_not_hide_its_id(load):
    content = tsv(
        [ENTITY], ["#Text=a b c", "1-1 0-1 a * X[1]", "1-2 2-3 b * X[1]", "1-3 4-5 c _ _"]
    )
    padded = content.replace("[1]", "[1] ").replace("\t_", "\t _")
    assert marked(*load(padded.replace("\t*", "\t*[1]"))) == [("a b", "X")]


def test_a_layer_without_features_has_spans_without_types(load):
    rows = ["#Text=So it goes", "1-1 0-2 So _", "1-2 3-5 it *[1]", "1-3 6-10 goes *[1]"]
    (record,) = load(tsv(["#T_SP=webanno.custom.Quote|"], rows))
    assert (record.annotations[0].kind, marked(record)) == ("segmentation", [("it goes", "span")])


@pytest.mark.parametrize(("layers", "cells"), [([], ""), ([ENTITY], " _ _"), ([POS], " N")])
def test_a_document_without_spans_may_not_have_been_annotated(load, layers, cells):
    content = tsv(layers, ["#Text=Rain", f"1-1 0-4 Rain{cells}"])
    assert load(content)[0].annotations == ()
    assert load(content, empty_is_labelled=True)[0].annotations == (Annotation("full"),)


@pytest.mark.parametrize("row", ["1-1 0-4 Snow * X", "1-1 0-4 Rain", "1-1 Rain * X", "1-1.1 0-1 R"])
def test_a_damaged_sentence_is_named(load, row):
    bad, good = [], ["#Text=Ida", "2-1 5-8 Ida * PER"]
    assert len(load(tsv([ENTITY], ["#Text=Rain", row], good), on_bad=bad.append)) == 1
    assert [error.line for error in bad] == [6]
