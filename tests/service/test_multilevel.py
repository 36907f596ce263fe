"""Multilevel estimates, random fields and studies: the service and the commands agree with the library."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lowdisc
from tests.service.support import fresh, refused
from tests.service.test_commands import invoke

POINTS = np.random.default_rng(1).random((40, 2))
ELLIPTIC = {"name": "elliptic"}


def euler(x, level):
    return (1 + x[:, 0] / 2**level) ** 2**level


def test_the_client_gives_the_librarys_estimates(lab):
    rule = lab.construct(**fresh(n=4096, n_min=2))
    for model, fields in ((euler, {"cost": 2}), (ELLIPTIC, {"coarsest": 2})):
        options = {"dimension": 3, "abs_tol": 1e-3} | fields
        found, expected = (
            lab.multilevel(model, generator=rule.id, **options),
            lowdisc.multilevel(model, generator=rule, **options),
        )
        assert (found.estimate, found.cost) == pytest.approx((expected.estimate, expected.cost))
    assert lab.get("multilevel", found.id)["request"]["generator"] == rule.id


def test_mistakes_are_refused_before_a_job_is_made(client):
    body = {"problem": ELLIPTIC, "dimension": 3, "abs_tol": 1e-3}
    refused(client.post("/v1/multilevel", json=body | {"max_level": 1}), 422, "three levels")
    refused(client.post("/v1/multilevel", json=body | {"max_level": 20}), 422, "past the limits")
    refused(client.post("/v1/fields", json={"points": [0, 1], "length": 1, "weights": [1]}), 422, "weights")


@pytest.mark.parametrize("fields", [{"points": POINTS, "modes": 5}, {"grid": (4, 3)}, {"points": [0.5]}])
def test_a_stored_field_is_the_librarys(lab, fields):
    found, expected = (api.random_field(length=0.3, variance=2, **fields) for api in (lab, lowdisc))
    u = np.random.default_rng(2).random((3, expected.dimension))
    assert_allclose(lab.field(found.id)(u), expected(u))
    assert_allclose(found.b, expected.b)
    stored = lab.get("fields", found.id)
    assert lab.construct(n=16, dimension=found.dimension, weights=stored["weights"]).n == 16
    if "modes" in fields:
        assert_allclose(lab.array(stored["arrays"]["modes"]), expected.modes)
        assert_allclose(found.on([[0.1, 0.2]])(u), expected.on([[0.1, 0.2]])(u))


def test_the_client_studies_functions_and_costs(lab):
    rule = lab.construct(**fresh(n=64, n_min=16))
    methods = ["sobol", {"method": "lattice", "generator": rule}]
    own = lab.study(lambda x: x.prod(axis=1), dimension=3, n=[16, 64], methods=methods, exact=1 / 8)
    assert b"lattice: rate" in lab.plot(own)
    options = {"dimension": 3, "tolerances": [1e-3, 3e-4], "replications": 2}
    found, expected = (api.study(ELLIPTIC, **options) for api in (lab, lowdisc))
    assert [curve.x for curve in found.curves] == [curve.x for curve in expected.curves]
    assert b"cost, in solves" in lab.plot(found)


@pytest.mark.parametrize("served", [False, True])
def test_the_commands(served, client, running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url, line = running.url if served else None, "multilevel --problem elliptic -d 3 --abs-tol 1e-5"
    expected = lowdisc.multilevel(ELLIPTIC, dimension=3, abs_tol=1e-5).estimate
    assert float(invoke(f"{line} --get estimate", url).stdout) == pytest.approx(expected)
    assert "The bias is not met" in invoke(f"{line} --max-level 2", url, status=8).stderr

    areas = np.arange(40) % 3 + 0.5
    np.savetxt("mesh.csv", np.c_[POINTS, areas], delimiter=",", header="x,y,area", comments="")
    done = invoke(
        "field mesh.csv --x-columns x,y --weights area --length 0.3,0.5 --modes 4 -o modes.npy", url
    )
    field = lowdisc.random_field(POINTS, weights=areas, length=(0.3, 0.5), modes=4)
    assert_allclose(json.loads(done.stdout)["b"], field.b)
    assert_allclose(np.load("modes.npy"), field.modes)

    invoke("study --problem algebraic -d 2 --methods sobol --set n=[16,32] -o study.svg", url)
    assert "sobol: rate" in (tmp_path / "study.svg").read_text()
