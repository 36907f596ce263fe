"""Where a request runs: in the main process if it is cheap, and otherwise in a lane of the side process."""

import io
from collections.abc import Callable, Coroutine
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import IO, Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from lowdisc.common import budget
from lowdisc.formats import npy
from lowdisc_app.api.sharing import bodies
from lowdisc_app.api.sharing.answers import STREAM_BYTES
from lowdisc_app.api.sharing.relay import relay
from lowdisc_app.api.sharing.room import Room
from lowdisc_app.api.sharing.turns import Turns

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

MAIN_SECONDS = 0.01
"""A request's budget in the main process."""
LIGHT_SECONDS = 0.2
"""And in the side process's light lane."""
SECONDS_A_BYTE = 15e-9
"""Of taking in a body. Its parser spends more."""

_LIGHT_AT_ONCE = 4
_STREAMED = ("POST", "/v1/arrays")


async def _attempt(request: Request, body: IO[bytes], handle: Handler, seconds: float) -> Response:
    with budget.within(seconds):
        budget.spend(body.seek(0, io.SEEK_END) * SECONDS_A_BYTE)
        return await handle(bodies.from_file(request, body))


class Main:
    """Runs what is cheap, and passes the rest on to the side process, which listens at `side`."""

    def __init__(self, side: Path, transfers: Room) -> None:
        self._side, self._transfers = side, transfers

    async def __call__(self, request: Request, handle: Handler) -> Response:
        streams = (request.method, request.scope["path"]) == _STREAMED
        head = b""
        if streams or bodies.most_bytes(request):
            head, request = await bodies.peek(request, bodies.SMALL_BODY + 1)
        if streams and head.startswith(npy.MAGIC):
            return await self._streamed(request, handle)
        if len(head) <= bodies.SMALL_BODY:
            with suppress(budget.OverBudget):
                return await _attempt(request, io.BytesIO(head), handle, MAIN_SECONDS)
        return await relay(self._side, request)

    async def read(self, request: Request, url: str, answer: Callable[[], Response]) -> Response:
        """The `answer` to a request that has written, and cannot start again. A GET of `url` gives it too."""
        with suppress(budget.OverBudget), budget.within(MAIN_SECONDS):
            return await run_in_threadpool(answer)
        return await relay(self._side, request, url)

    async def _streamed(self, request: Request, handle: Handler) -> Response:
        """An npy file goes to the store as it arrives, so its size is the store's to limit."""
        await self._transfers.vacancy()
        with self._transfers.holding(2 * STREAM_BYTES, request.scope["transport"].abort) as hold:
            return await handle(bodies.with_body(request, hold.receive(request.stream())))


class Side:
    """Runs a few light requests at once, and beside them one heavy request."""

    def __init__(self, transfers: Room) -> None:
        self._transfers, self._bodies = transfers, Room(bodies.MAX_BODIES)
        self._light, self._heavy = Turns(_LIGHT_AT_ONCE), Turns(1)

    async def __call__(self, request: Request, handle: Handler) -> Response:
        async with bodies.spooled(request, self._bodies) as body:
            with suppress(budget.OverBudget):
                async with self._light.turn():
                    await self._transfers.vacancy()
                    return await _attempt(request, body, handle, LIGHT_SECONDS)
            async with self._heavy.turn():
                await self._transfers.vacancy()
                return await _attempt(request, body, handle, inf)

    async def read(self, request: Request, url: str, answer: Callable[[], Response]) -> Response:
        """As `Main.read`."""
        return await run_in_threadpool(answer)
