import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label

REVIEWS = """<?xml version="1.0" encoding="UTF-8"?>
<Reviews><Review rid="r1"><sentences>
<sentence id="r1:0"><text>Tea &amp; Buns, cheap but stale.</text><Opinions>
<Opinion target="buns" category="FOOD#PRICES" polarity="positive" from="6" to="10"/>
<Opinion target="Buns" category="FOOD#QUALITY" polarity="negative" from="6" to="10"/>
<Opinion target="NULL" category="RESTAURANT#GENERAL" polarity="neutral" from="0" to="3"/>
</Opinions></sentence>
<sentence id="r1:1" OutOfScope="TRUE"><text>We took the bus.</text></sentence>
</sentences></Review></Reviews>
"""


def sentences(inside):
    return f"<sentences><sentence><text>Good tea</text>{inside}</sentence></sentences>"


def test_reviews(load, notes):
    first, second = load(REVIEWS, notes=notes)
    assert (first.id, first.document, first.line) == ("r1:0", "r1", 3)
    assert first.text == "Tea & Buns, cheap but stale."
    assert first.annotations[0].spans == (
        Span(6, 10, make_label({"category": "FOOD#PRICES", "polarity": "positive"})),
        Span(6, 10, make_label({"category": "FOOD#QUALITY", "polarity": "negative"})),
    )
    assert second.annotations == (Annotation("full"),)
    assert notes == {
        "opinions without a target left out": 1,
        "out-of-scope sentences read as having no spans": 1,
    }


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (
            '<aspectTerm term="tea" polarity="positive" from="5" to="8"/>',
            (Annotation("full", (Span(5, 8, (("polarity", "positive"),)),)),),
        ),
        ('<aspectTerm term="tea" from="5" to="8"/>', (Annotation("segmentation", (Span(5, 8),)),)),
        ('<Opinion category="TEA#GENERAL" polarity="positive"/>', ()),
        ("", ()),
    ],
)
def test_a_file_claims_only_what_its_opinions_hold(load, inside, expected):
    assert load(sentences(inside))[0].annotations == expected


@pytest.mark.parametrize(
    ("start", "line", "cause"), [("7", 4, "covers 'uns'"), ("six", 5, "whole numbers")]
)
def test_a_bad_opinion_gives_its_line(load, start, line, cause):
    bad = []
    records = load("\n" + REVIEWS.replace('from="6"', f'from="{start}"', 1), on_bad=bad.append)
    assert [record.id for record in records] == ["r1:1"]
    assert [(error.line, cause in error.cause) for error in bad] == [(line, True)]


def test_a_declared_encoding_is_honoured(load):
    content = '<?xml version="1.0" encoding="ISO-8859-2"?>' + sentences("").replace("Good", "Zła")
    assert load(content.encode("iso-8859-2"))[0].text == "Zła tea"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (REVIEWS.replace("&amp;", "&"), ":3: not well-formed"),
        (REVIEWS.replace("</Reviews>", ""), "not well-formed"),
        ('<!DOCTYPE s [<!ENTITY a "b">]>' + sentences("&a;"), "never expanded"),
        ('<?xml version="1.0"?><html/>', "not SemEval"),
        ('<View><Text name="text" value="$text"/></View>', "labelling config"),
        (sentences("<a>" * 200), "levels deep"),
    ],
)
def test_a_bad_file_is_never_skipped(load, content, cause):
    with pytest.raises(DataError, match=cause):
        load(content, on_bad=lambda error: None)
