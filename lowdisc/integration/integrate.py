"""Integrals of values, of built-in problems and of Python functions."""

from collections.abc import Callable
from math import log, prod
from typing import Any

from lowdisc.backend import Array, get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration import bayesian
from lowdisc.integration.estimator import Estimator
from lowdisc.integration.requests import Accuracy, IntegralRequest
from lowdisc.integration.results import Integral
from lowdisc.integration.stopping import StoppingRule
from lowdisc.model import Device, Model, Progress, no_progress
from lowdisc.observations.functions import refuse_points
from lowdisc.observations.samples import Local, Source, arrange, localize
from lowdisc.points.design import Design
from lowdisc.points.generate import PointSet
from lowdisc.problems.models import AnyProblem

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

Integrand = AnyProblem | Callable[[Array], Any]


def integrate(
    integrand: Any, /, *, device: Device = "cpu", progress: Progress = no_progress, **fields: Any
) -> Integral:
    """The expected value of a function, a built-in problem or an array of values.

    A function takes points of shape (count, dimension) and returns (count,) or (count, outputs). The
    `fields` are those of `StoppingRule`, or a `design` with those of `Accuracy`.

    >>> integrate(lambda x: np.exp(x.sum(axis=1)), dimension=4, rel_tol=1e-6).estimate
    >>> integrate(Keister(), dimension=3, abs_tol=1e-5, method="bayesian").upper
    >>> integrate(y, design={"generator": "sobol", "n": 1024, "dimension": 5, "seed": 1, "replications": 16})
    """
    if callable(integrand) and device == "auto":  # It may not take CuPy's arrays.
        device = "cpu"
    design = fields.pop("design", None)
    if callable(integrand) and design is None:
        return _run(StoppingRule(device=device, **fields), integrand, progress)
    values = {"problem": integrand} if isinstance(integrand, Model) else integrand
    fields, source = localize(fields | {"design": design, "values": [0] if callable(integrand) else values})
    request = parse(IntegralRequest, fields | {"device": device})
    if not callable(integrand) or request.design is None:
        return compute(request, source, progress)
    refuse_points(fields)
    points = checked_points(request, request.design, source, device)
    return _on_design(request, integrand, points, progress, request.sequential)


def compute(
    request: IntegralRequest, source: Source | None = None, progress: Progress = no_progress
) -> Integral:
    """The answer to a request, whose generators and arrays `source` has."""
    source, problem, sample = source or Local(), request.problem, request.sample
    if sample is not None:
        points = checked_points(request, sample.design, source, request.device)
        if problem is None:
            return _on_design(request, arrange(sample, points, source), points, progress, request.sequential)
        problem.check_design(points.design)
        result = _on_design(request, problem, points, progress, request.sequential)
        dimension = points.design.dimension
    elif problem is not None:
        rule = rule_for(request, source, request.device)
        result, dimension = _run(rule, problem, progress), rule.largest.design.dimension
    else:
        raise InvalidRequest("design: give the design on which the values were computed")
    return result.model_copy(update={"exact": problem.exact(dimension)})


def rule_for(request: IntegralRequest, source: Source, device: Device) -> StoppingRule:
    problem = request.problem
    periodic, outputs = (problem.law == "periodic", problem.outputs or 1) if problem else (False, 1)
    return StoppingRule(request, periodic=periodic, outputs=outputs, source=source, device=device)


def checked_points(accuracy: Accuracy, design: Design, source: Source, device: Device) -> PointSet:
    generator = source.generator(design.generator)
    resolved = design.resolve(generator)
    accuracy.check_design(generator, resolved)
    if accuracy.method == "bayesian":
        bayesian.demand(generator, resolved, 1)
    return PointSet(generator, design, get_backend(device, prod(resolved.shape)))


def _on_design(
    accuracy: Accuracy, integrand: Any, points: PointSet, progress: Progress, sequential: bool = False
) -> Integral:
    estimator = Estimator(accuracy, accuracy.given_periodization, sequential)
    share = 0.5 if accuracy.method == "bayesian" else 1.0
    estimator.add(integrand, points, lambda fraction: progress(share * fraction))
    return estimator.result(points, lambda fraction: progress(share + (1 - share) * fraction))


def _run(rule: StoppingRule, integrand: Integrand, progress: Progress) -> Integral:
    """Where the rule will stop is unknown, so progress counts the doublings that the budget allows."""
    first, last = rule.sizes[0], rule.sizes[-1]
    while not rule.done:
        rule.step(integrand, lambda fraction: progress(log(1 + fraction * last / first, 1 + last / first)))
    return rule.result
