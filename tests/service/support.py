import itertools
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import httpx
import psutil
from redis.exceptions import RedisError

from benchmarks.service import supervised
from workers.database import connect
from workers.embedded import embedded_redis
from workers.processes import Process

_scales = itertools.count(1)


def fresh(n=64, dimension=3, **fields):
    """A construction request that no other test makes."""
    gamma = {"scale": 0.5 + next(_scales) / 4096, "decay": 2}
    return {"n": n, "dimension": dimension, "weights": {"type": "product", "gamma": gamma}, **fields}


def endless():
    """A request that computes for minutes."""
    return fresh(n=1 << 20, dimension=50_000, device="cpu")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false")
        time.sleep(0.02)
    return value


def client_for(url):
    return httpx.Client(base_url=url, timeout=90, trust_env=False)


def finished(client, body, path="/v1/generators", **parameters):
    response = client.post(path, json=body, params={"wait": 60, **parameters})
    assert response.status_code == 200, response.text
    assert response.json()["state"] == "succeeded", response.text
    return response.json()


def job_when(client, job, condition):
    def look():
        response = client.get(f"/v1/jobs/{job['id']}")
        return response.status_code == 200 and condition(response.json()) and response.json()

    return eventually(look)


def under_way(client, body):
    job = client.post("/v1/generators", json=body).json()
    return job_when(client, job, lambda job: job["state"] == "running")


def refused(response, status, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    for word in words:
        assert word in response.json()["detail"]


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@dataclass
class Running:
    url: str
    supervisor: Popen
    data_dir: Path

    def processes(self, *words):
        """The supervisor's descendants whose command lines have all these words."""
        found = []
        for process in psutil.Process(self.supervisor.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if all(word in " ".join(process.cmdline()) for word in words):
                    found.append(process)
        return found

    def long_worker(self):
        (worker,) = self.processes("workers.worker", '"device":"cpu"', '"quick":false')
        return worker

    def computing(self):
        """The process that computes long jobs."""
        (child,) = set(self.processes("workers.compute")) & set(self.long_worker().children())
        return child

    def wait_until_warm(self):
        def warm():
            response = client.get("/v1/health")
            workers = response.json().get("workers", ())
            return len(workers) >= 2 and all(worker["state"] == "ready" for worker in workers)

        with client_for(self.url) as client:
            eventually(warm)


@contextmanager
def serving(data_dir, *options):
    with supervised(data_dir, *options) as (url, supervisor):
        yield Running(url, supervisor, data_dir)


@contextmanager
def bare_redis(data_dir):
    """The URL of the embedded server alone, which is killed at the end."""

    def answers():
        with suppress(RedisError):
            return connect(url).ping()

    with embedded_redis(data_dir) as (command, url):
        server = Process(command)
        try:
            eventually(answers, 20)
            yield url
        finally:
            server.close()
