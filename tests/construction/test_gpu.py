"""What can be checked of the GPU path without a GPU, and with one, that both devices agree."""

import pytest

from lowdisc.backend.kernels import KERNELS
from lowdisc.construction.build import warm
from tests.backend.cuda_check import compile_for_gpu
from tests.backend.simulated import simulate_gpu
from tests.construction.oracle import build, power_law

OURS = [kernel for kernel in KERNELS if kernel.function.__module__.startswith("lowdisc.construction")]
ON_DEMAND = {
    "_run_vectors": {"search": "korobov"},
    "_find_shortest": {"criterion": "spectral"},
    "_find_strengths": {"kind": "sobol", "criterion": "t_value"},
}
"""The kernels that warming leaves out, to keep a first start short, each with a search that loads it."""
WARMED = [kernel for kernel in OURS if kernel.function.__name__ not in ON_DEMAND]
POD = {"type": "pod", "gamma": {"scale": 0.3, "decay": 3}, "order": {"factorial_power": 1}}
LOGNORMAL = {"type": "regularity", "model": "lognormal", "b": {"scale": 0.2, "decay": 1.4}}
LARGE = [
    {"n": 1 << 16, "dimension": 12, "weights": power_law(2)},
    {"n": 20_483, "dimension": 5, "alpha": 3, "weights": POD},
    {"n": 30_030, "dimension": 5, "alpha": 3, "weights": POD, "distinct": True},
    {"n": 1 << 14, "n_min": 64, "dimension": 5, "alpha": 2, "weights": POD, "criterion": "approximation"},
    {"n": 1 << 13, "dimension": 3, "kind": "polynomial_lattice", "interlacing": 4, "weights": POD},
    {"n": 1 << 13, "dimension": 5, "weights": LOGNORMAL},
]


def same(one, other):
    assert one.z == other.z
    assert one.criterion_by_dimension == pytest.approx(other.criterion_by_dimension, rel=5e-7, abs=0)


@pytest.mark.parametrize("fields", LARGE)
def test_every_device_gives_the_same_generator(backend, monkeypatch, fields):
    ours = build(backend, **fields)
    same(ours, build(simulate_gpu(monkeypatch), **fields))


def test_lanes_share_the_work(monkeypatch):
    fields = {"n": 128, "dimension": 3, "alpha": 4, "weights": POD}
    same(build(simulate_gpu(monkeypatch, lanes=3), **fields), build(**fields))


def test_warming_loads_every_kernel_of_fast_cbc():
    warm("cpu")
    loaded = [len(kernel.cpu.signatures) for kernel in WARMED]
    for fields in LARGE:
        build(**fields)
    assert loaded == [len(kernel.cpu.signatures) for kernel in WARMED] == [1] * len(WARMED)


@pytest.mark.parametrize("kernel", OURS, ids=lambda kernel: kernel.function.__name__)
def test_kernels_compile_for_a_gpu(kernel):
    warm("cpu")
    build(n=16, dimension=3, weights=POD, **ON_DEMAND.get(kernel.function.__name__, {}))
    compile_for_gpu(kernel)
