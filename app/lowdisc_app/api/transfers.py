"""Moving a large file between a connection and the store, so that neither waits for the other.

The store's side runs in asyncio's few threads, which leaves the routes' threads to other requests.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TypeVar

from fastapi import Request

Piece = TypeVar("Piece")


class Body:
    """A request's body, to be read as a file is."""

    def __init__(self, request: Request) -> None:
        self._stream, self._ahead = request.stream(), memoryview(b"")
        self.length = int(request.headers.get("content-length", 0))
        """0 if the request does not say."""

    async def read(self, size: int) -> bytes:
        """So many bytes, or all that are left."""
        pieces = []
        while size and (piece := self._ahead or memoryview(await anext(self._stream, b""))):
            pieces.append(piece[:size])
            self._ahead, size = piece[size:], size - len(pieces[-1])
        return b"".join(pieces)

    async def peek(self, size: int) -> bytes:
        """As `read`, but they can be read again."""
        content = await self.read(size)
        self._ahead = memoryview(content + self._ahead)
        return content

    async def pour(self, size: int, step: int, write: Callable[[bytes], None]) -> int:
        """Pass `size` bytes to `write`, `step` at a time. Returns how many the body had."""
        done, writing = 0, None
        try:
            while piece := await self.read(min(step, size - done)):
                if (done := done + len(piece)) < size and len(piece) < step:
                    break
                if writing:
                    await writing
                writing = asyncio.ensure_future(asyncio.to_thread(write, piece))
        finally:
            if writing:
                await writing
        return done


async def read_ahead(pieces: Iterator[Piece]) -> AsyncIterator[Piece]:
    """The pieces, each fetched while the one before is being sent."""

    def fetch() -> "asyncio.Future[Piece | None]":
        return asyncio.get_running_loop().run_in_executor(None, lambda: next(pieces, None))

    fetching = fetch()
    try:
        while (piece := await fetching) is not None:
            fetching = fetch()
            yield piece
    finally:
        fetching.cancel()
