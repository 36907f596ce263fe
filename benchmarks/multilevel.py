"""Multilevel QMC: python -m benchmarks.multilevel [peer | coverage | study]

`peer` is the cost beside QMCPy's `CubMLQMC`, at equal true error.
Both price QMCPy's default Asian call (spot 30, strike 35, volatility 0.5), from paths of 2 · 2^level dates
by principal components. The average is geometric, so that the price in the limit is known. A path costs its
number of dates. Each side runs at several tolerances, and a line through log cost against log RMS error
gives its cost at an error in the middle of the range that all sides reach.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from math import log
from pathlib import Path
from typing import Any

import numpy as np

import lowdisc
from lowdisc.common.arrays import Floats
from lowdisc.problems.exact import lognormal_payoff
from lowdisc.studies.plot import plot

SPOT, STRIKE, VOLATILITY = 30.0, 35.0, 0.5
PRICE = lognormal_payoff(log(SPOT) - VOLATILITY**2 / 4, VOLATILITY / 3**0.5, STRIKE, 1)
_SIZES = 1 / np.arange(1, 9)
_MEAN = float(np.exp(_SIZES @ _SIZES / 8))
Run = tuple[float, float, bool]
"""The error, the cost, and whether the interval, or the tolerance where there is none, held the price."""


def payoff(rule: str, path: Floats) -> Floats:
    dates = path.shape[1]
    logs = VOLATILITY * path - VOLATILITY**2 / 2 * np.arange(1, dates + 1) / dates
    mean = logs.mean(axis=1) - (logs[:, -1] / (2 * dates) if rule == "trapezoidal" else 0)
    return np.asarray(np.maximum(SPOT * np.exp(mean) - STRIKE, 0))


def ours(rule: str, tolerance: float, seed: int) -> Run:
    dates = [2 << level for level in range(14)]
    found: Any = lowdisc.multilevel(
        lambda path, _: (payoff(rule, path), payoff(rule, path[:, 1::2])),
        dimension=dates,
        cost=dates,
        coupled=True,
        measure="brownian",
        construction="pca",
        abs_tol=tolerance,
        seed=seed,
    )
    return found.estimate - PRICE, found.cost, found.lower <= PRICE <= found.upper


def theirs(replications: int, first: int, rule: str, tolerance: float, seed: int) -> Run:
    import qmcpy

    points = qmcpy.DigitalNetB2(2, seed=seed, replications=replications)
    option = qmcpy.FinancialOption(points, asian_mean="GEOMETRIC", asian_mean_quadrature_rule=rule)
    with warnings.catch_warnings(action="ignore"):
        estimate, data = qmcpy.CubMLQMC(option, abs_tol=tolerance, n_init=first).integrate()
    return estimate - PRICE, float(data.cost_level.sum()), abs(estimate - PRICE) <= tolerance


METHODS: dict[str, Callable[[str, float, int], Run]] = {
    "Lowdisc": ours,
    "QMCPy, 32 replications from 256 points": partial(theirs, 32, 256),
    "QMCPy, 8 replications from 16 points": partial(theirs, 8, 16),
}


def peer(seeds: range) -> None:
    print("| time steps | method | RMS error | cost | over ours | CPU seconds | intervals that held |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for rule, tolerances in (("trapezoidal", (2e-2, 6e-3, 2e-3)), ("right", (4e-2, 2e-2, 1e-2))):
        curves, held = {}, {}
        for name, method in METHODS.items():
            method(rule, 0.1, 0)
            rows, hits = [], []
            for tolerance in tolerances:
                begun = time.process_time()
                error, cost, hit = np.array([method(rule, tolerance, seed) for seed in seeds]).T
                rows.append(
                    [np.mean(error**2) ** 0.5, cost.mean(), (time.process_time() - begun) / len(seeds)]
                )
                hits += list(hit)
            curves[name], held[name] = np.log(rows), np.mean(hits)
        ends = [(rows[:, 0].min(), rows[:, 0].max()) for rows in np.array(list(curves.values()))]
        error = (max(low for low, _ in ends) + min(high for _, high in ends)) / 2
        at = {name: np.exp([error, 1] @ np.polyfit(c[:, 0], c[:, 1:], 1)) for name, c in curves.items()}
        for name, (cost, seconds) in at.items():
            figures = f"{np.exp(error):.1e} | {cost:.2e} | {cost / at['Lowdisc'][0]:.1f} | {seconds:.2f}"
            print(f"| {rule} | {name} | {figures} | {held[name]:.0%} |", flush=True)


def _erring(*terms: tuple[float, float]) -> Callable[[Floats, int], Floats]:
    """Its bias on level l is Σ size · ratio^l, and its limit has the mean `_MEAN`."""
    return lambda x, level: (
        np.exp(x @ _SIZES / 2) + sum(a * q**level for a, q in terms) * np.exp(0.7 * x[:, 1] - 0.245)
    )


def _indicator(x: Floats, level: int) -> Any:
    return x @ _SIZES + 0.5**level * (0.3 + 0.5 * x[:, 2]) > 0


def coverage(seeds: range) -> None:
    cases = {
        "Second order": (_erring((1, 0.25)), _MEAN, 3e-3),
        "Half order": (_erring((0.3, 0.707)), _MEAN, 1e-2),
        "A rate that slows": (_erring((1, 0.25), (0.05, 0.707)), _MEAN, 5e-3),
        "A correction of 0 on level 2": (_erring((2, 0.25), (-1.5, 0.5)), _MEAN, 2e-2),
        "Alternating corrections": (_erring((0.3, -0.5)), _MEAN, 1e-2),
        "An indicator": (_indicator, 0.5, 1e-2),
    }
    print("| model | intervals that held | RMS error over the tolerance |\n|---|--:|--:|")
    for name, (model, mean, tolerance) in cases.items():
        options: dict[str, Any] = {"dimension": 8, "measure": "normal", "cost": 2, "max_level": 20}
        runs: Any = [lowdisc.multilevel(model, abs_tol=tolerance, seed=seed, **options) for seed in seeds]
        held = np.mean([run.lower <= mean <= run.upper for run in runs])
        error = np.mean([(run.estimate - mean) ** 2 for run in runs]) ** 0.5
        print(f"| {name} | {held:.0%} | {error / tolerance:.2f} |", flush=True)


def study(seeds: range) -> None:
    problem = {"name": "elliptic", "model": "lognormal", "space_dimension": 2}
    tolerances = [2e-3, 6e-4, 2e-4]
    found = lowdisc.study(problem, dimension=20, coarsest=2, tolerances=tolerances, replications=len(seeds))
    picture = plot(found.curves, "elliptic, lognormal, on the square, dimension 20")
    (Path(__file__).parents[1] / "docs" / "plots" / "multilevel.svg").write_bytes(picture)
    print("| method | cost at the least tolerance | RMS error |\n|---|--:|--:|")
    for curve in found.curves:
        print(f"| {curve.label} | {curve.x[-1]:.2e} | {curve.error[-1]:.1e} |")


def main() -> None:
    parts = {"peer": (peer, 8), "coverage": (coverage, 100), "study": (study, 4)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="peer")
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    run, seeds = parts[options.part]
    run(range(options.seeds or seeds))


if __name__ == "__main__":
    main()
