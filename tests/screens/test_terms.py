"""What the term screen shows, and how its results are read."""

import json

import pytest

from partialab import formats
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.terms import answer_at
from partialab.screens.names import NONE
from partialab.screens.results import RawAnswer, choices_item
from partialab.screens.screen import read_answer, result_of, task_of
from tests.term_questions import term_question

TEXTS = ["a b c d e f g R&D h i j k l m", "<b> r&d", "R&D </p>"]
QUESTION = term_question("r&d", map(Sentence.of, TEXTS))
SCHEMA = Schema.of({"polarity": ["positive", "negative"], "category": ["food", "$service"]})


def read(result, schema=SCHEMA):
    return read_answer(RawAnswer(1, None, None, False, result), QUESTION, schema)


def test_each_context_is_a_window_of_plain_text_and_no_neighbour_is_shown():
    task = task_of("k", QUESTION, SCHEMA, {"before": "a neighbour"})
    assert task["data"]["html"].split('<p dir="auto">') == [
        "",
        "… c d e f g <mark>R&amp;D</mark> h i j k l …</p>",
        "&lt;b&gt; <mark>r&amp;d</mark></p>",
        "<mark>R&amp;D</mark> &lt;/p&gt;</p>",
    ]
    assert "neighbour" not in json.dumps(task)
    assert "predictions" not in task


@pytest.mark.parametrize(
    ("schema", "types"),
    [
        (SCHEMA, {"polarity": "negative", "category": "$service"}),
        (SCHEMA, {"polarity": "negative"}),
        (SCHEMA, {"category": "food"}),
        *((schema, types) for schema in (SCHEMA, Schema()) for types in ({}, None, ...)),
    ],
)
def test_an_answer_comes_back_from_a_pull_and_from_an_export(schema, types, tmp_path):
    label = None if types in (None, ...) else make_label(types)
    answer = None if types is ... else answer_at(QUESTION.highlight, label)
    result = result_of(answer, QUESTION, schema)
    assert read(result, schema).annotation == read(result).annotation == answer
    task = {**task_of("k", QUESTION, schema), "id": 1, "annotations": [{"result": result}]}
    (tmp_path / "export.json").write_text(json.dumps([task]), "utf-8")
    (record,) = formats.read(tmp_path / "export.json")
    assert record.annotations == ((answer,) if answer else ())


def test_an_empty_or_ambiguous_result_makes_no_rule():
    assert read([]).outcome == "unsure"
    assert read([choices_item("facet_polarity", ["positive", "negative"])]).outcome == "rejected"


def test_an_edit_overrules_what_was_chosen_before_there_were_types():
    result = [choices_item("verdict", [NONE]), choices_item("facet_polarity", ["positive"])]
    assert read(result).annotation.spans[0].label == (("polarity", "positive"),)
