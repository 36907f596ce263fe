"""Every kind of job at a few sizes: its estimates beside its measured peak memory and time. It needs Linux.

    python -m benchmarks.proofs.estimates [LEVEL [WORD]]

Level 0 has one small case of each kind, 1 (the default) takes a few minutes, and 2 adds large cases. With a
word, only the cases that have it in their kind or label run. This process plays the worker, and a peak is
how far it grows in a job. The proof fails if a peak passes its estimate.
"""

import ctypes
import gc
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.proofs import expect
from benchmarks.proofs.estimate_cases import Case, cases
from lowdisc.backend import get_backend
from lowdisc.model import no_progress
from lowdisc.problems.mesh import discretize
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.records import Order, Record
from lowdisc_workers.jobs.worker_registry import WorkerInfo
from lowdisc_workers.runtime import compute
from lowdisc_workers.runtime.embedded import store_url
from lowdisc_workers.store.database import connect

# A shorter job is first run unmeasured, which loads its code.
_SHORT_SECONDS = 0.3


class Row(NamedTuple):
    kind: str
    label: str
    estimated_bytes: int
    peak_bytes: int
    estimated_seconds: float
    seconds: float

    def __str__(self) -> str:
        memory = f"{self.estimated_bytes >> 20:,} | {self.peak_bytes >> 20:,}"
        return (
            f"| {self.kind} | {self.label} | {memory} | {self.estimated_seconds:.2g} | {self.seconds:.2g} |"
        )


def _peak() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10


def _reset_peak() -> int:
    """Hand all free memory back, so that the next job cannot reuse it unseen. Returns what is left."""
    discretize.cache_clear()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak()


class Bench:
    """A store, with this process as its one worker."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs, cores = jobs, get_backend().width
        self.worker = WorkerInfo(
            name="proof", device="cpu", memory=1 << 40, cores=cores, quick=False, state="ready"
        )

    def run(self, order: Order, *, recompute: bool = False) -> Record:
        self.jobs.registry.announce(self.worker)
        job = self.jobs.submit(order, recompute=recompute)
        while entry := self.jobs.queues.take(self.worker.queue, None):
            self.jobs.registry.announce(self.worker)
            if attempt := self.jobs.start(entry.job_id, entry.token, self.worker):
                compute.run(self.jobs, attempt, "cpu", no_progress)
        job = self.jobs.get(job.id)
        expect(job.state == "succeeded", f"{job.description} {job.state}: {job.error}")
        return job

    def measure(self, case: Case) -> Row:
        order = case.order(self.jobs.store, self.run)
        if order.need.seconds < _SHORT_SECONDS:
            self.run(order)
        before, busy = _reset_peak(), time.process_time()
        job = self.run(order, recompute=True)
        # On a busy machine, the processor's time is the truer one.
        seconds = min(job.seconds, time.process_time() - busy)
        estimates = self.worker.memory_for(job.need), self.worker.seconds_for(job.need)
        return Row(job.kind, case.label, estimates[0], _peak() - before, estimates[1], seconds)


def estimates(jobs: Jobs, level: int, word: str = "") -> Iterator[Row]:
    """A row for each case. Raises `Disproved` at the end if a peak has passed its estimate."""
    bench, rows = Bench(jobs), []
    for case in cases():
        if case.level <= level and word in f"{case.kind} {case.label}":
            rows.append(bench.measure(case))
            yield rows[-1]
    past = [str(row) for row in rows if row.peak_bytes > row.estimated_bytes]
    expect(not past, "these took more memory than was estimated:\n" + "\n".join(past))


def main(level: str = "1", word: str = "") -> None:
    print(
        "| kind | case | MiB, estimated | peak | seconds, estimated | measured |\n|---|---|--:|--:|--:|--:|"
    )
    factors = []
    with tempfile.TemporaryDirectory() as folder, store_url(Path(folder), create=True) as url:
        for row in estimates(Jobs(connect(url)), int(level), word):
            print(row, flush=True)
            factors.append(max(row.seconds / row.estimated_seconds, row.estimated_seconds / row.seconds))
    print(
        f"\nNo peak passed its estimate in {len(factors)} cases. The time was off by a factor of "
        f"{median(factors):.1f} at the median, and {max(factors):.1f} at worst."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
