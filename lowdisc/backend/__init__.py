"""The only place that tells a CPU from a GPU.

Algorithms take a `Backend` and use its array module `xp` and its `fft`. Innermost loops are
written once, as described in `lowdisc.backend.kernels`, and run with `Backend.launch`.
"""

from lowdisc.backend.base import Array, Backend
from lowdisc.backend.devices import get_backend, gpu_available
from lowdisc.backend.kernels import DeviceKernel, deposit, formula, kernel, lane, lanes

__all__ = [
    "Array",
    "Backend",
    "DeviceKernel",
    "deposit",
    "formula",
    "get_backend",
    "gpu_available",
    "kernel",
    "lane",
    "lanes",
]
