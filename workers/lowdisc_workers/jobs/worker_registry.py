"""The running workers. Each renews a lease in Redis, and counts as lost when that runs out."""

from math import sqrt
from typing import Literal

from redis import Redis

from lowdisc.model import Model
from lowdisc_workers.jobs.records import Need
from lowdisc_workers.store.database import key, read_many

LEASE_SECONDS = 6.0
"""A worker that has been silent for this long has lost its job."""
# Jobs are accepted for a silent worker this much longer, since it is probably being restarted.
_GRACE_SECONDS = 60.0
_GPU_GAIN = 50
_THREADED_SECONDS = 0.1
_REGISTRY = key("workers")


class WorkerInfo(Model):
    """A worker, as it announces itself and as GET /v1/health shows it."""

    name: str
    device: Literal["cpu", "gpu"]
    memory: int
    """The bytes that one job may take."""
    cores: int = 1
    """The threads of one job on a CPU."""
    quick: bool
    """Whether it is kept for short jobs."""
    state: Literal["warming", "ready", "restarting", "lost"]
    """It is `ready` from its first job on, or once it has loaded every kernel. It takes jobs before that."""

    @property
    def queue(self) -> str:
        """Workers that can take the same jobs share a queue."""
        return f"lowdisc-{'quick' if self.quick else self.device}-{self.memory >> 20}-{self.cores}"

    def memory_for(self, need: Need) -> int:
        """The bytes that a job would take here."""
        return need.memory + need.thread_memory * (
            min(self.cores, need.threads) if self.device == "cpu" else 1
        )

    def seconds_for(self, need: Need) -> float:
        """How long it should take over a job. More cores help only parts of the work."""
        if self.device == "gpu":
            return need.seconds / (_GPU_GAIN if need.faster_on_gpu else 1)
        return need.seconds / (1 if need.seconds < _THREADED_SECONDS else sqrt(self.cores))

    def suits(self, need: Need) -> bool:
        """Whether it can run a job with these needs."""
        return (
            need.device in ("auto", self.device)
            and self.memory_for(need) <= self.memory
            and need.quick >= self.quick
        )


class _Lease(Model):
    member: WorkerInfo
    until: float
    """Seconds since 1970, by Redis's clock."""


class WorkerRegistry:
    """The workers' leases. They are timed by Redis's clock, so the workers' clocks need not agree."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def announce(self, worker: WorkerInfo) -> None:
        """Register a worker, or renew its lease."""
        seconds, microseconds = self.redis.time()
        lease = _Lease(member=worker, until=seconds + microseconds / 1e6 + LEASE_SECONDS)
        self.redis.hset(_REGISTRY, worker.name, lease.model_dump_json())

    def leave(self, name: str) -> None:
        self.redis.hdel(_REGISTRY, name)

    def clear(self) -> None:
        self.redis.delete(_REGISTRY)

    def mark_lost(self, name: str) -> None:
        """End the lease of a worker that is known to be dead."""
        for worker in self.workers():
            if worker.name == name:
                self.announce(worker.model_copy(update={"state": "lost"}))

    def workers(self, *, prune: bool = False) -> list[WorkerInfo]:
        """The living workers and those lately lost, by name. `prune` also removes those long lost."""
        (seconds, microseconds), entries = read_many(self.redis, ("TIME",), ("HVALS", _REGISTRY))
        now, workers = seconds + microseconds / 1e6, []
        for stored in entries:
            lease = _Lease.model_validate_json(stored)
            if now < lease.until:
                workers.append(lease.member)
            elif now < lease.until + _GRACE_SECONDS:
                workers.append(lease.member.model_copy(update={"state": "lost"}))
            elif prune:
                self.leave(lease.member.name)
        return sorted(workers, key=lambda worker: worker.name)
