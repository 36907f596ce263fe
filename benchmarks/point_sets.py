"""Halton, Faure, Kronecker and Latin points beside their peers: `python -m benchmarks.point_sets`

Times are the least CPU time of three runs, set-up included. Set LOWDISC_THREADS=1. It needs QMCPy.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import qmcpy
from scipy.stats import qmc

from lowdisc.points.generate import points

PEERS: list[tuple[str, int | None, str, Callable[[int, int], Any]]] = [
    ("halton", 1, "SciPy", lambda n, s: qmc.Halton(s, rng=1).random(n)),
    ("halton", None, "SciPy", lambda n, s: qmc.Halton(s, scramble=False).random(n)),
    ("faure", 1, "QMCPy", lambda n, s: qmcpy.Faure(s, seed=1)(n)),
    ("kronecker", 1, "QMCPy", lambda n, s: qmcpy.Kronecker(s, seed=1, generating_vector="RICHTMYER")(n)),
    ("latin", 1, "SciPy", lambda n, s: qmc.LatinHypercube(s, rng=1).random(n)),
]
SIZES = ((1 << 17, 32), (100_003, 2), (1000, 500))


def milliseconds(work: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 3 and min(times, default=0) < 2:
        begun = time.process_time()
        work()
        times.append(time.process_time() - begun)
    return 1e3 * min(times)


def main() -> None:
    warnings.simplefilter("ignore")
    print("| points | peer |", " | ".join(f"{n} × {s}" for n, s in SIZES), "|\n|---|---|--:|--:|--:|")
    for name, seed, peer, theirs in PEERS:
        points(name, n=2, dimension=1, seed=seed)
        cells = []
        for n, s in SIZES:
            ours = milliseconds(partial(points, name, n=n, dimension=s, seed=seed))
            cells.append(f"{ours:.2g} ms, {milliseconds(partial(theirs, n, s)) / ours:.1f}×")
        print(f"| `{name}`{'' if seed else ', plain'} | {peer} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
