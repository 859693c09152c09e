import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked

X, Y = make_label("X"), make_label("Y")


def columns(tags, separator="\t"):
    rows = zip("abcdefg", tags.split(), strict=False)
    return "".join(f"{word}{separator}{tag}\n" for word, tag in rows)


@pytest.mark.parametrize("separator", ["\t", "  ", " NN "])
@pytest.mark.parametrize(
    "tags",
    [
        "B-X I-X B-X O B-Y",
        "I-X I-X B-X O I-Y",
        "B-X E-X S-X O S-Y",
        "B-X L-X U-X O U-Y",
        "b-X i-x b-X o b-Y",
    ],
)
def test_every_scheme_gives_the_same_spans(load, notes, tags, separator):
    (record,) = load(columns(tags, separator), notes=notes)
    assert record.text == "a b c d e"
    assert record.tokens == ((0, 1), (2, 3), (4, 5), (6, 7), (8, 9))
    assert marked(record) == [("a b", "X"), ("c", "X"), ("e", "Y")]
    assert not notes


@pytest.mark.parametrize(
    ("tags", "kind", "spans"),
    [
        ("B-X I-Y O", "full", [("a", "X"), ("b", "Y")]),
        ("B I B O", "segmentation", [("a b", "span"), ("c", "span")]),
        ("food food staff O", "type", [("a b", "food"), ("c", "staff")]),
        ("T-POS T-POS O", "type", [("a b", "POS")]),
    ],
)
def test_the_kind_belongs_to_the_file(load, tags, kind, spans):
    empty, tagged = load(columns("O O") + " \t\n" + columns(tags))
    assert empty.annotations == (Annotation(kind),)
    assert (tagged.annotations[0].kind, marked(tagged), tagged.line) == (kind, spans, 4)


def test_a_polarity_column_and_a_category_column_are_two_facets(load):
    (record,) = load("a\tO\tNIL\nb\tT-POS\tFOOD#PRICES\nc\tT-POS\tFOOD#PRICES\n")
    label = make_label({"category": "FOOD#PRICES", "polarity": "positive"})
    assert record.annotations == (Annotation("type", (Span(2, 5, label),)),)


def test_one_column_is_unlabelled(load):
    records = load("We\nate\nwell\n\nIt\nwas\nlate\n")
    assert [(r.text, r.annotations) for r in records] == [("We ate well", ()), ("It was late", ())]


def test_documents_are_numbered_within_the_file(load):
    records = load("a O\n\n-DOCSTART- -X- O\nb O\n\nc O\n-DOCSTART-\n\nd O\n", "n.conll")
    assert [r.document for r in records] == ["n.conll#1", "n.conll#2", "n.conll#2", "n.conll#3"]
    assert load("a O\n")[0].document is None


def test_hashes_are_tokens_unless_the_line_cannot_be_one(load, notes):
    records = load("Token Tag\n# id = 1\n#tag B-X\n# O\n\n# O\n{ O\n", notes=notes)
    assert [record.text for record in records] == ["#tag #", "# {"]
    assert notes == {"header lines left out": 1, "comment lines left out": 1}


def test_a_stray_inside_tag_starts_a_span_with_a_note(load, notes):
    assert marked(*load(columns("B-X O I-X"), notes=notes)) == [("a", "X"), ("c", "X")]
    assert sum(notes.values()) == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("z", "1 column"),
        ("z\tX", "does not match the file's other tags"),
        ("z\tB-X\tB-Y", "3 column"),
    ],
)
def test_a_bad_row_costs_only_its_sentence(load, row, cause):
    bad = []
    records = load(f"a\tB-X\nb\tI-X\n\nc\tO\n{row}\n\nd\tO\n", on_bad=bad.append)
    assert [record.text for record in records] == ["a b", "d"]
    assert [(error.line, cause in error.cause) for error in bad] == [(5, True)]


@pytest.mark.parametrize(
    "content",
    [
        "B-X\tAnn\nO\tran\n",
        "Ann B-X NNP\nran O VBD\n",
        "Ann NNP B-NP B-X\nran VBD B-VP O\n",
        "1\tAnn\tB-X\n2\tran\tO\n",
        "word ner pos\nAnn B-X NNP\nran O VBD\n",
        "# text = Ann ran\n"
        + "".join(
            f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{rest}\n"
            for n, word, rest in [("1-2", "Annran", "_"), (1, "Ann", "NE=B-X|A=b"), (2, "ran", "_")]
        ),
    ],
)
def test_tokens_and_tags_are_found_in_any_column(load, content):
    assert [(r.text, marked(r)) for r in load(content)] == [("Ann ran", [("Ann", "X")])]


def test_columns_with_the_same_types_must_be_chosen(load):
    content = "a B-X B-X\nb I-X O\nc O O\n"
    with pytest.raises(DataError, match="--label-column"):
        load(content)
    assert marked(*load(content, label_columns=["2"])) == [("a b", "X")]


def test_positions_after_the_type_and_numbered_tags(load):
    assert marked(*load(columns("PER-B PER-I O"))) == [("a b", "PER")]
    with pytest.raises(DataError, match="--tag-names"):
        load(columns("1 2 0"), "a.conll")
    assert marked(*load(columns("1 2 0"), tag_names=["O", "B-X", "I-X"])) == [("a b", "X")]


def test_a_token_that_was_not_judged_stays_unknown(load):
    (said,) = load(columns("i NA c"), default_label="c")[0].annotations
    assert said == Annotation("type", (Span(0, 1, make_label("i")),), ((4, 5),), complete=False)


def test_nested_tags_are_all_kept(load):
    (record,) = load(columns("B-X I-X|U-Y L-X O"))
    assert marked(record) == [("a b c", "X"), ("b", "Y")]


def test_token_labels_need_their_default_named(load):
    content = 'He\tc\ngo\ti\nto\ti\n"\tc\n\nFine\tc\n'
    for default in (None, "k"):
        with pytest.raises(DataError, match="--default-label 'c'"):
            load(content, "a.tsv", default_label=default)
    first, second = load(content, "a.tsv", default_label="c")
    assert load("Learner essays\n\n" + content, default_label="c") == [first, second]
    commas = content.replace('"', '""""').replace("\t", ",")
    assert load(commas, default_label="c") == [first, second]
    assert (first.text, marked(first)) == ('He go to "', [("go to", "i")])
    assert second.annotations == (Annotation("type"),)


def test_writing_gives_iob2_and_splits_tokens_at_spans(dump):
    record = Record("ab c d", (Annotation("full", (Span(1, 4, X), Span(5, 6, X))),), document="n")
    written, left_out = dump([record], "conll", label=["X"])
    assert written == "-DOCSTART-\tO\n\na\tO\nb\tB-X\nc\tI-X\nd\tB-X\n\n"
    assert left_out == {"sentences written without their original spacing": 1}


def test_a_task_without_types_is_written_as_bare_tags(load, dump):
    annotations = (Annotation("segmentation", (Span(0, 3),)),)
    written, _ = dump([Record("a b c", annotations)], "conll")
    assert written == "a\tB\nb\tI\nc\tO\n\n"
    assert load(written)[0].annotations == annotations


@pytest.mark.parametrize(
    ("annotations", "why"),
    [
        ((), "without labels"),
        ((Annotation("segmentation", (Span(0, 1),)),), "with partial labels"),
        ((Annotation("type", (Span(0, 3, X),)),), "with partial labels"),
        ((Annotation("spans", (Span(0, 1, X),)),), "with partial labels"),
        ((Annotation("full", complete=False),), "with partial labels"),
        ((Annotation("sentence", labels=(X,)),), "with partial labels"),
        ((Annotation("full", (Span(0, 1, X), Span(0, 1, Y))),), "with several labels on one span"),
        ((Annotation("full", (Span(0, 3, X), Span(2, 3, Y))),), "with overlapping spans"),
        (
            (Annotation("full"), Annotation("full", (Span(0, 1, X),))),
            "with conflicting or inconclusive labels",
        ),
    ],
)
def test_what_columns_cannot_hold_is_left_out_and_counted(dump, annotations, why):
    result = dump([Record("a b c", annotations)], "conll", label=["X", "Y"])
    assert result == ("", {f"sentences {why} left out": 1})


def test_text_output_keeps_a_sentence_on_one_line(dump):
    written, left_out = dump([Record("a\r\nb", (Annotation("full"),)), Record("c")], "text")
    assert written == "a b\nc\n"
    assert left_out == {
        "line breaks written as spaces": 1,
        "sentences written without their labels": 1,
    }
