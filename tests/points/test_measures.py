import mpmath
import numpy as np
import pytest
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.generators import DigitalNet, Lattice, builtin
from lowdisc.points.brownian import make_path
from lowdisc.points.design import Design
from lowdisc.points.generate import points, warm
from lowdisc.points.normal import normal_quantiles
from lowdisc.points.point_set import PointSet

SOBOL = {"n": 256, "dimension": 5, "seed": 3}
SMALL = Lattice(n=8, dimension=2, z=(1, 3))
CONSTRUCTIONS = ["pca", "bridge", "steps"]
MEASURES = [
    {"lower": -2.5, "upper": 7},
    {"measure": "normal"},
    {"measure": "chebyshev"},
    *({"measure": "brownian", "construction": construction} for construction in CONSTRUCTIONS),
]


def test_tent(make):
    np.testing.assert_array_equal(
        make("sobol", **SOBOL, transform="tent"), 1 - np.abs(2 * make("sobol", **SOBOL) - 1)
    )
    assert make(SMALL, transform="tent", count=3).tolist() == [[0, 0], [1, 1], [0.5, 0.5]]


def test_the_measure_comes_after_the_tent(make):
    folded = make("sobol", **SOBOL, transform="tent")
    np.testing.assert_allclose(
        make("sobol", **SOBOL, transform="tent", measure="normal"), ndtri(folded), 1e-14
    )


@pytest.mark.parametrize(
    ("lower", "upper"), [(-1, 3), (None, 0.1), (-0.3, "1,2,3,4,5"), ([0, 1, 2, 3, 4], 9)]
)
def test_uniform(make, lower, upper):
    a, b = np.array(lower or 0.0), np.array(str(upper).split(","), float)
    expected = a + (b - a) * make("sobol", **SOBOL)
    np.testing.assert_array_equal(make("sobol", **SOBOL, lower=lower, upper=upper), expected)


@pytest.mark.parametrize(
    ("dtype", "lower", "upper"), [("float64", 1e15, 1e15 + 1), ("float32", 0.7, 0.7000003)]
)
def test_rounding_never_leaves_the_box(make, dtype, lower, upper):
    x = make("sobol", **SOBOL, lower=lower, upper=upper, dtype=dtype).astype(float)
    assert lower <= x.min() < x.max() < upper


def test_chebyshev(make):
    expected = -np.cos(np.pi * make("sobol", **SOBOL))
    np.testing.assert_allclose(make("sobol", **SOBOL, measure="chebyshev"), expected, rtol=0, atol=5e-16)


def test_normal_quantiles_to_the_last_digits(backend):
    small = np.concatenate([2.0 ** -np.arange(2, 54), [1e-300, 5e-324, 0.075, 0.0750001, np.exp(-25)]])
    p = np.concatenate([small, 1 - small[:52], np.linspace(0.001, 0.999, 5000), [0.5 + 2**-53]])
    x = backend.to_host(normal_quantiles(backend, backend.xp.array(p)))
    np.testing.assert_allclose(x, ndtri(p), rtol=2e-15)
    with mpmath.workdps(40):
        for k in range(0, len(p), 53):
            error = (mpmath.ncdf(x[k]) - mpmath.mpf(p[k])) / mpmath.npdf(x[k])
            assert abs(error) <= 1e-15 * abs(x[k])


@pytest.mark.parametrize("construction", CONSTRUCTIONS)
@pytest.mark.parametrize("steps", [1, 2, 7, 64, 257])
def test_brownian_paths_have_the_right_covariance(make, construction, steps):
    design = {"n": 2 * steps + 9, "dimension": steps, "seed": 1}
    paths = make("iid", **design, measure="brownian", construction=construction)
    factor = np.linalg.lstsq(make("iid", **design, measure="normal"), paths)[0]
    times = np.arange(1, steps + 1) / steps
    covariance = np.minimum.outer(times, times)
    np.testing.assert_allclose(factor.T @ factor, covariance, atol=1e-12)
    if construction == "pca":
        np.testing.assert_allclose(
            factor @ factor.T, np.diag(np.linalg.eigvalsh(covariance)[::-1]), atol=1e-10
        )
        assert (factor[:, 0] > 0).all()
    elif construction == "steps":
        np.testing.assert_allclose(factor, np.triu(np.ones_like(factor)) / steps**0.5, atol=1e-12)
    else:
        np.testing.assert_allclose(factor[0], times, atol=1e-12)


@pytest.mark.parametrize("construction", CONSTRUCTIONS)
@pytest.mark.parametrize("steps", [1, 7, 300])
def test_a_gradient_is_pulled_back_by_the_transposed_inverse(construction, steps):
    path, factor = make_path(get_backend(), steps, construction), np.empty((steps, steps))
    path.apply(factor, np.eye(steps))
    gradient = np.random.default_rng(0).normal(size=(3, 2, steps))
    np.testing.assert_allclose(path.pull_back(gradient), gradient @ np.linalg.inv(factor).T, atol=1e-9)


def test_the_bridge_halves_gaps_level_by_level(make):
    design = {"n": 30, "dimension": 7, "seed": 1}
    paths = make("iid", **design, measure="brownian", construction="bridge")
    factor = np.linalg.lstsq(make("iid", **design, measure="normal"), paths)[0]
    assert (factor.argmax(axis=1) + 1).tolist() == [7, 3, 1, 5, 2, 4, 6]


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@pytest.mark.parametrize("dimension", [7, 300])
def test_a_measure_is_invertible_and_blind_to_blocks(backend, measure, dimension):
    design = {"n": 32, "dimension": dimension, "seed": 8, "replications": 2}
    point_set = PointSet(builtin("sobol"), Design(generator="sobol", **design, **measure), backend)
    x = backend.to_host(point_set.array())
    np.testing.assert_allclose(point_set.measure.invert(x), points("sobol", **design), rtol=0, atol=1e-11)
    for rows in (1, 3, 11):
        assert (
            b"".join(backend.to_host(b).tobytes() for b in point_set.blocks(rows * dimension)) == x.tobytes()
        )
    single = points("sobol", **design, **measure, dtype="float32", device=backend.name)
    np.testing.assert_array_equal(backend.to_host(single), x.astype(np.float32), strict=True)


@pytest.mark.parametrize("measure", ["normal", "brownian"])
@pytest.mark.parametrize(
    ("generator", "design", "place"),
    [
        ("sobol", {"n": 8, "dimension": 2}, "row 0, whose coordinate 1 is 0"),
        (SMALL, {}, "row 0"),
        (SMALL, {"shift": "0.1,0.25", "order": "linear"}, "row 2, whose coordinate 2 is 0"),
        (SMALL, {"start": 1, "transform": "tent"}, "row 1, whose coordinate 1 is 1"),
        (DigitalNet(n=4, dimension=1, bits=2, matrices=((2, 2),)), {"start": 1}, "row 3"),
    ],
)
def test_a_point_on_the_boundary_has_no_normal_quantile(make, measure, generator, design, place):
    with pytest.raises(InvalidRequest, match=f"{place}.*give a seed"):
        make(generator, measure=measure, **design)


def test_unseeded_points_inside_the_cube_have_normal_quantiles(make):
    for design in ({"start": 1}, {"shift": (0.1, 0.2)}):
        np.testing.assert_allclose(
            make(SMALL, measure="normal", **design), ndtri(make(SMALL, **design)), 1e-14
        )


def test_warm_loads_every_kernel():
    from lowdisc.backend.kernels import KERNELS

    warm()
    packages = ("lowdisc.points.", "lowdisc.generators.")
    ours = [kernel for kernel in KERNELS if kernel.function.__module__.startswith(packages)]
    assert ours
    assert [len(kernel.cpu.signatures) for kernel in ours] == [1] * len(ours)
