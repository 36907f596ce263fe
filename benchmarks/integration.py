"""Coverage and rates: `python -m benchmarks.integration [coverage] [keister] [elliptic]`.

`keister` and `elliptic` also write their plots to docs/plots/. `benchmarks.coverage` has the hard integrands.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.coverage import header, row
from lowdisc.integration.integrate import integrate
from lowdisc.problems.models import Algebraic, AnyProblem, Asian, Elliptic, Keister
from lowdisc.studies.plot import plot
from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.results import Curve
from lowdisc.studies.study import run

PLOTS = Path(__file__).parent.parent / "docs" / "plots"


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
    parts = {part.__name__: part for part in (coverage, keister, elliptic)}
    for name in sys.argv[1:] or parts:
        parts[name]()
