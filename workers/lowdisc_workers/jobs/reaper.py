"""Requeues jobs that no worker will finish, and removes what has expired. Every worker does this."""

import time
from typing import cast

from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.record_store import ENDED, KEPT, MAX_RECORDS
from lowdisc_workers.jobs.records import Record
from lowdisc_workers.jobs.worker_registry import WorkerInfo
from lowdisc_workers.store.database import check_writable, log
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.resources import EXPIRING

_BATCH = 100


def _misplaced(record: Record, workers: list[WorkerInfo]) -> bool:
    """Whether a job waits where no worker listens, or behind long jobs although it is quick."""
    able = [worker for worker in workers if worker.suits(record.need)]
    queues = {worker.queue for worker in [worker for worker in able if worker.quick] or able}
    return bool(queues) and record.queue not in queues


class Reaper:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self._suspects: set[tuple[str, str]] = set()

    def sweep(self) -> None:
        self._rescue()
        for member in self._due(EXPIRING):
            self.jobs.store.expire(Ref(*member.split("/", 1)))
        excess = min(self.jobs.redis.zcard(ENDED) - MAX_RECORDS, _BATCH)
        oldest = cast(list[bytes], self.jobs.redis.zrange(ENDED, 0, excess - 1) if excess > 0 else [])
        for job_id in {*self._due(ENDED), *self._due(KEPT), *(member.decode() for member in oldest)}:
            self.jobs.forget(job_id)

    def _due(self, name: str) -> list[str]:
        found = self.jobs.redis.zrangebyscore(name, "-inf", time.time(), 0, _BATCH)
        return [member.decode() for member in cast(list[bytes], found)]

    def _rescue(self) -> None:
        """Requeue the jobs that looked stuck in this sweep and in the one before.

        Once is not enough: a worker may have just taken the job off its queue, or be about to renew
        its lease after an outage of Redis.
        """
        earlier, self._suspects = self._suspects, set()
        check_writable(self.jobs.redis)  # While no worker can renew its lease, none is to blame.
        records = self.jobs.unfinished()
        workers = [worker for worker in self.jobs.registry.workers(prune=True) if worker.state != "lost"]
        names = {worker.name for worker in workers}
        waiting = {
            token for name in {record.queue for record in records} for token in self.jobs.queues.tokens(name)
        }
        suspects: set[tuple[str, str]] = set()
        ids = {record.id for record in records}
        for record in records:
            if record.part and record.part.whole not in ids:
                self.jobs.abandon(record.id)
                continue
            if record.state == "running":
                stuck = not record.awaited and record.worker not in names
            else:
                stuck = record.token not in waiting or _misplaced(record, workers)
            if stuck and (record.token, record.state) in earlier:
                log.warning("job was stuck", extra={"job": record.id, "worker": record.worker})
                self.jobs.requeue(record, death="fell silent" if record.state == "running" else None)
            elif stuck:
                suspects.add((record.token, record.state))
        self._suspects = suspects
