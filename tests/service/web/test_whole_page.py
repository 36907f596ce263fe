"""What every view of the web page shares: its files, keys and ways of working it."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.service.support import refused
from tests.service.test_keys import lab  # noqa: F401
from tests.service.web.support import enter, press


def test_files_are_served_under_a_policy(client):
    for path in ("/", "/static/main.js", "/static/plotly.min.js"):
        response = client.get(path)
        assert "script-src 'self';" in response.headers["content-security-policy"]
        assert client.get(path, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
    refused(client.get("/static/%2e%2e/api.py"), 404)


def test_typed_lists_are_read_rightly_or_refused(page):
    weights = [0.9, 0.5, 0.25]
    spellings = ["0,9; 0,5; 0,25", "0,9;0,5;0,25;", "0,9 0,5\t0,25", "0.9,0.5,0.25", "[.9, .5, 2.5e-1]"]
    read = dict.fromkeys([*spellings, "0.9; 0.5 ; 0.25", "9,0e-1; 0,5; 0,25"], weights) | {
        "1; 0,5": [1, 0.5],
        "1,0.5": [1, 0.5],
        "1, 0": [1, 0],
        "1,1,0": [1, 1, 0],
        "1e-2,1e-3": [0.01, 0.001],
        "−1,5; 0,125": [-1.5, 0.125],
    }
    ambiguous = ["0,9", "0,9,0,5,0,25", "0,9, 0,5", "1,2, 3", "0,9; 0.5", "1,000; 2", "1.000,5; 2", "1,234.5"]
    malformed = ["", "1,,2", "1;;2", "1,0,05", "0x10", "1e999", "1/2"]
    page.goto("/")
    found = page.evaluate(
        """async (texts) => {
            const { numbers } = await import("/static/numbers.js");
            return texts.map((text) => {
                try { return numbers(text, "Terms"); } catch (error) { return error.message.slice(0, 7); }
            });
        }""",
        texts := [*read, *ambiguous, *malformed],
    )
    assert dict(zip(texts, found, strict=True)) == read | dict.fromkeys(ambiguous + malformed, "Terms: ")

    page.goto("/#/construct")
    enter(page, {"Or list the terms": spellings[0]})
    expect(page.locator("pre")).to_contain_text('"gamma": [0.9, 0.5, 0.25]')
    page.get_by_label("Type").select_option("spod")  # Here a semicolon ends a coordinate's list.
    expect(page.get_by_role("alert")).to_contain_text("two ways")


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_keys_downloads_and_commands(page, lab, tmp_path):  # noqa: F811
    secret, addresses = lab.secrets["ci"], []
    page.on("request", lambda sent: addresses.append(sent.url))
    page.goto(f"/#/points?n=8&seed={2**64 - 1}")
    enter(page, {"API key": "wrong"})
    press(page, "Use this key")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    enter(page, {"API key": secret})
    press(page, "Use this key")

    expected = lab.ci.get(f"/v1/points?generator=sobol&n=8&dimension=10&seed={2**64 - 1}&format=csv").content
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == expected
    press(page, "Copy curl")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"LOWDISC_KEY": secret, "no_proxy": "*"}
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "points.csv").read_bytes() == expected
    assert secret not in "".join([command, page.url, page.content(), *addresses])

    page.get_by_role("link", name="Construct").click()
    expect(page.get_by_role("status")).to_contain_text("The key ci is read-only")
    expect(page.get_by_role("button", name="Construct")).to_be_disabled()
    press(page, "Forget key")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("h1")).to_have_text("This service needs a key")


def test_try_it_out_in_the_docs(page):
    page.goto("/docs")
    for name in ("get_points", "evaluate_generator"):
        call = page.locator(f".opblock[id$='-{name}']")
        call.locator(".opblock-summary-control").click()
        press(call, "Try it out")
        press(call, "Execute")
        expect(call.locator(".live-responses-table .response .response-col_status")).to_have_text("200")
