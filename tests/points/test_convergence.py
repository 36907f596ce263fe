"""The randomisations have the statistical properties that they are chosen for."""

import numpy as np
import pytest
from scipy import stats

from lowdisc.points.generate import points


def errors(n, replications=200, **design):
    """Of ∫ x e^x · y e^y = 1."""
    x = points("sobol", n=n, dimension=2, seed=1, replications=replications, **design)
    return (x * np.exp(x)).prod(axis=2).mean(axis=1) - 1


@pytest.mark.parametrize(
    ("design", "rate"),
    [
        ({"randomize": "owen"}, 1.35),
        ({"randomize": "owen", "interlacing": 2}, 2.1),
        ({"randomize": "lms", "interlacing": 2}, 2.1),
        ({"randomize": "digital_shift", "interlacing": 2}, 1.5),
    ],
)
def test_rates(design, rate):
    coarse, fine = (np.median(np.abs(errors(n, **design))) for n in (2**6, 2**12))
    assert np.log2(coarse / fine) / 6 > rate


def test_owen_has_the_variance_and_shape_of_independent_jitter():
    """In one dimension Owen's scramble puts an independent uniform point in each cell."""
    n = 256
    x = points("sobol", n=n, dimension=1, seed=2, replications=20_000, randomize="owen")
    standardised = (x.mean(axis=(1, 2)) - 0.5) * np.sqrt(12 * n**3)
    assert abs(standardised.mean()) < 0.03
    assert standardised.var() == pytest.approx(1, abs=0.05)
    assert abs(stats.kurtosis(standardised)) < 0.2


def test_iid_points_are_uniform_and_uncorrelated():
    x = points("iid", n=100_001, dimension=4, seed=0, replications=2)
    assert stats.kstest(x.ravel(), "uniform").pvalue > 1e-3
    series = np.hstack([x[0, 1:], x[0, :-1], x[1, 1:]])
    assert np.abs(np.corrcoef(series.T) - np.eye(12)).max() < 0.015
