"""A strict stand-in for a GPU, which needs CuPy and g++ but no card.

It is the real `Gpu` backend over a replacement for the `cupy` module. `arrays` has arrays that follow CuPy's
rules, and `kernels` runs the C++ that CuPy emits, watching for races and stray indices. NumPy and SciPy
stand in for CuPy's own kernels, cuFFT, cuBLAS and cuSOLVER.
"""

import sys

import pytest

from lowdisc.backend import devices
from tests.backend.simulated.counts import counting

__all__ = ["Simulated", "counting", "simulate_gpu"]


def Simulated(**card):
    """A stand-in with these `lanes` and properties of a `Card`. The test is skipped without CuPy."""
    pytest.importorskip("cupy")
    from tests.backend.simulated.device import SimulatedGpu

    return SimulatedGpu(**card)


def simulate_gpu(monkeypatch, **card):
    """Make `device="gpu"` mean a stand-in."""
    gpu = Simulated(**card)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.linalg", gpu.linalg)
    monkeypatch.setattr(devices, "_gpu", lambda: gpu)
    return gpu
