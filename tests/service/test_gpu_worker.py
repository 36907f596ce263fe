"""Real workers, on a stand-in for a GPU that is too old, wrong or failing."""

import subprocess

import pytest

from benchmarks.service import command, environment
from lowdisc_workers.runtime.supervisor import _long_workers
from lowdisc_workers.runtime.worker import _start_child
from tests.backend.simulated.in_worker import plant
from tests.service.support import client_for, eventually, finished, fresh, refused, serving

pytest.importorskip("cupy")


@pytest.fixture
def faults(tmp_path, monkeypatch):
    return plant(tmp_path, monkeypatch)


def gpu_states(client):
    workers = client.get("/v1/health").json().get("workers", ())
    return [worker["state"] for worker in workers if worker["device"] == "gpu"]


@pytest.mark.parametrize(("visible", "devices"), [("", ["cpu"]), ("0", ["cpu", "gpu"])])
def test_hidden_cards_get_no_worker(visible, devices, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [options.device for options in _long_workers(1)] == devices


def test_a_card_that_is_too_old_leaves_the_jobs_to_the_cpu(faults, tmp_path):
    faults.write_text("old")
    with serving(tmp_path / "data", log=tmp_path / "log") as service, client_for(service.url) as client:
        assert finished(client, fresh(n=1 << 18))["device"] == "cpu"
        refused(client.post("/v1/generators", json=fresh(device="gpu")), 422, "no gpu worker")
        assert service.processes('"device":"gpu"') == []
    said = service.log.read_text()
    assert said.count("capability is 6.1, and this CUDA compiles only for 7.5 and later; jobs are left") == 1


@pytest.mark.slow
def test_the_process_is_replaced_after_a_cuda_error_and_must_prove_itself_again(client, running, faults):
    def fails(fault):
        faults.write_text(fault)
        job = client.post("/v1/generators", json=fresh(device="gpu")).json()
        job = client.get(f"/v1/jobs/{job['id']}?wait=120").json()
        assert (job["state"], job["attempts"]) == ("failed", 1)
        assert "the GPU failed (cudaErrorIllegalAddress" in job["error"]

    arguments = command("worker", "--device", "gpu", "--redis-url", running.redis_url)
    with subprocess.Popen(arguments, env=environment(), stderr=subprocess.PIPE, text=True) as worker:
        try:
            eventually(lambda: gpu_states(client) == ["ready"])
            fails("illegal address")  # It lasts as long as the process.
            job = finished(client, fresh(device="gpu"))
            assert (job["device"], job["attempts"]) == ("gpu", 1)
            fails("illegal address, and then `tent` does nothing")
            said = worker.communicate(timeout=120)[1]
        finally:
            worker.terminate()
    assert "failed its test of lattice points: it differs from the CPU" in said
    assert worker.returncode
    assert gpu_states(client) == []


@pytest.mark.slow
def test_a_worker_takes_the_cpu_if_the_self_test_crashes(faults, redis_url, caplog):
    faults.write_text("crash")
    child = _start_child(redis_url, "auto")
    child.close()
    assert child.device["name"] == "cpu"
    assert "self-test ended by signal 9; jobs are left to the CPU" in caplog.text
