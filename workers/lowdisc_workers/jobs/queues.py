"""The RQ queues that carry jobs to workers. No other module uses RQ.

An entry is an RQ job whose id is an attempt's token, and whose one argument is the id of our job. It is
added and removed in the transaction that changes the job's record, so the two always agree.

RQ's `Worker` is not used. It would import the function that an entry names, and keep a second record of
each job's state at the price of several writes to disk. `runtime.worker` takes entries in a loop instead,
in the order that `turns` gives.
"""

from contextlib import suppress
from typing import NamedTuple

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DequeueTimeout
from rq.job import Job
from rq.serializers import JSONSerializer

from lowdisc_workers.jobs.records import Record


class QueueEntry(NamedTuple):
    job_id: str
    token: str


class Queues:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._known: dict[str, Queue] = {}

    def _queue(self, name: str) -> Queue:
        if name not in self._known:  # Each new object would ask Redis for its version.
            self._known[name] = Queue(name, connection=self._redis, serializer=JSONSerializer)
        return self._known[name]

    def add(self, pipe: Pipeline, record: Record, *, at_front: bool) -> None:
        self._queue(record.queue).enqueue_call(
            record.kind, (record.id,), timeout=-1, job_id=record.token, at_front=at_front, pipeline=pipe
        )

    def remove(self, pipe: Pipeline, record: Record) -> None:
        """Remove the entry of a job, whether it still waits or a worker has taken it."""
        queue = self._queue(record.queue)
        queue.remove(record.token, pipeline=pipe)
        pipe.lrem(queue.intermediate_queue_key, 1, record.token)
        pipe.delete(Job.key_for(record.token))

    def take(self, name: str, seconds: int | None) -> QueueEntry | None:
        """The first entry, waiting up to `seconds` for one; with None, not at all.

        If the caller dies before it starts the job, the reaper queues that again.
        """
        with suppress(DequeueTimeout):
            if found := Queue.dequeue_any(
                [self._queue(name)], seconds, self._redis, serializer=JSONSerializer
            ):
                return QueueEntry(found[0].args[0], found[0].id)
        return None

    def claim(self, record: Record) -> bool:
        """As `take`, for the entry of this job. False if another worker was first."""
        return bool(self._queue(record.queue).remove(record.token))

    def job_ids(self, tokens: list[str]) -> list[str]:
        """Our jobs of those of these entries that still exist."""
        return [job.args[0] for job in Job.fetch_many(tokens, self._redis, JSONSerializer) if job]

    def tokens(self, name: str) -> list[str]:
        """The attempts that wait in a queue, in order."""
        return self._queue(name).get_job_ids()

    def length(self, name: str) -> int:
        return self._queue(name).count
