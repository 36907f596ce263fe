"""The values of a function, of a problem or of an array on a design, in batches of bounded size."""

from collections.abc import Iterator
from typing import Any

from lowdisc.backend import Array
from lowdisc.integration.estimation.accumulator import Batch
from lowdisc.integration.options import Periodization, has_jacobian
from lowdisc.integration.periodization import transform
from lowdisc.model import Progress
from lowdisc.observations.functions import checked_values
from lowdisc.points.batches import batch_rows, batches, sweep
from lowdisc.points.point_set import PointSet
from lowdisc.problems.functions import make_function
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.keywords import Function

# The first call of a function is small enough for this many outputs.
_ASSUMED_OUTPUTS = 128


def function_inputs(
    points: PointSet, periodization: Periodization, unit: Array
) -> tuple[Array, Array | None]:
    """The rows at which a user's function is evaluated for a batch of the unit cube, and their Jacobians."""
    cube, jacobian = transform(points.backend, periodization, unit)
    return points.measured(cube.reshape(-1, cube.shape[-1])), jacobian


def _of_function(
    function: Function, points: PointSet, name: Periodization, progress: Progress
) -> Iterator[Batch]:
    """The function is called in this thread only, on the design's rows in order."""
    backend, outputs = points.backend, _ASSUMED_OUTPUTS
    for place, unit in batches(points, batch_rows(backend, points.design.dimension), progress):
        x, jacobian = function_inputs(points, name, unit)
        done, count = 0, unit.shape[1]
        while done < len(x):
            # A call gets whole replications or a part of one, and fewer rows if there are many outputs.
            most = min(batch_rows(backend, outputs), len(x) - done)
            r, row = divmod(done, count)
            shape = (most // count, count) if row == 0 and most >= count else (1, min(most, count - row))
            part = x[done : (done := done + shape[0] * shape[1])]
            values = checked_values(function(part), part, backend.xp).reshape(*shape, -1)
            outputs = values.shape[-1]
            weights = None if jacobian is None else jacobian[r : r + shape[0], row : row + shape[1]]
            yield Batch(place[0].start + r, place[1].start + row, values, weights)


def _of_values(values: Array, points: PointSet, name: Periodization, progress: Progress) -> Iterator[Batch]:
    backend, (replications, count, outputs) = points.backend, values.shape
    if has_jacobian(name):
        for place, unit in batches(points, batch_rows(backend, points.design.dimension + outputs), progress):
            jacobian = transform(backend, name, unit)[1]
            yield Batch(place[0].start, place[1].start, backend.xp.asarray(values[place]), jacobian)
        return
    rows = max(batch_rows(backend, outputs), 256)
    together = max(1, rows // count)
    for r in range(0, replications, together):
        for row in range(0, count, rows):
            yield Batch(r, row, backend.xp.asarray(values[r : r + together, row : row + rows]), None)


def _of_problem(
    problem: AnyProblem, points: PointSet, name: Periodization, progress: Progress
) -> Iterator[Batch]:
    """The problem is evaluated on all cores."""
    backend, dimension = points.backend, points.design.dimension
    function = make_function(problem, dimension, backend)

    def visit(unit: Array) -> tuple[Array, Array | None]:
        x, jacobian = transform(backend, name, unit)
        return function(x.reshape(-1, dimension)).reshape(*unit.shape[:2], -1), jacobian

    rows = batch_rows(backend, dimension + (problem.outputs or 0), problem.cost(dimension))
    for place, found in sweep(points, rows, visit, progress, result_bytes=8 * rows * (problem.outputs or 1)):
        yield Batch(place[0].start, place[1].start, *found)


def value_batches(
    integrand: Any, points: PointSet, name: Periodization, progress: Progress
) -> Iterator[Batch]:
    """Of a problem, a function, or values of shape (replications or 1, count, outputs), in order."""
    if isinstance(integrand, AnyProblem):
        return _of_problem(integrand, points, name, progress)
    return (_of_function if callable(integrand) else _of_values)(integrand, points, name, progress)
