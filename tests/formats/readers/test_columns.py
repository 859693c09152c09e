"""The shapes that files of tagged tokens take in real corpora."""

import pytest

from partialab.errors import DataError
from partialab.formats.notes import TextNote
from partialab.labels.annotation import Annotation
from tests.formats.seeing import marked

WORDS = ["Ida", "Berg", "left", "Turku", "today"]
TAGS = ["B-PER", "I-PER", "O", "B-LOC", "O"]
TEXT, SPANS = " ".join(WORDS), [("Ida Berg", "PER"), ("Turku", "LOC")]
NAMES = ["input", "a.tsv", "a.conll", "a.txt"]


def lines(tags=TAGS, form="{word}\t{tag}", words=WORDS):
    pairs = enumerate(zip(words, tags.split() if isinstance(tags, str) else tags, strict=True), 1)
    return "".join(form.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in pairs) + "\n"


def universal(*rows):
    return "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for n, word, misc in rows) + "\n"


def with_misc(misc, tags=TAGS):
    return universal(*zip("12345", WORDS, map(misc.format, tags), strict=True))


def seen(records):
    return [(record.text, marked(record)) for record in records]


@pytest.mark.parametrize(
    "tags",
    [
        "PER_B PER_I O LOC_B O",
        "PER-B PER-E O LOC-S O",
        "PER_B PER_L O LOC_U O",
        "PER_b PER_i O LOC_b O",
        "B_PER I_PER O B_LOC O",
    ],
)
def test_the_position_may_come_first_or_last(load, tags):
    assert seen(load(lines(tags))) == [(TEXT, SPANS)]
    assert seen(load({"tokens": WORDS, "tags": tags.split()})) == [(TEXT, SPANS)]


@pytest.mark.parametrize(
    "tags",
    [
        "B.PER I.PER O B.LOC O",
        "PER:B PER:I O LOC:B O",
        "BPER IPER O BLOC O",
        "Begin-PER Inside-PER O Begin-LOC O",
        "NE=B-PER NE=I-PER O NE=B-LOC O",
        "PER[1] PER[1] O LOC[2] O",
        "[PER PER] O [LOC] O",
        "(PER* *) * (LOC) *",
    ],
)
@pytest.mark.parametrize("default", [None, "*", "O"])
def test_tags_in_an_unknown_scheme_never_become_types(load, tags, default):
    for content in (lines(tags) * 2, {"tokens": WORDS, "tags": tags.split()}):
        with pytest.raises(DataError, match="brackets or another unknown scheme"):
            load(content, default_label=default, on_bad=print)


@pytest.mark.parametrize("name", NAMES)
def test_brackets_are_named_in_any_column(load, name):
    rows = lines("(PER* *) * (LOC) *", "doc  0  {n}  {word}  NN  -  {tag}  -")
    with pytest.raises(DataError, match="bracket"):
        load(f"#begin document (doc); part 000\n{rows}#end document\n", name)


@pytest.mark.parametrize("name", [*NAMES, "a.iob"])
@pytest.mark.parametrize("form", ["{}|NN|{}", "{}|{}", "{}/{}", "{}/NN/{}", "{}:{}"])
def test_a_sentence_a_line_with_inline_tags(load, form, name):
    odd = ["text", "1/2", "12:30", "|", "#x"]
    rows = (map(form.format, WORDS, TAGS), map(form.format, odd, "OOOOO"))
    records = load("".join(" ".join(row) + "\n" for row in rows), name)
    assert seen(records) == [(TEXT, SPANS), (" ".join(odd), [])]
    assert [record.line for record in records] == [1, 2]


def test_inline_types_and_a_word_without_its_tag(load):
    line, bad = "Ida/PERSON Berg/PERSON left/O Turku/CITY today/O\n", []
    records = load(line * 4 + "It/O rains\n", on_bad=bad.append)
    assert seen(records) == [(TEXT, [("Ida Berg", "PERSON"), ("Turku", "CITY")])] * 4
    assert [error.line for error in bad] == [5]


@pytest.mark.parametrize("columns", [[], ["10"]])
@pytest.mark.parametrize(
    "misc",
    [
        "{}",
        "Tag={}",
        "NER={}",
        "ner={}|A=b",
        "Gloss=I|name={}",
        "Chunk=B-NP|NE={}",
        "A=b|{}",
        "x={}",
    ],
)
def test_conllu_tags_under_any_key(load, misc, columns):
    assert seen(load(with_misc(misc), label_columns=columns)) == [(TEXT, SPANS)]


def test_conllu_tags_may_have_a_column_of_their_own(load):
    assert seen(load("# global.columns = ID FORM\n" + with_misc("_\t{}"))) == [(TEXT, SPANS)]


def test_conllu_without_tags_is_not_labelled(load, notes):
    bare = with_misc("_")
    for content in (bare, with_misc("Entity={}", ["(e1-person", "e1)", "(e2)", "(e3)", "(e4)"])):
        for columns in ([], ["10"]):
            assert load(content, label_columns=columns, notes=notes)[0].annotations == ()
    assert sum(notes.values()) == 4
    assert [len(r.annotations) for r in load(with_misc("NER={}") + bare)] == [1, 0]


@pytest.mark.parametrize("comment", ["", "# text = Ida's flat, al Puerto del Sol.\n"])
def test_conllu_gives_the_text_as_it_was_written(load, comment):
    content = comment + universal(
        *(("1-2", "Ida's", "_"), (1, "Ida", "NE=B-PER"), (2, "'s", "_")),
        *((3, "flat", "SpaceAfter=No"), (3.1, "is", "_"), (4, ",", "_")),
        *(("5-6", "al", "_"), (5, "a", "_"), (6, "el", "_"), (7, "Puerto", "NE=B-LOC")),
        *(("8-9", "del", "_"), (8, "de", "NE=I-LOC"), (9, "el", "NE=I-LOC")),
        *((10, "Sol", "NE=I-LOC|SpaceAfter=No"), (11, ".", "_")),
    )
    spans = [("Ida", "PER"), ("Puerto del Sol", "LOC")]
    assert seen(load(content)) == [("Ida's flat, al Puerto del Sol.", spans)]


def test_conllu_comments(load):
    one = with_misc("NER={}")
    content = f"# newdoc id = a\n#sent_id=1\n#\n# text = Other words\n{one}# newpar\n{one}"
    records = load(f"{content}# newdoc\n# predicted = true\n{one}", "u.conllu")
    assert seen(records) == [(TEXT, SPANS), (TEXT, SPANS), (TEXT, [])]
    assert [record.document for record in records] == ["u.conllu#1"] * 2 + ["u.conllu#2"]
    assert records[2].annotations == ()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", ["{word}\t{tag}", "{word} {tag}", "{n}\t{word}\t{tag}"])
@pytest.mark.parametrize(
    "comment",
    [
        *("#", "##", "#comment", "#two words", "#id=3", "#\tsource\t[2001]", "#\tsource"),
        *("## s1\tIda left", "# text = plan B", "# a sample text", "## token\ttag", "### 2 ###"),
    ],
)
def test_comments_of_any_shape(load, comment, form, name):
    tweet = lines("B-TAG O O O O", form, ["#win", "#", "#1", "is", "ours"])
    expected = [(TEXT, SPANS), ("#win # #1 is ours", [("#win", "TAG")])]
    assert seen(load(f"{comment}\n{lines(form=form)}{comment}\n{tweet}", name)) == expected


@pytest.mark.parametrize("blank", ["", " ", "\xa0", "\u3000"])
@pytest.mark.parametrize("form", ["{word}\t{tag}", "{word} {tag}", "{n}\t{word}\t{tag}"])
def test_blank_tokens_are_left_out(load, notes, blank, form):
    words = [blank, "Ida", blank, "Berg", "left", "Turku", "today"]
    content = lines("O B-PER I-PER I-PER O B-LOC O", form, words) + lines(form=form) * 2
    assert seen(load(content, notes=notes)) == [(TEXT, SPANS)] * 3
    assert notes == {"blank tokens left out": 2}


def test_a_hashtag_with_a_wrong_tag_is_no_comment(load):
    with pytest.raises(DataError, match=":7: 'PER' does not match"):
        load(lines() + "#ida\tPER\nleft\tO\n")


def test_a_column_of_tokens_that_is_empty_is_named(load):
    with pytest.raises(DataError, match=":2: every token"):
        load("word,tag\n" + lines(form=",{tag}"))


def test_a_blank_token_among_bare_types(load):
    content = lines("c c i c c", words=["Ida", "", "go", "home", "now"])
    assert seen(load(content, default_label="c")) == [("Ida go home now", [("go", "i")])]


@pytest.mark.parametrize(
    ("text", "tags", "span"),
    [
        ("새봄 학교에 가요", "B-X I-X I-X I-X I-X O O O O", "새봄 학교"),
        ("我住在南京。", "O O O B-X I-X O", "南京"),
        ("to St Ives", "O O O B-X I-X I-X I-X I-X I-X I-X", "St Ives"),
    ],
)
def test_characters_give_back_their_text(load, text, tags, span):
    for content in (lines(tags, words=text), {"tokens": [*text], "ner_tags": tags.split()}):
        assert seen(load(content)) == [(text, [(span, "X")])]


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("more", ["Q42", "- ann2", "0.93"])
@pytest.mark.parametrize("form", ["{word} {tag}", "{n} {word} {tag}"])
def test_only_some_rows_have_further_columns(load, form, more, separator):
    tags = [tag if tag == "O" else f"{tag} {more}" for tag in TAGS]
    assert seen(load(lines(tags, form).replace(" ", separator))) == [(TEXT, SPANS)]


@pytest.mark.parametrize("with_more", [TAGS[:2], ["O"]])
def test_only_some_rows_have_a_column_before_the_tag(load, with_more):
    assert seen(load(lines([f"NN\t{t}" if t in with_more else t for t in TAGS]))) == [(TEXT, SPANS)]


@pytest.mark.parametrize("row", ["New York B-LOC", "Trial B-Phase 2", "Zoo B-ORG B-LOC"])
def test_a_further_column_that_could_be_part_of_the_label_is_not_dropped(load, row):
    with pytest.raises(DataError, match=r":7: .*3 column"):
        load(lines(form="{word} {tag}") + row)


@pytest.mark.parametrize("form", ["{word} {tag}", "{word} -X- _ {tag}", "{word} {tag} NN"])
def test_types_with_spaces(load, form):
    tags = ["B-Full name", "I-Full name", "O", "B-Place of birth", "O"]
    spans = [("Ida Berg", "Full name"), ("Turku", "Place of birth")]
    assert seen(load(lines(tags, form))) == [(TEXT, spans)]


@pytest.mark.parametrize("mask", ["-", "-1", "-100", ""])
def test_a_masked_tag_is_unknown(load, mask):
    tags = ["B-PER", "L-PER", "O", mask, "O"]
    rows = lines(tags)
    table = "word,tag\n" + rows.replace("\t", ",")
    for content in (rows, table, {"tokens": WORDS, "ner_tags": tags}):
        (said,) = load(content)[0].annotations
        assert (said.kind, len(said.spans), said.outside) == ("spans", 1, ((9, 13), (20, 25)))


@pytest.mark.parametrize("options", [{}, {"tag_names": ["O", "B-X"]}, {"default_label": "0"}])
def test_a_test_set_with_hidden_tags_is_not_labelled(load, options):
    assert load({"tokens": WORDS, "ner_tags": [-1] * 5}, **options)[0].annotations == ()


def test_spans_as_words_beside_the_tags_do_not_hide_them(load):
    data = {"tokens": WORDS, "ner_tags": TAGS, "spans": ["PER: Ida Berg", "LOC: Turku"]}
    assert seen(load(data)) == [(TEXT, SPANS)]


@pytest.mark.parametrize("unread", [" ".join(TAGS), [[tag] for tag in TAGS], [[0, 1], [3]]])
def test_labels_in_another_form_are_named(load, notes, unread):
    (record,) = load({"tokens": WORDS, "ner_tags": unread}, notes=notes)
    assert record.annotations == ()
    assert any("'ner_tags'" in note for note in notes)


def test_a_last_column_without_spans_does_not_hide_the_one_before(load):
    with pytest.raises(DataError, match="'2', '3' all contain tags"):
        load(lines(form="{word} {tag} O"))
    chunks = lines("B-NP I-NP B-VP B-NP O", "{word} NN {tag} O")
    assert load(chunks)[0].annotations == (Annotation("full"),)


MARKUP = [
    "<PER>Ida Berg</PER> left.",
    "So <person>Ida</person> left.",
    'So <ENAMEX TYPE="PERSON">Ida</ENAMEX> left.',
    "So <START:person> Ida <END> left.",
    "So <Ida Berg:PS> left.",
    "So [Ida](person) left.",
    'So [Ida]{"entity": "person"} left.',
    "[PER Ida Berg] left.",
    "So [Ida Berg]PER left.",
    "Wake me [time : at nine] please.",
    "So Ida/PER left Turku/LOC today.",
    "So Ida:B-PER left.",
    "Ida_B-PER left_O ._O",
    "The/DT tea/NN was/VBD cold/JJ",
    "Cold tea .####[([1], [0], 'NEG')]",
    "The $T$ was cold .",
    "Cold tea####Cold=O tea=T-NEG",
    "So {{person: Ida}} left.",
    "So Ida<B-PER> left.",
    "So @@Ida## left.",
    "So [ Ida | person ] left.",
    'So <span class="PER">Ida</span> left.',
    "So\\O Ida\\B left\\O",
    "4711|t|Ida left.",
    "('So Ida left.', {'entities': [(3, 6, 'NAME')]}),",
    "Cold tea . 1,2 DRINKS#QUALITY 0 0,1",
]


@pytest.mark.parametrize("line", MARKUP)
def test_inline_markup_is_named(load, notes, line):
    with pytest.raises(DataError, match=r"inline markup.*--format text"):
        load(f"{line}\n{line}\n", "a.txt")
    assert load(line, format="text", notes=notes)[0].text == line
    assert not notes
    for format in ("document", None):
        load(f"It rains.\nIt is late.\n{line}\n", format=format, notes=notes)
    assert [(type(n), c) for n, c in notes.items() if "inline markup" in n] == [(TextNote, 2)]


@pytest.mark.parametrize(
    "line",
    [
        "See https://example.org/ORG/a:B-c or [the docs](https://example.org/a).",
        'A <b>very</b> <a href="x">good</a> <span class="y">soup</span><br/> <EM>indeed</EM>.',
        "TCP/IP and/or I/O at 12:30, w/O HIV/AIDS data.",
        "[Laughter] He said [sic] so [1] [UPDATE: no] [AP Photo] for $5 or $6.",
        "If a < b and c > d, write to <ida@example.org>.",
        "#### A heading",
        "The <italic>lac</italic> operon needs CO<inf>2</inf>.",
        "USA/UK NATO/EU AND/OR are in the [Chorus](x2)",
    ],
)
def test_prose_is_not_taken_for_markup(load, notes, line):
    assert [record.text for record in load(f"{line}\n{line}\n", notes=notes)] == [line] * 2
    assert not notes


def test_sentence_numbers_are_not_taken_for_tokens(load):
    with pytest.raises(DataError, match="'sentence_id' holds numbers"):
        load("sentence_id,tag\n1,O\n1,B-PER\n2,B-LOC\n2,O\n", "a.csv")
