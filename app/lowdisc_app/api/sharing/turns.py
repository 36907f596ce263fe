"""Turns at something scarce, which go round the callers however many requests each has waiting."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar

from starlette.exceptions import HTTPException

from lowdisc_workers.store.callers import CALLER

MAX_WAITING = 256
"""Requests of one caller."""

_TURN: ContextVar[AsyncExitStack | None] = ContextVar("turn", default=None)


class Turns:
    def __init__(self, at_once: int) -> None:
        self._seats = asyncio.Semaphore(at_once)
        # Only the first of each caller's line waits for a seat, and seats go in order of arrival.
        self._lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """The current caller's next turn, until the block ends or calls `leave_turn`."""
        caller = CALLER.get().name
        if self._waiting[caller] >= MAX_WAITING:
            raise HTTPException(429, f"{MAX_WAITING} of your large requests are waiting; try again shortly")
        async with AsyncExitStack() as seat:
            self._waiting[caller] += 1
            try:
                async with self._lines[caller]:
                    await seat.enter_async_context(self._seats)
            finally:
                self._waiting[caller] -= 1
            seat.callback(_TURN.reset, _TURN.set(seat))
            yield


async def leave_turn() -> None:
    """Let the next request in, if this one has a turn. For a request that now only waits."""
    if seat := _TURN.get():
        await seat.aclose()
