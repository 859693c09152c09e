"""An annotator at a real browser, with a mouse and a keyboard."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

TEXT = ".lsf-htx-richtext"
_PATIENCE = 120_000

# The rectangle of the first place where some words stand in the sentence, marked or not.
_BOX = """([selector, words]) => {
    const root = document.querySelector(selector);
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const at = walker.currentNode.data.indexOf(words);
        if (at < 0) continue;
        const range = document.createRange();
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + words.length);
        return range.getBoundingClientRect().toJSON();
    }
}"""


class Annotator:
    def __init__(self, page):
        self.page = page

    def open(self, link):
        """Go to a labelling stream."""
        self.page.goto(link)
        self.page.wait_for_selector(TEXT)

    def sees(self, words):
        """Wait for a task, and for its editor to take keys."""
        expect(self.page.locator(TEXT)).to_contain_text(words, timeout=_PATIENCE)
        self.page.wait_for_function("window.Htx && !Htx.isLoading && !Htx.isSubmitting")
        self.page.wait_for_timeout(700)

    def marked(self):
        """The text of each span that is shown."""
        return self.page.locator(f"{TEXT} .htx-highlight").all_text_contents()

    def chosen(self):
        """The name of each choice that is ticked."""
        boxes = self.page.locator(".lsf-choices input:checked").all()
        return [box.get_attribute("name") for box in boxes]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def arm(self, name, key):
        """Have a label ready to draw with. Its key would put it away if it is ready already."""
        if not self.page.locator(".lsf-label_selected", has_text=name).count():
            self.press(key)

    def drag(self, words):
        box = self.page.evaluate(_BOX, [TEXT, words])
        y = box["top"] + box["height"] / 2
        before = len(self.marked())
        self.page.mouse.move(box["left"] + 1, y)
        self.page.mouse.down()
        self.page.mouse.move(box["right"] - 1, y, steps=4)
        self.page.mouse.up()
        expect(self.page.locator(f"{TEXT} .htx-highlight")).not_to_have_count(before)

    def click(self, words):
        box = self.page.evaluate(_BOX, [TEXT, words])
        self.page.mouse.click(box["left"] + box["width"] / 2, box["top"] + box["height"] / 2)
        # The editor finishes selecting a span in a timer, which undoes any label's key that was
        # pressed first. Only a program is that quick. Timers of one delay run in order.
        self.page.evaluate("new Promise(done => setTimeout(done))")

    def submit(self, key="Control+Enter"):
        with self.page.expect_response(
            lambda reply: "/annotations" in reply.url and reply.request.method == "POST"
        ) as saved:
            self.press(key)
        assert saved.value.ok, saved.value.text()


@contextmanager
def annotator_at(url, email, password, *, width=1280, height=720):
    """A logged-in browser: ``PARTIALAB_CHROMIUM``, or chromium on the path, or Playwright's."""
    program = os.environ.get("PARTIALAB_CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(_PATIENCE)
        # The page would call on other hosts, and its tips would make the server do so.
        page.route(lambda to: not to.startswith(url) or "/heidi-tips" in to, lambda r: r.abort())
        page.goto(f"{url}/user/login/")
        page.fill("#email", email)
        page.fill("#password", password)
        with page.expect_navigation(wait_until="commit"):
            page.click("button[type=submit]")
        yield Annotator(page)
        browser.close()
