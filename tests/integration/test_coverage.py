"""A part of `python -m benchmarks.integration coverage`, at sizes that take seconds."""

import pytest

from lowdisc.integration.integrate import integrate
from lowdisc.problems.models import Algebraic, Keister


@pytest.mark.parametrize(
    ("problem", "dimension", "tolerance"), [(Keister(), 5, 2e-2), (Algebraic(), 6, 1e-4)]
)
@pytest.mark.parametrize(("method", "slack", "seeds"), [("replications", 1, 200), ("bayesian", 10, 40)])
def test_intervals_cover_under_the_stopping_rule(problem, dimension, tolerance, method, slack, seeds):
    fields = {"dimension": dimension, "abs_tol": slack * tolerance, "method": method, "min_n": 128}
    results = [integrate(problem, seed=seed, **fields) for seed in range(seeds)]
    assert all(result.converged for result in results)
    assert sum(result.lower <= result.exact <= result.upper for result in results) >= 0.9 * seeds


def test_a_long_tail_does_not_stop_the_rule_early():
    fields = {"dimension": 1, "generator": "sobol", "abs_tol": 3e-3}
    results = [integrate(lambda x: x[:, 0] ** -0.3, seed=seed, **fields) for seed in range(100)]
    assert sum(result.lower <= 1 / 0.7 <= result.upper for result in results) >= 90


def test_a_cusp_that_looks_smooth_is_covered():
    # Where the shift straddles the boundary, the likeliest process is smooth, and far too sure.
    designs = ({"generator": "lattice", "n": 64, "dimension": 1, "seed": seed} for seed in range(30))
    results = [integrate(Keister(), design=design, method="bayesian") for design in designs]
    assert sum(result.lower <= result.exact <= result.upper for result in results) >= 28
