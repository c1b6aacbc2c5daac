"""Every page is looked at in Chromium. With TESTS_SCREENSHOTS=FOLDER, each check of a layout leaves pictures there."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from placement.web import binding_pages
from tests.api.conftest import api, each_api, serve

__all__ = ["api", "each_api", "serve"]

WIDTHS = {"desktop": 1280, "tablet": 900, "phone": 375}
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll('.card')]
    .filter(each => each.scrollWidth > each.clientWidth + 1)
    .map(each => each.querySelector('table')?.id ?? each.tagName)"""


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser, monkeypatch):
    """`visit(url, path)` gives the open page. A `token` is given as a user would, when the browser asks."""
    monkeypatch.setattr(binding_pages, "EXPLANATION_SECONDS", 60)
    opened = []

    def open_page(url, path, token=None):
        credentials = {"username": "anyone", "password": token} if token else None
        opened.append(browser.new_page(base_url=url, http_credentials=credentials))
        opened[-1].goto(path)
        return opened[-1]

    yield open_page
    for page in opened:
        page.close()


@pytest.fixture
def assert_fits():
    """Nothing on the page has to be scrolled sideways, at any width."""

    def check(page, name):
        for device, width in reversed(WIDTHS.items()):
            page.set_viewport_size({"width": width, "height": 800})
            if "TESTS_SCREENSHOTS" in os.environ:
                page.screenshot(path=Path(os.environ["TESTS_SCREENSHOTS"], f"{name}-{device}.png"), full_page=True)
            assert page.evaluate(TOO_WIDE) == [], f"{name} on a {device}"

    return check
