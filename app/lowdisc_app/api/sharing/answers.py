"""Bounds the memory and the cores that large answers take, however many there are and however slowly read."""

import asyncio
from contextlib import AsyncExitStack

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdisc.common import machine
from lowdisc_app.api.sharing.room import STEP, Hold, Room

MAX_TRANSFERS = 256 << 20
"""The bytes that one process holds for answers and streamed uploads."""
STREAM_BYTES = 2 << 20
HOLDS = "lowdisc.holds"
"""In a scope: the bytes that its stream holds, if they are more than `STREAM_BYTES`."""
RELAYED = "lowdisc.relayed"
"""In a scope: its stream only waits for another process."""

_EVENTS = (b"content-type", b"text/event-stream; charset=utf-8")


async def _send_in_steps(message: Message, send: Send, hold: Hold) -> None:
    """In steps, so that a reader who has stalled shows."""
    body = memoryview(message["body"])
    for end in range(STEP, max(len(body), 1) + STEP, STEP):
        more = message.get("more_body", False) or end < len(body)
        await hold.send(send({**message, "body": body[end - STEP : end], "more_body": more}))


class Answers:
    """Counts each large answer in a `Room`. A stream waits for room after its first piece.

    Only a few streams make their next piece at once, which leaves threads and cores for other requests.
    """

    def __init__(self, app: ASGIApp, room: Room) -> None:
        self.app, self.room = app, room
        self._making = asyncio.Semaphore(max(2, machine.cores() // 2))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        hold: Hold | None = None
        counted = True

        async def paced(message: Message) -> None:
            nonlocal hold, counted
            counted = counted and _EVENTS not in message.get("headers", ())
            size, more = len(message.get("body", b"")), message.get("more_body", False)
            if hold is None:
                if not counted or (not more and size <= STEP):
                    return await send(message)
                if more:
                    await self.room.vacancy()
                    size = max(STREAM_BYTES, scope.get(HOLDS, 0))
                hold = holding.enter_context(self.room.holding(size, scope["transport"].abort))
            await seat.aclose()
            await _send_in_steps(message, send, hold)
            if more and RELAYED not in scope:
                await seat.enter_async_context(self._making)
            return None

        async with AsyncExitStack() as holding, AsyncExitStack() as seat:
            await self.app(scope, receive, paced)
