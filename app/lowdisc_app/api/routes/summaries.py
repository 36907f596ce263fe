"""Summaries: the distribution of each output."""

from fastapi import Response

from lowdisc.client.answers import StoredSummary
from lowdisc.summaries.requests import SummaryRequest
from lowdisc_app.api.resources import add_collection
from lowdisc_app.api.routing import Json, new_router
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.kinds.summaries import SUMMARIES, order_summary

router = new_router("summaries")


@router.post("/summaries", **JOB_ROUTE)
async def summarize(request: Json[SummaryRequest], submit: Submit) -> Response:
    """Mean, sd, quantiles, exceedance probabilities and a histogram: of a surrogate, or of values."""
    return await submit(lambda store: order_summary(store, request))


add_collection(router, SUMMARIES, StoredSummary)
