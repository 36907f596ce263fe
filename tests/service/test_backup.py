import io
from dataclasses import replace
from datetime import timedelta
from zipfile import ZipFile

import pytest

from lowdisc.errors import Conflict, InvalidRequest, Unavailable
from lowdisc_workers.jobs import backup as module
from lowdisc_workers.jobs.backup import backup, restore
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.record_store import ENDED, TOTALS
from lowdisc_workers.store import keys
from lowdisc_workers.store.database import FORMAT, check, connect, key
from lowdisc_workers.store.drafts import CHUNK
from lowdisc_workers.store.resources import EXPIRING
from tests.service.by_hand import draft, order, take
from tests.service.support import bare_redis

_READ = {b"string": "get", b"hash": "hgetall", b"set": "smembers"}


def contents(redis):
    def read(name):
        kind = redis.type(name)
        return (
            getattr(redis, _READ[kind])(name) if kind in _READ else redis.zrange(name, 0, -1, withscores=True)
        )

    passing = {key("workers"), key("format"), TOTALS, ENDED, EXPIRING}
    return {name: read(name) for name in redis.keys(key("*")) if name.decode() not in passing}


def saved(redis):
    backup(redis, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.fixture
def empty(tmp_path):
    with bare_redis(tmp_path / "empty") as url, connect(url) as redis:
        yield redis


@pytest.fixture
def filled(jobs):
    base = draft("base", lifetime=timedelta(days=1), data=bytes(range(256)) * (CHUNK // 100))
    jobs.store.put(base)
    jobs.succeed(take(jobs, jobs.submit(order())), draft("top", (base.ref,)), 1)
    jobs.store.add_name(base.ref, "named")
    jobs.store.add_name(draft("deleted").ref, "taken")
    keys.create(jobs.redis, "ada", "member")
    keys.create(jobs.redis, "bob", "admin")
    keys.revoke(jobs.redis, "bob")
    return jobs.redis


def test_a_restored_store_equals_the_original(filled, jobs, empty):
    labelled = draft("holder", document=b'{"family": "fast"}')
    jobs.store.put(replace(labelled, contents=(draft("contained"),)))
    restore(empty, saved(filled))
    assert contents(empty) == contents(filled)
    assert empty.zscore(EXPIRING, "things/base") > filled.zscore(EXPIRING, "things/base")
    with pytest.raises(Conflict, match="not empty"):
        restore(empty, saved(filled))


def test_an_unfinished_job_is_queued_again(jobs, empty):
    running = take(jobs, jobs.submit(order()))
    restore(empty, saved(jobs.redis))
    (job,) = Jobs(empty).unfinished()
    assert (job.id, job.state, Jobs(empty).payload(job.id)) == (running.id, "queued", jobs.payload(job.id))
    assert Jobs(empty).queues.tokens(job.queue) == [job.token]


def test_what_is_deleted_during_a_backup_is_left_out_whole(filled, jobs, empty, monkeypatch):
    def copy_and_delete(store, manifest, archive, copy=module._copy):
        if manifest.ref.id == "base":
            store.delete(draft("top").ref)
            store.delete(manifest.ref)
        copy(store, manifest, archive)

    monkeypatch.setattr(module, "_copy", copy_and_delete)
    restore(empty, saved(filled))
    assert list(Jobs(empty).store.scan("things")) == empty.keys(key("chunk", "*")) == []


def test_an_interrupted_restore_is_noticed_and_can_be_finished(filled, empty, monkeypatch):
    file = saved(filled)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(module, "bind", lambda *_: 1 / 0)
        restore(empty, file)
    with pytest.raises(Unavailable, match="restore"):
        check(empty)
    restore(empty, file)
    assert contents(empty) == contents(filled)


def test_a_damaged_or_newer_backup_changes_nothing(filled, empty):
    whole, newer = saved(filled).getvalue(), io.BytesIO()
    with ZipFile(newer, "w") as archive:
        archive.writestr("lowdisc.json", f'{{"format": {FORMAT + 1}, "more": 1}}')
    largest = max(ZipFile(io.BytesIO(whole)).infolist(), key=lambda member: member.compress_size)
    middle = largest.header_offset + largest.compress_size // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 255]) + whole[middle + 1 :]
    for data, words in (
        (b"", "whole"),
        (whole[:-30], "whole"),
        (flipped, "whole"),
        (newer.getvalue(), "upgrade"),
    ):
        with pytest.raises(InvalidRequest, match=words):
            restore(empty, io.BytesIO(data))
    assert empty.keys() == []
