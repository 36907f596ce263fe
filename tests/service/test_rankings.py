"""Figures of merit, rankings and the further searches, through HTTP, the client and the command line."""

import json

import pytest

import lowdisc
from tests.service.support import finished, refused
from tests.service.test_catalogue import imported
from tests.service.test_commands import invoke

WEIGHTS = {"type": "product", "gamma": {"decay": 2}}
LISTED = {"type": "projections", "projections": [{"coordinates": [1, 3], "weight": 1}], "base": WEIGHTS}

pytestmark = pytest.mark.xdist_group("service")


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "sobol", "criterion": "t_value", "tries": 5, "seed": 2},
        {"kind": "sobol", "weights": LISTED},
        {"search": "korobov", "weights": WEIGHTS, "anchor": 1},
        {"weights": {"type": "regularity", "model": "affine", "b": {"decay": 2}, "lambda": 0.9}},
    ],
)
def test_the_client_constructs_what_the_library_does(lab, fields):
    here, there = (api.construct(n=64, dimension=4, **fields) for api in (lowdisc, lab))
    assert there.request == here.request
    assert there.criterion_by_dimension == pytest.approx(here.criterion_by_dimension)
    assert (lab.points(there) == lowdisc.Design(generator=here).points()).all()
    exported = lab.transport.json("GET", f"/v1/generators/{there.id}")
    assert exported["origin"] == "constructed"


@pytest.mark.parametrize(
    ("generator", "fields"),
    [
        ("sobol", {"criterion": "t_value"}),
        ("lattice", {"criterion": "spectral", "worst": 2}),
        ("sobol", {"weights": LISTED, "orders": [2]}),
    ],
)
def test_the_client_evaluates_as_the_library_does(lab, generator, fields):
    here, there = (api.evaluate(generator, n=32, dimension=5, **fields) for api in (lowdisc, lab))
    assert here.worst_projections
    assert there.model_dump(include=set(lowdisc.Evaluation.model_fields)) == here.model_dump()


def test_the_catalogue_is_ranked_as_it_stands(client, lab):
    body = {"n": 211, "dimension": 3, "weights": WEIGHTS}
    poor, other_n = imported(client, 211, [1, 1, 2]), imported(client, 223, [1, 1, 2])
    first = finished(client, body, "/v1/rankings")
    assert [one["generator"] for one in first["result"]["ranking"]] == [poor]
    assert "sobol" in first["result"]["skipped"]
    assert finished(client, body, "/v1/rankings")["id"] == first["id"]

    good = lab.construct(name="ranked-best", space="sobolev", **body)
    found = lab.rank(**body)
    assert [(one.generator, one.names) for one in found.ranking] == [(good.id, ("ranked-best",)), (poor, ())]
    assert found.ranking[0].error_bound == pytest.approx(good.error_bound)
    assert client.get(f"/v1/rankings/{found.id}").json()["ranking"][1]["repeated_coordinates"] == 1

    listed = lab.rank([good, other_n, "iid"], **body)
    assert ([one.generator for one in listed.ranking], list(listed.skipped)) == ([good.id], [other_n, "iid"])
    refused(client.post("/v1/rankings", json=body | {"generators": ["0" * 32]}), 404)
    refused(client.post("/v1/rankings", json=body | {"weights": None}), 422, "weights")
    assert client.delete(f"/v1/generators/{poor}").status_code == 204


def test_work_past_a_limit_is_refused_at_once(client):
    refused(client.post("/v1/generators/lattice/evaluate", json={"criterion": "spectral"}), 422, "limit")
    body = {"n": 1 << 30, "dimension": 9, "weights": WEIGHTS, "search": "korobov"}
    refused(client.post("/v1/generators", json=body), 422, "tries")


@pytest.mark.parametrize("served", [False, True])
def test_the_commands(served, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = request.getfixturevalue("lab") and request.getfixturevalue("running").url if served else None

    def run(line):
        return json.loads(invoke(line, url).stdout)

    invoke("construct --kind sobol -n 2^7 -d 5 --criterion t_value --orders 2,3 --tries 9 -o net.txt", url)
    net = lowdisc.construct(kind="sobol", n=128, dimension=5, criterion="t_value", tries=9)
    assert (
        run("evaluate net.txt --criterion t_value --orders 2,3 --get criterion_value") == net.criterion_value
    )
    assert len(run("evaluate lattice -n 64 -d 4 --criterion spectral --worst 3 --get worst_projections")) == 3
    found = run("rank net.txt lattice -n 128 -d 5 --decay 2 --get ranking")
    expected = lowdisc.rank([net, "lattice"], n=128, dimension=5, weights=WEIGHTS).ranking
    assert [one["error_bound"] for one in found] == pytest.approx([one.error_bound for one in expected])
    assert "--decay" in invoke("evaluate sobol -n 64", url, 2).output


def test_nets_in_an_odd_base_are_evaluated_and_ranked(client, lab):
    assert lab.evaluate("faure", n=49, dimension=7, criterion="t_value").criterion_value == 0
    net = {
        "kind": "prime_net",
        "n": 49,
        "dimension": 2,
        "base": 7,
        "digits": 2,
        "matrices": [[7, 1], [14, 1]],
    }
    id_ = client.post("/v1/generators/import", json=net).json()["id"]
    assert id_ in [one.generator for one in lab.rank(n=7, dimension=2, weights=WEIGHTS).ranking]
