"""Surrogates: fitting, predicting, extending and exporting."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict, Field, RootModel, create_model, model_validator

from lowdisc.client.answers import Stored
from lowdisc.common import budget
from lowdisc.errors import InvalidRequest, PredictionTooLarge
from lowdisc.model import Model
from lowdisc.observations.columns import Columns
from lowdisc.observations.samples import read_points
from lowdisc.surrogates.methods import METHODS
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.queries import BulkRequest, ExtendRequest, PredictRequest
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import Named, add_collection, add_members, listed, resource
from lowdisc_app.api.routing import Cursor, Json, Limit, Page, new_router, respond
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.predictions import PREDICTIONS, order_prediction
from lowdisc_workers.kinds.surrogates import order_extension, order_fit
from lowdisc_workers.store import arrays, surrogates
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.names import checked_name
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource
from lowdisc_workers.store.surrogates import MODEL, SURROGATES

MAX_DIRECT_WORK = 1 << 34
"""In multiply-adds: about a second's."""
MAX_DIRECT_NUMBERS = 1 << 23

_EXAMPLE: dict[str, Any] = {
    "method": "gp",
    "design": {"generator": "lattice2", "n": 1024, "dimension": 3, "seed": 1},
    "values": {"problem": {"name": "algebraic"}},
}


router = new_router("surrogates")

if TYPE_CHECKING:
    Method = str

    class NamedFit(Named, SurrogateRequest): ...
else:
    Method = Literal[*METHODS]
    _NAMED = [
        create_model(one.__name__, __base__=(Named, one), __doc__=one.__doc__) for one in METHODS.values()
    ]
    NamedFit = Annotated[reduce(or_, _NAMED), Field(discriminator="method")]


class FitRequest(RootModel[NamedFit]):
    """Fit a surrogate to values on a design, or at any points."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    @model_validator(mode="before")
    @classmethod
    def _default_method(cls, fields: Any) -> Any:
        return {"method": "gp"} | fields if isinstance(fields, dict) else fields


class ExtensionRequest(Named, ExtendRequest):
    """Fit again with more runs: on the design's next rows, or at any points."""


class SurrogateResource(Stored):
    """The method adds its own fields, which docs/surrogates.md lists."""

    method: str
    n: int
    dimension: int
    outputs: int
    design: dict[str, Any] | None
    """With its defaults written out. Null for points without a design."""
    lower: list[float] | None = None
    """Without a design, a corner of the points' box."""
    upper: list[float] | None = None
    added: int | None = None
    """How many runs an extension has added at other points than the design's."""
    missing: list[int] | None = None
    """The rows of the failed runs: in the design's order, and then that of the added runs."""
    columns: Columns | None = None
    """What the columns of the file of values were taken for."""
    request: dict[str, Any]
    extends: str | None = None
    """The surrogate that had the earlier runs."""


class Predicted(Model):
    """Each list has one entry a point: a number for one output, and otherwise a list."""

    mean: list[Any]
    variance: list[Any] | None = None
    lower: list[Any] | None = None
    upper: list[Any] | None = None
    covariance: list[Any] | None = None
    """Of shape [outputs ×] points × points."""
    gradient: list[Any] | None = None
    """Of shape points [× outputs] × dimension."""


class PredictedArray(Model):
    id: str
    array: str
    """The same id, under the name that requests use."""
    shape: list[int]


class PredictionResource(Stored):
    surrogate: str
    shape: list[int]
    mean: PredictedArray
    variance: PredictedArray | None = None
    lower: PredictedArray | None = None
    upper: PredictedArray | None = None
    request: dict[str, Any]
    format: int


def _naming(name: str | None, order: Callable[[Store], Order]) -> Callable[[Store], Order]:
    checked = None if name is None else checked_name(SURROGATES, name)
    return lambda store: replace(order(store), name=checked)


@router.post("/surrogates", **JOB_ROUTE)
async def fit_surrogate(request: Json[FitRequest], submit: Submit) -> Response:
    """Fit a surrogate to values on a design, or at any points."""
    return await submit(_naming(request.root.name, lambda store: order_fit(store, request.root)))


@router.get("/surrogates", response_model=Page[dict[str, Any]])
def list_surrogates(
    service: TheService,
    method: Method | None = None,
    name: Annotated[str | None, Query(max_length=100)] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """Summaries of the surrogates that match every filter, newest first."""
    found = service.store.search(SURROGATES, name, cursor)
    return listed(service.store, (one for one in found if method in (None, one.summary["method"])), limit)


@router.put("/surrogates/{id}/names/{name}", response_model=SurrogateResource)
def name_surrogate(service: TheService, id: str, name: str) -> Response:
    """Give a surrogate a name, which never moves to another."""
    checked, ref = checked_name(SURROGATES, name), service.store.manifest(Ref(SURROGATES, id)).ref
    service.store.add_name(ref, checked.text)
    return respond(resource(service.store, ref))


def _check_size(model: Surrogate, request: PredictRequest, count: int) -> None:
    slopes, pairs = request.gradient * model.domain.dimension, request.covariance * count
    work = model.work(request.variance or request.covariance) + request.gradient * model.gradient_work()
    work += pairs * model.runs / 2
    numbers = model.outputs * (1 + 3 * request.variance + slopes + pairs)
    most = max(1, int(min(MAX_DIRECT_WORK / work, MAX_DIRECT_NUMBERS / numbers)))
    if count > most:
        raise PredictionTooLarge(
            f"x: this surrogate answers directly for up to {most:,} such points, about a second's work, "
            f"not {count:,}; send fewer at a time, or use POST /v1/predictions"
        )
    budget.spend(count * (work / MAX_DIRECT_WORK + numbers / MAX_DIRECT_NUMBERS))


@router.post("/surrogates/{id}/predict", response_model=Predicted)
def predict(service: TheService, id: str, request: Json[PredictRequest]) -> Response:
    """Predict at once, with no job. For more than about a second's work, use `POST /v1/predictions`."""
    model = surrogates.load(service.store, id)
    if large := arrays.large(service.store, request.x):
        _check_size(model, request, arrays.point_count(large, model.dimension))
    x = read_points(request.x, model.domain.dimension, StoreSource(service.store), inputs=model.domain.inputs)
    _check_size(model, request, len(x))
    found = model.predict(x, variance=request.variance, confidence=request.confidence)._asdict()
    if request.covariance:
        found["covariance"] = model.covariance(x)
    if request.gradient:
        found["gradient"] = model.gradient(x)[:, 0 if model.outputs == 1 else slice(None)]
    answer = {name: np.ascontiguousarray(array) for name, array in found.items() if array is not None}
    if not all(np.isfinite(array).all() for array in answer.values()):
        raise InvalidRequest("x: the prediction overflows at these points; fit the values in larger units")
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


@router.post("/surrogates/{id}/extend", **JOB_ROUTE)
async def extend_surrogate(id: str, request: Json[ExtensionRequest], submit: Submit) -> Response:
    """A new surrogate with more runs, on the design's next rows or anywhere. What was fixed stays fixed."""
    return await submit(_naming(request.name, lambda store: order_extension(store, id, request)))


@router.get(
    "/surrogates/{id}/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export_surrogate(
    service: TheService,
    id: str,
    format: Annotated[str, Query(max_length=20, description="`npz`, or `onnx` for the mean.")] = "npz",
) -> Response:
    """A file that predicts without the service. `lowdisc.load` reads npz."""
    manifest, media_type = service.store.manifest(Ref(SURROGATES, id)), "application/octet-stream"
    budget.spend(0 if format == "npz" else 1)  # Importing ONNX alone takes about a second.
    content = None if format == "npz" else surrogates.load(service.store, id).export(format)
    headers = {"Content-Disposition": f'attachment; filename="{manifest.ref.id}.{format}"'}
    if content is not None:
        return Response(content, headers=headers, media_type=media_type)
    headers["Content-Length"] = str(manifest.sizes[MODEL])
    return StreamingResponse(service.store.stream(manifest, MODEL), headers=headers, media_type=media_type)


@router.post("/predictions", **JOB_ROUTE)
async def predict_in_bulk(request: Json[BulkRequest], submit: Submit) -> Response:
    """Predict at an array of points or on a design. The results are arrays."""
    return await submit(lambda store: order_prediction(store, request))


add_members(router, SURROGATES, SurrogateResource)
add_collection(router, PREDICTIONS, PredictionResource)
