"""Headless Chromium for the tests of the built-in page. conftest.py offers these fixtures."""

import json
import os
import shutil

import pytest
from harness import ROOT, get
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1400, "height": 900}
PHONE = {"width": 375, "height": 700}
# One worker runs them all, so that one browser serves them all.
in_browser = pytest.mark.xdist_group("browser")

expect.set_options(timeout=60_000)


def api(url, path):
    return json.loads(get(f"{url}/api/v1/{path}"))


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


def serve_from_disk(page):
    """Lets a change to a script or style be tried without compiling."""

    def answer(route):
        route.fulfill(path=ROOT / "src/http/page" / route.request.url.split("/page/", 1)[1])

    page.route("**/page/**", answer)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = launch(playwright)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A test fails if it leaves anything in `page.errors`."""
    page = browser.new_page(viewport=DESKTOP)
    page.set_default_timeout(60_000)
    page.errors = []

    def note(line):
        # The browser itself reports each request that fails.
        if line.type == "error" and not line.text.startswith("Failed to load resource"):
            page.errors.append(line.text)

    page.on("console", note)
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    if os.environ.get("PAGE_FROM_DISK"):
        serve_from_disk(page)
    yield page
    page.context.close()
    assert page.errors == []
