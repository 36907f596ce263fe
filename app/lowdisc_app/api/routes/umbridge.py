"""Every stored surrogate as a UM-Bridge model. The calls are at the root, where its clients look for them."""

import base64
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import HTTPException, Response
from pydantic import AfterValidator, ConfigDict, Field, StrictFloat
from pydantic_core import from_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdisc.common import budget
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.surrogates.model.base import Surrogate
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.errors import MEDIA_TYPE, Problem
from lowdisc_app.api.routes.surrogates import MAX_DIRECT_WORK
from lowdisc_app.api.routing import Json, new_router, respond
from lowdisc_workers.store import surrogates
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.surrogates import SURROGATES


class _Refusal(Problem):
    error: dict[str, str]
    """The protocol's `type` and `message`."""


router = new_router("UM-Bridge")
router.prefix = ""
router.responses = {
    "default": {
        "description": "A problem.",
        "content": {MEDIA_TYPE: {"schema": _Refusal.model_json_schema()}},
    }
}

_NAME: dict[str, Any] = {"name": "ID"}
_AT: dict[str, Any] = _NAME | {"input": [[0.1, 0.2, 0.3]]}
_DERIVATIVE: dict[str, Any] = _AT | {"outWrt": 0, "inWrt": 0}


def _empty(config: Any) -> None:
    if config:
        raise ValueError("a surrogate has no options; leave it empty")


_Vector = Annotated[list[StrictFloat], Field(fail_fast=True)]


class ModelQuery(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [_NAME]})

    name: str = Field(min_length=1, max_length=200)
    """A surrogate's id, or a name that it has."""
    config: Annotated[Any, AfterValidator(_empty)] = None
    """Must be empty."""


class ModelInput(ModelQuery):
    model_config = ConfigDict(json_schema_extra={"examples": [_AT]})

    input: tuple[_Vector]
    """One point, in the same coordinates as the runs."""


class _Derivative(ModelInput):
    out_wrt: Literal[0] = Field(alias="outWrt")
    in_wrt: Literal[0] = Field(alias="inWrt")


class ModelGradient(_Derivative):
    model_config = ConfigDict(json_schema_extra={"examples": [_DERIVATIVE | {"sens": [1]}]})

    sens: _Vector
    """A factor for each output."""


class ModelJacobian(_Derivative):
    model_config = ConfigDict(json_schema_extra={"examples": [_DERIVATIVE | {"vec": [1, 0, 0]}]})

    vec: _Vector
    """A direction, with a number for each input."""


def _summary(service: TheService, query: ModelQuery) -> dict[str, Any]:
    return service.store.manifest(Ref(SURROGATES, service.store.resolve(SURROGATES, query.name))).summary


def _sized(field: str, vector: list[float], size: int) -> Floats:
    if len(vector) != size:
        raise InvalidRequest(f"{field}: needs a vector of length {size}, not {len(vector)}")
    return np.array(vector)


def _model_and_point(service: TheService, query: ModelInput) -> tuple[Surrogate, Floats]:
    model = surrogates.load(service.store, service.store.resolve(SURROGATES, query.name))
    work = model.gradient_work() if isinstance(query, _Derivative) else model.work(False)
    budget.spend(work / MAX_DIRECT_WORK)
    return model, _sized("input", query.input[0], model.domain.dimension)[None]


def _output(numbers: Floats) -> Response:
    if not np.isfinite(numbers).all():
        raise InvalidRequest("input: the answer overflows; use larger units")
    return respond({"output": numbers.tolist()})


@router.get("/Info")
def list_models(service: TheService) -> Response:
    """The protocol's version, and the ids of the stored surrogates, newest first."""
    names = [manifest.ref.id for manifest in service.store.scan(SURROGATES)]
    return respond({"protocolVersion": 1.0, "models": names})


@router.post("/ModelInfo")
def describe_model(service: TheService, query: Json[ModelQuery]) -> Response:
    """The calls that a model supports."""
    _summary(service, query)
    support = {"Evaluate": True, "Gradient": True, "ApplyJacobian": True, "ApplyHessian": False}
    return respond({"support": support})


@router.post("/InputSizes")
def input_sizes(service: TheService, query: Json[ModelQuery]) -> Response:
    """One vector, of the surrogate's dimension."""
    return respond({"inputSizes": [_summary(service, query)["dimension"]]})


@router.post("/OutputSizes")
def output_sizes(service: TheService, query: Json[ModelQuery]) -> Response:
    """One vector, of all the surrogate's outputs."""
    return respond({"outputSizes": [_summary(service, query)["outputs"]]})


@router.post("/Evaluate")
def evaluate_model(service: TheService, query: Json[ModelInput]) -> Response:
    """The predicted mean at a point."""
    model, x = _model_and_point(service, query)
    return _output(model.predict(x).mean.reshape(1, -1))


@router.post("/Gradient")
def model_gradient(service: TheService, query: Json[ModelGradient]) -> Response:
    """The gradient of the outputs' sum, weighted by `sens`."""
    model, x = _model_and_point(service, query)
    return _output(_sized("sens", query.sens, model.outputs) @ model.gradient(x)[0])


@router.post("/ApplyJacobian")
def apply_jacobian(service: TheService, query: Json[ModelJacobian]) -> Response:
    """The derivative of each output along `vec`."""
    model, x = _model_and_point(service, query)
    return _output(model.gradient(x)[0] @ _sized("vec", query.vec, model.domain.dimension))


@router.post("/ApplyHessian", include_in_schema=False)
def apply_hessian() -> Response:
    raise HTTPException(501, "ApplyHessian: a surrogate has only first derivatives")


_PATHS = {getattr(route, "path", None) for route in router.routes}
# The protocol answers each of these with 400.
_ERROR_TYPES = {400: "InvalidInput", 422: "InvalidInput", 404: "ModelNotFound", 501: "UnsupportedFeature"}


def _as_bearer(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    scheme, _, credentials = value.partition(b" ")
    if name == b"authorization" and scheme.lower() == b"basic":
        with suppress(ValueError):
            return name, b"Bearer " + base64.b64decode(credentials).partition(b":")[2]
    return name, value


def _in_protocol(start: Message, body: bytes) -> Response:
    """Still a problem document, with the protocol's `error` as one more member."""
    problem = from_json(body)
    kind = _ERROR_TYPES.get(problem["status"])
    error = {"type": kind or problem["title"].replace(" ", ""), "message": problem["detail"]}
    problem.setdefault("error", error)  # The side process's refusals have it already.
    if kind:
        problem |= {"status": 400, "title": "Bad Request"}
    response = respond(problem, problem["status"])
    response.headers.update({k.decode(): v.decode() for k, v in start["headers"] if k != b"content-length"})
    return response


class Dialect:
    """Stands before `Guard`, for these calls alone, none of which changes anything.

    UM-Bridge's Python client can send a key only as the password of Basic authentication, and it looks for a
    refusal under `error`.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") not in _PATHS:
            return await self.app(scope, receive, send)
        scope["headers"] = [_as_bearer(*header) for header in scope["headers"]]
        refusal: Message | None = None

        async def translated(message: Message) -> None:
            nonlocal refusal
            if refusal:
                await _in_protocol(refusal, message["body"])(scope, receive, send)
            elif (b"content-type", MEDIA_TYPE.encode()) in message.get("headers", ()):
                refusal = message
            else:
                await send(message)

        return await self.app(scope, receive, translated)
