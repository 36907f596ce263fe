"""The job kinds `multilevel` and `cost_study`."""

from typing import Any

from pydantic_core import to_json

from lowdisc.integration.multilevel.estimate import ALGORITHM_VERSION, compute
from lowdisc.integration.multilevel.problems import ProblemLevels
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.multilevel.rule import MultilevelRule
from lowdisc.integration.saved_state import carrying
from lowdisc.studies.cost_requests import CostStudyRequest
from lowdisc.studies.costs import run_costs
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.kinds.integrals import BATCH_MEMORY
from lowdisc_workers.kinds.studies import study_draft
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

MULTILEVEL = "multilevel"


def _with_generator(store: Store, request: MultilevelRequest) -> MultilevelRequest:
    generator = carrying(request.generator, catalogue.load(store, request.generator))
    return request.model_copy(update={"generator": generator})


def _needs(request: MultilevelRequest, runs: int) -> dict[str, Any]:
    """Checks the request. The memory is that of all levels allowed, and of the largest step's values."""
    levels = ProblemLevels(request.model_copy(update={"device": "cpu"}))
    most_n = MultilevelRule(**levels.keywords()).hierarchy.most_n
    meshes = sum(
        problem.memory(size) for problem, size in zip(levels.problems, levels.dimensions, strict=True)
    )
    # Most tolerances are met on a few levels, and a quick worker hands on the others.
    passes = runs * levels.problems[0].cost(levels.dimensions[0])
    return {
        "size": 1 << 15,
        "passes": passes,
        "memory": BATCH_MEMORY + meshes + 24 * most_n * request.replications,
    }


@job_kind("multilevel", MultilevelRequest, ALGORITHM_VERSION)
def multilevel(request: MultilevelRequest, context: JobContext) -> Draft:
    result = compute(_with_generator(context.store, request), context.progress, context.checkpoints)
    summary = result.model_dump(include={"estimate", "standard_error", "converged"})
    document = result.model_dump() | {"request": request.model_dump(mode="json", exclude_none=True)}
    return Draft(Ref(MULTILEVEL, context.key), summary, {DOCUMENT: to_json(document)})


def order_multilevel(store: Store, request: MultilevelRequest) -> Order:
    request = request.model_copy(update={"generator": catalogue.resolve(store, request.generator)})
    needs, held = _needs(_with_generator(store, request), 1), catalogue.stored_refs(request.generator)
    return multilevel.order(request, request.cache_key(), **needs, dependencies=held)


@job_kind("cost_study", CostStudyRequest, ALGORITHM_VERSION)
def cost_study(request: CostStudyRequest, context: JobContext) -> Draft:
    return study_draft(context.key, run_costs(request, context.progress), request, request.problem.name)


def order_cost_study(request: CostStudyRequest) -> Order:
    runs = len(request.tolerances) * len(request.methods) * request.replications
    return cost_study.order(request, request.cache_key(), **_needs(request.levels(), runs))
