"""The worker's handle on its one long-lived computing process, which owns Numba and the GPU.

They exchange JSON over a pipe. The process first sends its device, memory and cores, and then answers these:

- A job's record: with any number of pairs [fraction done, stage], and then `"done"`.
- `"stop"`, during a job: with `"done"`, at the job's next report of progress.
- `"warm"`: by loading some kernels, and with `"warming"` if more remain, or else `"warm"`.
"""

import json
import time
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from lowdisc.model import Device
from lowdisc_workers.runtime.processes import Process, python

# How long a job has to notice that it was stopped, before its process is killed.
_STOP_SECONDS = 1.0


class ChildDied(Exception):
    """The computing process has ended. The message gives its signal or exit status."""


class Child:
    def __init__(self, redis_url: str, device: Device) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            command = python("lowdisc_workers.runtime.compute", theirs.fileno(), device)
            self.process = Process(command, {"LOWDISC_REDIS_URL": redis_url}, [theirs.fileno()])
        self.warm = False
        self.device: dict[str, Any] = self.receive()
        """Its `name`, which is None if there is no such device, its `memory` and its `cores`."""

    def warm_more(self) -> None:
        self.send("warm")
        self.warm = self.receive() == "warm"

    def send(self, message: Any) -> None:
        with suppress(OSError):  # The next `receive` reports the death.
            self._pipe.send_bytes(json.dumps(message).encode())

    def receive(self, timeout: float | None = None) -> Any:
        """The next message, or None if there is none in time."""
        try:
            return json.loads(self._pipe.recv_bytes()) if self._pipe.poll(timeout) else None
        except (EOFError, OSError):
            status = self.close(patience=1)
            raise ChildDied(f"by signal {-status}" if status < 0 else f"with status {status}") from None

    def stop_job(self) -> None:
        """Stop the job at its next report of progress or, in a long native call, by killing the process."""
        self.send("stop")
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(ChildDied):
            while (left := deadline - time.monotonic()) > 0:
                if self.receive(left) == "done":
                    return
            self.close()

    def close(self, patience: float = 0) -> int:
        self._pipe.close()
        return self.process.close(patience)
