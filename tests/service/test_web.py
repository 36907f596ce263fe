"""The web page, in Chromium. Every test also fails on a script error, or a request to another site."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS
from tests.service.support import endless, eventually, finished, fresh, refused, under_way
from tests.service.test_keys import lab  # noqa: F401

_CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]
_MARKUP = '<a href="/x">a</a><img src=x> & b'
_ALGEBRAIC = {"problem": {"name": "algebraic"}}

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    if _CHROMIUM is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=_CHROMIUM, args=_QUIET, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def page(browser, running, client):
    faults = []
    with browser.new_context(base_url=running.url, permissions=["clipboard-read"]) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: running.url in sent.url or faults.append(sent.url))
        yield page
    assert not faults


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


def test_files_are_served_under_a_policy(client):
    for path in ("/", "/static/main.js", "/static/plotly.min.js"):
        response = client.get(path)
        assert "script-src 'self';" in response.headers["content-security-policy"]
        assert client.get(path, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
    refused(client.get("/static/%2e%2e/api.py"), 404)


def test_construct_look_and_search(page, client):
    page.goto("/#/construct")
    enter(
        page, {"Points": "2^8", "Dimension": "5", "Embedded from": "100", "Permanent name": "From-the-form"}
    )
    press(page, "Construct")
    expect(page.get_by_role("alert")).to_contain_text("powers of 2")
    enter(page, {"Embedded from": "16", "Decay": "2.25"})
    press(page, "Construct")
    expect(page.locator("h1")).to_have_text("From-the-form")

    stored = client.get("/v1/generators/From-the-form").json()
    assert (stored["n"], stored["n_min"], stored["request"]["weights"]["gamma"]["decay"]) == (256, 16, 2.25)
    assert traces(card(page, "Error by dimension"))[0]["y"] == stored["criterion_by_dimension"]
    enter(page, {"Coordinate up": "4"})
    expect(card(page, "Projection")).to_contain_text("coordinate 4")
    (drawn,), x = traces(card(page, "Projection")), client.get("/v1/points?generator=From-the-form").json()
    assert [drawn["x"], drawn["y"]] == np.array(x["points"]).T[[0, 3]].tolist()

    page.go_back()
    expect(page.get_by_label("Decay", exact=True)).to_have_value("2.25")
    finished(client, fresh())
    page.get_by_role("link", name="Catalogue").click()
    enter(page, {"Search": "m-the-F"})
    expect(page.locator("tbody tr")).to_have_text([re.compile("From-the-form")])
    enter(page, {"Dimension": "6"})
    expect(page.locator("main")).to_contain_text("No generator matches")


def test_spod_weights_extend_a_polynomial_lattice(page, client):
    base = finished(client, fresh(n=32, dimension=2, kind="polynomial_lattice", modulus=41))["result"]
    page.goto("/#/construct?kind=polynomial_lattice&type=spod&n=32&dimension=3&name=spod-from-the-form")
    enter(page, {"Modulus": "41", "Extend": base["id"], "Decay": "1", "Scale": "1.5"})
    press(page, "Construct")
    expect(page.locator("h1")).to_have_text("spod-from-the-form")
    request = client.get("/v1/generators/spod-from-the-form").json()["request"]
    assert (request["modulus"], request["extend"]) == (41, base["id"])
    assert request["weights"]["gamma"] == [[1.5, 2.25], [0.75, 0.5625], [0.5, 0.25]]


@pytest.mark.parametrize("disturbance", ["edit", "reload"])
def test_a_name_lands_on_the_vector_that_it_was_asked_for(page, client, running, disturbance):
    name, decay = f"before-the-{disturbance}", 3 + len(disturbance)
    page.goto(f"/#/construct?n=64&dimension=3&decay={decay}&name={name}")
    children = [running.computing(), running.computing(quick=True)]
    with ExitStack() as stack:
        for child in children:
            child.suspend()
            stack.callback(child.resume)
        press(page, "Construct")
        expect(page.locator("main")).to_contain_text(f"will be named {name}")
        enter(page, {"Permanent name": "for-the-next", "Decay": "1.5"})
        if disturbance == "reload":
            page.reload()
    eventually(lambda: client.get(f"/v1/generators/{name}").is_success)
    if disturbance == "edit":
        expect(page.locator("h1")).to_have_text(name)
    stored = client.get(f"/v1/generators/{name}").json()
    assert (stored["names"], stored["request"]["weights"]["gamma"]["decay"]) == ([name], decay)
    refused(client.get("/v1/generators/for-the-next"), 404)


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


def test_import_a_file_that_needs_its_number_of_points(page):
    page.goto("/")
    file = {"name": "z.txt", "mimeType": "text/plain", "buffer": b"1 1\n2 55\n"}
    page.locator("input[type=file]").set_input_files(file)
    enter(page, {"The file's points": "144"})
    press(page, "Import")
    expect(page.locator("pre")).to_have_text("1, 55")


def test_a_col_file_is_read_from_its_lowest_bit(page):
    matrices = b"1 2 4\n7 3 5\n"
    page.goto("/")
    file = {"name": "net.COL", "mimeType": "text/plain", "buffer": matrices}
    with page.expect_response(re.compile("/import")) as answer:
        page.locator("input[type=file]").set_input_files(file)
    assert answer.value.url.endswith("?format=col")
    assert answer.value.json()["matrices"] == [[4, 2, 1], [7, 6, 5]]


def test_import_a_file(page):
    page.goto("/")
    file = {"name": "z.txt", "mimeType": "text/plain", "buffer": b"# lattice\n2\n89\n1\n34\n"}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("pre")).to_have_text("1, 34")


def test_watch_and_cancel_jobs(page, client):
    page.goto("/#/construct?n=2^20&dimension=50000&decay=2.125")
    press(page, "Construct")
    expect(page.locator(".badge")).to_have_text("running")
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")

    job = under_way(client, endless())
    page.get_by_role("link", name="Jobs").click()
    row = page.locator("tr", has_text=job["id"][:10])
    press(row, "Cancel")
    expect(row).to_contain_text("cancelled")
    assert client.get(f"/v1/jobs/{job['id']}").json()["state"] == "cancelled"


def test_surrogates(page, client):
    design = {"generator": "lattice", "n": 64, "dimension": 2, "seed": 1, "lower": [1, 4], "upper": [3, 5]}
    x = np.array(client.get("/v1/points", params=design).json()["points"])
    body = {"design": design, "values": np.sin([np.pi, 2 * np.pi] * x).tolist()}
    gp = finished(client, body | {"method": "gp"}, "/v1/surrogates")["result"]
    page.goto(f"/#/surrogates/{gp['id']}?output=2&through=1.5,4.25")
    lower, mean, upper = (traces(card(page, "Slices"), 1)[index] for index in (0, 2, 1))
    assert (mean["x"][0], mean["x"][-1]) == (4, 5)
    along = {"x": [[1.5, value] for value in mean["x"]], "variance": True}
    predicted = client.post(f"/v1/surrogates/{gp['id']}/predict", json=along).json()
    for name, trace in {"lower": lower, "mean": mean, "upper": upper}.items():
        assert trace["y"] == [outputs[1] for outputs in predicted[name]]
    assert traces(card(page, "Sensitivity"))[1]["y"] == gp["sensitivity"]["total"][1]
    enter(page, {"Through the point": "9"})
    expect(page.get_by_role("alert")).to_contain_text("outside")

    network = body | {"method": "dnn", "depth": 1, "width": 4, "max_epochs": 3}
    dnn = finished(client, network, "/v1/surrogates")["result"]
    page.goto(f"/#/surrogates/{dnn['id']}")
    assert traces(card(page, "Loss"))[0]["y"] == [step["training_error"] for step in dnn["history"]]

    series = body | {"method": "trig", "alpha": 2, "weights": {"type": "product", "gamma": [1, 1]}}
    page.goto(f"/#/surrogates/{finished(client, series, '/v1/surrogates')['result']['id']}")
    expect(page.locator("h1")).to_have_text("Fourier series")
    np.testing.assert_allclose(traces(card(page, "Sensitivity"))[0]["y"], [2**0.5 * np.pi, 0], atol=0.05)


def test_a_surrogate_of_named_inputs(page, client):
    inputs = {
        _MARKUP: {"distribution": "lognormal", "log_mean": 0, "log_sd": 0.3, "unit": "kN"},
        "bolts": {"distribution": "discrete", "values": [4, 2]},
        "gap": {"lower": 0, "upper": 1},
    }
    named = {"inputs": inputs, "correlation": [["bolts", "gap", 0.3]]}
    x = client.post("/v1/points", json={"generator": "sobol", "n": 16, "seed": 1, **named}).json()["points"]
    body = {"family": "polynomial", "x": x, "values": np.sum(x, axis=1).tolist(), **named}
    page.goto(f"/#/surrogates/{finished(client, body, '/v1/surrogates')['result']['id']}")
    assert traces(card(page, "Slices"), 1)[2]["x"] == [2, 4]
    expect(card(page, "Slices")).to_contain_text(f"{_MARKUP} (kN)")
    expect(card(page, "Sensitivity").locator(".xtick")).to_have_text([_MARKUP, "bolts + gap"])


@pytest.mark.parametrize("outputs", [1, MAX_REPORTED_OUTPUTS + 1])
def test_a_surrogate_of_any_points(page, client, outputs):
    x = np.random.default_rng(0).uniform([1, 4], [3, 5], (24, 2))
    values = np.outer(x[:, 0] ** 2 + np.sin(9 * x[:, 1]), 1 + np.arange(outputs)).tolist()
    values[3] = [None] * outputs
    body = {"method": "gp", "family": "polynomial", "x": x.tolist(), "values": values}
    gp = finished(client, body, "/v1/surrogates")["result"]
    assert gp["design"] is None
    page.goto(f"/#/surrogates/{gp['id']}")
    along = traces(card(page, "Slices"), 1)[2]["x"]
    assert [along[0], along[-1]] == [gp["lower"][1], gp["upper"][1]]
    expect(page.locator(".facts")).to_contain_text("Failed runs1")
    bars = card(page, "Sensitivity").locator(".plot:has(.errorbar)").evaluate("plot => plot.data[1]")
    ends = [
        np.subtract(bars["y"], bars["error_y"]["arrayminus"]),
        np.add(bars["y"], bars["error_y"]["array"]),
    ]
    np.testing.assert_allclose(np.transpose(ends), gp["sensitivity"]["total_interval"], atol=1e-12)


def test_slices_are_predicted_in_parts_if_the_service_asks(page, client):
    design = {"generator": "lattice", "n": 16, "dimension": 1, "seed": 1}
    gp = finished(
        client, {"method": "gp", "family": "fast", "design": design, "values": _ALGEBRAIC}, "/v1/surrogates"
    )["result"]

    def refuse_many(route):
        if len(route.request.post_data_json["x"]) > 50:
            return route.fulfill(status=422, json={"type": "urn:lowdisc:prediction_too_large", "detail": ""})
        return route.continue_()

    page.route("**/predict", refuse_many)
    page.goto(f"/#/surrogates/{gp['id']}")
    mean = traces(card(page, "Slices"))[2]
    whole = client.post(f"/v1/surrogates/{gp['id']}/predict", json={"x": [[x] for x in mean["x"]]}).json()
    assert mean["y"] == pytest.approx(whole["mean"])


def test_a_study_whose_label_stays_text(page, client):
    body = _ALGEBRAIC | {"dimension": 2, "n": [8, 16], "methods": [{"method": "sobol", "label": _MARKUP}]}
    study = finished(client, body, "/v1/studies")["result"]
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/#/studies")
    page.get_by_role("link", name=study["id"][:10]).click()
    assert traces(page)[0]["y"] == study["curves"][0]["error"]
    expect(page.locator(".legendtext")).to_have_text(_MARKUP)
    expect(page.locator("td").first).to_have_text(_MARKUP)
    assert page.locator("main img, main svg a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(f"/#/studies/{'0' * 32}")
    expect(page.get_by_role("alert")).to_contain_text("0" * 32)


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
    press(page, "Construct")
    expect(page.get_by_role("alert")).to_contain_text("read-only")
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
