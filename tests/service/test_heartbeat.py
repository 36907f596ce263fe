"""Which silent processes count as hung."""

import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from lowdisc_workers.runtime import heartbeat
from lowdisc_workers.runtime.heartbeat import Heartbeat, beat
from tests.service.support import eventually


@pytest.mark.parametrize(
    "code", ["while True: pass", "import time; time.sleep(600)", f"import os; os.kill(0, {signal.SIGSTOP:d})"]
)
def test_a_process_that_spins_sleeps_or_is_stopped_hangs(code):
    watcher = Heartbeat(0.2)
    with subprocess.Popen([sys.executable, "-I", "-c", code], process_group=0) as process:
        try:
            beat(watcher.descriptor)
            assert not watcher.hung(process.pid)
            eventually(lambda: watcher.hung(process.pid), 30)
            beat(watcher.descriptor)
            assert not watcher.hung(process.pid)
        finally:
            process.kill()
            watcher.close()


@pytest.mark.parametrize(
    ("status", "cores", "step", "started", "looks"),
    [
        (psutil.STATUS_SLEEPING, 0, 1, True, 30),
        (psutil.STATUS_RUNNING, 8, 1, True, 30),
        (psutil.STATUS_RUNNING, 0.25, 1, True, 120),
        (psutil.STATUS_RUNNING, 0, 1, True, 300),
        (psutil.STATUS_DISK_SLEEP, 0, 1, True, 300),
        (psutil.STATUS_SLEEPING, 0, 3600, True, 30),  # The whole service was paused.
        (psutil.STATUS_SLEEPING, 0, 1, False, 120),
    ],
)
def test_waiting_for_the_machine_is_not_hanging(monkeypatch, status, cores, step, started, looks):
    now = 0
    process = SimpleNamespace(status=lambda: status, cpu_times=lambda: (cores * now, 0))
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(psutil, "Process", lambda _: process)
    watcher = Heartbeat(30)
    if started:
        beat(watcher.descriptor)
    while not watcher.hung(1):
        now += step
    watcher.close()
    assert now / step == pytest.approx(looks, abs=1)
