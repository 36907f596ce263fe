"""Finding things on the web page, and working it."""

import os
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

MARKUP = '<a href="/x">a</a><img src=x> & b'
ALGEBRAIC = {"problem": {"name": "algebraic"}}
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 700}
PATIENCE = 1000 * int(os.environ.get("LOWDISC_TEST_PATIENCE", 120))
"""Milliseconds to wait for anything. Fewer seconds in the variable make a failing test fail sooner."""


@contextmanager
def new_tab(browser, url, **options):
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@contextmanager
def watched(page, url):
    """Meanwhile the page must raise no script error, and call no site but `url`."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "request": lambda sent: url in sent.url or faults.append(sent.url),
    }
    for listener in listeners.items():
        page.on(*listener)
    yield page
    for listener in listeners.items():
        page.remove_listener(*listener)
    assert not faults


@contextmanager
def visit(browser, url, **options):
    """A watched tab of its own."""
    with new_tab(browser, url, **options) as page, watched(page, url):
        yield page


def leave(page):
    """Ends the view, without loading the page again."""
    page.goto("/#/nowhere")
    expect(page.get_by_role("alert")).to_have_text("There is no such page.")


def card(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def traces(place, index=0):
    """The data of a plot, once it is drawn."""
    plot = place.locator(".plot:has(.trace)").nth(index)
    return plot.evaluate("plot => plot.data.map(({name, x, y}) => ({name, x, y}))")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def enter(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def tab_to(page, target):
    """Reaches a control by the Tab key alone."""
    target = target.element_handle()
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("the keyboard does not reach it")


@contextmanager
def held(running):
    """While this lasts, no job ends."""
    with ExitStack() as stack:
        for child in (running.computing(), running.computing(quick=True)):
            child.suspend()
            stack.callback(child.resume)
        yield


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
