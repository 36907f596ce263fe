"""Short vectors of doubles for kernels: `width()` neighbours, worked on at once.

Numba vectorises only an innermost loop, and only if it can tell its arrays apart. With these a kernel
does it itself, and can keep a sum over an inner loop in registers::

    for i in range(lane() * width(), length, lanes() * width()):
        store(y, i, load(y, i) + factor * load(x, i))

On a CPU a vector is four doubles. On a GPU, whose lanes are its vectors, it is one, and the functions
below mean what they say. Arrays are contiguous and have one axis. A CPU may fuse a multiplication of
vectors with an addition.

A kernel's cache does not watch this file: after a change here, delete the `__pycache__` of its users.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from lowdisc.backend.base import Array
from lowdisc.backend.kernels import Function

WIDTH = 4
"""The most doubles in a vector, on any device."""

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _Vector("Vector")
register_model(_Vector)(partial(models.PrimitiveModel, be_type=_DOUBLES))


def _teach(function: Any, kinds: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    """Make Numba compile a call with arguments of these kinds as `emit(builder, *arguments)`."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, given: Any, keywords: Any) -> Any:
            fits = len(given) == len(kinds) and all(map(isinstance, given, kinds))
            return result(*map(types.unliteral, given)) if fits else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, *kinds)(lower)


def _on_cpu(result: Any, emit: Callable[..., Any], *kinds: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _teach(function, kinds, result, emit)
        function.py_func = function  # type: ignore[attr-defined]
        return function

    return register


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(ir.Constant(_DOUBLES, None), value, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _load(builder: Any, data: Any, index: Any) -> Any:
    kind = ir.VectorType(data.type.pointee, WIDTH)
    found = builder.load(builder.bitcast(builder.gep(data, [index]), kind.as_pointer()), align=4)
    return found if kind == _DOUBLES else builder.sitofp(found, _DOUBLES)


def _spread_at(builder: Any, data: Any, index: Any) -> Any:
    return _spread(builder, builder.load(builder.gep(data, [index])))


def _total(builder: Any, vector: Any) -> Any:
    return reduce(builder.fadd, (builder.extract_element(vector, ir.IntType(32)(i)) for i in range(WIDTH)))


def _store(builder: Any, data: Any, index: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer()), align=8)


def _rint(builder: Any, vector: Any) -> Any:
    signature = ir.FunctionType(_DOUBLES, [_DOUBLES])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.rint.v{WIDTH}f64"), [vector]
    )


def _any_below(builder: Any, vector: Any, limit: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", vector, _spread(builder, limit)), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _transpose(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    pairs = [
        [_shuffle(builder, x, y, [i, i + 4, i + 2, i + 6]) for x, y in ((a, b), (c, d))] for i in range(2)
    ]
    rows = [_shuffle(builder, x, y, [i, i + 1, i + 4, i + 5]) for i in (0, 2) for x, y in pairs]
    return cgutils.pack_array(builder, rows)


def _arithmetic(name: str, builder: Any, left: Any, right: Any) -> Any:
    return getattr(builder, name)(_spread(builder, left), right, flags=["contract"])


for _operator, _name in [(operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")]:
    _teach(_operator, (_Vector, _Vector), _VECTOR, partial(_arithmetic, _name))
_teach(operator.mul, (types.Float, _Vector), _VECTOR, partial(_arithmetic, "fmul"))


@_on_cpu(types.int64, lambda builder: ir.IntType(64)(WIDTH))
def width() -> Any:
    """How many doubles a vector has."""
    return np.int64(1)


@_on_cpu(_VECTOR, _spread, types.Float)
def spread(value: Any) -> Any:
    """The vector whose entries are all `value`."""
    return np.float64(value)


@_on_cpu(_VECTOR, _load, types.Array, types.Integer)
def load(array: Array, index: Any) -> Any:
    """From an array of doubles, or of integers."""
    return np.float64(array[index])


@_on_cpu(_VECTOR, _spread_at, types.Array, types.Integer)
def spread_at(array: Array, index: Any) -> Any:
    """`spread(array[index])`, with no test for a negative index."""
    return array[index]


@_on_cpu(types.none, _store, types.Array, types.Integer, _Vector)
def store(array: Array, index: Any, vector: Any) -> None:
    array[index] = vector


@_on_cpu(_VECTOR, _rint, _Vector)
def nearest(vector: Any) -> Any:
    """The nearest whole numbers."""
    return np.rint(vector)


@_on_cpu(types.float64, _total, _Vector)
def total(vector: Any) -> Any:
    """The sum of the entries."""
    return vector


@_on_cpu(_VECTOR, _larger, _Vector, _Vector)
def larger(left: Any, right: Any) -> Any:
    return max(left, right)


@_on_cpu(types.boolean, _any_below, _Vector, types.Float)
def any_below(vector: Any, limit: Any) -> Any:
    return vector < limit


@_on_cpu(types.UniTuple(_VECTOR, WIDTH), _transpose, *[_Vector] * WIDTH)
def transpose(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The columns of the matrix with these rows."""
    return a, b, c, d
