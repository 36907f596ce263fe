"""Measuring one cell of a study."""

import time
from typing import Any

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.construction.build import construct
from lowdisc.generators import AnyGenerator, builtin
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.options import Accuracy
from lowdisc.integration.periodization import transform
from lowdisc.model import Progress, no_progress, part_of
from lowdisc.observations.samples import Local, Source
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.evaluate import evaluate
from lowdisc.problems.functions import make_function, variables
from lowdisc.problems.models import Elliptic
from lowdisc.studies import rules
from lowdisc.studies.dense import dense_cubature
from lowdisc.studies.requests import Cell, StudyMethod
from lowdisc.studies.results import Measurement
from lowdisc.surrogates.workflow.steps import fit_request

_Found = tuple[float, float, dict[str, float]]
"""The error, the size of the quantity, and the details."""


def _rms(array: Any) -> float:
    return float(np.sqrt(np.mean(np.square(array))))


def measure(cell: Cell, source: Source | None = None, progress: Progress = no_progress) -> Measurement:
    begun, method = time.perf_counter(), cell.method
    backend = get_backend(cell.device, cell.n * cell.dimension)
    if method is None:
        error, size, details = _model_error(cell, backend, progress)
    else:
        design, request = rules.design(cell, method), rules.construction(cell, method)
        if request:
            generator: AnyGenerator = construct(request, progress=part_of(progress, 0, 0.2))
        else:
            generator = (source or Local()).generator(design.generator)
        measured = _approximation if cell.quantity == "approximation" else _integral
        error, size, details = measured(
            cell, method, PointSet(generator, design, backend), part_of(progress, 0.2, 1)
        )
    return Measurement(error=error, size=size, seconds=time.perf_counter() - begun, details=details)


def _integral(cell: Cell, method: StudyMethod, points: PointSet, progress: Progress) -> _Found:
    """The root mean square error of one randomisation."""
    exact, spread, details = cell.problem.exact(cell.dimension), None, {}
    if method.method not in ("bayesian", "dense_gp"):
        estimator = Estimator(Accuracy(), method.periodization or "none")
        estimator.add(cell.problem, points, progress)
        estimates = estimator.summary.means
        if points.generator.independent:  # Then every value, not only every mean, tells of the error.
            spread = _rms(estimator.summary.student_interval(0.95).standard_error) * cell.replications**0.5
    else:
        estimates, errors = np.empty((2, cell.replications, cell.problem.outputs or 1))
        for r in range(cell.replications):
            seed = (cell.seed * cell.replications + r) % (1 << 64)
            design = Design.model_validate(dict(points.design) | {"replications": None, "seed": seed})
            one = PointSet(points.generator, design, points.backend)
            report = part_of(progress, r / cell.replications, (r + 1) / cell.replications)
            if method.method == "dense_gp":
                estimates[r] = _dense(cell, method, one, report)
            else:
                estimator = Estimator(Accuracy(method="bayesian"), method.periodization or "none")
                estimator.add(cell.problem, one, part_of(report, 0, 0.5))
                result = estimator.result(one, part_of(report, 0.5, 1))
                estimates[r], errors[r] = result.estimate, result.standard_error
                details = {"standard_error": _rms(errors[: r + 1])}
    # Where no formula gives the integral, the spread of unbiased estimates is their error.
    error = spread or _rms(estimates.std(axis=0, ddof=1) if exact is None else estimates - exact)
    if cell.problem.outputs is None:
        details["estimate"] = float(estimates.mean())
    return error, _rms(estimates), details


def _dense(cell: Cell, method: StudyMethod, points: PointSet, progress: Progress) -> Floats:
    backend, unit = points.backend, points.array()
    progress(0)
    x, jacobian = transform(backend, method.periodization or "none", unit.copy())
    problem: Any = cell.problem
    function = problem if callable(problem) else make_function(problem, cell.dimension, backend)
    values = function(x).reshape(cell.n, -1)
    terms = values if jacobian is None else values * jacobian[:, None]
    return dense_cubature(backend.to_host(unit), backend.to_host(terms))


def _values(problem: Any, points: PointSet, progress: Progress = no_progress) -> Floats:
    """Of a built-in problem, or of the user's function."""
    if not callable(problem):
        return points.backend.to_host(evaluate(problem, points, progress))
    values = np.concatenate([problem(block[0]) for block in points.blocks()])
    return values if problem.outputs else values[:, 0]


def _approximation(cell: Cell, method: StudyMethod, points: PointSet, progress: Progress) -> _Found:
    """The root mean square error of one fit, on points that it has not seen."""
    source = Local({points.design.generator: points.generator})
    own_values = _values(cell.problem, points) if callable(cell.problem) else None
    model = fit_request(
        rules.surrogate_request(cell, method, own_values), source, progress=part_of(progress, 0, 0.7)
    )
    test = PointSet(
        builtin("sobol"), rules.independent(cell, cell.dimension, rules.TEST_POINTS, None), points.backend
    )
    truth = _values(cell.problem, test, part_of(progress, 0.7, 0.8))
    mean = model.predict(test, progress=part_of(progress, 0.8, 1)).mean
    own = {name: value for name, value in model.result.items() if name not in ("n", "dimension", "outputs")}
    details = {name: float(value) for name, value in own.items() if isinstance(value, int | float)}
    return _rms(mean - truth), _rms(truth), details


def _model_error(cell: Cell, backend: Backend, progress: Progress) -> _Found:
    """How far the expected value is from that of a better model, which is evaluated at the same points."""
    problem, dimension = cell.problem, cell.reference_dimension or cell.dimension
    ours = make_function(problem, cell.dimension, backend)
    better = problem if cell.quantity == "truncation" else rules.refined(cell)
    reference = make_function(better, dimension, backend)

    def visit(unit: Array) -> Floats:
        y = variables(backend, problem.law, unit.reshape(-1, dimension))
        values, finer = ours.at(backend.xp.ascontiguousarray(y[:, : cell.dimension])), reference.at(y)
        if cell.quantity == "truncation":
            # The further variables with both signs: their first-order effect, whose mean is 0, cancels.
            y[:, cell.dimension :] *= -1
            difference = (finer + reference.at(y)) / 2 - values
        else:
            if isinstance(problem, Elliptic) and problem.output == "solution":
                sides = problem.space_dimension
                finer = finer.reshape(-1, *(2 * problem.cells + 1,) * sides)[
                    (..., *(slice(None, None, 2),) * sides)
                ]
            # The finer mesh has a quarter of the error.
            difference = (finer.reshape(values.shape) - values) * (4 / 3)
        return backend.to_host(backend.xp.stack([difference.sum(axis=0), values.sum(axis=0)]))

    points = PointSet(
        builtin("sobol"), rules.independent(cell, dimension, cell.n, cell.replications), backend
    )
    rows = batch_rows(backend, dimension + (better.outputs or 0), 3 * better.cost(dimension))
    totals: Any = sum(sums for _, sums in sweep(points, rows, visit, progress))
    difference, values = totals / (cell.n * cell.replications)
    return _rms(difference), _rms(values), {}
