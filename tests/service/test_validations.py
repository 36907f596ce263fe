"""Validations and previews, through the service, the client and the command line."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import lowdisc
from lowdisc.problems.models import Keister
from lowdisc_app.api.routes.previews import MAX_COLUMNS
from lowdisc_app.cli.main import main
from tests.service.support import refused

DESIGN = {"generator": "sobol", "n": 32, "dimension": 2, "seed": 1}


def test_the_library_the_client_and_the_command_agree(lab, running, tmp_path):
    stored = lab.fit(Keister(), design=DESIGN, family="fast", alpha=1)
    stored.save(file := tmp_path / "model.npz")
    (here,) = lowdisc.validate(lowdisc.load(file)).outputs
    assert_allclose(lab.validate(stored).outputs[0].predicted, here.predicted, 1e-6)
    for where in ([str(file)], [stored.id, "--url", running.url]):
        shown = CliRunner().invoke(main, ["validate", *where, "--get", "outputs"])
        assert_allclose(json.loads(shown.stdout)[0]["predicted"], here.predicted, 1e-6)
    assert lab.validate(stored, problem=Keister()).method == "new runs"
    with pytest.raises(lowdisc.InvalidRequest, match="from 0 to 0"):
        lab.validate(stored, outputs=[1])


def test_a_network_is_checked_on_its_validation_runs(lab):
    x = np.random.default_rng(0).random((30, 2))
    other = {"x": x[20:], "values": x[20:].sum(axis=1)}
    model = lab.fit(
        x[:20].sum(axis=1), x=x[:20], method="dnn", depth=1, width=4, max_epochs=3, validation=other
    )
    (found,) = lab.validate(model).outputs
    assert_allclose(found.predicted, model.predict(x[20:]).mean)
    assert found.error == pytest.approx(model.result.generalization_error)


def test_a_preview_describes_each_column(client):
    table = "run;gap (mm);state;flow;cost\n1;0,5;ok;2;1\n2;0,25;crash;;x\n3;1,5;ok;8;2\n4;1;ok;3;5\n"
    stored = client.post("/v1/arrays", content=table).json()
    found = client.get(f"/v1/arrays/{stored['id']}/preview").json()
    _, gap, state, flow, cost = found["columns"]
    assert [one["kind"] for one in found["columns"]] == ["run", "numbers", "words", "numbers", "stray"]
    assert (found["rows"], gap["name"], gap["lower"], gap["upper"]) == (4, "gap (mm)", 0.25, 1.5)
    assert (flow["first"], flow["missing"]) == ([2, None, 8, 3], 1)
    assert (state["text"], cost["text"], cost["text_row"]) == ("ok", "x", 1)

    wide = client.post("/v1/arrays", json=[[0.5] * (MAX_COLUMNS + 1)]).json()
    refused(client.get(f"/v1/arrays/{wide['id']}/preview"), 422)
