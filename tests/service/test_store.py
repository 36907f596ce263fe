"""The store and the job records, on a real Redis with no workers."""

import os

import numpy as np
import pytest
from redis.exceptions import ResponseError

from lowdisc.errors import Conflict, InvalidRequest, NotFound, Unavailable
from lowdisc_workers.jobs.lifecycle import MAX_DEATHS
from lowdisc_workers.jobs.reaper import Reaper
from lowdisc_workers.jobs.scheduling import choose_worker
from lowdisc_workers.store.database import FORMAT, check, connect, is_full, key
from lowdisc_workers.store.drafts import CHUNK
from lowdisc_workers.store.limits import USED
from lowdisc_workers.store.resources import Store
from tests.service.by_hand import CPU, GIB, GPU, QUICK, draft, need, order, sweep_twice, take
from tests.service.support import bare_redis, eventually


def test_large_parts_are_chunked_and_leave_nothing_behind(redis):
    store, values = Store(redis), np.arange(CHUNK // 3, dtype=float)
    thing = draft(values=values.data, empty=b"")
    assert store.put(thing)
    manifest = store.manifest(thing.ref)
    assert (manifest.format, store.read(manifest, "values"), store.read(manifest, "empty")) == (
        FORMAT,
        values.tobytes(),
        b"",
    )
    chunks = redis.keys(key("chunk", "*"))
    assert max(map(redis.strlen, chunks)) == CHUNK
    assert {redis.ttl(chunk) for chunk in chunks} == {-1}
    assert not store.put(draft(values=b"other"))
    store.delete(thing.ref)
    assert (redis.keys(), redis.get(USED)) == ([USED.encode()], b"0")


def test_chunks_without_a_manifest_expire(redis):
    Store(redis).stage(draft(values=bytes(2 * CHUNK)))
    assert {redis.ttl(chunk) > 0 for chunk in redis.scan_iter()} == {True}


def test_dependencies_must_exist_and_are_held(redis):
    store, base = Store(redis), draft("base")
    with pytest.raises(NotFound):
        store.put(draft("top", (base.ref,)))
    store.put(base)
    store.put(draft("top", (base.ref,)))
    with pytest.raises(Conflict, match="things/top"):
        store.delete(base.ref)


def test_a_scan_crosses_its_batches(redis):
    store, names = Store(redis), [f"n{i}" for i in range(210)]
    for name in names:
        store.put(draft(name))
    assert [manifest.ref.id for manifest in store.scan("things")] == names[::-1]


def test_a_replaced_attempt_changes_nothing(jobs):
    record = jobs.submit(order())
    stale = take(jobs, record)
    jobs.requeue(stale, death="by signal 9")
    current = take(jobs, record)
    jobs.succeed(stale, draft("stale"), 1)
    jobs.fail(stale, Conflict("late"), 1)
    jobs.report(stale, 0.5, 1)
    assert jobs.start(stale.id, stale.token, CPU) is None
    assert jobs.get(record.id) == current
    jobs.succeed(current, draft("current"), 1)
    assert [manifest.ref.id for manifest in jobs.store.scan("things")] == ["current"]
    assert jobs.redis.keys("rq:job:*") == []


def test_a_cancelled_job_stores_nothing(jobs):
    attempt = take(jobs, jobs.submit(order()))
    jobs.cancel(attempt.id)
    jobs.succeed(attempt, draft(), 1)
    assert (jobs.get(attempt.id).state, list(jobs.store.scan("things"))) == ("cancelled", [])


def test_a_job_that_kills_every_worker_fails_and_can_be_asked_again(jobs):
    record = jobs.submit(order())
    jobs.requeue(take(jobs, record))  # An orderly shutdown does not count.
    for _ in range(MAX_DEATHS):
        assert jobs.get(record.id).state == "queued"
        jobs.requeue(take(jobs, record), death="by signal 9")
    assert jobs.get(record.id).state == "failed"
    assert "signal 9" in jobs.get(record.id).error
    assert jobs.submit(order()).id != record.id


def test_the_reaper_requeues_only_what_is_stuck(jobs):
    dropped, waiting, orphaned, healthy = (jobs.submit(order(cache_key)) for cache_key in range(4))
    assert jobs.queues.take(CPU.queue, None) == (dropped.id, dropped.token)
    take(jobs, orphaned, CPU.model_copy(update={"name": "gone"}))
    healthy = take(jobs, healthy)
    Reaper(jobs).sweep()
    assert jobs.queues.tokens(CPU.queue) == [waiting.token]
    sweep_twice(jobs)
    assert set(jobs.queues.tokens(CPU.queue)) == {
        jobs.get(job.id).token for job in (dropped, waiting, orphaned)
    }
    assert (jobs.get(waiting.id), jobs.get(healthy.id)) == (waiting, healthy)


def test_a_job_follows_the_workers_to_another_queue(jobs):
    record = jobs.submit(order())
    jobs.registry.leave(CPU.name)
    jobs.registry.announce(GPU)
    sweep_twice(jobs)
    assert (jobs.queues.length(CPU.queue), jobs.queues.tokens(GPU.queue)) == (
        0,
        [jobs.get(record.id).token],
    )


def test_a_quick_job_is_moved_from_behind_a_long_one(jobs):
    long, quick = jobs.submit(order(0)), jobs.submit(order(1, quick=True))
    jobs.registry.announce(QUICK)
    sweep_twice(jobs)
    assert (jobs.get(long.id), jobs.get(quick.id).queue) == (long, QUICK.queue)


@pytest.mark.parametrize(
    ("asked", "busy", "expected"),
    [
        (need(), [], CPU),
        (need(), [CPU], CPU),
        (need(faster_on_gpu=True), [], GPU),
        (need(faster_on_gpu=True, memory=5 * GIB), [], CPU),
        (need(faster_on_gpu=True, device="cpu"), [], CPU),
        (need(device="gpu", quick=True), [GPU], GPU),
        (need(quick=True), [], CPU),
        (need(quick=True), [CPU], QUICK),
        (need(quick=True, faster_on_gpu=True), [], GPU),
        (need(quick=True), [CPU, GPU, QUICK], QUICK),
        (need(quick=True, memory=2 * GIB), [CPU], GPU),
    ],
)
def test_choice_of_queue(asked, busy, expected):
    assert choose_worker(asked, [CPU, QUICK, GPU], {member.queue: 1 for member in busy}) == expected


def test_no_queue_to_choose():
    with pytest.raises(InvalidRequest, match=r"5\.0 GiB.*4\.0 GiB"):
        choose_worker(need(device="gpu", memory=5 * GIB), [CPU, GPU], {})
    with pytest.raises(Unavailable):
        choose_worker(need(), [QUICK], {})


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("CONFIG SET appendonly no", "appendonly yes"),
        ("CONFIG SET appendfsync everysec", "appendfsync always"),
        ("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru", "noeviction"),
        (f"SET {key('format')} {FORMAT + 1}", "upgrade"),
    ],
)
def test_an_unsafe_or_newer_store_is_refused(redis, command, remedy):
    check(redis)
    redis.execute_command(*command.split())
    with pytest.raises(Unavailable, match=remedy):
        check(redis)


def test_a_service_marks_an_earlier_store_as_its_own(redis):
    redis.set(key("format"), 1)
    check(redis)
    assert int(redis.get(key("format"))) == FORMAT


@pytest.mark.parametrize("setting", [("maxmemory", 1), ("min-replicas-to-write", 1)])
def test_a_full_redis_is_known_by_its_error_code(redis, setting):
    def fails_as_full(*commands):
        with pytest.raises(ResponseError) as raised:
            redis.execute_command(*commands[0]) if len(commands) == 1 else transaction(commands)
        return is_full(raised.value)

    def transaction(commands):
        with redis.pipeline() as pipe:
            for command in commands:
                pipe.execute_command(*command)
            pipe.execute()

    redis.set("NOREPLICAS", "text")
    assert not fails_as_full(("INCR", "NOREPLICAS"), ("PING",))
    with redis.client() as open_transaction:
        open_transaction.execute_command("MULTI")
        open_transaction.execute_command("INCR", "a")
        redis.config_set(*setting)
        with pytest.raises(ResponseError) as aborted:
            open_transaction.execute_command("EXEC")
    assert is_full(aborted.value)
    assert fails_as_full(("SET", "a", 1))
    assert fails_as_full(("SET", "a", 1), ("SET", "b", 1))


def test_installed_and_bundled_servers_read_each_others_files(tmp_path, monkeypatch):
    for count, path in enumerate(("", os.environ["PATH"], ""), 1):
        monkeypatch.setenv("PATH", path)
        with bare_redis(tmp_path) as url, connect(url) as redis:
            Store(redis).put(draft(f"n{count}"))
            assert len(list(Store(redis).scan("things"))) == count
            redis.bgrewriteaof()
            eventually(lambda: not redis.info()["aof_rewrite_in_progress"])
