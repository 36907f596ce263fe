"""The cores and the memory that this process may use: the machine's, within the limits of its cgroups."""

from functools import cache
from math import ceil

import proclimits
import psutil


@cache
def cores() -> int:
    """A quota of part of a core counts as a whole one."""
    allowed: int = len(psutil.Process().cpu_affinity()) if psutil.LINUX else psutil.cpu_count()
    return min(allowed, ceil(proclimits.get_cpu_limit() or allowed))


@cache
def memory() -> int:
    """In bytes."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else int(psutil.virtual_memory().total)
