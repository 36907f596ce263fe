"""What can be checked of the GPU path without a GPU, and with one, that both devices agree."""

import numpy as np
import pytest

from lowdisc.backend.kernels import KERNELS
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.arithmetic.machine import Workspace
from lowdisc.construction.build import warm
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.groups import IntegerGroup
from lowdisc.construction.search.cbc import Search
from lowdisc.spaces.requests import GeneratorRequest
from tests.backend.simulated import counting, simulate_gpu
from tests.backend.simulated.counts import count
from tests.construction.oracle import build, power_law

OURS = [kernel for kernel in KERNELS if kernel.function.__module__.startswith("lowdisc.construction")]
ON_DEMAND = {"_run_vectors", "_find_shortest", "_find_strengths"}
"""The kernels of other searches, which warming leaves out to keep a first start short."""
WARMED = [kernel for kernel in OURS if kernel.function.__name__ not in ON_DEMAND]
POD = {"type": "pod", "gamma": {"scale": 0.3, "decay": 3}, "order": {"factorial_power": 1}}
LOGNORMAL = {"type": "regularity", "model": "lognormal", "b": {"scale": 0.2, "decay": 1.4}}
LARGE = [
    {"n": 1 << 14, "dimension": 8, "weights": power_law(2)},
    {"n": 2063, "dimension": 5, "alpha": 3, "weights": POD},
    {"n": 2310, "dimension": 5, "alpha": 3, "weights": POD, "distinct": True},
    {"n": 1 << 11, "n_min": 64, "dimension": 5, "alpha": 2, "weights": POD, "criterion": "approximation"},
    {"n": 1 << 10, "dimension": 3, "kind": "polynomial_lattice", "interlacing": 4, "weights": POD},
    {"n": 1 << 10, "dimension": 5, "weights": LOGNORMAL},
]


def same(one, other):
    assert one.z == other.z
    assert one.criterion_by_dimension == pytest.approx(other.criterion_by_dimension, rel=5e-7, abs=0)


@pytest.mark.parametrize("fields", LARGE)
def test_every_device_gives_the_same_generator(backend, monkeypatch, fields):
    ours, gpu = build(backend, **fields), simulate_gpu(monkeypatch, lanes=3, multiprocessors=1)
    gpu.dense_limit = 24  # The stand-in is slow at direct sums.
    same(ours, build(gpu, **fields))


def test_lanes_share_the_work(monkeypatch):
    fields = {"n": 128, "dimension": 3, "alpha": 4, "weights": POD}
    same(build(simulate_gpu(monkeypatch, lanes=3), **fields), build(**fields))


def test_warming_loads_every_kernel_of_fast_cbc():
    warm("cpu")
    loaded = [len(kernel.cpu.signatures) for kernel in WARMED]
    for fields in LARGE:
        build(**fields)
    assert loaded == [len(kernel.cpu.signatures) for kernel in WARMED] == [1] * len(WARMED)


def component_counts(monkeypatch, first, more, **fields):
    """The calls and synchronisations of each of `more` components after the `first`."""
    gpu, marks = simulate_gpu(monkeypatch, lanes=2, multiprocessors=1), []
    add = Search.add

    def marked(*arguments):
        add(*arguments)
        marks.append((counts.calls, counts.synchronisations))

    monkeypatch.setattr(Search, "add", marked)
    with counting() as counts:
        build(gpu, dimension=first + more, **fields)
    return np.diff(marks[first - 1 :], axis=0)


@pytest.mark.parametrize("n", [1 << 12, 3**7, 2027])
def test_a_plain_component_takes_eight_calls_and_one_synchronisation(monkeypatch, n):
    calls, synchronisations = component_counts(monkeypatch, 3, 34, n=n, weights=power_law(2)).T
    assert calls.max() <= 8
    assert synchronisations.max() == 1


def test_a_component_in_fixed_point_takes_few_calls(monkeypatch):
    calls, _ = component_counts(monkeypatch, 3, 8, n=1 << 12, alpha=4, weights=power_law(8)).T
    assert calls.mean() <= 27


@pytest.mark.parametrize(("n", "most"), [(1 << 20, 8), (1_048_573, 8), (720720, 245)])
def test_a_large_scan_takes_few_calls(monkeypatch, n, most):
    """Kernels are counted but not run, since the stand-in would take minutes. 720720 has 240 divisors."""
    gpu = simulate_gpu(monkeypatch)
    monkeypatch.setattr(gpu, "launch", lambda *arguments, cost=1: count("launches"))
    setting = GeneratorRequest(n=n, dimension=3, weights=power_law(2)).setting()
    space = Workspace(IntegerGroup(gpu, n), make_criterion(setting), lambda: None, components=[1])
    machine = FloatMachine(space)
    for _ in range(2):
        with counting() as counts:
            machine.catch_up()
            machine.scan(0)
        space.components.append(1)
    assert counts.calls <= most
    assert counts.synchronisations == 1
