"""What expires, and what does not."""

import time
from datetime import UTC, datetime, timedelta

from lowdisc_workers.jobs.record_store import ENDED, KEPT
from lowdisc_workers.store.database import key
from lowdisc_workers.store.limits import usage
from lowdisc_workers.store.resources import EXPIRING
from tests.service.by_hand import draft, order, sweep_twice, take

MOMENT, DAY = timedelta(microseconds=1), timedelta(days=1)


def stored(jobs):
    sweep_twice(jobs)
    return {manifest.ref.id for manifest in jobs.store.scan("things")}


def test_only_what_is_due_expires(jobs):
    for name, lifetime in (("due", MOMENT), ("later", DAY), ("never", None)):
        jobs.store.put(draft(name, lifetime=lifetime))
    assert stored(jobs) == {"later", "never"}
    later, never = (jobs.store.manifest(draft(name).ref) for name in ("later", "never"))
    assert abs(jobs.store.expires_at(later) - datetime.now(UTC) - DAY) < timedelta(minutes=1)
    assert jobs.store.expires_at(never) is None
    assert usage(jobs.redis)[0] == later.size + never.size


def test_storing_again_renews_and_never_shortens(jobs):
    for name, lifetimes in (("a", (DAY, MOMENT)), ("b", (MOMENT, None, MOMENT)), ("c", (MOMENT, DAY))):
        for lifetime in lifetimes:
            jobs.store.put(draft(name, lifetime=lifetime))
    jobs.redis.zadd(EXPIRING, {"things/a": time.time() - 1})
    jobs.store.put(draft("a", lifetime=DAY))
    assert stored(jobs) == {"a", "b", "c"}


def test_what_is_needed_stays_until_it_is_not(jobs):
    upload = draft("upload", lifetime=MOMENT)
    jobs.store.put(upload)
    jobs.store.put(model := draft("model", (upload.ref,)))
    assert stored(jobs) == {"upload", "model"}
    assert jobs.store.expires_at(jobs.store.manifest(upload.ref)) is None
    jobs.store.delete(model.ref)
    assert stored(jobs) == set()


def test_an_old_record_stays_only_while_it_answers_equal_requests(jobs):
    def age():
        for name in (ENDED, KEPT):
            for job_id in jobs.redis.zrange(name, 0, -1):
                jobs.redis.zadd(name, {job_id: 0})
        sweep_twice(jobs)
        return [record.id for _, record in jobs.scan()]

    done, cancelled = jobs.submit(order(0)), jobs.submit(order(1))
    jobs.succeed(take(jobs, done), draft(), 1)
    jobs.cancel(cancelled.id)
    assert age() == [done.id] == [jobs.submit(order(0)).id]
    jobs.store.delete(draft().ref)
    assert age() == []
    assert not any(map(jobs.redis.keys, (key("job*"), key("meaning*"), key("index*"), ENDED, KEPT)))


def test_only_the_newest_records_stay(jobs, monkeypatch):
    monkeypatch.setattr("lowdisc_workers.jobs.reaper.MAX_RECORDS", 2)
    done = jobs.submit(order("done"))
    jobs.succeed(take(jobs, done), draft(), 1)
    cancelled = [jobs.cancel(jobs.submit(order(number)).id).id for number in range(4)]
    sweep_twice(jobs)
    assert {record.id for _, record in jobs.scan()} == {done.id, *cancelled[2:]}
