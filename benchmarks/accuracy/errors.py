"""Our error over that of the best peer in hindsight, at the same points. Each trial also goes to stderr."""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.held_out import HELD_OUT
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.standard import STANDARD
from benchmarks.accuracy.trial import Trial, heading

EQUAL_BELOW = 1e-5
ROWS = [
    *(("held out", HELD_OUT, "Latin hypercube", n) for n in (90, 350)),
    *(("standard", STANDARD, "sobol", n) for n in (64, 256, 1024)),
]


def _ratio(trial: Trial) -> float:
    ours, theirs = trial.our_error(), [trial.error(peer(trial.x, trial.values)) for peer in PEERS.values()]
    print(trial.case.name, trial.n, *(f"{error:.2e}" for error in (ours, *theirs)), file=sys.stderr)
    return max(ours, EQUAL_BELOW) / max(min(theirs), EQUAL_BELOW)


def table() -> Iterator[list[str]]:
    yield from heading("functions", "points", "n", "median", "geometric mean", "worst")
    for name, cases, design, n in ROWS:
        ratios = np.array([_ratio(Trial(case, design, n)) for case in cases])
        worst = f"{ratios.max():.2f} ({cases[ratios.argmax()].name})"
        yield [
            name,
            design,
            str(n),
            f"{np.median(ratios):.2f}",
            f"{np.exp(np.log(ratios).mean()):.2f}",
            worst,
        ]
