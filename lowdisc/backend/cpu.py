"""NumPy, SciPy's FFT and Numba, on a pool of threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import ModuleType
from typing import Any, cast

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.backend.base import Array, Backend, Item, Launch, Result
from lowdisc.backend.kernels import DeviceKernel
from lowdisc.common import machine

# Waking a thread takes about as long as this many simple array elements.
_THREAD_COST = 1 << 18


class Cpu(Backend):
    """Kernels release the GIL, so plain threads serve, and any thread may launch one."""

    name = "cpu"
    xp = np
    batched_fft = True  # SciPy vectorises across transforms, never within one.
    dense_limit = 130

    def __init__(self, threads: int | None = None) -> None:
        self.width = threads or max(1, int(os.environ.get("LOWDISC_THREADS", machine.cores())))
        self._pool = ThreadPoolExecutor(max(1, self.width - 1), "lowdisc")

    @property
    def fft(self) -> ModuleType:
        return cast(ModuleType, scipy.fft)  # It loads on first use, which spares the points.

    def unshared(self) -> Backend:
        return Cpu(1)

    def _threads(self, count: int, cost: float) -> int:
        return max(1, min(self.width, count, int(cost) // _THREAD_COST))

    def launch(self, kernel: DeviceKernel, count: int, *arguments: Any, cost: float = 1) -> None:
        parts = self._threads(count, count * cost)
        if parts == 1:
            kernel.cpu(0, count, *arguments)
        else:
            self.map(
                lambda part: kernel.cpu(count * part // parts, count * (part + 1) // parts, *arguments),
                range(parts),
                count * cost,
            )

    def prepare(self, kernel: DeviceKernel, count: int, *arguments: Any, cost: float = 1) -> Launch:
        if self._threads(count, count * cost) == 1:
            return partial(kernel.cpu, 0, count, *arguments)
        return super().prepare(kernel, count, *arguments, cost=cost)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], cost: float) -> list[Result]:
        numbered = list(enumerate(items))
        results: list[Any] = [None] * len(numbered)
        queue = iter(numbered)

        def drain() -> None:
            for index, item in queue:
                results[index] = function(item)

        # The caller works too, and never waits for a helper that has not begun: calls can nest.
        task = [drain]
        count = self._threads(len(numbered), cost) - 1
        helpers = [self._pool.submit(lambda: task[0]()) for _ in range(count)]
        try:
            drain()
        finally:
            begun = [helper for helper in helpers if not helper.cancel()]
            if begun:
                wait(begun)
            task.clear()  # A cancelled helper stays in the pool's queue, and would keep the arrays alive.
        for helper in begun:
            helper.result()
        return results

    def fft_share(self, size: int, fraction: float = 1) -> AbstractContextManager[None]:
        threads = self._threads(round(fraction * self.width), 2 * size)
        return scipy.fft.set_workers(threads) if threads > 1 else nullcontext()

    def to_host(self, array: Array) -> npt.NDArray[Any]:
        return np.asarray(array)

    def total_memory(self) -> int:
        return machine.memory()

    def release(self) -> None:
        """NumPy keeps no pool."""
