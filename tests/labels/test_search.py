"""Finding a term, changing its label, and the terms that are labelled inconsistently."""

import pytest

from partialab import PartialabError, UsageError
from partialab.labels import search
from partialab.labels.annotation import Annotation, Span
from partialab.labels.consistency import inconsistent_terms
from partialab.labels.schema import Schema, make_label
from partialab.labels.search import Pattern
from partialab.labels.sentence import Sentence


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("tea", "Tea, steak, TEA and teas", ["Tea", "TEA"]),
        ("green  curry", "a green\ncurry", ["green\ncurry"]),
        ("ÉCOLE", "l'école et les écoles", ["école"]),
        ("c++", "C++ and c+", ["C++"]),
        ("100%", "100% or 1000", ["100%"]),
        ("joe's", "Joe’s", ["Joe’s"]),
        ("東京", "私は東京に", ["東京"]),
        ("cafe", "cafe\u0301 cafe", ["cafe"]),
    ],
)
def test_a_term_matches_whole_words_in_any_case(term, text, found):
    pattern = Pattern.of(term)
    assert [text[a:b] for a, b in pattern.places(text)] == found
    assert pattern.needle.lower() in text.lower()


def test_a_regular_expression_never_gives_an_empty_or_padded_place():
    assert Pattern.of(r"\s*(te+a)?\s*", is_regex=True).places("a teea b") == [(2, 6)]
    assert Pattern.of("US", match_case=True).places("us US") == [(3, 5)]


def test_a_bad_or_endless_expression_is_refused(monkeypatch):
    with pytest.raises(UsageError, match="Invalid regular expression"):
        Pattern.of("(", is_regex=True)
    monkeypatch.setattr(search, "_SECONDS_PER_TEXT", 0.01)
    with pytest.raises(PartialabError, match="too slow"):
        Pattern.of(r"(a|aa)+\1$", is_regex=True).places("a" * 60 + "b")


def test_a_label_can_be_typed_in_several_ways():
    schema = Schema.of({"kind": ["Food", "other"], "polarity": ["good", "other"]})
    assert schema.label("food, good") == make_label({"kind": "Food", "polarity": "good"})
    assert schema.label("polarity=other") == (("polarity", "other"),)
    for typed, cause in ("other", "Say which"), ("x", "Unknown"), ("good,polarity=other", "one"):
        with pytest.raises(UsageError, match=cause):
            schema.label(typed)


def labelled(text, **types):
    at = {word: text.index(word) for word in types}
    spans = tuple(Span(at[w], at[w] + len(w), make_label(name)) for w, name in types.items())
    return Sentence.of(text), Annotation("full", spans)


def test_a_type_that_depends_on_the_context_counts_less_than_a_missed_span():
    sentiment = [labelled("soup tea", soup=name, tea=name) for name in ("good", "bad") * 3]
    missed = [labelled("Cake", Cake="good"), labelled("the cake")]
    found = inconsistent_terms([*sentiment, *missed, labelled("NO no", NO="bad")])
    assert [each.text for each in found] == ["Cake", "soup", "tea"]
    assert found[0].labels == {"good": 1, "no span": 1}

    names = [labelled("Oslo Ann", Oslo="LOC", Ann="PER")] * 9 + [labelled("Oslo", Oslo="PER")] * 2
    assert [each.text for each in inconsistent_terms([*names, *missed])] == ["Oslo", "Cake"]
