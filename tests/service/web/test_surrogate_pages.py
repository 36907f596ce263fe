"""Surrogates on the web page."""

import numpy as np
import pytest
from playwright.sync_api import expect

from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS
from tests.service.support import finished
from tests.service.web.support import ALGEBRAIC, MARKUP, card, enter, traces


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
        MARKUP: {"distribution": "lognormal", "log_mean": 0, "log_sd": 0.3, "unit": "kN"},
        "bolts": {"distribution": "discrete", "values": [4, 2]},
        "gap": {"lower": 0, "upper": 1},
    }
    named = {"inputs": inputs, "correlation": [["bolts", "gap", 0.3]]}
    x = client.post("/v1/points", json={"generator": "sobol", "n": 16, "seed": 1, **named}).json()["points"]
    body = {"family": "polynomial", "x": x, "values": np.sum(x, axis=1).tolist(), **named}
    page.goto(f"/#/surrogates/{finished(client, body, '/v1/surrogates')['result']['id']}")
    assert traces(card(page, "Slices"), 1)[2]["x"] == [2, 4]
    expect(card(page, "Slices")).to_contain_text(f"{MARKUP} (kN)")
    expect(card(page, "Sensitivity").locator(".xtick")).to_have_text([MARKUP, "bolts + gap"])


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
        client, {"method": "gp", "family": "fast", "design": design, "values": ALGEBRAIC}, "/v1/surrogates"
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
