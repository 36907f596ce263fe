"""From an integrand's values, slice by slice, to an `Integral`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration.estimation.accumulator import Accumulator
from lowdisc.integration.estimation.conclusion import Conclusion, Evidence
from lowdisc.integration.estimation.evaluation import value_batches
from lowdisc.integration.estimation.surrogate_control import apply_control
from lowdisc.integration.options import Accuracy, Periodization, SurrogateControl, has_jacobian
from lowdisc.integration.results import Integral
from lowdisc.integration.statistics import safeguards
from lowdisc.integration.statistics.sample import SampleStatistics
from lowdisc.model import Progress, no_progress
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.models import AnyProblem


def _is_unbounded(design: Design) -> bool:
    if design.input_set is None:
        return design.measure in ("normal", "brownian")
    return not np.isfinite([one.support for one in design.input_set.inputs]).all()


class Estimator:
    """Takes the values on a design, or on its consecutive slices, and gives the integral of those so far.

    Its attributes are replaced, never changed in place. So a shallow copy is a snapshot, and an `add` that
    raises changes nothing.

    Args:
        accuracy: The method, the confidence and the tolerances.
        periodization: The change of variables between the design's points and the integrand's.
        sequential: Whether the results decide when the values end, which needs a wider margin.
        controlled: Whether the outputs' columns are followed by as many of a surrogate's residuals.
    """

    def __init__(
        self,
        accuracy: Accuracy,
        periodization: Periodization,
        sequential: bool = False,
        controlled: bool = False,
    ) -> None:
        self.accuracy, self.periodization, self._sequential = accuracy, periodization, sequential
        self._controlled = controlled
        self._summary: SampleStatistics | None = None
        self._terms: tuple[Floats, ...] = ()
        """For the Bayesian method, every value times its Jacobian, in pieces of shape (rows, outputs)."""
        self._known_constant: Any = False
        self._normal_problem = False

    @property
    def summary(self) -> SampleStatistics:
        """The statistics of the values so far."""
        if self._summary is None:
            raise InvalidRequest("values: there are none yet")
        return self._summary

    def add(self, integrand: Any, points: PointSet, progress: Progress = no_progress) -> None:
        """Take a problem, a function, or values of shape (replications or 1, count, outputs)."""
        accumulator = Accumulator(points, self._summary, keep_terms=self.accuracy.method == "bayesian")
        for batch in value_batches(integrand, points, self.periodization, progress):
            if not (batch.replication or batch.row):
                outputs = batch.values.shape[-1] // (1 + self._controlled)
                self.accuracy.check_outputs(outputs, points.generator.independent)
            accumulator.add(batch)
        self._summary, self._terms = accumulator.finish(), (*self._terms, *accumulator.terms)
        if isinstance(integrand, AnyProblem):
            self._known_constant = integrand.fixed_outputs()
            self._normal_problem = integrand.law == "lognormal"

    def result(self, points: PointSet, progress: Progress = no_progress) -> Integral:
        """The integral. `points` are those of all values so far; for Student's interval a slice will do."""
        return self.conclude(points, progress).integral(self.periodization)

    def conclude(
        self, points: PointSet, progress: Progress = no_progress, control: SurrogateControl | None = None
    ) -> Conclusion:
        """The same in arrays. A `control` goes with the residuals of a `controlled` estimator."""
        if self._terms:
            self._terms = (np.concatenate(self._terms),)
        accuracy, summary = self.accuracy, self.summary
        doubts = safeguards.assess(summary, accuracy, self._known_constant)
        terms = self._terms[0] if self._terms else None
        # A smooth periodisation's Jacobian damps the extreme points.
        unbounded = (self._normal_problem or _is_unbounded(points.design)) and not has_jacobian(
            self.periodization
        )
        evidence = Evidence(accuracy, self._sequential, summary, doubts, points, terms, progress, unbounded)
        return (evidence if control is None else apply_control(evidence, control)).conclude()

    def to_arrays(self) -> dict[str, Any]:
        """All that the estimator knows of the values, as named arrays."""
        terms = {"terms": np.concatenate(self._terms)} if self._terms else {}
        return terms | (self._summary.to_arrays() if self._summary else {})

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Go on from what `to_arrays` gave after some values."""
        self._summary = SampleStatistics.from_arrays(arrays)
        self._terms = (arrays["terms"],) if self.accuracy.method == "bayesian" else ()
