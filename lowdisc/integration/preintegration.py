"""A CDF and a PDF, by integrating exactly over one variable in which the value is monotone.

For X = g(v, y), increasing in v, and the root g(ξ, y) = t: CDF(t) = E[P(v ≤ ξ)] and
PDF(t) = E[ρ(ξ)/∂g(ξ, y)]. The jump of the indicator is gone, so the points see a smoother integrand.
"""

from collections.abc import Callable, Mapping
from math import pi, prod, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from lowdisc.backend import Array, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.integration.requests import (
    DISTRIBUTION_DESIGN,
    DistributionRequest,
    Thresholds,
    check_replicated,
)
from lowdisc.integration.results import Distribution
from lowdisc.integration.roots import Sections, crossings
from lowdisc.model import Device, Progress, no_progress
from lowdisc.observations.functions import checked_values
from lowdisc.observations.samples import Local, Source
from lowdisc.points.batches import batch_rows, batches, sweep
from lowdisc.points.design import Design, MeasureName, PathConstruction
from lowdisc.points.point_set import BLOCK, PointSet
from lowdisc.problems.functions import make_function, variables
from lowdisc.problems.models import AnyProblem, Law
from lowdisc.surrogates.model.keywords import Function

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

EVALUATIONS = 6
"""About how many values one point takes for one threshold."""

# Each law is symmetric, and has all but 1e-16 of its mass within this distance of 0.
_REACH: dict[Law, float] = {"lognormal": 8.5, "affine": 0.5 - 2**-53, "periodic": 1.0}
# And all but 1e-7 within this one.
_CORE = 5.4
# With so many values on both sides of a threshold, some point must have a root there.
_MANY = 16


def _cdf_and_density(law: Law, v: Floats) -> tuple[Floats, Floats]:
    if law == "lognormal":
        return ndtr(v), np.exp(-v * v / 2) / sqrt(2 * pi)
    if law == "affine":
        return v + 0.5, np.ones_like(v)
    return np.arcsin(v) / pi + 0.5, 1 / (pi * np.sqrt(np.maximum(1 - v * v, 2**-53)))


def _terms(g: Sections, shape: tuple[int, int], law: Law, t: Floats) -> Floats:
    """For points of this shape, the terms of the CDF and of the PDF, in the shape (count, 2, thresholds)."""
    roots, slopes = crossings(g, shape[0], _REACH[law], _CORE, t, 2 * BLOCK // max(shape[1], 8))
    found = np.isfinite(roots)
    terms = np.zeros((2, *roots.shape))
    terms[0] = roots > 0
    terms[0][found], density = _cdf_and_density(law, roots[found])
    terms[1][found] = density / np.where(slopes[found] > 0, slopes[found], np.inf)
    return terms.transpose(1, 0, 2)


def _average(
    points: PointSet,
    t: tuple[float, ...],
    rows: int,
    terms: Callable[[Array], Floats],
    parallel: bool,
    progress: Progress,
) -> Distribution:
    """The distribution from the `terms` of each batch. A user's function must not run in `parallel`."""
    design = points.design
    check_replicated(design)

    def visit(unit: Array) -> Floats:
        found = terms(unit.reshape(-1, design.dimension))
        return np.asarray(found.reshape(*unit.shape[:2], 2, len(t)).sum(axis=1))

    means = np.zeros((design.replications or 1, 2, len(t)))
    in_turn = ((place, visit(unit)) for place, unit in batches(points, rows, progress))
    for place, sums in sweep(points, rows, visit, progress) if parallel else in_turn:
        means[place[0]] += sums / design.count
    (cdf, pdf), (cdf_error, pdf_error) = means.mean(axis=0), means.std(axis=0, ddof=1) / sqrt(len(means))
    missed = (pdf == 0) & (np.minimum(cdf, 1 - cdf) * design.count * len(means) >= _MANY)
    if missed.any():
        raise InvalidRequest(
            f"t: values lie on both sides of {t[int(missed.argmax())]}, but at no point does the variable "
            "carry one across it, so the density there is unknown; take a variable with a larger effect, "
            "more points, or leave this threshold out"
        )
    return Distribution(
        t=t,
        cdf=np.minimum(cdf, 1).tolist(),
        pdf=pdf.tolist(),
        cdf_standard_error=cdf_error.tolist(),
        pdf_standard_error=pdf_error.tolist(),
        n=design.count,
        replications=len(means),
    )


def _sections(points: PointSet, function: Callable[[Array], Array], y: Array, variable: int) -> Sections:
    """The function of `variable` alone at each point of `y`.

    The design's first coordinates are its best, so they go to the variables that stay random.
    """
    backend, last = points.backend, y.shape[1] - 1
    y = y.take(backend.xp.asarray([*range(variable), last, *range(variable, last)]), axis=1)

    def g(rows: Any, v: Floats) -> Floats:
        at = y.take(backend.xp.asarray(rows), axis=0)
        at[:, variable] = backend.xp.asarray(v)
        return backend.to_host(function(at))

    return g


def compute(
    request: DistributionRequest, source: Source | None = None, progress: Progress = no_progress
) -> Distribution:
    """The answer to a request, whose generator `source` has."""
    problem, t = request.problem, np.array(request.t)
    assert problem is not None  # A surrogate's distribution is made in `summaries`.
    assert request.design is not None
    points = _points(request.design, source or Local(), request.device)
    backend, dimension = points.backend, points.design.dimension
    problem.check_design(points.design)
    function = make_function(problem, dimension, backend)

    def terms(unit: Array) -> Floats:
        g = _sections(points, function.at, variables(backend, problem.law, unit), 0)
        return _terms(g, unit.shape, problem.law, t)

    rows = batch_rows(backend, max(len(t), dimension), EVALUATIONS * (len(t) + 2) * problem.cost(dimension))
    return _average(points, request.t, rows, terms, True, progress)


def _points(design: Design, source: Source, device: Device) -> PointSet:
    generator = source.generator(design.generator)
    return PointSet(generator, design, get_backend(device, prod(design.resolve(generator).shape)))


def distribution(
    problem: AnyProblem | Mapping[str, Any] | Function,
    t: ArrayLike,
    *,
    design: Design | Mapping[str, Any] | None = None,
    variable: int = 0,
    generator: str | AnyGenerator | None = None,
    n: int | None = None,
    dimension: int | None = None,
    start: int | None = None,
    count: int | None = None,
    order: PointOrder | None = None,
    seed: int | None = None,
    randomize: Randomization | None = None,
    replications: int | None = None,
    interlacing: int | None = None,
    transform: Literal["tent"] | None = None,
    measure: MeasureName | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    construction: PathConstruction | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> Distribution:
    """The CDF and the PDF of a value that rises or falls in one of its variables, by preintegration.

    At each point, the root in that variable is found and its distribution is used exactly. A point takes
    17 evaluations, and about six more for each threshold.

    Args:
        problem: A built-in problem or its fields, or a function that takes points of shape
            (count, dimension) and returns (count,). `lowdisc.distribution` also takes a surrogate of one
            output, with no design. It need not be monotone, and the standard errors include its error.
        t: The thresholds, up to 10,000.
        design: A `Design`, or its fields. The keywords from `generator` to `construction` are its fields
            too, and override it. The default is 16 replications of 1024 `sobol` points, with seed 0.
        variable: The column in which a function is monotone. It should have a large effect.
        dimension: The number of variables, that one included.
        measure: For a function, `uniform` (the default) or `normal`.
        device: Where to compute. With `gpu`, a function gets CuPy arrays.
        progress: Called with the fraction done. It cancels the work by raising.

    Returns:
        P(X ≤ t) and the density at each threshold, with their standard errors.

    Raises:
        InvalidRequest: If the function is seen not to be monotone, or the density would be wrong.

    Example:
        >>> found = distribution(lambda y: y[:, 0] + y[:, 1] / 2, [0, 1], dimension=2, measure="normal")
        >>> [round(p, 3) for p in found.cdf]
        [0.5, 0.814]
    """
    loose = stated(**{name: value for name, value in locals().items() if name in Design.model_fields})
    given = parse(Design, dict(DISTRIBUTION_DESIGN if design is None else design) | loose)
    thresholds, source = parse(Thresholds, {"t": np.ravel(t).tolist()}).t, Local()
    if not callable(problem):
        if variable:
            raise InvalidRequest("variable: a built-in problem is preintegrated over its first; leave it out")
        request = {"problem": problem, "design": given, "t": thresholds, "device": device}
        return compute(parse(DistributionRequest, request), source, progress)

    points = _points(given, source, "cpu" if device == "auto" else device)
    backend, dimension, kind = points.backend, points.design.dimension, points.design.measure
    if kind not in ("uniform", "normal"):
        raise InvalidRequest(f"measure: preintegration takes uniform or normal variables, not {kind}")
    if not 0 <= variable < dimension:
        raise InvalidRequest(f"variable: must be a column from 0 to {dimension - 1}, not {variable}")
    law: Literal["lognormal", "affine"] = "lognormal" if kind == "normal" else "affine"

    def at(y: Array) -> Array:
        if law == "affine":
            y = points.measured(y + 0.5)
        values = checked_values(problem(y), y, backend.xp)
        if values.shape[1] > 1:
            raise InvalidRequest(f"values: a distribution is of one output, not {values.shape[1]}")
        return values[:, 0]

    def terms(unit: Array) -> Floats:
        g = _sections(points, at, variables(backend, law, unit), variable)
        return _terms(g, unit.shape, law, np.array(thresholds))

    rows = batch_rows(backend, max(len(thresholds), dimension))
    return _average(points, thresholds, rows, terms, False, progress)
