"""Job records in Redis. They are the truth about a job, and RQ only carries the work.

Every change is one Redis transaction. A worker's changes count only while the record still has the
token of its attempt, so a worker that was paused or given up for dead can overwrite nothing.
"""

import time
from collections.abc import Callable, Iterator
from typing import cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import NotFound
from lowdisc_workers.jobs.queues import Queues
from lowdisc_workers.jobs.records import Part, Record
from lowdisc_workers.store.database import CHANGES, atomically, key, log, members, newest_first
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.limits import USED
from lowdisc_workers.store.names import Name, update_reservations
from lowdisc_workers.store.resources import Store, let_go

RECORD_SECONDS = 7 * 86400
"""A job's record stays this long after its end, and then for as long as it answers equal requests."""
MAX_RECORDS = 50_000
"""Beyond this many, the oldest are treated as if their time had come."""
UNFINISHED = key("unfinished")
ENDED = key("ended")
"""The jobs that have ended, scored by when their records may go."""
KEPT = key("kept")
"""Those whose time has come but which answer equal requests, scored by when to look again."""
TOTALS = key("totals")
"""Counters for the metrics."""

_LOGGED = {"kind", "worker", "seconds", "attempts", "error"}


def place(record: Record) -> str:
    """Its member of the index of jobs."""
    return f"{round(record.created_at.timestamp() * 1e6) * 1000:020}-{record.id}"


def _whole_after(whole: Record, part: Part, old: Record, new: Record) -> Record:
    """The record of a job after one of its parts has changed."""
    if new.state in ("failed", "cancelled"):
        return whole.but(
            state="failed", error=new.error or "one of its parts was cancelled", error_code=new.error_code
        )
    whole = whole.but(
        progress=whole.progress + part.share * (new.progress - old.progress),
        seconds=whole.seconds + new.seconds - old.seconds,
        size=whole.size + new.size - old.size,
        awaited=whole.awaited - new.ended,
    )
    return whole if whole.awaited else whole.but(state="queued", token=uuid4().hex)


class Ledger:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.store = Store(redis)
        self.queues = Queues(redis)

    def find(self, job_id: str) -> Record | None:
        stored = cast(bytes | None, self.redis.get(key("job", job_id)))
        return Record.model_validate_json(stored) if stored else None

    def get(self, job_id: str) -> Record:
        """A job that somebody asked for, which a part is not."""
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
        """Parts included."""
        found = self.redis.mget([key("job", job_id) for job_id in members(self.redis, UNFINISHED)])
        return [Record.model_validate_json(stored) for stored in cast(list[bytes | None], found) if stored]

    def write(self, pipe: Pipeline, old: Record | None, new: Record, *, first: bool = True) -> None:
        """Save a record, and bring RQ and the indexes into line with it. `first` jumps the queue."""
        carried = old.token if old and old.state == "queued" else None
        wanted = new.token if new.state == "queued" else None
        if old and carried and carried != wanted:
            self.queues.remove(pipe, old)
        if wanted and wanted != carried:
            self.queues.add(pipe, new, at_front=first)
        update_reservations(pipe, new.id, _reserved(old), _reserved(new))
        for name in _sets(old) - _sets(new):
            pipe.srem(name, new.id)
        for name in _sets(new) - _sets(old):
            pipe.sadd(name, new.id)
        if growth := new.held - (old.held if old else 0):
            pipe.incrby(USED, growth)
        if new.ended:
            pipe.unlink(*(key(name, new.id) for name in ("job", "payload", "checkpoint", "outcomes")))
            let_go(pipe, Ref("jobs", new.id), new.dependencies)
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
        """Apply `update` to an unfinished job, if `token` is None or its current attempt's."""

        def change(pipe: Pipeline) -> list[Record]:
            old = self.find(job_id)
            if old is None or old.ended or token not in (None, old.token):
                return []
            whole = None
            if old.part:
                pipe.watch(key("job", old.part.whole))
                whole = self.find(old.part.whole)
            abandoned = old.part and (whole is None or whole.ended)
            new = old.but(state="cancelled") if abandoned else update(pipe, old)
            if new is None:
                return []
            if not pipe.explicit_transaction:
                pipe.multi()
            self.write(pipe, old, new)
            if abandoned or not (old.part and whole):
                return [new]
            after = _whole_after(whole, old.part, old, new)
            if after != whole:
                self.write(pipe, whole, after)
            return [new, after]

        written = atomically(self.redis, change, key("job", job_id))
        for record in written:
            if record.ended and not record.part:
                log.info(
                    f"job {record.state}", extra={"job": record.id, **record.model_dump(include=_LOGGED)}
                )
            if record.ended and record.awaited:
                for index in range(record.parts):
                    self.abandon(record.part_id(index))
        return written[0] if written else None

    def abandon(self, part_id: str) -> None:
        """Cancel a part if its job has ended."""
        self.change(part_id, None, lambda *_: None)

    def forget(self, job_id: str) -> None:
        """Remove the record of a job that has ended, unless it answers equal requests."""

        def change(pipe: Pipeline) -> None:
            if (record := self.find(job_id)) is None:
                return
            meaning = key("meaning", record.key)
            pipe.watch(meaning)
            latest = pipe.get(meaning) == job_id.encode()
            answers = latest and record.result and self.store.find(record.result)
            pipe.multi()
            pipe.zrem(ENDED, job_id)
            if answers:
                pipe.zadd(KEPT, {job_id: time.time() + RECORD_SECONDS})
                return
            pipe.unlink(key("job", job_id), *([meaning] if latest else []))
            pipe.zrem(key("index", "jobs"), place(record))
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
