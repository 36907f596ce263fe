"""`regularity` weights against their formulas, and the lognormal kernel against its integral."""

from fractions import Fraction
from math import e, exp, log, pi, sqrt

import mpmath
import numpy as np
import pytest
from pydantic import ValidationError
from scipy.integrate import quad
from scipy.special import expit, i0, ndtr, ndtri, zeta

from lowdisc.construction.criteria.lognormal import LognormalOmega
from lowdisc.points.generate import points
from lowdisc.spaces.requests import WeightsRequest
from tests.construction import oracle
from tests.construction.oracle import build

B = [0.4, 0.05, 0.01]


def regularity(model, **fields):
    return {"type": "regularity", "model": model, "b": B} | fields


def explain(weights, **fields):
    return WeightsRequest(dimension=3, weights=weights, **fields).explain()


@pytest.mark.parametrize(("p", "lam", "rate"), [(0.8, 2 / 3, 0.75), (0.4, 1 / 1.9, 0.95)])
@pytest.mark.parametrize("goal", ["integration", "dnn"])
def test_affine(p, lam, rate, goal):
    plan = explain(regularity("affine", p=p, goal=goal))
    rho, kappa = 2 * zeta(2 * lam) / (2 * pi**2) ** lam, 2 / (1 + lam)
    assert plan.weights.gamma == pytest.approx([(b / sqrt(rho)) ** kappa for b in B])
    assert plan.weights.order.model_dump() == pytest.approx(
        {"factorial_power": kappa, "offset": int(goal == "dnn")}
    )
    assert (plan.space, plan.criterion_bounds) == ("sobolev", "squared_error")
    assert (plan.lambda_, plan.rate) == pytest.approx((lam, rate / (1 + (goal == "dnn"))))


@pytest.mark.parametrize(
    ("goal", "factor", "rate"), [("integration", 1, 17 / 6), ("approximation", e ** (1 / e), 17 / 12)]
)
def test_periodic(goal, factor, rate):
    plan, lam = explain(regularity("periodic", p=0.3, goal=goal)), 0.3 / 1.7
    rho, kappa = 2 * factor * zeta(6 * lam), 2 / (1 + lam)
    gamma = [[(b**m * stirling / sqrt(rho)) ** kappa for m, stirling in ((1, 1), (2, 3), (3, 1))] for b in B]
    np.testing.assert_allclose(plan.weights.gamma, gamma)
    assert (plan.space, plan.alpha, plan.criterion, plan.rate) == ("korobov", 3, goal, pytest.approx(rate))
    if goal == "approximation":
        lucky = explain(regularity("periodic", p=0.3, goal=goal, serendipitous=True))
        np.testing.assert_allclose(lucky.weights.gamma, np.sum(gamma, axis=1))
        assert (lucky.weights.type, lucky.rate) == ("product", None)


def test_the_supremum_norm_bounds_the_error_itself():
    weights = regularity("periodic", p=0.4, norm="supremum")
    plan, result = explain(weights), build(n=127, dimension=3, weights=weights)
    np.testing.assert_allclose(plan.weights.gamma, [[b, 7 * b**2, 6 * b**3, b**4] for b in B])
    assert (plan.alpha, plan.rate, plan.criterion_bounds) == (2, 2.5, "error")
    assert result.error_bound == result.criterion_value


def test_polynomial_lattices_are_interlaced_as_the_decay_asks():
    plan = explain(regularity("affine", p=0.4), kind="polynomial_lattice")
    np.testing.assert_allclose(plan.weights.gamma, [[2 * b, 2 * b**2, b**3] for b in B])
    assert (plan.space, plan.interlacing, plan.rate, plan.criterion_bounds) == ("walsh", 3, 2.5, "error")
    assert (
        len(build(n=64, dimension=3, kind="polynomial_lattice", weights=regularity("affine", p=0.4)).z) == 9
    )
    assert explain(regularity("affine", p=0.4), kind="polynomial_lattice", interlacing=1).space == "sobolev"


@pytest.mark.parametrize("alpha", [2, 3, 4])
@pytest.mark.parametrize("b", [0.01, 0.4, 3])
def test_interlaced_weights_bound_the_walsh_coefficients(alpha, b):
    """The ν-th derivative of exp(b (y − 1)) is at most b^ν, and its Walsh coefficients are products."""
    weights = regularity("affine", b=[b, 0, 0], p=0.5)
    gamma = explain(weights, kind="polynomial_lattice", interlacing=alpha).weights.gamma[0]
    tightest = 0
    for k in range(1, 1 << 12):
        places = [place for place in range(1, 13) if k >> place - 1 & 1]
        coefficient = -np.expm1(-b) / b * np.prod(np.tanh(b / 2 / 2.0 ** np.array(places)))
        # Digit `place` of the coordinate is digit ⌈place / α⌉ of one of its components.
        leading = {place % alpha: -(-place // alpha) for place in places}
        bound = gamma[min(len(places), alpha) - 1] * 2.0 ** (-alpha * sum(leading.values()))
        tightest = max(tightest, coefficient / bound)
    assert 0.3 < tightest <= 1


@pytest.mark.parametrize(
    ("model", "fields", "rate"),
    [("affine", {}, 0.85), ("affine", {"kind": "polynomial_lattice"}, 1.9), ("periodic", {}, 1.6)],
)
def test_tailored_rules_converge_at_their_rates(model, fields, rate):
    psi = 0.2 * np.arange(1, 9) ** -2.5
    weights = regularity(model, b=list(psi / (1 - psi.sum())))

    def means(n):
        rule = build(n=n, dimension=8, weights=weights, **fields)
        y = points(rule)[None] if fields else points(rule, seed=1, replications=16)
        return (1 / (1 + (np.sin(2 * pi * y) if model == "periodic" else y - 0.5) @ psi)).mean(axis=1)

    # E[1/a] = ∫ E[exp(−t a)] dt
    factor = i0 if model == "periodic" else lambda x: np.sinh(x / 2) / (x / 2)
    exact = quad(lambda t: exp(-t) * factor(t * psi).prod(), 0, 80, epsabs=1e-13, epsrel=1e-13)[0]
    errors = [sqrt(np.mean((means(2**m) - exact) ** 2)) for m in range(6, 14)]
    assert -np.polyfit(range(6, 14), np.log2(errors), 1)[0] > rate


@pytest.mark.parametrize("b", [{"scale": 0.5, "decay": 2.5}, [0.5 * j**-2.5 for j in (2, 1, 3, 4)]])
def test_p_follows_from_the_decay(b):
    assert explain(regularity("periodic", b=b)).p == pytest.approx(1.05 / 2.5)


@pytest.mark.parametrize(
    ("model", "fields", "alpha"),
    [("periodic", {}, 4), ("periodic", {"alpha": 2}, 2), ("affine", {"kind": "polynomial_lattice"}, 4)],
)
def test_p_is_raised_to_suit_the_smoothness(model, fields, alpha):
    plan = explain(regularity(model, p=5e-324), **fields)
    assert (plan.alpha, plan.rate) == (alpha, pytest.approx(alpha - 0.05))
    assert "p was raised" in plan.notes[-1]


def test_a_rule_for_a_network_repeats_no_component_unless_asked():
    weights = regularity("periodic", b={"scale": 1.5, "decay": 2.5}, goal="dnn")
    assert len(set(build(n=256, dimension=30, weights=weights).z)) == 30
    assert len(set(build(n=256, dimension=30, weights=weights, distinct=False).z)) < 20


@pytest.mark.parametrize(
    ("model", "fields", "space"),
    [
        ("lognormal", {"space": "sobolev"}, "sobolev"),
        ("periodic", {"space": "sobolev"}, "sobolev"),
        ("affine", {"criterion": "approximation"}, "korobov"),
    ],
)
def test_another_space_than_the_theorys_proves_nothing(model, fields, space):
    plan = explain(regularity(model), **fields)
    assert (plan.space, plan.alpha, plan.rate, plan.a) == (space, 1, None, None)


@pytest.mark.parametrize("model", ["affine", "periodic"])
def test_the_explained_weights_give_the_same_generator(model):
    plan = explain(regularity(model))
    direct = build(n=509, dimension=3, weights=regularity(model))
    spelled = build(n=509, dimension=3, weights=plan.weights, space=plan.space, alpha=plan.alpha)
    assert (direct.z, direct.criterion_value) == (spelled.z, spelled.criterion_value)
    assert direct.request.cache_key() == spelled.request.cache_key()


@pytest.mark.parametrize(
    ("weights", "fields", "message"),
    [
        (regularity("affine", p=1), {}, "less than 1"),
        (regularity("affine", p=0), {}, "greater than 0"),
        (regularity("affine", b=[1, 0.1]), {}, "weights.b has 2 terms, but dimension is 3"),
        (regularity("affine", b=[1, 0, 0]), {}, "too few non-zero terms .* give weights.p"),
        (regularity("affine", b={"decay": 1}), {}, "needs a decay above 1"),
        (regularity("affine", b={"scale": 1e-260, "decay": 2}), {}, "leave float64's range"),
        (regularity("affine", goal="approximation"), {}, "needs the periodic model"),
        (regularity("periodic", serendipitous=True), {}, "with the goal approximation"),
        (regularity("lognormal", goal="dnn"), {}, "affine or the periodic model"),
        (regularity("periodic"), {"kind": "polynomial_lattice"}, "needs a lattice"),
    ],
)
def test_contradictions_say_what_to_change(weights, fields, message):
    with pytest.raises(ValidationError, match=message):
        explain(weights, **fields)


def test_lognormal_weights():
    plan, lam = explain(regularity("lognormal", p=0.8)), 2 / 3
    eta = (2 * lam - 1) / (4 * lam)
    for b, a, gamma in zip(B, plan.a, plan.weights.gamma, strict=True):
        assert a == pytest.approx((b + sqrt(b * b + 2 * eta)) / 2)
        rho = (
            2
            * zeta(lam + 0.5)
            * (sqrt(2 * pi) * exp(a * a / eta) / (pi ** (2 - 2 * eta) * (1 - eta) * eta)) ** lam
        )
        assert gamma ** (1 + lam) == pytest.approx(
            b * b / (2 * log(2) ** 2 * exp(2 * b * b) * ndtr(2 * b) * (a - b) * rho)
        )


@pytest.mark.parametrize(("scale", "proven"), [(1.5, True), (2, True), (5, False), (12, False)])
def test_a_strong_lognormal_field_gets_a_rule_that_converges(scale, proven):
    b = scale / np.arange(1, 9) ** 2
    weights = regularity("lognormal", b=list(b))
    rule = build(n=4096, dimension=8, weights=weights)
    values = expit(points(rule, seed=1, replications=8, measure="normal") @ b)
    # The mean is ½ by symmetry. Independent points would err by 5e-3.
    assert sqrt(np.mean((values.mean(axis=1) - 0.5) ** 2)) < 1e-3
    assert len(set(rule.z)) == 8
    assert (explain(weights).rate is not None) == proven


def theta(a, x):
    x = min(x, 1 - x)
    above = quad(lambda t: (ndtr(t) - x) * exp(-2 * a * t), max(ndtri(x), -30), 0, epsabs=1e-13)[0]
    return 2 * (above - quad(lambda t: ndtr(t) ** 2 * exp(-2 * a * t), -30, 0, epsabs=1e-13)[0])


@pytest.mark.parametrize("n", [101, 128])
def test_lognormal_cbc_uses_its_own_kernel(backend, n):
    weights = regularity("lognormal", p=0.8)
    plan, k = explain(weights), np.arange(n)
    pod = {
        "type": "pod",
        "gamma": plan.weights.gamma,
        "order": [f**plan.weights.order.factorial_power for f in (1, 2, 6)],
    }
    tables = [np.array([theta(a, i / n) for i in range(n)]) for a in plan.a]

    def increment(z):
        columns = [table[k * component % n] for table, component in zip(tables, z, strict=False)]
        terms = [(*u, len(z) - 1) for u in oracle.subsets(range(len(z) - 1))]
        return sum(
            oracle.subset_weight(pod, u) * Fraction(np.prod([columns[j] for j in u], axis=0).mean())
            for u in terms
        )

    result = build(backend, n=n, dimension=3, weights=weights)
    assert result.z == oracle.exhaustive(oracle.LatticeRule(n).candidates, 3, increment)
    assert result.criterion_value == pytest.approx(
        float(sum(increment(result.z[:d]) for d in (1, 2, 3))), rel=5e-7
    )
    assert result.criterion_value < result.theoretical_bound


@pytest.mark.parametrize(("a", "n"), [(0.12, 259), (0.12, 1024), (1.5, 300), (8, 1001)])
def test_the_lognormal_kernels_mean_has_no_cancellation(a, n):
    with mpmath.workdps(30):
        a_ = mpmath.mpf(a)

        def g(t):
            return (mpmath.exp(2 * a_**2) * mpmath.ncdf(t + 2 * a_) - mpmath.ncdf(t)) / a_

        peak = 2 * mpmath.quad(lambda t: g(t) * mpmath.npdf(t), [-40, -12, -6, -3, 0])
        points = [mpmath.sqrt(2) * mpmath.erfinv(mpmath.mpf(2 * k) / n - 1) for k in range(1, n // 2 + 1)]
        mean = 1 - sum((2 - (t == 0)) * g(t) for t in points) / n / peak
    assert LognormalOmega(np.array([a])).mean(0, np.array([n]))[0] == pytest.approx(float(mean), rel=1e-8)
