"""Times and peak memory of calls."""

import ctypes
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from benchmarks.wide.case import Call, Seconds

_Result = TypeVar("_Result")

_BUDGET, _MOST_RUNS, _LONG = 0.2, 31, 2
_clock, _repeated = time.perf_counter, True


def choose(cpu_time: bool, once: bool) -> None:
    """For the whole run: this process's CPU time in place of the wall clock, and no repeated calls."""
    global _clock, _repeated
    _clock, _repeated = time.process_time if cpu_time else time.perf_counter, not once


def repeats(count: int) -> range:
    """For a case that repeats a call by itself."""
    return range(count if _repeated else 2)


def once(call: Call) -> Seconds:
    begun = _clock()
    result = call()  # Held, so that freeing it is not timed.
    return result if isinstance(result, Seconds) else Seconds(_clock() - begun)


def median_seconds(call: Call) -> float:
    """Over as many runs as fit the budget. The first only warms up, unless it is long and loaded no code."""
    modules, first = len(sys.modules), once(call)
    if first > _LONG * (1 if len(sys.modules) == modules else 5) or not _repeated:
        return float(first)
    times = [once(call)]
    while len(times) < _MOST_RUNS and (sum(times) < _BUDGET or (len(times) < 3 and sum(times) < 2 * _BUDGET)):
        times.append(once(call))
    return float(statistics.median(times))


def _status_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak_bytes(call: Callable[[], _Result]) -> tuple[_Result, int]:
    """The result, and how far the call raises this process's resident memory. It needs Linux and glibc."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    return call(), max(0, _status_bytes("VmHWM") - before)


@cache
def _seconds_per_byte() -> float:
    return median_seconds(lambda: np.ones(1 << 25)) / (8 << 25)


def writing(count: int) -> Call:
    """A floor: so many bytes, at the rate at which one thread fills a fresh array."""
    return lambda: Seconds(count * _seconds_per_byte())
