"""Reading an LLM's reply, and aligning its quotes."""

import json

import pytest

from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Sentence
from partialab.machines.replies import read_reply, reply_for
from tests.machines.llm_tasks import SCHEMA, example

SOUP = '{"spans": [{"text": "soup", "occurrence": 1, "label": "food"}]}'


def read(text, *items, schema=SCHEMA):
    spans = [dict(zip(["text", "occurrence", "label"], item, strict=False)) for item in items]
    return read_reply(json.dumps({"spans": spans}), Sentence.of(text), schema)


@pytest.mark.parametrize(
    ("text", "quotes", "expected"),
    [
        ("Nice service, ice and ice.", [("ice", 2)], [(22, 25)]),
        ("Soup, and soup.", [("soup", 1)], [(10, 14)]),
        ("Soup, and soup.", [("soup", 1), ("soup", 2)], [(0, 4), (10, 14)]),
        ("tea or tea", [("tea", 1), ("tea", 1)], [(0, 3), (7, 10)]),
        ("tea or tea", [("tea", None)], [(0, 3), (7, 10)]),
        ("tea or tea", [("tea", 0), ("tea", 1)], [(0, 3), (7, 10)]),
        ("🍵 green\n tea", [("Green tea ", "1"), ("tea", 1)], [(2, 12)]),
        ("chef ’ s stir - fry", [("chef's stir-fry", 1)], [(0, 19)]),
        ("un cafe\u0301", [("café", 1)], [(3, 8)]),
        ("김치가 좋다", [("김치", 1)], [(0, 2)]),
        ("two soups", [("soup", 1)], [(4, 9)]),
        ("Nothing here.", [], []),
    ],
)
def test_quotes_are_aligned(text, quotes, expected):
    outcome, annotation = read(text, *((*quote, "Food") for quote in quotes))
    assert (outcome, annotation.kind, annotation.complete) == ("label", "full", True)
    assert [(span.start, span.end) for span in annotation.spans] == expected
    assert all(span.label == (("label", "food"),) for span in annotation.spans)


@pytest.mark.parametrize(
    "bad",
    [
        ("pasta", 1, "food"),
        ("ice", 1, "food"),
        ("service", 2, "service"),
        ("service", -1, "service"),
        ("service", 1, "staff"),
        ("service", 1),
        (" ", 1, "food"),
        (None, 1, "food"),
    ],
)
def test_an_invented_span_leaves_the_rest_unknown(bad):
    assert read("soup and service", bad) == ("invented", None)
    outcome, annotation = read("soup and service", bad, ("soup", 1, "food"))
    assert (outcome, annotation.complete) == ("invented", False)
    assert [(span.start, span.end) for span in annotation.spans] == [(0, 4)]


@pytest.mark.parametrize(
    "reply",
    [
        f"Here {{it}} is:\n```json\n{SOUP}\n```",
        f'<think>Is it {{"spans": []}}?</think>\n{SOUP}',
        f"Sure! {SOUP} Anything else?",
        '[{"text": "soup", "type": "food"}]',
    ],
)
def test_json_is_found_amid_other_text(reply):
    outcome, annotation = read_reply(reply, Sentence.of("soup"), SCHEMA)
    assert (outcome, len(annotation.spans)) == ("label", 1)


@pytest.mark.parametrize(
    "reply",
    ["", "None [] here.", "{}", "null", '{"spans": null}', SOUP[:-2], '<think>{"spans": []}'],
)
def test_anything_else_is_invalid_and_not_empty(reply):
    assert read_reply(reply, Sentence.of("soup"), SCHEMA) == ("invalid", None)


def test_a_task_without_types_gets_boundaries():
    outcome, annotation = read("soup", ("soup", 1), schema=Schema())
    assert (outcome, annotation.kind, annotation.spans[0].label) == ("label", "segmentation", ())


def test_an_examples_reply_reads_back_as_its_label():
    schema = Schema.of({"text": ["plain"], "polarity": ["good"]})
    sentence = example("Tea, teas, tea and tea", "tea", {"text": "plain", "polarity": "good"})
    reply = json.dumps(reply_for(sentence, schema))
    outcome, annotation = read_reply(reply, Sentence.of(sentence.text), schema)
    assert (outcome, annotation) == ("label", sentence.annotations[0])
    assert label_name(annotation.spans[0].label) == "good/plain"
