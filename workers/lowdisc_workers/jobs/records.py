"""What a job is: an order, and then a record."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from lowdisc.errors import LowdiscError
from lowdisc.model import Model, Request
from lowdisc_workers.jobs.roster import Need
from lowdisc_workers.store.database import FORMAT
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.names import Name

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

QUICK_WORK = 1 << 28
"""About a second of a CPU. A wrong guess is cheap, since a quick worker hands on what takes long."""


@dataclass(frozen=True)
class Order:
    """A validated request, ready to become a job."""

    kind: str
    version: int
    """Of the kind's algorithm."""
    request: Request
    meaning: Any
    """JSON that decides the result."""
    need: Need
    inputs: dict[str, str] = field(default_factory=dict)
    """Ids from the URL, which the job needs beside the request."""
    dependencies: tuple[Ref, ...] = ()
    """Stored resources that the job reads."""
    work: int = 1
    """The array elements that it passes over."""
    name: Name | None = None
    """A permanent name for the result. It is no part of the meaning."""


class Part(Model):
    """A job's place in the job that it is a part of."""

    whole: str
    index: int
    share: float
    """Of the whole job's progress."""


class Record(Model):
    format: int = FORMAT
    id: str
    kind: str
    version: int
    key: str
    """Equal for jobs that mean the same."""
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
    """Names the current attempt, and is the id of the RQ job that carries it."""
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
    def held(self) -> int:
        return 0 if self.ended else self.size + self.checkpoint

    @property
    def names(self) -> list[Name]:
        return list(dict.fromkeys(name for _, name in self.requested_names))

    def part_id(self, index: int) -> str:
        return f"{self.id}.{index}"

    def failed(self, error: LowdiscError) -> "Record":
        return self.but(state="failed", error=str(error), error_code=error.code)

    def but(self, **changes: Any) -> "Record":
        return self.model_copy(update=changes)
