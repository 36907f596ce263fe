"""Telling a process that hangs from one that only waits its turn on a busy machine."""

import os
import time
from contextlib import suppress

import psutil

# A process that is ready to run, but gets no CPU or waits for the disk, has this many times the patience.
_STARVED_FACTOR = 10
_START_SECONDS = 120
# A longer gap between two looks means that the watcher was paused too.
_LONGEST_STEP = 1.0


def beat(descriptor: int) -> None:
    """Give a sign of life to the `Heartbeat` that has this `descriptor`."""
    with suppress(BlockingIOError):  # The watcher has enough unread ones.
        os.write(descriptor, b".")


class Heartbeat:
    """Watches one process, which inherits `descriptor` and calls `beat` with it several times a second."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._reading, self.descriptor = os.pipe()
        for end in (self._reading, self.descriptor):
            os.set_blocking(end, False)
        self.heard = False
        """Whether it has had a first beat."""
        self._looked, self._cpu_seconds, self._silence = time.monotonic(), 0.0, 0.0

    def hung(self, pid: int) -> bool:
        """Whether it has been stopped, blocked or computing, with no beat, for `patience` seconds."""
        process = psutil.Process(pid)
        now, cpu_seconds = time.monotonic(), sum(process.cpu_times()[:2])
        step = min(now - self._looked, _LONGEST_STEP)
        if process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
            step = min(step, max(cpu_seconds - self._cpu_seconds, step / _STARVED_FACTOR))
        self._looked, self._cpu_seconds, self._silence = now, cpu_seconds, self._silence + step
        with suppress(BlockingIOError):
            os.read(self._reading, 1 << 16)
            self.heard, self._silence = True, 0.0
        return self._silence > (self._patience if self.heard else _START_SECONDS)

    def close(self) -> None:
        os.close(self._reading)
        os.close(self.descriptor)
