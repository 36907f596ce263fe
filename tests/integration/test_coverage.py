"""Parts of `python -m benchmarks.coverage`, at sizes that take seconds.

Each safeguard has a test here that fails without it.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import i0, ndtr

from benchmarks import integrands
from benchmarks.coverage import on_design, to_tolerance
from lowdisc.integration.integrate import integrate
from lowdisc.problems.models import Algebraic, Asian, Keister

METHODS = ["replications", "bayesian"]
SOBOL = {"generator": "sobol", "n": 256, "dimension": 3, "replications": 16}


def design_for(method, **fields):
    """4096 points."""
    return SOBOL | ({"n": 4096, "replications": None} if method == "bayesian" else {}) | fields


def holds(results, exact):
    return np.mean([result.lower <= exact <= result.upper for result in results])


@pytest.mark.parametrize("name", integrands.HELD_OUT)
def test_runs_that_converge_are_within_their_tolerance(name):
    families = integrands.TUNING[name], integrands.HELD_OUT[name]
    runs = [to_tolerance(family, range(1000, 1050), max_n=1 << 12) for family in families]
    converged, within, _ = np.concatenate(runs, axis=1) > 0
    assert converged.sum() >= 8
    assert within[converged].mean() >= 0.9


@pytest.mark.parametrize(
    ("family", "share"), [(integrands.kinked_product, 0.935), (integrands.pole_or_lognormal, 0.9)]
)
def test_intervals_on_a_design_allow_for_a_heavy_tail(family, share):
    held, bounded, _ = on_design(
        family, range(200), "replications", generator="sobol", n=128, replications=16
    )
    assert held.mean() >= share
    assert bounded.mean() >= 0.8


def test_a_rule_gets_back_the_coverage_that_stopping_loses():
    """With few replications and a slow rate, there are many chances to stop on a spread that is too small."""
    options = {"dimension": 12, "replications": 8, "min_n": 32, "abs_tol": 0.04}
    results = [integrate(lambda u: np.cos(9 * u.sum(axis=1)), seed=seed, **options) for seed in range(400)]
    assert holds(results, (((np.exp(9j) - 1) / 9j) ** 12).real) >= 0.95


def test_a_rule_allows_for_the_skewness_that_normal_variables_bring():
    options = {"dimension": 12, "abs_tol": 5e-3}
    results = [integrate(Asian(average="geometric"), seed=seed, **options) for seed in range(200)]
    assert holds(results, results[0].exact) >= 0.93


@pytest.mark.parametrize(("problem", "dimension", "tolerance"), [(Keister(), 5, 0.2), (Algebraic(), 6, 1e-3)])
def test_the_posterior_covers_under_the_stopping_rule(problem, dimension, tolerance):
    fields = {"dimension": dimension, "abs_tol": tolerance, "method": "bayesian", "min_n": 128}
    results = [integrate(problem, seed=seed, **fields) for seed in range(20)]
    assert all(result.converged for result in results)
    assert holds(results, results[0].exact) >= 0.9


def test_a_cusp_that_looks_smooth_is_covered():
    # Where the shift straddles the boundary, the likeliest process is smooth, and far too sure.
    designs = ({"generator": "lattice", "n": 64, "dimension": 1, "seed": seed} for seed in range(30))
    results = [integrate(Keister(), design=design, method="bayesian") for design in designs]
    assert holds(results, results[0].exact) >= 28 / 30


def test_the_posterior_has_a_margin_for_what_is_aliased():
    def function(u):
        return np.exp(np.cos(2 * np.pi * u).sum(axis=1))

    designs = ({"generator": "lattice", "n": 512, "dimension": 3, "seed": seed} for seed in range(30))
    assert holds([integrate(function, design=one, method="bayesian") for one in designs], i0(1) ** 3) >= 0.9


def test_the_posterior_heeds_the_errors_of_smaller_rules():
    def ripples(u):
        """The rules with 16, 32 and 64 points err by as much as the one with 128."""
        return np.cos(2 * np.pi * u * np.arange(16, 129, 16)).sum(axis=1)

    designs = ({"generator": "lattice", "n": 128, "dimension": 1, "seed": seed} for seed in range(20))
    assert holds([integrate(ripples, design=one, method="bayesian") for one in designs], 0) >= 0.9


def test_a_heavy_tail_counts_against_the_tolerance():
    results = [
        integrate(lambda u: u[:, 0] ** -0.6, dimension=5, abs_tol=0.1, seed=seed) for seed in range(10)
    ]
    assert all(result.converged and result.upper - result.estimate <= 0.1 for result in results)


def density(u):
    return np.exp(-np.square(u - 0.5).sum(axis=1) / 2e-4) / (2e-4 * np.pi) ** 2


def smoothed_event(z, level=4.3):
    return ndtr((z.sum(axis=1) / 5**0.5 - level) / 0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (density, {"dimension": 4, "abs_tol": 0.01}),
        (lambda u: 5 + 1e-9 * density(u), {"dimension": 4, "abs_tol": 1e-11}),
        (smoothed_event, {"dimension": 5, "measure": "normal", "abs_tol": 1e-6}),
        (lambda u: np.abs(4 * u - 2).prod(axis=1), {"dimension": 50, "abs_tol": 0.3}),
    ],
)
def test_what_the_points_have_not_resolved_does_not_converge(function, options, method):
    for seed in range(3):
        result = integrate(function, method=method, seed=seed, max_n=4096, **options)
        assert not result.converged
        assert len(result.notes) > 1


def test_a_tail_that_seems_to_have_no_mean_meets_no_tolerance():
    def steep(u):
        return 1e-12 * (u[:, 0] + 1e-9) ** -1.6

    for seed in range(10):
        assert not integrate(steep, dimension=5, abs_tol=1e-7, seed=seed, max_n=512).converged


@pytest.mark.parametrize("method", METHODS)
def test_a_peak_that_is_only_grazed_has_no_upper_bound(method):
    results = [
        integrate(density, design=design_for(method, dimension=4, seed=s), method=method) for s in range(4)
    ]
    assert [(result.lower, result.upper) for result in results] == [(0, 1e150)] * 4


@pytest.mark.parametrize("method", METHODS)
def test_hard_integrands_converge_once_they_are_resolved(method):
    for function, exact, options in [
        (lambda u: np.exp(-np.square(u - 0.4).sum(axis=1) / 8e-4), 8e-4 * np.pi, {"dimension": 2}),
        (lambda z: smoothed_event(z, 2.5), ndtr(-2.5 / 1.01**0.5), {"dimension": 5, "measure": "normal"}),
        (lambda u: u[:, 0] ** -0.6, 2.5, {"dimension": 5}),
    ]:
        result = integrate(function, rel_tol=0.3, method=method, max_n=1 << 16, **options)
        assert result.converged
        assert result.estimate == pytest.approx(exact, rel=0.3)


def test_the_top_of_a_peak_counts_as_resolved():
    """About 25 points are on the plateau of this smoothed event, and the next 40 far below it."""
    options = {"dimension": 5, "measure": "normal", "abs_tol": 0.01, "max_n": 256}
    results = [integrate(lambda z: smoothed_event(3 * z, 7.5), seed=seed, **options) for seed in range(5)]
    assert all(result.converged for result in results)


@pytest.mark.parametrize(
    ("t", "slope"),
    [
        pytest.param(0.5 + 1e-5, 0.1, id="shows only as a gap among the values"),
        pytest.param(85 / 256 + 2e-5, 3, id="shows only among the sums"),
        pytest.param(1e-3 + 1e-5, 0, id="has too few hits for either"),
    ],
)
def test_replications_can_agree_on_a_jump_and_be_wrong(t, slope):
    def function(u):
        return (u[:, 0] < t) + slope * u[:, 1]

    results = [integrate(function, design=SOBOL | {"n": 1024, "seed": seed}) for seed in range(20)]
    assert holds(results, t + slope / 2) >= 0.9


@pytest.mark.parametrize("method", METHODS)
def test_an_indicator_that_nothing_hit_gets_the_rule_of_three(method):
    most = stats.binomtest(0, 4096).proportion_ci(0.95).high
    never, always = (
        integrate(lambda u, t=t: u[:, 0] < t, design=design_for(method, seed=0), method=method)
        for t in (0, 1)
    )
    assert (never.lower, never.estimate, never.upper) == (0, 0, pytest.approx(most, rel=1e-3))
    assert (always.lower, always.estimate, always.upper) == (pytest.approx(1 - most, abs=1e-6), 1, 1)


@pytest.mark.parametrize("method", METHODS)
def test_a_rare_event_has_a_chance_from_0_to_1(method):
    def function(u):
        hit = u.sum(axis=1) < 0.12
        return np.column_stack([hit, ~hit, -3.0 * hit])

    results = [integrate(function, design=design_for(method, seed=seed), method=method) for seed in range(8)]
    assert sum(0 < result.estimate[0] < 3 / 4096 for result in results) >= 3
    for result in results:
        assert 0 <= result.lower[0] <= 0.12**3 / 6 <= result.upper[0] < 0.003
        assert result.upper[1] <= 1
        assert result.upper[2] <= 0 or result.estimate[2] == 0


def test_a_few_hits_are_believed_late_and_one_never():
    def ones(n, hits):
        values = np.zeros((16, n))
        values[:hits, 40] = 1e-30
        return integrate(values, design=SOBOL | {"n": n, "seed": 0}, abs_tol=1e-3).converged

    assert [ones(256, 15), ones(256, 16), ones(1 << 14, 2), ones(1 << 14, 1)] == [False, True, True, False]


def test_a_narrow_bump_is_not_taken_for_a_constant():
    def bump(u):
        return np.maximum(1 - np.abs(u[:, 0] - 0.3) / 4e-7, 0) / 4e-7

    for seed in range(3):
        assert not integrate(bump, dimension=1, abs_tol=0.1, seed=seed, max_n=1 << 14).converged


def test_rounding_is_part_of_the_interval():
    """The rule is exact for this wave, so the replications differ by less than their common rounding."""
    options = {"dimension": 1, "periodic": True, "rel_tol": 1e-17, "max_n": 256}
    assert not integrate(lambda u: 1e6 + np.cos(2 * np.pi * u[:, 0]), **options).converged


@pytest.mark.parametrize("unit", [1e-120, 1e100])
@pytest.mark.parametrize("name", integrands.TUNING)
def test_units_change_no_verdict(name, unit):
    for seed in range(3):
        one = integrands.TUNING[name](np.random.default_rng(seed))
        options = {"dimension": one.dimension, "measure": one.measure, "max_n": 1024}
        plain = integrate(one.function, abs_tol=one.tolerance, **options)
        scaled = integrate(
            lambda u, one=one: -unit * one.function(u), abs_tol=unit * one.tolerance, **options
        )
        assert (scaled.n, scaled.converged) == (plain.n, plain.converged)


@pytest.mark.parametrize("name", ["borehole", "corner peak", "logistic", "exponential"])
def test_a_smooth_integrand_gets_only_the_margin_for_stopping(name):
    function, dimension, measure, tolerance = integrands.SMOOTH[name]
    result = integrate(function, dimension=dimension, measure=measure, rel_tol=3 * tolerance)
    half = stats.t.ppf(0.975, 7) * (1 + 0.6 / 7**0.5) * result.standard_error
    half *= 1 + (measure == "normal") * 0.5 / 7**0.5
    assert (result.converged, result.notes) == (True, ())
    assert result.upper - result.estimate == pytest.approx(half, rel=0.01)


def test_a_small_design_of_a_smooth_integrand_keeps_students_interval():
    design = SOBOL | {"n": 8, "replications": 8}
    results = [integrate(lambda u: np.exp(u.sum(axis=1) / 2), design=design | {"seed": s}) for s in range(20)]
    assert sum(not result.notes for result in results) >= 18


@pytest.mark.parametrize("method", METHODS)
def test_a_few_points_meet_no_tolerance(method):
    assert not integrate(Keister(), dimension=2, abs_tol=10, max_n=16, method=method).converged
