"""Times and peak memory of calls."""

import ctypes
import re
import statistics
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.wide.case import Call, Seconds

_BUDGET, _MOST_RUNS = 0.6, 31


def _once(call: Call) -> float:
    begun = time.perf_counter()
    result = call()  # Held, so that freeing it is not timed.
    return float(result) if isinstance(result, Seconds) else time.perf_counter() - begun


def median_seconds(call: Call) -> float:
    """Over as many runs as fit the budget. The first only warms up, unless it takes over 3 s."""
    first = _once(call)
    times = [first] if first > 3 else [_once(call)]
    while len(times) < _MOST_RUNS and (sum(times) < _BUDGET or (len(times) < 3 and sum(times) < 1.5)):
        times.append(_once(call))
    return statistics.median(times)


def _status_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def peak_bytes(call: Call) -> int:
    """How far the call raises this process's resident memory. It needs Linux and glibc."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    call()
    return max(0, _status_bytes("VmHWM") - before)


@cache
def _seconds_per_byte() -> float:
    return median_seconds(lambda: np.ones(1 << 25)) / (8 << 25)


def writing(count: int) -> Call:
    """A floor: so many bytes, at the rate at which one thread fills a fresh array."""
    return lambda: Seconds(count * _seconds_per_byte())
