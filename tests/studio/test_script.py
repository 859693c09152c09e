"""The keys and checks that only the private server's script gives, in a real browser."""

import pytest

from tests.studio.sitting import IN_BROWSER, SUGGESTED, WHITE, asked, in_chromium, in_firefox_too

pytestmark = IN_BROWSER


@in_firefox_too
@pytest.mark.parametrize("sitting", ["private"], indirect=True)
def test_the_private_server_takes_keys_and_drags_in_either_order(sitting):
    me = sitting.begin(*[asked("full", WHITE)] * 4, asked("sentence", SUGGESTED))
    for words, key in (("staff", "2"), ("soup", "3")):
        me.drag(words)
        me.press(key)
    me.drag("flat white")
    me.submit("Enter")

    me.press("Tab", "2", "Tab", "3")
    me.submit("Enter")

    me.press("Tab", "2", "Control+z", "Escape")
    me.drag("flat white")
    me.press("Control+z")
    assert (me.marked(), me.tags()) == (["white"], ["positive"])
    me.submit("Enter")

    me.press("2", "Enter")
    assert "You chose negative, but no span has taken it" in me.warning()
    me.submit("Enter")

    me.press("1", "2")
    assert me.chosen() == ["positive", "negative"]
    me.press("0", "3")
    me.submit("Enter")
    assert sitting.stored() == [
        {"flat white": "positive", "staff": "negative", "soup": "neutral"},
        {"white": "neutral"},
        WHITE,
        WHITE,
        {"neutral"},
    ]


@in_chromium
@pytest.mark.parametrize("sitting", ["private"], indirect=True)
def test_no_later_key_or_drag_changes_a_span_that_is_finished(sitting):
    me = sitting.begin(*[asked("full")] * 2, asked("full", SUGGESTED), asked("full", WHITE))
    me.drag("soup")
    me.press("1")
    me.click("soup")
    me.press("2", "3")
    me.drag("staff")
    me.submit()

    me.drag("soup")
    me.press("1", "2")
    me.drag("staff")
    me.press("3")
    me.submit()

    me.click("white")
    me.page.keyboard.down("Control")
    me.click("staff")
    me.page.keyboard.up("Control")
    me.press("2", "3")
    me.drag("soup")
    me.submit()

    me.drag("flat white")
    me.press("2")
    me.drag("soup")
    assert "Your last key retyped “flat white”" in me.warning()
    assert sitting.stored() == [
        *[{"soup": "negative", "staff": "neutral"}] * 2,
        {"white": "negative", "staff": "negative", "soup": "neutral"},
    ]


@in_chromium
@pytest.mark.parametrize("sitting", ["private"], indirect=True)
def test_keys_do_nothing_behind_the_instructions_and_work_after_them(sitting):
    me = sitting.begin(asked("type", WHITE, at="white"))
    me.page.get_by_role("button", name="Instructions").click()
    me.page.get_by_text("How to answer").wait_for()
    me.press("2", "Escape")
    me.page.get_by_text("How to answer").wait_for(state="hidden")
    me.submit("Enter")
    assert sitting.stored() == [WHITE]
