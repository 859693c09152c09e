from __future__ import annotations

import traceback
from datetime import timedelta
from uuid import uuid4

import pytest

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.questions import QUESTION_KINDS, Question
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.screens.instructions import Wording
from partialab.screens.names import KEY
from partialab.screens.screen import read_answer, result_of, screen_of, task_of
from partialab.studio import client
from partialab.studio.addresses import free_port
from partialab.studio.client import Studio
from tests.studio_fixtures import answer_task, call_api, next_task

pytestmark = pytest.mark.studio

SENTENCE = Sentence.of("😍 <b>$text</b>\r\nsoup")
SOUP = Span(16, 20, make_label("good"))
ONE = Schema.of({"label": ["good", "bad"]})
AWKWARD = Schema.of(
    {
        "$a|b (c": ["$price", 'name="text"', "<b>R&D</b>", "none", "1", "true", " 50%", "שלום"],
        "text": [f"type {number}" for number in range(30)],
    }
)
QUESTION = Question("full", SENTENCE)
RESULT = result_of(Annotation("full", (SOUP,)), QUESTION, ONE)


@pytest.fixture
def studio(studio_server):
    return Studio(studio_server.url, studio_server.api_key)


@pytest.fixture
def project(studio):
    return studio.create_project(screen_of("full", ONE), marker=str(uuid4()))


def push(studio, project, keys):
    return studio.push(project, [task_of(key, QUESTION, ONE) for key in keys])


@pytest.mark.parametrize("kind", QUESTION_KINDS)
def test_a_project_takes_answers_as_its_schema_grows(studio_server, studio, kind):
    schemas = [ONE, ONE.extended(AWKWARD.pairs()[:8]), ONE.extended(AWKWARD.pairs())]
    if kind not in ("type", "sentence"):
        schemas.insert(0, Schema())
    first = screen_of(kind, schemas[0], Wording("<grows> " * 9))
    project = studio.create_project(first, marker=str(uuid4()))
    given = {}
    for key, schema in zip("abcd", schemas, strict=False):
        studio.update_project(project, screen_of(kind, schema))
        label = make_label({facet.name: facet.types[0] for facet in schema.facets})
        question = Question(kind, SENTENCE, (16, 20), (Span(16, 20, label),))
        studio.push(project, [task_of(key, question, schema)])
        task = next_task(studio_server, project)
        if kind == "term":  # it shows no suggestion
            result = result_of(Annotation("full", question.suggestion), question, schema)
        else:
            result = task["predictions"][0]["result"]
        answer_task(studio_server, task["id"], result, seconds=2.5)
        given[key] = set() if kind == "segmentation" else set(label)
    tasks, _ = studio.changed(project, None)
    assert [task.key for task in tasks] == list(given)
    for task in tasks:
        annotation = read_answer(task.answers[0], question, schemas[-1]).annotation
        assert set(annotation.pairs()) == given[task.key]
        assert [(s.start, s.end) for s in annotation.spans] == [(16, 20)] * (kind != "sentence")
        assert (annotation.annotator, annotation.seconds) == (studio_server.email, 2.5)


def test_tasks_are_served_in_the_order_of_the_push(studio_server, studio, project, monkeypatch):
    monkeypatch.setattr(client, "_BATCH", 2)
    monkeypatch.setattr(client, "_PAGE", 2)
    ids = push(studio, project, "abcde")
    served = []
    while task := next_task(studio_server, project):
        served.append((task["data"][KEY], task["id"]))
        answer_task(studio_server, task["id"], [])
    assert served == sorted(ids.items())
    assert studio.task_keys(project) == ids


@pytest.mark.parametrize("earlier", [[], [{"model_version": "other", "result": []}]])
def test_suggestions_show_in_a_later_round(studio_server, studio, project, earlier):
    first = {"data": {"text": "first"}, "predictions": earlier}
    call_api(studio_server, "POST", f"/api/projects/{project}/import", [first])
    answer_task(studio_server, next_task(studio_server, project)["id"], [])
    studio.push(project, [task_of("b", Question("full", SENTENCE, suggestion=(SOUP,)), ONE)])
    if not studio.projects([project])[0].suggesting:
        studio.show_suggestions(project)
    assert [p["result"] for p in next_task(studio_server, project)["predictions"]] == [RESULT]


def test_the_cursor_sees_answers_edits_deletions_and_skips(
    studio_server, studio, project, monkeypatch
):
    # With a negative overlap, the cursor is exactly the newest update.
    monkeypatch.setattr(client, "_OVERLAP", timedelta(minutes=-1))
    assert studio.changed(project, None) == ([], None)
    ids = push(studio, project, "abc")
    _, cursor = studio.changed(project, None)
    assert studio.changed(project, cursor) == ([], cursor)

    def news():
        nonlocal cursor
        tasks, cursor = studio.changed(project, cursor)
        return {t.key: [(a.id, a.skipped, a.result) for a in t.answers] for t in tasks}

    first = answer_task(studio_server, ids["b"], RESULT)
    assert news() == {"b": [(first, False, RESULT)]}
    second = answer_task(studio_server, ids["b"], [])
    assert news() == {"b": [(first, False, RESULT), (second, False, [])]}
    call_api(studio_server, "PATCH", f"/api/annotations/{first}/", {"result": []})
    assert news() == {"b": [(first, False, []), (second, False, [])]}
    for answer in (first, second):
        call_api(studio_server, "DELETE", f"/api/annotations/{answer}/")
    assert news() == {"b": []}
    skip = answer_task(studio_server, ids["a"], RESULT, skip=True)
    assert news() == {"a": [(skip, True, RESULT)]}
    assert news() == {}


def test_nothing_is_missed_when_tasks_change_between_pages(
    studio_server, studio, project, monkeypatch
):
    monkeypatch.setattr(client, "_PAGE", 2)
    monkeypatch.setattr(client, "_OVERLAP", timedelta(0))
    ids = push(studio, project, "abcde")
    read_page = studio._tasks

    def read_page_while_someone_works(*arguments, **options):
        monkeypatch.setattr(studio, "_tasks", read_page)
        page = read_page(*arguments, **options)
        answer_task(studio_server, ids["a"], RESULT)
        answer_task(studio_server, ids["e"], RESULT)
        call_api(studio_server, "DELETE", f"/api/tasks/{ids['b']}/")
        return page

    monkeypatch.setattr(studio, "_tasks", read_page_while_someone_works)
    tasks, cursor = studio.changed(project, None)
    assert [(task.key, len(task.answers)) for task in tasks] == [(k, k == "e") for k in "abcde"]
    assert "a" in [task.key for task in studio.changed(project, cursor)[0] if task.answers]


def test_foreign_and_deleted_tasks_have_no_key(studio_server, studio, project):
    assert studio.push(project, []) == {}
    ids = push(studio, project, "ab")
    call_api(studio_server, "POST", f"/api/projects/{project}/import", [{"text": "not ours"}])
    call_api(studio_server, "DELETE", f"/api/tasks/{ids['a']}/")
    assert studio.task_keys(project) == {"b": ids["b"]}
    assert studio.projects([project])[0].tasks == 2
    assert [task.key for task in studio.changed(project, None)[0]] == ["b"]


def test_a_project_is_known_by_its_marker(studio_server, studio):
    marker = str(uuid4())
    assert studio.find_project(marker) is None
    project = studio.create_project(screen_of("full", ONE), marker=marker)
    assert studio.find_project(marker) == project
    assert [each.marked(str(uuid4())) for each in studio.projects([project])] == [False]
    call_api(studio_server, "DELETE", f"/api/projects/{project}/")
    assert studio.projects([project]) == []
    with pytest.raises(PartialabError, match="404"):
        studio.changed(project, None)


def test_a_personal_access_token_works(studio_server, project, personal_token):
    assert Studio(studio_server.url + "/", personal_token).task_keys(project) == {}


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [
        ("{url}", "0123456789abcdef" * 2, "refused the key"),
        ("{url}", "01234567\n89abcdef", "garbled"),
        ("{url}/projects/1/data", "{key}", "Check the address"),
        ("http://ann:{key}@127.0.0.1:{closed}", "{key}", "cannot be reached"),
        ("127.0.0.1:{closed}", "{key}", "must look like"),
    ],
)
def test_a_wrong_address_or_key_gets_one_line_without_secrets(studio_server, url, key, cause):
    known = {"url": studio_server.url, "key": studio_server.api_key, "closed": free_port()}
    url, key = url.format(**known), key.format(**known)
    with pytest.raises(PartialabError, match=cause) as caught:
        Studio(url, key).projects([1])
    assert "\n" not in str(caught.value)
    assert caught.value.__context__ is None
    shown = "".join(traceback.format_exception(caught.value))
    assert key not in shown
    assert "sessionid" not in shown
