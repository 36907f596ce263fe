"""A worker process. It computes nothing itself, so it stays responsive whatever a job does."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any, NoReturn
from uuid import uuid4

from pydantic import Field
from redis.exceptions import RedisError, ResponseError

from lowdisc.errors import LowdiscError, Unavailable
from lowdisc.model import Device, Model
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.queues import QueueEntry
from lowdisc_workers.jobs.reaper import Reaper
from lowdisc_workers.jobs.records import QUICK_SECONDS, Record
from lowdisc_workers.jobs.turns import Turns
from lowdisc_workers.jobs.worker_registry import LEASE_SECONDS, WorkerInfo
from lowdisc_workers.runtime.child import Child, ChildDied
from lowdisc_workers.runtime.logs import JOB, configure_logging
from lowdisc_workers.store.database import connect, is_full, log, retry_while_full

NO_GPU = 3
"""The exit status of a GPU worker on a machine without a usable one."""

# A quick worker interrupts an open-ended job after this long, for one that has not had a go.
_TRIAL_SECONDS = 0.5
# Before it gives way at a checkpoint, a job runs so many times as long as it took to start or to resume.
_SLICE_RATIO = 10
_WATCH_SECONDS = 0.1
# How long an idle worker waits for a job before it looks at its child. Redis's client gives up after 5.
_IDLE_SECONDS = 1


class NoGpu(Unavailable):
    pass


def new_name() -> str:
    return f"{socket.gethostname()}-{uuid4().hex[:8]}"


class Options(Model):
    """The settings of one worker."""

    name: str = Field(default_factory=new_name)
    device: Device = "auto"
    quick: bool = False
    share: float = 1.0
    """The fraction of the device's memory that a job may take."""
    memory: int | None = None
    """The bytes that it may take, if that is less."""


def _start_child(redis_url: str, device: Device) -> Child:
    """A process that has its device. A GPU that fails its self-test, or crashes in it, is not tried again."""
    try:
        child = Child(redis_url, device)
        if child.device["name"] is not None:
            return child
        child.close()
    except ChildDied as death:
        if device == "cpu":
            raise
        log.warning("the GPU's self-test ended %s; jobs are left to the CPU", death)
    if device == "auto":
        return Child(redis_url, "cpu")
    raise NoGpu("device: no GPU is usable here; install the `gpu` extra, or use `--device cpu`")


def _repeat(chore: Callable[[], None]) -> None:
    while True:
        try:
            chore()
        except Exception as error:
            if not is_full(error):
                log.exception("a worker could not renew its lease or sweep")
        time.sleep(LEASE_SECONDS / 4)


class Worker:
    """Takes jobs from one queue, has its child process compute them, and reports on both to Redis."""

    def __init__(self, redis_url: str, options: Options) -> None:
        self._url = redis_url
        self._child = _start_child(redis_url, options.device)
        found = self._child.device
        memory = min(int(found["memory"] * options.share), options.memory or found["memory"]) >> 20 << 20
        self._info = WorkerInfo(
            name=options.name,
            device=found["name"],
            memory=memory,
            cores=found["cores"],
            quick=options.quick,
            state="warming",
        )
        self._jobs = Jobs(connect(redis_url, patient=True))
        self._turns = Turns(self._jobs, self._info.queue)
        self._taken: QueueEntry | None = None
        self._announcing = threading.Lock()

    def work(self) -> NoReturn:
        """Run jobs until an exception, such as the `SystemExit` of a signal, and then hand back the last."""
        # Each has a thread, so that a long sweep does not cost the lease.
        for chore in (self._announce, Reaper(self._jobs).sweep):
            threading.Thread(target=_repeat, args=(chore,), daemon=True).start()
        log.info("worker started", extra={"worker": self._info.name, "queue": self._info.queue})
        try:
            while True:
                self._taken = self._next_entry()
                self._restart_child_if_dead()  # A death while idle is not the job's fault.
                self._be_ready()
                self._run(self._taken)
        finally:
            self._leave()

    def _announce(self, **changes: Any) -> None:
        with self._announcing:
            self._info = self._info.model_copy(update=changes)
            self._jobs.registry.announce(self._info)

    def _restart_child_if_dead(self) -> None:
        if self._child.process.status() is not None:
            retry_while_full(lambda: self._announce(state="restarting"))
            self._child.close()
            self._child = _start_child(self._url, self._info.device)

    def _be_ready(self) -> None:
        if self._info.state != "ready":
            if not self._info.quick:  # Not sooner, or a busy machine would take minutes to start.
                self._child.process.yield_cpu()
            retry_while_full(lambda: self._announce(state="ready"))

    def _next_entry(self) -> QueueEntry:
        """The child warms up while there is no job. A job that comes first loads only what it needs."""

        def take() -> QueueEntry | None:
            return self._turns.take(_IDLE_SECONDS if self._child.warm else None)

        while True:
            self._restart_child_if_dead()
            if entry := retry_while_full(take):
                return entry
            if not self._child.warm:
                self._child.warm_more()
            if self._child.warm:
                self._be_ready()

    def _run(self, entry: QueueEntry) -> None:
        attempt = retry_while_full(lambda: self._jobs.start(entry.job_id, entry.token, self._info))
        if attempt is None:
            return
        JOB.set(attempt.id)
        began = time.monotonic()
        try:
            self._child.send(attempt.model_dump(mode="json"))
            self._watch(attempt, began)
        except ChildDied as death:
            log.warning("the computing process ended %s", how := str(death))
            retry_while_full(lambda: self._announce(state="restarting"))
            retry_while_full(lambda: self._jobs.requeue(attempt, death=how))
        self._turns.charge(attempt, time.monotonic() - began)
        JOB.set(None)

    def _watch(self, attempt: Record, began: float) -> None:
        """Relay progress until the job is done, or stop it once it is no longer ours."""
        looked, saves, least_slice = began, attempt.saves, inf
        progress, stage, rises = attempt.progress, None, 0
        while (message := self._child.receive(_WATCH_SECONDS)) != "done":
            now = time.monotonic()
            if message:
                rises += message[0] > progress
                progress, stage = max(progress, message[0]), message[1] or stage
            if now - looked < _WATCH_SECONDS:
                continue
            looked, seconds = now, now - began
            record = self._jobs.find(attempt.id)
            if record is None or record.ended or record.token != attempt.token:
                self._child.stop_job()
                return
            just_saved, saves = record.saves > saves, record.saves
            if rises >= 2 or just_saved:  # It has got going. The first rise may only be to its checkpoint.
                least_slice = min(least_slice, _SLICE_RATIO * seconds)
            # Each report is an fsync, so small steps are saved up for a second.
            news = progress >= record.progress + 0.02 or (stage and not record.stage)
            with suppress(ResponseError):  # The disk is full. The job goes on, and waits at its end.
                if news or attempt.seconds + seconds >= record.seconds + 1:
                    self._jobs.report(attempt, progress, seconds, stage)
                if self._must_give_way(attempt, seconds, just_saved and seconds >= least_slice):
                    self._jobs.give_way(attempt, seconds)

    def _must_give_way(self, attempt: Record, seconds: float, can_pause: bool) -> bool:
        """A quick worker interrupts a job that proves long. Others do so only where no work is lost."""
        if attempt.stopped:
            return False
        if not self._info.quick:
            return can_pause and self._turns.overtaker(attempt, seconds) is not None
        if seconds + (0 if attempt.parts else attempt.seconds) > QUICK_SECONDS:
            return self._jobs.queues.length(attempt.queue) > 0
        on_trial = attempt.need.open_ended and seconds > _TRIAL_SECONDS
        other = self._turns.overtaker(attempt, seconds) if on_trial else None
        return other is not None and not other.seconds

    def _leave(self) -> None:
        """Hand the job back at once. If Redis is away, a reaper will do it later."""
        self._child.close()
        self._announcing.acquire(timeout=1)  # Kept, so that the lease is not renewed.
        jobs = Jobs(connect(self._url))
        with suppress(RedisError):
            jobs.registry.leave(self._info.name)
            if self._taken and (last := jobs.find(self._taken.job_id)) and last.token == self._taken.token:
                jobs.requeue(last)


def run(redis_url: str, options: Options) -> None:
    """Work until SIGINT or SIGTERM."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    try:
        Worker(redis_url, options).work()
    except ChildDied as death:
        raise LowdiscError(f"the computing process ended {death} as it started") from None
    except LowdiscError:
        raise
    except Exception:
        log.exception("a worker failed")
        raise LowdiscError("the worker stopped after an error") from None


if __name__ == "__main__":
    configure_logging()
    try:
        run(os.environ["LOWDISC_REDIS_URL"], Options.model_validate_json(sys.argv[1]))
    except NoGpu:
        sys.exit(NO_GPU)
    except LowdiscError as error:
        log.error("%s", error)
        sys.exit(1)
