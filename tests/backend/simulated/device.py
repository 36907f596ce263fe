"""The `Gpu` backend, with stand-ins for the card, its transforms and their plans."""

from collections import Counter, OrderedDict
from copy import copy
from dataclasses import dataclass
from functools import partial
from math import inf
from types import SimpleNamespace

import cupyx.scipy.fft
import numpy as np
import pytest
import scipy.fft
import scipy.linalg

from lowdisc.backend.gpu import Gpu
from tests.backend.simulated import kernels
from tests.backend.simulated.arrays import XP, Module, unwrap, wrap
from tests.backend.simulated.counts import count

_LAUNCH_WORK = 50_000


@dataclass
class Card:
    """A `cupy.cuda.Device`. By default it is an H100."""

    multiprocessors: int = 132
    compute_capability: str = "90"
    memory: int = 80 << 30
    error: Exception | None = None
    """What every synchronisation raises, as after a kernel's fault."""

    @property
    def attributes(self):
        return {"MultiProcessorCount": self.multiprocessors}

    @property
    def mem_info(self):
        return self.memory, self.memory

    def synchronize(self):
        count("synchronisations")
        if self.error:
            raise self.error


class PlanCache:
    """CuPy's cache of plans, which only a machine with a card can make."""

    def __init__(self):
        self.plans, self._size, self._bytes = OrderedDict(), 16, -1
        self.made = 0

    def set_size(self, size):
        self._size = size
        self._evict()

    def set_memsize(self, limit):
        self._bytes = limit
        self._evict()

    def get_curr_size(self):
        return len(self.plans)

    def get_curr_memsize(self):
        return sum(self.plans.values())

    def use(self, key, work_area):
        if work_area > self._bytes > 0:
            raise RuntimeError("the plan memsize is too large")
        self.made += self.plans.pop(key, None) is None
        self.plans[key] = work_area
        self._evict()

    def _evict(self):
        while len(self.plans) > self._size or 0 <= self._bytes < self.get_curr_memsize():
            self.plans.popitem(last=False)


def _transform(plans, name, x, *arguments, **options):
    """As in CuPy, the transformed axis is the contiguous one, and `overwrite_x` really spoils the input."""
    count("transforms")
    spoil = options.pop("overwrite_x", False)
    result = getattr(scipy.fft, name)(unwrap(x), *unwrap(arguments), **unwrap(options))
    plans.use((name, x.shape, result.shape), max(x.nbytes, result.nbytes))
    whole = x.memory.base is None and x.memory.flags.c_contiguous and x.dtype.kind == "c"
    if spoil and whole and name in ("fft", "ifft") and not arguments and "axis" not in options:
        x.memory[...] = result  # CuPy works in place.
        return x
    if spoil:
        x.memory.fill(np.nan)
    axis = options.get("axis", arguments[1] if len(arguments) > 1 and name[-1] != "n" else -1)
    return wrap(np.ascontiguousarray(result.swapaxes(axis, -1)).swapaxes(axis, -1))


def _solve_triangular(*arguments, **options):
    count("operations")
    solution = scipy.linalg.solve_triangular(*unwrap(arguments), check_finite=False, **options)
    return wrap(solution, "F")


class SimulatedGpu(Gpu):
    """Few `lanes` make small cases take the paths of large ones, with several blocks and several rounds.

    It skips the test once its kernels have done `most_work`, which is counted in accesses to memory.
    """

    linalg = SimpleNamespace(solve_triangular=_solve_triangular)

    def __init__(self, lanes=Gpu.lanes, most_work=inf, **card):
        self._work_left = most_work
        self.lanes, self.card, self.plans = lanes, Card(**card), PlanCache()
        self.largest_grids = Counter()
        """The most blocks that each kernel has had."""
        self.loaded = set()
        """The pairs of a kernel and the types of its arguments that have run."""
        runtime = {
            "cuda": SimpleNamespace(Device=lambda: self.card),
            "fft": SimpleNamespace(config=SimpleNamespace(get_plan_cache=lambda: self.plans)),
            "get_default_memory_pool": lambda: SimpleNamespace(free_all_blocks=lambda: None),
        }
        self.xp = copy(XP)
        vars(self.xp).update(runtime)
        names = [name for name in vars(cupyx.scipy.fft) if name.rstrip("n2").endswith(("fft", "dct", "dst"))]
        transforms = {name: partial(_transform, self.plans, name) for name in names}
        self._transforms = Module(scipy.fft, cupyx.scipy.fft, **transforms)
        super().__init__()

    def _load(self, kernel, types):
        self.loaded.add((kernel, types))

        def run(grid, block, values):
            count("launches")
            self.largest_grids[kernel] = max(self.largest_grids[kernel], *grid)
            self._work_left -= _LAUNCH_WORK + kernels.run(kernel, types, *grid, *block, values)
            if self._work_left < 0:
                pytest.skip("too long on the stand-in for a GPU, unless --simulate-gpu asks for it")

        return run
