"""Loading kernels ahead of the requests that need them, and compiling those that the cache lacks."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from lowdisc.model import Device

LOCKS = "LOWDISC_WARM_LOCKS"
"""The environment variable that names a folder, where the processes of one machine keep these locks."""
API_IS_WARM = "api-is-warm"
"""A file in that folder, which the API makes once it has loaded its kernels."""

_POLL_SECONDS = 0.02


@contextmanager
def _rare_collections() -> Iterator[None]:
    """The compiler makes millions of objects, which Python would look through again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def warm_up(warmers: Iterable[Callable[[Device], None]], device: Device) -> Iterator[str]:
    """Run each warmer once, yielding before each and while waiting, so that other work can go first.

    Processes share the compiling: one that finds another at a warmer goes on to its next, and later loads
    those kernels from the cache.
    """
    folder, pending = os.environ.get(LOCKS), deque(dict.fromkeys(warmers))
    while pending:
        yield "warming"
        lock = FileLock(
            f"{folder}/{pending[0].__module__}.{device}", _POLL_SECONDS, poll_interval=_POLL_SECONDS
        )
        try:
            with lock if folder else nullcontext(), _rare_collections():
                pending.popleft()(device)
        except Timeout:
            pending.rotate(-1)


def warm_api(warmers: Iterable[Callable[[Device], None]]) -> None:
    """Run them all, and tell the supervisor, which waits for that even if one has failed."""
    try:
        deque(warm_up(warmers, "cpu"), 0)
    finally:
        if folder := os.environ.get(LOCKS):
            Path(folder, API_IS_WARM).touch()
