"""Times of the searches and figures of merit, beside LatNet Builder's: python -m benchmarks.quality

LatNet Builder is timed in the same run if `latnetbuilder` is on PATH. Otherwise its column has the times
of an earlier run, with an asterisk. Times are CPU seconds; set LOWDISC_THREADS=1 for those of one thread.
"""

import resource
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import lowdisc

_PAIRS_AND_TRIPLES = "-q inf -w order-dependent:0:0,1,1"


class Case(NamedTuple):
    work: str
    call: Callable[..., Any]
    command: str
    """LatNet Builder's arguments."""
    earlier: float | None = None
    """Its seconds at 39dd60f, on one thread of the machine of docs/benchmarks.md."""


def _korobov(name: str, gamma: list[float], earlier: float) -> Case:
    weights = {"type": "product", "gamma": gamma}
    return Case(
        f"The best Korobov rule, n = 65521, s = 20, {name}",
        partial(lowdisc.construct, n=65521, dimension=20, weights=weights, search="korobov"),
        "-t lattice -c ordinary -s 65521 -d 20 -e Korobov -f CU:P2 -q 2 -w product:0:"
        + ",".join(map(str, gamma)),
        earlier,
    )


CASES = [
    Case(
        "Sobol' direction numbers by the t-values of pairs and triples, 2^16 × 10, 100 tries",
        partial(lowdisc.construct, kind="sobol", n=1 << 16, dimension=10, criterion="t_value"),
        "-t net -c sobol -s 2^16 -d 10 -e random-CBC:100 -f projdep:t-value " + _PAIRS_AND_TRIPLES,
        0.26,
    ),
    _korobov("γ_j = j^−2", [j**-2 for j in range(1, 21)], 169),
    _korobov("γ_j = 0.1", [0.1] * 20, 169),
    Case(
        "Sobol' direction numbers by the error, γ_j = 0.5, 2^16 × 10, 100 tries",
        partial(
            lowdisc.construct,
            kind="sobol",
            n=1 << 16,
            dimension=10,
            weights={"type": "product", "gamma": [0.5] * 10},
        ),
        f"-t net -c sobol -s 2^16 -d 10 -e random-CBC:100 -f CU:P2 -q 2 -w product:{0.5 / 12}",
    ),
    Case(
        "Random CBC by the spectral test of pairs and triples, 2^16 × 10, 100 tries",
        partial(lowdisc.construct, n=1 << 16, dimension=10, criterion="spectral"),
        "-t lattice -c ordinary -s 2^16 -d 10 -e random-CBC:100 -f spectral " + _PAIRS_AND_TRIPLES,
    ),
]


def _ours(case: Case) -> float:
    case.call(tries=2)  # Loads the kernels.
    start = time.process_time()
    case.call()
    return time.process_time() - start


def _theirs(case: Case) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["latnetbuilder", *case.command.split()], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    present = shutil.which("latnetbuilder") is not None
    print("| work | Lowdisc | LatNet Builder | times as fast |\n|---|--:|--:|--:|")
    for case in CASES:
        ours, theirs = _ours(case), _theirs(case) if present else case.earlier
        peer = f"{theirs:.3g} s{'' if present else '*'} | {theirs / ours:.2g}" if theirs else " | "
        print(f"| {case.work} | {ours:.2g} s | {peer} |", flush=True)


if __name__ == "__main__":
    main()
