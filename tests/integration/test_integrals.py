import numpy as np
import pytest
from scipy import stats

from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.integration.integrate import integrate
from lowdisc.integration.periodization import periodize
from lowdisc.integration.stopping import StoppingRule
from lowdisc.points.generate import points
from lowdisc.problems.models import Algebraic, Asian, Elliptic, Keister

DESIGN = {"generator": "sobol", "n": 128, "dimension": 3, "seed": 5, "replications": 8}
SMOOTH = ["c0", "c1", "c1sin", "c2sin", "c3sin"]
METHODS = ["replications", "bayesian"]


def exponential(x):
    return np.exp(x.sum(axis=-1))


def holds(result, exact):
    """Twice the interval, which fails far more rarely than the interval."""
    return (np.abs(np.subtract(result.estimate, exact)) <= np.subtract(result.upper, result.lower)).all()


def test_student_interval_of_given_values(backend):
    x = points(**DESIGN)
    values = np.stack([exponential(x), 1e6 + x[..., 0] * x[..., 1]], axis=-1)
    result = integrate(values, design=DESIGN, confidence=0.9, device=backend.name)
    means = values.mean(axis=1)
    lower, upper = stats.t.interval(0.9, 7, means.mean(axis=0), stats.sem(means))
    np.testing.assert_allclose([result.lower, result.upper], [lower, upper], rtol=1e-14)
    np.testing.assert_allclose(result.standard_error, stats.sem(means), rtol=1e-3)
    assert (result.n, result.replications, result.evaluations, result.converged) == (128, 8, 1024, None)
    assert integrate(values[..., :1], design=DESIGN).estimate == result.estimate[0]


def test_independent_points_need_no_replications():
    design = {"generator": "iid", "n": 100_001, "dimension": 3, "seed": 1}
    values = 1e6 + exponential(points(**design))
    assert integrate(values, design=design).standard_error == pytest.approx(stats.sem(values), rel=1e-9)
    assert integrate(values, design=design, sequential=True).upper > integrate(values, design=design).upper


@pytest.mark.parametrize("design", [{"n": 512, "count": 300}, {"n": 2048, "count": 1500}])
def test_many_outputs_make_the_calls_small(design):
    sizes, design = [], DESIGN | design

    def function(x):
        sizes.append(len(x))
        return x[..., :1] * np.arange(1, 201)

    found = integrate(function, design=design, periodization="c1")
    assert max(sizes) <= 1024
    given = integrate(function(periodize(points(**design), "c1")[0]), design=design, periodization="c1")
    np.testing.assert_allclose(found.upper, given.upper, rtol=1e-13)


@pytest.mark.parametrize(
    "fields", [{"generator": "iid"}, {"generator": "sobol"}, {"generator": "sobol", "method": "bayesian"}]
)
@pytest.mark.parametrize("unit", [1e-200, 1e140])
def test_units_do_not_matter(fields, unit):
    plain, scaled = (
        integrate(lambda x, factor=factor: factor * exponential(x), dimension=2, rel_tol=1e-2, **fields)
        for factor in (1, unit)
    )
    assert scaled.standard_error / unit == pytest.approx(plain.standard_error, rel=1e-2)


def test_a_function_takes_the_fields_of_a_request():
    plain, wider = (integrate(exponential, design=DESIGN, sequential=one) for one in (False, True))
    assert wider.upper > plain.upper
    assert integrate(exponential, design=None, dimension=2, abs_tol=0.1).converged


def test_values_a_function_and_a_problem_agree():
    problem = Algebraic(model="affine")

    def function(x):
        return 1 / (1 + (x - 0.5) @ problem.terms(3))

    given = function(periodize(points(**DESIGN), "c1")[0])
    found = [integrate(one, design=DESIGN, periodization="c1").upper for one in (problem, function, given)]
    assert found == pytest.approx([found[0]] * 3, rel=1e-13)


@pytest.mark.parametrize("name", SMOOTH)
def test_a_jacobian_is_the_derivative(name):
    u = np.linspace(0.01, 0.99, 50)[:, None]
    slopes = (periodize(u + 1e-6, name)[0] - periodize(u - 1e-6, name)[0]) / 2e-6
    np.testing.assert_allclose(periodize(u, name)[1], slopes[:, 0], atol=1e-8)
    ends, _ = periodize([[0], [1e-9], [1 - 1e-9]], name)
    assert 0 < ends.min() < 1e-14 > 1 - ends.max() > 0


def test_the_tent_keeps_normal_variables_finite():
    design = {"generator": Lattice(n=13, dimension=1, z=(1,)), "shift": [1 / 26]}
    assert np.isfinite(integrate(Keister(), design=design, periodization="tent", method="bayesian").upper)


@pytest.mark.parametrize("name", ["tent", *SMOOTH])
def test_periodising_helps_a_lattice(backend, name):
    design = DESIGN | {"generator": "lattice", "n": 4096, "dimension": 2}
    plain, better = (
        integrate(Algebraic(model="affine"), design=design, periodization=one, device=backend.name)
        for one in ("none", name)
    )
    assert better.standard_error < plain.standard_error / 30
    assert holds(better, better.exact)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("generator", ["lattice", "sobol"])
def test_doubling_reuses_every_value(method, generator):
    seen = []

    def function(x):
        seen.append(x.copy())
        return exponential(x)

    fields = {"method": method, "periodization": "none"}
    result = integrate(
        function, dimension=3, abs_tol=1e-14, max_n=3000, generator=generator, seed=5, **fields
    )
    assert (result.n, result.converged) == (2048, False)
    assert "max_n" in result.notes[-1]
    assert len(np.unique(np.concatenate(seen), axis=0)) == sum(map(len, seen)) == result.evaluations
    design = DESIGN | {"generator": generator, "n": 2048, "replications": result.replications}
    assert integrate(exponential, design=design, **fields).estimate == pytest.approx(
        result.estimate, rel=1e-13
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("problem", "dimension", "tolerance"),
    [(Keister(), 3, 1e-5), (Algebraic(), 20, 1e-4), (Asian(average="geometric"), 8, 2e-2)],
)
def test_problems_to_a_tolerance(backend, method, problem, dimension, tolerance):
    result = integrate(problem, dimension=dimension, abs_tol=tolerance, method=method, device=backend.name)
    assert result.converged
    assert result.upper - result.estimate <= tolerance
    assert holds(result, problem.exact(dimension))


@pytest.mark.parametrize("method", METHODS)
def test_every_output_meets_a_relative_tolerance(method):
    def function(y):
        return np.column_stack([1e-9 * np.cos(y[:, 0]), 1e9 * (y**2).sum(axis=1)])

    result = integrate(function, dimension=2, measure="normal", rel_tol=1e-4, method=method)
    assert result.converged
    np.testing.assert_allclose(result.estimate, [1e-9 * np.exp(-0.5), 2e9], rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_boundary_of_a_solution_does_not_hold_the_rule_up(method):
    result = integrate(Elliptic(cells=4, output="solution"), dimension=6, rel_tol=1e-3, method=method)
    assert result.converged
    assert result.n <= 4096
    assert result.estimate == pytest.approx([0, 3 / 32, 1 / 8, 3 / 32, 0], rel=0.01)


def test_asking_and_telling_equals_integrating():
    fields = {"dimension": 2, "abs_tol": 1e-9, "lower": [0, 1], "upper": 2, "min_n": 32}
    rule = StoppingRule(**fields)
    while not rule.done:
        x = rule.ask()
        bad = exponential(x)
        bad[7] = np.nan
        with pytest.raises(InvalidRequest, match="row 7"):
            rule.tell(bad)
        with pytest.raises(InvalidRequest, match="shape"):
            rule.tell(bad[8:])
        rule.tell(exponential(x))
    assert len(rule.history) > 1
    assert rule.result.upper == pytest.approx(integrate(exponential, **fields).upper, rel=1e-14)
    assert holds(rule.result, np.expm1(2) / 2 * np.e * np.expm1(1))
    with pytest.raises(InvalidRequest, match="stopped"):
        rule.ask()


def test_an_interrupted_step_can_be_repeated():
    calls = iter(range(1000))

    def fragile(x):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return exponential(x)

    fields = {"dimension": 40, "rel_tol": 1, "min_n": 4096}
    rule = StoppingRule(**fields)
    with pytest.raises(KeyboardInterrupt):
        rule.step(fragile)
    assert rule.step(fragile) == StoppingRule(**fields).step(exponential)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dimension", [1, 6])
def test_a_rare_event_is_not_taken_for_zero(method, dimension):
    for seed in range(3):
        result = integrate(
            lambda x: 1e3 * (np.abs(x[:, 0] - 0.3) < 1e-5),
            dimension=dimension,
            abs_tol=1e-3,
            max_n=1 << 13,
            seed=seed,
            method=method,
        )
        assert not result.converged


def test_replications_of_a_step_can_agree_and_be_wrong():
    for seed in range(10):
        fields = {"dimension": 1, "abs_tol": 2e-5, "generator": "sobol", "seed": seed}
        result = integrate(lambda x: x[:, 0] < 0.50005, **fields)
        assert result.converged
        assert result.lower <= 0.50005 <= result.upper


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_is_believed_only_after_many_values(method):
    def constant(x):
        return np.full(len(x), 2.5)

    early = integrate(constant, dimension=2, abs_tol=1e-3, max_n=1024, method=method)
    assert (early.estimate, early.standard_error, early.converged) == (2.5, 0, False)
    assert "one value" in early.notes[0]
    assert integrate(constant, dimension=2, abs_tol=1e-3, method=method).converged


@pytest.mark.parametrize(
    ("integrand", "fields", "words"),
    [
        (exponential, {"dimension": 2}, "abs_tol"),
        (exponential, {"abs_tol": 1}, "dimension"),
        (exponential, {"design": DESIGN | {"replications": None}}, "at least 2"),
        (
            exponential,
            {"dimension": 2, "abs_tol": 1, "generator": Lattice(n=13, dimension=2, z=(1, 5))},
            "n_min",
        ),
        (exponential, {"dimension": 11, "abs_tol": 1, "periodization": "c1sin"}, "take tent"),
        (lambda x: np.ma.log(x[:, 0] - 0.5), {"dimension": 2, "abs_tol": 1}, "must be finite"),
        (lambda x: 1.0, {"dimension": 2, "abs_tol": 1}, "shape"),
        (lambda x: 1j * x, {"dimension": 2, "abs_tol": 1}, "real numbers"),
        (exponential, {"dimension": 2, "tol": 1}, "^tol: unknown"),
        (exponential, {"dimension": 2, "abs_tol": 1, "measure": "gauss"}, "^measure: "),
        (exponential, {"design": DESIGN | {"reps": 4}}, "^design.reps: unknown"),
        (exponential, {"design": DESIGN, "x": [0.5]}, "^x: "),
        (exponential, {"design": DESIGN, "measure": "normal"}, "^measure: the design"),
        (exponential, {"design": DESIGN, "columns": [0]}, "^columns: "),
        (exponential, {"design": DESIGN, "batch": 0}, "^batch: "),
        (Keister(), {"dimension": 2, "abs_tol": 1, "lower": 0}, "^lower: it is for a function"),
        (Keister(), {"design": DESIGN, "seed": 4}, "seed"),
        (np.ones(128), {"dimension": 3, "abs_tol": 1}, "design"),
        (np.ones((8, 127)), {"design": DESIGN}, "shape"),
    ],
)
def test_refusals(integrand, fields, words):
    with pytest.raises(InvalidRequest, match=words):
        integrate(integrand, **fields)
