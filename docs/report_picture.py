"""Remake the README's picture from a simulation's report: python -m docs.report_picture FILE"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 975})
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        page.screenshot(path=Path(__file__).parent / "images" / "report.png")
        browser.close()
