"""Arrays: users' values and points on their way in, and bulk predictions on their way out."""

from collections.abc import Iterator
from math import prod
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from lowdisc.client.answers import Stored
from lowdisc.common import budget
from lowdisc.errors import InvalidRequest
from lowdisc.formats.array_writer import MEDIA_TYPES, SECONDS_TO_PRINT, Chunk, Table, TableFormat
from lowdisc.formats.value_files import read_values
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import add_collection, resource, upload
from lowdisc_app.api.routing import new_router, respond
from lowdisc_workers.store import arrays
from lowdisc_workers.store.arrays import ARRAYS
from lowdisc_workers.store.drafts import Ref

router = new_router("arrays")


class ArrayResource(Stored):
    shape: list[int]
    columns: list[str] | None
    """The file's header, if it had one."""
    format: int


class ArrayContent(ArrayResource):
    values: list[Any]


_FILE = {"schema": {"type": "string", "format": "binary"}}


@router.post(
    "/arrays",
    status_code=201,
    response_model=ArrayResource,
    responses={200: {"model": ArrayResource, "description": "These numbers were stored already."}},
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": {"type": "array", "items": {}}, "example": [1.5, 2.5, 4, 8]},
                "text/csv": _FILE,
                "application/octet-stream": _FILE,
            },
        }
    },
)
async def upload_array(request: Request, service: TheService) -> Response:
    """Store an npy, CSV, JSON or xlsx file, which is recognised by its content. Every column is kept."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidRequest("body: send the file itself, not a form, as curl's --data-binary @FILE does")
    return await upload(request, service.store, lambda data: arrays.draft(read_values(data)))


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
    shape = tuple(manifest.summary["shape"])
    table = Table(format, shape, "float64", "values")
    budget.spend(0 if table.binary else prod(shape) * SECONDS_TO_PRINT)
    pieces = arrays.pieces(service.store, manifest)

    def rows() -> Iterator[Any]:
        """Whole rows, none across two layers."""
        width = shape[-1] if len(shape) > 1 else 1
        layer, done, left = prod(shape[-2:]), 0, np.empty(0)
        for piece in pieces:
            left = np.concatenate([left, piece])
            while count := min(len(left), layer - done % layer) // width * width:
                yield left[:count].reshape(1, -1, width)
                left, done = left[count:], done + count

    def document() -> Iterator[Chunk]:
        yield bytes(respond(resource(service.store, manifest.ref)).body)[:-1] + b","
        if len(shape) > 1:
            chunks = table.chunks(rows())
            yield bytes(next(chunks))[1:]
            yield from chunks
            return
        for number, piece in enumerate(pieces):
            yield (b"," if number else b'"values":[') + orjson.dumps(
                piece, option=orjson.OPT_SERIALIZE_NUMPY
            )[1:-1]
        yield b"]}"

    blocks = (piece.reshape(1, 1, -1) for piece in pieces) if table.binary else rows()
    headers = {} if table.size is None else {"Content-Length": str(table.size)}
    chunks = document() if format == "json" else table.chunks(blocks)
    return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[format])


add_collection(router, ARRAYS, None)
