"""Starting and stopping, by the command line."""

import signal
import stat
import subprocess
import sys

import pytest

from benchmarks.service import command, environment
from lowdisc.common import machine
from lowdisc_workers.runtime.processes import Process
from lowdisc_workers.runtime.supervisor import supervising
from lowdisc_workers.store.limits import usage
from tests.service.support import (
    alive,
    client_for,
    endless,
    eventually,
    finished,
    fresh,
    job_when,
    refused,
    serving,
    under_way,
)


def failure(*arguments, **variables):
    done = subprocess.run(
        command(*arguments), capture_output=True, text=True, env=environment() | variables, timeout=60
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_stopping_leaves_no_process_and_loses_nothing(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit('a module from the working directory')")
    monkeypatch.chdir(tmp_path)
    data_dir = tmp_path / ("a path too long for a socket " * 5)
    body = fresh()
    with serving(data_dir) as service, client_for(service.url) as client:
        done, job = finished(client, body), under_way(client, endless())
        processes = service.processes()
        service.supervisor.kill()
        eventually(lambda: not alive(processes))

    monkeypatch.setenv("PATH", "")  # Takes the bundled server.
    with serving(data_dir) as service, client_for(service.url) as client:
        assert finished(client, body) == done
        job_when(client, job, lambda job: (job["state"], job["attempts"]) == ("running", 2))
        processes = service.processes()
        with client.stream("GET", f"/v1/jobs/{job['id']}/events") as events:
            service.supervisor.send_signal(signal.SIGINT)
            assert events.read().endswith(b"\n\n")
            assert service.supervisor.wait(60) == 0
        eventually(lambda: not alive(processes))


@pytest.mark.slow
def test_an_external_redis_and_a_separate_worker(tmp_path, redis_url):
    options = ("--redis-url", redis_url)
    with serving(tmp_path / "unused", "--workers", 0, *options) as service, client_for(service.url) as client:
        refused(client.get("/v1/health"), 503, "worker")
        refused(client.post("/v1/generators", json=fresh()), 503, "worker")
        with subprocess.Popen(command("worker", "--device", "cpu", *options), env=environment()) as worker:
            try:
                eventually(lambda: client.get("/v1/health").status_code == 200)
                finished(client, fresh())
                job = under_way(client, endless())
            finally:
                worker.terminate()
        assert worker.returncode == 0
        job = client.get(f"/v1/jobs/{job['id']}").json()
        assert (job["state"], job["attempts"]) == ("queued", 0)
        refused(client.get("/v1/health"), 503, "worker")
    assert not (tmp_path / "unused").exists()


def test_the_store_is_private(running):
    for path in (running.data_dir / "redis", running.data_dir / "redis" / "socket"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert running.redis().net_connections("inet") == []


def test_a_second_service_is_refused(running, tmp_path):
    assert "--data-dir" in failure("serve", "--port", 0, "--data-dir", running.data_dir)
    port = running.url.rpartition(":")[2]
    assert "--port" in failure("serve", "--data-dir", tmp_path, LOWDISC_PORT=port)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_only_loopback_is_served(tmp_path, host):
    assert "loopback" in failure("serve", "--host", host, "--port", 0, "--data-dir", tmp_path)


def test_the_embedded_store_and_the_threads_follow_the_cgroup(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(machine, "memory", lambda: 1 << 30)
    monkeypatch.setattr(machine, "cores", lambda: 7)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with supervising(tmp_path, None, (None, 5, 60)) as supervisor:
        supervisor._maintain_store()
        assert usage(supervisor.redis)[1].items() >= {"store": 1 << 28, "max_seconds": 60}.items()
    Process(["printenv", "OMP_NUM_THREADS"]).close(60)
    assert capfd.readouterr().out == "7\n"


def test_a_redis_that_is_not_there(tmp_path):
    assert "cannot use Redis" in failure("worker", "--redis-url", f"unix://{tmp_path}/none")
    assert "--redis-url" in failure("worker", "--redis-url", "nonsense")


def test_the_supervisor_loads_no_numerics():
    code = "import sys, lowdisc_workers.runtime.supervisor; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_help_loads_nothing_heavy():
    code = "import sys, lowdisc_app.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment()).split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "fastapi", "pydantic", "redis"} & set(loaded)
