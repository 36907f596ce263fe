"""Job records. They are the truth about a job, and RQ only carries the work.

Every change is one Redis transaction. A worker's changes count only while the record still has the
token of its attempt, so a worker that was paused or given up for dead can overwrite nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job as Carrier
from rq.serializers import JSONSerializer

from lowdisc.errors import Conflict, NotFound
from lowdisc.model import Model, Request
from workers.database import FORMAT, atomically, key, newest_first, position
from workers.roster import Member, Need, Roster, can_take, choose_queue
from workers.store import Draft, Ref, Store, digest, hold, let_go, require

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

MAX_ATTEMPTS = 5
"""A job fails when this many workers have died under it."""
CHANGES = key("changes")
"""The channel that carries the id of each job that changes."""

_UNFINISHED = key("unfinished")


@dataclass(frozen=True)
class Order:
    """A validated request, ready to become a job."""

    kind: str
    version: int
    """Of the kind's algorithm."""
    request: Request
    meaning: Any
    """JSON that decides the result."""
    need: Need
    inputs: dict[str, str] = field(default_factory=dict)
    """Ids from the URL, which the job needs beside the request."""
    dependencies: tuple[Ref, ...] = ()
    """Stored resources that the job reads."""


class Record(Model):
    format: int = FORMAT
    id: str
    kind: str
    version: int
    key: str
    """Equal for jobs that mean the same."""
    need: Need
    inputs: dict[str, str]
    dependencies: tuple[Ref, ...]
    created_at: datetime
    state: State = "queued"
    queue: str
    token: str
    """Names the current attempt, and is the id of the RQ job that carries it."""
    worker: str | None = None
    device: Literal["cpu", "gpu"] | None = None
    attempts: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    result: Ref | None = None
    error: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def but(self, **changes: Any) -> "Record":
        return self.model_copy(update=changes)


class Jobs:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.store = Store(redis)
        self.roster = Roster(redis)
        self._queues: dict[str, Queue] = {}

    def queue(self, name: str) -> Queue:
        if name not in self._queues:
            self._queues[name] = Queue(name, connection=self.redis, serializer=JSONSerializer)
        return self._queues[name]

    def get(self, job_id: str) -> Record:
        stored = cast(bytes | None, self.redis.get(key("job", job_id)))
        if stored is None:
            raise NotFound(f"there is no job {job_id}; GET /v1/jobs lists the jobs")
        return Record.model_validate_json(stored)

    def payload(self, job_id: str) -> bytes | None:
        """The request's JSON, which is kept until the job ends."""
        return cast(bytes | None, self.redis.get(key("payload", job_id)))

    def scan(self, cursor: str | None = None) -> Iterator[tuple[str, Record]]:
        for place, stored in newest_first(self.redis, key("index", "jobs"), key("job"), cursor):
            yield place, Record.model_validate_json(stored)

    def unfinished(self) -> list[Record]:
        names = [key("job", job_id.decode()) for job_id in cast(set[bytes], self.redis.smembers(_UNFINISHED))]
        return [Record.model_validate_json(stored) for stored in cast(list[bytes], self.redis.mget(names))]

    def submit(self, order: Order, *, recompute: bool = False) -> Record:
        """The job that answers an order: an equal one that is unfinished or has its result, or a new one."""
        meaning, job_id = digest([order.kind, order.version, order.meaning, order.inputs]), uuid4().hex
        payload = order.request.model_dump_json()

        def change(pipe: Pipeline) -> Record:
            if known := cast(bytes | None, pipe.get(key("meaning", meaning))):
                earlier = self.get(known.decode())
                if not earlier.ended or earlier.id == job_id:
                    return earlier
                if earlier.result and not recompute and self.store.find(earlier.result):
                    return earlier
            require(pipe, order.dependencies)
            record = Record(
                id=job_id,
                kind=order.kind,
                version=order.version,
                key=meaning,
                need=order.need,
                inputs=order.inputs,
                dependencies=order.dependencies,
                created_at=datetime.now(UTC),
                queue=self._route(pipe, order.need),
                token=uuid4().hex,
            )
            pipe.multi()
            pipe.set(key("payload", job_id), payload)
            pipe.set(key("meaning", meaning), job_id)
            pipe.zadd(key("index", "jobs"), {position(job_id): 0})
            pipe.sadd(_UNFINISHED, job_id)
            hold(pipe, Ref("jobs", job_id), order.dependencies)
            self._write(pipe, None, record)
            return record

        return atomically(self.redis, change, key("meaning", meaning))

    def _route(self, pipe: Pipeline, need: Need) -> str:
        members = self.roster.members()
        queues = {member.queue for member in members}
        if queues:
            pipe.watch(*(key("load", name) for name in queues))
        loads = {name: pipe.scard(key("load", name)) for name in queues}
        return choose_queue(need, members, loads)

    def _write(self, pipe: Pipeline, old: Record | None, new: Record) -> None:
        """Save a record, and bring RQ and the indexes into line with it."""
        if old and old.state == "queued":
            queue = self.queue(old.queue)
            queue.remove(old.token, pipeline=pipe)
            pipe.lrem(queue.intermediate_queue_key, 1, old.token)
            pipe.delete(Carrier.key_for(old.token))
        if old:
            pipe.srem(key("load", old.queue), new.id)
        if new.ended:
            pipe.srem(_UNFINISHED, new.id)
            pipe.delete(key("payload", new.id))
            let_go(pipe, Ref("jobs", new.id), new.dependencies)
        else:
            pipe.sadd(key("load", new.queue), new.id)
        if new.state == "queued":
            # Workers look the kind up in their own table, and import nothing that a job names.
            self.queue(new.queue).enqueue_call(
                new.kind, (new.id,), timeout=-1, job_id=new.token, at_front=old is not None, pipeline=pipe
            )
        pipe.set(key("job", new.id), new.model_dump_json())
        pipe.publish(CHANGES, new.id)

    def _change(
        self, job_id: str, token: str | None, update: Callable[[Pipeline, Record], Record | None]
    ) -> Record | None:
        """Apply `update` to an unfinished job, if `token` is None or its current attempt's."""

        def change(pipe: Pipeline) -> Record | None:
            old = self.get(job_id)
            new = None if old.ended or token not in (None, old.token) else update(pipe, old)
            if new is not None:
                if not pipe.explicit_transaction:
                    pipe.multi()
                self._write(pipe, old, new)
            return new

        return atomically(self.redis, change, key("job", job_id))

    def cancel(self, job_id: str) -> Record:
        record = self._change(job_id, None, lambda _, old: old.but(state="cancelled")) or self.get(job_id)
        if record.state != "cancelled":
            raise Conflict(f"job {job_id} has already {record.state}, so it cannot be cancelled")
        return record

    def start(self, job_id: str, token: str, member: Member) -> Record | None:
        """Claim an attempt. None if it was cancelled or replaced."""

        def update(_: Pipeline, old: Record) -> Record:
            attempts = old.attempts + (old.state == "queued")
            return old.but(state="running", worker=member.name, device=member.device, attempts=attempts)

        return self._change(job_id, token, update)

    def report(self, attempt: Record, progress: float, seconds: float) -> None:
        self._change(attempt.id, attempt.token, lambda _, old: old.but(progress=progress, seconds=seconds))

    def succeed(self, attempt: Record, draft: Draft, seconds: float) -> None:
        """Store the result and end the job, both or neither."""

        def update(pipe: Pipeline, old: Record) -> Record:
            self.store.commit(pipe, draft)
            return old.but(state="succeeded", progress=1.0, seconds=seconds, result=draft.ref)

        self.store.stage(draft)
        self._change(attempt.id, attempt.token, update)

    def fail(self, attempt: Record, error: str, seconds: float) -> None:
        self._change(
            attempt.id, attempt.token, lambda _, old: old.but(state="failed", error=error, seconds=seconds)
        )

    def requeue(self, seen: Record, *, death: str | None = None, slow: bool = False) -> None:
        """Replace an attempt, unless it has moved on since it was `seen`.

        With `death`, which says how its worker died, the attempt counts towards `MAX_ATTEMPTS`.
        With `slow`, the job is barred from quick workers, and goes on where it is if no other can take it.
        """

        def update(pipe: Pipeline, old: Record) -> Record | None:
            if old.state != seen.state:
                return None
            if death and old.attempts >= MAX_ATTEMPTS:
                error = (
                    f"{old.attempts} workers died under this job (the last {death}); it may need more memory"
                )
                return old.but(state="failed", error=error)
            need = old.need.model_copy(update={"quick": False}) if slow else old.need
            if can_take(need, self.roster.members()):
                queue = self._route(pipe, need)
            elif slow:
                return None
            else:
                queue = old.queue
            attempts = old.attempts - (old.state == "running" and not death)
            blank = {"worker": None, "device": None, "progress": 0.0, "seconds": 0.0}
            return old.but(
                state="queued", need=need, queue=queue, token=uuid4().hex, attempts=attempts, **blank
            )

        self._change(seen.id, seen.token, update)
