"""Reading a request's body so that the request can start again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import HTTPException, Request
from starlette.types import Message

from lowdisc.client.transport import MAX_BODY
from lowdisc_app.api.sharing.room import STEP, Room

SMALL_BODY = 1 << 18
MAX_BODIES = 32 * MAX_BODY
"""The bytes of all the bodies that wait in temporary files."""

_TOO_LARGE = f"body: the limit is {MAX_BODY >> 20} MiB"
_TOO_SLOW = "body: it arrived too slowly while other uploads were waiting; send it again"


def with_body(request: Request, chunks: AsyncIterator[bytes]) -> Request:
    """The same request, with a body that is read from `chunks`."""

    async def receive() -> Message:
        chunk = await anext(chunks, None)
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

    return Request(request.scope, receive)


def from_file(request: Request, file: IO[bytes]) -> Request:
    """The same request, with all of this file as its body."""

    async def chunks() -> AsyncIterator[bytes]:
        file.seek(0)
        while chunk := file.read(STEP):
            yield chunk

    return with_body(request, chunks())


def most_bytes(request: Request) -> int:
    """The most that the body can be. One that is announced as too large is refused."""
    if request.method != "POST":  # No other call takes a body, so it is never read.
        return 0
    unknown = MAX_BODY if "transfer-encoding" in request.headers else 0
    if (size := int(request.headers.get("content-length", unknown))) > MAX_BODY:
        raise HTTPException(413, _TOO_LARGE)
    return size


async def limited(request: Request) -> AsyncIterator[bytes]:
    """The body, up to the limit."""
    left = most_bytes(request)
    async for chunk in request.stream():
        if (left := left - len(chunk)) < 0:
            raise HTTPException(413, _TOO_LARGE)
        yield chunk


async def peek(request: Request, size: int) -> tuple[bytes, Request]:
    """At least `size` bytes of the body if it has so many, and the request with all of it still to read."""
    rest, head = request.stream(), bytearray()
    while len(head) < size and (chunk := await anext(rest, b"")):
        head += chunk

    async def whole() -> AsyncIterator[bytes]:
        yield bytes(head)
        async for chunk in rest:
            yield chunk

    return bytes(head), with_body(request, whole())


@asynccontextmanager
async def spooled(request: Request, room: Room) -> AsyncIterator[IO[bytes]]:
    """The body in a file. A large one waits for `room`, and is broken off if it stalls while others wait."""
    chunks = limited(request)
    with SpooledTemporaryFile(SMALL_BODY) as file, ExitStack() as holding:
        hold = None
        try:
            async with asyncio.timeout(None) as patience:
                if (size := most_bytes(request)) > SMALL_BODY:
                    await room.vacancy()
                    hold = holding.enter_context(room.holding(size, lambda: patience.reschedule(0)))
                    chunks = hold.receive(chunks)
                async for chunk in chunks:
                    file.write(chunk)
        except TimeoutError:
            raise HTTPException(408, _TOO_SLOW) from None
        except OSError as error:
            raise HTTPException(507, f"body: no temporary file can hold it: {error.strerror}") from None
        if hold:
            hold.size = file.tell()  # It may have come with no length.
        yield file
