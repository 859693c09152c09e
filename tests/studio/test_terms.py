"""Term questions in a browser, on the private server and on a plain one."""

import json

import pytest

from partialab.project.annotators.label_studio import LabelStudio
from partialab.project.annotators.protocol import ask
from partialab.screens import shared
from tests.reviews import write_jsonl
from tests.studio.sitting import IN_BROWSER, TWO_FACETS, WHITE, asked, in_chromium
from tests.studio_browser import TEXT
from tests.studio_fixtures import call_api, questions_of
from tests.term_questions import ask_about

pytestmark = IN_BROWSER


def answer(sitting, steps, **options):
    """Ask about each word, and press its keys."""
    me = sitting.begin(*(asked("term", at=word) for word in steps), **options)
    for word, keys in steps.items():
        assert me.page.locator(f"{TEXT} mark").all_inner_texts() == [word] * 3
        assert not me.chosen()
        me.press(*keys)
        me.submit("Enter" if sitting.scripted else "Control+Enter")
    sitting.stored()
    return {each.text: each.label for each in sitting.project.status().terms}


@in_chromium
def test_one_key_settles_a_term_and_a_later_key_replaces_it(sitting):
    steps = {"soup": "22", "cold": "10", "staff": ["1", "Shift+x"], "flat white": "0x", "but": "x3"}
    assert answer(sitting, steps) == {
        "soup": {"polarity": "negative"},
        "cold": None,
        "staff": {},
        "but": {"polarity": "neutral"},
    }


@in_chromium
def test_with_two_facets_either_type_may_vary(sitting):
    steps = {"soup": "1q", "staff": ["Shift+x", "w"], "white": "2ee", "cold": "q0"}
    assert answer(sitting, steps, facets=TWO_FACETS) == {
        "soup": {"polarity": "positive", "category": "food"},
        "staff": {"category": "service"},
        "white": {"polarity": "negative"},
        "cold": None,
    }


@in_chromium
def test_without_types_and_in_a_queue_of_its_own(sitting):
    steps = {"soup": "1", "cold": "0", "white": "x"}
    settled = answer(sitting, steps, facets={}, settings='queues = "by-kind"')
    assert settled == {"soup": {}, "cold": None}


@in_chromium
def test_markup_stays_text_and_an_answer_is_required(sitting):
    text = "<img src=x> soup $text &amp; 😍"
    me = sitting.begin(asked("term", at="soup", text=text), asked("full", text="<b>soup</b>"))
    lines = me.page.locator(f"{TEXT} p").all_inner_texts()
    assert lines == ["… img src=x> soup $text &amp; …", "<b>soup</b> 1"]
    me.press("Control+Enter")
    assert "it depends" in me.warning()


@in_chromium
@pytest.mark.parametrize("sitting", ["private"], indirect=True)
def test_an_older_queue_gets_the_screen_and_an_erased_context_leaves_it(sitting, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(shared, "QUESTION_KINDS", shared.QUESTION_KINDS[:-1])
        me = sitting.begin(*[asked("type", WHITE, at="white")] * 2)
    me.submit()
    project, server, (queue,) = sitting.project, sitting.server, sitting.queues
    address = {"url": server.url, "api_key": server.api_key}
    records = [{"text": f"{word} tea", "id": word} for word in ("hot", "private", "iced")]
    project.import_files(write_jsonl(sitting.folder / "tea.jsonl", records))
    ask_about(project, "tea")
    space = project._space
    assert ask(space, LabelStudio(space, **address)).queues[0].link == queue.link

    path = f"/api/tasks/{questions_of(sitting.folder)[-1].task_id}/"
    assert "private" in json.dumps(call_api(server, "GET", path))
    project.forget("private", **address)
    assert "private" not in json.dumps(call_api(server, "GET", path))
    me.open(queue.link)
    me.submit()
    assert me.page.locator(f"{TEXT} p").all_inner_texts() == ["hot tea", "iced tea"]
    me.press("1")
    me.submit()
    assert project.pull(**address).pulled == 3
    assert [each.text for each in project.status().terms] == ["tea"]
