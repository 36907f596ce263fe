"""Translates kernels to CUDA with `cupyx.jit`. Only `load` needs a GPU.

`cupyx.jit.rawkernel` takes no compiler options, and NVRTC fuses multiplications with additions by
default. So this module takes the two steps of a raw kernel itself: `transpile`, `compile_with_cache`.
"""

import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import cupy
import numpy as np
import numpy.typing as npt
from cupy._core.core import compile_with_cache
from cupyx import jit
from cupyx.jit import _compile, _cuda_types

from lowdisc.backend import kernels
from lowdisc.backend.base import Array
from lowdisc.backend.kernels import DeviceKernel

PARAMETER_BYTES = 1 << 13
"""From CUDA 12.1 on, the arguments of a launch may take 32,764 bytes: three such arrays, and the rest."""


class Argument(NamedTuple):
    """The type of a kernel's argument; `ndim` is None for a scalar."""

    dtype: np.dtype[Any]
    ndim: int | None = None
    contiguous: bool = True
    small: bool = True
    """Whether 32 bits can index it."""
    by_value: bool = False
    """Whether it is a `Parameter`."""


class Translation(NamedTuple):
    name: str
    code: str
    options: tuple[str, ...]


class Parameter:
    """A small array that is passed by value, as its shape and then its elements."""

    def __init__(self, array: npt.NDArray[Any]) -> None:
        self.type = Argument(array.dtype, array.ndim, by_value=True)
        content = np.array(array.shape, np.int64).tobytes() + array.tobytes()
        size = 8 * array.ndim + PARAMETER_BYTES
        # CuPy passes a NumPy array of one element by value.
        self.packed = np.frombuffer(content.ljust(size, b"\0"), f"V{size}")


def _lane() -> Any:
    return np.int64(jit.threadIdx.x)


def _lanes() -> Any:
    return np.int64(jit.blockDim.x)


def _deposit(totals: Array, index: int, value: float) -> None:
    for step in range(5):
        value += jit.shfl_down_sync(0xFFFFFFFF, value, np.uint32(16 >> step), width=32)
    if jit.threadIdx.x % 32 == 0:
        jit.atomic_add(totals, index, value)


_PRIMITIVES: dict[Any, Any] = {kernels.lane: _lane, kernels.lanes: _lanes, kernels.deposit: _deposit}

_ENTRY = """
template <typename T, int ndim> struct Parameter {{ long long shape[ndim]; T data[{room} / sizeof(T)]; }};

extern "C" __global__ void {name}(long long share, long long count, {declarations}) {{
  long long first = blockIdx.x * share;
  {body}(first, min(first + share, count), {values});
}}
"""


def _for_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of `function` that sees CuPy for NumPy, and device functions for formulas."""
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        value = scope.get(name)
        if value is np:
            scope[name] = cupy
        elif hasattr(value, "py_func"):
            scope[name] = _device_function(_PRIMITIVES.get(value, value.py_func))  # type: ignore[union-attr]
    return FunctionType(function.__code__, scope)


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    return jit.rawkernel(mode="numpy", device=True)(_for_device(function))


def _type(argument: Argument) -> Any:
    if argument.ndim is None:
        return _cuda_types.Scalar(argument.dtype)
    return _cuda_types.CArray(argument.dtype, argument.ndim, argument.contiguous, argument.small)


def _passing(name: str, argument: Argument) -> tuple[str, str]:
    """How the entry point declares an argument, and how it hands it on."""
    kind = _type(argument)
    if not argument.by_value:
        return f"{kind} {name}", name
    # Without `__grid_constant__`, taking its address would give each thread a copy.
    declaration = f"const __grid_constant__ Parameter<{kind.child_type}, {argument.ndim}> {name}"
    return declaration, f"{kind}(const_cast<{kind.child_type}*>({name}.data), {name}.shape)"


def translate(kernel: DeviceKernel, arguments: tuple[Argument, ...]) -> Translation:
    """The CUDA source of a `__global__` function of (items per block, items, *arguments)."""
    types = [_type(argument) for argument in (Argument(np.dtype(np.int64)),) * 2 + arguments]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.* is experimental|Decorator .* may not supported")
        function = _for_device(kernel.function)
        body = _compile.transpile(function, ["__device__"], "numpy", types, _cuda_types.void)
    name = f"launch_{kernel.function.__name__}"
    passed = zip(*(_passing(f"a{i}", argument) for i, argument in enumerate(arguments)), strict=True)
    declarations, values = map(", ".join, passed)
    entry = _ENTRY.format(
        room=PARAMETER_BYTES, name=name, declarations=declarations, body=body.func_name, values=values
    )
    fused = "true" if kernel.reorder else "false"
    return Translation(name, body.code + entry, (*body.options, f"--fmad={fused}"))


@cache
def load(kernel: DeviceKernel, arguments: tuple[Argument, ...]) -> Any:
    """The compiled kernel, to be called with (grid, block, arguments)."""
    name, code, options = translate(kernel, arguments)
    return compile_with_cache(source=code, options=options).get_function(name)
