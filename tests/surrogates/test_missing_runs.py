"""The fast family on designs that lack runs, against dense solves on the runs that are left."""

from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from lowdisc import InvalidRequest, load
from lowdisc.generators import Lattice
from lowdisc.model import no_progress
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local
from lowdisc.surrogates.gp.fast.data import can_fit
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Parameters
from lowdisc.surrogates.gp.fast.missing import IncompleteObjective
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.model.base import FitContext
from lowdisc.surrogates.spectral import missing
from lowdisc.surrogates.spectral.groups import group_of
from tests.surrogates.dense import Process, design_of, fit, legendre, point_set, points_of, smooth

GAMMA = [0.7, 0.2, 1.3]
X = np.random.default_rng(0).random((300, 3))


def observed(backend, design, values, noise=None):
    values = values.reshape(len(values), -1)
    noise = None if noise is None else np.broadcast_to(noise, values.shape)
    return Observations.on_design(point_set(design, backend), values, noise)


def fitted(backend, design, values, noise=None, **options):
    data = observed(backend, design, values, noise)
    return FastProcess.fit(GpOptions(family="fast", **options), data, FitContext(Local()))


def error(model):
    return np.sqrt(np.mean((model.predict(X).mean - smooth(X)) ** 2))


@pytest.mark.parametrize(("mean", "trend"), [(0.4, False), (None, True)])
@pytest.mark.parametrize("name", ["gray lattice", "prime lattice", "tent", "unshifted tent", "net"])
def test_posterior_of_outputs_that_lack_different_runs(backend, name, mean, trend):
    design, given = design_of(name), {"gamma": GAMMA, "scale": 2.5, "mean": mean}
    values = smooth(points_of(design))[:, None] ** [1, 2, -1]
    values[[3, 4, 17], 0] = values[[4, 30], 1] = np.nan
    options = {"alpha": 2, "hyperparameters": given, "trend": trend, "calibrate": False}
    model = fitted(backend, design, values, 0.01, **options)
    basis = legendre(model.trend) if trend else None
    dense = Process(design, [2] * 3, lambda u: prod(GAMMA[j] for j in u), 2.5, 0.01, mean, basis)
    x = np.vstack([X[:4], dense.x[3:5]])
    again = load(model.export())
    found, covariances, likelihood = again.predict(x, variance=True), model.covariance(x), 0
    for o, y in enumerate(values.T):
        keep = np.flatnonzero(~np.isnan(y))
        expected, covariance = dense.posterior(y, x, keep)
        assert_allclose(found.mean[:, o], expected, rtol=1e-6)
        assert_allclose(found.variance[:, o], covariance.diagonal(), rtol=1e-5)
        assert_allclose(covariances[o], covariance, atol=1e-6)
        residuals = dense.loo_residuals(y, np.flatnonzero(~np.isnan(values).any(axis=1)))
        assert_allclose(model.result["loo"]["rmse"][o], np.sqrt(np.mean(residuals**2)), rtol=1e-5)
        integral = model.summary.integral[o], model.summary.integral_variance[o]
        assert_allclose(integral, dense.integral(y, keep), rtol=1e-6)
        likelihood += multivariate_normal.logpdf(y[keep] - dense.mean, cov=dense.gram[np.ix_(keep, keep)])
    assert trend or model.result["log_likelihood"] == pytest.approx(likelihood)


@pytest.mark.parametrize("known_mean", [False, True])
@pytest.mark.parametrize("name", ["even lattice", "net"])
def test_likelihood_and_its_gradient(backend, name, known_mean):
    design, rows = design_of(name), np.array([0, 5, 6, 35, 40])
    group = group_of(point_set(design, backend))
    y = np.random.default_rng(1).normal(size=group.n)
    spectra, fixed = group.forward(backend.xp.asarray(y[None])), Fixed(None, 2.0, None, known_mean)
    objective = IncompleteObjective(group, spectra, fixed, no_progress, rows)

    def at(point):
        return objective.evaluate(Parameters(np.array([2, 1, 3]), np.exp(point[:3]), point[3]))

    point = np.log([*GAMMA, 0.05])
    differences = [(at(point + step)[0] - at(point - step)[0]) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert_allclose(at(point)[1], differences, atol=1e-7)
    if known_mean:
        dense = Process(design, [2, 1, 3], lambda u: prod(GAMMA[j] for j in u), 2.0)
        matrix = dense.gram + 0.05 * (dense.gram[0, 0] - 2) * np.eye(group.n)
        keep = np.delete(np.arange(group.n), rows)
        expected = multivariate_normal.logpdf(y[keep], cov=matrix[np.ix_(keep, keep)])
        assert -len(keep) / 2 * (at(point)[0] + np.log(2 * np.pi)) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "loss"), [("lattice", "mll"), ("tent", "mll"), ("net", "gcv")])
def test_a_few_failed_runs_cost_little_accuracy(backend, name, loss):
    design = design_of(name, n=256)
    y = smooth(points_of(design))
    whole = fitted(backend, design, y, loss=loss)
    y[[7, 100, 101]] = np.nan
    assert error(fitted(backend, design, y, loss=loss)) < 1.5 * error(whole)


@pytest.mark.parametrize("name", ["tent", "net"])
def test_conjugate_gradients_agree_with_the_exact_correction(backend, monkeypatch, name):
    design = design_of(name, n=1024, count=820)
    y = abs(points_of(design) - 0.4).prod(axis=1)
    exact = fitted(backend, design, y, alpha=2)
    monkeypatch.setattr(missing, "MAX_EXACT_ROWS", 0)
    model = fitted(backend, design, y, alpha=2)
    assert isinstance(model.posterior.correction, missing.IterativeCorrection)
    found, truth = model.predict(X, variance=True), abs(X - 0.4).prod(axis=1)
    assert np.std(found.mean - exact.predict(X).mean) < 0.05 * np.std(found.mean - truth)
    assert np.mean((found.lower <= truth) & (truth <= found.upper)) >= 0.9


@pytest.mark.parametrize("exact_rows", [1024, 0])
def test_a_region_of_failed_runs_widens_the_error_bars(backend, monkeypatch, exact_rows):
    monkeypatch.setattr(missing, "MAX_EXACT_ROWS", exact_rows)

    def bump(x):
        return 1 / (0.04 + (x[:, :2] - [0.3, 0.6]) ** 2).prod(axis=1)

    design = design_of("lattice", n=1024, dimension=2)
    x = points_of(design)
    model = fitted(backend, design, np.where((x > 0.7).all(axis=1), np.nan, bump(x)))
    assert model.result["estimated_error"] > np.std(model.predict(X[:, :2]).mean - bump(X)) / 4
    truth = np.prod([5 * (np.arctan(5 * c) + np.arctan(5 - 5 * c)) for c in (0.3, 0.6)])
    assert model.result["integral"]["lower"] < truth < model.result["integral"]["upper"]


def test_which_data_can_be_fitted(backend):
    design, y = design_of("net"), np.arange(64.0)
    assert can_fit(observed(backend, design, np.where(y < 32, y, np.nan), 0.1))
    assert not can_fit(observed(backend, design, np.where(y < 31, y, np.nan)))
    assert not can_fit(observed(backend, design, y, y[:, None]))
    assert not can_fit(observed(backend, design | {"randomize": "owen"}, y))
    assert not can_fit(Observations.scattered(points_of(design), y[:, None], backend))
    prime = {"generator": Lattice(n=4093, dimension=1, z=(1,)), "count": 3000}
    assert not can_fit(observed(backend, prime, np.arange(3000.0)))
    with pytest.raises(InvalidRequest, match="give one of them"):
        fitted(backend, design, y, 0.1, hyperparameters={"nugget": 0.2})


@pytest.mark.parametrize("method", ["kernel", "trig"])
def test_the_interpolants_name_a_failed_run(method):
    values, weights = np.where(np.arange(64) == 9, np.nan, 1), {"type": "product", "gamma": GAMMA}
    with pytest.raises(InvalidRequest, match="row 9"):
        fit(method=method, design=design_of("lattice"), values=values, weights=weights)
