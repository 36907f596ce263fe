"""The data of a job: the `Order` that asks for it, and the `Record` of its state."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from lowdisc.errors import LowdiscError
from lowdisc.model import Device, Model, Request
from lowdisc_workers.store.database import FORMAT
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.names import Name

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

QUICK_WORK = 1 << 28
"""The most `Order.work` of a small job: about a second of a CPU.

A wrong estimate is cheap, since a quick worker passes a job that takes long to another worker.
"""


class Need(Model):
    """What a job asks of a worker."""

    device: Device
    memory: int
    faster_on_gpu: bool
    quick: bool
    """Whether it should end within a few seconds, and so may use a quick worker."""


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
    work: int = 1
    """Its estimated cost: the number of array elements, times the passes over them."""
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
    seconds: float = 0.0
    size: int = 0
    """The stored bytes of its request and its parts' results, until it ends."""
    checkpoint: int = 0
    """The stored bytes of its checkpoint, until it ends."""
    part: Part | None = None
    parts: int = 0
    """How many parts it has split into."""
    awaited: int = 0
    """Its unfinished parts. While there are any, it is running but has no worker."""
    result: Ref | None = None
    error: str | None = None
    error_code: str | None = None
    """The `code` of the exception that it failed with."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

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
