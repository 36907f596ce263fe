"""CuPy and cuFFT."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import cupy
import cupyx.scipy.fft
import numpy as np
import numpy.typing as npt

from lowdisc.backend import cuda
from lowdisc.backend.base import Array, Backend, Item, Result
from lowdisc.backend.kernels import DeviceKernel

# CuPy keeps 16 plans by default, and one CBC step can use more lengths than that.
_FFT_PLANS = 4096


class Gpu(Backend):
    """The current CUDA device."""

    name = "gpu"
    xp = cupy
    fft = cupyx.scipy.fft
    batched_fft = False
    dense_limit = 1024

    def __init__(self) -> None:
        self.width = 8 * int(cupy.cuda.Device().attributes["MultiProcessorCount"])
        cupy.fft.config.get_plan_cache().set_size(_FFT_PLANS)

    def launch(self, kernel: DeviceKernel, count: int, *arguments: Any, cost: float = 1) -> None:
        if count == 0:
            return
        # An item as dear as a block is wide is taken to share its own work among the lanes.
        share = max(-(-count // (4 * self.width)), int(cuda.LANES // max(cost, 1)), 1)
        values = tuple(
            value if isinstance(value, cupy.ndarray) else np.asarray(value)[()]
            for value in (share, count, *arguments)
        )
        function = cuda.load(kernel, tuple(cuda.type_of(value) for value in values[2:]))
        function((-(-count // share),), (cuda.LANES,), values)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], cost: float) -> list[Result]:
        return [function(item) for item in items]

    def fft_share(self, size: int, fraction: float = 1) -> AbstractContextManager[None]:
        return nullcontext()

    def to_host(self, array: Array) -> npt.NDArray[Any]:
        return np.asarray(cupy.asnumpy(array))

    def total_memory(self) -> int:
        # The rest is for cuFFT's plans, and the copies that CuPy makes for its transforms.
        return int(0.7 * cupy.cuda.Device().mem_info[1])

    def release(self) -> None:
        cupy.fft.config.get_plan_cache().clear()
        cupy.get_default_memory_pool().free_all_blocks()
