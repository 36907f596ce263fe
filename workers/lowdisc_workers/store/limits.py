"""Limits on the store and on jobs. They are kept in Redis, so every API process and worker has the same."""

from math import inf

from pydantic import ByteSize
from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import StoreFull, TooManyJobs
from lowdisc_workers.store.database import key, read_many

LIMITS = key("limits")
"""A hash: `store` and `disk` both bound the stored bytes, `queued` the unfinished jobs of a key, and
`max_seconds` the time of a job."""
USED = key("used")
"""The stored bytes. It changes in the transaction that stores or removes them."""

_DAY = 86_400
_CONCURRENT_WRITERS = 1000


def format_bytes(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")


def default_store(memory: int) -> int:
    """The most to store in a Redis that may use this much memory."""
    return memory // 4


def set_limits(redis: Redis, store: int | None, queued: int, max_seconds: int = _DAY) -> None:
    """Set the limits. By default the store goes by the memory of Redis's machine.

    It never takes over half of `maxmemory`, at which Redis would refuse even the deletions.
    """
    info = redis.info("memory")
    store = store or default_store(info.get("total_system_memory") or 1 << 32)
    if info.get("maxmemory"):
        store = min(store, info["maxmemory"] // 2)
    redis.hset(LIMITS, mapping={"store": store, "queued": queued, "max_seconds": max_seconds})


def max_seconds(redis: Redis) -> int:
    """The longest that a job may compute."""
    return int(read_many(redis, ("HGET", LIMITS, "max_seconds"))[0] or _DAY)


def usage(redis: Redis) -> tuple[int, dict[str, int]]:
    """The stored bytes, and the limits that are set."""
    used, limits = read_many(redis, ("GET", USED), ("HGETALL", LIMITS))
    return int(used or 0), {name.decode(): int(value) for name, value in limits.items()}


def require_room(redis: Redis, size: int) -> None:
    """Refuse `size` more bytes if they would pass the limit. In a transaction, that holds at its end."""
    used, limits = usage(redis)
    spare = min((limits[name] - used for name in ("store", "disk") if name in limits), default=inf)
    # Watching makes all writers take turns, so it is left out while there is room for many at once.
    if isinstance(redis, Pipeline) and spare < _CONCURRENT_WRITERS * (size + (1 << 16)):
        redis.watch(USED)
        used, limits = usage(redis)
    for name, what, remedy in (
        ("store", "the store", "raise --max-store"),
        ("disk", "the store's disk", "free some of the disk"),
    ):
        if used + size > limits.get(name, used + size):
            raise StoreFull(
                f"{what} is full: {format_bytes(used)} are stored, this needs {format_bytes(size)} more, "
                f"and there is room for {format_bytes(limits[name])} in all; delete something, or {remedy}"
            )


def require_job_slot(pipe: Pipeline, owner: str) -> None:
    """Raise `TooManyJobs` unless `owner` may have another unfinished job."""
    pipe.watch(key("asked", owner))
    limit, count = read_many(pipe, ("HGET", LIMITS, "queued"), ("SCARD", key("asked", owner)))
    if limit and count >= int(limit):
        raise TooManyJobs(
            f"you have {int(limit)} unfinished jobs, which is the limit; wait for one, or cancel it"
        )
