"""CBC over HTTP, beside LatNet Builder and SciPy: `python -m benchmarks.construction [--gpu] [WORD …]`.

Our figure is the median time from POST to result on a warm service. A peer runs once, on the same
weights. LatNet Builder runs if `latnetbuilder` is on PATH; otherwise its time is estimated from the
yardstick, SciPy's CBC, by a ratio that was measured on one machine. Words select cases by their names.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from math import factorial
from typing import Any, NamedTuple

import httpx
from scipy.stats._qmvnt import _cbc_lattice

from benchmarks.service import client_for, service

Body = dict[str, Any]


class LatNet(NamedTuple):
    arguments: str
    yardsticks: float


def body(n: int, dimension: int = 100, decay: float = 2, **fields: Any) -> Body:
    return {
        "n": n,
        "dimension": dimension,
        "weights": {"type": "product", "gamma": {"decay": decay}},
    } | fields


def listed(term: Callable[[int], float], dimension: int = 100) -> str:
    return ",".join(repr(float(term(j))) for j in range(1, dimension + 1))


PRODUCT = f"-d 100 -f CU:P2 -w product:0:{listed(lambda j: j**-2)}"
FACTORIAL = {"factorial_power": 1}
POD = {"type": "pod", "gamma": {"scale": 0.1, "decay": 3}, "order": FACTORIAL}
POD_LISTS = f"POD:0:{listed(factorial)}:0:{listed(lambda j: 0.1 / j**3)}"
SPOD = {"type": "spod", "gamma": [[0.3 / j**2, 0.09 / j**4] for j in range(1, 101)], "order": FACTORIAL}
PERIODIC = {"type": "regularity", "model": "periodic", "b": {"scale": 0.5, "decay": 2.5}}
MAIN = "n = 2^20"
MULTILEVEL = LatNet(f"-c ordinary -s 2^20 -M true -C sum {PRODUCT}", 4.4)

# A peer is LatNet Builder, SciPy at a prime, another of our cases, or nothing.
CASES: dict[str, tuple[Body, LatNet | int | str | None]] = {
    "tiny: n = 1024, s = 10": (body(1024, 10), None),
    "n = 2^16": (body(2**16), LatNet(f"-c ordinary -s 2^16 {PRODUCT}", 0.14)),
    MAIN: (body(2**20), LatNet(f"-c ordinary -s 2^20 {PRODUCT}", 2.36)),
    "prime n = 1048573": (body(1048573), 1048573),
    "prime n = 1048343, (n − 1)/2 prime": (body(1048343), 1048343),
    "composite n = 10^6": (body(10**6), MAIN),
    "POD, n = 2^18": (
        body(2**18, weights=POD),
        LatNet(
            f"-c ordinary -s 2^18 -d 100 -f CU:P2 -w {POD_LISTS}",
            6.9,
        ),
    ),
    "α = 2, n = 2^20, s = 10, γ_j = j^-6": (
        body(2**20, 10, 6, alpha=2),
        LatNet(f"-c ordinary -s 2^20 -d 10 -f CU:P4 -w product:0:{listed(lambda j: j**-6, 10)}", 0.34),
    ),
    "embedded, 2^10 to 2^20": (body(2**20, n_min=2**10), MULTILEVEL),
    "embedded, 2 to 2^20": (body(2**20, n_min=2), MULTILEVEL),
    "polynomial, n = 2^16": (
        body(2**16, kind="polynomial_lattice"),
        LatNet(f"-c polynomial -s 2^16 {PRODUCT}", 5.2),
    ),
    "approximation, n = 2^20": (body(2**20, criterion="approximation"), MAIN),
    "SPOD of degree 2, n = 2^20": (body(2**20, weights=SPOD), MAIN),
    "SPOD of degree 2, α = 2 (periodic model), n = 2^20": (body(2**20, weights=PERIODIC), MAIN),
}
GPU_CASES = {f"GPU, n = 2^{m}": (body(2**m, device="gpu"), None) for m in (20, 24, 28)}


def seconds(call: Callable[[], object]) -> float:
    begun = time.perf_counter()
    call()
    return time.perf_counter() - begun


@cache
def scipy_seconds(prime: int) -> float:
    return seconds(lambda: _cbc_lattice(100, prime))


@cache
def latnet(peer: LatNet) -> tuple[str, float]:
    program = shutil.which("latnetbuilder")
    if program is None:
        return "LatNet Builder, by the yardstick", peer.yardsticks * scipy_seconds(1048573)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [program, "-t", "lattice", "-e", "fast-CBC", "-q", "2", *peer.arguments.split()]
        begun = time.perf_counter()
        output = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True).stdout
        taken = time.perf_counter() - begun
    return f"LatNet Builder (merit {re.findall(r'Merit: (.+)', output)[-1]})", taken


def ours(client: httpx.Client, request: Body) -> tuple[float, float]:
    """The median time of up to 9 runs in about 4 seconds, and the criterion."""
    times: list[float] = []
    while len(times) < 9 and sum(times) < 4:
        begun = time.perf_counter()
        job = client.post("/v1/generators?wait=300&recompute=true", json=request).raise_for_status().json()
        times.append(time.perf_counter() - begun)
    return statistics.median(times), job["result"]["criterion_value"]


def main(arguments: list[str]) -> None:
    words = [word for word in arguments if word != "--gpu"]
    cases = CASES | (GPU_CASES if "--gpu" in arguments else {})
    print("| case | ours | criterion | beside | its time | its time / ours |\n|---|---|---|---|---|---|")
    with service() as url, client_for(url) as client:
        measured = cache(lambda name: ours(client, {"device": "cpu"} | cases[name][0]))
        for name, (_, peer) in cases.items():
            if words and not any(word in name for word in words):
                continue
            taken, value = measured(name)
            row = f"| {name} | {taken:.3g} s | {value:.4g} |"
            if peer is None:
                print(row, " | | |", flush=True)
                continue
            if isinstance(peer, LatNet):
                label, other = latnet(peer)
            elif isinstance(peer, int):
                label, other = "SciPy", scipy_seconds(peer)
            else:
                label, other = f"our {peer}", measured(peer)[0]
            print(row, f"{label} | {other:.3g} s | {other / taken:.3g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
