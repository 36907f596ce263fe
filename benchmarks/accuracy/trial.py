"""One function on one design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import qmc

import lowdisc
from benchmarks.accuracy.case import Case
from lowdisc.common.arrays import Floats

DESIGNS = {
    "sobol": {"generator": "sobol"},
    "lattice": {"generator": "lattice"},
    "tent lattice": {"generator": "lattice", "transform": "tent"},
    "Latin hypercube": None,
}
"""SciPy's Latin hypercube is given as bare points."""


def heading(*names: str) -> list[list[str]]:
    return [list(names), ["---"] * len(names)]


@dataclass(frozen=True)
class Trial:
    case: Case
    design: str
    n: int
    seed: int = 1

    @cached_property
    def points(self) -> lowdisc.Design | None:
        fields = DESIGNS[self.design]
        return fields and lowdisc.Design(**fields, n=self.n, dimension=self.case.dimension, seed=self.seed)

    @cached_property
    def x(self) -> Floats:
        if self.points:
            return self.points.points()
        return qmc.LatinHypercube(self.case.dimension, rng=self.seed).random(self.n)

    @cached_property
    def values(self) -> Floats:
        return self.case.runs(self.x, self.seed)

    @cached_property
    def new(self) -> tuple[Floats, Floats]:
        """2,000 independent points, and the function at them without noise."""
        points = np.random.default_rng(5).random((2000, self.case.dimension))
        return points, self.case(points)

    @property
    def where(self) -> dict[str, Any]:
        """The keyword that tells a fit of the points."""
        return {"design": self.points} if self.points else {"x": self.x}

    def fit(self, **options: Any) -> lowdisc.Surrogate:
        return lowdisc.fit(self.values, **self.where, **options)

    def error(self, predict: Callable[[Floats], Floats]) -> float:
        """The root mean square at the new points, over the function's standard deviation."""
        points, truth = self.new
        return float(np.sqrt(np.mean((predict(points) - truth) ** 2)) / truth.std())

    def our_error(self, **options: Any) -> float:
        model = self.fit(**options)
        return self.error(lambda points: model.predict(points).mean)
