"""Starts Redis, the API and the workers, restarts what dies or hangs, and stops them all."""

import itertools
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, cast

from redis.exceptions import RedisError, ResponseError

from lowdisc.common import machine
from lowdisc_workers.jobs.record_store import RecordStore
from lowdisc_workers.jobs.worker_registry import WorkerRegistry
from lowdisc_workers.runtime.append_log import damaged
from lowdisc_workers.runtime.disk import DiskGuard
from lowdisc_workers.runtime.embedded import embedded_redis, socket_folder
from lowdisc_workers.runtime.heartbeat import Heartbeat
from lowdisc_workers.runtime.processes import Process, python
from lowdisc_workers.runtime.warming import API_IS_WARM, LOCKS
from lowdisc_workers.runtime.worker import NO_GPU, Options, new_name
from lowdisc_workers.store import keys
from lowdisc_workers.store.database import check, check_format, connect, log
from lowdisc_workers.store.limits import default_store, set_limits, usage

_TICK_SECONDS = 0.05
_STOP_SECONDS = 7.0
_LONGEST_PAUSE = 30.0
_QUICK_WORKER = Options(device="cpu", quick=True, share=1 / 8)

_Limits = tuple[int | None, int, int]
"""The arguments of `set_limits`."""


class _Service:
    """A process that is started again when it ends, after a pause that grows if it keeps doing so."""

    def __init__(self, label: str, start: Callable[[], Process]) -> None:
        self.label = label
        self._start = start
        self.process: Process | None = start()
        self._since = time.monotonic()
        self._pause = 0.0

    def maintain(self) -> None:
        now = time.monotonic()
        if self.process is None:
            if now - self._since >= self._pause:
                self.process, self._since = self._start(), now
        elif self.process.status() is not None:
            self.ended(self.process.close())
            self._pause = (
                0 if now - self._since > _LONGEST_PAUSE else min(2 * self._pause + 0.1, _LONGEST_PAUSE)
            )
            self.process, self._since = None, now

    def ended(self, status: int) -> None:
        log.warning("%s ended with status %d; starting it again", self.label, status)


class Api(NamedTuple):
    """How to run the API's process."""

    module: str
    listener: int
    """The descriptor of its listening socket."""
    tls_files: Sequence[Path]
    hang_seconds: float


class _ApiService(_Service):
    def __init__(self, api: Api, environment: dict[str, str]) -> None:
        self._api, self._environment = api, environment
        super().__init__("the API", self._launch)

    def _launch(self) -> Process:
        self._heartbeat = Heartbeat(self._api.hang_seconds)
        descriptors = (self._heartbeat.descriptor, self._api.listener)
        command = python(self._api.module, *descriptors, *self._api.tls_files)
        return Process(command, self._environment, descriptors)

    @property
    def answers(self) -> bool:
        return self.process is not None and self._heartbeat.heard

    def maintain(self) -> None:
        if self.process and self.process.status() is None and self._heartbeat.hung(self.process.pid):
            log.warning("the API hangs; killing it")
            self.process.kill()
        super().maintain()

    def ended(self, status: int) -> None:
        super().ended(status)
        self._heartbeat.close()


class _WorkerService(_Service):
    def __init__(self, options: Options, environment: dict[str, str], registry: WorkerRegistry) -> None:
        self.options, self._environment, self._registry = options, environment, registry
        self.wanted = True
        super().__init__(f"a {options.device} worker", self._launch)

    def _launch(self) -> Process:
        self.options = self.options.model_copy(update={"name": new_name()})
        return Process(
            python("lowdisc_workers.runtime.worker", self.options.model_dump_json()), self._environment
        )

    def maintain(self) -> None:
        if self.wanted:
            super().maintain()

    def ended(self, status: int) -> None:
        if status == NO_GPU:
            self.wanted = False
            return
        super().ended(status)
        with suppress(RedisError):  # Otherwise its lease runs out.
            self._registry.mark_lost(self.options.name)


def _stop(services: Sequence[_Service]) -> None:
    processes = [service.process for service in services if service.process]
    for process in processes:
        process.ask_to_stop()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        process.close(max(0, deadline - time.monotonic()))


def _long_workers(count: int) -> list[Options]:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    gpus = [Options(device="gpu")] if count and find_spec("cupy") and not hidden else []
    return [Options(device="cpu", share=1 / count) for _ in range(count)] + gpus


class Supervisor:
    def __init__(self, stack: ExitStack, data_dir: Path, redis_url: str | None, limits: _Limits) -> None:
        self._stack, self._stopping = stack, False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
                signal.signal(number, self._on_signal)
        self._services: list[_Service] = []
        self._disk: DiskGuard | None = None
        self._url = redis_url or self._start_redis(data_dir)
        self.redis = connect(self._url)
        check(self.redis)
        store, queued, seconds = limits
        if not (store or redis_url):  # Redis reports the whole machine's memory, whatever its cgroup allows.
            limits = (default_store(machine.memory()), queued, seconds)
        self._limits: _Limits | None = limits

    def _on_signal(self, *_: object) -> None:
        self._stopping = True

    def _start_redis(self, data_dir: Path) -> str:
        embedded = self._stack.enter_context(embedded_redis(data_dir))
        self._services.append(service := _Service("Redis", embedded.start))
        self._stack.callback(_stop, [service])
        embedded.wait_for(cast(Process, service.process), lambda: self._stopping)
        self._disk = DiskGuard(embedded.home, redis := connect(embedded.url))
        try:  # The API and the workers could not start without these.
            check_format(redis), usage(redis), keys.active(redis), RecordStore(redis).unfinished()
        except ValueError:
            raise damaged(embedded.home, "a record in it cannot be read") from None
        with suppress(ResponseError):  # The disk is full.
            WorkerRegistry(redis).clear()  # Its workers ended with the last supervisor.
        return embedded.url

    def _maintain_store(self) -> None:
        with suppress(RedisError):
            if self._disk:
                self._disk.maintain()
            if self._limits:
                set_limits(self.redis, *self._limits)
                self._limits = None

    def run(self, api: Api, workers: int, announce: Callable[[bool], None]) -> None:
        """Serve until a signal comes.

        `announce(ready)` is called once jobs are taken, and again once the workers are ready.
        """
        registry = WorkerRegistry(self.redis)
        self._maintain_store()
        scratch = self._stack.enter_context(socket_folder())
        environment = {"LOWDISC_REDIS_URL": self._url, LOCKS: scratch}
        long_workers = [_WorkerService(options, environment, registry) for options in _long_workers(workers)]
        clients = [server := _ApiService(api, environment), *long_workers]
        self._stack.callback(_stop, clients)
        ticks = itertools.count()

        def supervise_until(done: Callable[[], bool]) -> bool:
            """False if a signal comes first."""
            while not self._stopping:
                for service in (*self._services, *clients):
                    service.maintain()
                if next(ticks) % 10 == 0:
                    self._maintain_store()
                with suppress(RedisError):
                    if done():
                        return True
                time.sleep(_TICK_SECONDS)
            return False

        def long_workers_are(*states: str, devices: Sequence[str] = ("cpu", "gpu")) -> bool:
            names = {worker.name for worker in registry.workers() if worker.state in states}
            awaited = (one.options for one in long_workers if one.wanted and one.options.device in devices)
            return all(options.name in names for options in awaited)

        # A GPU's worker registers only after its self-test.
        if supervise_until(lambda: server.answers and long_workers_are("warming", "ready", devices=["cpu"])):
            announce(False)
        # With no core to spare, its imports would hold up the kernels. With one, it helps to compile them.
        if workers and supervise_until(
            lambda: machine.cores() > workers + 1 or long_workers_are("ready", devices=["cpu"])
        ):
            clients.append(_WorkerService(_QUICK_WORKER, environment, registry))
        api_is_warm = Path(scratch, API_IS_WARM)
        if supervise_until(
            lambda: server.answers and long_workers_are("ready") and (not workers or api_is_warm.exists())
        ):
            announce(True)
        supervise_until(lambda: False)
        log.info("stopping")


@contextmanager
def supervising(data_dir: Path, redis_url: str | None, limits: _Limits) -> Iterator[Supervisor]:
    """A supervisor whose Redis answers. Whatever it starts is stopped at the end, Redis last."""
    with ExitStack() as stack:
        yield Supervisor(stack, data_dir, redis_url, limits)
