"""A limit on the bytes that transfers hold. When it is reached, those that have stalled make way."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from lowdisc_workers.store.callers import CALLER

STEP = 1 << 19
STALL_SECONDS = 5.0
"""A transfer has stalled if the other side takes longer for `STEP` bytes."""

_RECHECK_SECONDS = 0.05


@dataclass(eq=False)
class Hold:
    """One transfer's part of a `Room`."""

    caller: str
    size: int
    drop: Callable[[], None]
    """Breaks the transfer off."""
    stalls_at: float = inf

    async def send(self, step: Awaitable[None]) -> None:
        """Wait until the reader has made way for one step of an answer."""
        self.stalls_at = time.monotonic() + STALL_SECONDS
        await step
        self.stalls_at = inf

    async def receive(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The chunks of an upload, as they arrive."""
        self.stalls_at, arrived = time.monotonic() + STALL_SECONDS, 0
        async for chunk in chunks:
            yield chunk
            if (arrived := arrived + len(chunk)) >= STEP:
                self.stalls_at, arrived = time.monotonic() + STALL_SECONDS, 0
        self.stalls_at = inf


class Room:
    """So many bytes, of which a caller with a key may fill half."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._holds: set[Hold] = set()

    def _crowding(self, caller: str) -> list[Hold]:
        """The holds that keep this caller out, if any do."""
        own = [hold for hold in self._holds if hold.caller == caller]
        if caller and sum(hold.size for hold in own) >= self._size // 2:
            return own
        return list(self._holds) if sum(hold.size for hold in self._holds) >= self._size else []

    async def vacancy(self) -> None:
        """Return when the room is not full for the current caller."""
        while crowding := self._crowding(CALLER.get().name):
            slowest = min(crowding, key=lambda hold: hold.stalls_at)
            if slowest.stalls_at <= time.monotonic():
                self._holds.remove(slowest)
                slowest.drop()
            else:
                await asyncio.sleep(_RECHECK_SECONDS)

    @contextmanager
    def holding(self, size: int, drop: Callable[[], None]) -> Iterator[Hold]:
        """Count `size` bytes during the block. Wait for a `vacancy` before making them."""
        hold = Hold(CALLER.get().name, size, drop)
        self._holds.add(hold)
        try:
            yield hold
        finally:
            self._holds.discard(hold)
