"""Neural surrogates through the service."""

import io

import numpy as np
import onnxruntime
import pytest

from lowdisc.points.generate import points
from lowdisc_workers.jobs.checkpoints import StoredCheckpoints
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.store.database import connect
from tests.service.support import eventually, finished, job_when, refused

DESIGN = {"generator": "lattice", "n": 128, "dimension": 3, "seed": 1}
BODY = {"method": "dnn", "design": DESIGN, "values": {"problem": {"name": "algebraic"}}}
ADAM = BODY | {"optimizer": "adam", "width": [4], "device": "cpu"}


def fitted(client, body, path="/v1/surrogates"):
    return finished(client, body, path)["result"]


def test_a_network_is_trained_predicts_and_exports(client):
    result = fitted(client, BODY)
    assert result["converged"]
    assert result["generalization_error"] < 0.01
    assert result["history"][-1]["epoch"] == result["epochs"]
    assert {"beta", "R", "S_L", "C_L", "derivative_bounds", "norm_bound"} <= set(result["regularity"])
    assert fitted(client, BODY | {"depth": 3, "periodic": True})["id"] == result["id"]

    url, x = f"/v1/surrogates/{result['id']}", points("sobol", n=8, dimension=3, seed=0)
    mean = client.post(f"{url}/predict", json={"x": x.tolist()}).json()["mean"]
    truth = 1 / (1 + np.sin(2 * np.pi * x) @ (0.5 * np.arange(1, 4) ** -2.5))
    np.testing.assert_allclose(mean, truth, atol=0.02)
    session = onnxruntime.InferenceSession(client.get(f"{url}/export?format=onnx").content)
    np.testing.assert_allclose(session.run(["y"], {"x": x})[0][:, 0], mean, atol=1e-11)
    assert np.load(io.BytesIO(client.get(f"{url}/export").content))["W0"].shape == (32, 3)
    refused(client.post(f"{url}/predict", json={"x": x.tolist(), "variance": True}), 422, "variance")


def test_uploaded_values_are_validated_on_their_own_points_and_extended(client):
    def values(design):
        return np.exp(points(**design) @ [1, 0.5, 0.1]).tolist()

    other = DESIGN | {"generator": "sobol"}
    body = BODY | {"values": values(DESIGN)}
    assert "generalization_error" not in fitted(client, body)
    result = fitted(client, body | {"validation": {"design": other, "values": values(other)}})
    assert result["training_error"] != result["generalization_error"] < 0.01
    more = {"values": values(DESIGN | {"n": 256, "start": 128})}
    doubled = fitted(client, more, f"/v1/surrogates/{result['id']}/extend")
    assert (doubled["n"], doubled["validation_points"]) == (256, 128)


def test_the_periodic_network_is_refused_on_an_unshifted_lattice(client):
    refused(client.post("/v1/surrogates", json=BODY | {"design": DESIGN | {"seed": None}}), 422, "seed")


@pytest.mark.slow
def test_a_long_run_resumes_after_its_worker_dies_and_divergence_fails(client, running):
    job = client.post("/v1/surrogates", json=ADAM | {"tolerance": 0, "max_epochs": 10**8}).json()
    with connect(running.redis_url) as redis:
        jobs = Jobs(redis)

        def saved():
            return StoredCheckpoints(jobs, jobs.get(job["id"])).load()

        # A fresh start would take longer than one checkpoint's time to get as far as the second.
        first = eventually(saved)["epochs"]
        before = eventually(lambda: (state := saved())["epochs"] > first and state)
        assert 0.25 < client.get(f"/v1/jobs/{job['id']}").json()["progress"] < 1
        running.computing().kill()
        job_when(client, job, lambda job: job["attempts"] == 2)
        last = saved()["epochs"]
        after = eventually(lambda: (state := saved())["epochs"] != last and state)
    assert after["epochs"] > last >= before["epochs"]
    np.testing.assert_array_equal(after["history"][: len(before["history"]) - 1], before["history"][:-1])
    client.post(f"/v1/jobs/{job['id']}/cancel")

    failed = client.post("/v1/surrogates?wait=300", json=ADAM | {"learning_rate": 1e6}).json()
    assert failed["state"] == "failed"
    assert "diverged" in failed["error"]


def test_scattered_runs_with_failures_and_noise_are_fitted_and_validated(client):
    x, other = np.split(np.random.default_rng(0).random((150, 3)), [100])
    values = [None, *np.exp(x[1:] @ [1, 0.5, 0.1]).tolist()]
    validation = {"x": other.tolist(), "values": [None, *np.exp(other[1:] @ [1, 0.5, 0.1]).tolist()]}
    body = {"method": "dnn", "x": x.tolist(), "values": values, "noise": 1e-6, "validation": validation}
    result = fitted(client, body)
    assert (result["missing"], result["validation_points"], result["converged"]) == ([0], 49, True)
    assert result["generalization_error"] < 0.01
