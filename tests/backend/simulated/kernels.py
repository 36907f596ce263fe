"""Runs the C++ that CuPy emits for a kernel, compiled by g++ and watched by `watch.cpp`.

What is compiled is kept in `__pycache__`, under the hash of its source, and shared between processes.
"""

import ctypes
import hashlib
import re
import subprocess
import threading
from functools import cache
from pathlib import Path
from unittest import mock

import cupy
import numpy as np
from filelock import FileLock
from numpy.lib.array_utils import byte_bounds

from lowdisc.backend import cuda
from tests.backend.simulated.arrays import DeviceArray, unwrap

_HERE = Path(__file__).parent
_COMMON = ["-std=c++17", "-fPIC", "-w", "-fno-exceptions", "-fno-strict-aliasing", f"-I{_HERE}"]
_WATCHED = [
    *["-O1", "-march=native", "-fwrapv", "-fvisibility=hidden", "-DCUPY_JIT_MODE"],
    *["-fsanitize=thread,shift-exponent,float-cast-overflow", "-fno-sanitize-recover=all"],
    *["--param=tsan-instrument-func-entry-exit=0", f"-I{cupy._core.core._get_header_dir_path()}"],
]
_FUSING = {
    "--fmad=true": ["-ffp-contract=fast", "-fexpensive-optimizations"],
    "--fmad=false": ["-ffp-contract=off"],
}
_RUNNING = threading.Lock()


class KernelFault(AssertionError):
    """A kernel did something whose outcome on a GPU is not defined, or is not the CPU's."""


def translate(kernel, types):
    """`cuda.translate`, which asks the device for its warp mask."""
    with mock.patch("cupy._core._full_mask", return_value=0xFFFFFFFF):
        return cuda.translate(kernel, types)


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _folder():
    sources = [path.read_text() for path in sorted([*_HERE.glob("*.h"), *_HERE.glob("*.cpp")])]
    folder = _HERE / "__pycache__" / _digest(sources, _COMMON, _WATCHED, _FUSING, cupy.__version__)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _built(name, *arguments, source=None):
    """The file that g++ makes from these arguments, or has made."""
    path = _folder() / name
    with FileLock(f"{path}.lock"):
        if not path.exists():
            command = ["g++", *_COMMON, *map(str, arguments), "-o", f"{path}.new"]
            done = subprocess.run(command, input=source, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            Path(f"{path}.new").rename(path)
    return path


@cache
def _watcher():
    return ctypes.CDLL(_built("watch.so", "-O2", "-shared", _HERE / "watch.cpp"), ctypes.RTLD_GLOBAL)


@cache
def _compiled(kernel, types):
    name, code, options = translate(kernel, types)
    code = re.sub(r"#include .*", "", code)
    code = re.sub(r"__grid_constant__ (Parameter<.*?>)", r"\1&", code)  # All threads share it.
    code += f'extern "C" __global__ void thread(void** arguments) {{ call({name}, arguments); }}'
    _watcher()
    header = _built("prelude.h.gch", *_WATCHED, "-x", "c++-header", _HERE / "prelude.h").with_suffix("")
    # Without the default libraries, the sanitizers' calls are left for the watcher.
    flags = [*_WATCHED, *_FUSING[options[-1]], "-include", header, "-shared", "-nodefaultlibs"]
    library = _built(f"{name}-{_digest(code, options)}.so", *flags, "-x", "c++", "-", source=code)
    return ctypes.CDLL(library).thread


def _as_passed(value):
    """An argument's bytes. A `CArray` is its address, size, shape and strides."""
    if isinstance(value, DeviceArray):
        array = value.memory
        return np.array([array.ctypes.data, array.size, *array.shape, *array.strides], np.int64)
    return np.asarray(value)


def _spans(arrays):
    """The begin, end and smallest item of the stretches of memory that the arrays cover."""
    spans = []
    for begin, end, item in sorted((*byte_bounds(array), array.itemsize) for array in arrays if array.size):
        if spans and begin < spans[-1][1]:
            spans[-1][1:] = max(end, spans[-1][1]), min(item, spans[-1][2])
        else:
            spans.append([begin, end, item])
    return spans


def run(kernel, types, blocks, lanes, values):
    """Launch a kernel, and count its accesses. `values` begin with a block's share and the count of items."""
    names = kernel.function.__code__.co_varnames[2:]
    given = list(zip(names, types, values[2:], strict=False))
    constants = {name: value.view(np.uint32) for name, kind, value in given if kind.by_value}
    arrays = {name: unwrap(value) for name, kind, value in given if np.ndim(value) and not kind.by_value}
    arrays |= constants
    thread, watcher, passed = _compiled(kernel, types), _watcher(), list(map(_as_passed, values))
    spans = _spans(arrays.values())
    histories = [np.zeros(((end - begin) // item, 3), np.int32) for begin, end, item in spans]
    for (begin, _, _), history in zip(spans, histories, strict=True):
        if any(begin == constant.ctypes.data for constant in constants.values()):
            history[:, 0] = -1  # As if others had read it, so that no thread may write it.
    rows = [
        (begin, end, item.bit_length() - 1, history.ctypes.data)
        for (begin, end, item), history in zip(spans, histories, strict=True)
    ]
    table, addresses = np.array(rows, np.int64), np.array([value.ctypes.data for value in passed])
    words = (addresses.ctypes.data, blocks, lanes, table.ctypes.data, len(rows))
    with _RUNNING:
        if not watcher.launch(thread, *map(ctypes.c_int64, words)) & 1:
            raise KernelFault(f"{kernel.function.__name__}: {_fault(watcher, arrays)}")
        return ctypes.c_long.in_dll(watcher, "accesses").value


def _fault(watcher, arrays):
    block, lane = (ctypes.c_uint.in_dll(watcher, name).value for name in ("blockIdx", "threadIdx"))
    address = ctypes.c_uint64.in_dll(watcher, "fault_address").value
    bounds = {name: byte_bounds(array) for name, array in arrays.items()}
    where = "".join(f", in `{name}`" for name, (begin, end) in bounds.items() if begin <= address < end)
    return (
        f"block {block}, lane {lane}{where}: {(ctypes.c_char * 200).in_dll(watcher, 'fault').value.decode()}"
    )
