"""GET /v1/points: streams a design's points as they are made."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from math import prod
from typing import Annotated, get_type_hints

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.deps import find_generator
from lowdisc.errors import InvalidRequest
from lowdisc.formats.tables import MEDIA_TYPES, Chunk, Table
from lowdisc.points.design import AnyGenerator, Design, Numbers
from lowdisc.points.generate import BLOCK, PointSet, warm

# Printing holds the interpreter's lock, so a block of text is kept to about a millisecond.
_TEXT_BLOCK = 1 << 15
# A chunk this quick to make costs the event loop less than a trip to a thread, or than sending it.
_QUICK_SECONDS = 250e-6
_LISTS = {name for name, hint in get_type_hints(Design, include_extras=True).items() if hint == Numbers}


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    warm()
    yield


router = APIRouter(prefix="/v1", tags=["points"], lifespan=_lifespan)


@router.head("/points", include_in_schema=False)
@router.get(
    "/points",
    response_class=Response,
    responses={
        200: {
            "description": "An array of shape [replications ×] count × dimension.",
            "content": {media_type: {} for media_type in MEDIA_TYPES.values()},
        },
        304: {"description": "`If-None-Match` names these points."},
    },
)
async def get_points(request: Request, design: Annotated[Design, Query()]) -> Response:
    """Any rows of a point set, at once and with no job. The same URL gives the same points for ever."""
    for name in request.query_params:
        if name not in _LISTS and len(request.query_params.getlist(name)) > 1:
            raise InvalidRequest(f"{name}: give this parameter once")
    return await run_in_threadpool(_answer, request, await find_generator(request, design.generator), design)


def _answer(request: Request, generator: AnyGenerator, design: Design) -> Response:
    point_set = PointSet(generator, design)
    table = Table(design.format, point_set.design.shape, design.dtype)
    # Transcendental functions may round differently on another machine, and a number has many spellings.
    weak = not table.binary or design.measure != "uniform"
    tag = f'"{point_set.fingerprint()}"'
    headers = {"ETag": f"W/{tag}" if weak else tag}

    required = _tags(request, "if-match")
    if required and "*" not in required and (weak or tag not in required):
        raise HTTPException(412, f"If-Match: needs an equal strong ETag, and this one is {headers['ETag']}")
    if _tags(request, "if-none-match") & {"*", tag, f"W/{tag}"}:
        return Response(status_code=304, headers=headers)

    if table.size is not None:
        headers["Content-Length"] = str(table.size)
    media_type = MEDIA_TYPES[design.format]
    if request.method == "HEAD":
        return StreamingResponse((), headers=headers, media_type=media_type)
    block = BLOCK if table.binary else _TEXT_BLOCK
    chunks = table.chunks(point_set.blocks(block))
    if prod(table.shape) <= block:
        return Response(b"".join(chunks), headers=headers, media_type=media_type)
    return StreamingResponse(_stream(chunks), headers=headers, media_type=media_type)


async def _stream(chunks: Iterator[Chunk]) -> AsyncIterator[Chunk]:
    """Make each chunk when the client has taken the last, in a thread unless they prove to be quick."""

    def timed() -> tuple[Chunk | None, float]:
        begun = time.thread_time()
        return next(chunks, None), time.thread_time() - begun

    quick_in_a_row = 0
    while True:
        # One quick chunk proves nothing: it may be a file's header.
        chunk, seconds = timed() if quick_in_a_row > 1 else await run_in_threadpool(timed)
        if chunk is None:
            return
        quick_in_a_row = quick_in_a_row + 1 if seconds < _QUICK_SECONDS else 0
        yield chunk
        await asyncio.sleep(0)  # Sending need not wait, and other requests must have their turn.


def _tags(request: Request, header: str) -> set[str]:
    return {tag.strip() for line in request.headers.getlist(header) for tag in line.split(",")}
