"""Arrays that compute with NumPy, and refuse whatever CuPy's refuse.

They are no `ndarray`s, so they never pass for host arrays. Names and keywords are checked against the
installed CuPy. New arrays are laid out as CuPy's are, and `empty` ones hold garbage.
"""

import ast
import inspect
from functools import cache, partial

import cupy
import cupyx.scipy.special
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.backend.simulated.counts import count

_VIEWS = {"reshape", "ravel", "view", "swapaxes", "transpose", "squeeze", "diagonal", "split", "moveaxis"}
_VIEWS |= {"broadcast_to", "ascontiguousarray", "expand_dims", "atleast_1d", "atleast_2d"}
_KEEP_LAYOUT = _VIEWS | {"astype", "copy", "zeros_like", "ones_like", "empty_like", "zeros", "empty"}
_HOST_ONLY = {"may_share_memory", "shape", "ndim", "size", "iscomplexobj", "result_type", "next_fast_len"}
# The host must learn the size of their results.
_SYNCHRONISING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "compress"}
_UFUNC_KEYWORDS = {"out", "dtype", "casting"}


def unwrap(value, host_allowed=False):
    """NumPy's view of the device's arrays in `value`."""
    if isinstance(value, DeviceArray):
        return value.memory
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a host array was used on the device")
    if type(value) is dict:
        return {key: unwrap(item, host_allowed) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(unwrap(item, host_allowed) for item in value)
    return value


def wrap(value, order="K"):
    """Even a single number stays on the device."""
    if isinstance(value, np.ndarray | np.number | np.bool):
        return DeviceArray(np.asarray(value, order=order))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(wrap(item, order) for item in value)
    return value


@cache
def _signature(twin):
    """Of a function of CuPy's. A compiled one has it in its docstring, if anywhere."""
    if inspect.isfunction(twin):
        return inspect.signature(twin)
    header = (twin.__doc__ or "").partition("\n")[0].partition("(")[2].rpartition(")")[0]
    try:
        names = [argument.arg for argument in ast.parse(f"def f({header}): 0").body[0].args.args]
    except SyntaxError:
        return None
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    named = header and "*" not in header
    return inspect.Signature([inspect.Parameter(name, kind, default=0) for name in names]) if named else None


def _call(name, twin, function, *arguments, **options):
    """Call NumPy's `function` in place of CuPy's `twin`."""
    if signature := _signature(twin):
        signature.bind(*arguments, **options)
    with np.errstate(all="ignore"):
        result = function(*unwrap(arguments), **unwrap(options))
    if name in _HOST_ONLY:
        return result
    if name.startswith("empty"):
        result.ravel("K").view(np.uint8).fill(255)  # NaN, or −1.
    elif name not in _VIEWS or not _is_view(result, arguments[0]):
        count("operations")
    if name in _SYNCHRONISING:
        count("synchronisations")
    return options["out"] if options.get("out") is not None else wrap(result, "CK"[name in _KEEP_LAYOUT])


def _is_view(result, source):
    return isinstance(result, list) or not result.size or np.may_share_memory(result, source.memory)


def _ufunc(ufunc, *inputs, **options):
    if extra := set(options) - _UFUNC_KEYWORDS:
        raise TypeError(f"CuPy's ufuncs do not take {extra}")
    if any(isinstance(value, list | tuple) for value in inputs):
        raise TypeError("CuPy's ufuncs do not take sequences")
    if isinstance(options.get("out"), tuple) and ufunc.nout == 1:
        (options["out"],) = options["out"]
    return _call("ufunc", _ufunc_twin, ufunc, *inputs, **options)


def _ufunc_twin(*inputs, **options):
    """Takes anything."""


def _index(index):
    """For NumPy, and whether it picks by arrays. CuPy uploads those that are on the host."""
    parts = index if isinstance(index, tuple) else (index,)
    arrays = [part for part in parts if isinstance(part, DeviceArray | np.ndarray | list)]
    for part in arrays:
        if not isinstance(part, DeviceArray):
            count("uploads")
        if np.asarray(unwrap(part, True)).dtype == bool:
            count("synchronisations")
    return unwrap(parts, True), bool(arrays)


class DeviceArray(NDArrayOperatorsMixin):
    __slots__ = ("memory",)
    __hash__ = None

    def __init__(self, memory):
        self.memory = memory

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        twin, member = getattr(cupy.ndarray, name), getattr(self.memory, name)
        if callable(member):
            return partial(_call, name, twin, getattr(np.ndarray, name), self)
        return wrap(member) if isinstance(member, np.ndarray) else member

    @property
    def _c_contiguous(self):
        return self.memory.flags.c_contiguous

    @property
    def _index_32_bits(self):
        owner = self.memory if self.memory.base is None else self.memory.base
        return owner.nbytes <= 1 << 31

    def get(self):
        count("synchronisations")
        return self.memory.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self):
        return self.get().tobytes()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __complex__(self):
        return complex(self.get())

    def __format__(self, form):
        return format(self.get(), form)

    def __repr__(self):
        return f"DeviceArray({self.memory!r})"

    def __len__(self):
        return len(self.memory)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __array__(self, *_, **__):
        raise TypeError("a device array was used on the host")

    def __getitem__(self, index):
        parts, picks = _index(index)
        if picks:
            count("operations")
            return wrap(self.memory[parts], "C")
        # Even one element is a view.
        return wrap(self.memory[parts if Ellipsis in parts else (*parts, ...)])

    def __setitem__(self, index, value):
        parts, picks = _index(index)
        if not isinstance(value, DeviceArray) and np.ndim(value):
            if not picks:
                raise TypeError("a host array was assigned to a slice on the device")
            count("uploads")
        value = unwrap(value, True)
        if not picks and isinstance(value, np.ndarray) and _same(self[index].memory, value):
            return  # The last step of `x[a:b] += y`.
        count("operations")
        if picks:
            self._scatter(parts, value)
        else:
            self.memory[parts] = value

    def _scatter(self, parts, value):
        meant = self.memory[parts]
        meant[...] = value
        self.memory[parts] = meant
        if not np.array_equal(self.memory[parts], meant, equal_nan=True):
            raise IndexError("an index repeats, so a GPU might store either value")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        twin = getattr(cupy, ufunc.__name__, None) or getattr(cupyx.scipy.special, ufunc.__name__)
        if method != "__call__":
            return _call(method, getattr(twin, method), getattr(ufunc, method), *inputs, **options)
        if ufunc.__name__ in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
            inputs = [x.item() if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs]
        return _ufunc(ufunc, *inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        module = XP
        for name in function.__module__.split(".")[1:]:
            module = getattr(module, name)
        return getattr(module, function.__name__)(*arguments, **options)


def _same(one, other):
    return one.__array_interface__ == other.__array_interface__


class Module:
    """Offers the functions of `module` that CuPy's `twin` has too, for device arrays."""

    def __init__(self, module, twin, **replaced):
        self._module, self._twin = module, twin
        vars(self).update(replaced)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        twin, member = getattr(self._twin, name), getattr(self._module, name)
        if isinstance(member, np.ufunc):
            return partial(_ufunc, member)
        if callable(member) and not isinstance(member, type):
            return partial(_call, name, twin, member)
        return member


def _array(source, dtype=None, copy=True, order="K"):
    if isinstance(source, DeviceArray):
        result = np.array(source.memory, dtype, copy=copy or None, order=order)
        if result is not source.memory:
            count("operations")
        return wrap(result)
    on_device = isinstance(source, list | tuple) and any(isinstance(item, DeviceArray) for item in source)
    if on_device and not all(isinstance(item, DeviceArray) for item in source):
        raise TypeError("a list has both host values and device arrays")
    count("operations" if on_device else "uploads")
    result = np.array(unwrap(source, True), dtype, order=order)
    if result.dtype.kind not in "biufc" or result.dtype in (np.longdouble, np.clongdouble):
        raise TypeError(f"CuPy has no arrays of {result.dtype}")
    return wrap(result)


def _cholesky(matrix):
    """CuPy does not raise where the factorisation breaks down."""
    try:
        return _call("cholesky", cupy.linalg.cholesky, np.linalg.cholesky, matrix)
    except np.linalg.LinAlgError:
        return wrap(np.full(matrix.shape, np.nan))


XP = Module(
    np,
    cupy,
    ndarray=DeviceArray,
    array=_array,
    asarray=lambda a, dtype=None, order=None: _array(a, dtype, False, order or "K"),
    asnumpy=lambda array: array.get() if isinstance(array, DeviceArray) else np.asarray(array),
    linalg=Module(np.linalg, cupy.linalg, cholesky=_cholesky),
)
