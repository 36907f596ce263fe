"""Summaries, and integrals and distributions of surrogates: over HTTP, in the client and as commands."""

import inspect
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import lowdisc
from lowdisc_app.cli.main import main
from tests.service.support import finished, refused

pytestmark = pytest.mark.xdist_group("service")

PATH = "/v1/summaries"
DESIGN = {"generator": "sobol", "n": 32, "dimension": 2, "seed": 5, "measure": "normal"}
VALUES = lowdisc.Design(**DESIGN).points() @ [0.6, 0.8]
ASKED = {"quantiles": [0.975], "thresholds": [3.0]}


def test_the_twins_have_the_same_keywords():
    here, there = (inspect.signature(one.summarize).parameters.keys() for one in (lowdisc, lowdisc.Client))
    assert here - {"progress"} == there - {"self", "recompute"}


def test_a_stored_surrogate_gives_what_the_library_gives(lab, client):
    remote = lab.fit(VALUES, design=DESIGN)
    local = lowdisc.load(remote.export())
    found = lab.summarize(remote, **ASKED)
    assert isinstance(found, lowdisc.Summary)
    assert found.exceedance[0].estimate == pytest.approx(1.35e-3, rel=0.1)
    assert found.exceedance[0].upper == pytest.approx(
        lowdisc.summarize(local, **ASKED).exceedance[0].upper, 0.02
    )
    answer = client.get(f"{PATH}/{found.id}").json()
    assert answer["quantiles"] == answer["outputs"][0]["quantiles"] == [found.quantiles[0].model_dump()]
    assert finished(client, answer["request"], PATH)["result"]["id"] == found.id

    assert lab.integrate(remote).upper == lowdisc.integrate(local).upper == found.mean.upper
    curve = lab.distribution(remote, [0, 1])
    assert curve.cdf == pytest.approx([0.5, 0.8413], abs=0.005)
    assert curve.pdf == pytest.approx([0.3989, 0.2420], rel=0.05)
    for call, more in ((lowdisc.summarize, ()), (lowdisc.integrate, ()), (lowdisc.distribution, ([0],))):
        with pytest.raises(lowdisc.InvalidRequest, match="on a service"):
            call(remote, *more)
        with pytest.raises(lowdisc.InvalidRequest, match="not on the service"):
            getattr(lab, call.__name__)(local, *more)


def test_values_with_a_failed_run(lab):
    values = np.column_stack([VALUES, VALUES > 0])
    values[3] = np.nan
    options = {"design": DESIGN, "thresholds": [[1], [0.5]], "method": "empirical"}
    found = lab.summarize(values, **options)
    assert (found.runs, found.failed) == (32, 1)
    assert [one.model_dump() for one in found.outputs] == [
        one.model_dump() for one in lowdisc.summarize(values, **options).outputs
    ]
    assert lab.summarize(values, **options | {"thresholds": [[1], [0.6]]}).id != found.id


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (PATH, {}, "give one, or a design"),
        (PATH, {"values": [1, 2]}, "design"),
        (PATH, {"design": DESIGN, "values": [1, 2]}, "32"),
        (PATH, {"design": DESIGN, "values": VALUES.tolist(), "outputs": [1]}, "numbered from 0 to 0"),
        (PATH, {"surrogate": "a", "design": DESIGN}, "leave out one"),
        ("/v1/integrals", {"surrogate": "a", "values": [1, 2]}, "leave out one"),
        ("/v1/integrals", {}, "or a surrogate"),
        ("/v1/distributions", {"surrogate": "a", "design": DESIGN, "t": [0]}, "leave out one"),
        ("/v1/distributions", {"t": [0]}, "or a surrogate"),
    ],
)
def test_a_bad_request_is_refused_at_once(client, path, body, words):
    refused(client.post(path, json=body), 422, words)


def test_the_commands_here_and_on_the_service(lab, running, tmp_path):
    def run(*words):
        done = CliRunner().invoke(main, [*map(str, words)], env={"LOWDISC_URL": None})
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    remote = lab.fit(VALUES, design=DESIGN)
    remote.save(model := tmp_path / "model.npz")
    asked = ("--quantile", "0.975", "--threshold", "3")
    here = run("summarize", "--surrogate", model, *asked, "--get", "quantiles")
    there = run("summarize", "--surrogate", remote.id, "--url", running.url, *asked)
    assert here[0]["estimate"] == pytest.approx(1.96, abs=0.02)
    assert there["id"] == lab.summarize(remote, **ASKED).id
    assert run("integrate", "--surrogate", model)["estimate"] == there["mean"]["estimate"]
    np.savetxt(table := tmp_path / "values.txt", VALUES)
    design = ("-g", "sobol", "-n", 32, "--dimension", 2, "--seed", 5, "--measure", "normal")
    counted = run("summarize", table, *design, "--method", "empirical", "--threshold=-1,0")
    assert [one["estimate"] for one in counted["exceedance"]] == [np.mean(VALUES > -1), np.mean(VALUES > 0)]


def test_the_command_says_what_to_do_with_runs_at_any_points():
    done = CliRunner().invoke(main, ["summarize", "runs.csv"], env={"LOWDISC_URL": None})
    assert (done.exit_code, "`lowdisc fit -o model.npz` first" in done.stderr) == (2, True)
