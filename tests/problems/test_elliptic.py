import numpy as np
import pytest
import skfem
from scipy.special import ndtri
from skfem.helpers import dot, grad
from skfem.models.poisson import unit_load

from lowdisc.backend import get_backend
from lowdisc.problems.functions import make_function
from lowdisc.problems.mesh import discretize
from lowdisc.problems.models import Elliptic


def solve(y, backend=None, **fields):
    backend, y = backend or get_backend(), np.atleast_2d(np.array(y, float))
    return backend.to_host(make_function(Elliptic(**fields), y.shape[1], backend).at(backend.xp.asarray(y)))


def assembled_and_solved(problem, y):
    """One solve by scikit-fem alone."""
    basis = discretize(problem.space_dimension, problem.cells).basis
    centroids = basis.mesh.p[:, basis.mesh.t].mean(axis=1)
    field = sum(
        value * problem.scale * j**-problem.decay * np.sin(j * np.pi * centroids).prod(axis=0)
        for j, value in enumerate(y, 1)
    )
    a = np.exp(field) if problem.model == "lognormal" else 1 + field
    matrix = skfem.BilinearForm(lambda u, v, _: a[:, None] * dot(grad(u), grad(v))).assemble(basis)
    return skfem.solve(*skfem.condense(matrix, unit_load.assemble(basis), D=basis.get_dofs()))


@pytest.mark.parametrize("model", ["affine", "periodic", "lognormal"])
@pytest.mark.parametrize(("sides", "cells"), [(1, 2), (1, 37), (2, 2), (2, 3), (2, 13), (3, 2), (3, 5)])
def test_batches_agree_with_single_solves(backend, model, sides, cells):
    problem = Elliptic(
        model=model, space_dimension=sides, cells=cells, output="solution", scale=0.55, decay=2
    )
    u = np.random.default_rng(1).random((70, 6))
    y = {"affine": u - 0.5, "periodic": np.sin(2 * np.pi * u), "lognormal": ndtri(u)}[model]
    found = backend.to_host(make_function(problem, 6, backend)(backend.xp.array(u)))
    for row in (0, 33, 69):
        np.testing.assert_allclose(found[row], assembled_and_solved(problem, y[row]), atol=1e-14)


def test_the_error_falls_like_h_squared_on_the_interval():
    # a U′ = ½ − x for a coefficient that is symmetric about ½, so the mean of U is ∫ (½ − x)²/a.
    x, weights = np.polynomial.legendre.leggauss(40)
    exact = weights @ (x**2 / 8 / (1 + 0.45 * np.cos(np.pi * x / 2)))
    errors = [solve([0.9], model="periodic", cells=cells)[0] - exact for cells in (16, 32, 64, 128)]
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), 4, rtol=0.01)


@pytest.mark.parametrize("output", ["mean", "point"])
def test_the_error_falls_like_h_squared_on_the_square(output):
    # With a = 1, U is a double sine series.
    m, n = np.meshgrid(np.arange(1.0, 2000, 2), np.arange(1.0, 2000, 2))
    factors = 4 / (np.pi**2 * m * n) if output == "mean" else (-1) ** ((m + n) / 2 - 1)
    exact = (16 / (np.pi**4 * m * n * (m**2 + n**2)) * factors).sum()
    errors = [solve([0], space_dimension=2, cells=cells, output=output)[0] - exact for cells in (16, 32, 64)]
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), 4, rtol=0.02)


@pytest.mark.parametrize("region", [((0.13, 0.71),), ((0.13, 0.71), (0.4, 0.97)), ((0.3, 0.33), (0, 0.1))])
def test_means_and_points_are_those_of_the_solution(region):
    y, fields = [0.4, -0.5, 0.3], {"space_dimension": len(region), "cells": 5, "scale": 1.2}
    nodal, basis = solve(y, output="solution", **fields)[0], discretize(len(region), 5).basis
    ticks = [begin + (end - begin) * (np.arange(150) + 0.5) / 150 for begin, end in region]
    inside = basis.probes(np.reshape(np.meshgrid(*ticks), (len(region), -1))) @ nodal
    assert solve(y, region=region, **fields)[0] == pytest.approx(inside.mean(), rel=5e-5)
    corner = [side[0] for side in ticks]
    assert solve(y, output="point", point=corner, **fields)[0] == pytest.approx(inside[0], rel=1e-12)


def test_nodes_are_numbered_with_the_last_coordinate_fastest():
    np.testing.assert_array_equal(discretize(2, 4).basis.mesh.p[:, 7], [0.25, 0.5])
    np.testing.assert_array_equal(discretize(3, 4).basis.mesh.p[:, 38], [0.25, 0.5, 0.75])


def test_the_error_falls_like_h_squared_on_the_cube():
    waves = np.meshgrid(*[np.pi * np.arange(1.0, 200, 2)] * 3)
    exact = (512 / np.prod(waves, axis=0) ** 2 / np.square(waves).sum(axis=0)).sum()
    errors = [solve([0], space_dimension=3, cells=cells)[0] - exact for cells in (7, 14)]
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.08)
    assert Elliptic(space_dimension=3).cells == 8


def test_a_mean_over_a_box_in_the_cube_is_that_of_the_solution():
    region, fields = ((0.13, 0.71), (0.4, 0.97), (0.2, 0.3)), {"space_dimension": 3, "cells": 3}
    nodal = solve([0.4, -0.5], output="solution", **fields)[0]
    ticks = [begin + (end - begin) * (np.arange(30) + 0.5) / 30 for begin, end in region]
    offsets = 3 * (np.reshape(np.meshgrid(*ticks), (3, -1, 1)) - discretize(3, 3).basis.mesh.p[:, None])
    inside = np.maximum(1 - offsets.max(axis=0).clip(0) + offsets.min(axis=0).clip(max=0), 0) @ nodal
    assert solve([0.4, -0.5], region=region, **fields)[0] == pytest.approx(inside.mean(), rel=5e-4)
    corner = [side[0] for side in ticks]
    assert solve([0.4, -0.5], output="point", point=corner, **fields)[0] == pytest.approx(inside[0])
