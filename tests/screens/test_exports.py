"""An answer is the same whether it is pulled from the server or read from an exported file."""

import json
import os
import random
from uuid import uuid4

import pytest

from partialab import formats
from partialab.errors import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.questions import Question
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Record, Sentence
from partialab.screens.names import (
    NONE,
    QUESTION,
    UNSURE,
    control_name,
    facet_name,
    stored_value,
    type_name,
)
from partialab.screens.results import region_item
from partialab.screens.screen import read_answer, result_of, screen_of, task_of
from partialab.studio.client import Studio
from partialab.studio.tasks import remote_task
from tests.studio_fixtures import answer_task, call_api

KINDS = ("full", "segmentation", "type", "focus", "sentence")
NAMES = [
    *("good", "a-b", "a_b", "a b", "a_2d_b", "a.b", "a/b", "facet_x", "label", "span", "highlight"),
    *("none", "None", NONE, UNSURE, "$price", "50%", "%24a", " padded ", "tab\t", "1", "<b>&amp;"),
    *("cafe\u0301", "שלום", "😍"),
]
WORDS = ["The", "onion", "soup", "Ann's", "Wi-Fi", "😍", "<b>", "&amp;", "\r\n", " ", "寿司"]
RELATION = {"type": "relation", "from_id": "span0", "to_id": "span1"}
EXAMPLES = int(os.environ.get("PARTIALAB_EXAMPLES", 40))


def random_schema(rng, kind):
    facets = rng.sample(NAMES, rng.randint(kind in ("type", "sentence"), 3))
    return Schema.of({facet: rng.sample(NAMES, rng.randint(1, 3)) for facet in facets})


def random_answer(rng, kind, schema):
    """A question and a result, with sloppy drags, missing facets and spans marked twice."""
    sentence = Sentence.of(" ".join(["So", *rng.choices(WORDS, k=6), "ends."]))
    highlight = rng.choice(sentence.tokens) if kind in ("type", "focus") else None
    question, result = Question(kind, sentence, highlight), []
    for _ in range(rng.randint(0, 3)):
        start, end = sorted(rng.sample(range(len(sentence.text)), 2))
        label = {each.name: rng.choice(each.types) for each in schema.facets if rng.random() < 0.8}
        gold = Annotation("full", (Span(start, end, make_label(label)),))
        # Now and then, the annotator marks a span that is not at the highlight.
        asked = Question("full", sentence) if kind == "focus" and rng.random() < 0.3 else question
        unsure = kind == "type" and rng.random() < 0.1
        result += result_of(None if unsure else gold, asked, schema)
    return question, result + [RELATION] * (rng.random() < 0.2)


def exported(question, schema, result, **answer):
    task = task_of("k", question, schema)
    return {**task, "id": 1, "annotations": [{"id": 1, "result": result, **answer}]}


def pulled(task, question, schema):
    (raw,) = remote_task(task, "user {}".format).answers
    return read_answer(raw, question, schema)


def read_file(tasks, folder):
    """The annotation of each task, or None if it has none."""
    (folder / "export.json").write_text(json.dumps(tasks), "utf-8")
    return [next(iter(each.annotations), None) for each in formats.read(folder / "export.json")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_pulled_answer_equals_the_exported_one(kind, tmp_path):
    rng = random.Random(kind)
    for _ in range(EXAMPLES):
        schema, tasks, expected = random_schema(rng, kind), [], []
        for _ in range(rng.randint(1, 4)):
            question, result = random_answer(rng, kind, schema)
            source = {
                "completed_by": rng.choice([7, {"id": 7}, {"email": "ann@example.org"}, None]),
                "lead_time": rng.choice([2.5, 0, "3,5", -1, 1e30, True, None]),
                "was_cancelled": rng.random() < 0.1,
            }
            tasks.append(exported(question, schema, result, **source))
            answer = pulled(tasks[-1], question, schema)
            assert answer.outcome != "rejected"
            expected.append(answer.annotation)
        assert read_file(tasks, tmp_path) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_the_kind_is_inferred_for_a_task_of_the_first_release(kind, tmp_path):
    schema, sentence = Schema.of({"a-b": ["none"]}), Sentence.of("Hot onion soup")
    question, tasks = Question(kind, sentence, (4, 9)), []
    for spans in ((Span(5, 14, make_label({"a-b": "none"})),), ()):
        result = result_of(Annotation("full", spans), question, schema)
        tasks.append(exported(question, schema, result))
        del tasks[-1]["data"][QUESTION]
    expected = [pulled(task, question, schema).annotation for task in tasks]
    assert read_file(tasks, tmp_path) == expected


@pytest.mark.parametrize("value", [NONE, UNSURE, "$raw"])
def test_both_reject_a_span_whose_label_is_no_type(value, tmp_path):
    schema, question = Schema.of({"a": [value]}), Question("full", Sentence.of("soup"))
    task = exported(question, schema, [region_item("r", Span(0, 4), "facet_a", value, "soup")])
    reason = pulled(task, question, schema).reason
    assert reason == f"{value!r} is not a type of 'a'"
    with pytest.raises(DataError) as caught:
        read_file([task], tmp_path)
    assert reason in caught.value.cause


def test_a_file_of_a_plugins_questions_is_refused_rather_than_misread(tmp_path):
    task = exported(Question("full", Sentence.of("soup")), Schema(), [])
    task["data"][QUESTION]["kind"] = "boundary"
    with pytest.raises(DataError, match="project that asked it"):
        read_file([task], tmp_path)


def test_a_flat_export_of_our_tasks_needs_no_label_column(tmp_path):
    schema, question = Schema.of({"a-b": ["$x"]}), Question("type", Sentence.of("soup"), (0, 4))
    row = {**task_of("k", question, schema)["data"], "annotation_id": 1, "annotator": 7}
    rows = [row | {control_name("a-b"): value} for value in (stored_value("$x"), NONE, UNSURE)]
    typed, outside, unsure = read_file(rows, tmp_path)
    assert (typed.spans, typed.annotator) == ((Span(0, 4, (("a-b", "$x"),)),), "user 7")
    assert (outside.outside, unsure) == (((0, 4),), None)


def test_names_have_exact_inverses():
    assert [facet_name(control_name(name)) for name in NAMES] == NAMES
    assert [type_name(stored_value(name)) for name in NAMES] == NAMES
    controls = ["mood", "facet_", "facet_a_b", "facet__61_", "facet__d800_", "facet__110000_"]
    assert {facet_name(control) for control in controls} == {None}
    assert {type_name(value) for value in ["", "%41", "%ff", "$a", NONE, 1, None]} == {None}


def test_a_facet_or_type_with_an_awkward_name_survives_export_and_import(tmp_path):
    path = tmp_path / "tasks.json"
    for facets in ({"a-b": "50%", "highlight": NONE}, {"a_2d_b": "none", "span": "$price"}):
        # The span ends inside a word, where snapping would move it.
        records = [Record("Hot soups", (Annotation("full", (Span(4, 8, make_label(facets)),)),))]
        with path.open("w", encoding="utf-8") as stream:
            schema = Schema().extended(facets.items())
            formats.write(records, stream, schema=schema, format="label-studio")
        assert list(formats.read(path)) == records


@pytest.mark.studio
@pytest.mark.parametrize("kind", KINDS)
def test_the_real_servers_export_equals_a_pull(studio_server, kind, tmp_path):
    rng, studio = random.Random(kind), Studio(studio_server.url, studio_server.api_key)
    schema = Schema.of({"a-b": NAMES, "$c d": NAMES})
    project = studio.create_project(screen_of(kind, schema), marker=str(uuid4()))
    answers = {str(number): random_answer(rng, kind, schema) for number in range(8)}
    ids = studio.push(project, [task_of(k, asked, schema) for k, (asked, _) in answers.items()])
    for key, (_, result) in answers.items():
        answer_task(studio_server, ids[key], result, seconds=2.5)
    expected = [
        read_answer(task.answers[0], answers[task.key][0], schema).annotation
        for task in studio.changed(project, None)[0]
    ]
    tasks = call_api(studio_server, "GET", f"/api/projects/{project}/export?exportType=JSON")
    found = read_file(sorted(tasks, key=lambda task: task["id"]), tmp_path)
    # An export has only the annotator's number, where the API also gives their email address.
    assert {each.seconds for each in (*found, *expected) if each} == {2.5}
    assert [each and each.anonymous() for each in found] == [e and e.anonymous() for e in expected]
