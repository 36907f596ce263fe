"""Loading kernels ahead of the requests that need them, and compiling those that the cache lacks."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress

from filelock import FileLock, Timeout

from lowdisc.model import Device

LOCKS = "LOWDISC_WARM_LOCKS"
"""The variable that names a folder for the locks of one machine's processes."""

Warmer = Callable[[Device], None]
"""Loads the kernels of one part of the library. Without it, the first request that uses them does."""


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
