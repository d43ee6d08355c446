"""Headless Chromium for tests of pages."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def open_page(path):
    """A file as a Playwright page, which must fetch nothing else and log no error.

    The test is skipped where there is no Chromium; $CHROMIUM names one that is not on the PATH.
    """
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs Chromium")
    address, fetched, errors = Path(path).resolve().as_uri(), [], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(address)
        yield page
    assert [url for url in fetched if not url.startswith("data:")] == [address]
    assert errors == []
