"""The main paths as a lab serves them: over plain HTTP on an address that is not loopback, with keys.

A browser withholds its secure-context APIs there, such as `navigator.clipboard` and `crypto.randomUUID`.
"""

import os
import secrets
import shutil
import socket
import socketserver
import subprocess
from contextlib import ExitStack, suppress
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.service.test_keys import lab  # noqa: F401
from tests.service.web.support import PATIENCE, PHONE, fits_the_screen, tab_to, visit

_FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def elsewhere(running):
    """The URL of the shared service at an address of this test's own, which only this machine can reach."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("an address needs root and `ip`")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(running.url.rpartition(":")[2]))) as service:
                Thread(target=_pour, args=(self.request, service), daemon=True).start()
                _pour(service, self.request)

    # 198.18.0.0/15 is set aside for tests.
    # A new interface would make Chromium drop its requests; a route does not.
    address = f"198.18.{secrets.randbelow(256)}.1"
    with ExitStack() as stack:
        subprocess.run(["ip", "route", "add", "local", address, "dev", "lo"], check=True)
        stack.callback(subprocess.run, ["ip", "route", "delete", "local", address, "dev", "lo"], check=True)
        relay = stack.enter_context(socketserver.ThreadingTCPServer((address, 0), Relay))
        relay.daemon_threads = True
        Thread(target=relay.serve_forever, daemon=True).start()
        stack.callback(relay.shutdown)
        yield f"http://{address}:{relay.server_address[1]}"


def test_the_keyboard_alone_on_a_phone(browser, elsewhere, lab):  # noqa: F811
    with visit(browser, elsewhere, viewport=PHONE) as page:

        def use(role, name, keys="\n"):
            tab_to(page, page.get_by_role(role, name=name, exact=True).first)
            page.keyboard.type(keys)

        def arrive(title):
            expect(page.locator("h1")).to_have_text(title)
            expect(page.locator("h1")).to_be_focused()

        page.goto("/")
        assert not page.evaluate("isSecureContext")
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(lab.secrets["ada"] + "\n")
        arrive("Start")
        tab_to(page, page.get_by_role("link", name="I need a rule"))
        page.keyboard.press("Enter")
        arrive("Construct a generator")
        use("textbox", "Points", "128")
        use("textbox", "Dimension", "3")
        page.reload()
        use("textbox", "Permanent name", "by-keyboard\n")
        arrive("by-keyboard")
        use("link", "Get points")
        arrive("Points")
        with page.expect_download() as download:
            use("button", "Download")
        assert (
            download.value.path().read_bytes()
            == lab.ada.get("/v1/points?generator=by-keyboard&seed=1&format=csv").content
        )
        use("button", "Copy curl")
        expect(page.get_by_role("status")).to_contain_text("Copied.")
        assert fits_the_screen(page)

        use("link", "Integrals")
        arrive("Integrals")
        use("textbox", "Relative tolerance", "0.02\n")
        arrive("Integral of keister")
        expect(page.locator(".plot:has(.trace)")).to_have_count(2)
        assert fits_the_screen(page)


@pytest.fixture
def marionette():
    return pytest.importorskip("marionette_driver", reason="it needs telnetlib, which Python 3.13 lacks")


@pytest.fixture
def firefox(marionette, tmp_path):
    """Mozilla's own driver, since Playwright drives only its own build of Firefox."""
    if _FIREFOX is None:
        pytest.skip("no Firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    driver = marionette.marionette.Marionette(
        bin=_FIREFOX,
        headless=True,
        port=port,
        prefs=saving,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "log"),
    )
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


def test_firefox(elsewhere, marionette, firefox, lab, tmp_path):  # noqa: F811
    missing = (marionette.errors.NoSuchElementException, marionette.errors.StaleElementException)
    wait = marionette.Wait(firefox, PATIENCE / 1000, 0.05, missing)

    def find(path):
        return wait.until(lambda _: firefox.find_element("xpath", path), message=path)

    def choose(path):
        file = find("//input[@type='file']")
        firefox.execute_script("arguments[0].hidden = false", [file])
        file.send_keys(str(path))

    plotted = "//*[@role='figure']//*[contains(@class, 'point')]"
    firefox.navigate(f"{elsewhere}/#/construct?n=64&dimension=3&decay=2.75&name=by-firefox")
    find("//input[@type='password']").send_keys(lab.secrets["ada"] + marionette.keys.Keys.ENTER)
    find("//button[.='Construct']").click()
    find("//h1[.='by-firefox']")
    find(plotted)

    design = f"generator=by-firefox&n=64&dimension=3&seed={2**64 - 1}&replications=4"
    firefox.navigate(f"{elsewhere}/#/integrals?source=values&{design}")
    firefox.refresh()
    find("//button[.='Download']").click()
    points, expected = tmp_path / "points.csv", lab.ada.get(f"/v1/points?{design}&format=csv").text
    wait.until(lambda _: points.exists() and points.read_text() == expected)
    (tmp_path / "values.csv").write_text(
        "\n".join(f"{row},{1 + float(row.split(',')[0])}" for row in expected.split())
    )
    choose(tmp_path / "values.csv")
    find("//p[contains(., 'has 256 rows')]")
    find("//button[.='Integrate these values']").click()
    assert float(find("//dt[.='Estimate']/../dd").text) == pytest.approx(1.5, abs=0.01)

    find("//nav/a[.='Jobs']").click()
    assert find("//tbody//*[contains(@class, 'badge')]").text == "succeeded"
