"""What evaluating a built-in problem costs, and about how many points it needs for a tolerance."""

from math import inf, log2, pi
from typing import NamedTuple

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.problems.models import Asian, BaseProblem, Elliptic, Keister

_TYPICAL_N = 512
# Up to so many variables, a smooth integrand is periodised, and converges much faster.
_FEW_VARIABLES = 4


def _mesh_cost(problem: Elliptic, dimension: int) -> Cost:
    """Of assembling the mesh and the coefficient's modes. Each thread then factors a tile of 32 systems."""
    elements, sides = problem.elements, problem.space_dimension
    fill = {1: 2, 2: 1.7 * log2(problem.cells), 3: problem.cells}[sides]  # The factor's entries, by element.
    seconds = elements * (3000 * sides + 5 * dimension) * NANOSECOND
    return Cost(0, seconds, elements * (1200 * sides + 24 * dimension), int(8 * 32 * elements * (fill + 4)))


def evaluation_cost(problem: BaseProblem, dimension: int, count: float) -> Cost:
    """Of so many values, in batches, without the memory that keeps them."""
    outputs = problem.outputs or 1
    seconds = count * (30 + problem.cost(dimension) + 5 * outputs) * NANOSECOND
    cost = Cost(
        int(count * dimension),
        seconds,
        32 << 20,
        (2 << 20) + 2048 * (dimension + outputs),
        1 + int(count) // 32,
    )
    return cost + _mesh_cost(problem, dimension) if isinstance(problem, Elliptic) else cost


class Convergence(NamedTuple):
    """Round figures for a problem's integral, measured at its default parameters. They only guess a cost."""

    mean: float
    deviation: float
    """The standard deviation of its values."""
    error: float
    """The half-width from 8 replications of 512 quasi-random points."""
    rate: float
    """That falls as n^−rate."""

    def tolerance(self, absolute: float | None, relative: float | None) -> float:
        """The half-width that meets either, or infinity if neither is asked for."""
        return max(absolute or 0, (relative or 0) * self.mean) or inf

    def points(self, tolerance: float, independent: bool) -> float:
        """The n at which 8 replications reach this half-width."""
        if independent:
            return min(self.deviation / tolerance, 1e30) ** 2
        return float(_TYPICAL_N * min(self.error / tolerance, 1e30) ** (1 / self.rate))


def convergence(problem: BaseProblem, dimension: int) -> Convergence:
    few = dimension <= _FEW_VARIABLES
    if isinstance(problem, Keister):
        size = pi ** (dimension / 2)
        return Convergence(
            abs(problem.exact(dimension)), size / 2, size * (1e-4 if few else 5e-3), 3 if few else 0.8
        )
    if isinstance(problem, Asian):
        spread = problem.spot * problem.b.scale
        error, rate = (4e-3, 0.7) if problem.construction == "steps" else (5e-4, 1.5 if few else 1)
        return Convergence(
            problem.spot if problem.output == "average" else spread / 3, spread / 2, spread * error, rate
        )
    mean, error = 1.0, 4e-5 if problem.law == "periodic" else 2e-6
    if isinstance(problem, Elliptic):
        mean, error = 0.08 / problem.space_dimension, 2e-4 if problem.law == "lognormal" else 2e-7
    rate = 3 if few else 1 if problem.law == "lognormal" else 1.8
    return Convergence(mean, mean * problem.b.scale / 10, mean * error * 2 * problem.b.scale, rate)
