"""A test function, with the box on which it is studied."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lowdisc.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    formula: Callable[..., Floats]
    """It takes one array for each input."""
    ranges: list[tuple[float, float]]
    noise: float = 0
    """The standard deviation of the noise on a run, as a share of the function's own."""

    @property
    def dimension(self) -> int:
        return len(self.ranges)

    def __call__(self, unit: Floats) -> Floats:
        """The function, without noise, at points of the unit cube."""
        lower, upper = np.array(self.ranges, float).T
        return self.formula(*(lower + (upper - lower) * unit).T)

    def runs(self, unit: Floats, seed: int) -> Floats:
        values = self(unit)
        return values + self.noise * values.std() * np.random.default_rng(seed).standard_normal(len(unit))


def cube(dimension: int, lower: float = 0, upper: float = 1) -> list[tuple[float, float]]:
    return [(lower, upper)] * dimension


def collector(cases: list[Case]) -> Callable[..., Callable[[Callable[..., Floats]], Case]]:
    """A decorator that makes a formula and its ranges one of `cases`."""

    def on(*ranges: tuple[float, float], noise: float = 0) -> Callable[[Callable[..., Floats]], Case]:
        def add(formula: Callable[..., Floats]) -> Case:
            cases.append(Case(formula.__name__, formula, list(ranges), noise))
            return cases[-1]

        return add

    return on
