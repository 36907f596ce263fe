"""The data of a resource: a `Draft` before it is stored, a `Manifest` after, and a `Ref` to it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import not_
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import Field

from lowdisc.model import Model
from lowdisc_workers.store.database import key

# Just under an allocator size class, which a value of exactly 1 MiB would overflow.
CHUNK = (1 << 20) - 64
OVERHEAD = 2048
"""The bytes that a resource or a job counts beside its content: for its records, owners and indexes."""

DOCUMENT = "document"
"""The part that every resource has: its JSON."""


def digest(content: Any) -> str:
    """A 32-digit hash of JSON content, for use as an id."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def chunk_key(upload: str, part: str, index: int) -> str:
    return key("chunk", upload, part, index)


def chunk_keys(upload: str, part: str, size: int) -> list[str]:
    return [chunk_key(upload, part, index) for index in range(-(-size // CHUNK))]


class Ref(NamedTuple):
    """The address of a resource, such as generators/ID."""

    collection: str
    id: str

    def __str__(self) -> str:
        return f"{self.collection}/{self.id}"


@dataclass(frozen=True)
class Draft:
    """A resource before it is stored."""

    ref: Ref
    summary: dict[str, Any]
    """A few short fields, for lists and searches."""
    parts: Mapping[str, bytes | memoryview]
    dependencies: tuple[Ref, ...] = ()
    """Stored resources that cannot be deleted, and do not expire, before this one."""
    lifetime: timedelta | None = None
    """If set, it expires this long after it was last stored, unless something depends on it."""
    upload: str = field(default_factory=lambda: uuid4().hex)
    tables: tuple[str, ...] = ()
    state: dict[str, Any] | None = None
    """With `tables`, for a resource that grows. `Manifest` describes them."""
    contents: tuple["Draft", ...] = ()
    """Further dependencies, such as a prediction's arrays, that are stored with it and deleted with it."""
    sent: Mapping[str, int] = field(default_factory=dict)
    """The sizes of further parts, whose chunks are staged already."""

    @property
    def sizes(self) -> dict[str, int]:
        return {part: memoryview(data).nbytes for part, data in self.parts.items()} | dict(self.sent)

    @property
    def size(self) -> int:
        return sum(self.sizes.values()) + OVERHEAD

    @property
    def small(self) -> bool:
        """Whether it can be written in the transaction that commits it."""
        return self.size <= CHUNK and not self.sent

    def chunk_keys(self) -> list[list[str]]:
        """Of each part that is not empty."""
        return [chunk_keys(self.upload, part, size) for part, size in self.sizes.items() if size]

    def chunks(self) -> dict[str, memoryview]:
        """Of its `parts`."""
        chunks = {}
        for part, data in self.parts.items():
            for index, name in enumerate(chunk_keys(self.upload, part, memoryview(data).nbytes)):
                chunks[name] = memoryview(data).cast("B")[index * CHUNK : (index + 1) * CHUNK]
        return chunks


class Manifest(Model):
    """The description of a stored resource. Writing it creates the resource, and deleting it removes that."""

    format: int
    ref: Ref
    created_at: datetime
    position: str
    """Its member of the collection's sorted index."""
    summary: dict[str, Any]
    labels: dict[str, Any] | None = None
    """What lists show beside the summary. None if an earlier release stored it."""
    upload: str
    """A random token in the keys of its chunks. It differs if the resource is deleted and stored again."""
    sizes: dict[str, int]
    dependencies: tuple[Ref, ...]
    lifetime: timedelta | None = None
    contained: bool = Field(False, exclude_if=not_)
    """Whether it was stored only among the `contents` of others. It then goes with its last dependent."""
    tables: tuple[str, ...] = Field((), exclude_if=not_)
    """Of a resource that grows, as a campaign does: the names of its hashes and sets in Redis."""
    grown: int = Field(0, exclude_if=not_)
    """The bytes in them."""
    state: dict[str, Any] | None = Field(None, exclude_if=not_)
    """What else changes in it."""

    @property
    def size(self) -> int:
        return sum(self.sizes.values()) + OVERHEAD + self.grown

    def table(self, name: str) -> str:
        """The Redis key of one of its `tables`."""
        return key("table", self.upload, name)

    def chunks(self) -> list[str]:
        return [name for part, size in self.sizes.items() for name in chunk_keys(self.upload, part, size)]
