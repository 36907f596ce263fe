"""Finds jobs that nobody will finish, and queues them again. Every worker runs one."""

from workers.jobs import Jobs, Record
from workers.roster import Member


def _misplaced(record: Record, members: list[Member]) -> bool:
    """Whether a job waits where no worker listens, or behind long jobs although it is quick."""
    able = [member for member in members if member.suits(record.need)]
    queues = {member.queue for member in [member for member in able if member.quick] or able}
    return bool(queues) and record.queue not in queues


class Reaper:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self._suspects: set[tuple[str, str]] = set()

    def sweep(self) -> None:
        """Act on what two sweeps in a row have seen.

        Once is not enough: a worker may have just taken the job off its queue, or be about to renew
        its lease after an outage of Redis.
        """
        records = self.jobs.unfinished()
        members = (
            [member for member in self.jobs.roster.members() if member.state != "lost"] if records else []
        )
        names = {member.name for member in members}
        waiting = {
            token
            for name in {record.queue for record in records}
            for token in self.jobs.queue(name).get_job_ids()
        }
        suspects: set[tuple[str, str]] = set()
        for record in records:
            if record.state == "running":
                stuck = record.worker not in names
            else:
                stuck = record.token not in waiting or _misplaced(record, members)
            if stuck and (record.token, record.state) in self._suspects:
                self.jobs.requeue(record, death="fell silent" if record.state == "running" else None)
            elif stuck:
                suspects.add((record.token, record.state))
        self._suspects = suspects
