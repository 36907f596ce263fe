"""Convergence studies, whose cells are shared among the workers."""

from functools import reduce

from pydantic_core import to_json

from lowdisc.common.cost import Cost
from lowdisc.studies import cells
from lowdisc.studies.cost import checked_cells
from lowdisc.studies.cost_requests import CostStudyRequest
from lowdisc.studies.plot import plot
from lowdisc.studies.requests import Cell, StudyRequest
from lowdisc.studies.results import Measurement, Study
from lowdisc.studies.study import ALGORITHM_VERSION, assemble
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import JobContext, job_kind, job_part
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource

STUDIES = "studies"
PLOT = "plot"
"""The stored part that holds the SVG."""
_PART_SECONDS = 0.003


@job_part("study_cell", Cell, ALGORITHM_VERSION)
def study_cell(cell: Cell, context: JobContext) -> bytes:
    return to_json(cells.measure(cell, StoreSource(context.store), context.progress))


def _keep(request: StudyRequest, context: JobContext) -> Draft | None:
    """The study of the cells that have been measured."""
    found = [Measurement.model_validate_json(one) if one else None for one in context.outcomes or ()]
    if not found or not (result := assemble(request, found)).curves:
        return None
    title = f"{request.title()}, stopped at the time limit"
    return study_draft(context.key, result.model_copy(update={"stopped": True}), request, title)


@job_kind("study", StudyRequest, ALGORITHM_VERSION, keep=_keep)
def study(request: StudyRequest, context: JobContext) -> Draft:
    checked = [] if context.outcomes else checked_cells(request, StoreSource(context.store))
    outcomes = context.fan_out([study_cell.order(cell, cell.cache_key(), cost) for cell, cost in checked])
    result = assemble(request, [Measurement.model_validate_json(outcome) for outcome in outcomes])
    return study_draft(context.key, result, request, request.title())


def study_draft(key: str, result: Study, request: StudyRequest | CostStudyRequest, title: str) -> Draft:
    ref = Ref(STUDIES, key)
    summary = {"problem": request.problem.name, "plot": f"/v1/{ref}/{PLOT}"}
    absent = {name for name, value in result if value is None}
    document = result.model_dump(exclude=absent) | {
        "request": request.model_dump(mode="json", exclude_none=True)
    }
    return Draft(ref, summary, {DOCUMENT: to_json(document), PLOT: plot(result.curves, title)})


def order_study(store: Store, request: StudyRequest) -> Order:
    methods = tuple(
        method.model_copy(
            update={"generator": method.generator and catalogue.resolve(store, method.generator)}
        )
        for method in request.methods
    )
    request = request.model_copy(update={"methods": methods})
    costs = [cost for _, cost in checked_cells(request, StoreSource(store), quickly=True)]
    names = ", ".join(method.name for method in methods)
    return study.order(
        request,
        request.cache_key(),
        reduce(Cost.then, costs) + Cost(seconds=_PART_SECONDS * len(costs)),
        f"{request.title()}, n up to {request.sizes()['n'][-1]:,}: {names}",
        dependencies=catalogue.stored_refs(*{method.generator for method in methods}),
        in_parts=True,
    )
