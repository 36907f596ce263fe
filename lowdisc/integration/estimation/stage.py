"""One randomised sequence of points, with the statistics of the values on its first n rows."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

from lowdisc.backend import get_backend
from lowdisc.generators import AnyGenerator, find_generator
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.model import Device, Progress, no_progress
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet


@dataclass(frozen=True)
class Stage:
    """A stopping rule has one stage. With `expensive` it starts another after each fit of its surrogate."""

    design: Design
    """Without n. Its generator is built in, or its name carries it."""
    estimator: Estimator
    n: int = 0
    """The rows of each replication that have values."""

    @property
    def generator(self) -> AnyGenerator:
        return find_generator(self.design.generator)

    @property
    def evaluations(self) -> int:
        return self.n * (self.design.replications or 1)

    def points(self, n: int, start: int = 0, device: Device = "cpu") -> PointSet:
        """The rows from `start` to `n`, before periodising."""
        design = self.design.model_copy(update={"n": n, "start": start})
        size = (n - start) * (design.replications or 1) * (design.dimension or 1)
        return PointSet(self.generator, design, get_backend(device, size))

    def grown(self, integrand: Any, points: PointSet, progress: Progress = no_progress) -> Self:
        """With the values of a function, a problem or an array on the next rows, `points`."""
        estimator = copy(self.estimator)
        estimator.add(integrand, points, progress)
        return replace(self, estimator=estimator, n=points.design.n)

    def restored(self, arrays: Mapping[str, Any]) -> Self:
        """With the values whose statistics its estimator's `to_arrays` gave."""
        estimator = copy(self.estimator)
        estimator.restore(arrays)
        return replace(self, estimator=estimator, n=estimator.summary.count // estimator.summary.replications)
