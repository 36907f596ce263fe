"""How often the default fit's 95% intervals hold, and how wide they are. Each function also goes to stderr.

A width is the factor by which all intervals could shrink and still cover 95%, so 1 is right. The integrals
and indices are those of the unit cube, so the Latin hypercube, whose box is smaller, has only predictions.
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.held_out import HELD_OUT
from benchmarks.accuracy.standard import STANDARD
from benchmarks.accuracy.trial import DESIGNS, Trial, heading
from benchmarks.accuracy.truth import truth
from lowdisc.common.arrays import Floats

SIZES, SEEDS = (64, 256), (11, 12)


def _misses(trial: Trial) -> list[Floats]:
    """Of predictions, the integral and the indices: the errors over the half-width on their side."""
    model, known, (points, values) = trial.fit(), truth(trial.case), trial.new
    found, integral, shares = (
        model.predict(points[:500], variance=True),
        model.result.integral,
        model.result.sensitivity,
    )
    estimates, (lower, upper) = (
        np.array(shares.main + shares.total),
        np.transpose(shares.main_interval + shares.total_interval),
    )
    reach = np.where(known.indices > estimates, upper - estimates, estimates - lower)
    # Brute force has its own doubt, which some intervals are narrower than.
    return [
        abs(values[:500] - found.mean) / (found.upper - found.mean),
        np.array([abs(integral.mean - known.mean) / (integral.upper - integral.mean + known.mean_doubt)]),
        abs(known.indices - estimates) / (reach + known.indices_doubt + 1e-12),
    ]


def table() -> Iterator[list[str]]:
    kinds = ("predictions", "integral", "indices")
    yield from heading("functions", "points", *(f"{kind}: covered, least, width" for kind in kinds))
    for name, cases in (("held out", HELD_OUT), ("standard", STANDARD)):
        for design, fields in DESIGNS.items():
            by_case = []
            for case in cases:
                each = [_misses(Trial(case, design, n, seed)) for n in SIZES for seed in SEEDS]
                by_case.append(
                    [np.concatenate(part) for part in zip(*each, strict=True)][: 3 if fields else 1]
                )
                print(
                    design, case.name, *(f"{np.mean(part <= 1):.2f}" for part in by_case[-1]), file=sys.stderr
                )
            cells = [
                f"{np.mean(np.concatenate(parts) <= 1):.0%}, "
                f"{min(np.mean(part <= 1) for part in parts):.0%}, "
                f"{1 / np.quantile(np.concatenate(parts), 0.95):.1f}"
                for parts in zip(*by_case, strict=True)
            ]
            yield [name, design, *cells, *[""] * (3 - len(cells))]
