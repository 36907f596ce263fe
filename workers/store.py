"""Immutable resources of any collection: a manifest, chunked parts, names and dependencies."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import Conflict, NotFound, Unavailable
from lowdisc.model import Model
from workers.database import FORMAT, atomically, key, newest_first, position

# Just under an allocator size class, which a value of exactly 1 MiB would overflow.
CHUNK = (1 << 20) - 64
# Chunks that no manifest has claimed by then expire, so a killed writer leaves nothing behind.
_STAGING_SECONDS = 3600

DOCUMENT = "document"
"""The part that every resource has: its JSON."""


def digest(content: Any) -> str:
    """An id that follows from JSON content."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Ref(NamedTuple):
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
    """Stored resources that cannot be deleted before this one."""
    upload: str = field(default_factory=lambda: uuid4().hex)


class Manifest(Model):
    """A resource exists exactly while this does."""

    format: int
    ref: Ref
    created_at: datetime
    position: str
    summary: dict[str, Any]
    upload: str
    """Names the chunks. It differs if the resource is deleted and stored again."""
    sizes: dict[str, int]
    dependencies: tuple[Ref, ...]


def _chunk_keys(upload: str, part: str, size: int) -> list[str]:
    return [key("chunk", upload, part, index) for index in range(-(-size // CHUNK))]


def _chunks(draft: Draft) -> dict[str, memoryview]:
    chunks = {}
    for part, data in draft.parts.items():
        view = memoryview(data).cast("B")
        for index, name in enumerate(_chunk_keys(draft.upload, part, len(view))):
            chunks[name] = view[index * CHUNK : (index + 1) * CHUNK]
    return chunks


def _is_small(chunks: dict[str, memoryview]) -> bool:
    return sum(map(len, chunks.values())) <= CHUNK


def _missing(ref: Ref) -> NotFound:
    return NotFound(f"nothing is stored as {ref}; GET /v1/{ref.collection} lists what is")


def require(pipe: Pipeline, refs: Iterable[Ref]) -> None:
    """Make a transaction conditional on these resources."""
    for ref in refs:
        pipe.watch(key("resource", *ref))
        if not pipe.exists(key("resource", *ref)):
            raise _missing(ref)


def hold(pipe: Pipeline, holder: Ref, refs: Iterable[Ref]) -> None:
    for ref in refs:
        pipe.sadd(key("dependents", *ref), str(holder))


def let_go(pipe: Pipeline, holder: Ref, refs: Iterable[Ref]) -> None:
    for ref in refs:
        pipe.srem(key("dependents", *ref), str(holder))


class Store:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def put(self, draft: Draft) -> bool:
        """Store a resource. False if its id is known, in which case the stored one stays."""
        if self.find(draft.ref):
            return False
        self.stage(draft)
        return atomically(self.redis, lambda pipe: self.commit(pipe, draft))

    def stage(self, draft: Draft) -> None:
        """Send large parts ahead of `commit`, so that no transaction holds Redis up."""
        chunks = _chunks(draft)
        if not _is_small(chunks):
            for name, chunk in chunks.items():
                self.redis.set(name, chunk, ex=_STAGING_SECONDS)

    def commit(self, pipe: Pipeline, draft: Draft) -> bool:
        """End a transaction's reads, and begin its writes with those that store a staged draft."""
        name, chunks = key("resource", *draft.ref), _chunks(draft)
        small = _is_small(chunks)
        pipe.watch(name, *(() if small else chunks))
        if known := cast(bytes | None, pipe.get(name)):
            ours = Manifest.model_validate_json(known).upload == draft.upload
            pipe.multi()
            if not ours and not small:
                pipe.unlink(*chunks)
            return ours
        require(pipe, draft.dependencies)
        if not small and pipe.exists(*chunks) < len(chunks):
            raise Unavailable(f"storing {draft.ref} took over {_STAGING_SECONDS} s; try again")
        manifest = Manifest(
            format=FORMAT,
            ref=draft.ref,
            created_at=datetime.now(UTC),
            position=position(draft.ref.id),
            summary=draft.summary,
            upload=draft.upload,
            sizes={part: memoryview(data).nbytes for part, data in draft.parts.items()},
            dependencies=draft.dependencies,
        )
        pipe.multi()
        for chunk_name, chunk in chunks.items():
            if small:
                pipe.set(chunk_name, chunk)
            else:
                pipe.persist(chunk_name)
        hold(pipe, draft.ref, draft.dependencies)
        pipe.zadd(key("index", draft.ref.collection), {manifest.position: 0})
        pipe.set(name, manifest.model_dump_json())
        return True

    def find(self, ref: Ref) -> Manifest | None:
        stored = cast(bytes | None, self.redis.get(key("resource", *ref)))
        return Manifest.model_validate_json(stored) if stored else None

    def manifest(self, ref: Ref) -> Manifest:
        if manifest := self.find(ref):
            return manifest
        raise _missing(ref)

    def stream(self, manifest: Manifest, part: str) -> Iterator[bytes]:
        for name in _chunk_keys(manifest.upload, part, manifest.sizes[part]):
            chunk = cast(bytes | None, self.redis.get(name))
            if chunk is None:
                raise _missing(manifest.ref)
            yield chunk

    def read(self, manifest: Manifest, part: str = DOCUMENT) -> bytes:
        return b"".join(self.stream(manifest, part))

    def scan(self, collection: str, cursor: str | None = None) -> Iterator[Manifest]:
        """The collection, newest first, from after the position `cursor`."""
        for _, stored in newest_first(
            self.redis, key("index", collection), key("resource", collection), cursor
        ):
            yield Manifest.model_validate_json(stored)

    def delete(self, ref: Ref) -> None:
        """Remove a resource that nothing depends on. Its names stay bound to its id."""
        dependents = key("dependents", *ref)

        def change(pipe: Pipeline) -> None:
            manifest = self.manifest(ref)
            if count := pipe.scard(dependents):
                some = sorted(
                    member.decode() for member in cast(list[bytes], pipe.srandmember(dependents, 5))
                )
                more = f" and {count - len(some)} more" if count > len(some) else ""
                raise Conflict(f"{ref} is needed by {', '.join(some)}{more}; delete or cancel those first")
            pipe.multi()
            chunks = [name for part in manifest.sizes.items() for name in _chunk_keys(manifest.upload, *part)]
            pipe.unlink(key("resource", *ref), *chunks)
            pipe.zrem(key("index", ref.collection), manifest.position)
            let_go(pipe, ref, manifest.dependencies)

        atomically(self.redis, change, key("resource", *ref), dependents)

    def name(self, ref: Ref, name: str) -> None:
        """Bind a name to an id for ever."""

        def change(pipe: Pipeline) -> None:
            owner = self.named(ref.collection, name)
            if owner not in (None, ref.id):
                raise Conflict(f"the name {name} belongs to {owner}, and a name never moves; choose another")
            pipe.multi()
            pipe.set(key("name", ref.collection, name), ref.id)
            pipe.sadd(key("names", *ref), name)

        atomically(self.redis, change, key("name", ref.collection, name))

    def named(self, collection: str, name: str) -> str | None:
        """The id that a name is bound to, which may have been deleted."""
        owner = cast(bytes | None, self.redis.get(key("name", collection, name)))
        return owner.decode() if owner else None

    def names(self, ref: Ref) -> list[str]:
        return sorted(name.decode() for name in cast(set[bytes], self.redis.smembers(key("names", *ref))))
