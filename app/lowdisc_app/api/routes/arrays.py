"""Arrays: users' values and points on their way in, and bulk predictions on their way out."""

from collections.abc import Iterator
from math import prod
from sys import maxsize
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from lowdisc.client.answers import Stored
from lowdisc.common import budget
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats import npy
from lowdisc.formats.array_writer import MEDIA_TYPES, SECONDS_TO_PRINT, Chunk, Table, TableFormat
from lowdisc.formats.text import parse_json
from lowdisc.formats.value_files import read_values
from lowdisc.model import Model
from lowdisc.observations.upload import Notes
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import add_collection, resource, stored
from lowdisc_app.api.routing import file_body, new_router, refuse_form, respond
from lowdisc_app.api.transfers import Body, read_ahead
from lowdisc_workers.store import arrays
from lowdisc_workers.store.arrays import ARRAYS
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.incoming import IncomingArray
from lowdisc_workers.store.limits import usage
from lowdisc_workers.store.resources import Store

router = new_router("arrays")

_MAX_NOTES = 1 << 20
# Printing so many numbers holds the interpreter for under a millisecond.
_PRINTED = 1 << 14


class ArrayResource(Stored):
    shape: list[int]
    columns: list[str] | None
    """The file's header, if it had one."""
    format: int


class ArrayContent(ArrayResource):
    values: list[Any]


class Room(Model):
    """In bytes. A number of an array takes 8."""

    used: int
    free: int


async def _take_npy(store: Store, body: Body, header: npy.Header, notes_size: int) -> Response:
    def finish(text: bytes) -> Response:
        notes = parse(Notes, parse_json(text)) if text else Notes()
        notes.check(header.shape)
        return stored(store, array.draft(notes))

    if body.length:
        header.check_size(body.length - header.start - notes_size)
    array = await run_in_threadpool(IncomingArray, store, header)
    try:
        await body.read(header.start)
        size = await body.pour(header.size, array.step, array.write)
        text = await body.read(notes_size + 1)
        header.check_size(size + len(text) - notes_size)
        return await run_in_threadpool(finish, text)
    finally:
        await run_in_threadpool(array.close)


@router.post(
    "/arrays",
    status_code=201,
    response_model=ArrayResource,
    responses={200: {"model": ArrayResource, "description": "These numbers were stored already."}},
    openapi_extra=file_body({"type": "array", "items": {}}, [1.5, 2.5, 4, 8]),
)
async def upload_array(
    request: Request,
    service: TheService,
    notes: Annotated[
        int,
        Query(ge=0, le=_MAX_NOTES, description="After an npy file, so many bytes of JSON with its header."),
    ] = 0,
) -> Response:
    """Store an npy, CSV, JSON or xlsx file, which is recognised by its content. Every column is kept.

    An npy file may be as large as the store has room for.
    """
    refuse_form(request)
    store, body = service.store, Body(request)
    if (beginning := await body.peek(npy.HEADER_BYTES)).startswith(npy.MAGIC):
        return await _take_npy(store, body, npy.read_header(beginning), notes)
    if notes:
        raise InvalidRequest("notes: only an npy file has them")
    content = await body.read(maxsize)
    return await run_in_threadpool(lambda: stored(store, arrays.draft(read_values(content))))


@router.get("/store")
def get_room(service: TheService) -> Room:
    """How much is stored, and how much more may be."""
    used, limits = usage(service.store.redis)
    limit = min((limits[name] for name in ("store", "disk") if name in limits), default=maxsize)
    return Room(used=used, free=max(0, limit - used))


@router.get(
    "/arrays/{id}",
    response_model=ArrayContent,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def get_array(
    service: TheService,
    id: str,
    format: Annotated[TableFormat, Query(description="`raw` is float64.")] = "json",
) -> Response:
    """The numbers. As JSON they are under `values`. A missing value or a word is null, or NaN in binary."""
    manifest = service.store.manifest(Ref(ARRAYS, id))
    table = Table(format, tuple(manifest.summary["shape"]), "float64", "values")
    budget.spend(0 if table.binary else prod(table.shape) * SECONDS_TO_PRINT)

    def chunks() -> Iterator[Chunk]:
        pieces = arrays.pieces(service.store, manifest)
        if not table.binary:
            pieces = (part for piece in pieces for part in npy.blocks(piece, _PRINTED))
        rest = table.flat_chunks(pieces)
        if format == "json":
            yield bytes(respond(resource(service.store, manifest.ref)).body)[:-1] + b","
            yield bytes(next(rest)).removeprefix(b"{")
        yield from rest

    headers = {} if table.size is None else {"Content-Length": str(table.size)}
    content = read_ahead(chunks()) if table.binary else chunks()
    return StreamingResponse(content, headers=headers, media_type=MEDIA_TYPES[format])


add_collection(router, ARRAYS, None)
