"""Which workers there are, and which of their queues a job should join."""

from collections.abc import Mapping
from typing import Literal

from redis import Redis

from lowdisc.errors import NoSuitableWorker, Unavailable
from lowdisc.model import Device, Model
from lowdisc_workers.store.database import key, together

LEASE_SECONDS = 6.0
"""A worker that has been silent for this long has lost its job."""
# Jobs are accepted for a silent worker this much longer, since it is probably being restarted.
_GRACE_SECONDS = 60.0
_ROSTER = key("workers")


class Need(Model):
    """What a job asks of a worker."""

    device: Device
    memory: int
    faster_on_gpu: bool
    quick: bool
    """Whether it should end within a few seconds, and so may use a quick worker."""


class Member(Model):
    """A worker."""

    name: str
    device: Literal["cpu", "gpu"]
    memory: int
    """The bytes that one job may take."""
    quick: bool
    """Whether it is kept for short jobs."""
    state: Literal["warming", "ready", "restarting", "lost"]
    """It is `ready` from its first job on, or once it has loaded every kernel. It takes jobs before that."""

    @property
    def queue(self) -> str:
        """Workers that can take the same jobs share a queue."""
        return f"lowdisc-{'quick' if self.quick else self.device}-{self.memory >> 20}"

    def suits(self, need: Need) -> bool:
        return (
            need.device in ("auto", self.device) and need.memory <= self.memory and need.quick >= self.quick
        )


class _Entry(Model):
    member: Member
    until: float


class Roster:
    """Leases are timed by Redis's clock, so the workers' clocks need not agree."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def announce(self, member: Member) -> None:
        seconds, microseconds = self.redis.time()
        entry = _Entry(member=member, until=seconds + microseconds / 1e6 + LEASE_SECONDS)
        self.redis.hset(_ROSTER, member.name, entry.model_dump_json())

    def leave(self, name: str) -> None:
        self.redis.hdel(_ROSTER, name)

    def clear(self) -> None:
        self.redis.delete(_ROSTER)

    def mark_lost(self, name: str) -> None:
        """End the lease of a worker that is known to be dead."""
        for member in self.members():
            if member.name == name:
                self.announce(member.model_copy(update={"state": "lost"}))

    def members(self, *, prune: bool = False) -> list[Member]:
        (seconds, microseconds), entries = together(self.redis, ("TIME",), ("HVALS", _ROSTER))
        now, members = seconds + microseconds / 1e6, []
        for stored in entries:
            entry = _Entry.model_validate_json(stored)
            if now < entry.until:
                members.append(entry.member)
            elif now < entry.until + _GRACE_SECONDS:
                members.append(entry.member.model_copy(update={"state": "lost"}))
            elif prune:
                self.leave(entry.member.name)
        return sorted(members, key=lambda member: member.name)


def _gib(size: int) -> str:
    return f"{size / (1 << 30):,.1f} GiB"


def can_take(need: Need, members: list[Member]) -> bool:
    """Whether a living worker suits a job."""
    return any(member.suits(need) and member.state != "lost" for member in members)


def choose_queue(need: Need, members: list[Member], loads: Mapping[str, int]) -> str:
    """The best queue for a job, given how many unfinished jobs each has."""
    able = [member for member in members if member.suits(need)]
    if not able:
        on_device = [member for member in members if member.suits(need.model_copy(update={"memory": 0}))]
        if all(member.quick for member in members):
            raise Unavailable("no worker has started yet; try again when GET /v1/health answers 200")
        if not on_device:
            raise NoSuitableWorker(
                f"device: there is no {need.device} worker; ask for `auto`, "
                f"or start one with `lowdisc worker --device {need.device}`"
            )
        raise NoSuitableWorker(
            f"this request needs about {_gib(need.memory)} of memory, but the largest worker for device = "
            f"{need.device} has {_gib(max(member.memory for member in on_device))}; "
            "ask for fewer points, or add a larger worker"
        )

    def rank(member: Member) -> tuple[bool | float, ...]:
        ready = sum(other.state == "ready" for other in able if other.queue == member.queue)
        load = loads.get(member.queue, 0)
        slower = (member.device == "gpu") != need.faster_on_gpu
        if need.quick:
            # Any free worker will do. Failing that, only a quick worker is sure to be free soon.
            busy = load >= ready
            return member.state == "lost", busy, busy and not member.quick, slower, member.quick, load
        return member.state == "lost", slower, load / max(ready, 0.5), member.memory

    return min(able, key=rank).queue
