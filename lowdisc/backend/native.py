"""Calling a prepared launch from compiled code on a CPU, where Python's own work would take longer than it.

The call goes by address. If it went by name, Numba would compile a copy of the kernel into its caller.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import numba
from numba import types
from numba.core import cgutils
from numba.core.dispatcher import Dispatcher
from numba.extending import intrinsic

from lowdisc.backend.kernels import Function


def compiled(function: Function) -> Function:
    """Compile a function for the CPU alone. Like a kernel, it may allocate nothing."""
    options = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, **options))


@cache
def _address(function: Any) -> int:
    (found,) = function.overloads.values()
    return int(found.library.get_pointer_to_function(found.fndesc.llvm_func_name))


def native(launch: Callable[..., object]) -> tuple[Any, ...] | None:
    """What `invoke` takes for a launch. None unless that is one call on one thread, of a function that
    has been compiled for one signature. The arguments of `invoke` must have its types."""
    if not isinstance(launch, partial) or not isinstance(launch.func, Dispatcher):
        return None
    if len(launch.func.overloads) != 1:
        return None
    return _address(launch.func), *launch.args


@intrinsic  # type: ignore[untyped-decorator]
def invoke(typing: Any, launch: Any, further: Any) -> Any:
    """Carry out a `native` launch, with a tuple of further arguments."""
    kinds = [types.unliteral(kind) for kind in (*launch.types[1:], *further.types)]

    def emit(context: Any, builder: Any, signature: Any, tuples: Any) -> Any:
        address, *arguments = (value for one in tuples for value in cgutils.unpack_tuple(builder, one))
        kind = context.call_conv.get_function_type(types.none, kinds)
        function = builder.inttoptr(address, kind.as_pointer())
        result = cgutils.alloca_once(builder, kind.args[0].pointee)
        raised = cgutils.alloca_once(builder, kind.args[1].pointee)
        builder.call(
            function, [result, raised, *context.get_arg_packer(kinds).as_arguments(builder, arguments)]
        )
        return context.get_dummy_value()

    return types.none(launch, further), emit
