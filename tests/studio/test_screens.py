"""What is stored when people use the screens as they would expect to, in a real browser.

The private server has partialab's script, and a plain Label Studio lacks it.
"""

import pytest

from tests.studio.sitting import (
    IN_BROWSER,
    SUGGESTED,
    TWO_FACETS,
    WHITE,
    asked,
    in_chromium,
    in_firefox_too,
)
from tests.studio_fixtures import call_api

pytestmark = IN_BROWSER


@in_firefox_too
def test_the_key_for_a_new_span_does_not_retype_the_last_one(sitting):
    me = sitting.begin(*[asked("full", SUGGESTED)] * 2)
    assert me.is_scripted() == sitting.scripted
    for keys in (["2", "3"], ["2", "Escape", "3"]):
        me.click("white")
        me.press(*keys)
        me.drag("soup")
        me.submit()
    hasty, as_told = sitting.stored()
    assert as_told == {"white": "negative", "staff": "positive", "soup": "neutral"}
    if sitting.scripted:
        assert (hasty, sitting.warnings.seen) == (as_told, [])
    else:
        (warning,) = sitting.warnings.seen
        assert "the key for «soup» may also have retyped «white»" in warning
        assert sitting.pulled.flagged == len(sitting.project.review(top=0).flagged) == 1


@in_firefox_too
def test_a_key_that_is_pressed_twice_still_means_its_type(sitting):
    me = sitting.begin(
        asked("segmentation", WHITE),
        asked("full", WHITE),
        asked("type", WHITE, at="white"),
        asked("focus", WHITE, at="white"),
    )
    for words in ("staff", "soup"):
        me.press("1")
        me.drag(words)
    me.submit()
    me.press("2", "2")
    me.drag("staff")
    me.click("white")
    me.press("1")
    me.submit()
    for keys in (["1"], ["2", "2"]):
        me.press(*keys)
        me.submit()
    assert sitting.stored() == [
        {"white": "", "staff": "", "soup": ""},
        {"white": "positive", "staff": "negative"},
        WHITE,
        {"white": "negative"},
    ]
    assert sitting.warnings.seen == []


@in_firefox_too
def test_a_drag_before_the_key_loses_nothing(sitting):
    me = sitting.begin(asked("full"), asked("focus", at="white"))
    for words in ("soup", "flat white"):
        me.drag(words)
        assert me.page.evaluate("getSelection().toString()") == ""
        me.press("2")
        me.drag(words)
        me.submit()
    assert sitting.stored() == [{"soup": "negative"}, {"flat white": "negative"}]
    assert sitting.warnings.seen == []


@in_firefox_too
def test_a_span_drawn_over_a_suggestion_replaces_it(sitting):
    wide = {"flat white": "positive"}
    me = sitting.begin(
        *(asked(kind, WHITE, at="white") for kind in ("full", "focus")),
        *(asked(kind, wide, at="white") for kind in ("full", "focus", "segmentation")),
    )
    for words in ["flat white"] * 2 + ["white"] * 3:
        me.press("1")
        me.drag(words)
        if sitting.scripted:
            assert "".join(me.marked()) == words
        me.submit()
    assert sitting.stored() == [wide, wide, WHITE, WHITE, {"white": ""}]
    assert sitting.warnings.seen == []


@in_firefox_too
def test_a_click_after_a_correction_selects_its_span(sitting):
    me = sitting.begin(asked("full", {"flat": "positive", "staff": "positive"}))
    me.press("1")
    me.drag("flat white")
    me.click("staff")
    if not sitting.scripted and not me.has_selection():  # as the hint says
        me.click("staff")
    me.press("2")
    me.submit()
    assert sitting.stored() == [{"flat white": "positive", "staff": "negative"}]


@in_chromium
def test_of_two_drawn_spans_that_overlap_the_later_is_kept(sitting):
    me = sitting.begin(asked("full"))
    for key, words in (("1", "flat white"), ("2", "white was")):
        me.press(key)
        me.drag(words)
    me.submit()
    assert sitting.stored() == [{"white was": "negative"}]
    assert sitting.pulled.flagged == (not sitting.scripted)


@in_firefox_too
def test_a_focus_question_needs_no_mouse(sitting):
    wide = {"flat white": "positive"}
    me = sitting.begin(*[asked("focus", wide, at="white")] * 4, *[asked("focus", at="white")] * 2)
    for keys in ([], ["2"], ["0"], ["0", "3"], [], ["2"]):
        me.press(*keys)
        me.submit("Enter" if sitting.scripted else "Control+Enter")
    assert sitting.stored() == [
        wide,
        {"flat white": "negative"},
        {"white": None},
        {"flat white": "neutral"},
        {"white": None},
        {"white": "negative"},
    ]


@in_chromium
def test_the_newest_answer_of_one_person_wins(sitting):
    me = sitting.begin(asked("full", WHITE))
    task = me.page.evaluate("Htx.task.id")
    me.submit()
    assert sitting.stored() == [WHITE]
    me.open(sitting.queues[0].link.replace("labeling=1", f"task={task}"))
    me.page.get_by_label("Create an annotation").click()
    me.page.wait_for_function("!Htx.annotationStore.selected.pk")
    me.wait()
    me.press("2")
    me.drag("flat white")
    with me.page.expect_response(
        lambda reply: reply.request.url.count("/annotations") and reply.request.method == "POST"
    ):
        me.press("Control+Enter")
    assert sitting.stored() == [{"flat white": "negative"}]
    state = sitting.project.status()
    assert (state.conflicts, state.answers, sitting.pulled.deleted) == (0, 1, 0)
    given = call_api(sitting.server, "GET", f"/api/tasks/{task}/")["annotations"]
    assert state.spent_seconds == pytest.approx(sum(each["lead_time"] for each in given))


@in_chromium
def test_two_facets_on_every_screen(sitting):
    both = {"white": "positive drinks"}
    kinds = ("full", "segmentation", "type", "focus", "sentence")
    me = sitting.begin(*(asked(kind, both, at="white") for kind in kinds), facets=TWO_FACETS)
    if sitting.scripted:
        assert me.tags() == ["positive · drinks"]
    else:
        assert me.page.locator(".partialab-suggested").inner_text().endswith("positive · drinks")
    me.click("white")
    me.press("q", *["Escape"] * (not sitting.scripted), "2", "w")
    me.drag("staff")
    me.submit()
    me.submit()
    for key in ("q", "w", "q"):
        me.press(key)
        me.submit()
    assert sitting.stored() == [
        {"white": "positive food", "staff": "negative service"},
        {"white": ""},
        {"white": "positive food"},
        {"white": "positive service"},
        {"positive", "drinks", "food"},
    ]
    assert sitting.warnings.seen == []


@in_chromium
def test_each_facet_of_a_type_question_is_answered_on_its_own(sitting):
    me = sitting.begin(*[asked("type", at="soup")] * 5, facets=TWO_FACETS)
    for key, row, other in (("q", "polarity", "1"), ("1", "category", "q")):
        me.press(key, "Control+Enter")
        assert f'in the row "{row}"' in me.warning()
        me.page.get_by_role("button", name="OK").click()
        me.page.locator(".ant-modal-confirm").wait_for(state="detached")
        me.press(other)
        me.submit()
    for keys in (["x", "q"], ["x", "Shift+x"], ["0"]):
        me.press(*keys)
        me.submit()
    whole = {"soup": "positive food"}
    assert sitting.stored() == [whole, whole, {"soup": "food"}, None, {"soup": None}]


@in_chromium
def test_a_span_that_lacks_a_facet_does_not_pass_in_silence(sitting):
    me = sitting.begin(asked("full"), facets=TWO_FACETS)
    me.press("1")
    me.drag("soup")
    if sitting.scripted:
        me.press("Enter")
        assert "“soup” has no category" in me.warning()
    me.submit()
    assert sitting.stored() == [{"soup": "positive"}]
    assert "«soup» has no category" in sitting.warnings.seen[0]


@in_chromium
def test_twenty_types_are_in_view_and_each_has_a_key(sitting):
    names = [f"type {number}" for number in range(1, 21)]
    kinds = ("full", "type", "focus", "sentence")
    me = sitting.begin(*(asked(kind, at="soup") for kind in kinds), facets={"label": names})
    for kind, key in zip(kinds, ("s", "a", "p", "s"), strict=True):
        last = me.page.get_by_text("type 20").locator("visible=true").bounding_box()
        assert last["y"] + last["height"] < me.page.locator(".lsf-bottombar").bounding_box()["y"]
        me.press(key)
        if kind == "full":
            me.drag("soup")
            assert me.tags() == ["type 20"]
        me.submit()
    soups = [{"soup": f"type {number}"} for number in (20, 19, 18)]
    assert sitting.stored() == [*soups, {"type 20"}]


@in_firefox_too
def test_right_to_left_text(sitting):
    text, soup = "המרק החם היה טעים, אבל המלצר איחר.", {"המרק": "positive"}
    kinds = ("full", "focus", "type")
    me = sitting.begin(*(asked(kind, soup, at="המרק", text=text) for kind in kinds))
    for kind in kinds:
        middle = me.page.locator(".partialab-sentence").bounding_box()["width"] / 2
        assert me.page.locator(".htx-highlight, mark").first.bounding_box()["x"] > middle
        me.press("2")
        if kind != "type":
            me.drag("המרק החם")
        me.submit()
    assert sitting.stored() == [*[{"המרק החם": "negative"}] * 2, {"המרק": "negative"}]


@in_firefox_too
def test_an_unsteady_mouse(sitting):
    wide = {"flat white": "positive"}
    me = sitting.begin(asked("full"), asked("full", wide))
    mouse, (start, end) = me.page.mouse, me.ends("The flat")
    me.press("1")
    mouse.move(*end)
    mouse.down()
    # Only the private server follows a drag beyond the text's own margin.
    mouse.move(*start, steps=4)
    mouse.move(1 if sitting.scripted else start[0] - 14, start[1])
    mouse.up()
    me.submit()

    mouse.move(*(left := me.ends("it")[0]))
    mouse.down()
    mouse.move(left[0] + 4, left[1], steps=2)
    mouse.up()
    me.press("Shift", "2")
    me.submit()
    assert sitting.stored() == [{"The flat": "positive"}, {"flat white": "negative"}]


@in_chromium
@pytest.mark.parametrize("sitting", ["plain"], indirect=True)
def test_a_later_facet_is_no_slip_and_a_key_that_undid_a_retyping_is(sitting):
    me = sitting.begin(asked("full", WHITE), asked("full", WHITE))
    me.submit()
    me.click("white")
    me.press("2", "1")
    me.drag("soup")
    me.submit()
    sitting.project.add_types(["food"], facet="category")
    sitting.stored()
    (warning,) = sitting.warnings.seen
    assert "may also have retyped «white»" in warning
