"""Keeps the embedded Redis answering while its disk fills up.

With `appendfsync always`, Redis exits at the first write that does not fit. So the stored bytes are
limited to what the disk can hold, and if something else fills it, Redis is made to refuse all writes.
It has no setting for that, but `min-replicas-to-write 1` with no replica has the effect.
"""

import shutil
from pathlib import Path

from redis import Redis

from lowdisc_workers.store.database import log
from lowdisc_workers.store.limits import LIMITS, usage

READ_ONLY = "min-replicas-to-write"

_RESERVE = 64 << 20


def _space(home: Path) -> tuple[int, int]:
    """The free bytes, and those to keep free."""
    total, _, free = shutil.disk_usage(home)
    return free, min(_RESERVE, total // 8)


def is_full(home: Path) -> bool:
    free, reserve = _space(home)
    return free < reserve // 4


class DiskGuard:
    def __init__(self, home: Path, redis: Redis) -> None:
        self._home, self._redis = home, redis
        self._most_used = 0

    def maintain(self) -> None:
        full = is_full(self._home)
        if full != (self._redis.config_get(READ_ONLY) == {READ_ONLY: "1"}):
            self._redis.config_set(READ_ONLY, int(full))
            log.warning(
                "the disk is full, so the store takes no changes" if full else "the disk has room again"
            )
        info = self._redis.info("persistence")
        if full or info["aof_rewrite_in_progress"] or info["loading"]:
            return
        (free, reserve), (used, limits) = _space(self._home), usage(self._redis)
        # Redis's log holds the data and its history, and compacting it needs room for another copy.
        room = max(0, free + info["aof_current_size"] - reserve) // 3
        if abs(room - limits.get("disk", -1)) > room // 50:
            self._redis.hset(LIMITS, "disk", str(room))
        self._most_used = max(self._most_used, used)
        history = info["aof_current_size"] - info["aof_base_size"] + self._most_used - used
        # Left to itself, Redis would wait until the log has doubled.
        if used + reserve // 2 < free < 2 * (self._most_used + reserve) and 4 * history > used + reserve:
            self._redis.bgrewriteaof()
            self._most_used = used
