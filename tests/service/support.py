import itertools
from contextlib import suppress

import psutil

from benchmarks.service import client_for, eventually, serving
from lowdisc.errors import error_class
from lowdisc_workers.runtime.embedded import store_url

__all__ = ["client_for", "eventually", "serving"]

_scales = itertools.count(1)


def fresh(n=64, dimension=3, **fields):
    """A construction request that no other test makes."""
    gamma = {"scale": 0.5 + next(_scales) / 4096, "decay": 2}
    return {"n": n, "dimension": dimension, "weights": {"type": "product", "gamma": gamma}, **fields}


def endless():
    """A request that computes for minutes."""
    return fresh(n=1 << 20, dimension=50_000, device="cpu")


def finished(client, body, path="/v1/generators", **parameters):
    response = client.post(path, json=body, params={"wait": 300, **parameters})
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


def refused(response, status, *words, code=None):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert error_class(response.json()["type"]) is not None
    assert code is None or response.json()["type"] == f"urn:lowdisc:{code}"
    for word in words:
        assert word in response.json()["detail"]


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def bare_redis(data_dir):
    """The URL of the embedded server alone."""
    return store_url(data_dir, create=True)
