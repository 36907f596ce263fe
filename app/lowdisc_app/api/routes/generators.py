"""The catalogue: constructing, importing, finding, naming, evaluating, ranking and deleting generators."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from lowdisc.client.answers import Catalogued, StoredEvaluation, StoredGenerator, StoredRanking
from lowdisc.formats.generator_files import FORMATS, read_generator, write_lddata
from lowdisc.generators import BUILT_IN_NAMES, STORED_KINDS, builtin
from lowdisc.spaces.regularity import Prescription
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest, RankRequest, WeightsRequest
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import Named, add_collection, listed, resource, stored
from lowdisc_app.api.routing import Cursor, Json, Limit, Page, example, file_body, new_router, respond
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.kinds.generators import (
    EVALUATIONS,
    RANKINGS,
    order_construction,
    order_evaluation,
    order_ranking,
)
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.catalogue import GENERATORS
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.resources import Store

router = new_router("generators")

if TYPE_CHECKING:
    GeneratorKind = str
else:
    GeneratorKind = Literal[*STORED_KINDS]

_PRODUCT = {"type": "product", "gamma": {"scale": 1, "decay": 2}}
_REGULARITY = {"type": "regularity", "model": "periodic", "b": {"scale": 0.1, "decay": 3}, "p": 0.4}


class ConstructionRequest(Named, GeneratorRequest):
    """Construct a generator, component by component."""


class GeneratorSummary(Catalogued):
    kind: GeneratorKind
    n: int
    n_min: int | None
    dimension: int
    interlacing: int | None = None
    criterion_value: float | None = None
    error_bound: float | None = None


def _show(store: Store, id_or_name: str) -> dict[str, Any]:
    ref = Ref(GENERATORS, catalogue.resolve(store, id_or_name))
    if ref.id not in BUILT_IN_NAMES:
        return resource(store, ref)
    fields = builtin(ref.id).model_dump(exclude_none=True)
    return {"id": ref.id, "n_min": None, "origin": "built_in", "names": [ref.id, *store.names(ref)], **fields}


@router.post(
    "/generators", openapi_extra=example({"n": 1024, "dimension": 10, "weights": _PRODUCT}), **JOB_ROUTE
)
async def construct_generator(request: Json[ConstructionRequest], submit: Submit) -> Response:
    """Construct a generator, component by component."""
    return await submit(lambda store: order_construction(store, request, request.name))


@router.get("/generators", response_model=Page[GeneratorSummary])
def search_generators(
    service: TheService,
    kind: GeneratorKind | None = None,
    n: Annotated[
        int | None, Query(ge=1, description="It has this many points, or an embedded rule of so many.")
    ] = None,
    dimension: Annotated[int | None, Query(ge=1, description="Exactly this dimension.")] = None,
    name: Annotated[str | None, Query(max_length=100)] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """Summaries of the stored generators that match every filter, newest first."""
    found = (
        manifest
        for manifest in service.store.search(GENERATORS, name, cursor)
        if kind in (None, manifest.summary["kind"])
        and dimension in (None, manifest.summary["dimension"])
        and (n is None or catalogue.serves(manifest.summary, n))
    )
    return listed(service.store, found, limit)


@router.post(
    "/generators/import",
    status_code=201,
    response_model=StoredGenerator,
    responses={200: {"model": StoredGenerator, "description": "The catalogue had it already."}},
    openapi_extra=file_body({"type": "object"}, {"n": 13, "z": [1, 5]}),
)
async def import_generator(
    request: Request,
    service: TheService,
    format: Annotated[
        str | None, Query(description=f"One of {', '.join(FORMATS)}; by default recognised.")
    ] = None,
    n: Annotated[
        int | None, Query(ge=2, description="The number of points, for a file that does not say.")
    ] = None,
) -> Response:
    """Store the generator in a file, or in JSON."""
    data = await request.body()
    return await run_in_threadpool(
        lambda: stored(service.store, catalogue.imported(read_generator(data, format=format, n=n)))
    )


@router.get(
    "/generators/{id}", response_model=StoredGenerator, responses={200: {"content": {"text/plain": {}}}}
)
def get_generator(service: TheService, id: str, format: Literal["json", "lddata"] = "json") -> Response:
    """A generator, by its id or a name."""
    if format == "lddata":
        ref = Ref(GENERATORS, catalogue.resolve(service.store, id))
        rule = catalogue.load_rule(service.store, ref.id)
        return PlainTextResponse(write_lddata(rule, id=ref.id, names=service.store.names(ref)))
    return respond(_show(service.store, id))


@router.delete("/generators/{id}", status_code=204)
def delete_generator(service: TheService, id: str) -> None:
    """Refused while a stored result or an unfinished job needs the generator."""
    catalogue.delete(service.store, id)


@router.put("/generators/{id}/names/{name}", response_model=StoredGenerator)
def name_generator(service: TheService, id: str, name: str) -> Response:
    """Give a generator a name, which never moves to another."""
    catalogue.add_name(service.store, id, name)
    return respond(_show(service.store, id))


@router.post("/generators/{id}/evaluate", openapi_extra=example({"weights": _PRODUCT}), **JOB_ROUTE)
async def evaluate_generator(id: str, request: Json[EvaluateRequest], submit: Submit) -> Response:
    """The generator's error for any weights, its t-value or its spectral test, and its worst projections."""
    return await submit(lambda store: order_evaluation(store, id, request))


@router.post(
    "/rankings",
    openapi_extra=example(
        {"n": 1024, "dimension": 10, "weights": _PRODUCT, "generators": ["lattice2", "sobol"]}
    ),
    **JOB_ROUTE,
)
async def rank_generators(request: Json[RankRequest], submit: Submit) -> Response:
    """The catalogue's generators, or those that are listed, from the best to the worst for these weights."""
    return await submit(lambda store: order_ranking(store, request))


@router.post(
    "/weights", response_model=Prescription, openapi_extra=example({"dimension": 10, "weights": _REGULARITY})
)
def explain_weights(request: Json[WeightsRequest]) -> Response:
    """The explicit weights, the space and the proven rate that `regularity` weights stand for."""
    return respond(request.explain().model_dump(mode="json", exclude_none=True))


add_collection(router, EVALUATIONS, StoredEvaluation)
add_collection(router, RANKINGS, StoredRanking)
