"""Named inputs through HTTP, the client and the command line."""

import csv
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lowdisc
from lowdisc import Design, InvalidRequest
from tests.service.test_commands import alone as alone
from tests.service.test_commands import served as served
from tests.service.test_twins import api as api

pytestmark = pytest.mark.xdist_group("service")

INPUTS = [
    {"name": "load", "unit": "kN", "distribution": "lognormal", "log_mean": 2, "log_sd": 0.3},
    {"name": '=gap, "a";b', "distribution": "triangular", "lower": 0, "mode": 1, "upper": 4},
    {"name": "index", "distribution": "discrete", "values": [1, 2, 3]},
]
NAMES = [one["name"] for one in INPUTS]
NAMED = {"inputs": INPUTS, "correlation": [[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]]}
DESIGN = {"generator": "sobol", "n": 32, "seed": 1, **NAMED}
X = Design(**DESIGN).points()
NEW = Design(**DESIGN | {"seed": 2, "n": 8}).points()
MEAN = 2 + 5 / 3 + 2


def f(x):
    return np.log(x[:, 0]) + x[:, 1] + x[:, 2]


def table(x, values=True):
    """The runs backwards, with the columns in another order."""
    columns = {"index": x[:, 2], "y": f(x), "'" + NAMES[1]: x[:, 1], "Load (kN)": x[:, 0]}
    if not values:
        del columns["y"]
    writer = csv.writer(text := io.StringIO())
    writer.writerows([columns, *np.column_stack(list(columns.values()))[::-1].tolist()])
    return text.getvalue().encode()


def test_csv_has_a_header_and_run_numbers(client):
    part = DESIGN | {"start": 3, "count": 2, "replications": 2}
    header, *rows = csv.reader(io.StringIO(client.post("/v1/points", json=part | {"format": "csv"}).text))
    assert header == ["run", "load", "'" + NAMES[1], "index"]
    assert [row[0] for row in rows] == ["3", "4", "35", "36"]
    assert_array_equal(np.array(rows, float)[:, 1:], Design(**part).points().reshape(4, 3))
    assert client.post("/v1/points", json=DESIGN).json() == {"names": NAMES, "points": X.tolist()}


def test_a_body_without_inputs_gives_what_the_url_does(client):
    design = {"generator": "sobol", "n": 4, "dimension": 2, "seed": 1, "format": "csv"}
    posted, got = client.post("/v1/points", json=design), client.get("/v1/points", params=design)
    assert (posted.content, posted.headers["etag"]) == (got.content, got.headers["etag"])
    assert "POST /v1/points" in client.get("/v1/points", params=design | {"inputs": "a"}).json()["detail"]


@pytest.mark.parametrize("fields", [{"sd": -1}, {"sd": 1, "lower": 99}])
def test_impossible_parameters_are_refused_at_once(client, fields):
    inputs = [{"name": "load", "distribution": "normal", "mean": 0, **fields}]
    for path, body in (
        ("points", {"generator": "sobol", "n": 4, "seed": 1}),
        ("surrogates", {"x": [1, 2, 3], "values": [1, 2, 3]}),
    ):
        answer = client.post(f"/v1/{path}", json=body | {"inputs": inputs})
        assert (answer.status_code, "input `load`" in answer.json()["detail"]) == (422, True)


def test_points_and_integrals(api, tmp_path):
    assert_array_equal(api.points("sobol", n=32, seed=1, **NAMED), X)
    assert api.integrate(f, abs_tol=2e-3, **NAMED).estimate == pytest.approx(MEAN, abs=2e-3)
    design = Design(**DESIGN, replications=8)
    (path := tmp_path / "runs.csv").write_bytes(table(design.points().reshape(-1, 3)))
    expected = api.integrate(f, design=design)
    assert expected.lower < MEAN < expected.upper
    assert api.integrate(path, design=design).estimate == pytest.approx(expected.estimate, rel=1e-12)


def test_a_stopping_rule_keeps_its_inputs(tmp_path):
    rule = lowdisc.StoppingRule(abs_tol=1e-9, **NAMED)
    rule.step(f)
    rule.save(tmp_path / "rule.npz")
    assert_array_equal(lowdisc.StoppingRule.load(tmp_path / "rule.npz").ask(), rule.ask())


@pytest.mark.parametrize("points", [{"design": DESIGN}, NAMED], ids=["design", "no design"])
def test_a_table_is_fitted_and_extended_by_name(api, points):
    model = api.fit(table(X), family="polynomial", groups=[NAMES[:2]], **points)
    assert (model.inputs.names, model.result.columns["outputs"]) == (NAMES, ["y"])
    assert model.result.sensitivity.names == [f"load + {NAMES[1]}", "index"]
    assert model.result.integral.mean == pytest.approx(MEAN, abs=1e-2)
    by_name = dict(zip(NAMES[::-1], NEW.T[::-1], strict=True))
    assert_allclose(model.predict(by_name).mean, f(NEW), atol=1e-4)
    longer = model.extend(table(NEW))
    assert (longer.runs, longer.inputs) == (40, model.inputs)
    assert lowdisc.load(longer.export()).training.inputs == model.inputs
    with pytest.raises(InvalidRequest, match=r"`load` is -1\.0"):
        model.predict([-1, 1, 1])


def test_a_table_that_lacks_an_input_is_refused(api):
    with pytest.raises(InvalidRequest, match="some inputs by name, but not `load`"):
        api.fit(table(X).replace(b"Load", b"force"), **NAMED)


def test_other_inputs_are_another_job_and_umbridge_has_the_users_units(client):
    def fit(**named):
        body = {"x": X.tolist(), "values": f(X).tolist(), "family": "polynomial", **named}
        return client.post("/v1/surrogates?wait=60", json=body).json()["result"]["id"]

    name = fit(**NAMED)
    assert name != fit(inputs=INPUTS)
    found = client.post("/Evaluate", json={"name": name, "input": NEW[:1].tolist()}).json()
    assert_allclose(found["output"], [f(NEW[:1])], atol=1e-4)
    array = client.post("/v1/arrays", content=table(NEW, values=False)).json()["id"]
    found = client.post(f"/v1/surrogates/{name}/predict", json={"x": {"array": array}}).json()
    assert_allclose(found["mean"], f(NEW)[::-1], atol=1e-4)


@pytest.mark.parametrize("where", ["alone", "served"])
def test_the_command_line_takes_its_own_table_back(where, request, tmp_path):
    run = request.getfixturevalue(where)
    (tmp_path / "inputs.json").write_text(json.dumps(NAMED))
    design = "--inputs inputs.json -n 32 --seed 1"
    header, *lines = run(f"points sobol {design}").stdout.splitlines()
    rows = [f"{y},{line}" for y, line in zip(f(X), lines, strict=True)]
    (tmp_path / "runs.csv").write_text("\n".join([f"y,{header}", *rows[::-1]]))
    for points in (f"-g sobol {design}", "--inputs inputs.json"):
        found = json.loads(run(f"fit runs.csv {points} --family polynomial -o model.npz").stdout)
        assert found["columns"]["outputs"] == ["y"]
    predicted = run("predict model.npz runs.csv").stdout.splitlines()[1:]
    assert_allclose(np.array(predicted, float), f(X)[::-1], atol=1e-4)
