"""The web page, in Chromium. Every test also fails on a script error, or a request to another site."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.web.support import DESKTOP, PATIENCE, leave, new_tab, visit, watched

_CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def browser():
    if _CHROMIUM is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=_CHROMIUM, args=_QUIET, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="package")
def shared_tab(browser, running):
    with new_tab(browser, running.url, viewport=DESKTOP) as page:
        yield page


@pytest.fixture
def page(request, browser, running, client):
    """A new tab costs more than most tests, so they share one, except those with keys."""
    if "lab" in request.fixturenames:
        with visit(browser, running.url, permissions=["clipboard-read"]) as page:
            yield page
        return
    with watched(request.getfixturevalue("shared_tab"), running.url) as page:
        yield page
        page.context.set_offline(False)
        page.unroute_all(behavior="ignoreErrors")
        leave(page)
        page.evaluate("sessionStorage.clear()")
        page.set_viewport_size(DESKTOP)
