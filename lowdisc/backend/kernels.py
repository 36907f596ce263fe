"""Innermost loops, written once and compiled for either device.

A kernel handles the work items `first` to `last`, and shares them among its lanes::

    @kernel
    def scale(first: int, last: int, x: Array, factor: float) -> None:
        for i in range(first + lane(), last, lanes()):
            x[i] *= factor

    backend.launch(scale, len(x), x, 2.0)

A CPU thread is one lane, so Numba sees a plain loop and vectorises it. On a GPU the lanes are the
threads of a block. Lanes are never synchronised: none may read what another writes.

Kernels and formulas keep to the Python that both compilers know: numbers, tuples, indexing,
`range`, `min`, `max`, and NumPy's scalar types and functions under the name `np`. No slices, no
allocation, and a variable keeps one type. Neither device fuses a multiplication with an addition
unless the kernel is marked `reorder`, so plain arithmetic gives the same bits on both.

Numba's disk cache watches only a kernel's own file, so a formula stays in the file of its kernels.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.extending import register_jitable

from lowdisc.backend.base import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

KERNELS: list["DeviceKernel"] = []
"""Every kernel defined so far."""


class DeviceKernel:
    """A loop for `Backend.launch`."""

    def __init__(self, function: Callable[..., None], reorder: bool) -> None:
        self.function = function
        self.reorder = reorder
        fastmath = {"reassoc", "contract", "nsz"} if reorder else False
        # A kernel allocates nothing, and compiles much sooner without the code that counts references.
        self.cpu = numba.njit(function, nogil=True, cache=True, _nrt=False, fastmath=fastmath, **_OPTIONS)
        KERNELS.append(self)


@overload
def kernel(function: Callable[..., None], /) -> DeviceKernel: ...
@overload
def kernel(*, reorder: bool) -> Callable[[Callable[..., None]], DeviceKernel]: ...
def kernel(function: Callable[..., None] | None = None, /, *, reorder: bool = False) -> Any:
    """Make a `DeviceKernel`. With `reorder`, the compiler may regroup sums and fuse multiplications."""
    return DeviceKernel(function, reorder) if function else lambda function: DeviceKernel(function, reorder)


def formula(function: Function) -> Function:
    """Make a function that kernels on either device can call. Called from Python, it is not compiled."""
    function.py_func = function  # type: ignore[attr-defined]
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@formula
def lane() -> int:
    """The number of this lane."""
    return 0


@formula
def lanes() -> int:
    """How many lanes share the work items."""
    return 1


@formula
def deposit(totals: Array, index: int, value: float) -> None:
    """Add every lane's `value` to `totals[index]` (float64). All lanes must call it together."""
    totals[index] += value
