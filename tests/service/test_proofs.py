"""Short, seeded runs of benchmarks/proofs. Each raises `Disproved` if the service breaks a promise."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from benchmarks.proofs import full, kills, load, machines, routes
from benchmarks.service import environment, serving, temporary

needs_compose = pytest.mark.skipif(not machines.compose_client(), reason="no compose client")


def is_root():
    """With the right to mount, which the root of a container may lack."""
    probe = ["unshare", "--mount", "--net", "true"]
    return os.geteuid() == 0 and shutil.which("unshare") and subprocess.run(probe).returncode == 0


@pytest.mark.slow
def test_jobs_survive_every_fault():
    with temporary() as running:
        assert kills.storm(running, count=7, rounds=1, seed=0)
        assert kills.resumption(running, dimension=800, progress=0)


def test_a_full_store_and_an_outage():
    with temporary("--max-store", "1MiB") as running:
        assert full.full_store(running)
        assert full.no_redis(running)


@pytest.mark.skipif(not is_root(), reason="only root can mount a small disk")
@pytest.mark.slow
def test_a_full_disk(tmp_path):
    with ExitStack() as stack:
        disk = stack.enter_context(full.small_disk(16))
        assert full.full_disk(stack.enter_context(serving(disk / "data", log=tmp_path / "log")), disk)


@pytest.mark.usefixtures("client")
def test_many_clients(running):
    assert load.load(running, seconds=2, count=64, pause=0.25)


@pytest.mark.usefixtures("client")
def test_no_route_costs_the_main_process_much_memory(running):
    assert routes.routes(running, share=0.05, seed=0, scale=1)


@pytest.mark.slow
def test_bad_input(tmp_path):
    """In a process and a folder of its own, it sends the same requests whatever ran before."""
    fuzz = [sys.executable, "-m", "benchmarks.proofs.fuzz", "4", "0", "2"]
    assert subprocess.run(fuzz, env=environment() | {"PYTHONHASHSEED": "0"}, cwd=tmp_path).returncode == 0


@needs_compose
def test_the_compose_file_keeps_the_store_private():
    config = machines.resolved(LOWDISC_REDIS_PASSWORD="secret")
    services = config["services"]
    assert config["networks"]["private"]["internal"]
    assert {
        name for name in services if "ports" in services[name] or "public" in services[name]["networks"]
    } == {"api"}
    assert services["gpu-worker"]["build"]["target"] == "gpu"
    with pytest.raises(subprocess.CalledProcessError):
        machines.resolved()


@needs_compose
@pytest.mark.skipif(
    not (is_root() and all(map(shutil.which, ("ip", "curl", "redis-server")))),
    reason="needs root, ip, curl and redis-server",
)
@pytest.mark.slow
def test_the_compose_file_on_several_machines():
    assert machines.machines()
