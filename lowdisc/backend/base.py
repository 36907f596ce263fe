"""What an algorithm may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from lowdisc.backend.kernels import DeviceKernel

Array: TypeAlias = Any
"""An array on a backend's device: NumPy's or CuPy's."""

Launch: TypeAlias = Callable[..., None]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Backend(ABC):
    """A device, with its arrays, transforms and kernels."""

    name: Literal["cpu", "gpu"]
    xp: ModuleType
    """`numpy` or `cupy`."""
    width: int
    """How many kernel calls run at once when the device is full."""
    batched_fft: bool
    """Whether many short transforms are faster than one long one of the same total size."""
    dense_limit: int
    """The size up to which a cyclic correlation is faster by direct sums than by transforms."""

    @property
    @abstractmethod
    def fft(self) -> ModuleType:
        """`scipy.fft` or `cupyx.scipy.fft`. Ask for it at each use, which is when old plans are dropped."""

    @abstractmethod
    def launch(self, kernel: "DeviceKernel", count: int, *arguments: Any, cost: float = 1) -> None:
        """Run `kernel` over `count` work items, each as dear as `cost` simple array elements."""

    def prepare(self, kernel: "DeviceKernel", count: int, *arguments: Any, cost: float = 1) -> Launch:
        """A `launch` to be repeated at little cost. Each call may add further arguments."""
        return partial(self.launch, kernel, count, *arguments, cost=cost)

    def parameter(self, array: npt.NDArray[Any]) -> Any:
        """A small host array as an argument that a kernel only reads. A launch may have three.

        On a GPU it travels inside the launch, which spares an upload.
        """
        return np.ascontiguousarray(array)

    @abstractmethod
    def map(self, function: Callable[[Item], Result], items: Iterable[Item], cost: float) -> list[Result]:
        """Apply `function` to independent items, at once if their total `cost` repays it."""

    def unshared(self) -> "Backend":
        """The backend for an item of `map` that is long enough to keep its thread busy by itself."""
        return self

    @abstractmethod
    def fft_share(self, size: int, fraction: float = 1) -> AbstractContextManager[None]:
        """Within this context, transforms of `size` elements may use `fraction` of the device."""

    @abstractmethod
    def to_host(self, array: Array) -> npt.NDArray[Any]:
        """The array in NumPy. It may share memory with the argument."""

    def all_to_host(self, arrays: list[Array]) -> list[npt.NDArray[Any]]:
        """`to_host` for several small arrays of one type, at the price of one wait for the device."""
        return arrays

    @abstractmethod
    def total_memory(self) -> int:
        """The bytes that arrays on this device can take."""

    @abstractmethod
    def release(self) -> None:
        """Give pooled memory back, between jobs. It raises any error that the device has yet to report."""

    def reported(self, error: BaseException) -> bool:
        """Whether this error came from the device, which the process then cannot trust again."""
        return False
