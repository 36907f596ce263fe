"""Which of the jobs in its queue a worker takes next.

Keys take turns, by start-time fair queueing (Goyal, Vin and Cheng, 1996): the next job is of the key that has
had the least of this worker's time. Among one key's jobs, it is the one that has waited longest for its size.
So small jobs pass long ones, equal ones keep their order, and none waits for ever.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from lowdisc_workers.jobs.queues import QueueEntry
from lowdisc_workers.jobs.record_store import RecordStore
from lowdisc_workers.jobs.records import QUICK_SECONDS, Record

LONGEST_TURN = 60.0
"""A longer job costs its key no more than this many seconds of the other keys' jobs."""

# A job interrupts one of its own key only if it is so many times smaller.
_MUCH_SMALLER = 4


def _size(job: Record) -> float:
    """The seconds that a job should be expected to take."""
    if job.parts or job.stopped:  # All that is left is to store its result.
        return 0.1
    expected = job.estimated_seconds or LONGEST_TURN
    expected = min(expected, QUICK_SECONDS) if job.need.quick else expected
    # The estimate of an open-ended job is a guess, and the longer it has run, the longer it will.
    return max(expected, 1, 10 * job.seconds) if job.need.open_ended else max(expected, job.seconds)


class Turns:
    """One worker's view of its queue. Since each worker is fair by itself, they share no state."""

    def __init__(self, jobs: RecordStore, queue: str) -> None:
        self._jobs, self._queue = jobs, queue
        self._records: dict[str, Record] = {}
        """Of the waiting jobs, by token."""
        self._had: dict[str, float] = {}
        """The seconds that each key has had."""
        self._level = 0.0
        """What the latest job's key had had. A key that has had less was idle, which earns it nothing."""

    def take(self, seconds: int | None) -> QueueEntry | None:
        """The entry whose turn it is, waiting up to `seconds` for one; with None, not at all."""
        while waiting := self._waiting():
            job = self._first(waiting, self._had)
            if self._jobs.queues.claim(job):
                return QueueEntry(job.id, job.token)
        self._had, self._level = {}, 0.0
        return self._jobs.queues.take(self._queue, seconds)

    def charge(self, attempt: Record, seconds: float) -> None:
        """Count the seconds that an attempt has run against its key."""
        self._level, self._had = self._share(attempt, self._had), self._charged(attempt, seconds)

    def overtaker(self, attempt: Record, seconds: float) -> Record | None:
        """The waiting job that an attempt should give way to after so many seconds, if there is one."""
        running = attempt.updated(seconds=attempt.seconds + seconds)
        job = self._first([running, *self._waiting()], self._charged(attempt, seconds))
        return (
            job
            if job.owners[0] != running.owners[0] or _MUCH_SMALLER * _size(job) <= _size(running)
            else None
        )

    def _share(self, job: Record, had: dict[str, float]) -> float:
        return max(had.get(job.owners[0], 0.0), self._level)

    def _charged(self, attempt: Record, seconds: float) -> dict[str, float]:
        return self._had | {attempt.owners[0]: self._share(attempt, self._had) + min(seconds, LONGEST_TURN)}

    def _first(self, jobs: Iterable[Record], had: dict[str, float]) -> Record:
        now = datetime.now(UTC)
        return min(
            jobs, key=lambda job: (self._share(job, had), (job.created_at - now).total_seconds() / _size(job))
        )

    def _waiting(self) -> list[Record]:
        """Each record is read once, so a long queue costs little at each turn."""
        tokens = self._jobs.queues.tokens(self._queue)
        if new := [token for token in tokens if token not in self._records]:
            self._records |= {job.token: job for job in self._jobs.find_many(self._jobs.queues.job_ids(new))}
        self._records = {token: self._records[token] for token in tokens if token in self._records}
        return list(self._records.values())
