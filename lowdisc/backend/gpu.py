"""CuPy and cuFFT."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from types import ModuleType
from typing import Any

import cupy
import cupyx.scipy.fft
import numpy as np
import numpy.typing as npt

from lowdisc.backend import cuda
from lowdisc.backend.base import Array, Backend, Item, Result
from lowdisc.backend.kernels import DeviceKernel

# CuPy keeps 16 plans by default, and one CBC step can use some hundred lengths.
_FFT_PLANS = 1024
# Parts of the card's memory. The rest is for the copies that CuPy makes for its transforms.
_FOR_ARRAYS, _FOR_PLANS = 0.7, 0.15


class Gpu(Backend):
    """The current CUDA device."""

    name = "gpu"
    xp = cupy
    batched_fft = False
    dense_limit = 4096
    lanes = 256
    """The threads of a block."""

    _transforms: ModuleType = cupyx.scipy.fft
    _load = staticmethod(cuda.load)

    def __init__(self) -> None:
        card = self.xp.cuda.Device()
        capability, oldest = int(card.compute_capability), min(cupy.cuda.nvrtc.getSupportedArchs())
        if capability < oldest:
            raise RuntimeError(
                f"its compute capability is {capability / 10}, "
                f"and this CUDA compiles only for {oldest / 10} and later"
            )
        self.width = 8 * int(card.attributes["MultiProcessorCount"])
        self._memory = int(card.mem_info[1])

    @property
    def fft(self) -> ModuleType:
        self._trim_plans()
        return self._transforms

    def _trim_plans(self) -> None:
        """Drop the plans that were used longest ago, until the rest fit. Each thread has its own."""
        plans = self.xp.fft.config.get_plan_cache()
        plans.set_size(_FFT_PLANS)
        plans.set_memsize(int(_FOR_PLANS * self._memory))
        plans.set_memsize(-1)  # While a limit stands, CuPy fails any transform whose own plan is past it.

    def parameter(self, array: npt.NDArray[Any]) -> Any:
        if array.nbytes > cuda.PARAMETER_BYTES:
            return self.xp.asarray(np.ascontiguousarray(array))
        return cuda.Parameter(array)

    def _argument(self, value: Any) -> tuple[cuda.Argument, Any]:
        """The type of a kernel's argument, and what CuPy takes for it."""
        if isinstance(value, self.xp.ndarray):
            return cuda.Argument(value.dtype, value.ndim, value._c_contiguous, value._index_32_bits), value
        if isinstance(value, cuda.Parameter):
            return value.type, value.packed
        scalar = np.asarray(value)[()]
        return cuda.Argument(scalar.dtype), scalar

    def launch(self, kernel: DeviceKernel, count: int, *arguments: Any, cost: float = 1) -> None:
        if count == 0:
            return
        # An item as dear as a block is wide is taken to share its own work among the lanes.
        share = max(-(-count // (4 * self.width)), int(self.lanes // max(cost, 1)), 1)
        types, values = zip(*map(self._argument, arguments), strict=True)
        grid = (int(-(-count // share)),)
        self._load(kernel, types)(grid, (self.lanes,), (np.int64(share), np.int64(count), *values))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], cost: float) -> list[Result]:
        return [function(item) for item in items]

    def fft_share(self, size: int, fraction: float = 1) -> AbstractContextManager[None]:
        return nullcontext()

    def to_host(self, array: Array) -> npt.NDArray[Any]:
        return np.asarray(self.xp.asnumpy(array))

    def all_to_host(self, arrays: list[Array]) -> list[npt.NDArray[Any]]:
        joined = self.to_host(self.xp.concatenate([array.ravel() for array in arrays]))
        ends = accumulate(array.size for array in arrays)
        return [joined[end - a.size : end].reshape(a.shape) for a, end in zip(arrays, ends, strict=True)]

    def total_memory(self) -> int:
        return int(_FOR_ARRAYS * self._memory)

    def release(self) -> None:
        self.xp.cuda.Device().synchronize()
        self._trim_plans()
        self.xp.get_default_memory_pool().free_all_blocks()

    def reported(self, error: BaseException) -> bool:
        # The driver, the runtime and each library have a class of their own, with no common base in CuPy.
        ours = type(error).__module__.startswith(("cupy_backends.", "cupy.cuda."))
        return ours and isinstance(error, RuntimeError)
