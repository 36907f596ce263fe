"""The job kinds `integral` and `distribution`."""

from math import prod
from typing import Any

from pydantic_core import to_json

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.integration import integrate, preintegration
from lowdisc.integration.convergence import steps_of
from lowdisc.integration.cost import design_cost, tolerance_cost
from lowdisc.integration.estimation import bayesian
from lowdisc.integration.of_surrogate import integral_of_surrogate
from lowdisc.integration.options import Accuracy
from lowdisc.integration.requests import DistributionRequest, IntegralRequest, check_replicated
from lowdisc.integration.results import Integral
from lowdisc.integration.statistics import extremes
from lowdisc.integration.stopping import StoppingRule
from lowdisc.model import Model, Request
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points import generate
from lowdisc.problems import evaluate
from lowdisc.problems.cost import evaluation_cost
from lowdisc.summaries.distribution import check_distribution, distribution_of_surrogate
from lowdisc.summaries.of_surrogate import sampling_cost
from lowdisc.surrogates.error_size import check_error_is_known
from lowdisc.surrogates.model.base import Surrogate
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, Kind, job_kind
from lowdisc_workers.kinds.surrogates import holding_cost
from lowdisc_workers.store import catalogue, surrogates
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, echo, pin
from lowdisc_workers.store.surrogates import SURROGATES

INTEGRALS = "integrals"
DISTRIBUTIONS = "distributions"

_WARMERS = (generate.warm, evaluate.warm)


def _draft(ref: Ref, result: Model, brief: set[str], request: dict[str, Any], **more: Any) -> Draft:
    """A result holds all its numbers, so it does not keep its inputs from being deleted."""
    fields = result.model_dump(
        exclude={
            name for name in ("exact", "columns", "ratios", "controlled") if dict(result).get(name) is None
        }
    )
    summary = {name: fields[name] for name in brief if not isinstance(fields[name], tuple)}
    return Draft(ref, summary, {DOCUMENT: to_json(fields | more | {"request": request})})


def read_surrogate(context: JobContext, id_: str, request: Request) -> Surrogate:
    """On the job's device."""
    return surrogates.read(context.store, context.store.manifest(Ref(SURROGATES, id_)), request.device)


def surrogate_order(
    kind: Kind[Any], store: Store, request: Request, id_: str, model: Surrogate, cache_key: Any, cost: Cost
) -> Order:
    """For a job on a stored surrogate, with the `cost` of what it does beside holding that."""
    manifest = store.manifest(Ref(SURROGATES, id_))
    runs = f"{descriptions.counted(model.runs, 'run')}, dimension {model.dimension:,}"
    return kind.order(
        request,
        [id_, cache_key],
        cost + holding_cost(model, manifest),
        f"the surrogate {descriptions.short(id_)}, of {runs}",
        dependencies=(manifest.ref,),
    )


_BRIEF = {"estimate", "standard_error", "n", "method", "converged"}


def _keep_steps(request: IntegralRequest, context: JobContext) -> Draft | None:
    """The integral after the last step that was saved."""
    if (saved := context.checkpoints.load()) is None:
        return None
    result = StoppingRule.from_arrays(saved).result.with_note(descriptions.STOPPED)
    return _draft(
        Ref(INTEGRALS, context.key), result, _BRIEF, request.model_dump(mode="json", exclude_none=True)
    )


@job_kind(
    "integral",
    IntegralRequest,
    integrate.ALGORITHM_VERSION,
    *_WARMERS,
    extremes.warm,
    bayesian.warm,
    keep=_keep_steps,
)
def integral(request: IntegralRequest, context: JobContext) -> Draft:
    if request.surrogate is not None:
        result = integral_of_surrogate(
            read_surrogate(context, request.surrogate, request), request, context.progress
        )
        shown = request.model_dump(
            include={"surrogate", "confidence", "abs_tol", "rel_tol"}, exclude_none=True
        )
        return _draft(Ref(INTEGRALS, context.key), result, _BRIEF, shown)
    earlier: list[Integral] = []
    result = integrate.compute(
        request, StoreSource(context.store), context.progress, context.checkpoints, earlier
    )
    if sample := request.sample:
        accuracy = request.model_dump(mode="json", include=set(Accuracy.model_fields), exclude_none=True)
        shown = accuracy | echo(sample) | ({"sequential": True} if request.sequential else {})
    else:
        shown = request.model_dump(mode="json", exclude_none=True)
    return _draft(Ref(INTEGRALS, context.key), result, _BRIEF, shown, steps=steps_of(earlier))


def order_integral(store: Store, request: IntegralRequest) -> Order:
    """Check the request, and estimate its work and memory."""
    source, problem = StoreSource(store), request.problem
    cache_key: list[Any] = [request.model_dump(include=Accuracy.model_fields.keys() - {"periodization"})]
    if request.surrogate is not None:
        model = surrogates.load(store, request.surrogate)
        check_error_is_known(model)
        request.check_outputs(model.outputs)
        cost = Cost() if model.has_variance else Cost(1 << 14, (1 << 14) * model.work(False) * NANOSECOND)
        return surrogate_order(integral, store, request, request.surrogate, model, cache_key, cost)
    if sample := request.sample:
        pinned = pin(store, sample)
        assert pinned.points is not None
        request, points = request.model_copy(update={"design": pinned.sample.design}), pinned.points
        request.check_design(points.generator, points.design)
        if control := request.surrogate_control:
            cache_key.append(control.model_dump())
        if not pinned.unread:
            if control:
                control.check_shape(points.design.replications or 1, pinned.outputs)
            request.check_outputs(pinned.outputs // (2 if control else 1), points.generator.independent)
        cache_key += [pinned.cache_key, request.given_periodization, request.sequential]
        if pinned.data and pinned.data.columns:  # The result names them, so it serves no other file.
            cache_key.append(pinned.data.columns.model_dump())
        cost, held = (
            pinned.reading.then(design_cost(request, points.generator, points.design, pinned.outputs)),
            pinned.dependencies,
        )
        about = descriptions.of_sample(
            sample, prod(points.design.shape[:-1]), points.design.dimension, pinned.outputs
        )
    else:
        if request.generator:
            request = request.model_copy(update={"generator": catalogue.resolve(store, request.generator)})
        rule = integrate.rule_for(request, source)
        points = rule.points(rule.sizes[-1], device="cpu")
        cache_key += [points.design.model_dump(mode="json"), request.model_dump(mode="json")["values"]]
        cache_key += [rule.sizes[0], rule.options.periodization, request.expensive, request.generator]
        cost, held = tolerance_cost(request, rule), catalogue.stored_refs(request.generator)
        assert problem is not None
        goal = descriptions.of_tolerance(request.abs_tol, request.rel_tol)
        about = f"{descriptions.of_problem(problem)}, dimension {request.dimension:,}, {goal}"
    return integral.order(request, cache_key, cost, about, dependencies=held, open_ended=sample is None)


@job_kind("distribution", DistributionRequest, preintegration.ALGORITHM_VERSION, *_WARMERS)
def distribution(request: DistributionRequest, context: JobContext) -> Draft:
    if request.surrogate is None:
        result = preintegration.compute(request, StoreSource(context.store), context.progress)
    else:
        model = read_surrogate(context, request.surrogate, request)
        result = distribution_of_surrogate(model, request.t, context.progress)
    shown = request.model_dump(mode="json", exclude_none=True)
    return _draft(Ref(DISTRIBUTIONS, context.key), result, {"n", "replications"}, shown)


def order_distribution(store: Store, request: DistributionRequest) -> Order:
    """Check the request, and estimate its work and memory."""
    if request.surrogate is not None:
        check_distribution(model := surrogates.load(store, request.surrogate))
        cost = sampling_cost(model, 1)
        return surrogate_order(distribution, store, request, request.surrogate, model, request.t, cost)
    assert request.problem is not None
    pinned = pin(store, Sample(design=request.design, values=ProblemValues(problem=request.problem)))
    assert pinned.points is not None
    design, problem = pinned.points.design, request.problem
    check_replicated(design)
    count = prod(design.shape[:-1])
    return distribution.order(
        request.model_copy(update={"design": pinned.sample.design}),
        [pinned.cache_key, request.t],
        evaluation_cost(problem, design.dimension, count * preintegration.EVALUATIONS * (len(request.t) + 2))
        + Cost(memory=32 * (design.replications or 1) * len(request.t)),
        f"{descriptions.of_sample(pinned.sample, count, design.dimension, 1)}, "
        f"at {descriptions.counted(len(request.t), 'threshold')}",
        dependencies=pinned.dependencies,
    )
