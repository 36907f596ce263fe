"""A stand-in for a GPU, which runs the GPU's side of every algorithm on the CPU.

Like CuPy's, its arrays refuse to meet host arrays, and it offers only names that CuPy has. It splits
launches as a GPU does. With several `lanes` it runs kernels as plain Python, one lane after another,
and raises `DataRace` if two of them share an element that one writes.
`pytest --simulate-gpu` runs every GPU test on it.
"""

import sys
from collections import Counter
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import inf
from types import FunctionType, SimpleNamespace

import numpy as np
import scipy.fft
import scipy.linalg

from lowdisc.backend import devices, kernels
from lowdisc.backend.cpu import Cpu
from tests.backend.races import WatchedArray, watch


def unwrap(value, host_allowed=False):
    if isinstance(value, DeviceArray):
        return value.view(np.ndarray)
    if isinstance(value, np.ndarray) and value.ndim and not host_allowed:
        raise TypeError("a host array was used on the device")
    if isinstance(value, dict):
        return {key: unwrap(item, host_allowed) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(unwrap(item, host_allowed) for item in value)
    return value


def wrap(value):
    if isinstance(value, np.ndarray | np.number | np.bool):
        return np.asarray(value).view(DeviceArray)
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return tuple(map(wrap, value)) if isinstance(value, tuple) else value


class DeviceArray(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return wrap(getattr(ufunc, method)(*unwrap(inputs), **unwrap(options)))

    def __setitem__(self, index, value):
        unwrap(self)[unwrap(index, True)] = unwrap(value)


class Namespace:
    def __init__(self, module, twin):
        self._module, self._twin = module, twin

    def __getattr__(self, name):
        if find_spec("cupy"):
            getattr(import_module(self._twin), name)
        member = getattr(self._module, name)
        if name == "linalg":
            return Namespace(member, "cupy.linalg")
        if not callable(member) or isinstance(member, type):
            return member
        uploads = name in ("array", "asarray")
        return lambda *args, **options: wrap(member(*unwrap(args, uploads), **unwrap(options)))


class Simulated(Cpu):
    name = "gpu"
    xp = Namespace(np, "cupy")
    fft = Namespace(scipy.fft, "cupyx.scipy.fft")
    batched_fft = False
    dense_limit = 1024

    def __init__(self, lanes=1, launches_watched=inf):
        self.width, self._lanes, self._lane = 5, lanes, 0
        self._launches_watched = launches_watched
        self.watched = Counter()
        """The launches of each kernel. Those past `launches_watched` run compiled, for speed."""
        self.shared_kernels = set()
        """The names of the kernels that have been watched with several blocks."""
        self._python = cache(self._python)

    def _python(self, function):
        primitives = {kernels.lane: lambda: self._lane, kernels.lanes: lambda: self._lanes}
        primitives[kernels.deposit] = WatchedArray.deposit
        scope = dict(function.__globals__)
        for name in function.__code__.co_names:
            if hasattr(value := scope.get(name), "py_func"):
                scope[name] = primitives.get(value) or self._python(value.py_func)
        return FunctionType(function.__code__, scope)

    def launch(self, kernel, count, *arguments, cost=1):
        # Blocks share state only if there are several, and items only if a block has several.
        share = max(count // 7, 1 + (count > 2))
        blocks = [(first, min(first + share, count)) for first in reversed(range(0, count, share))]
        self.watched[kernel] += 1
        if self._lanes == 1 or self.watched[kernel] > self._launches_watched:
            for block in blocks:
                kernel.cpu(*block, *unwrap(arguments))
            return
        function, (log, watched) = self._python(kernel.function), watch(kernel.function, unwrap(arguments))
        with np.errstate(all="ignore"):  # Compiled integers wrap around silently.
            for block in blocks:
                for self._lane in reversed(range(self._lanes)):  # noqa: B020
                    log.thread = (block[0] // share, self._lane)
                    function(*block, *watched)
        if len(blocks) > 1:
            self.shared_kernels.add(kernel.function.__name__)

    def map(self, function, items, cost):
        return [function(item) for item in items]

    def unshared(self):
        return self

    def fft_share(self, size, fraction=1):
        return nullcontext()

    def to_host(self, array):
        return np.array(unwrap(array, True))


def _solve_triangular(*arguments, **options):
    return wrap(scipy.linalg.solve_triangular(*unwrap(arguments), **options))


def simulate_gpu(monkeypatch, lanes=1, launches_watched=inf):
    """Make `device="gpu"` mean a simulated one."""
    simulated = Simulated(lanes, launches_watched)
    linalg = SimpleNamespace(solve_triangular=_solve_triangular)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.linalg", linalg)
    monkeypatch.setattr(devices, "_gpu", lambda: simulated)
    return simulated
