"""How long a job waits behind others: `python -m benchmarks.proofs.turns`."""

import time
from typing import Any

import httpx

from benchmarks.proofs import Figures, answered, construction, expect, show
from benchmarks.service import client_for, run, temporary


def _integral(seed: int, **fields: Any) -> dict[str, Any]:
    """By default it takes about half a minute."""
    return {
        "values": {"problem": {"name": "keister"}},
        "dimension": 400,
        "rel_tol": 1e-9,
        "seed": seed,
    } | fields


def _underrated(seed: int) -> dict[str, Any]:
    """Its estimate is milliseconds, but a payoff so rare takes the whole budget."""
    problem = {"name": "asian", "strike": 190}
    return {"values": {"problem": problem}, "dimension": 256, "rel_tol": 0.01, "seed": seed}


def _wait_behind(ahead: httpx.Client, bodies: list[Any], behind: httpx.Client, path: str, body: Any) -> str:
    """From the POST to the result, beside the job's own seconds. The `bodies` are of integrals."""
    jobs = [answered(ahead.post("/v1/integrals", json=one), 202) for one in bodies]
    began = time.perf_counter()
    job = answered(behind.post(f"/v1/{path}?wait=300", json=body), 200)
    seconds = time.perf_counter() - began
    expect(job["state"] == "succeeded", f"the job did not succeed: {job}")
    cancelled = [ahead.post(f"/v1/jobs/{one['id']}/cancel").is_success for one in jobs]
    expect(sum(cancelled) > len(jobs) / 2, "the job did not pass most of those before it")
    return f"{seconds:.2f} s, of which it computed {job['seconds']:.2f} s"


def turns(ada: httpx.Client, ben: httpx.Client) -> Figures:
    long, underrated = ([make(seed) for seed in range(10)] for make in (_integral, _underrated))
    return {
        "a 64-point lattice behind ten long integrals": _wait_behind(
            ada, long, ada, "generators", construction(0)
        ),
        "the same behind ten that were taken for small": _wait_behind(
            ada, underrated, ada, "generators", construction(1)
        ),
        "another key's long integral behind the first ten": _wait_behind(
            ada, long, ben, "integrals", _integral(10, max_n=1 << 16, replications=32)
        ),
    }


def main() -> None:
    with temporary() as running:
        keys = [run("keys", "create", name, "--data-dir", running.data_dir) for name in ("ada", "ben")]
        with client_for(running.url, keys[0]) as ada, client_for(running.url, keys[1]) as ben:
            show(turns(ada, ben))


if __name__ == "__main__":
    main()
