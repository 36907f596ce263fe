"""Translates kernels to CUDA with `cupyx.jit`. Only `load` needs a GPU.

`cupyx.jit.rawkernel` takes no compiler options, and NVRTC fuses multiplications with additions by
default. So this module takes the two steps of a raw kernel itself: `transpile`, `compile_with_cache`.
"""

import linecache
import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy._core.core import compile_with_cache
from cupyx import jit
from cupyx.jit import _compile, _cuda_types

from lowdisc.backend import kernels
from lowdisc.backend.base import Array
from lowdisc.backend.kernels import DeviceKernel

LANES = 256


class Argument(NamedTuple):
    """The type of a kernel's argument; `ndim` is None for a scalar."""

    dtype: np.dtype[Any]
    ndim: int | None = None
    contiguous: bool = True
    small: bool = True
    """Whether 32 bits can index it."""


class Translation(NamedTuple):
    name: str
    code: str
    options: tuple[str, ...]


def type_of(value: Any) -> Argument:
    if isinstance(value, cupy.ndarray):
        return Argument(value.dtype, value.ndim, value._c_contiguous, value._index_32_bits)
    return Argument(value.dtype)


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
def {name}(share, count, {arguments}):
    first = np.int64(jit.blockIdx.x) * share
    body(first, min(first + share, count), {arguments})
"""


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    """A copy of `function` that sees CuPy for NumPy, and device functions for formulas."""
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        value = scope.get(name)
        if value is np:
            scope[name] = cupy
        elif hasattr(value, "py_func"):
            scope[name] = _device_function(_PRIMITIVES.get(value, value.py_func))  # type: ignore[union-attr]
    return jit.rawkernel(mode="numpy", device=True)(FunctionType(function.__code__, scope))


def translate(kernel: DeviceKernel, arguments: tuple[Argument, ...]) -> Translation:
    """The CUDA source of a `__global__` function of (items per block, items, *arguments)."""
    name = f"launch_{kernel.function.__name__}"
    source = _ENTRY.format(name=name, arguments=", ".join(f"a{i}" for i in range(len(arguments))))
    # cupyx.jit has no *args and reads a function's source, so the entry point is made as text.
    path = f"<{kernel.function.__module__}.{name}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    types = [
        _cuda_types.Scalar(argument.dtype) if argument.ndim is None else _cuda_types.CArray(*argument)
        for argument in (Argument(np.dtype(np.int64)),) * 2 + arguments
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.* is experimental|Decorator .* may not supported")
        scope = {"np": np, "jit": jit, "body": _device_function(kernel.function)}
        exec(compile(source, path, "exec"), scope)
        result = _compile.transpile(
            scope[name], ['extern "C"', "__global__"], "numpy", types, _cuda_types.void
        )
    fused = "true" if kernel.reorder else "false"
    return Translation(result.func_name, result.code, (*result.options, f"--fmad={fused}"))


@cache
def load(kernel: DeviceKernel, arguments: tuple[Argument, ...]) -> Any:
    """The compiled kernel, to be called with (grid, block, arguments)."""
    name, code, options = translate(kernel, arguments)
    return compile_with_cache(source=code, options=options).get_function(name)
