"""The job kinds `multilevel` and `cost_study`."""

from pydantic_core import to_json

from lowdisc.errors import InvalidRequest
from lowdisc.integration.cost import multilevel_cost
from lowdisc.integration.multilevel.estimate import ALGORITHM_VERSION, compute
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.multilevel.results import Multilevel
from lowdisc.integration.multilevel.rule import MultilevelRule
from lowdisc.integration.saved_state import carrying
from lowdisc.studies.cost import comparison_cost
from lowdisc.studies.cost_requests import CostStudyRequest
from lowdisc.studies.costs import run_costs
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.kinds.studies import study_draft
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

MULTILEVEL = "multilevel"


def _with_generator(store: Store, request: MultilevelRequest) -> MultilevelRequest:
    generator = carrying(request.generator, catalogue.load(store, request.generator))
    return request.model_copy(update={"generator": generator})


def _draft(key: str, request: MultilevelRequest, result: Multilevel) -> Draft:
    summary = result.model_dump(include={"estimate", "standard_error", "converged"})
    document = result.model_dump() | {"request": request.model_dump(mode="json", exclude_none=True)}
    return Draft(Ref(MULTILEVEL, key), summary, {DOCUMENT: to_json(document)})


def _keep_levels(request: MultilevelRequest, context: JobContext) -> Draft | None:
    """The estimate from the values that were saved."""
    if (saved := context.checkpoints.load()) is None:
        return None
    try:
        result = MultilevelRule.from_arrays(saved).result
    except InvalidRequest:  # The first levels have not all been run.
        return None
    return _draft(
        context.key, request, result.model_copy(update={"notes": (*result.notes, descriptions.STOPPED)})
    )


@job_kind("multilevel", MultilevelRequest, ALGORITHM_VERSION, keep=_keep_levels)
def multilevel(request: MultilevelRequest, context: JobContext) -> Draft:
    result = compute(_with_generator(context.store, request), context.progress, context.checkpoints)
    return _draft(context.key, request, result)


def order_multilevel(store: Store, request: MultilevelRequest) -> Order:
    request = request.model_copy(update={"generator": catalogue.resolve(store, request.generator)})
    return multilevel.order(
        request,
        request.cache_key(),
        multilevel_cost(_with_generator(store, request)),
        f"{request.problem.name}, {descriptions.of_tolerance(request.abs_tol, request.rel_tol)}",
        dependencies=catalogue.stored_refs(request.generator),
        open_ended=True,
    )


@job_kind("cost_study", CostStudyRequest, ALGORITHM_VERSION)
def cost_study(request: CostStudyRequest, context: JobContext) -> Draft:
    return study_draft(context.key, run_costs(request, context.progress), request, request.problem.name)


def order_cost_study(request: CostStudyRequest) -> Order:
    methods = ", ".join(dict.fromkeys(request.methods))
    about = f"{request.problem.name}, to tolerances down to {min(request.tolerances):g}: {methods}"
    return cost_study.order(request, request.cache_key(), comparison_cost(request), about, open_ended=True)
