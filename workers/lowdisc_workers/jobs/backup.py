"""Backups: a zip file of JSON and plain bytes, which depends on no version of Redis.

The service can go on meanwhile. Each resource is copied whole or, if it is deleted first, not at all, and a
campaign as of one revision. Jobs are copied first, so that the result of each finished one is there.
"""

import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, cast
from uuid import uuid4
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError
from redis import Redis

from lowdisc.errors import Conflict, InvalidRequest, NotFound
from lowdisc.model import Model
from lowdisc_workers.jobs.record_store import ENDED, RECORD_SECONDS, RecordStore, index_member
from lowdisc_workers.jobs.records import Record
from lowdisc_workers.store import campaigns, keys
from lowdisc_workers.store.database import FORMAT, RESTORING, key
from lowdisc_workers.store.drafts import CHUNK, OVERHEAD, Manifest, Ref, chunk_keys
from lowdisc_workers.store.keys import KeyEntry
from lowdisc_workers.store.names import Name, bind
from lowdisc_workers.store.resources import Store, add_dependent, register

_HEADER = "lowdisc.json"
_RUNS = "runs.jsonl"


class _Version(BaseModel):
    format: int


class _Header(Model):
    format: int
    id: str
    created_at: datetime
    keys: dict[str, KeyEntry]
    names: list[tuple[str, Ref]]
    resources: list[Ref]
    """Those that were copied whole."""


class _Resource(Model):
    manifest: Manifest
    owners: list[str]


class _Job(Model):
    record: Record
    payload: str | None
    latest: bool
    """Whether equal requests get this job."""


def _suffixes(redis: Redis, kind: str) -> list[str]:
    prefix = key(kind, "")
    return sorted({name.decode().removeprefix(prefix) for name in redis.scan_iter(f"{prefix}*", 1000)})


def _jobs(record_store: RecordStore) -> Iterator[_Job]:
    for _, record in record_store.scan():
        payload = None if record.ended else record_store.payload(record.id)
        if payload is None and not record.ended:
            record = record_store.get(record.id)
        latest = record_store.redis.get(key("meaning", record.key)) == record.id.encode()
        yield _Job(record=record, payload=payload.decode() if payload else None, latest=latest)


def _copy(store: Store, manifest: Manifest, archive: ZipFile) -> None:
    if manifest.ref.collection == campaigns.CAMPAIGNS:
        with archive.open(f"resources/{manifest.ref}/{_RUNS}", "w", force_zip64=True) as file:
            manifest = campaigns.back_up_runs(store, manifest, file)
    about = _Resource(manifest=manifest, owners=store.owners(manifest.ref))
    archive.writestr(f"resources/{manifest.ref}.json", about.model_dump_json())
    for part in manifest.sizes:
        with archive.open(f"resources/{manifest.ref}/{part}", "w", force_zip64=True) as file:
            file.writelines(store.stream(manifest, part))
    store.manifest(manifest.ref)  # Its owners were read while it existed.


def backup(redis: Redis, file: IO[bytes]) -> Counter[str]:
    """Write everything that users have stored, and count it."""
    record_store, copied, counts = RecordStore(redis), [], Counter[str]()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("jobs.jsonl", "w", force_zip64=True) as lines:
            for job in _jobs(record_store):
                lines.write(job.model_dump_json().encode() + b"\n")
                counts["jobs"] += 1
        for collection in sorted(set(_suffixes(redis, "index")) - {"jobs"}):
            for manifest in record_store.store.scan(collection):
                with suppress(NotFound):
                    _copy(record_store.store, manifest, archive)
                    copied.append(manifest.ref)
                    counts[collection] += 1
        names = [
            (name, Ref(collection, cast(str, record_store.store.named(collection, name))))
            for collection, name in (suffix.split(":", 1) for suffix in _suffixes(redis, "name"))
        ]
        entries = {hash_.decode(): entry for hash_, entry in keys.parse(redis.hgetall(keys.KEYS)).items()}
        header = _Header(
            format=FORMAT,
            id=uuid4().hex,
            created_at=datetime.now(UTC),
            keys=entries,
            names=names,
            resources=copied,
        )
        archive.writestr(_HEADER, header.model_dump_json())
    return counts + Counter(names=len(names), keys=len(entries))


def _complete(resources: dict[Ref, _Resource]) -> dict[Ref, _Resource]:
    """Without those that lack a dependency, which were stored or deleted during the backup."""
    while lacking := {
        ref for ref, one in resources.items() if set(one.manifest.dependencies) - resources.keys()
    }:
        resources = {ref: one for ref, one in resources.items() if ref not in lacking}
    return resources


def _restore_resource(redis: Redis, about: _Resource, archive: ZipFile) -> None:
    manifest = about.manifest
    for part, size in manifest.sizes.items():
        with archive.open(f"resources/{manifest.ref}/{part}") as file:
            for name in chunk_keys(manifest.upload, part, size):
                redis.set(name, file.read(CHUNK))
    if manifest.ref.collection == campaigns.CAMPAIGNS:
        with archive.open(f"resources/{manifest.ref}/{_RUNS}") as lines:
            campaigns.restore_runs(redis, manifest, lines)
    with redis.pipeline() as pipe:
        register(pipe, manifest, about.owners)  # Its lifetime, if it has one, begins again.
        pipe.execute()


def _restore_job(record_store: RecordStore, job: _Job) -> None:
    record = job.record
    with record_store.redis.pipeline() as pipe:
        pipe.multi()  # RQ would call it after our first commands, which is too late.
        if job.payload is None:
            pipe.set(key("job", record.id), record.model_dump_json())
            pipe.zadd(ENDED, {record.id: time.time() + RECORD_SECONDS})
        else:  # It starts from the beginning.
            progress = {"state", "worker", "device", "progress", "seconds", "checkpoint", "parts", "awaited"}
            progress |= {"stage", "stopped", "at_work", "worked_at"}
            fields = record.model_dump(exclude=progress) | {"size": len(job.payload.encode()) + OVERHEAD}
            pipe.set(key("payload", record.id), job.payload)
            add_dependent(pipe, Ref("jobs", record.id), record.dependencies)
            record_store.write(pipe, None, Record(**fields | {"token": uuid4().hex, "attempts": 0}))
        if job.latest:
            pipe.set(key("meaning", record.key), record.id)
        pipe.zadd(key("index", "jobs"), {index_member(record): 0})
        pipe.execute()


def _open(file: IO[bytes]) -> tuple[ZipFile, _Header, dict[Ref, _Resource]]:
    try:
        archive = ZipFile(file)
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        text = archive.read(_HEADER)
        if (version := _Version.model_validate_json(text).format) > FORMAT:
            raise InvalidRequest(
                f"the backup has format {version}, but this release reads up to {FORMAT}; upgrade it"
            )
        header = _Header.model_validate_json(text)
        found = {
            ref: _Resource.model_validate_json(archive.read(f"resources/{ref}.json"))
            for ref in header.resources
        }
    except InvalidRequest:
        raise
    except (BadZipFile, KeyError, EOFError, OSError, ValueError, RuntimeError, zlib.error) as error:
        reason = "its contents are not as expected" if isinstance(error, ValidationError) else error
        raise InvalidRequest(f"this is not a whole backup made by `lowdisc backup`: {reason}") from None
    return archive, header, _complete(found)


def restore(redis: Redis, file: IO[bytes]) -> Counter[str]:
    """Fill an empty store. If this is interrupted, no service starts until it has been run again."""
    archive, header, resources = _open(file)
    record_store, counts = RecordStore(redis), Counter(ref.collection for ref in resources)
    if redis.get(RESTORING) != header.id.encode() and (_suffixes(redis, "index") or _suffixes(redis, "name")):
        raise Conflict("this store is not empty; restore into a new --data-dir or an empty Redis")
    redis.mset({RESTORING: header.id, key("format"): FORMAT})
    # Keys come first, so that a running service is locked before it has anything to show.
    taken = {entry.name for entry in keys.active(redis).values()}
    for hash_, entry in header.keys.items():
        replaced = {"revoked_at": entry.revoked_at or datetime.now(UTC)} if entry.name in taken else {}
        redis.hsetnx(keys.KEYS, hash_, entry.model_copy(update=replaced).model_dump_json())
    keys.broadcast_change(redis)
    for about in resources.values():
        if not record_store.store.find(about.manifest.ref):
            _restore_resource(redis, about, archive)
    for name, ref in header.names:
        if record_store.store.named(ref.collection, name) is None:
            with redis.pipeline() as pipe:
                bind(pipe, ref, [Name(ref.collection, name)])
                pipe.execute()
    with archive.open("jobs.jsonl") as lines:
        for job in map(_Job.model_validate_json, lines):
            counts["jobs"] += 1
            if not record_store.find(job.record.id):
                _restore_job(record_store, job)
    redis.delete(RESTORING)
    return counts + Counter(names=len(header.names), keys=len(header.keys))
