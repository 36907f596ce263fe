import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.service import client_for
from lowdisc.surrogates import load
from tests.service.support import finished, fresh, refused
from tests.service.test_arrays import upload

DESIGN = {"generator": "lattice", "n": 64, "dimension": 3, "seed": 1}
X = [[0.1, 0.2, 0.3], [0.9, 0.5, 1.0]]


def points(client, design):
    return np.array(client.get("/v1/points", params=design).json()["points"])


def function(x):
    return np.exp(x @ [1, 0.5, 0.2])


def fit(client, design=DESIGN, **fields):
    body = {"design": design, "values": function(points(client, design)).tolist(), **fields}
    body |= {"family": "fast"} if body.get("method", "gp") == "gp" else {}
    return finished(client, body, "/v1/surrogates")["result"]


def predict(client, surrogate, **body):
    response = client.post(f"/v1/surrogates/{surrogate['id']}/predict", json={"x": X, **body})
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("method", ["gp", "kernel", "trig"])
def test_the_export_predicts_what_the_service_does(client, method):
    surrogate, variance = fit(client, method=method), method == "gp"
    assert client.get(f"/v1/surrogates/{surrogate['id']}").json() == surrogate
    model = load(io.BytesIO(client.get(f"/v1/surrogates/{surrogate['id']}/export").content))
    found = predict(client, surrogate, variance=variance, confidence=0.9, gradient=True, covariance=variance)
    assert_array_equal(found.pop("gradient"), model.gradient(X)[:, 0])
    if variance:
        assert_allclose(np.diagonal(found.pop("covariance")), found["variance"])
    expected = model.predict(X, variance=variance, confidence=0.9)._asdict()
    assert found == {name: part.tolist() for name, part in expected.items() if part is not None}


def test_the_same_values_are_fitted_once_however_they_come(client):
    x = points(client, DESIGN)[::-1]
    table = "a;b;c;y\n" + "".join(
        f"{a:.4f};{b:.4f};{c:.4f};{y}\n" for a, b, c, y in np.c_[x, function(points(client, DESIGN))[::-1]]
    )
    array = client.post("/v1/arrays", content=table).json()
    assert array["columns"] == ["a", "b", "c", "y"]
    assert fit(client, values={"array": array["id"]}, loss="gcv")["id"] == fit(client, loss="gcv")["id"]
    refused(client.delete(f"/v1/arrays/{array['id']}"), 409, "surrogates/")


@pytest.mark.slow
def test_a_surrogate_outlives_the_processes_that_made_it(running, client):
    surrogate = fit(client, DESIGN | {"generator": "sobol"})
    before = predict(client, surrogate, variance=True)
    api = running.api()
    api.kill()
    api.wait()
    with client_for(running.url) as again:
        assert predict(again, surrogate, variance=True) == before


@pytest.mark.parametrize("generator", ["lattice", "sobol"])
def test_an_extension_is_the_fit_on_all_points(client, generator):
    design, fields = DESIGN | {"generator": generator}, {"alpha": 2, "hyperparameters": {"nugget": 1e-6}}
    surrogate = fit(client, design, **fields)
    x = points(client, design | {"n": 128})
    body = {"values": function(x)[:63:-1].tolist(), "x": x[:63:-1].tolist()}
    extended = finished(client, body, f"/v1/surrogates/{surrogate['id']}/extend")["result"]
    assert (extended["n"], extended["extends"], extended["hyperparameters"]["nugget"]) == (
        128,
        surrogate["id"],
        1e-6,
    )
    assert predict(client, extended) == predict(client, fit(client, design | {"n": 128}, **fields))
    url = f"/v1/surrogates/{extended['id']}/extend"
    assert finished(client, {"values": {"problem": {"name": "algebraic"}}}, url)["result"]["n"] == 256
    refused(client.post(url, json={"values": body["values"], "count": 128}), 422, "64 rows for 128 points")


def test_any_runs_over_http(client):
    x = np.random.default_rng(0).random((30, 3))
    values = [None, *function(x)[1:]]
    surrogate = finished(
        client, {"x": x.tolist(), "values": values, "family": "stationary"}, "/v1/surrogates"
    )["result"]
    assert (surrogate["design"], surrogate["missing"], surrogate["upper"]) == (
        None,
        [0],
        x.max(axis=0).tolist(),
    )
    more = {"x": X, "values": function(np.array(X)).tolist()}
    extended = finished(client, more, f"/v1/surrogates/{surrogate['id']}/extend")["result"]
    mean = predict(client, extended)["mean"]
    assert (extended["n"], mean) == (32, pytest.approx(more["values"], 0.01))
    answer = client.post("/Evaluate", json={"name": extended["id"], "input": X[:1]}).json()
    assert answer["output"] == [[pytest.approx(mean[0])]]
    bulk = finished(client, {"surrogate": extended["id"], "design": DESIGN}, "/v1/predictions")["result"]
    assert bulk["shape"] == [64]


def test_a_problem_needs_no_generator(client):
    body = {"design": {"n": 20, "dimension": 2}, "values": {"problem": {"name": "keister"}}}
    design = finished(client, body, "/v1/surrogates")["result"]["design"]
    assert design.items() >= {"generator": "sobol", "n": 32, "count": 20, "seed": 0}.items()
    refused(client.post("/v1/surrogates", json=body | {"values": [1.0] * 20}), 422, "design.generator")


def test_a_generator_for_one_n_cannot_be_extended(client):
    generator = finished(client, fresh())["result"]["id"]
    surrogate = fit(client, {"generator": generator}, method="kernel")
    refused(client.post(f"/v1/surrogates/{surrogate['id']}/extend", json={"values": [0] * 64}), 422, "n_min")
    refused(client.delete(f"/v1/generators/{generator}"), 409)
    refused(
        client.post(f"/v1/surrogates/{surrogate['id']}/predict", json={"x": X, "variance": True}), 422, "gp"
    )


def test_bulk_predictions(client):
    x = points(client, DESIGN)
    surrogate = fit(client, values=np.c_[function(x), np.sin(9 * x[:, 0])].tolist())
    design = DESIGN | {"seed": 2, "n": 128, "replications": 2}
    at = points(client, design).reshape(-1, 3)
    expected = predict(client, surrogate, x=at.tolist(), variance=True)
    for where, shape in (
        ({"design": design}, [2, 128, 2]),
        ({"x": {"array": upload(client, at).json()["id"]}}, [256, 2]),
    ):
        result = finished(
            client, {"surrogate": surrogate["id"], "variance": True, **where}, "/v1/predictions"
        )["result"]
        assert result["shape"] == shape
        assert result["expires_at"]
        for name, values in expected.items():
            found = client.get(f"/v1/arrays/{result[name]['id']}").json()["values"]
            assert_allclose(np.reshape(found, (256, 2)), values, rtol=1e-6, atol=1e-9)
    for changes, word in (
        ({"n": 1 << 30, "generator": "sobol"}, "slices"),
        ({"measure": "normal"}, "same measure"),
    ):
        refused(
            client.post("/v1/predictions", json={"surrogate": surrogate["id"], "design": DESIGN | changes}),
            422,
            word,
        )


def test_bad_input_is_refused_before_any_job(client):
    surrogate, jobs = fit(client), client.get("/v1/jobs").json()
    x = points(client, DESIGN)
    x[5, 1] = 1.25
    for fields, words in (
        ({"values": [1.0] * 63}, ("63 rows for 64 points",)),
        ({"method": "kernel", "values": [1.0] * 9 + [None] * 55}, ("values", "row 9")),
        ({"x": x.tolist()}, ("x: row 5", "1.25")),
        ({"family": "fast", "design": DESIGN | {"generator": "sobol", "randomize": "owen"}}, ("Owen", "lms")),
        ({"terms": 5}, ("terms: unknown field",)),
        ({"method": "spline"}, ("gp", "trig")),
    ):
        body = {"method": "gp", "design": DESIGN, "values": [1.0] * 64} | fields
        refused(client.post("/v1/surrogates", json=body), 422, *words)
    assert client.get("/v1/jobs").json() == jobs
    refused(
        client.post(f"/v1/surrogates/{surrogate['id']}/predict", json={"x": x.tolist()}), 422, "row 5", "1.25"
    )
    refused(client.get(f"/v1/surrogates/{surrogate['id']}/export?format=pickle"), 422, "npz")


def test_direct_predictions_are_limited(client):
    example = client.get("/openapi.json").json()["components"]["schemas"]["FitRequest"]["examples"][0]
    surrogate = finished(client, example, "/v1/surrogates")["result"]
    body = {"x": {"array": upload(client, np.full((400_000, 3), 0.5)).json()["id"]}, "variance": True}
    refused(client.post(f"/v1/surrogates/{surrogate['id']}/predict", json=body), 422, "/v1/predictions")
    assert client.delete(f"/v1/surrogates/{surrogate['id']}").status_code == 204
    refused(client.post(f"/v1/surrogates/{surrogate['id']}/predict", json={"x": X}), 404)
