import numpy as np
import pytest
from scipy import stats

from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice, builtin
from lowdisc.integration.preintegration import distribution
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.evaluate import evaluate
from lowdisc.problems.models import Algebraic, Asian, Elliptic, Keister

WEIGHTS = np.array([1, 0.5, -0.3, 0.2])
SPREAD = np.linalg.norm(WEIGHTS)


def check(result, law, largest_error):
    for found, exact, error in (
        (result.cdf, law.cdf(result.t), result.cdf_standard_error),
        (result.pdf, law.pdf(result.t), result.pdf_standard_error),
    ):
        assert (np.abs(found - exact) <= 5 * np.array(error) + 1e-8).all()
        assert max(error) < largest_error


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_of_normals(sign):
    result = distribution(
        lambda y: 2 + sign * y @ WEIGHTS, [-40, 0, 1.5, 2, 4, 40], dimension=4, measure="normal"
    )
    check(result, stats.norm(2, SPREAD), 1e-4)


def test_a_lognormal_over_any_variable():
    weights = np.roll(WEIGHTS, 2)
    result = distribution(
        lambda y: np.exp(y @ weights), [-1, 0.3, 1, 5], dimension=4, measure="normal", variable=2
    )
    check(result, stats.lognorm(SPREAD), 2e-4)


def test_uniform_variables_in_a_box():
    result = distribution(lambda x: x.sum(axis=1), [1, 2.5, 4.2, 7], dimension=2, lower=1, upper=3)
    check(result, stats.triang(0.5, 2, 4), 2e-4)


@pytest.mark.parametrize(
    ("function", "measure", "law"),
    [
        (lambda y: 3 * y, "normal", stats.norm(0, 3)),
        (lambda y: np.exp(-2 * y), "normal", stats.lognorm(2)),
        (lambda u: -np.log(u), "uniform", stats.expon()),
    ],
)
def test_one_variable_needs_no_sampling(function, measure, law):
    result = distribution(function, [0.01, 0.2, 3, 9], dimension=1, measure=measure, n=4)
    np.testing.assert_allclose(result.cdf, law.cdf(result.t), rtol=0, atol=1e-12)
    np.testing.assert_allclose(result.pdf, law.pdf(result.t), rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("function", [lambda y: np.maximum(y - 0.3, 0), lambda y: y - 0.4 + (y > 0.3)])
def test_the_root_at_a_kink_or_a_jump_is_exact(function):
    result = distribution(function, 0, dimension=1, measure="normal", n=4)
    assert result.cdf[0] == pytest.approx(stats.norm.cdf(0.3), abs=1e-12)


def test_the_geometric_average_is_lognormal(backend):
    times = np.arange(1, 13) / 12
    law = stats.lognorm(
        0.2 * np.sqrt(np.minimum.outer(times, times).mean()), 0, 100 * np.exp(0.03 * times.mean())
    )
    fields = {"dimension": 12, "n": 256, "device": backend.name}
    check(distribution(Asian(average="geometric", output="average"), [85, 100, 120], **fields), law, 1e-4)
    # A call has an atom at 0.
    call = distribution(Asian(average="geometric"), [-1, 0, 5], **fields)
    assert call.cdf == pytest.approx([0, law.cdf(100), law.cdf(100 + 5 * np.exp(0.05))], abs=1e-4)
    put = distribution(Asian(average="geometric", output="put"), [0, 5], **fields)
    assert put.cdf == pytest.approx(law.sf([100, 100 - 5 * np.exp(0.05)]), abs=1e-4)


@pytest.mark.parametrize(
    "problem",
    [
        Algebraic(),
        Algebraic(model="affine"),
        Elliptic(model="lognormal", cells=8),
        Elliptic(model="periodic", space_dimension=2, cells=4),
    ],
)
def test_problems_against_counting(backend, problem):
    sample = evaluate(
        problem, PointSet(builtin("sobol"), Design(generator="sobol", n=1 << 15, dimension=5, seed=9))
    )
    low, middle, high = np.quantile(sample, [0.45, 0.5, 0.55])
    result = distribution(problem, [low, middle, high], dimension=5, n=128, device=backend.name)
    assert result.cdf == pytest.approx([0.45, 0.5, 0.55], abs=2e-3)
    assert result.pdf[1] == pytest.approx(0.1 / (high - low), rel=0.03)


def test_a_design_gets_no_defaults_and_keywords_override_it():
    design = Design(generator=Lattice(n=13, dimension=2, z=(1, 5)), seed=1, replications=4)
    found = distribution({"name": "algebraic"}, 1, design=design, replications=3)
    assert (found.n, found.replications) == (13, 3)


def test_refusals():
    with pytest.raises(InvalidRequest, match="monotone"):
        distribution(lambda y: y[:, 0] ** 2 + y[:, 1], [1], dimension=2, measure="normal")
    for level in (lambda y: y[:, 1], lambda y: y.max(axis=1)):
        with pytest.raises(InvalidRequest, match="stays level"):
            distribution(level, [1], dimension=2, measure="normal")
    with pytest.raises(InvalidRequest, match="larger effect"):
        distribution(lambda y: y @ [1e-7, 1], [0.3], dimension=2, measure="normal")
    for problem in (Keister(), Elliptic(output="point")):
        with pytest.raises(InvalidRequest, match="monotone"):
            distribution(problem, [1], dimension=2)
    with pytest.raises(InvalidRequest, match="replications"):
        distribution(Algebraic(), [1], dimension=2, replications=1)
    for t, measure, field in (([], "normal", "t"), ([np.inf], "normal", "t"), ([1], "gauss", "measure")):
        with pytest.raises(InvalidRequest, match=f"^{field}"):
            distribution(lambda y: y[:, 0], t, dimension=2, measure=measure)
