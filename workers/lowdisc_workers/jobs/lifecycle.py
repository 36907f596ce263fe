"""The life cycle of a job: submitting, starting, splitting, finishing, cancelling and retrying it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import Conflict, LowdiscError, PastLimit, WorkersDied
from lowdisc_workers.jobs.record_store import TOTALS, RecordStore, index_member
from lowdisc_workers.jobs.records import QUICK_SECONDS, Need, Order, Part, Record
from lowdisc_workers.jobs.scheduling import can_take, choose_worker
from lowdisc_workers.jobs.time_limit import out_of_time, require_time
from lowdisc_workers.jobs.worker_registry import WorkerInfo, WorkerRegistry
from lowdisc_workers.store.callers import require_owner, require_writer
from lowdisc_workers.store.database import atomically, check_writable, key, log, read_many
from lowdisc_workers.store.drafts import DOCUMENT, OVERHEAD, Draft, Ref, digest
from lowdisc_workers.store.limits import require_job_slot, require_room
from lowdisc_workers.store.names import Name, bind
from lowdisc_workers.store.resources import add_dependent, add_owners, require_stored

MAX_DEATHS = 5
"""A job fails when this many workers have died under it with no checkpoint in between."""
MAX_PARTS = 1000
MAX_NAMES = 100

# What is left of the progress is for combining the parts' results.
_PARTS_PROGRESS = 0.99


def job_key(order: Order) -> str:
    """The hash by which equal orders share one job and one result."""
    return digest([order.kind, order.version, order.cache_key, order.inputs])


def _new_record(order: Order, payload: bytes, **fields: Any) -> Record:
    return Record(
        kind=order.kind,
        version=order.version,
        inputs=order.inputs,
        dependencies=order.dependencies,
        description=order.description,
        token=uuid4().hex,
        size=len(payload) + OVERHEAD,
        **fields,
    )


def _queued_again(old: Record, queue: str, **changes: Any) -> Record:
    blank = {"worker": None, "device": None, "stage": None, "token": uuid4().hex}
    attempts, progress = old.attempts - (old.state == "running"), old.progress if old.resumes else 0.0
    return old.updated(state="queued", queue=queue, attempts=attempts, progress=progress, **blank, **changes)


class Jobs(RecordStore):
    """The changes of a job's state. An `attempt` is the record as `start` returned it to a worker."""

    def __init__(self, redis: Redis) -> None:
        super().__init__(redis)
        self.registry = WorkerRegistry(redis)

    def submit(self, order: Order, *, recompute: bool = False) -> Record:
        """The job for an order: an equal one that is unfinished or whose result is stored, or else a new one.

        With `recompute`, a stored result is not reused. The order's name is bound to a stored result at
        once, and is otherwise reserved until the job ends.
        """
        owner, cache_key, job_id = require_writer().name, job_key(order), uuid4().hex
        names, payload = [order.name] if order.name else [], b""

        def change(pipe: Pipeline) -> Record:
            nonlocal payload
            earlier = None
            if known := cast(bytes | None, pipe.get(key("meaning", cache_key))):
                pipe.watch(key("job", known.decode()))
                earlier = self.find(known.decode())
                if earlier and not earlier.ended:
                    return self._join(pipe, earlier, owner, names)
                if earlier and (
                    earlier.id == job_id or (not recompute and self._reuse(pipe, earlier, owner, names))
                ):
                    return earlier
            earlier_result = (earlier.result or earlier.earlier_result) if earlier else None
            self.store.new_names(pipe, names, earlier_result)
            payload = payload or order.request.model_dump_json().encode()
            require_stored(pipe, order.dependencies)
            require_job_slot(pipe, owner)
            require_room(pipe, len(payload) + OVERHEAD)
            workers = self.registry.workers()
            queue = self._route(pipe, order.need, workers)
            estimate = min(worker.seconds_for(order.need) for worker in workers if worker.suits(order.need))
            require_time(pipe, order.need, estimate)
            record = _new_record(
                order,
                payload,
                id=job_id,
                key=cache_key,
                need=order.need,
                queue=queue,
                created_at=datetime.now(UTC),
                estimated_seconds=float(f"{estimate:.2g}"),
                owners=(owner,),
                requested_names=[(owner, name) for name in names],
                earlier_result=earlier_result,
            )
            pipe.multi()
            pipe.set(key("meaning", cache_key), job_id)
            pipe.zadd(key("index", "jobs"), {index_member(record): 0})
            self._add(pipe, record, payload)
            return record

        record = atomically(self.redis, change, key("meaning", cache_key))
        if record.id == job_id:
            log.info("job accepted", extra={"job": job_id, "kind": order.kind})
        return record

    def _add(self, pipe: Pipeline, record: Record, payload: bytes) -> None:
        pipe.set(key("payload", record.id), payload)
        add_dependent(pipe, Ref("jobs", record.id), record.dependencies)
        self.write(pipe, None, record, first=False)

    def _join(self, pipe: Pipeline, record: Record, owner: str, names: list[Name]) -> Record:
        """Add an owner to an unfinished job, and the names that this owner asks for."""
        joined = record.updated(
            owners=tuple(dict.fromkeys([*record.owners, owner])),
            requested_names=tuple(
                dict.fromkeys([*record.requested_names, *((owner, name) for name in names)])
            ),
        )
        if joined == record:
            return record
        if len(joined.requested_names) > MAX_NAMES:
            raise PastLimit(f"name: a job gives at most {MAX_NAMES} names; name its result once it has ended")
        if owner not in record.owners:
            require_job_slot(pipe, owner)
        self.store.new_names(pipe, names, record.earlier_result, record.id)
        pipe.multi()
        self.write(pipe, record, joined)
        return joined

    def _reuse(self, pipe: Pipeline, record: Record, owner: str, names: list[Name]) -> bool:
        """Add an owner and names to a job's result. False if that is not stored."""
        if record.result is None:
            return False
        pipe.watch(key("resource", *record.result))
        if (manifest := self.store.find(record.result)) is None:
            return False
        new_names = self.store.new_names(pipe, names, manifest.ref)
        if new_names or manifest.lifetime or owner not in self.store.owners(manifest.ref):
            pipe.multi()
            add_owners(pipe, manifest, [owner])
            bind(pipe, manifest.ref, new_names)
        return True

    def _loads(self, workers: list[WorkerInfo]) -> Counter[str]:
        """The number of unfinished jobs in each of these workers' queues."""
        queues = list({worker.queue for worker in workers})
        counts = read_many(self.redis, *(("SCARD", key("load", name)) for name in queues))
        return Counter(dict(zip(queues, counts, strict=True)))

    def _route(self, pipe: Pipeline, need: Need, workers: list[WorkerInfo]) -> str:
        if not workers:
            check_writable(self.redis)  # Workers cannot renew their leases on a full disk.
        worker = choose_worker(need, workers, self._loads(workers))
        if need.quick and not worker.quick:
            # It was chosen for being free, and a long job must not slip in ahead.
            pipe.watch(key("load", worker.queue))
            worker = choose_worker(need, workers, self._loads(workers))
        return worker.queue

    def cancel(self, job_id: str) -> Record:
        """Withdraw the caller, and the names they asked for, from a job. It ends if no owner is left.

        An admin who did not ask for it ends it for everyone.
        """

        def update(_: Pipeline, old: Record) -> Record:
            caller = require_owner(old.owners, f"job {job_id}")
            others = tuple(owner for owner in old.owners if owner != caller.name)
            if not others or others == old.owners:
                return old.updated(state="cancelled")
            kept = tuple((owner, name) for owner, name in old.requested_names if owner in others)
            return old.updated(owners=others, requested_names=kept)

        require_writer()
        require_owner(self.get(job_id).owners, f"job {job_id}")
        record = self.change(job_id, None, update) or self.get(job_id)
        if record.state in ("succeeded", "failed"):
            raise Conflict(f"job {job_id} has already {record.state}, so it cannot be cancelled")
        return record

    def start(self, job_id: str, token: str, worker: WorkerInfo) -> Record | None:
        """Mark a queued job as running on `worker`. None if the attempt was cancelled or replaced."""

        def update(_: Pipeline, old: Record) -> Record:
            attempts = old.attempts + (old.state == "queued")
            return old.updated(state="running", worker=worker.name, device=worker.device, attempts=attempts)

        attempt = self.change(job_id, token, update)
        return None if attempt is None or attempt.ended else attempt

    def report(self, attempt: Record, progress: float, seconds: float, stage: str | None = None) -> None:
        """Record progress. Here and in the other methods, `seconds` count from this attempt's start."""

        def update(_: Pipeline, old: Record) -> Record:
            return old.updated(
                progress=max(old.progress, progress), seconds=attempt.seconds + seconds, stage=stage
            )

        self.change(attempt.id, attempt.token, update)

    def succeed(self, attempt: Record, draft: Draft, seconds: float) -> None:
        """Store the result, give it the requested names and end the job: all of these, or none."""
        done = {"state": "succeeded", "progress": 1.0, "seconds": attempt.seconds + seconds}

        def update(pipe: Pipeline, old: Record) -> Record:
            if old.stopped:
                self.store.commit(pipe, draft, old.owners)
                return old.failed(out_of_time(old, draft.ref)).updated(kept=draft.ref)
            if old.part is None:
                names = self.store.new_names(pipe, old.names, draft.ref, old.id)
                self.store.commit(pipe, draft, old.owners, names)
                return old.updated(result=draft.ref, **done)
            outcome = draft.parts[DOCUMENT]
            require_room(pipe, len(outcome))
            pipe.multi()
            pipe.hset(key("outcomes", old.part.whole), str(old.part.index), bytes(outcome))
            return old.updated(size=old.size + len(outcome), **done)

        if attempt.part is None:
            self.store.stage(draft)
        try:
            self.change(attempt.id, attempt.token, update)
        finally:
            self.store.unstage(draft)

    def fail(self, attempt: Record, error: LowdiscError, seconds: float) -> None:
        seconds += attempt.seconds
        self.change(attempt.id, attempt.token, lambda _, old: old.failed(error).updated(seconds=seconds))

    def split(self, attempt: Record, orders: Sequence[Order], seconds: float) -> None:
        """Queue a job's parts, and free its worker. The last part to succeed queues the job again."""
        if attempt.part:
            raise ValueError("a part cannot have parts")
        if len(orders) > MAX_PARTS:
            raise PastLimit(f"this job has {len(orders)} parts, and the limit is {MAX_PARTS}; split it")
        payloads = [order.request.model_dump_json().encode() for order in orders]
        total = sum(order.need.seconds for order in orders)

        def update(pipe: Pipeline, old: Record) -> Record:
            workers, parts = self.registry.workers(), []
            loads = self._loads(workers)
            for index, (order, payload) in enumerate(zip(orders, payloads, strict=True)):
                # Many quick parts are not quick together, and must not crowd the quick workers.
                inherited = {"device": old.need.device, "quick": total <= QUICK_SECONDS}
                need = order.need.model_copy(update=inherited)
                queue = choose_worker(need, workers, loads).queue
                loads[queue] += 1
                share = (1 - old.progress) * _PARTS_PROGRESS * order.need.seconds / total
                fields = {"id": old.part_id(index), "part": Part(whole=old.id, index=index, share=share)}
                parts.append(
                    _new_record(
                        order,
                        payload,
                        key=job_key(order),
                        need=need,
                        queue=queue,
                        owners=old.owners,
                        created_at=old.created_at,
                        estimated_seconds=old.estimated_seconds,
                        **fields,
                    )
                )
            require_stored(pipe, {ref for order in orders for ref in order.dependencies})
            # The room is not watched: on a busy service so long a change would never land.
            require_room(self.redis, sum(part.size for part in parts))
            pipe.multi()
            for part, payload in zip(parts, payloads, strict=True):
                self._add(pipe, part, payload)
            waiting = {"parts": len(parts), "awaited": len(parts), "attempts": old.attempts - 1}
            return old.updated(token=uuid4().hex, worker=None, seconds=attempt.seconds + seconds, **waiting)

        self.change(attempt.id, attempt.token, update)

    def outcomes(self, attempt: Record) -> list[bytes | None]:
        """What a job's parts have returned. They are gone once the job has ended."""
        names = [str(index) for index in range(attempt.parts)]
        return cast(list[bytes | None], self.redis.hmget(key("outcomes", attempt.id), names))

    def requeue(self, seen: Record, *, death: str | None = None) -> None:
        """Queue a job again as a new attempt, unless its state has changed since it was `seen`.

        With `death`, which says how its worker died, the attempt counts towards `MAX_DEATHS`.
        """

        def update(pipe: Pipeline, old: Record) -> Record | None:
            if old.state != seen.state:
                return None
            workers = self.registry.workers()
            queue = self._route(pipe, old.need, workers) if can_take(old.need, workers) else old.queue
            if death:
                pipe.multi()
                pipe.hincrby(TOTALS, "deaths")
                old = old.updated(deaths=old.deaths + 1)
            if old.deaths >= MAX_DEATHS:
                error = (
                    f"{old.deaths} workers died under this job (the last {death}); it may need more memory"
                )
                return old.failed(WorkersDied(error))
            # Work that is lost through no fault of the job does not count towards its time.
            new = _queued_again(old, queue, seconds=old.seconds if old.resumes else 0.0)
            return new.updated(attempts=old.attempts) if death else new

        self.change(seen.id, seen.token, update)

    def give_way(self, attempt: Record, seconds: float) -> None:
        """Queue a running job again, so that others can run. It goes on if no worker would take it.

        Once it has run for `QUICK_SECONDS` in all, it is barred from quick workers.
        """
        seconds += attempt.seconds

        def update(pipe: Pipeline, old: Record) -> Record | None:
            need = old.need.model_copy(update={"quick": old.need.quick and seconds <= QUICK_SECONDS})
            if not can_take(need, workers := self.registry.workers()):
                return None
            return _queued_again(old, self._route(pipe, need, workers), need=need, seconds=seconds)

        self.change(attempt.id, attempt.token, update)
