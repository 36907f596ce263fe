"""Multilevel estimates, studies of their cost, and random fields."""

from fastapi import Response

from lowdisc.client.multilevel import StoredField, StoredMultilevel
from lowdisc.fields.requests import FieldRequest
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.studies.cost_requests import CostStudyRequest
from lowdisc_app.api.resources import add_collection
from lowdisc_app.api.routing import Json, new_router
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.kinds.fields import FIELDS, order_field
from lowdisc_workers.kinds.multilevel import MULTILEVEL, order_cost_study, order_multilevel

router = new_router("multilevel")


@router.post("/multilevel", **JOB_ROUTE)
async def estimate_multilevel(request: Json[MultilevelRequest], submit: Submit) -> Response:
    """The mean of the elliptic or Asian problem in the limit of its levels, with the bias in its interval."""
    return await submit(lambda store: order_multilevel(store, request))


@router.post("/studies/multilevel", **JOB_ROUTE)
async def study_costs(request: Json[CostStudyRequest], submit: Submit) -> Response:
    """A study of cost against error: multilevel QMC, single-level QMC and multilevel Monte Carlo."""
    return await submit(lambda _: order_cost_study(request))


@router.post("/fields", **JOB_ROUTE)
async def make_field(request: Json[FieldRequest], submit: Submit) -> Response:
    """The modes of a random field with a given covariance, the variance that they keep, and their b_j."""
    return await submit(lambda store: order_field(store, request))


add_collection(router, MULTILEVEL, StoredMultilevel)
add_collection(router, FIELDS, StoredField)
