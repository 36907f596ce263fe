"""The job kind `field`, whose modes are stored as arrays."""

from pydantic_core import to_json

from lowdisc.fields.build import ALGORITHM_VERSION, compute, estimate_cost, read_mesh
from lowdisc.fields.requests import FieldRequest
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import fingerprint
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.store import arrays
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, array_refs, echo

FIELDS = "fields"


@job_kind("field", FieldRequest, ALGORITHM_VERSION)
def field(request: FieldRequest, context: JobContext) -> Draft:
    found = compute(request, StoreSource(context.store), context.progress)
    drafts = {name: arrays.draft(Upload(numbers)) for name, numbers in found.to_arrays().items()}
    report = found.report()
    document = report.model_dump() | {"arrays": {name: one.ref.id for name, one in drafts.items()}}
    return Draft(
        Ref(FIELDS, context.key),
        report.model_dump(include={"method", "dimension", "points", "variance_kept"}),
        {DOCUMENT: to_json(document | {"request": echo(request)})},
        contents=tuple(drafts.values()),
    )


def order_field(store: Store, request: FieldRequest) -> Order:
    """Check the request, and estimate its work and memory."""
    mesh, options = read_mesh(request, StoreSource(store)), request.options()
    cost = estimate_cost(options, mesh[0])
    cache_key = [
        options.model_dump(mode="json"),
        *(None if one is None else fingerprint(one) for one in mesh),
    ]
    held = array_refs(request.points, request.weights)
    where = " × ".join(map(str, options.grid or ())) if mesh[0] is None else f"{len(mesh[0]):,}"
    return field.order(
        request, cache_key, cost, f"{options.covariance} covariance on {where} points", dependencies=held
    )
