"""What a short request can cost the API: `python -m benchmarks.proofs.routes [SEED]`.

Every call of the OpenAPI document is sent with its example's sizes made large, and with the ids of large
things. No job runs meanwhile. The API's main process must stay within a small budget for each.
"""

import io
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil

from benchmarks.proofs import Figures, answered, construction, expect, peak_rise, result_id, show
from benchmarks.proofs.document import Call, calls, replaced, sizes
from benchmarks.service import Running, client_for, temporary
from lowdisc_workers.jobs.worker_registry import WorkerInfo, WorkerRegistry
from lowdisc_workers.store.database import connect

MOST_MEBIBYTES = 32
"""How far one request may raise the memory of the main process."""

_SIZES = (2**8, 2**11, 2**14, 10**5, 2**20, 2**24, 2**40)
_NOT_SIZES = ("seed", "start")
_ANY_JOB = WorkerInfo(name="imagined", device="cpu", memory=1 << 44, quick=False, state="ready")
_ELLIPTIC = {"name": "elliptic"}
_DESIGN = {"generator": "sobol", "n": 64, "dimension": 3, "seed": 1}
_REGULARITY = {"type": "regularity", "model": "periodic", "b": {"scale": 0.1, "decay": 3}, "p": 0.4}
_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "/v1/generators": [{"weights": _REGULARITY}, {"kind": "polynomial_lattice"}],
    "/v1/weights": [{"weights": _REGULARITY | {"model": "lognormal"}}],
    "/v1/problems": [{"problem": {"name": "asian"}}, {"problem": _ELLIPTIC}],
    "/v1/integrals": [{"problem": _ELLIPTIC}],
    "/v1/studies": [{"problem": _ELLIPTIC}],
    "/v1/surrogates": [
        {"values": {"problem": _ELLIPTIC}},
        {"method": "dnn"},
        {"method": "kernel"},
        {"design": _DESIGN, "x": [[0.5]], "values": [1.0]},
    ],
    "/v1/surrogates/{id}/predict": [{"variance": True, "gradient": True}],
}
"""Changes to the bodies of examples that lead to other code."""


class _Cost(NamedTuple):
    seconds: float
    mebibytes: float
    side_mebibytes: float
    what: str


def _large_things(client: httpx.Client, scale: int) -> dict[str, str]:
    """An id for each collection that has large members."""
    np.save(file := io.BytesIO(), np.random.default_rng(0).random((scale << 18, 3)))
    design = {"generator": "lattice2", "n": scale << 15, "dimension": 3, "seed": 1}
    fit = {"method": "kernel", "design": design, "values": {"problem": {"name": "algebraic"}}}
    inputs = [{"name": f"x{j}", "distribution": "uniform", "lower": 0, "upper": 1} for j in range(16 * scale)]
    campaign = {"name": "large", "inputs": inputs, "outputs": ["moment"], "seed": 1}
    ids = {
        "arrays": answered(client.post("/v1/arrays", content=file.getvalue()), 200, 201)["id"],
        "surrogates": result_id(client, "/v1/surrogates", fit),
        "generators": result_id(client, "/v1/generators", construction(0, 64, 10_000 * scale)),
        "campaigns": answered(client.post("/v1/campaigns", json=campaign), 201)["id"],
    }
    answered(client.post(f"/v1/campaigns/{ids['campaigns']}/runs", json={"count": scale << 10}), 200)
    return ids


def _enlarged(document: Any, call: Call, chance: random.Random, share: float) -> Iterator[dict[str, Any]]:
    """The call's examples, and a `share` of these changes: each size made large, alone and in a pair."""
    query, body = call.example["query"], call.example.get("body")
    query.pop("wait", None)
    variants = _VARIANTS.get(call.path, []) if body else []
    for example in [call.example, *({"query": query, "body": body | variant} for variant in variants)]:
        yield example
        most = {
            place: top for place, top in sizes(document, call.schema, example) if place[-1] not in _NOT_SIZES
        }
        changes = [[(place, size)] for place in most for size in {min(size, most[place]) for size in _SIZES}]
        changes += [chance.choice(changes) + chance.choice(changes) for _ in changes]
        for change in changes:
            if chance.random() < share:
                large = example
                for place, size in sorted(change, key=lambda one: -len(one[0])):  # Inner places first.
                    large = replaced(large, place, size)
                yield large


@contextmanager
def _no_job_runs(running: Running) -> Iterator[WorkerRegistry]:
    with ExitStack() as stack:
        for worker in running.processes("lowdisc_workers.runtime.worker"):
            worker.suspend()
            stack.callback(worker.resume)
        yield WorkerRegistry(stack.enter_context(connect(running.redis_url)))


def _send(
    client: httpx.Client, processes: list[psutil.Process], method: str, url: str, request: dict[str, Any]
) -> _Cost:
    what = f"{method} {url} {request}"
    api, _, side = processes
    began = sum(api.cpu_times()[:2])
    rise, side_rise = peak_rise(api), peak_rise(side)
    with client.stream(method, url, params=request["query"], json=request.get("body")) as response:
        text = b"".join(islice(response.iter_bytes(), 4))
    cost = _Cost(sum(api.cpu_times()[:2]) - began, rise(), side_rise(), what)
    expect(response.status_code < 500, f"{what} gave {response.status_code}: {text[:300]!r}")
    if response.status_code == 202:
        client.post(f"{response.headers['location']}/cancel")
    return cost


def routes(running: Running, share: float, seed: int, scale: int) -> Figures:
    chance, costs = random.Random(seed), list[_Cost]()
    with client_for(running.url) as client:
        document, ids = client.get("/openapi.json").json(), _large_things(client, scale)
        ordered = sorted(calls(document), key=lambda call: call.method == "DELETE")
        processes = [running.api(), *running.api().children(recursive=True)]
        with _no_job_runs(running) as registry:
            for call in ordered:
                collection = call.path.removeprefix("/v1/").partition("/")[0]
                url = call.path.format(id=ids.get(collection, "0" * 32), name="large")
                field = "surrogate" if url.startswith("/v1/") else "name"
                if field in (body := call.example.get("body", ())):
                    body[field] = ids["surrogates"]
                for request in _enlarged(document, call, chance, share):
                    registry.announce(_ANY_JOB)
                    costs.append(_send(client, processes, call.method, url, request))
    largest, slowest = max(costs, key=lambda cost: cost.mebibytes), max(costs)
    expect(largest.mebibytes < MOST_MEBIBYTES, f"{largest.mebibytes:.0f} MiB for {largest.what}")
    high = np.quantile([cost.seconds for cost in costs], 0.99)
    return {
        "calls, and requests to them": f"{len(ordered)}, {len(costs):,}",
        "CPU time of the main process for one: p99": f"{high * 1e3:.0f} ms",
        f"and the most, for {slowest.what}": f"{slowest.seconds * 1e3:.0f} ms",
        "greatest rise of its memory": f"{largest.mebibytes:.0f} MiB",
        "and of the side process's": f"{max(cost.side_mebibytes for cost in costs):.0f} MiB",
    }


def main(seed: int = 0) -> None:
    with temporary() as running:
        show(routes(running, 1, seed, scale=8))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
