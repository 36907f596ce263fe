"""The web page, in Chromium. Every test also fails on a script error, or a request to another site."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.web.support import PATIENCE, visit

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


@pytest.fixture
def page(browser, running, client):
    with visit(browser, running.url, permissions=["clipboard-read"]) as page:
        yield page
