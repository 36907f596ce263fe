"""`gradients` and `fidelities` through the library, the client, HTTP and the command line."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lowdisc
from lowdisc import Design, InvalidRequest
from tests.service.support import finished
from tests.service.test_commands import alone, served  # noqa: F401
from tests.service.test_twins import api  # noqa: F401

pytestmark = pytest.mark.xdist_group("service")

DESIGN = {"generator": "sobol", "n": 8, "dimension": 2, "seed": 3, "upper": [1, 2]}
X, MORE = Design(**DESIGN).points(), Design(**DESIGN | {"n": 64}).points()
OPTIONS = "-g sobol -n 8 -d 2 --seed 3 --set design.upper=[1,2] --family polynomial"


def dear(x):
    return np.sin(3 * x[:, 0] + x[:, 1]) + x[:, 0]


def cheap(x):
    return np.sin(3 * x[:, 0] + x[:, 1]) / 2


def gradient(x):
    return np.cos(3 * x[:, :1] + x[:, 1:]) * [3, 1] + [1, 0]


def save(name, header, *columns):
    """With the rows in reverse."""
    np.savetxt(name, np.column_stack(columns)[::-1], delimiter=",", header=header, comments="")


@pytest.mark.parametrize(
    "keywords",
    [{"gradients": gradient}, {"fidelities": [{"values": cheap, "n": 64}]}],
    ids=["gradients", "fidelities"],
)
def test_fit_export_and_a_refused_extension(api, keywords):  # noqa: F811
    model = api.fit(dear, design=DESIGN, family="polynomial", **keywords)
    assert_allclose(model.predict(MORE).mean, dear(MORE), atol=0.03)
    loaded = lowdisc.load(model.export())
    assert_allclose(loaded.predict(MORE).mean, model.predict(MORE).mean, atol=1e-7)
    for one in (model, loaded):
        with pytest.raises(InvalidRequest, match=f"fitted with {next(iter(keywords))}"):
            one.extend(lambda x: pytest.fail("it was called"))


def test_files_in_any_order_with_both(api, tmp_path):  # noqa: F811
    save(tmp_path / "dear.csv", "a,b,y,da,db", X, dear(X), gradient(X))
    save(tmp_path / "cheap.csv", "a,b,y", MORE, cheap(MORE))
    columns = {"array": tmp_path / "dear.csv", "columns": ["da", "db"]}
    level = {"values": tmp_path / "cheap.csv", "n": 64}
    model = api.fit(
        tmp_path / "dear.csv", design=DESIGN, gradients=columns, fidelities=[level], family="polynomial"
    )
    assert model.result.columns["gradients"] == ["da", "db"]
    assert model.result.gradients.used == 16
    assert_allclose(model.predict(MORE).mean, dear(MORE), atol=1e-3)
    save(tmp_path / "apart.csv", "run,da,db", range(8), gradient(X))
    with pytest.raises(InvalidRequest, match="gradients: its run numbers are in another order"):
        api.fit(dear(X), design=DESIGN, gradients=tmp_path / "apart.csv")


def test_over_http_they_are_checked_at_once_and_count_for_the_id(client):
    plain = {"design": DESIGN, "values": dear(X).tolist(), "family": "polynomial"}
    level = {"n": 64, "values": cheap(MORE).tolist()}
    more = [{"gradients": gradient(X).tolist()}, {"gradients": [[None, 1]] * 8}, {"fidelities": [level]}, {}]
    found = [finished(client, plain | one, "/v1/surrogates")["result"] for one in more]
    assert len({one["id"] for one in found}) == 4
    assert found[2]["request"]["fidelities"][0]["design"]["count"] == 64
    refused = client.post(f"/v1/surrogates/{found[2]['id']}/extend", json={"values": [1.0] * 8})
    assert (refused.status_code, "fitted with fidelities" in refused.text) == (422, True)
    outside = {"x": (MORE + 1).tolist(), "values": level["values"]}
    refused = client.post("/v1/surrogates", json=plain | {"fidelities": [outside]})
    assert (refused.status_code, "fidelities[0].x: in row" in refused.text) == (422, True)


@pytest.mark.parametrize("where", ["alone", "served"])
def test_the_command_line(where, request):
    run = request.getfixturevalue(where)
    save("dear.csv", "a,b,y,da,db", X, dear(X), gradient(X))
    save("cheap.csv", "a,b,y", MORE, cheap(MORE))
    report = json.loads(
        run(f"fit dear.csv {OPTIONS} --gradient-columns da,db --fidelity cheap.csv:64 -o m.npz").stdout
    )
    assert report["gradients"]["used"] == 16
    assert report["fidelities"][0]["weight"] == pytest.approx(2, abs=0.01)
    assert "an extension would lose" in run("fit dear.csv --extend m.npz", status=2).stderr
    scattered = "fit dear.csv --x-columns a,b --columns y --family polynomial --fidelity cheap.csv"
    assert json.loads(run(scattered).stdout)["fidelities"][0]["used"]
