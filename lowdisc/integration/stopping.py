"""Doubling n until an interval is short enough."""

from collections.abc import Callable
from typing import Any

from lowdisc.backend import Array, get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration import bayesian
from lowdisc.integration.estimator import Estimator
from lowdisc.integration.requests import Tolerance
from lowdisc.integration.results import Integral
from lowdisc.model import Device, Progress, no_progress
from lowdisc.observations.functions import checked_values
from lowdisc.observations.samples import Source, localize
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.design import MEASURE_FIELDS, Design
from lowdisc.points.generate import PointSet
from lowdisc.problems.models import AnyProblem


class StoppingRule:
    """Each step adds as many points as there are already, and keeps every earlier value.

    The `fields` are those of `Tolerance`, where `generator` may be a generator itself, and a design's
    `measure`, `lower`, `upper` and `construction`. `periodic` says that the integrand needs no periodising,
    and `outputs` lets the default budget allow for the memory of many.

    >>> rule = StoppingRule(dimension=3, abs_tol=1e-4)
    >>> while not rule.done:
    ...     rule.tell(simulate(rule.ask()))
    >>> rule.result.estimate
    """

    def __init__(
        self,
        tolerance: Tolerance | None = None,
        /,
        *,
        periodic: bool = False,
        outputs: int = 1,
        source: Source | None = None,
        device: Device = "cpu",
        **fields: Any,
    ) -> None:
        measure = {name: fields.pop(name) for name in MEASURE_FIELDS if name in fields}
        if tolerance is not None and fields:
            raise InvalidRequest(f"{', '.join(fields)}: give either a Tolerance or its fields")
        fields, local = localize(fields)
        self.tolerance = tolerance = tolerance or parse(Tolerance, fields)
        tolerance.check_tolerance()
        self._name, self._device = tolerance.chosen_generator(periodic), device
        self._generator = (source or local).generator(self._name)
        self.sizes = tolerance.sizes(self._generator, outputs)
        """n after each step."""
        self.periodization = tolerance.chosen_periodization(self._generator, periodic)
        self._estimator = Estimator(tolerance, self.periodization, sequential=True)
        self.history: list[Integral] = []
        """The result after each step so far."""
        self._design = parse(Design, vars(tolerance.whole_design(self._name, 1)) | measure)
        self.largest = self._points(self.sizes[-1], 0, "cpu")
        """All the points, should the budget be spent."""
        if tolerance.method == "bayesian":
            bayesian.demand(self._generator, self._points(self.sizes[0], 0, "cpu").design, 1)

    @property
    def done(self) -> bool:
        """Whether the tolerance is met or the budget spent."""
        return len(self.history) == len(self.sizes) or bool(self.history and self.history[-1].converged)

    @property
    def result(self) -> Integral:
        if not self.history:
            raise InvalidRequest("there is no result before the first values")
        return self.history[-1]

    def ask(self) -> Array:
        """The next points, in rows: periodised and in the measure, so the function takes them as they are."""
        points = self._next()
        rows = batch_rows(points.backend, points.design.dimension)
        batches = sweep(points, rows, lambda unit: self._estimator.inputs(points, unit)[0])
        return points.backend.xp.concatenate([x for _, x in batches])

    def tell(self, values: Any) -> Integral:
        """Take the function's values at the rows of `ask`, without Jacobians. Bad ones change nothing."""
        points = self._next()
        design = points.design
        table = checked_values(values, self.ask(), points.backend.xp)
        self._estimator.add(table.reshape(design.replications or 1, design.count, -1), points)
        return self._conclude(no_progress)

    def step(
        self, integrand: AnyProblem | Callable[[Array], Any], progress: Progress = no_progress
    ) -> Integral:
        """Evaluate the next points in batches. `progress` gets the fraction of the budget."""
        points, before = self._next(), self._count()

        def report(fraction: float) -> None:
            progress((before + fraction * points.design.count) / self.sizes[-1])

        # Whatever interrupts the step leaves the rule as it was.
        estimator = self._estimator.copy()
        estimator.add(integrand, points, report)
        self._estimator = estimator
        return self._conclude(lambda _: report(1))

    def _count(self) -> int:
        return self.history[-1].n if self.history else 0

    def _points(self, n: int, start: int, device: Device) -> PointSet:
        design = self._design.model_copy(update={"n": n, "start": start})
        size = (n - start) * (design.replications or 1) * (design.dimension or 1)
        return PointSet(self._generator, design, get_backend(device, size))

    def _next(self) -> PointSet:
        if self.done:
            raise InvalidRequest("the rule has stopped; read its `result`")
        return self._points(self.sizes[len(self.history)], self._count(), self._device)

    def _conclude(self, progress: Progress) -> Integral:
        n = self.sizes[len(self.history)]
        result = self._estimator.result(self._points(n, 0, self._device), progress)
        if n == self.sizes[-1] and not result.converged:
            limit = "the generator has no more points" if n == self._generator.n else "max_n allows no more"
            note = f"The tolerance is not met at n = {n}, and {limit}."
            result = result.model_copy(update={"notes": (*result.notes, note)})
        self.history.append(result)
        return result
