"""Intervals for weighted samples, against the exact binomial ones."""

import numpy as np
import pytest
from scipy import stats

from lowdisc.summaries.draws import Draws
from lowdisc.summaries.mixture import Mixture, NormalMixture


def independent(n):
    return Draws(np.arange(1.0, n + 1), np.full(n, 1 / n), np.zeros(n, int), 1, 0.95)


@pytest.mark.parametrize("hits", [0, 1, 7, 50, 97, 100])
def test_a_probability_is_clopper_and_pearsons(hits):
    exact = stats.binomtest(hits, 100).proportion_ci()
    assert independent(100).exceeding(100 - hits) == pytest.approx((hits / 100, *exact), abs=1e-9)


@pytest.mark.parametrize("n", [10, 100, 1001])
@pytest.mark.parametrize("p", [0.001, 0.05, 0.5, 0.7, 0.99])
def test_a_quantile_lies_between_the_exact_order_statistics(n, p):
    draws = independent(n)
    exact = stats.quantile_test(draws.values, p=p).confidence_interval()
    expected = np.where(np.isnan(exact), [-np.inf, np.inf], exact)
    found = draws.quantile(p)
    assert found[1:] == pytest.approx(expected)
    assert abs(found.estimate - n * p) <= 1


def test_replications_that_agree_by_chance_leave_an_interval():
    draws = Draws(np.tile(np.arange(64.0), 8), np.full(512, 1 / 512), np.repeat(np.arange(8), 64), 8, 0.95)
    estimate, lower, upper = draws.exceeding(31)
    assert estimate == 0.5
    assert 4 / 512 < upper - lower < stats.binomtest(256, 512).proportion_ci().high - 0.5


def test_a_mixture_draws_from_the_density_that_it_states():
    axes, mean = np.array([[0.6, 0.8]]), np.array([1.0, -2.0])
    mixture = Mixture(
        (NormalMixture(mean, axes, np.array([0.5])), NormalMixture.standard(2)), np.array([0.7, 0.3])
    )
    z = mixture.transform(stats.qmc.Sobol(2, seed=1).random(1 << 12))
    standard, other = (
        stats.multivariate_normal([0, 0]),
        stats.multivariate_normal(mean, np.eye(2) - 0.75 * axes.T @ axes),
    )
    assert np.exp(mixture.log_ratio(z)) == pytest.approx(0.7 * other.pdf(z) / standard.pdf(z) + 0.3)
    assert np.exp(-mixture.log_ratio(z)) @ z**2 / len(z) == pytest.approx([1, 1], abs=0.03)


def test_a_fitted_normal_ignores_the_noise_of_idle_coordinates():
    z = np.random.default_rng(0).standard_normal((300, 40))
    z[:, 0] = 4 + 0.2 * z[:, 0]
    fitted = NormalMixture.fit(z, np.ones(300))
    assert np.count_nonzero(fitted.mean) < 6
    assert abs(fitted.axes[:, 0]) == pytest.approx([1], abs=0.02)
