"""Connecting to Redis, transactions, and the checks that a server is safe to use."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, TypeVar, cast

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.client import Pipeline
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ResponseError
from redis.retry import Retry

from lowdisc.common import budget
from lowdisc.errors import InvalidRequest, Unavailable

FORMAT = 2
"""The version of what is stored. A release reads every version up to its own."""

FULL = "the store's disk or memory is full, so it takes no changes; free some, and it will recover by itself"

_NO_CHOICE = (
    "Some managed services do not offer that, and cannot be used: "
    "run a Redis of your own, or leave out --redis-url for the embedded one"
)
_OLDEST_REDIS = (6, 2)
_BATCHES = (16, 112, 256)
_SECONDS_AN_ITEM = 5e-5
_SILENCE_SECONDS = 5

Result = TypeVar("Result")
log = logging.getLogger("lowdisc")


def key(*parts: object) -> str:
    """A Redis key in Lowdisc's namespace, such as lowdisc:job:ID."""
    return ":".join(("lowdisc", *map(str, parts)))


CHANGES = key("changes")
"""The channel that carries the id of each job that changes."""
RESTORING = key("restoring")
"""The id of a backup, from the start of its restoration to the end."""


def connect(url: str, *, patient: bool = False) -> Redis:
    """A Redis client. If `patient`, it retries until an outage is over; otherwise it reconnects once."""
    retry = (
        Retry(ConstantBackoff(0.2), -1) if patient else Retry(ConstantBackoff(0), 1, (RedisConnectionError,))
    )
    try:
        return Redis.from_url(
            url, retry=retry, socket_timeout=_SILENCE_SECONDS, socket_connect_timeout=2, max_connections=1000
        )
    except ValueError:
        raise InvalidRequest(
            "--redis-url: write redis://HOST:PORT, rediss://HOST:PORT or unix://PATH"
        ) from None


def atomically(redis: Redis, change: Callable[[Pipeline], Result], *watched: str) -> Result:
    """Run `change` as an optimistic transaction: it reads, calls `multi`, and writes.

    It runs again whenever a watched key has changed in between.
    It also runs again after a lost reply, so it must recognise its own earlier writes.
    """
    budget.settle()
    return cast(Result, redis.transaction(cast(Any, change), *watched, value_from_callable=True))


def is_full(error: Exception) -> bool:
    """Whether Redis refused a write for want of memory or disk, by the error code that begins its reply.

    `runtime.disk` says why NOREPLICAS means that.
    """
    if not isinstance(error, ResponseError):
        return False
    code = error.status_code
    if code == "EXECABORT":  # Redis appends the reply that it would have given to a single command.
        code = str(error).partition(": ")[2].partition(" ")[0]
    return code in ("OOM", "MISCONF", "NOREPLICAS")


def retry_while_full(write: Callable[[], Result]) -> Result:
    """Call `write` until Redis takes writes again."""
    while True:
        try:
            return write()
        except ResponseError as error:
            if not is_full(error):
                raise
        time.sleep(0.5)


def read_many(redis: Redis, *reads: tuple[str, ...]) -> list[Any]:
    """The replies to several reads, in one trip: each trip may wait for another client's fsync."""
    pipe = redis.pipeline(transaction=False)
    for read in reads:
        pipe.execute_command(*read)
    return pipe.execute()


def read_set(redis: Redis, name: str) -> list[str]:
    """The strings in a Redis set, sorted."""
    return sorted(member.decode() for member in cast(set[bytes], redis.smembers(name)))


def index_position(identifier: str) -> str:
    """A new member for a sorted index. Members sort by their time of creation, and serve as cursors."""
    return f"{time.time_ns():020}-{identifier}"


def newest_first(redis: Redis, index: str, prefix: str, cursor: str | None) -> Iterator[tuple[str, bytes]]:
    """The (position, value at `prefix`:id) of the index's members that come after `cursor`."""
    for count in chain(_BATCHES, repeat(_BATCHES[-1])):  # Most readers want only the first few.
        start = f"({cursor}" if cursor else "+"
        batch = cast(list[bytes], redis.zrevrangebylex(index, start, "-", 0, count))
        if not batch:
            return
        budget.spend(len(batch) * _SECONDS_AN_ITEM)
        positions = [member.decode() for member in batch]
        values = cast(list[bytes | None], redis.mget([f"{prefix}:{p.partition('-')[2]}" for p in positions]))
        yield from ((p, value) for p, value in zip(positions, values, strict=True) if value is not None)
        if len(batch) < count:
            return
        cursor = positions[-1]


def _check_persistence(redis: Redis, info: dict[str, Any]) -> None:
    """A managed Redis may hide its settings, or keep data in a way of its own. Claim only what it shows."""
    fsync = None
    with suppress(ResponseError):  # CONFIG is disabled, or not allowed to this user.
        fsync = cast(dict[str, str], redis.config_get("appendfsync")).get("appendfsync")
    if not info.get("aof_enabled"):
        found = "keeps no append-only file" if "aof_enabled" in info else "reports no append-only file"
        remedy = (
            "set `appendonly yes` and `appendfsync always` on it"
            if fsync
            else "it also hides its configuration, so ask its provider for one that is synced at every write"
        )
        raise Unavailable(
            f"this Redis {found}, and only with one can Lowdisc tell that results outlast a crash; {remedy}. "
            f"{_NO_CHOICE}"
        )
    if fsync is None:
        log.warning("Redis hides its configuration; make sure that it has `appendfsync always`")
    elif fsync != "always":
        raise Unavailable(
            f"this Redis has `appendfsync {fsync}`, so a power cut would lose recent results; "
            f"set `appendfsync always` on it. {_NO_CHOICE}"
        )


def check(redis: Redis) -> None:
    """Refuse a server that could lose results, or that a newer release has written to."""
    info = redis.info()
    if tuple(map(int, str(info["redis_version"]).split(".")[:2])) < _OLDEST_REDIS:
        raise Unavailable(f"Redis {info['redis_version']} is too old; use 6.2 or later")
    _check_persistence(redis, info)
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        raise Unavailable("this Redis would evict results; set `maxmemory-policy noeviction` on it")
    stored_format = check_format(redis)
    if redis.exists(RESTORING):
        raise Unavailable("a restore into this store has not finished; run `lowdisc restore` again")
    if stored_format < FORMAT:  # Earlier releases cannot read what this one is about to write.
        with suppress(ResponseError):  # On a full disk, it still serves reads.
            redis.set(key("format"), FORMAT)


def check_format(redis: Redis) -> int:
    """The store's format, unless that is a later release's."""
    if not redis.exists(key("format")):
        redis.set(key("format"), FORMAT, nx=True)
    stored = int(cast(bytes, redis.get(key("format"))))
    if stored > FORMAT:
        raise Unavailable(f"the store has format {stored}, but this release reads up to {FORMAT}; upgrade it")
    return stored


def check_writable(redis: Redis) -> None:
    """Raise the error that a write would meet now, if any, without changing anything."""
    redis.delete(key("nothing"))
