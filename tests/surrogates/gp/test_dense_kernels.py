"""Every dense family against its definition, and what the solvers ask of any."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander
from numpy.testing import assert_allclose

from lowdisc.surrogates.gp.dense.kernel import Kernel
from lowdisc.surrogates.gp.dense.likelihood import Hypothesis, Likelihood
from lowdisc.surrogates.gp.dense.posterior import kernel_class
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.solvers import regress, solve_as_it_stands, solve_exactly
from lowdisc.surrogates.gp.dense.warping import Warping
from lowdisc.surrogates.gp.families import DENSE_FAMILIES

RANDOM = np.random.default_rng(0)
Y, NEW = RANDOM.uniform(-1, 1, (30, 3)), RANDOM.uniform(-1.2, 1.2, (7, 3))
VALUES = np.exp(Y[:, 0] * Y[:, 1] + np.sin(2 * Y[:, 2]))
NOISE = RANDOM.uniform(1e-3, 1e-2, len(Y))


def some_kernel(family, backend):
    """With all its refinements, and no two hyperparameters alike."""
    kind = kernel_class(family)
    kernel = kind(kind.starts(3)[0], 3, "uniform", backend)
    while richer := kernel.refinements(backend.xp.asarray(Y), backend.xp.asarray(VALUES)):
        kernel = richer[0]
    return kernel.at(kernel.parameters + np.random.default_rng(1).normal(0, 0.2, len(kernel.parameters)))


@pytest.fixture(params=DENSE_FAMILIES)
def kernel(request, backend):
    return some_kernel(request.param, backend)


def matrix(kernel, a, b):
    xp = kernel.backend.xp
    return kernel.backend.to_host(kernel.matrix(xp.asarray(a), xp.asarray(b)))


def runs(kernel, noise=None):
    return Runs(kernel.backend.xp.asarray(Y), VALUES, noise)


def differences(function, point, step=1e-5):
    return np.array(
        [
            (function(point + step * e) - function(point - step * e)) / (2 * step)
            for e in np.eye(point.shape[-1])
        ]
    )


@pytest.mark.parametrize("high_degree", [0, 99])
def test_the_polynomial_kernel_is_its_formula(backend, high_degree, monkeypatch):
    monkeypatch.setattr("lowdisc.surrogates.gp.dense.polynomial._HIGH_DEGREE", high_degree)
    kernel, k = some_kernel("polynomial", backend), np.arange(1, 33)
    gamma, rho, eta, delta = np.exp(kernel.parameters[:-1]).reshape(4, 3, 1)
    spectra = gamma * np.exp(-rho * (k - 1)) * k ** -kernel.parameters[-1] * eta ** (k % 2 == 0)
    p = legvander(Y, 32)[..., 1:] * np.sqrt(2 * k + 1)
    each = np.einsum("ajk,jk,bjk->jab", p, spectra, p)
    assert_allclose(matrix(kernel, Y, Y), (1 + each).prod(axis=0) + (delta[..., None] * each).sum(axis=0))


def test_the_stationary_kernel_is_its_formula(backend):
    kernel = some_kernel("stationary", backend)
    (five, three, b), (lengths, omega, *ridges) = (
        np.exp(kernel.parameters[:3]),
        kernel.parameters[3:].reshape(-1, 3),
    )
    assert len(ridges) == 2
    u = np.log(1 + Y * np.tanh(omega)) / omega
    t = np.hstack([u * np.exp(lengths), u @ np.transpose(ridges)])
    r = np.linalg.norm(t[:, None] - t, axis=2)
    s = b * r
    expected = 1 + np.exp(-(r**2) / 2) + (five * (1 + s + s**2 / 3) + three * (1 + s)) * np.exp(-s)
    assert_allclose(matrix(kernel, Y, Y), expected)


def test_tiles_make_the_whole_matrix_and_its_product(kernel, monkeypatch):
    random, xp = np.random.default_rng(3), kernel.backend.xp
    a, b = (xp.asarray(random.uniform(-1, 1, (count, kernel.dimension))) for count in (23, 19))
    whole, square, weights = kernel.matrix(a, b), kernel.matrix(a, a.copy()), xp.asarray(random.random(19))
    monkeypatch.setattr(Kernel, "_block", 50)
    for found, expected in (
        (kernel.matrix(a, b), whole),
        (kernel.matrix(a, a), square),
        (kernel.apply(a, b, weights), whole @ weights),
    ):
        assert_allclose(*map(kernel.backend.to_host, (found, expected)), rtol=1e-12, atol=1e-12)


def test_the_diagonal_and_the_gradient_are_the_matrix_s(kernel):
    xp, host = kernel.backend.xp, kernel.backend.to_host
    assert_allclose(host(kernel.diagonal(xp.asarray(NEW))), matrix(kernel, NEW, NEW).diagonal())
    found = host(kernel.gradient(xp.asarray(NEW), xp.asarray(Y), xp.asarray(VALUES)))
    assert_allclose(found, differences(lambda a: matrix(kernel, a, Y) @ VALUES, NEW).T, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("noise", [None, NOISE], ids=["exact", "noisy"])
@pytest.mark.parametrize("warped", [False, True])
def test_the_gradient_of_the_loss(kernel, warped, noise):
    warping = replace(Warping.start(VALUES), power=0.4) if warped else None
    fit = Likelihood(Hypothesis(kernel, warping, -3), runs(kernel, noise))
    expected = differences(
        lambda theta: Likelihood(fit.hypothesis.at(theta), fit.runs, fit.prior).loss,
        fit.hypothesis.parameters,
    )
    free = fit.prior.lower < fit.prior.upper
    assert_allclose(fit.slopes.gradient[free], expected[free], rtol=1e-5, atol=1e-5)


def kriging(kernel, fit, rows, points):
    """Ordinary kriging's mean at the points, from these rows."""
    system = np.ones((len(rows) + 1, len(rows) + 1))
    system[:-1, :-1], system[-1, -1] = (
        matrix(kernel, Y[rows], Y[rows]) + np.diag(fit.nugget + fit.noise[rows]),
        0,
    )
    weights = np.linalg.solve(system, np.append(VALUES[rows], 0))
    return matrix(kernel, points, Y[rows]) @ weights[:-1] + weights[-1]


def test_the_exact_solver_is_kriging(kernel):
    fit, everything = Likelihood(Hypothesis(kernel), runs(kernel, NOISE)), np.arange(len(Y))
    posterior, new = solve_exactly(fit).posterior, kernel.backend.xp.asarray(NEW)
    mean, variance = posterior.moments(new, 0)
    assert_allclose(mean, kriging(kernel, fit, everything, NEW))
    cross = matrix(kernel, NEW, Y)
    inverse = np.linalg.inv(matrix(kernel, Y, Y) + np.diag(fit.nugget + fit.noise))
    covariance = fit.scale * (matrix(kernel, NEW, NEW) - cross @ inverse @ cross.T)
    assert_allclose(posterior.covariance(new, 0), covariance, atol=1e-10)
    assert_allclose(variance, covariance.diagonal())
    left_out = [kriging(kernel, fit, np.delete(everything, i), Y[[i]])[0] for i in everything]
    assert_allclose(fit.weights / fit.slopes.precisions, VALUES - left_out, atol=1e-9)


def test_without_derivatives_the_exact_solver_leaves_each_run_out(kernel):
    fit, everything = Likelihood(Hypothesis(kernel), runs(kernel, NOISE)), np.arange(len(Y))
    left_out = [kriging(kernel, fit, np.delete(everything, i), Y[[i]])[0] for i in everything]
    assert_allclose(solve_as_it_stands(fit).checked.residuals, VALUES - left_out)


def test_the_regression_is_penalised_least_squares(kernel):
    fit = Likelihood(Hypothesis(kernel), runs(kernel)[:12])
    solution = regress(fit, runs(kernel), lambda: None)
    basis, gram = matrix(kernel, Y, Y[:12]), matrix(kernel, Y[:12], Y[:12]) + fit.nugget * np.eye(12)
    lacking = (matrix(kernel, Y, Y) - basis @ np.linalg.solve(gram, basis.T)).diagonal()[12:].mean()

    def predicted(rows, points):
        normal = basis[rows].T @ basis[rows] + (fit.nugget + lacking * (1 - 12 / len(Y))) * gram
        return fit.centre + matrix(kernel, points, Y[:12]) @ np.linalg.solve(
            normal, basis[rows].T @ (VALUES[rows] - fit.centre)
        )

    everything = np.arange(len(Y))
    assert_allclose(solution.posterior.mean(kernel.backend.xp.asarray(NEW)), predicted(everything, NEW))
    left_out = [predicted(np.delete(everything, i), Y[[i]])[0] for i in everything]
    assert_allclose(solution.checked.residuals, VALUES - left_out, atol=1e-8)


@pytest.mark.parametrize("power", [-1.5, 0, 1e-9, 0.5, 2.5])
@pytest.mark.parametrize("values", [VALUES, -VALUES, VALUES - 1], ids=["positive", "negative", "mixed"])
def test_a_warping_has_a_finite_monotone_inverse(values, power):
    warping = replace(Warping.start(values), power=power)
    z, log_slopes = warping.forward(values)
    back, slopes = warping.inverse(z)
    assert_allclose(back, values, atol=1e-11)
    assert_allclose(abs(slopes), np.exp(-log_slopes))
    far = warping.inverse(np.linspace(-1e3, 1e3, 2001))[0]
    assert (warping.sign * np.diff(far) > 0).all()
