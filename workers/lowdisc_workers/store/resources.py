"""Storing, reading and deleting resources: the things that users keep, such as generators.

A resource belongs to a collection, and consists of a manifest and named parts, which are stored in chunks.
Redis also keeps its owners, its names, and what depends on it. Only a campaign ever changes.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from lowdisc.common import budget
from lowdisc.errors import NotFound, StillNeeded, Unavailable
from lowdisc_workers.store.callers import require_owner, require_writer
from lowdisc_workers.store.database import (
    FORMAT,
    atomically,
    index_position,
    key,
    newest_first,
    read_many,
    read_set,
)
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref, chunk_keys
from lowdisc_workers.store.labels import labels
from lowdisc_workers.store.limits import USED, require_room
from lowdisc_workers.store.names import NAME_BYTES, Name, bind, bound_id, unbound, whole_id

STAGING_SECONDS = 3600
"""Chunks that no manifest has claimed by then expire, so a killed writer leaves nothing behind."""
EXPIRING = key("expiring")
"""The resources that expire, scored by when."""

_QUICK_DOCUMENT = 1 << 15


def _missing(redis: Redis, ref: Ref) -> NotFound:
    if redis.exists(key("job", ref.id)):
        return NotFound(f"nothing is stored as {ref}; that is the id of a job, so take its result.id")
    return NotFound(f"nothing is stored as {ref}; GET /v1/{ref.collection} lists what is")


def require_stored(pipe: Pipeline, refs: Iterable[Ref]) -> None:
    """Raise `NotFound` unless these resources exist, and make the transaction conditional on that."""
    for ref in refs:
        pipe.watch(key("resource", *ref))
        if not pipe.exists(key("resource", *ref)):
            raise _missing(pipe, ref)


def add_dependent(pipe: Pipeline, holder: Ref, refs: Iterable[Ref]) -> None:
    """Keep these resources from being deleted before `holder`, a resource or a job."""
    for ref in refs:
        pipe.sadd(key("dependents", *ref), str(holder))


def remove_dependent(pipe: Pipeline, holder: Ref, refs: Iterable[Ref]) -> None:
    for ref in refs:
        pipe.srem(key("dependents", *ref), str(holder))


def _renew(pipe: Pipeline, manifest: Manifest) -> None:
    if manifest.lifetime is not None:
        pipe.zadd(EXPIRING, {str(manifest.ref): time.time() + manifest.lifetime.total_seconds()}, gt=True)


def add_owners(pipe: Pipeline, manifest: Manifest, owners: Collection[str]) -> None:
    """Add owners to a resource. If it has a lifetime, that begins again."""
    pipe.sadd(key("owners", *manifest.ref), *owners)
    _renew(pipe, manifest)


def register(pipe: Pipeline, manifest: Manifest, owners: Collection[str]) -> None:
    """Make a resource visible, by writing its manifest and indexes. Its chunks must be stored already."""
    add_dependent(pipe, manifest.ref, manifest.dependencies)
    add_owners(pipe, manifest, owners)
    pipe.incrby(USED, manifest.size)
    pipe.zadd(key("index", manifest.ref.collection), {manifest.position: 0})
    pipe.set(key("resource", *manifest.ref), manifest.model_dump_json())


def _remove(pipe: Pipeline, manifest: Manifest) -> None:
    ref = manifest.ref
    pipe.unlink(
        key("resource", *ref), key("owners", *ref), *manifest.chunks(), *map(manifest.table, manifest.tables)
    )
    pipe.zrem(key("index", ref.collection), manifest.position)
    pipe.zrem(EXPIRING, str(ref))
    pipe.decrby(USED, manifest.size)
    remove_dependent(pipe, ref, manifest.dependencies)


class Store:
    """The resources in one Redis. Every change is checked against the caller's role and the limits."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def put(self, draft: Draft) -> bool:
        """Store a resource. False if its id is known: the stored one stays, and gains an owner."""
        owners = [require_writer().name]
        self.stage(draft)
        try:
            return atomically(self.redis, lambda pipe: self.commit(pipe, draft, owners))
        finally:
            self.unstage(draft)

    def stage(self, draft: Draft) -> None:
        """Send large parts ahead of `commit`, so that no transaction holds Redis up."""
        if not draft.small and not self.find(draft.ref):
            require_room(self.redis, draft.size)
            for name, chunk in draft.chunks().items():
                self.redis.set(name, chunk, ex=STAGING_SECONDS)

    def unstage(self, draft: Draft) -> None:
        """Drop staged chunks that `commit` has not claimed."""
        if not draft.small and self.redis.ttl(next(iter(chunks := draft.chunks()))) >= 0:
            self.redis.unlink(*chunks)

    def commit(
        self, pipe: Pipeline, draft: Draft, owners: Collection[str], names: Collection[Name] = ()
    ) -> bool:
        """Store a staged draft within a transaction, and bind `names`, which `new_names` has returned.

        This ends the transaction's reads and begins its writes. Returns False if the id was known.
        """
        name, chunks = key("resource", *draft.ref), draft.chunks()
        pipe.watch(name, *(() if draft.small else chunks))
        if known := self.find(draft.ref):
            pipe.multi()
            if known.lifetime is not None and (draft.lifetime is None or draft.lifetime > known.lifetime):
                known = known.model_copy(update={"lifetime": draft.lifetime})
                pipe.set(name, known.model_dump_json())
                pipe.zrem(EXPIRING, str(draft.ref))
            add_owners(pipe, known, owners)
            bind(pipe, draft.ref, names)
            return known.upload == draft.upload
        require_stored(pipe, draft.dependencies)
        require_room(pipe, draft.size + NAME_BYTES * len(names))
        if not draft.small and pipe.exists(*chunks) < len(chunks):
            raise Unavailable(f"{draft.ref} was deleted or expired while it was being stored; try again")
        manifest = Manifest(
            format=FORMAT,
            ref=draft.ref,
            created_at=datetime.now(UTC),
            position=index_position(draft.ref.id),
            summary=draft.summary,
            labels=labels(draft.parts[DOCUMENT]),
            upload=draft.upload,
            sizes=draft.sizes,
            dependencies=draft.dependencies,
            lifetime=draft.lifetime,
            tables=draft.tables,
            state=draft.state,
        )
        pipe.multi()
        for chunk_name, chunk in chunks.items():
            if draft.small:
                pipe.set(chunk_name, chunk)
            else:
                pipe.persist(chunk_name)
        register(pipe, manifest, owners)
        bind(pipe, draft.ref, names)
        return True

    def find(self, ref: Ref) -> Manifest | None:
        stored = cast(bytes | None, self.redis.get(key("resource", *ref)))
        return Manifest.model_validate_json(stored) if stored else None

    def manifest(self, ref: Ref) -> Manifest:
        if manifest := self.find(ref):
            return manifest
        raise _missing(self.redis, ref)

    def stream(self, manifest: Manifest, part: str) -> Iterator[bytes]:
        for name in chunk_keys(manifest.upload, part, manifest.sizes[part]):
            chunk = cast(bytes | None, self.redis.get(name))
            if chunk is None:
                raise _missing(self.redis, manifest.ref)
            yield chunk

    def read(self, manifest: Manifest, part: str = DOCUMENT) -> bytes:
        budget.spend(manifest.sizes[part] * 2e-8)  # With the parsing that follows.
        return b"".join(self.stream(manifest, part))

    def scan(self, collection: str, cursor: str | None = None) -> Iterator[Manifest]:
        """The collection, newest first, from after the position `cursor`."""
        for _, stored in newest_first(
            self.redis, key("index", collection), key("resource", collection), cursor
        ):
            yield Manifest.model_validate_json(stored)

    def search(self, collection: str, name: str | None, cursor: str | None) -> Iterator[Manifest]:
        """As `scan`, or with a `name` only the resource that has it."""
        if name is None:
            yield from self.scan(collection, cursor)
        elif (id_ := self.named(collection, name)) and (manifest := self.find(Ref(collection, id_))):
            yield manifest

    def labels(self, manifests: Sequence[Manifest]) -> list[dict[str, Any]]:
        """Of each resource. One from an earlier release has them in its document, read if that is short."""
        older = {
            one.ref: ("GET", chunk_keys(one.upload, DOCUMENT, 1)[0])
            for one in manifests
            if one.labels is None and one.sizes[DOCUMENT] <= _QUICK_DOCUMENT
        }
        documents = dict(zip(older, read_many(self.redis, *older.values()), strict=True))
        return [one.labels or labels(documents.get(one.ref) or b"") for one in manifests]

    def owners(self, ref: Ref) -> list[str]:
        return read_set(self.redis, key("owners", *ref))

    def delete(self, ref: Ref) -> None:
        """Remove a resource that nothing depends on. Its names stay bound to its id.

        A member who shares it with others only gives up their own share.
        """

        def change(pipe: Pipeline) -> None:
            manifest, owners = self.manifest(ref), self.owners(ref)
            caller = require_owner(owners, ref)
            if caller.role != "admin" and len(owners) > 1:
                pipe.multi()
                pipe.srem(key("owners", *ref), caller.name)
                return
            if needing := read_set(pipe, key("dependents", *ref)):
                more = f" and {len(needing) - 5} more" if len(needing) > 5 else ""
                raise StillNeeded(
                    f"{ref} is needed by {', '.join(needing[:5])}{more}; delete or cancel those first"
                )
            pipe.multi()
            _remove(pipe, manifest)

        require_writer()
        atomically(self.redis, change, *(key(kind, *ref) for kind in ("resource", "dependents", "owners")))

    def expires_at(self, manifest: Manifest) -> datetime | None:
        """When a resource expires. None if it has no lifetime, or if something permanent depends on it."""
        if manifest.lifetime is None:
            return None
        needing = [
            one for one in read_set(self.redis, key("dependents", *manifest.ref)) if one[:5] != "jobs/"
        ]
        times = self.redis.zmscore(EXPIRING, [str(manifest.ref), *needing])
        return None if None in times else datetime.fromtimestamp(max(filter(None, times)), UTC)

    def expire(self, ref: Ref) -> None:
        """Remove a resource whose lifetime is over. If it is still needed, look again later."""

        def change(pipe: Pipeline) -> None:
            manifest, due = self.find(ref), pipe.zscore(EXPIRING, str(ref))
            if manifest is None or due is None or due > time.time():
                return
            needed, until = pipe.exists(key("dependents", *ref)), self.expires_at(manifest)
            pipe.multi()
            if not needed:
                _remove(pipe, manifest)
            elif until is None:
                _renew(pipe, manifest)
            else:
                pipe.zadd(EXPIRING, {str(ref): max(until.timestamp(), time.time() + 5)})

        atomically(self.redis, change, key("resource", *ref), key("dependents", *ref), EXPIRING)

    def add_name(self, ref: Ref, text: str) -> None:
        """Bind a name to an id for ever."""

        def change(pipe: Pipeline) -> None:
            new_names = self.new_names(pipe, [Name(ref.collection, text)], ref)
            pipe.multi()
            bind(pipe, ref, new_names)

        require_writer()
        atomically(self.redis, change)

    def new_names(
        self, pipe: Pipeline, names: Iterable[Name], ref: Ref | None, job_id: str | None = None
    ) -> list[Name]:
        """As `names.unbound`, and makes sure that there is room for them."""
        if lacking := unbound(pipe, names, ref, job_id):
            require_room(pipe, NAME_BYTES * len(lacking))
        return lacking

    def named(self, collection: str, name: str) -> str | None:
        """The id that a name is bound to, which may have been deleted."""
        return bound_id(self.redis, Name(collection, name))

    def resolve(self, collection: str, text: str) -> str:
        """The id for a name or a short id. Any other text is returned as it is, and will not be found."""
        return whole_id(self.redis, collection, text) or text

    def names_and_owners(self, refs: Iterable[Ref]) -> list[tuple[list[str], list[str]]]:
        """The names and the owners of each resource, read in one round trip."""
        reads = [("SMEMBERS", key(kind, *ref)) for ref in refs for kind in ("names", "owners")]
        found = [sorted(member.decode() for member in one) for one in read_many(self.redis, *reads)]
        return list(zip(found[::2], found[1::2], strict=True))

    def names(self, ref: Ref) -> list[str]:
        return read_set(self.redis, key("names", *ref))
