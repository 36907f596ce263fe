"""Loading kernels ahead of the requests that need them, and compiling those that the cache lacks."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress

from filelock import FileLock, Timeout

from lowdisc.model import Device
from lowdisc_workers.kinds.base import Warmer

LOCKS = "LOWDISC_WARM_LOCKS"
"""The environment variable that names a folder, where the processes of one machine keep these locks."""


def warm_up(warmers: Iterable[Warmer], device: Device) -> Iterator[str]:
    """Run each warmer once, yielding before each and while waiting, so that other work can go first.

    Processes take turns at a warmer: the first compiles its kernels, and the others load them from the cache.
    """
    folder, pending = os.environ.get(LOCKS), list(dict.fromkeys(warmers))
    while pending:
        yield "warming"
        lock = f"{folder}/{pending[0].__module__}.{device}"
        with suppress(Timeout), FileLock(lock, timeout=0.02, poll_interval=0.02) if folder else nullcontext():
            pending.pop(0)(device)
