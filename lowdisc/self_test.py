"""Small cases that between them run every kernel, on which a GPU must give the CPU's answers.

A GPU worker runs them before it takes a job. The tests fail if a kernel has no case that would notice
its failure.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import lowdisc
from lowdisc.backend import get_backend
from lowdisc.backend.dense import Cholesky
from lowdisc.errors import Unavailable
from lowdisc.generators import builtin
from lowdisc.model import Device
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.evaluate import evaluate
from lowdisc.problems.models import AnyProblem, Elliptic, Keister
from lowdisc.surrogates.dnn.full_batch import times_sigmoid_slope
from lowdisc.surrogates.spectral.groups import group_of
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.weights import KernelWeights

_POD = {"type": "pod", "gamma": {"scale": 0.3, "decay": 3}, "order": {"factorial_power": 1}}
_INPUTS = {
    "a": {"distribution": "triangular", "lower": 0, "mode": 0.2, "upper": 1},
    "b": {"distribution": "discrete", "values": [1, 2]},
    "c": {"distribution": "beta", "alpha": 2, "beta": 3},
    "d": {"distribution": "loguniform", "lower": 0.1, "upper": 1},
}
_NEW_POINTS = np.array([[0.1, 0.7], [0.45, 0.2], [0.9, 0.55]])


class Case(NamedTuple):
    compute: Callable[[Device], Iterator[Any]]
    """Yields numbers or arrays, of either device."""
    tolerance: float = 1e-10
    """Relative to the largest entry of each array."""


def _points(device: Device, **fields: Any) -> Iterator[Any]:
    common = {"n": 1024, "dimension": 5, "start": 7, "count": 300, "seed": 1, "replications": 2}
    yield Design.model_validate(common | fields).points(device=device)


def _construct(device: Device, **fields: Any) -> Iterator[Any]:
    rule = lowdisc.construct(dimension=3, weights=_POD, device=device, **fields)
    yield Design(generator=rule, seed=1).points()
    yield np.array(rule.criterion_value)


def _solve(device: Device, problem: AnyProblem) -> Iterator[Any]:
    design = Design(generator="iid", n=300, dimension=2, seed=0)
    yield evaluate(problem, PointSet(builtin("iid"), design, get_backend(device)))


def _invariant_kernel(device: Device, generator: str) -> Iterator[Any]:
    design = Design(generator=generator, n=2048, dimension=2, seed=1)
    group = group_of(PointSet(builtin(generator), design, get_backend(device)))
    assert group is not None
    for alpha in ([1, 2], [3, 4]):
        kernel = InvariantKernel(group, np.array(alpha), KernelWeights(np.array([[0.5], [0.2]])))
        yield kernel.eigenvalues
        yield kernel.slopes(kernel.eigenvalues)
        yield (rows := kernel.rows(_NEW_POINTS))
        yield kernel.gradient(_NEW_POINTS, rows)


def _fit(device: Device, **options: Any) -> Iterator[Any]:
    design = Design(generator="lattice", n=32, dimension=2, seed=1)
    values = np.exp(np.sin(2 * np.pi * design.points()) @ [0.5, 0.2])
    yield lowdisc.fit(design=design, values=values, device=device, **options).predict(_NEW_POINTS).mean


def _sigmoid_slopes(device: Device) -> Iterator[Any]:
    """Adam's steps hardly depend on the size of a gradient, so a fit would not show this one."""
    backend = get_backend(device)
    values, slopes = (backend.xp.arange(600, dtype=np.float32) / 600 for _ in range(2))
    backend.launch(times_sigmoid_slope, len(slopes), slopes, values)
    yield slopes


def _factorise(device: Device) -> Iterator[Any]:
    backend, matrix = get_backend(device), 0.5 ** abs(np.arange(40) - np.arange(40)[:, None])
    factor = Cholesky.of(backend, backend.xp.array(matrix))
    assert factor is not None
    yield factor.inverse()
    yield Cholesky.of(backend, backend.xp.array(matrix - np.eye(40) / 2)) is None


CASES = {
    "lattice points": Case(partial(_points, generator="lattice", transform="tent", upper=3)),
    "Sobol' paths": Case(partial(_points, generator="sobol", measure="brownian")),
    "Owen's scramble": Case(partial(_points, generator="sobol", randomize="owen", measure="chebyshev")),
    "Brownian bridges": Case(partial(_points, generator="iid", measure="brownian", construction="bridge")),
    "wide independent points": Case(partial(_points, generator="iid", dimension=17)),
    "Halton points": Case(partial(_points, generator="halton")),
    "Kronecker points": Case(partial(_points, generator="kronecker")),
    "a Latin hypercube": Case(partial(_points, generator="latin")),
    "named inputs": Case(
        partial(_points, generator="sobol", dimension=4, inputs=_INPUTS, correlation=[["a", "c", 0.5]])
    ),
    "CBC": Case(partial(_construct, n=8192), 1e-6),
    "embedded CBC": Case(partial(_construct, n=8192, n_min=8, alpha=2), 1e-6),
    "CBC in fixed point": Case(partial(_construct, n=2053, alpha=4), 1e-6),
    "CBC for a composite n": Case(partial(_construct, n=840), 1e-6),
    "Korobov's search": Case(partial(_construct, n=64, search="korobov"), 1e-6),
    "the spectral test": Case(partial(_construct, n=32, criterion="spectral"), 1e-6),
    "t-values": Case(partial(_construct, n=32, kind="sobol", criterion="t_value"), 1e-6),
    "CBC by transforms": Case(partial(_construct, n=1 << 15), 1e-6),
    "Keister's function": Case(partial(_solve, problem=Keister())),
    "the elliptic problem": Case(partial(_solve, problem=Elliptic(cells=3))),
    "a kernel on a lattice": Case(partial(_invariant_kernel, generator="lattice")),
    "a kernel on a net": Case(partial(_invariant_kernel, generator="sobol")),
    "an interpolant": Case(partial(_fit, method="kernel", alpha=2, weights=_POD), 1e-8),
    "a sigmoid's slope": Case(_sigmoid_slopes, 1e-6),
    "a network": Case(
        partial(_fit, method="dnn", optimizer="adam", b=[1, 0.5], width=[3], max_epochs=9), 1e-5
    ),
    "a dense solve": Case(_factorise),
}


def check(name: str) -> None:
    """Raise `Unavailable`, with the cause, unless the GPU gives the CPU's answers in this case."""
    (compute, tolerance), gpu = CASES[name], get_backend("gpu")
    try:
        answers = [gpu.to_host(answer).astype(float) for answer in compute("gpu")]
    except Exception as error:
        raise Unavailable(f"the GPU failed its test of {name}: {type(error).__name__}: {error}") from error
    for found, wanted in zip(answers, compute("cpu"), strict=True):
        gap = abs(found - wanted).max()
        if not gap <= tolerance * np.abs(wanted).max():
            raise Unavailable(f"the GPU failed its test of {name}: it differs from the CPU by {gap:.2g}")


def check_gpu() -> None:
    """`check` every case."""
    for name in CASES:
        check(name)
