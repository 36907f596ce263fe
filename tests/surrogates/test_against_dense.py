"""Every fast path beside the slow one that defines it."""

from itertools import product
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter
from scipy.linalg import hadamard

from lowdisc.backend.bits import first_digit, fraction
from lowdisc.spaces.weights import ExplicitWeights
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Objective, Parameters
from lowdisc.surrogates.spectral.cosets import cosets_of
from lowdisc.surrogates.spectral.groups import LatticeGroup, NetPointGroup
from lowdisc.surrogates.spectral.multi_indices import largest
from lowdisc.surrogates.spectral.weights import KernelWeights
from tests.surrogates.dense import (
    BIG,
    DESIGNS,
    Process,
    design_of,
    fit,
    legendre,
    point_set,
    points_of,
    smooth,
    spod,
)

GAMMA = [0.7, 0.2, 1.3]
X = np.random.default_rng(0).random((7, 3))
WEIGHTS = {
    "product": ({"gamma": GAMMA}, lambda u: prod(GAMMA[j] for j in u)),
    "pod": ({"gamma": GAMMA, "order": [0.5, 2, 3]}, spod([[g] for g in GAMMA], [0.5, 2, 3])),
    "order_dependent": ({"order": [0.5, 0, 0.2]}, spod([[1]] * 3, [0.5, 0, 0.2])),
    "spod": (
        {"gamma": [[0.7, 0.3], [0.2, 0.1], [0.4]], "order": [1, 2, 6, 24]},
        spod([[0.7, 0.3], [0.2, 0.1], [0.4]], [1, 2, 6, 24]),
    ),
}


@pytest.mark.parametrize(
    ("mean", "trend", "alpha"),
    [(0.4, False, (1, 2, 4)), (None, False, (3, 1, 2)), (None, True, (2, 3, 1)), (1.5, True, (4, 2, 2))],
)
@pytest.mark.parametrize("name", DESIGNS)
def test_posterior(backend, name, mean, trend, alpha):
    design, given = design_of(name), {"gamma": GAMMA, "scale": 2.5, "nugget": 0.01, "mean": mean}
    y = smooth(points_of(design))
    model = fit(
        design=design,
        values=y,
        alpha=alpha,
        hyperparameters=given,
        trend=trend,
        calibrate=False,
        device=backend.name,
    )
    dense = Process(
        design, alpha, WEIGHTS["product"][1], 2.5, 0.01, mean, legendre(model.trend) if trend else None
    )
    expected, covariance = dense.posterior(y, X)
    found = model.predict(X, variance=True)
    assert_allclose(found.mean, expected, rtol=1e-7)
    assert_allclose(model.predict(X).mean, expected, rtol=1e-7)
    assert_allclose(found.variance, covariance.diagonal(), rtol=1e-6)
    assert_allclose(model.covariance(X), covariance, atol=1e-6)
    if mean is None and (trend or "tent" in name):
        assert_allclose(model.result["loo"]["rmse"], np.sqrt(np.mean(dense.loo_residuals(y) ** 2)), rtol=1e-5)
    integral = dense.integral(y)
    assert_allclose([model.result["integral"][key] for key in ("mean", "variance")], integral, rtol=1e-6)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("name", ["lattice", "prime lattice", "tent", "interlaced net"])
def test_kernel_interpolant(backend, name, kind):
    design, (weights, weight) = design_of(name), WEIGHTS[kind]
    y = smooth(x := points_of(design))
    model = fit(
        method="kernel",
        design=design,
        values=y,
        alpha=2,
        weights={"type": kind, **weights},
        device=backend.name,
    )
    assert_allclose(model.predict(X).mean, Process(design, [2] * 3, weight).posterior(y, X)[0], rtol=1e-8)
    if name != "tent":
        assert_allclose(model.predict(x).mean, y, rtol=1e-9)


@pytest.mark.parametrize("loss", ["mll", "gcv"])
@pytest.mark.parametrize(
    ("scale", "nugget"), [(None, None), (2.0, None), (None, 0.03), (2.0, 0.03), (None, 0)]
)
@pytest.mark.parametrize("name", ["prime lattice", "net"])
def test_gradient_of_the_loss(backend, name, scale, nugget, loss):
    design = design_of(name)
    group = fit(
        design=design, values=smooth(points_of(design)), alpha=1, trend=False, device=backend.name
    ).group
    values = backend.xp.asarray(np.random.default_rng(1).normal(size=(2, group.n)))
    objective = Objective(
        group, group.forward(values), Fixed(None, scale, nugget, False, loss), lambda _: None
    )

    def at(point):
        return objective.evaluate(Parameters(np.array([2, 1, 3]), np.exp(point[:3]), point[3]))

    # On the net, γ = 2 at α = 1 makes a factor exactly 0.
    point = np.log([0.7, 2, 0.3, 0.05])
    differences = [(at(point + step)[0] - at(point - step)[0]) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert_allclose(at(point)[1], differences, atol=1e-7)


@pytest.mark.parametrize("n", [2, 4, 32, 4096])
def test_walsh_hadamard_transform(backend, n):
    values = np.random.default_rng(n).normal(size=(3, n))
    found = NetPointGroup(backend, n, np.zeros((0, 1), np.uint64), np.zeros(1, np.uint64)).forward(
        backend.xp.asarray(values)
    )
    assert_allclose(backend.to_host(found), values @ hadamard(n, np.int8), atol=1e-10)


@pytest.mark.parametrize("n", [1 << 15, 20_004, 8191])
def test_transform_of_an_even_sequence(backend, n):
    half = np.random.default_rng(n).normal(size=n // 2 + 1)
    group = LatticeGroup(backend, n, np.ones(1, np.uint64), np.zeros(1, np.uint64), False)
    expected = np.fft.rfft(half[np.minimum(np.arange(n), n - np.arange(n))]).real
    assert_allclose(backend.to_host(group.symmetric(backend.xp.asarray(half))), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "name", "other"),
    [
        ("gp", "lattice", {"seed": 9, "replications": 2}),
        ("gp", "lattice", {"seed": 9, "n": 256, "order": "gray"}),
        ("gp", "prime lattice", {"seed": None}),
        ("gp", "net", {"n": 128}),
        ("gp", "polynomial lattice", {"seed": 3, "randomize": "digital_shift", "replications": 2}),
        ("trig", "lattice", {"seed": 9, "n": 128}),
    ],
)
def test_shifted_copies(backend, method, name, other):
    design, variance = design_of(name), method == "gp"
    x = points_of(design)
    fields = {"trend": True} if variance else {"weights": {"type": "product", "gamma": GAMMA}}
    model = fit(
        method=method,
        design=design,
        values=np.c_[smooth(x), abs(x[:, 1] - 0.3)],
        alpha=2,
        device=backend.name,
        **fields,
    )
    target = point_set(design | other, backend)
    assert cosets_of(model.group, model.design, target) is not None
    slow = model.predict(points_of(design | other).reshape(-1, 3), variance=variance)
    for found, expected in zip(model.predict(target, variance=variance)[: 1 + variance], slow, strict=False):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("other", [{"seed": 6}, {"count": 40}, {"transform": "tent"}, {"upper": 0.5}])
def test_other_designs_go_point_by_point(backend, other):
    design = design_of("net")
    model = fit(design=design, values=smooth(points_of(design)), alpha=2, trend=False, device=backend.name)
    found = model.predict(point_set(design | other, backend)).mean
    assert_allclose(found, model.predict(points_of(design | other)).mean, rtol=1e-12)


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("gp", {}),
        ("gp", {"transform": "tent", "lower": -2, "upper": [1, 2, 3]}),
        ("gp", {"measure": "normal"}),
        ("gp", {"measure": "chebyshev"}),
        ("gp", {"measure": "brownian", "construction": "bridge"}),
        ("kernel", {}),
        ("trig", {}),
        ("trig", {"transform": "tent"}),
    ],
)
def test_gradient_of_the_mean(backend, method, changes):
    design = design_of("lattice", **changes)
    x = points_of(design)
    fields = {"trend": True} if method == "gp" else {"weights": {"type": "spod", **WEIGHTS["spod"][0]}}
    model = fit(
        method=method,
        design=design,
        values=np.c_[np.sin(x.sum(1)), x[:, 0] * x[:, 1] ** 5],
        alpha=2,
        device=backend.name,
        **fields,
    )
    at = 0.9 * X
    differences = [(model.predict(at + h).mean - model.predict(at - h).mean) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert_allclose(model.gradient(at), np.stack(differences, axis=-1), rtol=1e-5, atol=1e-5)


def test_a_nets_gradient_is_a_secant(backend):
    """With more points than a gradient takes at a time."""
    design, weights = (
        {"generator": "sobol", "n": 1 << 14, "dimension": 3},
        {"type": "product", "gamma": GAMMA},
    )
    y = smooth(points_of(design))
    model = fit(
        method="kernel", design=design, values=y, alpha=(4, 1, 2), weights=weights, device=backend.name
    )
    ends = [(np.clip(X - h, 0, 1), np.clip(X + h, 0, 1)) for h in np.eye(3) / 32]
    secants = [(model.predict(b).mean - model.predict(a).mean) / (b - a).sum(axis=1) for a, b in ends]
    assert_allclose(model.gradient(X)[:, 0], np.transpose(secants), atol=1e-6)


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("name", ["lattice", "prime lattice", "tent", "net"])
def test_sobol_indices_are_those_of_the_mean(backend, name, trend):
    design, size = design_of(name, dimension=2), 256
    x = points_of(design)
    y = np.sin(7 * x[:, 0] + 4 * x[:, 1]) + abs(x[:, 0] - 0.4) * 3
    given = {"gamma": [0.8, 0.3], "nugget": 0}
    model = fit(design=design, values=y, alpha=2, hyperparameters=given, trend=trend, device=backend.name)
    ticks = (np.arange(size) + 0.5) / size
    grid = model.predict(np.array(list(product(ticks, ticks)))).mean.reshape(size, size)
    found = model.result["sensitivity"]
    main = np.array([grid.mean(axis=1).var(), grid.mean(axis=0).var()]) / grid.var()
    assert_allclose([found["main"], found["total"]], [main, 1 - main[::-1]], atol=3e-3)
    assert found["pairs"][0]["estimate"] == pytest.approx(1 - main.sum(), abs=3e-3)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_cross_has_the_heaviest_indices(kind):
    weights, weight = WEIGHTS[kind]
    logs = TypeAdapter(ExplicitWeights).validate_python({"type": kind, **weights}).logs(3)
    cross = largest(KernelWeights.from_logs(logs), [np.arange(1.0, 13) ** -2] * 3, 40)

    def size(h):
        return weight([j for j in range(3) if h[j]]) / prod(max(entry, 1) ** 2 for entry in h)

    found = np.zeros((40, 3), int)
    np.add.at(found, (np.arange(40)[:, None], cross.dimensions), cross.entries)
    assert len(np.unique(found, axis=0)) == 40
    assert_allclose(
        [size(h) for h in found], sorted(map(size, list(product(range(13), repeat=3))[1:]))[::-1][:40]
    )


@pytest.mark.parametrize("n", [1024, 16])
def test_series_on_the_cross(backend, n):
    """With 16 points the cross aliases, and each class of frequencies must be counted once."""
    design = {"generator": BIG, "n": n, "dimension": 3, "seed": 1}

    def polynomial(x):
        return 2 + np.cos(2 * np.pi * (x[:, 0] - x[:, 2]) + 1) + np.sin(4 * np.pi * x[:, 1])

    x, weights = points_of(design), {"type": "product", "gamma": GAMMA}
    model = fit(
        method="trig",
        design=design,
        values=polynomial(x),
        alpha=1,
        weights=weights,
        terms=151,
        device=backend.name,
    )
    assert model.result["terms"] + model.result["aliased"] == 151
    assert model.result["terms"] <= n + 1
    at = X if n > 16 else x
    assert_allclose(model.predict(at).mean, polynomial(at), atol=1e-12)


def test_first_digit_is_the_same_in_its_portable_form():
    words = np.array([1, 2, 3, 2**30 - 1, 2**30, 2**30 + 1, 2**51 - 1, 2**51, 2**52 - 1], np.uint64)
    x = fraction(words)
    beta, t = first_digit(x)
    assert (beta == 1 - np.frexp(x)[1]).all()
    assert (t == 2.0**-beta).all()
    assert first_digit(0.0)[1] == 0
