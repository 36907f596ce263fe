"""Constructing and evaluating generators."""

from dataclasses import replace

from pydantic_core import to_json

from lowdisc.construction.build import ALGORITHM_VERSION, construct, evaluate, warm
from lowdisc.construction.plan import plan_construction, plan_evaluation
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import Context, job_kind
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

EVALUATIONS = "evaluations"


@job_kind("generator", GeneratorRequest, ALGORITHM_VERSION, warm)
def construction(request: GeneratorRequest, context: Context) -> Draft:
    base = catalogue.load_rule(context.store, request.extend) if request.extend else None
    generator = construct(request, base, context.progress, context.checkpoints)
    return catalogue.constructed(generator, context.key, catalogue.stored_refs(request.extend))


def order_construction(store: Store, request: GeneratorRequest, name: str | None = None) -> Order:
    checked_name = None if name is None else catalogue.checked_name(name)
    base = None
    if request.extend:
        base_id = catalogue.resolve(store, request.extend)
        base = catalogue.load_rule(store, base_id)
        request = request.model_copy(update={"extend": base_id})
    plan = plan_construction(request, base)
    order = construction.order(
        request,
        request.meaning(),
        size=plan.size,
        passes=request.dimension,
        memory=plan.memory,
        dependencies=catalogue.stored_refs(request.extend),
    )
    return replace(order, name=checked_name)


@job_kind("evaluation", EvaluateRequest, ALGORITHM_VERSION, warm)
def evaluation(request: EvaluateRequest, context: Context) -> Draft:
    id_ = context.inputs["generator"]
    found = evaluate(catalogue.load_rule(context.store, id_), request, context.progress)
    summary = found.model_dump(exclude={"criterion_by_dimension", "request"}) | {"generator": id_}
    document = to_json(found.model_dump(exclude_none=True) | summary)
    return Draft(Ref(EVALUATIONS, context.key), summary, {DOCUMENT: document})


def order_evaluation(store: Store, id_or_name: str, request: EvaluateRequest) -> Order:
    id_ = catalogue.resolve(store, id_or_name)
    plan = plan_evaluation(request, catalogue.load_rule(store, id_))
    dimension = plan.setting.dimension
    return evaluation.order(
        request,
        [plan.size, dimension, plan.setting.meaning()],
        size=plan.size,
        passes=dimension,
        memory=plan.memory,
        inputs={"generator": id_},
        dependencies=catalogue.stored_refs(id_),
    )
