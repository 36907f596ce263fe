"""GET and POST /v1/points: streams a design's points as they are made."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from math import prod
from typing import Any, get_type_hints

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from lowdisc.common import budget
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.array_writer import MEDIA_TYPES, Chunk, Table
from lowdisc.generators import AnyGenerator
from lowdisc.points.design import Design, Numbers, ResolvedDesign
from lowdisc.points.inputs import MayHaveInputs
from lowdisc.points.point_set import BLOCK, PointSet
from lowdisc_app.api.deps import find_generator
from lowdisc_app.api.routing import Json, SharedRoute, example, new_router
from lowdisc_app.api.sharing.answers import HOLDS

# Each block costs a trip to a thread, which a smaller one does not repay.
_BINARY_BLOCK = 2 * BLOCK
# One that is made on the event loop should still be in the core's cache when it is sent.
_QUICK_BLOCK = BLOCK // 2
# Printing holds the interpreter's lock, so a block of text is kept to about a millisecond.
_TEXT_BLOCK = 1 << 15
# Scrambling this many matrices for the next replication takes about a millisecond at most.
_QUICK_DIMENSION = 1024
_LISTS = {name for name, hint in get_type_hints(Design, include_extras=True).items() if hint == Numbers}
_POINTS: dict[str, Any] = {
    "description": "An array of shape [replications ×] count × dimension.",
    "content": {media_type: {} for media_type in MEDIA_TYPES.values()},
}


router = APIRouter(prefix="/v1", tags=["points"], route_class=SharedRoute)


@router.head("/points", include_in_schema=False)
@router.get(
    "/points",
    response_class=Response,
    openapi_extra={
        "parameters": [
            {
                "name": name,
                "in": "query",
                "required": Design.model_fields[name].is_required(),
                "description": Design.model_fields[name].description,
                "schema": schema,
            }
            for name, schema in Design.model_json_schema()["properties"].items()
            if name not in MayHaveInputs.model_fields
        ]
    },
    responses={
        200: _POINTS,
        304: {"description": "`If-None-Match` names these points."},
    },
)
async def get_points(request: Request) -> Response:
    """Any rows of a point set, at once and with no job. The same URL gives the same points for ever."""
    design = _read_design(request)
    return await run_in_threadpool(_answer, request, await find_generator(request, design.generator), design)


_EXAMPLE = {
    "generator": "sobol",
    "n": 8,
    "seed": 1,
    "inputs": [
        {"name": "load", "unit": "kN", "distribution": "lognormal", "log_mean": 2, "log_sd": 0.3},
        {"name": "gap", "distribution": "triangular", "lower": 0, "mode": 1, "upper": 4},
    ],
    "correlation": [[1, 0.4], [0.4, 1]],
    "format": "csv",
}
_posts = new_router("points")


@_posts.post("/points", response_class=Response, responses={200: _POINTS}, openapi_extra=example(_EXAMPLE))
async def post_points(request: Request, design: Json[Design]) -> Response:
    """The same, for a design in the body, which may have named `inputs`. Nothing is stored.

    With `inputs`, CSV has a header and a first column of run numbers, and JSON has their `names`.
    """
    return await run_in_threadpool(_answer, request, await find_generator(request, design.generator), design)


router.routes += _posts.routes


def _read_design(request: Request) -> Design:
    """Left to FastAPI, reading these parameters would take longer than making a small point set."""
    query: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name in MayHaveInputs.model_fields:
            raise InvalidRequest(f"{name}: send such a design as the JSON body of POST /v1/points")
        if name in query and name not in _LISTS:
            raise InvalidRequest(f"{name}: give this parameter once")
        query[name] = f"{query[name]},{value}" if name in query else value
    return parse(Design, query)


def _answer(request: Request, generator: AnyGenerator, design: Design) -> Response:
    point_set = PointSet(generator, design)
    table = Table.of_design(point_set.design)
    # Transcendental functions may round differently on another machine, and a number has many spellings.
    weak = not table.binary or design.measure != "uniform"
    tag = f'"{point_set.fingerprint()}"'
    headers = {"ETag": f"W/{tag}" if weak else tag}

    required = _tags(request, "if-match")
    if required and "*" not in required and (weak or tag not in required):
        raise HTTPException(412, f"If-Match: needs an equal strong ETag, and this one is {headers['ETag']}")
    if request.method != "POST" and _tags(request, "if-none-match") & {"*", tag, f"W/{tag}"}:
        return Response(status_code=304, headers=headers)

    if table.size is not None:
        headers["Content-Length"] = str(table.size)
    media_type = MEDIA_TYPES[design.format]
    if request.method == "HEAD":
        return StreamingResponse((), headers=headers, media_type=media_type)
    block = _BINARY_BLOCK if table.binary else _TEXT_BLOCK
    if table.names and not table.binary:  # Numbering the runs is slow.
        budget.spend(prod(table.shape[:-1]) * 1e-6)
    if prod(table.shape) <= min(block, _QUICK_BLOCK):
        whole = b"".join(table.chunks(point_set.blocks(block)))
        return Response(whole, headers=headers, media_type=media_type)
    quick = table.binary and _is_quick(point_set.design)
    block = _QUICK_BLOCK if quick else block
    request.scope[HOLDS] = point_set.held_bytes + 3 * 8 * block
    chunks = table.chunks(point_set.blocks(block))
    # Starlette runs a plain iterator in threads. Either way a chunk is made only once the last is being sent.
    body = _in_turn(chunks) if quick else chunks
    return StreamingResponse(body, headers=headers, media_type=media_type)


def _is_quick(design: ResolvedDesign) -> bool:
    """Whether making a block takes about as long as sending it, or as the trip to a thread would."""
    plain = design.measure == "uniform" and design.interlacing == 1
    return plain and design.dimension <= _QUICK_DIMENSION and design.count * design.dimension > _QUICK_BLOCK


async def _in_turn(chunks: Iterator[Chunk]) -> AsyncIterator[Chunk]:
    for chunk in chunks:
        yield chunk
        await asyncio.sleep(0)  # Sending need not wait, and other requests must have their turn.


def _tags(request: Request, header: str) -> set[str]:
    return {tag.strip() for line in request.headers.getlist(header) for tag in line.split(",")}
