"""The computing process. `lowdisc_workers.runtime.child` starts it, and describes the messages."""

import json
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, cast

from pydantic import ValidationError

from lowdisc.backend import Backend, get_backend
from lowdisc.backend.devices import gpu_present
from lowdisc.errors import LowdiscError, OutOfMemory, StoreFull
from lowdisc.model import STAGE, Device, Progress, set_stage
from lowdisc_workers.jobs.checkpoints import StoredCheckpoints
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.records import Record
from lowdisc_workers.jobs.time_limit import out_of_time
from lowdisc_workers.kinds import API_WARMERS, KINDS, JobContext
from lowdisc_workers.kinds.base import FanOut
from lowdisc_workers.runtime.logs import JOB, configure_logging
from lowdisc_workers.runtime.warming import warm_up
from lowdisc_workers.store.callers import CALLER, LOCAL, Caller
from lowdisc_workers.store.database import FULL, connect, is_full, log, retry_while_full
from lowdisc_workers.store.drafts import Draft

# Algorithms report thousands of times a second; in between, a report costs one look at the clock.
_REPORT_SECONDS = 0.05
# A first self-test compiles every kernel twice. One that takes longer than this is taken to hang.
_SELF_TEST_SECONDS = 900


class _Stopped(BaseException):
    """The job was cancelled or given to another worker. No `except Exception` in an algorithm catches it."""


class _GpuFailed(LowdiscError):
    """CUDA reported an error. Some spoil every later call, so the worker must start another process."""


class _Parent:
    """This end of the pipe to the worker."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self._due = 0.0
        self._stopped = False
        self._lock = threading.Lock()

    def send(self, message: Any) -> None:
        self.pipe.send_bytes(json.dumps(message).encode())

    def next_job(self) -> Record | None:
        """The next job to run, or None if the worker is idle and wants more kernels loaded."""
        while (message := json.loads(self.pipe.recv_bytes())) == "stop":
            pass  # It crossed with "done".
        self._due, self._stopped = time.monotonic() + _REPORT_SECONDS, False
        return None if message == "warm" else Record.model_validate(message)

    def progress(self, fraction: float) -> None:
        if time.monotonic() < self._due:
            return
        with self._lock:
            self._stopped = self._stopped or self.pipe.poll()
            if self._stopped:
                raise _Stopped
            self.send([min(1.0, max(0.0, float(fraction))), STAGE.get()])
            self._due = time.monotonic() + _REPORT_SECONDS


def _compute(jobs: Jobs, record: Record, device: Device, progress: Progress) -> Draft | FanOut:
    payload, outcomes = jobs.payload(record.id), jobs.outcomes(record) if record.parts else None
    if payload is None or (None in (outcomes or ()) and not record.stopped):
        raise _Stopped
    kind = KINDS.get(record.kind)
    if kind is None or kind.version < record.version:
        raise LowdiscError(f"worker {record.worker} runs an older release than the API; upgrade it")
    try:
        request = kind.request.model_validate_json(payload).model_copy(update={"device": device})
    except ValidationError:
        raise LowdiscError(
            f"worker {record.worker} runs another release, which refuses this request"
        ) from None
    checkpoints = StoredCheckpoints(jobs, record)
    context = JobContext(jobs.store, record.key, record.inputs, progress, checkpoints, outcomes)
    if record.stopped:
        # Under an id of its own, so that it never stands for the whole result.
        if kept := kind.keep(request, replace(context, key=record.id)):
            return kept
        raise out_of_time(record)
    try:
        return kind.run(request, context)
    except FanOut as split:
        return split


def run(jobs: Jobs, record: Record, device: Device, progress: Progress) -> None:
    """Carry out an attempt that has been started, and record how it went."""
    began = time.perf_counter()
    set_stage(None)
    CALLER.set(Caller(record.owners[0], "member"))
    try:
        outcome = _compute(jobs, record, device, progress)
        seconds = time.perf_counter() - began
        if isinstance(outcome, FanOut):
            retry_while_full(lambda: jobs.split(record, outcome.orders, seconds))
        else:
            retry_while_full(lambda: jobs.succeed(record, outcome, seconds))
        return
    except _Stopped:
        return
    except LowdiscError as error:
        reason = error
    except MemoryError:
        reason = OutOfMemory("the worker ran out of memory; ask for fewer points, or add a larger worker")
    except Exception as error:
        if is_full(error):
            reason = StoreFull(FULL)
        elif get_backend(device).reported(error):
            reason = _GpuFailed(f"the GPU failed ({error}); send the job again, or ask for `device: cpu`")
            reason.__cause__ = error
        else:
            log.exception("job failed")
            reason = LowdiscError(
                f"internal error ({type(error).__name__}); the worker's log has the details"
            )
    finally:
        CALLER.set(LOCAL)
    retry_while_full(lambda: jobs.fail(record, reason, time.perf_counter() - began))
    if isinstance(reason, _GpuFailed):
        raise reason


def _warming(device: Device) -> Iterator[str]:
    warmers = [warmer for kind in KINDS.values() for warmer in kind.warmers]
    return warm_up(sorted(warmers, key=API_WARMERS.__contains__), device)


def _proven_gpu() -> Backend | None:
    """The GPU, if there is one and it gives the CPU's answers."""
    if not gpu_present():
        return None
    from lowdisc.self_test import check_gpu

    signal.alarm(_SELF_TEST_SECONDS)  # It ends the process, even inside a call to the driver.
    try:
        check_gpu()
        deque(_warming("gpu"), 0)  # A failure in these would otherwise end each new process in turn.
    except Exception as error:
        log.warning("%s; jobs are left to the CPU", error, exc_info=True)
        return None
    finally:
        signal.alarm(0)
    return get_backend("gpu")


def main(pipe: Connection, device: Device) -> None:
    parent = _Parent(pipe)
    gpu = None if device == "cpu" else _proven_gpu()
    if device == "gpu" and gpu is None:
        parent.send({"name": None})
        return
    backend = gpu or get_backend("cpu")
    parent.send({"name": backend.name, "memory": backend.total_memory(), "cores": backend.width})
    jobs = Jobs(connect(os.environ["LOWDISC_REDIS_URL"], patient=True))
    warming = iter(()) if gpu else _warming("cpu")
    while True:
        if (record := parent.next_job()) is None:
            parent.send(next(warming, "warm"))
            continue
        JOB.set(record.id)
        run(jobs, record, backend.name, parent.progress)
        backend.release()  # First, so that an error which it raises is not blamed on the next job.
        parent.send("done")


if __name__ == "__main__":
    configure_logging()
    try:
        main(Connection(int(sys.argv[1])), cast(Device, sys.argv[2]))
    except (EOFError, BrokenPipeError, ConnectionResetError):
        sys.exit(0)  # The worker has gone.
    except _GpuFailed:
        log.exception("the GPU failed")
        os._exit(1)  # CuPy's own clean-up would call the GPU again.
