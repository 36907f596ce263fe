"""What every view of the web page shares: its files, keys and ways of working it."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.service.support import finished, fresh, refused
from tests.service.test_keys import lab  # noqa: F401
from tests.service.web.support import MARKUP, PHONE, card, enter, fits_the_screen, leave, press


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
    leave(page)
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


def test_an_interval_has_the_digits_that_tell_its_ends_apart(page):
    shown = {
        (2, 1.73, 2.27): ["2.00", "1.73 to 2.27"],
        (-1234.5, -1534, -935): ["−1230", "−1530 to −935"],
        (1, 0.99999, 1.00001): ["1.000000", "0.9999900 to 1.000010"],
        (3, 0, 1.7e308): ["3.00", "0 to no bound"],
        (3, -1.7e308, 1.7e308): ["3.00", "no bound to no bound"],
        (5, 5, 5): ["5", "5 to 5"],
    }
    leave(page)
    found = page.evaluate(
        """async (cases) => {
            const { withInterval } = await import("/static/format.js");
            return cases.map(([estimate, lower, upper]) => withInterval({ estimate, lower, upper }));
        }""",
        [list(case) for case in shown],
    )
    assert found == list(shown.values())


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


def cut_down(document, names):
    """With only these operations, and the schemas that they lead to."""
    paths = {
        path: {method: one}
        for path, methods in document["paths"].items()
        for method, one in methods.items()
        if one["operationId"] in names
    }
    schemas = {}
    while lacking := set(re.findall(r'/schemas/([^"]+)', json.dumps([paths, schemas]))) - set(schemas):
        schemas |= {name: document["components"]["schemas"][name] for name in lacking}
    return document | {"paths": paths, "components": document["components"] | {"schemas": schemas}}


def test_try_it_out_in_the_docs(page, client):
    """Swagger UI's time grows with the document, all of which test_openapi_examples.py tries."""
    names = ("get_points", "evaluate_generator")
    document = cut_down(client.get("/openapi.json").json(), names)
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    page.goto("/docs")
    for name in names:
        call = page.locator(f".opblock[id$='-{name}']")
        call.locator(".opblock-summary-control").click()
        press(call, "Try it out")
        press(call, "Execute")
        expect(call.locator(".live-responses-table .response .response-col_status")).to_have_text("200")


_MISTAKES = {
    ("points?n=1000", None): r"^Points: .* not 1000; take 1024$",
    ("points?generator=alone&n=8&dimension=2", None): r"^Points: .*construct one for that n$",
    ("points?generator=nope", None): r"^Generator: .*the catalogue lists them",
    ("points?measure=normal&seed=", None): r"^Seed: give one",
    ("studies?from=0", "Run"): r"^Points, from: should be",
    ("studies?from=", "Run"): r"^Points, from: fill this in$",
    ("studies?from=256&to=64", "Run"): r"“Points, from” = 256 must not exceed “Points, to” = 64",
    ("studies?from=100&methods=sobol", "Run"): r"Points: .*take 128$",
    ("construct?n_min=2^20", "Construct"): r"^“Embedded from” = 1048576 must not exceed “Points”",
    ("construct?scale=-1", "Construct"): r"^Scale: should be",
    ("construct?type=regularity&decay=0.5", "Construct"): r"^The field's terms decay .* above 1$",
    ("integrals?generator=alone", "Integrate"): r"construct an embedded lattice$",
    ("integrals?problem=asian&asian.volatility=3", "Integrate"): r"^Volatility: should be",
}


def test_errors_speak_of_the_form(page, client):
    finished(client, fresh(n=13, name="alone"))
    for (route, button), expected in _MISTAKES.items():
        leave(page)
        page.goto(f"/#/{route}")
        if button:
            press(page, button)
        expect(page.get_by_role("alert")).to_have_text(re.compile(expected))

    page.route(
        "**/v1/integrals", lambda route: route.fulfill(status=422, json={"detail": f"Run `{MARKUP}` first"})
    )
    press(page, "Integrate")
    expect(page.get_by_role("alert").locator("code")).to_have_text(MARKUP)
    expect(page.get_by_role("alert")).to_have_text(f"Run {MARKUP} first")


def test_a_search_at_the_root_outlives_a_reload_and_finds_short_ids(page, client):
    job = finished(client, fresh(name="sought-at-the-root"))
    page.goto("/")
    enter(page, {"Search": "SOUGHT root"})
    page.reload()
    page.get_by_role("link", name="sought-at-the-root").click()
    expect(page.locator("h1")).to_have_text("sought-at-the-root")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("SOUGHT root")
    enter(page, {"Search": job["result"]["id"][:10]})
    expect(card(page, "Generators")).to_contain_text("sought-at-the-root")
    enter(page, {"Search": job["id"][:10]})
    card(page, "Jobs").get_by_role("link").click()
    expect(page.get_by_role("link", name="Open the generator")).to_be_visible()


def test_an_outage_loses_nothing_and_its_message_goes_with_it(page, client):
    for z in range(1, 53):
        client.post("/v1/generators/import", json={"n": 1009, "z": [1, z]}).raise_for_status()
    rows, alert = page.locator("tbody tr"), page.get_by_role("alert")

    @contextmanager
    def outage():
        page.context.set_offline(True)
        yield
        expect(alert).to_contain_text("not answering")
        page.context.set_offline(False)
        expect(alert).to_have_count(0)

    page.goto("/#/generators?n=1009")
    expect(rows).to_have_count(50)
    with outage():
        press(page, "Show more")
    expect(rows).to_have_count(50)
    press(page, "Show more")
    expect(rows).to_have_count(52)
    with outage():
        enter(page, {"Dimension": "2"})
    expect(rows).to_have_count(50)
    with outage():
        page.get_by_role("link", name="Studies").click()
    expect(page.locator("h1")).to_have_text("Studies")
    expect(page.locator("#health")).to_contain_text("workers")


def test_every_tab_fits_a_phone_and_labels_its_controls(page):
    page.set_viewport_size(PHONE)
    page.goto("/#/")
    for tab in page.get_by_role("navigation").get_by_role("link").all():
        expect(tab).to_be_in_viewport(ratio=1)
        tab.click()
        expect(tab).to_have_attribute("aria-current", "page")
        expect(page.locator("h1")).to_be_focused()
        assert fits_the_screen(page), tab.inner_text()
        nameless = page.locator("input:visible, select:visible").evaluate_all(
            "all => all.filter((one) => !one.labels.length && !one.ariaLabel).map((one) => one.outerHTML)"
        )
        assert not nameless
