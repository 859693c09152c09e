"""An annotator at a real browser, with a mouse and a keyboard."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

TEXT = ".lsf-htx-richtext"
SPANS = f"{TEXT} .htx-highlight:not([class*=htx-highlight-highlight-])"
_PATIENCE = 60_000

# Where a drag over the first place that has some words begins and ends, marked or not.
_ENDS = """([selector, words]) => {
    const root = document.querySelector(selector);
    const at = typeof words === "string" ? root.textContent.indexOf(words) : words[0];
    const end = typeof words === "string" ? at + words.length : words[1];
    const boxOf = (offset) => {
        const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (walker.nextNode() && offset >= walker.currentNode.length) {
            offset -= walker.currentNode.length;
        }
        const range = document.createRange();
        range.setStart(walker.currentNode, offset);
        range.setEnd(walker.currentNode, offset + 1);
        return [...range.getClientRects()].find((box) => box.width);
    };
    const isBackward = (offset) => /[\\u0590-\\u06ff]/.test(root.textContent[offset]);
    return [[at, isBackward(at)], [end - 1, !isBackward(end - 1)]].map(([offset, right]) => {
        const box = boxOf(offset);
        return [right ? box.right - 1 : box.left + 1, box.top + box.height / 2];
    });
}"""
# The editor draws the spans and binds the keys after it has shown the text.
_READY = """(last) => {
    const answer = window.Htx?.annotationStore?.selected;
    if (window.isLeft || !answer || Htx.isLoading || Htx.isSubmitting) return false;
    if (Htx.noTask) return true;
    return Htx.task.id !== last && document.querySelector(".lsf-htx-richtext")
        && answer.objects.every((text) => text.isReady);
}"""
# What follows each span on the screen.
_TAGS = """(spans) => spans.flatMap((span) => {
    const { display, content } = getComputedStyle(span, "::after");
    if (display === "none" || content === "none") return [];
    const isAttribute = content.startsWith("attr(");
    return isAttribute ? span.getAttribute(content.slice(5, -1)) : content.slice(1, -1);
})"""


class Annotator:
    def __init__(self, page):
        self.page = page

    def open(self, link):
        """Go to a labelling stream."""
        self.go(link)
        self.wait()

    def go(self, link):
        # In Firefox, `goto` now and then takes its own navigation for one that interrupts it.
        self.page.evaluate("(link) => { window.isLeft = true; location.href = link; }", link)

    def wait(self, last=None):
        """Wait until a task other than ``last`` takes keys, or the queue is empty."""
        self.page.wait_for_function(_READY, arg=last, polling=10)

    def task(self):
        """The data of the task that is shown, or None at the end of the queue."""
        return self.page.evaluate("Htx.noTask ? null : Htx.task.dataObj")

    def sees(self, words):
        expect(self.page.locator(TEXT)).to_contain_text(words, timeout=_PATIENCE)

    def is_scripted(self):
        return bool(self.page.locator("html.partialab-scripted").count())

    def marked(self):
        """The text of each span that is shown."""
        return self.page.locator(SPANS).all_text_contents()

    def tags(self):
        """The types that the sentence shows."""
        return self.page.locator(f"{TEXT} .htx-highlight").evaluate_all(_TAGS)

    def has_selection(self):
        """Whether a span is shown as selected."""
        return bool(self.page.locator(f"{SPANS}.__active").count())

    def chosen(self):
        """The name of each choice that is ticked."""
        boxes = self.page.locator(".lsf-choices input:checked").all()
        return [box.get_attribute("name") for box in boxes]

    def warning(self):
        """Why the answer was not submitted, in a line of the screen or in a dialog."""
        shown = self.page.locator("[data-warning], .ant-modal-confirm-content")
        return shown.get_attribute("data-warning") or shown.text_content()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self._pause()

    def ends(self, words):
        """The two ends on the screen of some words, or of a ``(start, end)`` in UTF-16 units."""
        return self.page.evaluate(_ENDS, [TEXT, words])

    def drag(self, words):
        start, end = self.ends(words)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()
        self._pause()

    def click(self, words):
        (left, top), (right, bottom) = self.ends(words)
        self.page.mouse.click((left + right) / 2 if top == bottom else left + 3, top)
        self._pause()

    def _pause(self):
        # The editor finishes selecting a span in a timer, which undoes any label's key that was
        # pressed first. Only a program is that quick. Timers of one delay run in order.
        self.page.evaluate("new Promise(done => setTimeout(done))")

    def save_draft(self):
        """Do now what the editor does every five seconds."""
        self.page.evaluate("Htx.annotationStore.selected.saveDraft().then(() => null)")

    def submit(self, key="Control+Enter"):
        """Submit or skip, and wait for the next task."""
        last = self.page.evaluate("Htx.task.id")
        self.page.keyboard.press(key)
        self.wait(last)


def firefox():
    """The program, if it is installed. Playwright drives it through WebDriver BiDi."""
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def browser_of(name="chromium"):
    """Firefox, or else ``PARTIALAB_CHROMIUM``, or chromium on the path, or Playwright's."""
    with sync_playwright() as playwright:
        if name == "firefox":
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=firefox())
        else:
            program = os.environ.get("PARTIALAB_CHROMIUM") or shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def logged_in(browser, url, email, password, *, width=1280, height=720):
    """An annotator in a new window of ``browser``."""
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(_PATIENCE)
    # The page would call on other hosts, and its tips would make the server do so.
    page.route(lambda to: not to.startswith(url) or "/heidi-tips" in to, lambda r: r.abort())
    (person := Annotator(page)).go(f"{url}/user/login/")
    page.fill("#email", email)
    page.fill("#password", password)
    page.click("button[type=submit]")
    page.locator(".lsf-menu-header").wait_for()
    return person


@contextmanager
def annotator_at(url, email, password, **size):
    """A logged-in annotator in Chromium."""
    with browser_of() as browser:
        yield logged_in(browser, url, email, password, **size)
