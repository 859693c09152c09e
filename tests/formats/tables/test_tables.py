"""CSV, TSV and xlsx, as people save them."""

import csv
import io
import re
import zipfile

import openpyxl
import pytest

from partialab.errors import DataError
from partialab.formats.tables.output import ESCAPED_NOTE
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked

ROWS = [
    ["id", "text", "labels"],
    ["1", 'Good soup; "hot", too.', "food, service"],
    ["007", "NA", "none"],
    ["3", "null", ""],
    ["4", "The café\nis shut.", "place"],
]
TOKENS = [
    ["Sentence #", "Word", "POS", "Tag"],
    ["Sentence: 1", "New", "NNP", "B-geo"],
    ["", "York", "NNP", "I-geo"],
    ["", ",", ",", "O"],
    ["Sentence: 2", "NA", "NN", "O"],
    ["", '"', "``", "O"],
]


def table(rows, separator=",", **dialect):
    csv.writer(stream := io.StringIO(), delimiter=separator, **dialect).writerows(rows)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def repacked(book, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(stream, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return stream.getvalue()


SAVINGS = {
    "semicolons": lambda rows: table(rows, ";"),
    "tabs": lambda rows: table(rows, "\t"),
    "quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "padded": lambda rows: table(rows, quoting=csv.QUOTE_ALL).replace('","', '", "', 3),
    "hint": lambda rows: "sep=|\n" + table(rows, "|"),
    "utf-16": lambda rows: table(rows, "\t").encode("utf-16"),
    "windows": lambda rows: table(rows).encode("cp1252"),
    "title": lambda rows: table([["Customer reviews", "", ""], [], ["# by: us"], *rows]),
    "fenced": lambda rows: f"```csv\n{table(rows)}```\n",
    "blank rows": lambda rows: table([*rows[:2], [], *rows[2:], [""] * 3]),
    "upper case": lambda rows: table([[f"{name.upper()} " for name in rows[0]], *rows[1:]]),
    "reversed": lambda rows: table([[*row[::-1], ""] for row in rows]),
    "joined": lambda rows: table(rows[:4]) + table([rows[0], *rows[4:]]),
    "xlsx": lambda rows: workbook(Notes=[["Made today"]], Data=[[], *([None, *r] for r in rows)]),
}


def test_a_sentence_a_row(load):
    records = load(table(ROWS))
    assert [(r.id, r.text, r.line) for r in records] == [
        (1, ROWS[1][1], 2),
        ("007", "NA", 3),
        (3, "null", 4),
        (4, ROWS[4][1], 5),
    ]
    labels = tuple(map(make_label, ["food", "service"]))
    said = [(Annotation("sentence", labels=labels),), (Annotation("sentence"),), ()]
    assert [record.annotations for record in records[:3]] == said


def test_a_token_a_row(load):
    records = load(table(TOKENS))
    assert [(r.text, marked(r)) for r in records] == [
        ("New York ,", [("New York", "geo")]),
        ('NA "', []),
    ]


@pytest.mark.parametrize("rows", [ROWS, TOKENS], ids=["sentences", "tokens"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_was_saved(load, rows, saving):
    assert load(SAVINGS[saving](rows)) == load(table(rows))


@pytest.mark.parametrize(
    "content",
    [
        "Ann,B-PER\nran,O\n,\ntext,O\n",
        '"Ann"\t"B-PER"\n"ran"\t"O"\n\n"text"\t"O"\n',
        "sentence_id;words;labels\n0;Ann;B-PER\n0;ran;O\n1;text;O\n",
        'sentence,word_labels\nAnn ran,"B-PER,O"\ntext,O\nAnn ran,B-PER O\n',
        "text,ner\nAnn,B-PER\nran,O\n\ntext,O\n",
        "tokens,ner_tags\n\"['Ann', 'ran']\",\"['B-PER', 'O']\"\n['text'],['O']\n",
    ],
)
def test_other_layouts_of_tokens(load, content):
    assert [(r.text, marked(r)) for r in load(content)[:2]] == [
        ("Ann ran", [("Ann", "PER")]),
        ("text", []),
    ]


def test_a_missing_tag_is_unknown(load):
    (record,) = load("word,tag\nAnn,B-PER\nmet,O\nBo,\n")
    ann = Span(0, 3, make_label("PER"))
    assert record.annotations == (Annotation("spans", (ann,), ((4, 7),)),)


@pytest.mark.parametrize(
    "content",
    [
        "text,term,from,to,polarity\nTea and jam,Tea,0.0,3E+0,good\nTea and jam,jam,8,11,bad\n",
        "text,entities\nTea and jam,\"[(0, 3, 'good'), (8, 11, 'bad')]\"\n",
    ],
)
def test_spans_in_rows_or_cells(load, content):
    assert [marked(record) for record in load(content)] == [[("Tea", "good"), ("jam", "bad")]]


def test_a_class_of_the_whole_row_is_a_label_only_when_named(load, notes):
    content = "review,sentiment\nGood soup,positive\n"
    assert load(content, notes=notes) == [Record("Good soup", meta={"sentiment": "positive"})]
    assert "--label-column" in next(iter(notes))
    assert load(content, label_columns=["Sentiment"])[0].annotations[0].kind == "sentence"


def test_numbered_classes_are_labels_only_once_their_default_is_named(load):
    content = "text,label\nGood soup,1\nWe left,0\n"
    assert [record.annotations for record in load(content)] == [(), ()]
    assert [len(r.annotations[0].labels) for r in load(content, default_label="0")] == [1, 0]


@pytest.mark.parametrize("top", ["Reviews\n\nText\n", "words,review\n2,"])
def test_words_that_could_be_other_headings(load, top):
    assert [record.text for record in load(top + "Good soup\n", "a.csv")] == ["Good soup"]


def test_columns_can_be_named_or_numbered(load):
    named = load("Nr;Kommentar\n5;Gute Suppe\n", text_column="kommentar", id_column="Nr")
    assert named == load("5;Gute Suppe\n", "a.csv", text_column="2", id_column="1")
    assert named == [Record("Gute Suppe", id=5)]


@pytest.mark.parametrize(
    "content", ['text\n"Hot" soup, too\nOk\n', 'n\ttext\n\t"Hot" soup, too\n\tOk\n']
)
def test_text_that_was_written_without_quoting(load, content):
    assert [record.text for record in load(content, "a.csv")] == ['"Hot" soup, too', "Ok"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Nr;Kommentar\n5;Gute Suppe\n", "--text-column"),
        ("review,comment\nGood soup,None at all\n", "several columns"),
        ('id,text\n1,Fine\n2,"Hot soup\n3,Ok\n', ":3: a quote"),
        ('id,text\n1,"A\nB"\n2,Hot, hot soup\n', ":4: the row has more cells"),
        ("id,text\n1,a\0b" + "\n2,ok" * 20, ":2: the line contains a NUL"),
        ("id,text\n1,ok\n" + "," * 2000, ":3: .* 1,000 cells"),
        ("tokens,tags\n['a' b],['O' 'O']\n['a'],['O']\n", ":2: a cell with a list"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(load, content, cause):
    with pytest.raises(DataError, match=cause):
        load(content, "a.csv")


def test_sheets_and_their_cells(load):
    book = workbook(A=[["id", "text"], [1.0, 12], [2, "#N/A"]], B=[["text"], ["Tea"]])
    with pytest.raises(DataError, match="--sheet"):
        load(book)
    assert load(book, sheet="a") == [Record("12", id=1), Record("#N/A", id=2)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml, "never expanded"),
        (lambda xml: xml.replace(b'r="A2"', b'r="XFD2"'), "limit"),
        (lambda xml: xml[:300], "damaged"),
    ],
)
def test_hostile_workbooks_are_refused(load, change, cause):
    with pytest.raises(DataError, match=cause):
        load(repacked(workbook(A=[["text"], ["Tea"]]), change))


def test_no_exported_cell_is_a_formula_and_all_come_back(load, dump):
    texts = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "'=a", "'a", "a;=b", "NA", "a\r\n=b"]
    records = [Record(text, id=text, document=text, meta=-1) for text in texts]
    records += [Record("a", id=-5), Record("a", id="5", extra={"=own": 1}), Record("a", id="")]
    written, left_out = dump(records, "csv")
    cells = [cell for row in csv.reader(io.StringIO(written, newline="")) for cell in row]
    assert not [cell for cell in cells if re.match(r"(?!-\d+$)\s*[=+\-@]", cell)]
    assert (load(written), left_out) == (records, {ESCAPED_NOTE: 7})
