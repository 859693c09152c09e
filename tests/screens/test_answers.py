from __future__ import annotations

from dataclasses import replace

import pytest

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.questions import Question
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.screens.results import RawAnswer, outdated
from partialab.screens.screen import Answer, read_answer, result_of, task_of

KINDS = ("full", "segmentation", "type", "focus", "sentence")
TEXT = "😍 The onion soup was great, our waiter rude."
SCHEMA = Schema.of({"polarity": ["positive", "negative"], "category": ["food", "$service"]})
SOUP = Span(6, 16, make_label({"polarity": "positive", "category": "food"}))
WAITER = Span(32, 38, make_label({"polarity": "negative", "category": "$service"}))
GOLD = Annotation("full", (SOUP, WAITER))
WORD = (12, 16)


def ask(kind, **fields) -> Question:
    return Question(kind, Sentence.of(TEXT), WORD if kind in ("type", "focus") else None, **fields)


def read(result, kind, schema=SCHEMA, *, skipped=False) -> Answer:
    return read_answer(RawAnswer(1, None, None, skipped, result), ask(kind), schema)


def region(start, end, label="positive", control="facet_polarity"):
    value = {"start": start, "end": end, "text": "wrong", "labels": [label]}
    return {"id": "r", "from_name": control, "to_name": "text", "type": "labels", "value": value}


def choice(control, *values):
    return {"from_name": control, "type": "choices", "value": {"choices": list(values)}}


ANSWERS = {
    "full": GOLD,
    "segmentation": Annotation("segmentation", (Span(6, 16), Span(32, 38))),
    "type": Annotation("type", (Span(*WORD, SOUP.label),), complete=False),
    "focus": Annotation("spans", (SOUP,)),
    "sentence": Annotation("sentence", labels=tuple((pair,) for pair in SCHEMA.pairs())),
}
EMPTY_ANSWERS = {
    "full": Annotation("full"),
    "segmentation": Annotation("segmentation"),
    "type": Annotation("type", outside=(WORD,), complete=False),
    "focus": Annotation("spans", outside=(WORD,)),
    "sentence": Annotation("sentence"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("answers", [ANSWERS, EMPTY_ANSWERS])
def test_an_answer_comes_back_as_it_was_given(kind, answers):
    raw = RawAnswer(1, "ann@example.com", 3.5, False, result_of(answers[kind], ask(kind), SCHEMA))
    expected = replace(answers[kind], annotator="ann@example.com", seconds=3.5)
    assert read_answer(raw, ask(kind), SCHEMA) == Answer("label", expected)


@pytest.mark.parametrize("kind", KINDS)
def test_an_accepted_suggestion_says_only_what_was_asked(kind):
    (prediction,) = task_of("k", ask(kind, suggestion=GOLD.spans), SCHEMA)["predictions"]
    assert read(prediction["result"], kind).annotation == ANSWERS[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_answer_is_a_label_and_a_skip_is_not(kind):
    assert read([], kind).annotation == EMPTY_ANSWERS[kind]
    assert read(result_of(GOLD, ask(kind), SCHEMA), kind, skipped=True) == Answer("skip")


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_keeps_its_meaning_when_the_schema_changes(kind):
    later = Schema.of(
        {"new": ["x"], "category": ["price", "food", "$service"]}
        | {"polarity": ["neutral", "positive", "negative"]}
    )
    assert read(result_of(GOLD, ask(kind), SCHEMA), kind, later).annotation == ANSWERS[kind]


def test_spans_marked_before_there_were_types_stay_untyped():
    result = result_of(GOLD, ask("full"), Schema())
    assert read(result, "full").annotation == Annotation("full", (Span(6, 16), Span(32, 38)))


def test_sloppy_drags_snap_to_tokens_and_a_missing_facet_is_unknown():
    result = [region(33, 37), region(5, 14), region(16, 17)]
    label = (("polarity", "positive"),)
    assert read(result, "full").annotation.spans == (Span(6, 16, label), Span(32, 38, label))


def test_two_types_on_one_span_are_alternatives():
    result = [region(6, 16), region(7, 15, "negative"), region(6, 16, "food", "facet_category")]
    other = replace(SOUP, label=make_label({"polarity": "negative", "category": "food"}))
    assert read(result, "full").annotation.spans == (SOUP, other)


def drawn(*regions):
    """The editor's result for ``(origin, start, end, type...)``, in the order of their making."""
    controls = {"food": "facet_category", "span": "span"}
    return [
        region(start, end, name, controls.get(name, "facet_polarity")) | {"id": n, "origin": origin}
        for n, (origin, start, end, *names) in enumerate(regions)
        for name in names
    ]


SUGGESTED_SOUP = ("prediction", 12, 16, "positive", "food")
BAD_SOUP = replace(SOUP, label=make_label({"polarity": "negative", "category": "food"}))


@pytest.mark.parametrize("kind", ["full", "focus"])
@pytest.mark.parametrize(
    ("regions", "span", "flag"),
    [
        ([SUGGESTED_SOUP, ("manual", 6, 16, "span")], SOUP, None),
        ([SUGGESTED_SOUP, ("manual", 7, 14, "negative")], BAD_SOUP, None),
        ([("prediction-changed", 6, 16, "negative", "food"), SUGGESTED_SOUP], BAD_SOUP, None),
        (
            [("manual", 6, 15, "positive", "food"), ("manual", 7, 16, "negative")],
            BAD_SOUP,
            "dropped",
        ),
        ([("manual", 6, 16, "positive", "food"), ("manual", 6, 16, "negative")], BAD_SOUP, None),
        (
            [("manual", 2, 16, "positive", "food"), ("manual", 6, 16, "negative")],
            BAD_SOUP,
            "dropped",
        ),
        (
            [("prediction", 6, 11, "negative", "food"), SUGGESTED_SOUP, ("manual", 6, 16, "span")],
            Span(6, 16),
            "«onion soup» has no polarity",
        ),
    ],
)
def test_the_newer_of_two_overlapping_spans_is_kept(kind, regions, span, flag):
    answer = read(drawn(*regions), kind)
    assert answer.annotation.spans == (span,)
    assert flag in answer.reason if flag else answer.reason is None


def test_suggestions_that_overlap_each_other_are_both_kept():
    result = drawn(("prediction", 6, 16, "positive", "food"), SUGGESTED_SOUP)
    assert read(result, "full").annotation.spans == (SOUP, replace(SOUP, start=12))


def test_a_focus_span_that_misses_the_word_takes_the_key_and_is_flagged():
    result = [*drawn(("manual", 6, 11, "negative")), choice("choice_facet_polarity", "negative")]
    answer = read(result, "focus")
    assert (answer.annotation.outside, len(answer.annotation.spans)) == ((WORD,), 1)
    assert answer.reason == "«onion» leaves out the underlined word"


def test_an_undone_key_is_no_answer():
    assert read([choice("facet_polarity", "%cleared")], "type") == Answer("unsure")
    result = [*result_of(GOLD, ask("focus"), SCHEMA), choice("choice_facet_polarity", "%cleared")]
    assert read(result, "focus").annotation == ANSWERS["focus"]


def test_a_persons_newest_answer_outdates_their_others_and_a_skip_does_not():
    edited, added, skip, other, *unknown = (
        RawAnswer(number, name, None, number == 2, [], f"2030-01-0{day}")
        for number, (name, day) in enumerate(zip([*"aaab", None, None], "324111", strict=True))
    )
    assert outdated([edited, added, skip, other, *unknown]) == [added]


def test_a_span_beside_the_focus_word_is_kept_and_the_word_is_outside():
    span = Span(6, 11, (("polarity", "positive"),))
    assert read([region(6, 12)], "focus").annotation == Annotation("spans", (span,), (WORD,))


def test_none_and_unsure_overrule_a_suggestion_left_in_another_facet():
    food = choice("facet_category", "food")
    unsure = result_of(None, ask("type"), SCHEMA)
    none = result_of(EMPTY_ANSWERS["type"], ask("type"), SCHEMA)
    assert read([*unsure, food], "type") == Answer("unsure")
    assert read([*none, food], "type").annotation == EMPTY_ANSWERS["type"]


@pytest.mark.parametrize("name", ["none", "mixed or unsure", "%none", "%unsure"])
def test_a_type_named_like_a_special_answer_is_a_type(name):
    schema = Schema.of({"label": [name]})
    given = Annotation("type", (Span(*WORD, make_label(name)),), complete=False)
    assert read(result_of(given, ask("type"), schema), "type", schema).annotation == given


def test_only_a_type_question_can_be_answered_as_unsure():
    with pytest.raises(UsageError, match="skip it"):
        result_of(None, ask("full"), SCHEMA)


def test_relations_are_ignored():
    relation = {"type": "relation", "from_id": "span0", "to_id": "span1"}
    assert read([*result_of(GOLD, ask("full"), SCHEMA), relation], "full").annotation == GOLD


@pytest.mark.parametrize(
    ("kind", "result", "reason"),
    [
        ("full", [region(6, 16, "tasty")], "'tasty' is not a type of 'polarity'"),
        ("full", [region(6, 16, ["positive"])], "is not a type"),
        ("full", [region(6, 16, control="other")], "'other' does not ask"),
        ("full", [region(6, 99)], "offsets 6-99"),
        ("full", [region(-1, 3)], "offsets -1-3"),
        ("focus", [region(9, 6)], "offsets 9-6"),
        ("focus", [region("6", None)], "offsets '6'-None"),
        ("segmentation", [region(6, 16, "tasty", "span")], "'span' does not ask"),
        ("segmentation", [{"from_name": "span", "value": 3}], "no list of labels"),
        ("full", ["junk"], "not a list"),
        ("full", {"a": 1}, "not a list"),
        ("type", [choice("facet_polarity", "tasty")], "'tasty' is not a type"),
        ("type", [region(6, 16)], "no list of choices"),
        ("sentence", [choice("facet_polarity", "positive", None)], "is not a type"),
    ],
)
def test_a_bad_answer_is_set_aside_with_its_reason(kind, result, reason):
    answer = read(result, kind)
    assert (answer.outcome, answer.annotation) == ("rejected", None)
    assert reason in answer.reason


def test_only_a_focus_question_has_a_prediction_without_a_suggestion():
    tasks = {kind: task_of("k", ask(kind), SCHEMA) for kind in KINDS}
    assert [kind for kind, task in tasks.items() if "predictions" in task] == ["focus"]
    (word,) = tasks["focus"]["predictions"][0]["result"]
    assert word["readonly"]
    assert word["value"]["text"] == "soup"


def test_markup_in_a_highlighted_sentence_stays_text():
    question = Question("type", Sentence.of("<b>😍 R&D</b>"), (5, 8))
    html = task_of("k", question, SCHEMA)["data"]["html"]
    assert "&lt;b&gt;😍 <mark>R&amp;D</mark>&lt;/b&gt;" in html
