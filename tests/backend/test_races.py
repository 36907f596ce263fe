"""No kernel has a data race on a GPU. A new kernel needs a workload here that launches it."""

import ast
from importlib.resources import files

import numpy as np
import pytest

import lowdisc
from lowdisc.backend import deposit, kernel, lane, lanes
from lowdisc.generators import builtin
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.evaluate import evaluate
from lowdisc.problems.models import Elliptic, Keister
from tests.backend.races import DataRace
from tests.backend.simulated import Simulated, simulate_gpu

POD = {"type": "pod", "gamma": {"scale": 0.3, "decay": 3}, "order": {"factorial_power": 1}}


def lanes_share_scratch(first, last, x):
    x[first] = lane()


def blocks_share_scratch(first, last, x):
    x[lane()] = first


def reads_its_neighbour(first, last, x):
    for i in range(first + lane(), last, lanes()):
        x[i] = x[(i + 1) % len(x)]


def reads_a_total(first, last, x):
    deposit(x, 0, x[0])


def deposits_only(first, last, x):
    for i in range(first + lane(), last, lanes()):
        deposit(x, 0, x[1] + i)


@pytest.fixture
def launch(monkeypatch):
    monkeypatch.setattr("lowdisc.backend.kernels.KERNELS", [])
    gpu = Simulated(lanes=3)

    def run(function):
        gpu.launch(kernel(function), 12, x := gpu.xp.zeros(12))
        return gpu.to_host(x)

    return run


@pytest.mark.parametrize(
    "racy", [lanes_share_scratch, blocks_share_scratch, reads_its_neighbour, reads_a_total]
)
def test_the_detector_finds_a_race(launch, racy):
    with pytest.raises(DataRace, match=racy.__name__):
        launch(racy)


def test_shared_reads_and_atomic_sums_are_no_race(launch):
    assert launch(deposits_only)[0] == sum(range(12))


@pytest.mark.parametrize("start", [0, 1, 25])
@pytest.mark.parametrize("dimension", [1, 5, 8])
def test_owen_points_from_any_start(start, dimension):
    """The first segment of a slice begins in its middle, and the later ones share its scratch."""
    design = Design(
        generator="sobol", n=256, dimension=dimension, start=start, count=40, seed=1, randomize="owen"
    )
    gpu = Simulated(lanes=3)
    found = gpu.to_host(PointSet(builtin("sobol"), design, gpu).array())
    np.testing.assert_array_equal(found, design.points())


def make_points(gpu, monkeypatch):
    inputs = {
        "a": {"distribution": "triangular", "lower": 0, "mode": 0.2, "upper": 1},
        "b": {"distribution": "discrete", "values": [1, 2]},
        "c": {"distribution": "beta", "alpha": 2, "beta": 3},
        "d": {"distribution": "loguniform", "lower": 0.1, "upper": 1},
    }
    common = {"n": 64, "dimension": 5, "start": 7, "count": 17, "seed": 1, "replications": 2}
    for design in [
        {"generator": "lattice", "transform": "tent", "upper": 3},
        {"generator": "sobol", "measure": "brownian"},
        {"generator": "sobol", "randomize": "owen", "measure": "chebyshev"},
        {"generator": "iid", "measure": "brownian", "construction": "bridge"},
        {"generator": "iid", "dimension": 17, "count": 2},
        {"generator": "halton", "n": 30},
        {"generator": "kronecker"},
        {"generator": "latin", "n": 50},
        {"generator": "iid", "n": 1024, "count": 250, "measure": "normal"},
        {"generator": "sobol", "dimension": 4, "inputs": inputs, "correlation": [["a", "c", 0.5]]},
    ]:
        design = Design(**common | design)
        found = gpu.to_host(design.points(device="gpu"))
        np.testing.assert_allclose(found, design.points(), rtol=0, atol=1e-14)


def construct_rules(gpu, monkeypatch):
    # With these limits a small rule takes the paths of a large one.
    gpu.dense_limit, gpu.batched_fft = 2, True
    monkeypatch.setattr("lowdisc.construction.arithmetic.correlation._FOLD_FROM", 16)
    for fields in [{"n": 128, "alpha": 1}, {"n": 32, "n_min": 8, "alpha": 2}, {"n": 101, "alpha": 4}]:
        gpu.watched.clear()
        found = lowdisc.construct(dimension=3, weights=POD, device="gpu", **fields)
        assert found.z == lowdisc.construct(dimension=3, weights=POD, device="cpu", **fields).z


def search_rules(gpu, monkeypatch):
    construct_rules(gpu, monkeypatch)
    for fields in [
        {"search": "korobov"},
        {"criterion": "spectral"},
        {"kind": "sobol", "criterion": "t_value"},
    ]:
        gpu.watched.clear()
        found, wanted = (
            lowdisc.construct(n=32, dimension=3, weights=POD, device=on, **fields) for on in ("gpu", "cpu")
        )
        assert found.model_dump(include=found.point_fields) == wanted.model_dump(include=wanted.point_fields)


def solve_problems(gpu, monkeypatch):
    design = Design(generator="iid", n=70, dimension=2, seed=0)
    for problem in [Keister(), Elliptic(cells=3)]:
        found = gpu.to_host(evaluate(problem, PointSet(builtin("iid"), design, gpu)))
        np.testing.assert_allclose(found, evaluate(problem, PointSet(builtin("iid"), design)), rtol=1e-12)


def fit_surrogates(gpu, monkeypatch):
    x = np.random.default_rng(0).random((5, 2))
    for generator, n, options in [
        ("sobol", 1024, {"method": "gp", "alpha": 2}),
        ("lattice", 32, {"method": "gp", "alpha": 2}),
        ("lattice", 32, {"method": "kernel", "alpha": 2, "weights": POD}),
    ]:
        gpu.watched.clear()
        design = Design(generator=generator, n=n, dimension=2, seed=1)
        values = np.exp(np.sin(2 * np.pi * design.points()) @ [[0.5, 0.1], [0.2, 0.3]])
        found, wanted = (
            lowdisc.fit(design=design, values=values, device=on, **options) for on in ("gpu", "cpu")
        )
        np.testing.assert_allclose(found.predict(x).mean, wanted.predict(x).mean, rtol=1e-3)
        found.gradient(x)
    recipe = {"method": "dnn", "optimizer": "adam", "b": [1, 0.5], "width": [3], "max_epochs": 2}
    found, wanted = (lowdisc.fit(design=design, values=values, device=on, **recipe) for on in ("gpu", "cpu"))
    np.testing.assert_allclose(found.predict(x).mean, wanted.predict(x).mean, rtol=1e-5)


WORKLOADS = {
    ("generators/", "points/"): (make_points, 20),
    ("construction/",): (search_rules, 6),
    ("problems/",): (solve_problems, 2),
    ("surrogates/",): (fit_surrogates, 2),
}
"""For the kernels of some folders: what launches them, and how many launches of each to watch."""


def kernels_in(folders):
    package = files("lowdisc")
    return {
        node.name
        for folder in folders
        for path in (package / folder).rglob("*.py")
        if "@kernel" in (source := path.read_text())
        for node in ast.parse(source).body
        if any(ast.unparse(mark).startswith("kernel") for mark in getattr(node, "decorator_list", ()))
    }


@pytest.mark.parametrize("folders", WORKLOADS, ids="".join)
def test_every_kernel_runs_without_a_race(folders, monkeypatch):
    workload, launches = WORKLOADS[folders]
    gpu = simulate_gpu(monkeypatch, lanes=3, launches_watched=launches)
    workload(gpu, monkeypatch)
    assert kernels_in(folders) - gpu.shared_kernels == set()


def test_every_folder_with_kernels_has_a_workload():
    assert kernels_in([""]) == kernels_in([folder for folders in WORKLOADS for folder in folders])
