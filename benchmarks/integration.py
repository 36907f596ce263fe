"""Integration: `python -m benchmarks.integration [speed] [coverage] [keister] [elliptic]`.

`speed` needs `pip install qmcpy==2.4`. Each call includes its set-up, and a figure is the median over
seeds. Both sides get the same tolerance and confidence, and the error column shows what they reach.
`keister` and `elliptic` also write their plots to docs/plots/.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from lowdisc.integration.integrate import integrate
from lowdisc.problems.models import Algebraic, AnyProblem, Asian, Elliptic, Keister
from lowdisc.studies.plot import plot
from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.results import Curve
from lowdisc.studies.study import run

PLOTS = Path(__file__).parent.parent / "docs" / "plots"


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def in_numpy(problem: AnyProblem, dimension: int) -> Callable[[Any], Any]:
    """The problem as a user would write it."""
    if isinstance(problem, Keister):
        return lambda x: np.pi ** (dimension / 2) * np.cos(np.sqrt((ndtri(x) ** 2).sum(axis=-1) / 2))
    if not isinstance(problem, Algebraic):
        raise NotImplementedError(problem.name)
    terms = problem.terms(dimension)
    return lambda x: 1 / (1 + (np.sin(2 * np.pi * x) if problem.model == "periodic" else x - 0.5) @ terms)


def qmcpy_rule(
    problem: AnyProblem, dimension: int, tolerance: float, seed: int, method: str, net: bool, transform: str
) -> tuple[float, int]:
    import qmcpy

    replications = {"replications": 16} if method == "replications" else {}
    sampler = (qmcpy.DigitalNetB2 if net else qmcpy.Lattice)(dimension, seed=seed, **replications)
    if isinstance(problem, Keister):
        integrand = qmcpy.Keister(sampler)
    else:
        integrand = qmcpy.CustomFun(qmcpy.Uniform(sampler), in_numpy(problem, dimension))
    wanted = {"abs_tol": tolerance, "alpha": 0.05}
    if method == "replications":
        rule = qmcpy.CubQMCRepStudentT(integrand, **wanted)
    elif net:
        rule = qmcpy.CubQMCBayesNetG(integrand, **wanted)
    else:
        rule = qmcpy.CubQMCBayesLatticeG(integrand, ptransform=transform, **wanted)
    estimate, data = rule.integrate()
    return float(np.squeeze(estimate)), int(data.n_total)


def timed(call: Callable[[int], tuple[float, int]], exact: float) -> tuple[float, str]:
    """The median seconds, and the table's cell."""
    runs: list[tuple[float, float, int]] = []
    while len(runs) < 3 or (len(runs) < 15 and sum(seconds for seconds, _, _ in runs) < 1):
        begun = time.perf_counter()
        estimate, evaluations = call(len(runs) + 1)
        runs.append((time.perf_counter() - begun, abs(estimate - exact), evaluations))
    seconds, error, evaluations = map(statistics.median_low, zip(*runs, strict=True))
    return seconds, f"{1000 * seconds:.1f} ms, {evaluations:,} values, error {error:.0e}"


def speed() -> None:
    affine, bayesian = Algebraic(model="affine"), {"method": "bayesian"}
    cases: list[tuple[str, AnyProblem, int, float, dict[str, Any], bool, str]] = [
        ("Keister, replications", Keister(), 3, 1e-5, {}, True, ""),
        ("the same, a NumPy function", Keister(), 3, 1e-5, {"user": True}, True, ""),
        ("Keister, replications of Sobol' points", Keister(), 3, 1e-5, {"generator": "sobol"}, True, ""),
        ("the same, a NumPy function", Keister(), 3, 1e-5, {"generator": "sobol", "user": True}, True, ""),
        ("Keister, replications", Keister(), 8, 1e-2, {}, True, ""),
        ("Keister, replications", Keister(), 3, 1e-2, {}, True, ""),
        ("periodic model, replications", Algebraic(), 50, 1e-7, {}, False, ""),
        ("affine model, replications", affine, 50, 1e-8, {}, True, ""),
        ("Keister, Bayesian lattice", Keister(), 3, 1e-5, bayesian, False, "C1sin"),
        ("Keister, Bayesian lattice", Keister(), 3, 1e-3, bayesian, False, "C1sin"),
        ("Keister, Bayesian net", Keister(), 6, 1e-2, bayesian, True, ""),
        ("periodic model, Bayesian lattice", Algebraic(), 20, 1e-5, bayesian, False, "none"),
    ]
    warnings.simplefilter("ignore")
    header("case", "s", "tolerance", "Lowdisc", "QMCPy", "ratio")
    for label, problem, dimension, tolerance, fields, net, transform in cases:

        def ours(seed: int) -> tuple[float, int]:
            options = {"dimension": dimension, "abs_tol": tolerance, "seed": seed, **fields}  # noqa: B023
            integrand = in_numpy(problem, dimension) if options.pop("user", False) else problem  # noqa: B023
            result = integrate(integrand, **options)
            return float(np.squeeze(result.estimate)), result.evaluations

        def theirs(seed: int, slack: float = 1) -> tuple[float, int]:
            method = fields.get("method", "replications")  # noqa: B023
            return qmcpy_rule(problem, dimension, slack * tolerance, seed, method, net, transform)  # noqa: B023

        ours(0), theirs(0, 1e3)
        (mine, our_cell), (peer, peer_cell) = (
            timed(call, problem.exact(dimension) or 0) for call in (ours, theirs)
        )
        row(label, dimension, f"{tolerance:g}", our_cell, peer_cell, f"{peer / mine:.1f}×")


def coverage(seeds: range = range(200)) -> None:
    """How many of the nominal 95% intervals hold the exact integral."""
    problems: list[tuple[str, AnyProblem, int, float]] = [
        ("Keister", Keister(), 3, 1e-4),
        ("Keister", Keister(), 7, 5e-2),
        ("periodic model", Algebraic(), 50, 1e-5),
        ("affine model", Algebraic(model="affine"), 10, 2e-6),
        ("geometric Asian call", Asian(average="geometric"), 12, 5e-3),
    ]
    header(
        "problem", "s", "method", "lattice, n = 1024", "Sobol', n = 1024", "stopping rule", "tolerance", "met"
    )
    for label, problem, dimension, tolerance in problems:
        for method, replications in (("replications", 16), ("bayesian", None)):
            design = {"n": 1024, "dimension": dimension, "replications": replications}
            covered, met = np.zeros(3), 0
            for seed in seeds:
                results: list[Any] = [
                    integrate(problem, method=method, design=design | {"generator": name, "seed": seed})
                    for name in ("lattice", "sobol")
                ]
                last: Any = integrate(
                    problem, method=method, dimension=dimension, abs_tol=tolerance, seed=seed
                )
                covered += [one.lower <= one.exact <= one.upper for one in (*results, last)]
                met += last.converged and abs(last.estimate - last.exact) <= tolerance
            shares = [f"{count / len(seeds):.1%}" for count in (*covered, met)]
            row(label, dimension, method, *shares[:3], f"{tolerance:g}", shares[3])


def report(name: str, title: str, curves: list[Curve]) -> None:
    PLOTS.mkdir(exist_ok=True)
    (PLOTS / f"{name}.svg").write_bytes(plot(curves, title))
    header(title, "against", "from", "to", "last error", "rate")
    for curve in curves:
        row(
            curve.label,
            curve.variable,
            curve.x[0],
            curve.x[-1],
            f"{curve.error[-1]:.1e}",
            f"{curve.rate:.2f}",
        )


def keister() -> None:
    methods = [
        {"method": "monte_carlo", "label": "iid, mean"},
        {"method": "dense_gp", "label": "iid, dense Gaussian-kernel GP"},
        {"method": "bayesian", "label": "net, fast GP", "generator": "sobol"},
        {"method": "bayesian", "label": "lattice, fast GP"},
        {"method": "bayesian", "label": "lattice, periodised (c1sin), fast GP", "periodization": "c1sin"},
    ]
    request = StudyRequest(problem=Keister(), dimension=3, n={"from": 32, "to": 1 << 16}, methods=methods)
    report("keister", "Keister's integral in 3 dimensions", list(run(request).curves))


def elliptic() -> None:
    affine = [
        {"method": "monte_carlo", "label": "Monte Carlo"},
        {"method": "lattice", "label": "shifted lattice"},
        {"method": "polynomial_lattice", "label": "interlaced polynomial lattice"},
    ]
    periodic = [{"method": "lattice", "label": "periodic model, lattice"}]
    curves: list[Curve] = []
    for model, methods in (("affine", affine), ("periodic", periodic)):
        problem = Elliptic(model=model, space_dimension=2, cells=16)
        request = StudyRequest(problem=problem, dimension=100, n={"from": 32, "to": 1 << 14}, methods=methods)
        curves += run(request).curves
    report("elliptic", "Darcy flow on the square, 100 variables", curves)
    sizes = {
        "n": {"from": 32, "to": 4096},
        "dimension": {"from": 2, "to": 32},
        "cells": {"from": 8, "to": 256},
    }
    request = StudyRequest(problem=Elliptic(), methods=affine, **sizes)
    report("elliptic-split", "Darcy flow on the interval: the parts of the error", list(run(request).curves))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, coverage, keister, elliptic)}
    for name in sys.argv[1:] or parts:
        parts[name]()
