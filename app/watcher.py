"""Wakes the requests that wait for a job, through one subscription for the whole process."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from itertools import chain

from fastapi.concurrency import run_in_threadpool
from redis.asyncio import Redis
from redis.exceptions import RedisError

from workers.jobs import Jobs, Record
from workers.ledger import CHANGES

# Redis drops messages for a subscriber that is reconnecting, so a silent job is looked at anyway.
_RECHECK_SECONDS = 2.0
_RECONNECT_SECONDS = 0.2


class Watcher:
    def __init__(self, redis_url: str, jobs: Jobs) -> None:
        self._url, self._jobs = redis_url, jobs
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
                        message = await channel.get_message(ignore_subscribe_messages=True, timeout=60)
                        for changed in self._waiting.get(message["data"].decode(), ()) if message else ():
                            changed.set()
            await asyncio.sleep(_RECONNECT_SECONDS)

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
