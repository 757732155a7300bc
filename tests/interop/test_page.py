"""The built-in page and its charts, in headless Chromium."""

from page_lab import expect, in_browser

pytestmark = in_browser


def test_the_demo_has_charts(lab, page):
    page.goto(lab.swarmscope("demo"))
    expect(page.locator("#charts")).to_be_visible()
