"""Surrogates on the web page: from a table, and their reports."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS
from tests.service.support import finished
from tests.service.test_keys import lab  # noqa: F401
from tests.service.web.support import ALGEBRAIC, PHONE, card, enter, fits_the_screen, traces

DESIGN = {"generator": "sobol", "n": 64, "dimension": 2, "seed": 1}
FAST = {"family": "fast", "alpha": 2}


def fitted(client, **body):
    return finished(client, body, "/v1/surrogates")["result"]


def opened(page, surrogate, query=""):
    """The report, once it is whole."""
    page.goto(f"/#/surrogates/{surrogate['id']}?{query}")
    expect(page.locator("main")).to_contain_text(surrogate["id"])
    expect(page.get_by_role("button", name="Download the report")).to_be_enabled()
    return page.locator(".report")


def shares(row):
    """The percentages in a row of Sobol' indices."""
    return [float(text) for text in re.findall(r"([\d.]+)%", row.inner_text())]


def slice_ends(report):
    """Of each slice's curve, from what a screen reader is told."""
    labels = report.locator(".slices [role=img]").evaluate_all("all => all.map((one) => one.ariaLabel)")
    return np.array(
        [re.search(r"from (\S+) to (\S+)$", one.replace("−", "-")).groups() for one in labels], float
    )


def test_from_a_table_to_a_named_surrogate(page, client):
    x = np.random.default_rng(0).uniform([1, 4], [3, 5], (12, 2)).round(2)
    rows = [
        f"{i};{a};ok;{'' if i == 3 else 2 * a + b};{b};{9 + i % 5};{i if i > 1 else '1 m'}"
        for i, (a, b) in enumerate(x, 1)
    ]
    table = "\n".join(["run;gap [mm];status;flow (l/s);Température;seconds;depth", *rows]).replace(".", ",")
    page.set_viewport_size(PHONE)
    page.goto("/#/surrogates")
    file = {"name": "runs.csv", "mimeType": "text/csv", "buffer": table.encode("cp1252")}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_label("Role of seconds").select_option("ignored")
    page.reload()
    expect(page.locator("h1")).to_have_text("runs.csv")
    expect(card(page, "Columns")).to_contain_text("predict flow (l/s) from gap [mm], Température.")
    expect(page.locator(".warning")).to_contain_text("depth cannot be used: “1 m” in row 1")
    assert fits_the_screen(page)
    enter(page, {"Permanent name": "not a name"})
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Permanent name: ")
    enter(page, {"Permanent name": "from-a-table"})
    page.keyboard.press("Enter")

    expect(page.locator("h1")).to_have_text("from-a-table")
    expect(page.locator(".output")).to_contain_text("flow (l/s)Good fit")
    expect(page.locator(".report .facts")).to_contain_text("Runs done11Runs failed1")
    expect(page.locator(".indices tbody th")).to_have_text(["gap (mm)", "Température"])
    low, high = x.min(axis=0), x.max(axis=0)
    np.testing.assert_allclose(
        slice_ends(page)[0], 2 * np.array([low[0], high[0]]) + (low + high)[1] / 2, 0.01
    )
    page.get_by_role("link", name="Surrogates").click()
    expect(page.locator("tr", has_text="from-a-table")).to_contain_text("flow (l/s)gap, Température")


def test_a_poor_fit_looks_poor(page, client):
    """Half of the second output's variance is the second input's, and the runs cannot resolve it."""
    a, b = np.transpose(client.get("/v1/points", params=DESIGN).json()["points"])
    values = np.column_stack([a + 2 * b, 6**0.5 * a + np.sin(997 * b**2)])
    report = opened(page, fitted(client, design=DESIGN, values=values.tolist(), **FAST), "through=0.5,0.25")
    expect(report.locator(".verdict")).to_have_text([re.compile("Good fit"), re.compile("Poor fit")])
    good, poor = report.locator(".output").all()
    assert good.locator(".unexplained, .warning").count() == 0
    assert shares(poor.locator(".unexplained"))[0] > 30
    *_, lower, upper = shares(poor.locator(".indices tr", has_text="x2"))
    assert lower < 50 < upper
    expect(poor.locator(".warning")).to_contain_text("may be wider")
    np.testing.assert_allclose(slice_ends(good), [[0.5, 2.5], [0.5, 1.5]], atol=0.05)
    enter(page, {"Through the point": "9"})
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Through the point: .* outside"))


def test_the_other_methods(page, client):
    design = DESIGN | {"generator": "lattice", "n": 512, "lower": [1, 4], "upper": [3, 5]}
    x = np.array(client.get("/v1/points", params=design).json()["points"])
    body = {"design": design, "values": (np.sin([np.pi, 2 * np.pi] * x) @ [1, 2]).tolist()}
    series = fitted(client, method="trig", alpha=2, weights={"type": "product", "gamma": [1, 1]}, **body)
    report = opened(page, series)
    expect(report.locator(".verdict")).to_contain_text("Not checked")
    assert report.locator(".square").count() == 0
    assert shares(report.locator(".indices tr", has_text="x2"))[0] == pytest.approx(80, abs=1)

    network = fitted(client, method="dnn", depth=1, width=4, max_epochs=3, **body)
    expect(opened(page, network).locator(".verdict")).to_contain_text("Poor fit")
    assert traces(card(page, "Loss"))[0]["y"] == [step["training_error"] for step in network["history"]]


def test_dependent_inputs_are_called_what_they_are(page, client):
    design = DESIGN | {"measure": "brownian"}
    paths = client.get("/v1/points", params=design).json()["points"]
    report = opened(page, fitted(client, design=design, values=np.sum(paths, axis=1).tolist(), **FAST))
    expect(report.locator(".indices tr:not(.unexplained) th:first-child")).to_have_text(
        ["Driver of the path", "component 1", "component 2"]
    )
    expect(report.locator(".slices .across")).to_have_text(["path at time 1/2", "path at time 2/2"])

    inputs = {"bolts": {"distribution": "discrete", "values": [4, 2]}, "gap": {"lower": 0, "upper": 1}}
    design = {
        "generator": "sobol",
        "n": 32,
        "seed": 1,
        "inputs": inputs,
        "correlation": [["bolts", "gap", 0.3]],
    }
    x = client.post("/v1/points", json=design).json()["points"]
    report = opened(page, fitted(client, design=design, values=np.sum(x, axis=1).tolist(), **FAST))
    expect(report.locator(".indices tbody tr:not(.unexplained) th")).to_have_text(["bolts + gap"])
    expect(report).to_contain_text("Rank correlations: bolts and gap: 0.3")
    assert report.locator(".slices circle").count() == 2


def test_one_output_of_a_field_has_its_own_indices(page, client):
    x = np.array(client.get("/v1/points", params=DESIGN).json()["points"])
    weights = np.linspace(0, 1, MAX_REPORTED_OUTPUTS + 1)
    values = np.sin(2 * np.pi * x) @ [1 - weights, weights]
    field = fitted(client, design=DESIGN, values=values.tolist(), **FAST)
    report = opened(page, field, f"output={len(weights)}")
    assert shares(report.locator(".indices tr", has_text="x2"))[0] > 99


def test_slices_are_predicted_in_parts_if_the_service_asks(page, client):
    def refuse_many(route):
        if len(route.request.post_data_json["x"]) > 30:
            return route.fulfill(status=422, json={"type": "urn:lowdisc:prediction_too_large", "detail": ""})
        return route.continue_()

    page.route("**/predict", refuse_many)
    model = fitted(client, design=DESIGN | {"dimension": 1}, values=ALGEBRAIC, **FAST)
    ends = client.post(f"/v1/surrogates/{model['id']}/predict", json={"x": [[0], [1]]}).json()["mean"]
    np.testing.assert_allclose(slice_ends(opened(page, model)), [ends], 1e-3)


def test_a_reader_sees_the_report_that_a_member_has_made(page, lab):  # noqa: F811
    body = {"design": DESIGN | {"seed": 77}, "values": ALGEBRAIC, **FAST}
    model = fitted(lab.ada, **body)
    settings = {"inputs": {"load": {"lower": 1, "upper": 2}}, "outputs": ["moment"]}
    campaign = lab.ada.post("/v1/campaigns", json=settings).json()
    page.add_init_script(f"sessionStorage.setItem('key', '{lab.secrets['ci']}')")
    expect(opened(page, model).locator(".verdict")).to_contain_text("Not checked")

    about = {"surrogate": model["id"], "outputs": [0]}
    finished(lab.ada, about | ALGEBRAIC, "/v1/validations")
    finished(lab.ada, about | {"thresholds": [[]]}, "/v1/summaries")
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("Good fit")
    expect(page.locator(".report")).to_contain_text("95% quantile")
    page.goto(f"/#/campaigns/{campaign['id']}")
    expect(card(page, "1. Get runs")).to_contain_text("Only ada and admins")
    expect(page.get_by_role("button", name="Make the report")).to_be_disabled()
