import io

import numpy as np
import pytest
from scipy import stats

import lowdisc
from lowdisc.integration.integrate import integrate
from lowdisc.points.generate import points
from tests.service.support import finished, fresh, job_when, refused

PATH = "/v1/integrals"
KEISTER = {"values": {"problem": {"name": "keister"}}, "dimension": 3, "abs_tol": 1e-5}
DESIGN = {"generator": "sobol", "n": 32, "dimension": 2, "seed": 7, "replications": 4}
DISTRIBUTION = {"problem": {"name": "algebraic"}, "design": DESIGN, "t": [1]}


def test_problems_give_weights_that_construct(client):
    items = client.get("/v1/problems").json()["items"]
    assert [item["name"] for item in items] == ["keister", "algebraic", "elliptic", "asian"]
    for item in items:
        assert (
            len(finished(client, {"n": 64, "dimension": 4, "weights": item["weights"]})["result"]["z"]) == 4
        )
    facts = client.post("/v1/problems", json={"problem": {"name": "algebraic"}, "dimension": 50}).json()
    assert facts["exact"] == pytest.approx(1.165633561033521, rel=1e-14)


@pytest.mark.parametrize("method", ["replications", "bayesian"])
def test_a_problem_to_a_tolerance(client, method):
    job = finished(client, KEISTER | {"method": method}, PATH)
    result = job["result"]
    assert result["converged"] is True
    assert result["estimate"] == pytest.approx(2.168309102165481, abs=1e-5)
    assert client.get(f"{PATH}/{result['id']}").json() == result
    assert finished(client, result["request"], PATH)["id"] == job["id"]
    assert finished(client, KEISTER | {"method": method, "seed": 1}, PATH)["id"] != job["id"]
    short = finished(client, KEISTER | {"method": method, "max_n": 100}, PATH)["result"]
    assert (short["n"], short["converged"]) == (64, False)
    assert client.delete(f"{PATH}/{result['id']}").status_code == 204
    refused(client.get(f"{PATH}/{result['id']}"), 404)


def test_inline_and_uploaded_values_are_one_job(client):
    values = np.exp(points(**DESIGN))
    job = finished(client, {"design": DESIGN, "values": values.tolist()}, PATH)
    assert job["result"]["upper"] == list(integrate(values, design=DESIGN).upper)
    assert job["result"]["standard_error"] == pytest.approx(stats.sem(values.mean(axis=1)), rel=1e-9)
    assert finished(client, job["result"]["request"], PATH)["id"] == job["id"]
    np.save(file := io.BytesIO(), values)
    array = client.post("/v1/arrays", content=file.getvalue()).json()["id"]
    assert finished(client, {"design": DESIGN, "values": {"array": array}}, PATH)["id"] == job["id"]


def test_a_constructed_generator_to_a_tolerance(client):
    embedded, single = (
        finished(client, fresh(n=4096, **more))["result"]["id"] for more in ({"n_min": 512}, {})
    )
    result = finished(client, KEISTER | {"generator": embedded, "abs_tol": 1e-12}, PATH)["result"]
    assert (result["n"], result["generator"], result["converged"]) == (4096, embedded, False)
    refused(client.post(PATH, json=KEISTER | {"generator": single}), 422, "n_min")


def test_a_long_integral_shows_progress_and_is_cancelled(client):
    problem = {"name": "elliptic", "space_dimension": 2, "cells": 64}
    job = client.post(PATH, json={"values": {"problem": problem}, "dimension": 20, "abs_tol": 1e-15}).json()
    job_when(client, job, lambda job: job["progress"] > 0)
    client.post(f"/v1/jobs/{job['id']}/cancel")
    assert job_when(client, job, lambda job: job["state"] != "running")["state"] == "cancelled"


def test_a_distribution(client):
    body = DISTRIBUTION | {"design": DESIGN | {"dimension": 1}, "t": [0.1, 0.8, 3]}
    result = finished(client, body, "/v1/distributions")["result"]
    assert result["cdf"] == pytest.approx([0, 1 / 3, 1])
    assert result["pdf"] == pytest.approx([0, 2 / 0.8**2 / (np.pi * 0.75**0.5), 0])


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (PATH, KEISTER | {"abs_tol": None}, "abs_tol"),
        (PATH, KEISTER | {"dimension": 200_000}, "dimension"),
        (PATH, KEISTER | {"confidence": 95}, "confidence"),
        (PATH, KEISTER | {"method": "bayesian", "generator": "iid"}, "method = bayesian needs a lattice"),
        (PATH, KEISTER | {"values": {"problem": {"name": "algebraic", "scale": 1}}}, "reach zero"),
        (PATH, {"design": DESIGN, "values": [1.0] * 127}, "shape"),
        (PATH, {"design": DESIGN | {"replications": None}, "values": [1.0] * 32}, "at least 2"),
        (PATH, {"design": DESIGN, "values": KEISTER["values"], "method": "bayesian"}, "one point set"),
        ("/v1/distributions", DISTRIBUTION | {"problem": {"name": "keister"}}, "monotone"),
        ("/v1/distributions", DISTRIBUTION | {"design": DESIGN | {"replications": None}}, "replications"),
    ],
)
def test_bad_requests_make_no_job(client, path, body, words):
    before = client.get("/v1/jobs", params={"limit": 1}).json()["items"]
    refused(client.post(path, json=body), 422, words)
    after = client.get("/v1/jobs", params={"limit": 1}).json()["items"]
    assert [job["id"] for job in after] == [job["id"] for job in before]


@pytest.fixture(params=["library", "client"])
def api(request, client):
    if request.param == "library":
        yield lowdisc
    else:
        with lowdisc.Client(str(client.base_url)) as lab:
            yield lab


def test_a_file_gives_its_columns_and_a_failed_run_is_refused(api, tmp_path):
    design, file = lowdisc.Design(**DESIGN), tmp_path / "runs.csv"
    x = design.points().reshape(-1, 2)
    table = np.column_stack([x, x.prod(axis=1), x.sum(axis=1)])[::-1]
    for names in (("lift", "drag"), ("mass", "cost")):  # Equal values must not share a stored result.
        np.savetxt(file, table, delimiter=",", header=",".join(["a", "b", *names]), comments="")
        found = api.integrate(file, design=design, columns=names[1])
        assert isinstance(found, lowdisc.Integral)
        assert found.estimate == pytest.approx(x.sum(axis=1).mean())
        assert (found.columns.outputs, found.columns.x) == ((names[1],), ("a", "b"))
    assert api.integrate(str(file), design=DESIGN).columns.outputs == names

    table[5, 3] = np.nan
    np.savetxt(file, table, delimiter=",", header="a,b,mass,cost", comments="")
    for values in (file, table[:, 3], lambda x: np.where(np.arange(len(x)) == 5, np.nan, 1)):
        with pytest.raises(lowdisc.InvalidRequest, match="row 5"):
            api.integrate(values, design=design)
    assert api.integrate(file, design=design, columns=["mass"]).estimate == pytest.approx(table[:, 2].mean())


def test_a_function_gets_batches_and_a_stored_generator(api, client):
    with lowdisc.Client(str(client.base_url)) as lab:
        rule = lab.construct(**fresh(n=512, n_min=64))
    sizes = []

    def function(x):
        sizes.append(len(x))
        return np.exp(x.sum(axis=1))

    found = api.integrate(function, generator=rule, dimension=2, abs_tol=1e-15, batch=100)
    assert (found.n, found.generator, found.converged) == (512, rule.id, False)
    assert "no more points" in found.notes[-1]
    assert (max(sizes), sum(sizes)) == (100, found.evaluations)
    assert found.estimate == pytest.approx(np.expm1(1) ** 2, rel=1e-4)


def test_the_service_judges_a_hard_function_as_the_rule_did(api):
    def function(u):
        return np.column_stack([(u[:, 0] < 0.3) + 3 * u[:, 1], u[:, 2] ** -0.5])

    options = {"dimension": 5, "rel_tol": 0.03, "min_n": 32}
    found, expected = api.integrate(function, **options), lowdisc.StoppingRule(**options).run(function)
    assert (found.n, found.converged, found.notes) == (expected.n, True, expected.notes)
    assert found.n > 32
    assert found.upper == pytest.approx(expected.upper, rel=1e-12)


def test_ratios_controls_and_tolerances_by_output(client):
    values = np.exp(points(**DESIGN | {"dimension": 3}))
    options = {"ratios": [[1, 0]], "control_means": [np.e - 1], "abs_tol": [None, 1, 0.1]}
    job = finished(client, {"design": DESIGN, "values": values.tolist()} | options, PATH)
    expected = integrate(values, design=DESIGN, **options).model_dump(mode="json")
    for name in ("estimate", "covariance", "ratios", "converged"):
        assert job["result"][name] == expected[name]
    assert finished(client, job["result"]["request"], PATH)["id"] == job["id"]
    other = job["result"]["request"] | {"ratios": [[0, 1]]}
    assert finished(client, other, PATH)["result"]["ratios"] != expected["ratios"]
    refused(client.post(PATH, json=other | {"ratios": [[2, 0]]}), 422, "from 0 to 1")
    control = {"integrals": [[1.0]], "allowances": [0]}
    refused(client.post(PATH, json=other | {"surrogate_control": control}), 422, "surrogate_control")


def test_an_expensive_problem(client):
    body = {"values": {"problem": {"name": "algebraic", "model": "affine"}}, "dimension": 5, "abs_tol": 1e-7}
    plain, result = (finished(client, body | more, PATH)["result"] for more in ({}, {"expensive": True}))
    assert (result["converged"], result["controlled"]) == (True, [True])
    assert result["estimate"] == pytest.approx(result["exact"], abs=2e-7)
    assert 5 * result["evaluations"] < plain["evaluations"]
