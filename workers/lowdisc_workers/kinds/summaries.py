"""The job kind `summary`."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from lowdisc.integration.statistics import extremes
from lowdisc.summaries import summarize
from lowdisc.summaries.of_surrogate import check_surrogate, sampling_cost
from lowdisc.summaries.requests import SummaryOptions, SummaryRequest
from lowdisc.surrogates.fitting import warm
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.model.options import DataShape
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.kinds.integrals import read_surrogate, surrogate_order
from lowdisc_workers.kinds.surrogates import sample_cost
from lowdisc_workers.store import surrogates
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, echo, pin

SUMMARIES = "summaries"


@job_kind("summary", SummaryRequest, summarize.ALGORITHM_VERSION, warm, extremes.warm)
def summary(request: SummaryRequest, context: JobContext) -> Draft:
    if request.surrogate is None:
        result = summarize.of_values(request, StoreSource(context.store), context.progress)
    else:
        model = read_surrogate(context, request.surrogate, request)
        result = summarize.of_surrogate(model, request, context.progress)
    document = result.model_dump(exclude_none=True) | {"request": echo(request)}
    brief = {"runs": result.runs} | ({"surrogate": request.surrogate} if request.surrogate else {})
    return Draft(Ref(SUMMARIES, context.key), brief, {DOCUMENT: to_json(document)})


def order_summary(store: Store, request: SummaryRequest) -> Order:
    """Check the request, and estimate its work and memory."""
    cache_key: list[Any] = [request.model_dump(mode="json", include={"method", *SummaryOptions.model_fields})]
    if request.surrogate is not None:
        model = surrogates.load(store, request.surrogate)
        check_surrogate(model)
        cost = sampling_cost(model, len(request.chosen(model.outputs)))
        return surrogate_order(summary, store, request, request.surrogate, model, cache_key, cost)
    pinned = pin(store, request.sample(), failed_runs=True)
    assert pinned.points is not None
    design = pinned.points.design
    cache_key += [pinned.cache_key, pinned.data and pinned.data.columns and pinned.data.columns.model_dump()]
    shape = DataShape.of_design(pinned.points.generator, design, len(request.chosen(pinned.outputs)))
    cost = sample_cost(pinned) + summarize.counting_cost(replace(shape, outputs=pinned.outputs))
    if summarize.fits_first(request, shape):
        cost += GpOptions().estimate_cost(shape) + sampling_cost(shape, shape.outputs)
    return summary.order(
        request.model_copy(update={"design": pinned.sample.design}),
        cache_key,
        cost,
        descriptions.of_sample(pinned.sample, shape.runs, shape.dimension, shape.outputs),
        dependencies=pinned.dependencies,
    )
