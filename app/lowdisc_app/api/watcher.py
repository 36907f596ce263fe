"""One subscription for the whole process: it wakes the requests that wait for a job, and rereads keys."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from itertools import chain

from fastapi.concurrency import run_in_threadpool
from redis.asyncio import Redis
from redis.exceptions import RedisError

from lowdisc_app.api.middleware.access import Access
from lowdisc_app.api.sharing.turns import leave_turn
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.records import Record
from lowdisc_workers.store import keys
from lowdisc_workers.store.database import CHANGES

# Redis drops messages for a subscriber that is reconnecting, so a silent job is looked at anyway.
_RECHECK_SECONDS = 2.0
_RECONNECT_SECONDS = 0.2


class ChangeWatcher:
    def __init__(self, redis_url: str, jobs: Jobs, access: Access) -> None:
        self._url, self._jobs, self._access = redis_url, jobs, access
        self.started = asyncio.Event()
        """Set once the keys have been read, or Redis has proved to be down."""
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._closing = False

    def close(self) -> None:
        """End every wait now, so that a shutdown answers each with its job as it stands."""
        self._closing = True
        for changed in chain.from_iterable(self._waiting.values()):
            changed.set()

    async def listen(self) -> None:
        """Runs for the life of the process."""
        while True:
            with suppress(RedisError, OSError):
                async with Redis.from_url(self._url) as redis, redis.pubsub() as channel:
                    await channel.subscribe(CHANGES)
                    while True:
                        message = await channel.get_message(timeout=_RECHECK_SECONDS)
                        text = message["data"].decode() if message and message["type"] == "message" else ""
                        # Keys are also read on each subscription, and in silence, which may be a dead link.
                        if not text or text.startswith(keys.REREAD):
                            await self._read_keys(redis, text)
                        for changed in self._waiting.get(text, ()):
                            changed.set()
            self.started.set()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _read_keys(self, redis: Redis, answer_to: str) -> None:
        self._access.update(keys.parse(await redis.hgetall(keys.KEYS)))
        self.started.set()
        if answer_to:
            await redis.publish(answer_to, "")

    async def follow(self, job_id: str, seconds: float = float("inf")) -> AsyncGenerator[Record]:
        """A job's record now, at each change and every few seconds, until it ends or the time is up."""
        clock, changed = asyncio.get_running_loop().time, asyncio.Event()
        deadline = clock() + seconds
        self._waiting[job_id].add(changed)
        try:
            while True:
                changed.clear()
                record = await run_in_threadpool(self._jobs.get, job_id)
                yield record
                if record.ended or self._closing or clock() >= deadline:
                    return
                await leave_turn()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(deadline, clock() + _RECHECK_SECONDS)):
                        await changed.wait()
        finally:
            self._waiting[job_id].discard(changed)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    async def wait(self, job_id: str, seconds: float) -> Record:
        """The record when the job ends, or after `seconds`."""
        async with aclosing(self.follow(job_id, seconds)) as records:
            async for record in records:
                latest = record
        return latest
