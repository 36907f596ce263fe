"""Job records in Redis. They are the truth about a job, and the queues only carry the work.

Every change is one Redis transaction. A worker's changes count only while the record still has the
token of its attempt, so a worker that was paused or given up for dead can overwrite nothing.
"""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import NotFound
from lowdisc_workers.jobs.queues import Queues
from lowdisc_workers.jobs.records import Part, Record
from lowdisc_workers.jobs.time_limit import within_limit
from lowdisc_workers.store.database import CHANGES, atomically, key, log, newest_first, read_set
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.limits import USED
from lowdisc_workers.store.names import Name, update_reservations
from lowdisc_workers.store.resources import Store, remove_dependent

RECORD_SECONDS = 7 * 86400
"""A job's record stays this long after its end, and then for as long as equal requests get its result."""
MAX_RECORDS = 50_000
"""Beyond this many ended jobs, the oldest records expire early."""
UNFINISHED = key("unfinished")
ENDED = key("ended")
"""The jobs that have ended, scored by when their records may go."""
KEPT = key("kept")
"""The overdue records that stay because equal requests get their result, scored by when to look again."""
TOTALS = key("totals")
"""Counters for the metrics."""

_LOGGED = {"kind", "worker", "seconds", "attempts", "error"}


def index_member(record: Record) -> str:
    """The job's member of the sorted index of jobs, which also serves as a cursor."""
    return f"{round(record.created_at.timestamp() * 1e6) * 1000:020}-{record.id}"


def _whole_after(whole: Record, part: Part, old: Record, new: Record) -> Record:
    """The record of a job after one of its parts has changed."""
    if new.state in ("failed", "cancelled"):
        return whole.updated(
            state="failed", error=new.error or "one of its parts was cancelled", error_code=new.error_code
        )
    whole = whole.updated(
        progress=whole.progress + part.share * (new.progress - old.progress),
        seconds=whole.seconds + new.seconds - old.seconds,
        size=whole.size + new.size - old.size,
        awaited=whole.awaited - new.ended,
        at_work=max(0, whole.at_work + (new.state == "running") - (old.state == "running")),
        worked_at=datetime.now(UTC) if old.state == "running" else whole.worked_at,
    )
    return whole if whole.awaited else whole.updated(state="queued", token=uuid4().hex)


class RecordStore:
    """Reads and writes job records, keeping queues, indexes and counters in step with them."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.store = Store(redis)
        self.queues = Queues(redis)

    def find(self, job_id: str) -> Record | None:
        stored = cast(bytes | None, self.redis.get(key("job", job_id)))
        return Record.model_validate_json(stored) if stored else None

    def find_many(self, job_ids: list[str]) -> list[Record]:
        found = self.redis.mget([key("job", job_id) for job_id in job_ids])
        return [Record.model_validate_json(stored) for stored in cast(list[bytes | None], found) if stored]

    def get(self, job_id: str) -> Record:
        """The record of a job that a user can see, so not of a part. Raises `NotFound`."""
        record = self.find(job_id)
        if record is None or record.part:
            raise NotFound(f"there is no job {job_id}; GET /v1/jobs lists the jobs")
        return record

    def payload(self, job_id: str) -> bytes | None:
        """The request's JSON, which is kept until the job ends."""
        return cast(bytes | None, self.redis.get(key("payload", job_id)))

    def scan(self, cursor: str | None = None) -> Iterator[tuple[str, Record]]:
        for position, stored in newest_first(self.redis, key("index", "jobs"), key("job"), cursor):
            yield position, Record.model_validate_json(stored)

    def unfinished(self) -> list[Record]:
        """The queued and running jobs, with their parts."""
        return self.find_many(read_set(self.redis, UNFINISHED))

    def write(self, pipe: Pipeline, old: Record | None, new: Record, *, first: bool = True) -> None:
        """Save a record, and update the queues and indexes. `first` queues it at the front."""
        old_entry = old.token if old and old.state == "queued" else None
        new_entry = new.token if new.state == "queued" else None
        if old and old_entry and old_entry != new_entry:
            self.queues.remove(pipe, old)
        if new_entry and new_entry != old_entry:
            self.queues.add(pipe, new, at_front=first)
        update_reservations(pipe, new.id, _reserved(old), _reserved(new))
        for name in _sets(old) - _sets(new):
            pipe.srem(name, new.id)
        for name in _sets(new) - _sets(old):
            pipe.sadd(name, new.id)
        if growth := new.stored_bytes - (old.stored_bytes if old else 0):
            pipe.incrby(USED, growth)
        if new.ended:
            pipe.unlink(*(key(name, new.id) for name in ("job", "payload", "checkpoint", "outcomes")))
            remove_dependent(pipe, Ref("jobs", new.id), new.dependencies)
        if new.ended and not new.part:
            pipe.zadd(ENDED, {new.id: time.time() + RECORD_SECONDS})
            pipe.hincrby(TOTALS, f"jobs {new.kind} {new.state}")
            pipe.hincrby(TOTALS, f"microseconds {new.kind}", round(new.seconds * 1e6))
        if not (new.ended and new.part):
            pipe.set(key("job", new.id), new.model_dump_json())
        pipe.publish(CHANGES, new.id)

    def change(
        self, job_id: str, token: str | None, update: Callable[[Pipeline, Record], Record | None]
    ) -> Record | None:
        """Apply `update` to an unfinished job in one transaction, and return the new record.

        Nothing changes, and None is returned, if the job has ended, if `update` returns None, or if `token`
        is given and is not that of the current attempt. A job that this takes past the time limit is stopped.
        """

        def change(pipe: Pipeline) -> list[Record]:
            old = self.find(job_id)
            if old is None or old.ended or token not in (None, old.token):
                return []
            whole = None
            if old.part:
                pipe.watch(key("job", old.part.whole))
                whole = self.find(old.part.whole)
            abandoned = old.part and (whole is None or whole.ended or whole.stopped)
            new = old.updated(state="cancelled") if abandoned else update(pipe, old)
            if new is None:
                return []
            new = within_limit(self.redis, new) if new.seconds > old.seconds else new
            if not pipe.explicit_transaction:
                pipe.multi()
            self.write(pipe, old, new)
            if abandoned or not (old.part and whole):
                return [new]
            after = within_limit(self.redis, _whole_after(whole, old.part, old, new))
            if after != whole:
                self.write(pipe, whole, after)
            return [new, after]

        written = atomically(self.redis, change, key("job", job_id))
        for record in written:
            if record.ended and not record.part:
                log.info(
                    f"job {record.state}", extra={"job": record.id, **record.model_dump(include=_LOGGED)}
                )
            if record.awaited if record.ended else record.stopped:
                for index in range(record.parts):
                    self.abandon(record.part_id(index))
        return written[0] if written else None

    def abandon(self, part_id: str) -> None:
        """Cancel a part if the job that it belongs to has ended or was stopped."""
        self.change(part_id, None, lambda *_: None)

    def forget(self, job_id: str) -> None:
        """Remove the record of a job that has ended, unless equal requests still get its result."""

        def change(pipe: Pipeline) -> None:
            if (record := self.find(job_id)) is None:
                return
            cache_key = key("meaning", record.key)
            pipe.watch(cache_key)
            latest = pipe.get(cache_key) == job_id.encode()
            answers = latest and record.result and self.store.find(record.result)
            pipe.multi()
            pipe.zrem(ENDED, job_id)
            if answers:
                pipe.zadd(KEPT, {job_id: time.time() + RECORD_SECONDS})
                return
            pipe.unlink(key("job", job_id), *([cache_key] if latest else []))
            pipe.zrem(key("index", "jobs"), index_member(record))
            pipe.zrem(KEPT, job_id)

        atomically(self.redis, change, key("job", job_id))


def _reserved(record: Record | None) -> set[Name]:
    return set() if record is None or record.ended else set(record.names)


def _sets(record: Record | None) -> set[str]:
    """The sets that hold a job's id."""
    if record is None or record.ended:
        return set()
    asked = () if record.part else (key("asked", owner) for owner in record.owners)
    return {UNFINISHED, *asked, *(() if record.awaited else [key("load", record.queue)])}
