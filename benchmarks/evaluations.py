"""Evaluations to a tolerance, with and without `expensive`, beside the better of two rules of QMCPy.

    python -m benchmarks.evaluations [tuning] [held-out] [--seeds 1]

Counts include every pilot, and are geometric means over the seeds. Times are CPU seconds.
"""

import argparse
import time
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.stats import gmean

from benchmarks.coverage import header, row
from benchmarks.smooth_and_rough import HELD_OUT, TUNING, Case
from lowdisc.integration.integrate import integrate

SETS = {"tuning": TUNING, "held-out": HELD_OUT}


def by_qmcpy(case: Case, seed: int) -> tuple[int, float]:
    """The fewer evaluations of `CubQMCNetG` and `CubQMCLatticeG` at their defaults, with that estimate."""
    import qmcpy

    found = []
    measure = qmcpy.Gaussian if case.measure == "normal" else qmcpy.Uniform
    for sampler, rule in ((qmcpy.DigitalNetB2, qmcpy.CubQMCNetG), (qmcpy.Lattice, qmcpy.CubQMCLatticeG)):
        # QMCPy's Gaussian would reverse the variables, by its principal components.
        options = {"decomp_type": "Cholesky"} if case.measure == "normal" else {}
        integrand = qmcpy.CustomFun(
            measure(sampler(case.dimension, seed=seed + 1), **options),
            lambda x: case.function(x.reshape(-1, case.dimension)).reshape(x.shape[:-1]),
        )
        # Its lattice raises an error when it runs out of points.
        with warnings.catch_warnings(action="ignore"), suppress(qmcpy.util.ParameterError):
            estimate, data = rule(integrand, abs_tol=0, rel_tol=case.tolerance).integrate()
            found.append((int(data.n_total), float(np.squeeze(estimate))))
    return min(found)


def by_lowdisc(case: Case, mean: float, seed: int, expensive: bool) -> tuple[int, bool, bool, float]:
    """The evaluations, whether the interval holds the mean, whether the tolerance is kept, and the time."""
    options: Any = {"dimension": case.dimension, "measure": case.measure, "rel_tol": case.tolerance}
    began = time.process_time()
    result: Any = integrate(case.function, seed=seed, expensive=expensive, **options)
    kept = result.converged and abs(result.estimate - mean) <= case.tolerance * abs(mean)
    return result.evaluations, result.lower <= mean <= result.upper, kept, time.process_time() - began


def compare(name: str, seeds: range) -> None:
    header(name, "inputs", "tolerance", "QMCPy", "default", "`expensive`", "QMCPy over it", "its seconds")
    counts, flags, kept = [], [], 0
    for label, case in SETS[name].items():
        mean = case.mean()
        runs = np.array([[by_lowdisc(case, mean, seed, dear) for dear in (False, True)] for seed in seeds])
        theirs, estimates = np.transpose([by_qmcpy(case, seed) for seed in seeds])
        misses = abs(estimates - mean) > case.tolerance * abs(mean)
        kept += int((~misses).sum())
        counts.append([gmean(theirs), *gmean(runs[..., 0])])
        flags.append(runs[..., 1:3].sum(axis=0))
        gain, seconds = counts[-1][0] / counts[-1][2], runs[:, 1, 3].mean()
        shown = [f"{count:,.0f}" for count in counts[-1]]
        shown[0] += " (misses)" * bool(misses.any())
        row(label, case.dimension, f"{case.tolerance:g}", *shown, f"{gain:.3g}", f"{seconds:.1f}")
    means = gmean(counts)
    row("geometric mean", "", "", *(f"{count:,.0f}" for count in means), f"{means[0] / means[2]:.3g}", "")
    held, within = np.sum(flags, axis=0).T
    total = len(counts) * len(seeds)
    row("intervals that hold", "", "", "", *(f"{count:.0f} of {total}" for count in held), "", "")
    row("within tolerance", "", "", *(f"{count:.0f} of {total}" for count in (kept, *within)), "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", metavar="set", help=", ".join(SETS))
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    for one in given.sets or SETS:
        compare(one, range(1000, 1000 + given.seeds))  # The constants were chosen on lower seeds.
