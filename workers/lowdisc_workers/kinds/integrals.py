"""Integrals and distributions."""

from math import prod
from typing import Any

from pydantic_core import to_json

from lowdisc.integration import bayesian, integrate, preintegration
from lowdisc.integration.requests import Accuracy, DistributionRequest, IntegralRequest, check_replicated
from lowdisc.model import Model
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points import generate
from lowdisc.problems import evaluate
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import Context, job_kind
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, echo, pin

INTEGRALS = "integrals"
DISTRIBUTIONS = "distributions"

BATCH_MEMORY = 1 << 28
"""Enough for the batches of any problem but a large mesh."""

_WARMERS = (generate.warm, evaluate.warm)


def _draft(ref: Ref, result: Model, brief: set[str], request: dict[str, Any]) -> Draft:
    """A result holds all its numbers, so it does not keep its inputs from being deleted."""
    fields = result.model_dump()
    if fields.get("exact", 0) is None:
        del fields["exact"]
    summary = {name: fields[name] for name in brief if not isinstance(fields[name], tuple)}
    return Draft(ref, summary, {DOCUMENT: to_json(fields | {"request": request})})


@job_kind("integral", IntegralRequest, integrate.ALGORITHM_VERSION, *_WARMERS, bayesian.warm)
def integral(request: IntegralRequest, context: Context) -> Draft:
    result = integrate.compute(request, StoreSource(context.store), context.progress)
    if sample := request.sample:
        shown = request.model_dump(mode="json", include=set(Accuracy.model_fields), exclude_none=True) | echo(
            sample
        )
    else:
        shown = request.model_dump(mode="json", exclude_none=True)
    brief = {"estimate", "standard_error", "n", "method", "converged"}
    return _draft(Ref(INTEGRALS, context.key), result, brief, shown)


def order_integral(store: Store, request: IntegralRequest) -> Order:
    source, problem = StoreSource(store), request.problem
    meaning: list[Any] = [request.model_dump(include={"method", "confidence", "abs_tol", "rel_tol"})]
    if sample := request.sample:
        pinned = pin(store, sample)
        request = request.model_copy(update={"design": pinned.sample.design})
        points = integrate.checked_points(request, pinned.sample.design, source, "cpu")
        meaning += [pinned.meaning, request.given_periodization, request.sequential]
        outputs, dependencies, expected = pinned.outputs, pinned.dependencies, points.design.count
    else:
        if request.generator:
            request = request.model_copy(update={"generator": catalogue.resolve(store, request.generator)})
        rule = integrate.rule_for(request, source, "cpu")
        points, outputs = rule.largest, (problem and problem.outputs) or 1
        meaning += [points.design.model_dump(mode="json"), request.values.model_dump(mode="json")]
        meaning += [rule.sizes[0], rule.periodization]
        # Most tolerances are met long before the budget ends, and a quick worker hands on the others.
        dependencies, expected = catalogue.stored_refs(request.generator), min(rule.sizes[-1], 1 << 14)
    design = points.design
    size = expected * (design.replications or 1) * design.dimension
    memory = BATCH_MEMORY + 64 * (design.replications or 1) * outputs
    if problem is None:
        memory += 24 * prod(design.shape[:-1]) * (outputs + design.dimension)
    else:
        memory += problem.memory(design.dimension)
    if request.method == "bayesian":
        memory += bayesian.demand(points.generator, design, outputs).memory
    passes = problem.cost(design.dimension) // design.dimension if problem else 4 + outputs
    return integral.order(
        request, meaning, size=size, passes=passes, memory=memory, dependencies=dependencies
    )


@job_kind("distribution", DistributionRequest, integrate.ALGORITHM_VERSION, *_WARMERS)
def distribution(request: DistributionRequest, context: Context) -> Draft:
    result = preintegration.compute(request, StoreSource(context.store), context.progress)
    shown = request.model_dump(mode="json", exclude_none=True)
    return _draft(Ref(DISTRIBUTIONS, context.key), result, {"n", "replications"}, shown)


def order_distribution(store: Store, request: DistributionRequest) -> Order:
    pinned = pin(store, Sample(design=request.design, values=ProblemValues(problem=request.problem)))
    design, problem = pinned.points.design, request.problem
    check_replicated(design)
    return distribution.order(
        request.model_copy(update={"design": pinned.sample.design}),
        [pinned.meaning, request.t],
        size=prod(design.shape),
        passes=preintegration.EVALUATIONS
        * (len(request.t) + 2)
        * problem.cost(design.dimension)
        // design.dimension,
        memory=BATCH_MEMORY
        + problem.memory(design.dimension)
        + 32 * (design.replications or 1) * len(request.t),
        dependencies=pinned.dependencies,
    )
