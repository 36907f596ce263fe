"""Commands that put a real service under faults and load. Each prints its figures, or fails."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx
import psutil

Figures = dict[str, object]


class Disproved(Exception):
    """The service broke a promise."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise Disproved(what)


def answered(response: httpx.Response, *statuses: int) -> Any:
    """The JSON of a response that must have one of these statuses."""
    request = response.request
    expect(
        response.status_code in statuses,
        f"{request.method} {request.url.path} gave {response.status_code}: {response.text[:300]}",
    )
    return (
        response.json() if response.content and "json" in response.headers.get("content-type", "") else None
    )


def result_id(client: httpx.Client, path: str, body: Any) -> str:
    job = answered(client.post(path, params={"wait": 300}, json=body), 200)
    expect(job["state"] == "succeeded", f"{path}: {job['error']}")
    return job["result"]["id"]


def construction(number: int, n: int = 64, dimension: int = 3) -> dict[str, Any]:
    """A request that is the same only for the same arguments."""
    gamma = {"scale": 0.5 + number / 2**24, "decay": 2}
    return {"n": n, "dimension": dimension, "weights": {"type": "product", "gamma": gamma}, "device": "cpu"}


def mebibytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 2**20


def _peak(process: psutil.Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def peak_rise(process: psutil.Process) -> Callable[[], float]:
    """A function that tells by how many MiB the process's memory has risen at most since now. Needs Linux."""
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Resets its peak.
    before = mebibytes(process)
    return lambda: _peak(process) - before


def show(figures: Mapping[str, object]) -> None:
    print("| measure | value |\n|---|---|")
    for name, value in figures.items():
        print(f"| {name} | {value} |")
