"""Integrals of Python functions, of built-in problems and of given values."""

from contextlib import suppress
from math import prod
from typing import Any, Unpack

from lowdisc.backend import get_backend
from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import open_files
from lowdisc.integration.convergence import leading_parts
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.keywords import Call, IntegralKeywords, Integrand, in_batches
from lowdisc.integration.of_surrogate import integral_of_surrogate
from lowdisc.integration.options import IntegralOptions, Tolerance
from lowdisc.integration.requests import IntegralRequest
from lowdisc.integration.results import Integral
from lowdisc.integration.saved_state import carrying
from lowdisc.integration.stopping import StoppingRule
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress, part_of
from lowdisc.observations.samples import Local, Source, gather_on, localize
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.interface import BaseSurrogate

ALGORITHM_VERSION = 5
"""Raised when a fix changes results, so that stored ones are not reused."""


@spell_out
def integrate(
    values: Integrand, *, progress: Progress = no_progress, **keywords: Unpack[IntegralKeywords]
) -> Integral:
    """The expected value of a function, a built-in problem or given values, with an interval.

    With a `design`, its points are used. Without one, n doubles until the tolerance is met or the budget
    is spent, as `StoppingRule` does it, and the keywords from `periodic` to `correlation` choose the points.

    Args:
        values: A function that takes points of shape (count, dimension) and returns (count,) or
            (count, outputs); a built-in problem; an array of shape [replications ×] n [× outputs]; the
            path or content of a file of values; or a surrogate, whose error the interval then includes.
            A function is called from this thread only.
        design: A `Design`, or its fields. An array or a file needs the one that its values are on.
        x: The design's points as you have them, row for row with the values, if the order differs.
        columns: Which columns of a file are the outputs, by header or by number from 0.
        dimension: The number of variables, without a design.
        abs_tol: The half-width that is wanted: one number for all outputs and ratios, or a list with one
            for each output and then perhaps for each ratio, in which None means no demand.
        rel_tol: The same, relative to the integral. Each output must meet one of the two.
        ratios: Pairs [numerator, denominator] of outputs, numbered from 0, whose quotients are wanted.
        control_means: The known means of the last outputs, which then serve as control variates.
        expensive: Spend seconds of computing to save evaluations: learn a lattice and a control variate from
            the first runs. Then `min_n` is 32 by default.
        method: `replications` (the default) for a Student interval, or `bayesian` for a Gaussian process's.
        confidence: Of the interval, from 0.5 to 0.999999; by default 0.95.
        periodization: A change of variables that makes the integrand periodic, for a lattice. The
            default is `auto`, which on a design means `none`.
        periodic: Whether the function is periodic as it stands.
        seed: It fixes the points; by default 0.
        min_n: n at the first step: by default 512, 256 from 16 replications on, or 4096 for `bayesian`.
        max_n: The budget for each replication, by default 2^21.
            It is 2^20 from 16 replications on, and for `bayesian` and `expensive`.
        replications: From 8 to 1024; by default 8, and 2 more for each control variate. Not for `bayesian`.
        generator: A built-in name, or an embedded lattice or a net. By default `lattice2` or `sobol`.
        measure: The distribution of a function's variables, as in `Design`; by default `uniform`.
        lower: For `uniform`: one number, or one for each dimension. By default 0.
        upper: Likewise. By default 1. The result is a mean, so multiply it by the volume for an integral.
        construction: For `brownian`.
        inputs: Named inputs with their distributions, as in `Design`, in place of `dimension` and `measure`.
        correlation: Spearman's, of the `inputs`.
        sequential: With a design: the result decides whether more values follow, so the interval gets
            the stopping rule's margin.
        batch: The most points that a function gets in one call.
        device: Where to compute, by default `cpu`. With `gpu`, a function gets CuPy arrays.
        progress: Called with the fraction done. It cancels the work by raising.

    Returns:
        The estimate and its interval. Given a tolerance, `converged` says whether it is met.

    Raises:
        InvalidRequest: For bad options, or for a value that is missing or infinite, whose row it names.

    Example:
        >>> import numpy as np
        >>> result = integrate(lambda x: np.exp(x.sum(axis=1)), dimension=3, rel_tol=1e-6)
        >>> round(result.estimate, 4), result.converged
        (5.0732, True)
        >>> design = Design(generator="sobol", n=256, dimension=2, seed=1, replications=16)
        >>> round(integrate(design.points().prod(axis=-1), design=design).estimate, 3)
        0.25
    """
    if isinstance(values, BaseSurrogate):
        if not isinstance(values, Surrogate):
            raise InvalidRequest("values: this surrogate is on a service; pass it to the client's integrate")
        request = parse(IntegralRequest, stated(**keywords) | {"surrogate": "given"})
        return integral_of_surrogate(values, request, progress)
    call = Call.parse(values, keywords)
    device = call.device or "cpu"
    if not callable(values):
        data = {"problem": values} if isinstance(values, AnyProblem) else call.values
        fields, source = localize(open_files({"values": data, "x": call.x}))
        request = parse(IntegralRequest, dict(call.options) | fields | {"device": device})
        return compute(request, source, progress)
    device = "cpu" if device == "auto" else device  # A function may not take CuPy's arrays.
    function = in_batches(values, call.batch, get_backend(device).xp)
    if call.options.design is None:
        return StoppingRule(**call.rule_keywords, device=device).run(function, progress)
    points = checked_points(call.options, call.options.design, Local(), device)
    return _on_design(call.options, function, points, progress)


def compute(
    request: IntegralRequest,
    source: Source,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    earlier: list[Integral] | None = None,
) -> Integral:
    """The answer to a request, whose generators and arrays `source` has.

    An integration to a tolerance goes on from what `checkpoints` holds, and saves its state there.
    `earlier` receives the results of its steps before the last, or those of the first rows of given values.
    """
    problem, sample = request.problem, request.sample
    if request.design is None or sample is None:
        assert problem is not None  # The request has checked it.
        saved = checkpoints.load()
        rule = StoppingRule.from_arrays(saved, device=request.device) if saved else rule_for(request, source)
        result, dimension = rule.run(problem, progress, checkpoints), request.dimension or 1
        if earlier is not None:
            earlier += rule.history[:-1]
    else:
        points = checked_points(request, request.design, source, request.device)
        if problem is None:
            data = gather_on(points, sample, source)
            result = _on_design(request, data.layers, points, progress)
            if earlier is not None and request.surrogate_control is None:
                for part in leading_parts(points, data.layers.shape[-1], request.method):
                    with suppress(InvalidRequest):  # Too few for the options, such as for its controls.
                        earlier.append(
                            _on_design(request, data.layers[:, : part.design.n], part, no_progress)
                        )
            return result.model_copy(update={"columns": data.columns})
        problem.check_design(points.design)
        result, dimension = _on_design(request, problem, points, progress), points.design.dimension
    return result.model_copy(update={"exact": problem.exact(dimension)})


def rule_for(request: IntegralRequest, source: Source) -> StoppingRule:
    """The stopping rule of a request without a design, before its first step."""
    problem, options = request.problem, request.model_dump(include=set(Tolerance.model_fields))
    if request.generator is not None:
        options["generator"] = carrying(request.generator, source.generator(request.generator))
    periodic, outputs = (problem.law == "periodic", problem.outputs or 1) if problem else (False, 1)
    if request.expensive and problem and problem.law == "lognormal":
        options["measure"] = "normal"  # The surrogate is smooth in the problem's own variables.
    return StoppingRule(**options, periodic=periodic, outputs=outputs, device=request.device)


def checked_points(options: IntegralOptions, design: Design, source: Source, device: Device) -> PointSet:
    """The design's points. Raises `InvalidRequest` unless values on them give an interval."""
    generator = source.generator(design.generator)
    resolved = design.resolve(generator)
    options.check_design(generator, resolved)
    return PointSet(generator, design, get_backend(device, prod(resolved.shape)))


def _on_design(options: IntegralOptions, integrand: Any, points: PointSet, progress: Progress) -> Integral:
    control = options.surrogate_control
    estimator = Estimator(options, options.given_periodization, options.sequential, control is not None)
    share = 0.5 if options.method == "bayesian" else 1.0
    estimator.add(integrand, points, part_of(progress, 0, share))
    found = estimator.conclude(points, part_of(progress, share, 1), control)
    return found.integral(options.given_periodization)
