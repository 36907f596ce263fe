"""Adds a sample of what this release stores: `python -m tests.service.stored.make NAME`.

Run it for each release that stores something new. Never change the sample of a release that is out.
"""

import json
import shutil
import sys
from math import exp
from pathlib import Path

from benchmarks.service import client_for, eventually, run, temporary
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.worker_registry import WorkerInfo
from lowdisc_workers.kinds.generators import order_construction
from lowdisc_workers.runtime.embedded import store_url
from lowdisc_workers.store.database import connect
from tests.service.support import finished

_WEIGHTS = {"type": "product", "gamma": {"decay": 2}}
_DESIGN = {"generator": "embedded", "n": 16, "dimension": 2, "seed": 1}
_PROBLEM = {"name": "algebraic"}


def _fill(client):
    """Store one of everything, and return the calls that read it."""
    calls = []

    def make(path, collection=None, **body):
        job = finished(client, body, f"/v1/{path}")
        url = f"/v1/{collection or path}/{job['result']['id']}"
        calls.extend([("GET", f"/v1/jobs/{job['id']}", None), ("GET", url, None)])
        return job["result"]

    lattice = make("generators", n=64, n_min=16, dimension=2, weights=_WEIGHTS)["id"]
    client.put(f"/v1/generators/{lattice}/names/embedded").raise_for_status()
    rule = make("generators", kind="polynomial_lattice", n=16, interlacing=2, dimension=2, weights=_WEIGHTS)
    net = client.post("/v1/generators/import", json={"bits": 3, "matrices": [[4, 2, 1], [4, 6, 5]]}).json()
    for generator in ("embedded", rule["id"], net["id"]):
        calls.append(("GET", f"/v1/points?generator={generator}&count=4&seed=7", None))
    make("generators/embedded/evaluate", "evaluations", weights=_WEIGHTS)

    points = client.get("/v1/points", params=_DESIGN).json()["points"]
    array = client.post("/v1/arrays", json=[1 + x * (1 - x) * (2 + y * (1 - y)) for x, y in points]).json()
    calls.append(("GET", f"/v1/arrays/{array['id']}", None))
    methods = {
        "dnn": {"depth": 1, "width": 3, "max_epochs": 5},
        "trig": {},
        "kernel": {},
        "gp": {"family": "fast"},
    }
    for method, fields in methods.items():
        fitted = make("surrogates", method=method, design=_DESIGN, values={"array": array["id"]}, **fields)
        query = {"x": [[0.1, 0.7], [0.5, 0.25]], "variance": method == "gp"}
        calls.append(("POST", f"/v1/surrogates/{fitted['id']}/predict", query))
    bulk = make("predictions", surrogate=fitted["id"], x=[[0.3, 0.4]])
    calls.append(("GET", f"/v1/arrays/{bulk['mean']['id']}", None))

    replicated = _DESIGN | {"replications": 8}
    make("integrals", design=replicated, values={"problem": _PROBLEM})
    make("distributions", design=replicated, problem={"name": "asian", "output": "average"}, t=[100])
    make("studies", problem=_PROBLEM, dimension=2, methods=["sobol"], n=[16, 32, 64])

    # Each form of Gaussian process. The noise keeps their predictions clear of rounding on other machines.
    inputs = [
        {"name": "load", "distribution": "lognormal", "log_mean": -1, "log_sd": 0.5},
        {"name": "gap", "distribution": "triangular", "lower": 0, "mode": 0.2, "upper": 1},
    ]
    values = [exp(x * y) + abs(x - 0.3) for x, y in points]
    runs = {"x": points, "values": values, "noise": 1e-4}
    cheaper = {"x": points, "values": [x * y for x, y in points]}
    for fields in (
        {"family": "polynomial"},
        {"family": "stationary", "inputs": inputs},
        {"values": [[value, None if i == 3 else 1 / value] for i, value in enumerate(values)]},
        {"fidelities": [cheaper]},
        {
            "values": [x * x + y for x, y in points],
            "gradients": [[2 * x, 1] for x, _ in points],
            "noise": None,
        },
    ):
        fitted = make("surrogates", **runs | fields)
        query = {"x": [[0.1, 0.7], [0.5, 0.25]], "variance": "gradients" not in fields}
        calls.append(("POST", f"/v1/surrogates/{fitted['id']}/predict", query))
    make("summaries", surrogate=fitted["id"], thresholds=[1])
    make("fields", points=[[0, 0], [0, 1], [1, 0], [0.5, 0.5]], length=0.5)
    make("multilevel", problem={"name": "elliptic"}, dimension=4, abs_tol=1e-4)
    make("rankings", n=16, dimension=2, weights=_WEIGHTS)

    campaign = client.post("/v1/campaigns", json={"inputs": inputs, "outputs": ["y"], "seed": 1}).json()["id"]
    asked = client.post(f"/v1/campaigns/{campaign}/runs", json={"count": 12}).json()["runs"]
    results = [{"run": run["run"], "y": run["x"]["load"] + run["x"]["gap"] ** 2} for run in asked[:10]]
    client.post(f"/v1/campaigns/{campaign}/results", json=results).raise_for_status()
    calls.extend(("GET", f"/v1/campaigns/{campaign}{part}", None) for part in ("", "/status", "/runs"))
    make(f"campaigns/{campaign}/reports", "reports", thresholds=[1])
    return calls


def make(folder):
    with temporary() as running:
        where = ("--data-dir", running.data_dir)
        key = run("keys", "create", "ada", *where)
        with client_for(running.url, key) as client:
            answers = [
                [*call, client.request(call[0], call[1], json=call[2]).raise_for_status().json()]
                for call in _fill(client)
            ]
        running.stop()
        folder.mkdir()
        with store_url(running.data_dir) as url, connect(url) as redis:
            jobs = Jobs(redis)
            jobs.registry.announce(
                WorkerInfo(name="gone", device="cpu", memory=1 << 30, quick=False, state="ready")
            )
            request = GeneratorRequest(n=64, dimension=3, weights=_WEIGHTS, extend="embedded")
            queued = jobs.submit(order_construction(jobs.store, request)).id
            run("backup", folder / "backup.zip", *where)
            redis.bgrewriteaof()
            eventually(lambda: not redis.info()["aof_rewrite_in_progress"])
        shutil.copytree(running.data_dir / "redis/appendonlydir", folder / "data/redis/appendonlydir")
    (folder / "expected.json").write_text(
        json.dumps({"key": key, "queued": queued, "answers": answers}) + "\n"
    )


if __name__ == "__main__":
    make(Path(__file__).with_name(sys.argv[1]))
