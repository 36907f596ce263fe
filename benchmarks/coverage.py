"""How often `integrate` is right when it says `converged`, and what its safeguards cost.

    python -m benchmarks.coverage [hard] [fixed] [smooth] [--runs 200] [--baseline COMMIT]

`hard` runs the stopping rule on the families of `benchmarks.integrands`, `fixed` counts the intervals that
hold on fixed designs, and `smooth` counts evaluations. With `--baseline`, the library of that commit then
prints the same tables.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.integrands import HELD_OUT, SMOOTH, TUNING, Family, Integrand, smooth
from lowdisc.integration.integrate import integrate
from lowdisc.points.generate import points

ROOT = Path(__file__).parent.parent
METHODS = ("replications", "bayesian")
BUDGETS = {"replications": 1 << 17, "bayesian": 1 << 16}
"""The most points of a replication. They are below the default, to keep the runs that fail short."""
SETS = {"tuning": TUNING, "held out": HELD_OUT}


def members(family: Family, seeds: Iterable[int]) -> Iterator[tuple[int, Integrand]]:
    """Each seed chooses a member of the family, and the points for it."""
    return ((seed, family(np.random.default_rng(seed))) for seed in seeds)


def to_tolerance(family: Family, seeds: Iterable[int], **options: Any) -> tuple[Any, Any, Any]:
    """For each run: whether it converged, whether it is within its tolerance, and its evaluations."""
    rows = []
    for seed, one in members(family, seeds):
        shared = {"dimension": one.dimension, "measure": one.measure, "abs_tol": one.tolerance}
        result: Any = integrate(one.function, seed=seed, **shared, **options)
        rows.append((result.converged, abs(result.estimate - one.exact) <= one.tolerance, result.evaluations))
    converged, within, evaluations = np.array(rows).T
    return converged > 0, within > 0, evaluations


def on_design(family: Family, seeds: Iterable[int], method: str, **design: Any) -> tuple[Any, Any, Any]:
    """For each run: whether its interval holds the integral, has both ends, and is of values that vary."""
    rows = []
    for seed, one in members(family, seeds):
        fields = design | {"dimension": one.dimension, "measure": one.measure, "seed": seed}
        found: Any = integrate(one.function, design=fields, method=method)
        varied = np.ptp(one.function(points(**fields).reshape(-1, one.dimension)).astype(float)) > 0
        rows.append((found.lower <= one.exact <= found.upper, found.upper - found.lower < 1e100, varied))
    held, bounded, varied = np.array(rows).T
    return held, bounded, varied


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def _geometric_mean(numbers: Any) -> str:
    return f"{np.exp(np.log(numbers).mean()):,.0f}"


def _share(flags: Any) -> str:
    return f"{flags.mean():.1%}" if len(flags) else "–"


def hard(seeds: range, methods: Iterable[str]) -> None:
    header("family", "set", "method", "converged", "of those, within tolerance", "their evaluations")
    for method in methods:
        for label, families in SETS.items():
            for name, family in families.items():
                converged, within, counts = to_tolerance(family, seeds, method=method, max_n=BUDGETS[method])
                cost = _geometric_mean(counts[converged]) if converged.any() else "–"
                row(
                    name, label, method, f"{converged.sum()} of {len(seeds)}", _share(within[converged]), cost
                )


def fixed(seeds: range, methods: Iterable[str]) -> None:
    """Values that are all equal say nothing of the size of what they missed, so they are counted apart."""
    header(
        "family, on 16,384 points", "set", "method", "95% intervals that hold", "if values vary", "bounded"
    )
    for method in methods:
        size = {"n": 1 << 14} if method == "bayesian" else {"n": 1 << 10, "replications": 16}
        for label, families in SETS.items():
            for name, family in families.items():
                held, bounded, varied = on_design(family, seeds, method, generator="sobol", **size)
                row(name, label, method, _share(held), _share(held[varied]), _share(bounded))


def smooth_cost(seeds: range, methods: Iterable[str]) -> None:
    header("smooth integrand", "method", "converged", "evaluations, geometric mean")
    for method in methods:
        for name, (function, dimension, measure, tolerance) in SMOOTH.items():
            slack = 100 if method == "bayesian" else 1
            options = {
                "dimension": dimension,
                "measure": measure,
                "rel_tol": slack * tolerance,
                "method": method,
            }
            results = [
                integrate(function, seed=seed, **options) for seed in seeds[: max(1, len(seeds) // 10)]
            ]
            converged = f"{sum(bool(result.converged) for result in results)} of {len(results)}"
            row(name, method, converged, _geometric_mean([result.evaluations for result in results]))
        converged, _, counts = to_tolerance(smooth, seeds, method=method, max_n=BUDGETS[method])
        row("a family of others", method, f"{converged.sum()} of {len(seeds)}", _geometric_mean(counts))


def run_at(commit: str, arguments: list[str]) -> None:
    """Run this script on the library as it was at a commit."""
    print(f"\nAt {commit}:", flush=True)
    archive = subprocess.run(["git", "archive", commit, "lowdisc"], cwd=ROOT, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        command = [sys.executable, "-m", "benchmarks.coverage", *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)


def main() -> None:
    parts = {"hard": hard, "fixed": fixed, "smooth": smooth_cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=200, help="for each family")
    parser.add_argument("--method", choices=METHODS)
    parser.add_argument("--baseline", metavar="COMMIT")
    given = parser.parse_args()
    # The constants were chosen on the seeds below 1000.
    for name in given.parts or parts:
        parts[name](range(1000, 1000 + given.runs), [given.method] if given.method else METHODS)
    if given.baseline:
        method = ["--method", given.method] if given.method else []
        run_at(given.baseline, [*given.parts, "--runs", str(given.runs), *method])


if __name__ == "__main__":
    main()
