"""The data of a job: the `Order` that asks for it, and the `Record` of its state."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from lowdisc.errors import LowdiscError
from lowdisc.model import Device, Model, Request
from lowdisc_workers.store.database import FORMAT
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.names import Name

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

QUICK_SECONDS = 3.0
"""The most `Need.seconds` of a small job.

A wrong estimate is cheap, since a quick worker hands on a job that has run this long while others wait.
"""


class Need(Model):
    """What a job asks of a worker."""

    device: Device
    memory: int
    thread_memory: int = 0
    threads: int = 1
    """Each of up to so many of a worker's cores adds `thread_memory` to `memory`."""
    faster_on_gpu: bool
    quick: bool
    """Whether it should end within a few seconds, and so may use a quick worker."""
    seconds: float = 0.0
    """The estimate of its time on one core, with that of its parts."""
    open_ended: bool = False
    """Whether it runs until a tolerance is met, so that `seconds` is only a guess."""


@dataclass(frozen=True)
class Order:
    """A validated request, ready to become a job."""

    kind: str
    version: int
    """The version of the kind's algorithm. Results of other versions are not reused."""
    request: Request
    cache_key: Any
    """The cache key, as JSON: equal exactly for the requests of this kind that have the same result."""
    need: Need
    inputs: dict[str, str] = field(default_factory=dict)
    """Ids from the URL, which the job needs beside the request."""
    dependencies: tuple[Ref, ...] = ()
    """Stored resources that the job reads."""
    description: str = ""
    """What it works on, in one line for people."""
    name: Name | None = None
    """A permanent name for the result. It is no part of the cache key."""


class Part(Model):
    """Marks a job as one of the parts that a larger job was split into."""

    whole: str
    """The id of the larger job."""
    index: int
    share: float
    """The fraction of the larger job's progress that this part stands for."""


class Record(Model):
    """A job's state, as Redis keeps it. The names of the fields are part of the stored format."""

    format: int = FORMAT
    id: str
    kind: str
    version: int
    key: str
    """The hash of its order's cache key, by which equal requests find it."""
    need: Need
    inputs: dict[str, str]
    dependencies: tuple[Ref, ...]
    created_at: datetime
    description: str = ""
    estimated_seconds: float | None = None
    """On the fastest worker that suited it. A part has its job's, so that it waits as that would."""
    owners: tuple[str, ...] = ("",)
    """The names of the keys that asked for it."""
    requested_names: tuple[tuple[str, Name], ...] = ()
    """The names that its result is to get, each with the owner who asked for it."""
    earlier_result: Ref | None = None
    """What an equal job gave, if this one computes it again. It may bear a requested name already."""
    state: State = "queued"
    queue: str
    token: str
    """Identifies the current attempt, and its entry in the queue. It changes when the job is queued again."""
    worker: str | None = None
    device: Literal["cpu", "gpu"] | None = None
    attempts: int = 0
    deaths: int = 0
    """The workers that have died under it since its last checkpoint."""
    progress: float = 0.0
    stage: str | None = None
    seconds: float = 0.0
    stopped: bool = False
    """Whether it has run past the time limit. All that is left is to store what it has found."""
    size: int = 0
    """The stored bytes of its request and its parts' results, until it ends."""
    checkpoint: int = 0
    """The stored bytes of its checkpoint, until it ends."""
    saves: int = 0
    """How many checkpoints it has saved."""
    part: Part | None = None
    parts: int = 0
    """How many parts it has split into."""
    awaited: int = 0
    """Its unfinished parts. While there are any, it is running but has no worker."""
    at_work: int = 0
    """Those of them that are running."""
    worked_at: datetime | None = None
    """When one of them last ran."""
    result: Ref | None = None
    kept: Ref | None = None
    """What it had found when it was stopped. Equal requests do not get this."""
    error: str | None = None
    error_code: str | None = None
    """The `code` of the exception that it failed with."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def resumes(self) -> bool:
        """Whether another attempt would build on the work so far, or on that of other parts."""
        return bool(self.part or self.parts or self.checkpoint)

    @property
    def shown_state(self) -> State:
        """The state as users see it. A job with parts runs while they do, and for a moment between two."""
        if self.ended or not self.parts or self.worker:
            return self.state
        lately = self.worked_at and datetime.now(UTC) - self.worked_at < timedelta(seconds=1)
        return "running" if self.at_work or lately else "queued"

    @property
    def shown_stage(self) -> str | None:
        if self.ended:
            return None
        if self.stopped:
            return "storing what it found within the time limit"
        if self.awaited:
            return f"{self.parts - self.awaited} of {self.parts} parts done"
        return "waiting for a worker" if self.state == "queued" else self.stage or "computing"

    @property
    def stored_bytes(self) -> int:
        """What it counts towards the store's limit."""
        return 0 if self.ended else self.size + self.checkpoint

    @property
    def names(self) -> list[Name]:
        return list(dict.fromkeys(name for _, name in self.requested_names))

    def part_id(self, index: int) -> str:
        return f"{self.id}.{index}"

    def failed(self, error: LowdiscError) -> "Record":
        return self.updated(state="failed", error=str(error), error_code=error.code)

    def updated(self, **changes: Any) -> "Record":
        return self.model_copy(update=changes)
