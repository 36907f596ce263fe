"""Predicting at many points, into arrays."""

from math import prod
from sys import maxsize
from typing import Any

from pydantic_core import to_json

from lowdisc.backend import Backend, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.common.keywords import stated
from lowdisc.errors import PastLimit
from lowdisc.observations.samples import read_points
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import ArrayRef, fingerprint
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.fitting import warm
from lowdisc.surrogates.gp.families import MAX_CENTRES
from lowdisc.surrogates.model.base import VARIANCE_BATCH, Surrogate
from lowdisc.surrogates.model.queries import BulkRequest
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.kinds.surrogates import holding_cost
from lowdisc_workers.store import arrays, catalogue, surrogates
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.limits import usage
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, array_refs, echo
from lowdisc_workers.store.surrogates import SURROGATES

PREDICTIONS = "predictions"


def _given(request: BulkRequest) -> Any:
    return ArrayRef(array=request.array) if request.array else request.x


def _points(store: Store, request: BulkRequest, model: Surrogate, backend: Backend) -> Floats | PointSet:
    if request.design is not None:
        return PointSet(catalogue.load(store, request.design.generator), request.design, backend)
    return read_points(
        _given(request), model.domain.dimension, StoreSource(store), inputs=model.domain.inputs
    )


@job_kind("prediction", BulkRequest, 2, warm)
def prediction(request: BulkRequest, context: JobContext) -> Draft:
    store = context.store
    model = surrogates.read(store, store.manifest(Ref(SURROGATES, request.surrogate)), request.device)
    points = _points(store, request, model, get_backend(request.device))
    found = model.predict(
        points, variance=request.variance, confidence=request.confidence, progress=context.progress
    )
    leading = points.design.shape[:-1] if isinstance(points, PointSet) else (len(points),)
    shape = (*leading, *found.mean.shape[1:])
    drafts = {
        name: arrays.draft(Upload(one.reshape(shape))) for name, one in stated(**found._asdict()).items()
    }
    document = {name: {"id": one.ref.id, "array": one.ref.id, "shape": shape} for name, one in drafts.items()}
    return Draft(
        Ref(PREDICTIONS, context.key),
        {"surrogate": request.surrogate, "shape": shape},
        {DOCUMENT: to_json({"format": 1, **document, "request": echo(request)})},
        lifetime=arrays.LIFETIME,
        contents=tuple(drafts.values()),
    )


def order_prediction(store: Store, request: BulkRequest) -> Order:
    manifest = store.manifest(Ref(SURROGATES, request.surrogate))
    model, held = surrogates.load(store, request.surrogate), (manifest.ref, *array_refs(_given(request)))
    model.check_prediction(request.variance, request.confidence)
    if request.design is not None:
        design = request.design.model_copy(
            update={"generator": catalogue.resolve(store, request.design.generator)}
        )
        request, held = (
            request.model_copy(update={"design": design}),
            held + catalogue.stored_refs(design.generator),
        )
    cache_key: list[Any]
    if unread := arrays.large(store, given := _given(request)):
        count, work = arrays.point_count(unread, model.dimension), model.work(request.variance)
        cache_key = [given.model_dump()]
    elif isinstance(points := _points(store, request, model, model.backend), PointSet):
        model.domain.check_design(points.design)
        count, work = prod(points.design.shape[:-1]), model.design_work(points, request.variance)
        cache_key = [points.fingerprint(), points.design.generator]
    else:
        count, work = len(model.checked(points)), model.work(request.variance)
        cache_key = [fingerprint(points)]
    per_point = model.outputs * (4 if request.variance else 1)
    if count * per_point > (most := usage(store.redis)[1].get("store", maxsize) // 8):
        raise PastLimit(
            f"the store's limit is {most:,} numbers, which here is {most // per_point:,} points, "
            f"not {count:,}; predict in slices, with a design's start and count"
        )
    centres = min(model.runs * (1 + model.dimension), MAX_CENTRES)
    memory = 12 * count * per_point + (64 << 20) + request.variance * 24 * VARIANCE_BATCH * centres
    if request.design is None:  # The points are held whole, with the copies that their check makes.
        memory += (48 if model.domain.inputs else 24) * count * model.dimension
    seconds = count * (50 + 300 * request.variance + work / 4) * NANOSECOND
    cost = arrays.reading_cost(store, held).then(Cost(max(count, model.runs), seconds, memory))
    return prediction.order(
        request,
        [request.surrogate, request.variance and request.confidence, cache_key],
        cost + holding_cost(model, manifest, request.variance),
        f"the surrogate {descriptions.short(request.surrogate)}, at {descriptions.counted(count, 'point')}",
        dependencies=held,
    )
