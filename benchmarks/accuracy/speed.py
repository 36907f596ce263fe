"""The default fit's time beside scikit-learn's, and its growth with the runs."""

import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.accuracy.peers import scikit_learn
from benchmarks.accuracy.standard import STANDARD
from benchmarks.accuracy.trial import Trial, heading

CASES = {case.name: case for case in STANDARD}


def _seconds(work: Callable[[], Any]) -> float:
    begun = time.perf_counter()
    work()
    return time.perf_counter() - begun


def table() -> Iterator[list[str]]:
    """The peer is one Matérn fit, with the two searches that `errors` gives it and with its default one."""
    yield from heading("function", "inputs", "n", "Lowdisc", "scikit-learn", "with its default search")
    for n in (256, 1024):
        for name in ("wing", "sobol_g", "genz_jump"):
            trial = Trial(CASES[name], "sobol", n)
            ours = np.median([_seconds(trial.fit) for _ in range(3)])
            peer = partial(scikit_learn, 2.5, trial.x, trial.values)
            theirs = (_seconds(partial(peer, careful=careful)) for careful in (True, False))
            yield [
                name,
                str(trial.case.dimension),
                str(n),
                f"{ours:.2f} s",
                *(f"{t:.1f} s ({t / ours:.1f}×)" for t in theirs),
            ]


def growth() -> Iterator[list[str]]:
    yield from heading("function", "points", "n", "family", "error", "time", "peak memory so far")
    for name, design, sizes in (
        ("sobol_g", "sobol", (1024, 4096, 8192, 65536)),
        ("genz_kink", "Latin hypercube", (4096, 20000)),
    ):
        for n in sizes:
            trial, begun = Trial(CASES[name], design, n), time.perf_counter()
            model, seconds = trial.fit(), time.perf_counter() - begun
            error = trial.error(lambda points, model=model: model.predict(points).mean)
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            yield [
                name,
                design,
                str(n),
                model.result.family,
                f"{error:.1e}",
                f"{seconds:.1f} s",
                f"{memory:.1f} GiB",
            ]
