"""Which queue serves a question, in what order, and what its exports hold."""

import re

import pytest

from partialab import formats
from tests.studio.sitting import (
    IN_BROWSER,
    TWO_FACETS,
    WHITE,
    asked,
    in_chromium,
)

pytestmark = IN_BROWSER


@in_chromium
def test_a_review_has_its_own_queue_and_the_same_keys(sitting):
    both = {"white": "positive drinks", "staff": "positive service"}
    me = sitting.begin(asked("full"), asked("review", both), facets=TWO_FACETS)
    assert [queue.name for queue in sitting.queues] == ["review", "questions"]
    assert me.page.locator(".partialab-note").inner_text() == "a note"
    me.click("staff")
    me.press("Backspace", "2")
    me.drag("flat white")
    me.submit()
    assert sitting.stored() == [{"flat white": "negative drinks"}]


@in_chromium
def test_one_queue_serves_the_best_first_and_says_how_many_are_left(sitting):
    kinds = ["type", "full", "focus", "type"]
    me = sitting.begin(*(asked(kind, WHITE, at="white") for kind in kinds))
    (queue,) = sitting.queues
    assert queue.open == {"full": 1, "type": 2, "focus": 1}
    for done, kind in enumerate(kinds):
        assert me.page.locator(".partialab-kind").inner_text() == kind
        if sitting.scripted:
            me.page.locator(f"[data-left='{4 - done} left']").wait_for()
        else:
            assert me.page.locator(".partialab-left").inner_text().startswith(f"{4 - done} left")
        assert me.tags() == ["positive"] * (kind != "type")
        me.submit()
    assert me.task() is None
    me.page.goto(queue.link.partition("?")[0])
    rows = me.page.locator(".lsf-table-row", has_text="The flat white")
    rows.nth(3).wait_for()
    assert "<" not in "".join(rows.all_inner_texts())


@in_chromium
@pytest.mark.parametrize("sitting", ["private"], indirect=True)
def test_every_export_of_the_queue_gives_another_project_the_same_labels(sitting, tmp_path):
    both = {"white": "positive drinks"}
    kinds = ("full", "segmentation", "type", "focus", "sentence", "focus", "term", "term")
    me = sitting.begin(*(asked(kind, both, at="white") for kind in kinds), facets=TWO_FACETS)
    for keys in ([], [], ["w"], ["2"], ["q"], ["0"], ["Shift+x"], ["2", "w"]):
        me.press(*keys)
        me.submit()
    sitting.stored()
    sitting.project.export(tmp_path / "pulled.jsonl")
    project = re.search(r"/projects/\d+", sitting.queues[0].link)[0]
    for form, name in (("JSON", "a.json"), ("JSON_MIN", "b.json"), ("CSV", "c.csv")):
        reply = me.page.request.get(f"{sitting.server.url}/api{project}/export?exportType={form}")
        (tmp_path / name).write_bytes(reply.body())
        assert labels_in(tmp_path / name) == labels_in(tmp_path / "pulled.jsonl"), form


def labels_in(path):
    labels = {record.text: record.annotations[0] for record in formats.read(path)}
    return {text: (a.kind, a.spans, a.outside, {*a.labels}) for text, a in labels.items()}


@in_chromium
def test_a_project_without_types_and_with_a_queue_for_each_kind(sitting):
    questions = [asked("focus", {"white": ""}, at="white")] * 2 + [asked("focus", at="white")]
    me = sitting.begin(*questions, asked("full"), facets={}, settings='queues = "by-kind"')
    assert [queue.name for queue in sitting.queues] == ["focus", "full"]
    me.drag("flat white")
    me.submit()
    for key in ("0", "1"):
        me.press(key)
        me.submit()
    assert sitting.stored() == [{"flat white": ""}, {"white": None}, {"white": ""}]
