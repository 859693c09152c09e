"""The term list: which words it marks, and which files it reads."""

import openpyxl
import pytest

from partialab.errors import DataError, UsageError
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Sentence
from partialab.machines.protocol import MACHINES, Job, Task

DRUGS = {"label": ["Chemical", "Disease"]}
REVIEWS = {"polarity": ["positive", "negative", "other"], "category": ["food", "service", "other"]}
TYPED = [("body", "Disease"), ("1,2-dichloroethane", "Chemical"), ("aspirin", "Chemical")]


@pytest.fixture
def machine(tmp_path):
    def make(content, name="terms.txt", facets=DRUGS, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        task = Task(schema=Schema.of(facets), folder=tmp_path)
        return MACHINES["terms"]({"file": name, **options}, task)

    return make


def marked(machine, text):
    ((answer,),) = machine.label([Job(Sentence.of(text), machine.runs)], None)
    assert (answer.outcome, answer.annotation.kind) == ("label", "spans")
    return [(text[s.start : s.end], label_name(s.label)) for s in answer.annotation.spans]


def listed(machine):
    return [(term, label_name(label)) for term, label in machine.terms]


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        ("pain", "Spain's painful Pain, pain.", ["Pain", "pain"]),
        ("heart\nheart attack\nattack rate x", "heart attack rate x", ["heart", "attack rate x"]),
        ("new york\nnew york city", "New York cityscape", ["New York"]),
        ("heart  attack", "a heart\u00a0\nattack", ["heart\u00a0\nattack"]),
        ("5-fluorouracil\nil - 2", "5 - Fluorouracil, IL-2", ["5 - Fluorouracil", "IL-2"]),
        ("notable\nice cream", "no table, icecream", []),
        ("ALL\nASPIRIN", "all with ALL take aspirin", ["ALL", "aspirin"]),
        ("strasse\nistanbul\ntea", "İİ 🍵 Straße İstanbul tea", ["Straße", "İstanbul", "tea"]),
        ("café\nCrohn's", "cafe\u0301 cafe Crohn’s", ["cafe\u0301", "Crohn’s"]),
        ("北京 大学", "我在北京大学。", ["北京大学"]),
        ("\u200b", "nothing", []),
    ],
)
def test_terms_match_on_token_edges(machine, terms, text, expected):
    assert marked(machine(terms), text) == [(words, "span") for words in expected]


def test_a_term_with_two_types_gives_alternatives(machine):
    terms = machine("lead\nlead\tChemical\nLead\tdisease\nlead\tChemical\ntin\tChemical|Disease\n")
    assert marked(terms, "lead tin") == [
        (term, name) for term in ("lead", "tin") for name in ("Chemical", "Disease")
    ]


@pytest.mark.parametrize("facets", [DRUGS, {}])
@pytest.mark.parametrize("name", ["terms.txt", "terms.csv"])
@pytest.mark.parametrize(
    "terms", [["1,2-dichloroethane", "2,4-D"], ["aspirin", "Smith, John", '5" nail', "text"]]
)
def test_a_plain_list_keeps_its_commas(machine, terms, name, facets):
    assert listed(machine("\n".join(terms), name, facets)) == [(term, "span") for term in terms]


def test_a_plain_list_may_have_a_term_that_ends_in_a_type(machine):
    terms = machine('Burns, Chemical\n"Pain, Chronic"\naspirin\n').terms
    assert terms == [("Burns, Chemical", ()), ("Pain, Chronic", ()), ("aspirin", ())]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'body,Disease\n"1,2-dichloroethane",Chemical\naspirin,chemical'),
        ("a.txt", 'body, Disease\n"1,2-dichloroethane", Chemical\naspirin, Chemical'),
        ("a.txt", "Disease\tbody\r\nChemical\t1,2-dichloroethane\r\nChemical\taspirin\r\n"),
        (
            "a.txt",
            '```csv\n# From us, today\n#\nbody,Disease\n"1,2-dichloroethane",Chemical\n'
            "aspirin,Chemical\n```",
        ),
        (
            "a.tsv",
            "#\tterm\ttype\n1\tbody\tDisease\n2\t1,2-dichloroethane\tChemical\n"
            "3\taspirin\tChemical",
        ),
        ("a.csv", "sep=;\nbody;Disease;\n1,2-dichloroethane;Chemical;\n;;\naspirin;Chemical;"),
        (
            "a.csv",
            "Our list;;\n\nID;Drug name;Sort\n1;body;Disease\n2;1,2-dichloroethane;Chemical\n"
            "3;aspirin;Chemical\n".encode("utf-16"),
        ),
    ],
)
def test_tables_are_read_as_people_save_them(machine, name, content):
    assert listed(machine(content, name)) == TYPED


def test_a_workbook_is_read(machine, tmp_path):
    book = openpyxl.Workbook()
    for row in [("Term", "Type"), *TYPED]:
        book.active.append(row)
    book.save(tmp_path / "terms.xlsx")
    assert listed(machine(None, "terms.xlsx")) == TYPED

    sheet = book.create_sheet("2025")
    for row in [("Text", "Type"), ("tin", "Chemical")]:
        sheet.append(row)
    book.save(tmp_path / "terms.xlsx")
    with pytest.raises(DataError, match="choose one with --option sheet=NAME"):
        machine(None, "terms.xlsx")
    assert listed(machine(None, "terms.xlsx", sheet=2025)) == [("tin", "Chemical")]


def test_the_encoding_can_be_named(machine):
    assert listed(machine("чай".encode("cp866"), encoding="cp866")) == [("чай", "span")]


@pytest.mark.parametrize("top", ["term", "Our list\n\nterm", "# Exported today\nterm"])
def test_the_header_of_one_column_is_no_term(machine, top):
    assert machine(f"{top}\n#metoo\ntext\n", "a.csv").terms == [("#metoo", ()), ("text", ())]


def test_unknown_types_may_come_before_the_terms(machine):
    terms = machine("drink,tea\ndrink,cola\nfood,soup\n", "a.csv", {})
    assert listed(terms) == [("tea", "drink"), ("cola", "drink"), ("soup", "food")]


def test_the_summary_shows_a_title_that_was_taken_for_a_term(machine):
    summary = machine("Our list\ntin\tChemical\nlead\tChemical|Disease\n").summary
    assert summary.startswith("Read 3 terms")
    assert summary.endswith("no type: 1, such as 'Our list'.")


@pytest.mark.parametrize("facets", [REVIEWS, {}])
def test_each_facet_may_have_a_column(machine, facets):
    terms = machine("term,polarity,category\nsoup,other,food\nwaiter,,service\n", "a.csv", facets)
    assert terms.terms == [
        ("soup", (("category", "food"), ("polarity", "other"))),
        ("waiter", (("category", "service"),)),
    ]


def test_a_project_without_types_takes_those_of_the_file(machine):
    terms = machine("tea,Drink\ncola,drink\n", "a.csv", {}).terms
    assert terms == [("tea", (("label", "Drink"),)), ("cola", (("label", "Drink"),))]


@pytest.mark.parametrize(
    ("content", "facets", "message"),
    [
        ("term,type\n\ntin,Chemical\np53,Gene\n", DRUGS, "a.csv:4: .* no type 'Gene'.*'Chemical'"),
        ("term,type\n1,2-dichloroethane,Chemical\n", DRUGS, "a.csv:2: .* in quotes"),
        ('tin,Chemical\n"lead,Chemical\nzinc,Chemical\n', DRUGS, "a.csv:2: a quote"),
        ("soup,other\n", REVIEWS, "a.csv:1: 'other' is a type of several facets"),
        ("soup,good,food\n", {}, "a.csv:1: .* names their facets"),
        ("term,type\n", DRUGS, "has no terms"),
        ("", DRUGS, "has no terms"),
        (None, DRUGS, "no such file"),
    ],
)
def test_a_bad_file_is_an_error_with_its_line(machine, content, facets, message):
    with pytest.raises(DataError, match=message):
        machine(content, "a.csv", facets)


def test_the_version_follows_the_terms_and_not_their_layout(machine):
    version = machine("tin\tChemical").version
    assert machine("term,type\r\ntin,Chemical\r\n", "a.csv").version == version
    assert machine("tin\tDisease").version != version


def test_an_unknown_option_is_named():
    with pytest.raises(UsageError, match="Unknown machine option 'case'"):
        MACHINES["terms"]({"file": "a", "case": 1}, Task(schema=Schema()))
