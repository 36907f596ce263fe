"""Rebuilding a damaged store from all of it that can still be read.

What is whole in the log is loaded into one Redis, backed up, and restored into another. So no index or count
outlives what it described, and the damaged files stay as they are until the new ones are complete.
"""

import json
import os
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redis import Redis

from lowdisc.errors import NotFound
from lowdisc_workers.jobs.backup import backup, restore
from lowdisc_workers.jobs.record_store import RecordStore, index_member
from lowdisc_workers.runtime import append_log
from lowdisc_workers.runtime.embedded import embedded_redis, home_of, require_store, store_url
from lowdisc_workers.store import campaigns, keys
from lowdisc_workers.store.callers import LOCAL
from lowdisc_workers.store.database import check_format, connect, key
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.resources import Store

_UNREADABLE = (ValueError, TypeError, LookupError, NotFound)


class Repair(NamedTuple):
    kept: Counter[str]
    lost_bytes: int
    """Those of the log that were no whole change."""
    dropped: list[str]
    """What was damaged, or depended on something that was."""
    damaged_files: Path


def _check_resource(redis: Redis, collection: str, id_: str) -> None:
    store, ref = Store(redis), Ref(collection, id_)
    manifest = store.manifest(ref)
    sizes = {part: sum(map(len, store.stream(manifest, part))) for part in manifest.sizes}
    if (manifest.ref, manifest.sizes) != (ref, sizes):
        raise ValueError(ref)
    json.loads(store.read(manifest))
    if collection == campaigns.CAMPAIGNS:
        with open(os.devnull, "wb") as nowhere:
            campaigns.back_up_runs(store, manifest, nowhere)
    if not store.owners(ref):
        redis.sadd(key("owners", *ref), LOCAL.name)
    redis.zadd(key("index", collection), {manifest.position: 0})


def _check_job(redis: Redis, job_id: str) -> None:
    records = RecordStore(redis)
    record = records.get(job_id)
    if not record.ended:
        json.loads(records.payload(record.id) or b"")
    if not record.part:
        redis.zadd(key("index", "jobs"), {index_member(record): 0})


def _check_name(redis: Redis, collection: str, name: str) -> None:
    Store(redis).named(collection, name)


def _drop_unreadable(redis: Redis) -> None:
    """Delete what cannot be read whole, and index the rest again, since an index may have been hit."""
    for index in set(redis.scan_iter(key("index", "*"), 1000)):
        redis.delete(index)
    for kind, check in (("resource", _check_resource), ("job", _check_job), ("name", _check_name)):
        for name in set(redis.scan_iter(key(kind, "*"), 1000)):
            try:
                check(redis, *name.decode().split(":")[2:])
            except _UNREADABLE:
                redis.delete(name)
    for hash_, entry in redis.hscan_iter(keys.KEYS):
        try:
            keys.parse({hash_.decode(): entry})
        except ValueError:
            redis.hdel(keys.KEYS, hash_)


def _resources(redis: Redis) -> set[str]:
    prefix = key("resource", "")
    names = (name.decode(errors="replace") for name in redis.scan_iter(f"{prefix}*", 1000))
    return {name.removeprefix(prefix).replace(":", "/") for name in names}


def _rebuild(home: Path, scratch: Path, new: Redis) -> tuple[Counter[str], int, list[str]]:
    arities = {name.encode(): about["arity"] for name, about in new.command().items()}
    home_of(scratch).mkdir()
    with (home_of(scratch) / "appendonly.aof").open("wb") as single_file:  # Redis gives it a manifest.
        lost_bytes = append_log.salvage(home, arities, single_file)
    with store_url(scratch) as url, connect(url) as old, tempfile.TemporaryFile(dir=scratch) as copy:
        with suppress(ValueError):
            check_format(old)  # All that a later release has stored would look damaged.
        found = _resources(old)
        _drop_unreadable(old)
        backup(old, copy)
        return restore(new, copy), lost_bytes, sorted(found - _resources(new))


def repair(data_dir: Path) -> Repair:
    require_store(data_dir)
    with (
        embedded_redis(data_dir) as locked,
        tempfile.TemporaryDirectory(prefix="repair-", dir=locked.home) as scratch,
    ):
        with store_url(rebuilt := Path(scratch, "rebuilt"), create=True) as url, connect(url) as new:
            outcome = _rebuild(locked.home, Path(scratch), new)
        damaged_files = append_log.aside(locked.home)
        (locked.home / append_log.FOLDER).rename(damaged_files)
        (home_of(rebuilt) / append_log.FOLDER).rename(locked.home / append_log.FOLDER)
    return Repair(*outcome, damaged_files)
