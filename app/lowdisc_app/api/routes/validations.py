"""Validations: how well a surrogate predicts runs that it was not given."""

from fastapi import Response

from lowdisc.client.answers import StoredValidation
from lowdisc.validation.requests import ValidationRequest
from lowdisc_app.api.resources import add_collection
from lowdisc_app.api.routing import Json, new_router
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.kinds.validations import VALIDATIONS, order_validation

router = new_router("validations")


@router.post("/validations", **JOB_ROUTE)
async def validate(request: Json[ValidationRequest], submit: Submit) -> Response:
    """Predict held-out runs, and grade each output by the share of its variance that is explained."""
    return await submit(lambda store: order_validation(store, request))


add_collection(router, VALIDATIONS, StoredValidation)
