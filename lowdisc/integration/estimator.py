"""From values, batch by batch, to an `Integral`."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration import bayesian
from lowdisc.integration.periodization import transform
from lowdisc.integration.requests import FEWEST_POINTS, Accuracy, Periodization
from lowdisc.integration.results import Integral
from lowdisc.integration.tally import Batch, Spread, Tally, summarize
from lowdisc.model import Progress, no_progress
from lowdisc.observations.functions import checked_values
from lowdisc.points.batches import batch_rows, batches, sweep
from lowdisc.points.builtin import Iid
from lowdisc.points.generate import PointSet
from lowdisc.problems.functions import make_function
from lowdisc.problems.models import AnyProblem

# An output that has not varied is believed only after this many values.
_CONSTANT_AFTER = 1 << 18
# The first call of a function allows for this many outputs.
_FEARED_OUTPUTS = 128
_ROUNDING = 8 * float(np.finfo(float).eps)


class Estimator:
    """Takes the values on a design, or on its consecutive slices, and holds no more of them than it must."""

    def __init__(self, accuracy: Accuracy, periodization: Periodization, sequential: bool = False) -> None:
        """`sequential` says that the results decide when the values end."""
        self._sequential = sequential
        self.accuracy, self.periodization = accuracy, periodization
        self._tally: Tally | None = None
        self._terms: list[Floats] = []
        self._fixed: Any = False

    def copy(self) -> "Estimator":
        other = copy(self)
        other._tally, other._terms = copy(self._tally), list(self._terms)
        return other

    def add(self, integrand: Any, points: PointSet, progress: Progress = no_progress) -> None:
        """Take a problem, a function, or values of shape (replications or 1, count, outputs)."""
        if isinstance(integrand, AnyProblem):
            self._add_problem(integrand, points, progress)
        elif callable(integrand):
            self._add_function(integrand, points, progress)
        else:
            self._add_values(integrand, points, progress)

    def _add_problem(self, problem: AnyProblem, points: PointSet, progress: Progress) -> None:
        backend, dimension = points.backend, points.design.dimension
        function = make_function(problem, dimension, backend)
        self._fixed = problem.fixed_outputs()

        def visit(unit: Array) -> Batch:
            x, jacobian = transform(backend, self.periodization, unit)
            values = function(x.reshape(-1, dimension))
            return self._summarize(points, values.reshape(*unit.shape[:2], -1), jacobian)

        rows = batch_rows(backend, dimension + (problem.outputs or 0), problem.cost(dimension))
        for place, batch in sweep(points, rows, visit, progress):
            self._add(points, place[0], batch)

    def _add_function(self, function: Callable[[Array], Any], points: PointSet, progress: Progress) -> None:
        """The function is called in this thread only, with rows of points in the design's measure."""
        backend = points.backend
        for place, unit in batches(points, batch_rows(backend, points.design.dimension), progress):
            x, jacobian = self.inputs(points, unit)
            done, count = 0, unit.shape[1]
            while done < len(x):
                # A call gets whole replications or a part of one, and fewer rows if there are many outputs.
                most = min(batch_rows(backend, self.outputs or _FEARED_OUTPUTS), len(x) - done)
                r, row = divmod(done, count)
                shape = (most // count, count) if row == 0 and most >= count else (1, min(most, count - row))
                part = x[done : (done := done + shape[0] * shape[1])]
                values = checked_values(function(part), part, backend.xp).reshape(*shape, -1)
                weights = None if jacobian is None else jacobian[r : r + shape[0], row : row + shape[1]]
                first = place[0].start + r
                self._add(points, slice(first, first + shape[0]), self._summarize(points, values, weights))

    def _add_values(self, values: Array, points: PointSet, progress: Progress) -> None:
        backend = points.backend
        if self.periodization in ("none", "tent"):  # There is no Jacobian, so no point is needed.
            self._add(points, slice(None), self._summarize(points, backend.xp.asarray(values), None))
            return
        rows = batch_rows(backend, points.design.dimension + values.shape[-1])
        for place, unit in batches(points, rows, progress):
            jacobian = transform(backend, self.periodization, unit)[1]
            self._add(points, place[0], self._summarize(points, backend.xp.asarray(values[place]), jacobian))

    def inputs(self, points: PointSet, unit: Array) -> tuple[Array, Array | None]:
        """The rows at which a user's function is evaluated, and their Jacobians."""
        cube, jacobian = transform(points.backend, self.periodization, unit)
        return points.measured(cube.reshape(-1, cube.shape[-1])), jacobian

    @property
    def outputs(self) -> int | None:
        return None if self._tally is None else int(self._tally.sums.shape[1])

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            raise InvalidRequest("values: there are none yet")
        return self._tally

    def _summarize(self, points: PointSet, values: Array, jacobian: Array | None) -> Batch:
        scatter, keep = isinstance(points.generator, Iid), self.accuracy.method == "bayesian"
        return summarize(points.backend, values, jacobian, scatter=scatter, keep=keep)

    def _add(self, points: PointSet, replications: slice, batch: Batch) -> None:
        outputs = batch.sums.shape[1]
        if self.outputs not in (None, outputs):
            raise InvalidRequest(f"values: there are {outputs} outputs, but earlier ones had {self.outputs}")
        self._tally = self._tally or Tally(points.design.replications or 1, outputs)
        self._tally.add(replications, batch)
        if batch.terms is not None:
            self._terms.append(batch.terms)

    def result(self, points: PointSet, progress: Progress = no_progress) -> Integral:
        """`points` is the design of all the values so far."""
        accuracy, tally = self.accuracy, self.tally
        if accuracy.method == "bayesian":
            self._terms = [np.concatenate(self._terms)]
            spread = bayesian.posterior(points, self._terms[0], accuracy.confidence, progress)
        else:
            spread = tally.student(accuracy.confidence)
        (estimate, error, half), notes = self._guarded(spread)
        converged = self._converged(estimate, half, points.design.count, notes)
        numbers = {
            "estimate": estimate,
            "standard_error": error,
            "lower": estimate - half,
            "upper": estimate + half,
        }
        fields: dict[str, Any] = {
            name: value.item() if len(value) == 1 else value.tolist() for name, value in numbers.items()
        }
        return Integral(
            **fields,
            confidence=accuracy.confidence,
            n=points.design.count,
            replications=len(tally.sums),
            evaluations=tally.count,
            converged=converged,
            method=accuracy.method,
            generator=points.design.generator,
            periodization=self.periodization,
            notes=tuple(notes),
        )

    def _guarded(self, spread: Spread) -> tuple[Spread, list[str]]:
        """The spread, widened where the values can agree without being right."""
        tally, notes = self.tally, []
        half = np.maximum(spread.half_width, _ROUNDING * tally.size)
        if self._sequential and self.accuracy.method == "replications":
            # A rule stops when the spread happens to be small. This margin, a little under the relative
            # error of a standard deviation, gives back the 3 or 4 points of coverage that it loses so.
            half *= 1 + 0.6 / ((len(tally.sums) if len(tally.sums) > 1 else tally.count) - 1) ** 0.5
            # Replications that have all missed a long tail are both low and close.
            if (skewed := tally.skewed()).any():
                half *= 1 + skewed
                notes.append("The values have a long tail on one side, so the interval is doubled.")
        stepped = tally.stepped()
        unseen = stepped * tally.unseen(self.accuracy.confidence)
        if (unseen > half).any():
            notes.append(
                "The values form a step, so the interval allows for a region that the points missed."
            )
        varied = np.isnan(tally.constant)
        estimate = np.where(varied, spread.estimate, tally.constant)
        return Spread(estimate, varied * spread.standard_error, varied * (half + unseen)), notes

    def _converged(self, estimate: Floats, half: Floats, n: int, notes: list[str]) -> bool | None:
        accuracy, tally = self.accuracy, self.tally
        flat = tally.flat() & ~np.asarray(self._fixed)
        if flat.any():
            notes.append(
                f"Output {int(flat.argmax())} (counting from 0) has one value at all or nearly all of the "
                "points, so its interval says nothing about rare events."
            )
        if not accuracy.has_tolerance:
            return None
        # Nothing tells how large a rare value would be, so it is taken to be of the size of 1 at least.
        unseen = tally.unseen(accuracy.confidence, np.maximum(tally.size, 1))
        half = np.where(flat, np.maximum(half, unseen) if tally.count >= _CONSTANT_AFTER else np.inf, half)
        relative = (accuracy.rel_tol or 0) * np.maximum(np.abs(estimate) - half, 0)
        if n < FEWEST_POINTS:
            notes.append(f"No tolerance counts as met with n below {FEWEST_POINTS}.")
        return n >= FEWEST_POINTS and bool((half <= np.maximum(accuracy.abs_tol or 0, relative)).all())
