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
_PERMANENT = -1  # What TTL answers for a key that does not expire.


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


def _require_staged(pipe: Pipeline, draft: Draft) -> None:
    for names in () if draft.small else draft.chunk_keys():
        pipe.watch(names[0])  # It is the first to expire.
        if pipe.exists(*names) < len(names):
            raise Unavailable(f"{draft.ref} was deleted or expired while it was being stored; try again")


def _store(pipe: Pipeline, draft: Draft, owners: Collection[str], *, contained: bool) -> None:
    manifest = Manifest(
        format=FORMAT,
        ref=draft.ref,
        created_at=datetime.now(UTC),
        position=index_position(draft.ref.id),
        summary=draft.summary,
        labels=labels(draft.parts[DOCUMENT]),
        upload=draft.upload,
        sizes=draft.sizes,
        dependencies=tuple(dict.fromkeys([*draft.dependencies, *(one.ref for one in draft.contents)])),
        lifetime=draft.lifetime,
        contained=contained,
        tables=draft.tables,
        state=draft.state,
    )
    if draft.small:
        for name, chunk in draft.chunks().items():
            pipe.set(name, chunk)
    else:
        for name in manifest.chunks():
            pipe.persist(name)
    register(pipe, manifest, owners)


def _store_again(
    pipe: Pipeline, known: Manifest, draft: Draft, owners: Collection[str], *, contained: bool
) -> None:
    """A stored resource gains owners, and stays for at least as long as this draft of it would."""
    kept = known.model_copy(update={"contained": known.contained and contained})
    if known.lifetime is not None and (draft.lifetime is None or draft.lifetime > known.lifetime):
        kept = kept.model_copy(update={"lifetime": draft.lifetime})
        pipe.zrem(EXPIRING, str(draft.ref))
    if kept != known:
        pipe.set(key("resource", *known.ref), kept.model_dump_json())
    add_owners(pipe, kept, owners)


class Store:
    """The resources in one Redis. Every change is checked against the caller's role and the limits."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def put(self, draft: Draft) -> bool:
        """Store a resource. False if its id is known: the stored one stays, and gains an owner."""
        owners = [require_writer().name]
        try:
            self.stage(draft)
            return atomically(self.redis, lambda pipe: self.commit(pipe, draft, owners))
        finally:
            self.unstage(draft)

    def stage(self, draft: Draft) -> None:
        """Send large parts ahead of `commit`, so that no transaction holds Redis up."""
        new = [one for one in (*draft.contents, draft) if not one.small and not self.find(one.ref)]
        if new:
            require_room(self.redis, sum(one.size for one in new))
        for one in new:
            for name, chunk in one.chunks().items():
                self.redis.set(name, chunk, ex=STAGING_SECONDS)

    def unstage(self, draft: Draft) -> None:
        """Drop staged chunks that `commit` has not claimed."""
        for one in (*draft.contents, draft):
            for names in () if one.small else one.chunk_keys():
                self.drop_staged(names)

    def drop_staged(self, names: Sequence[str]) -> None:
        """Drop the chunks of a part, unless a resource has claimed them."""

        def change(pipe: Pipeline) -> None:
            if pipe.ttl(names[0]) != _PERMANENT:
                pipe.multi()
                pipe.unlink(*names)

        if names:
            atomically(self.redis, change, names[0])

    def commit(
        self, pipe: Pipeline, draft: Draft, owners: Collection[str], names: Collection[Name] = ()
    ) -> bool:
        """Store a staged draft within a transaction, and bind `names`, which `new_names` has returned.

        This ends the transaction's reads and begins its writes. Returns False if the id was known.
        """
        pipe.watch(*(key("resource", *one.ref) for one in (draft, *draft.contents)))
        if known := self.find(draft.ref):
            pipe.multi()
            _store_again(pipe, known, draft, owners, contained=False)
            bind(pipe, draft.ref, names)
            return known.upload == draft.upload
        contents = {one.ref: one for one in draft.contents}
        stored = [(manifest, one) for one in contents.values() if (manifest := self.find(one.ref))]
        new = [one for one in (*contents.values(), draft) if all(one is not old for _, old in stored)]
        require_stored(pipe, draft.dependencies)
        require_room(pipe, sum(one.size for one in new) + NAME_BYTES * len(names))
        for one in new:
            _require_staged(pipe, one)
        pipe.multi()
        for manifest, one in stored:
            _store_again(pipe, manifest, one, owners, contained=True)
        for one in new:
            _store(pipe, one, owners, contained=one is not draft)
        bind(pipe, draft.ref, names)
        return True

    def _with_contents(self, pipe: Pipeline, manifest: Manifest) -> list[Manifest]:
        """A resource and what goes with it. The transaction becomes conditional on that."""
        going = [manifest]
        for ref in manifest.dependencies:
            pipe.watch(key("resource", *ref), key("dependents", *ref))
            if (held := self.find(ref)) and held.contained and pipe.scard(key("dependents", *ref)) == 1:
                going.append(held)
        return going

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
        budget.spend(len(older) * 1e-4)
        documents = dict(zip(older, read_many(self.redis, *older.values()), strict=True))
        return [one.labels or labels(documents.get(one.ref) or b"") for one in manifests]

    def owners(self, ref: Ref) -> list[str]:
        return read_set(self.redis, key("owners", *ref))

    def delete(self, ref: Ref) -> None:
        """Remove a resource that nothing depends on, with its contents. Its names stay bound to its id.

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
            going = self._with_contents(pipe, manifest)
            pipe.multi()
            for one in going:
                _remove(pipe, one)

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
            going = self._with_contents(pipe, manifest)
            pipe.multi()
            if not needed:
                for one in going:
                    _remove(pipe, one)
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
