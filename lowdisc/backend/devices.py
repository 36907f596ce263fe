"""Choosing a backend."""

from functools import cache
from importlib.util import find_spec
from typing import get_args

from lowdisc.backend.base import Backend
from lowdisc.backend.cpu import Cpu
from lowdisc.errors import InvalidRequest, Unavailable
from lowdisc.model import Device

# Below this many elements a pass, launching kernels takes a GPU longer than a CPU needs for the work.
GPU_SIZE = 1 << 18


@cache
def gpu_present() -> bool:
    """Whether CuPy is installed and finds a card, which may still be unusable."""
    if find_spec("cupy") is None:
        return False
    import cupy

    return bool(cupy.is_available())


@cache
def _cpu() -> Backend:
    return Cpu()


@cache
def _gpu() -> Backend:
    if not gpu_present():
        raise Unavailable("device: no GPU is usable here; install the `gpu` extra, or ask for `cpu`")
    try:
        from lowdisc.backend.gpu import Gpu

        return Gpu()
    except (ImportError, RuntimeError) as error:
        raise Unavailable(f"device: the GPU is not usable: {error}") from error


def gpu_available() -> bool:
    try:
        return gpu_present() and bool(_gpu())
    except Unavailable:
        return False


def get_backend(device: Device = "cpu", size: int = 0) -> Backend:
    """The backend for `device`; `auto` takes the faster one for arrays of `size` elements."""
    if device not in get_args(Device):
        raise InvalidRequest(f"device: must be one of {', '.join(get_args(Device))}, not {device!r}")
    if device == "gpu" or (device == "auto" and size >= GPU_SIZE and gpu_available()):
        return _gpu()
    return _cpu()
