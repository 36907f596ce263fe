"""Fast CBC against exhaustive search in exact arithmetic."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowdisc.common.gf2 import smallest_irreducible
from tests.construction import oracle
from tests.construction.oracle import LatticeRule, PolynomialRule, assess, build, exhaustive

WEIGHTS = {
    "product": {"type": "product", "gamma": [0.9, 0.3, 0.04, 0.02]},
    "equal": {"type": "product", "gamma": [0.7] * 4},
    "tiny": {"type": "product", "gamma": [1e-9, 1e-3, 1e-17, 1e-5]},
    "heavy": {"type": "product", "gamma": [900, 4000, 70, 1e5]},
    "order_dependent": {"type": "order_dependent", "order": [0.8, 0.3]},
    "gap": {"type": "order_dependent", "order": [0, 0, 0.6]},
    "pod": {"type": "pod", "gamma": [0.6, 0.1, 1e-4, 3e-7], "order": [1.5, 3, 11, 70]},
    "spod": {
        "type": "spod",
        "gamma": [[0.3, 0.1], [0.05], [0, 0.2], [1e-3, 1e-6]],
        "order": [2, 3, 7, 20, 90, 500],
    },
}

# Primes, one of them twice a prime plus 1; prime powers; composites whose units have one to three axes.
SIZES = [2, 3, 4, 6, 8, 24, 125, 210, 243, 257, 347, 512, 585, 840]


def close(value, exact):
    return value == pytest.approx(float(exact), rel=5e-7, abs=0)


def check_integration(backend, rule, weights, dimension=4, interlacing=1, distinct=False, **fields):
    if isinstance(rule, PolynomialRule):
        fields |= {"kind": "polynomial_lattice", "modulus": rule.modulus, "interlacing": interlacing}
    result = build(backend, n=rule.n, dimension=dimension, weights=weights, distinct=distinct, **fields)
    steps = dimension * interlacing
    assert result.z == exhaustive(
        rule.candidates, steps, lambda z: oracle.increment(rule, weights, z, interlacing), distinct
    )
    for d, value in enumerate(result.criterion_by_dimension, 1):
        assert close(value, oracle.integration(rule, weights, result.z[: d * interlacing], interlacing))
    assert result.criterion_value <= (result.theoretical_bound or float("inf"))
    return result


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("space", "alpha"), [("sobolev", 1), ("korobov", 4)])
def test_any_n(backend, n, space, alpha):
    check_integration(backend, LatticeRule(n, space, alpha), WEIGHTS["pod"], space=space, alpha=alpha)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("n", "alpha"), [(256, 1), (263, 2), (300, 3), (512, 4)])
def test_any_weights(backend, weights, n, alpha):
    check_integration(backend, LatticeRule(n, alpha=alpha), WEIGHTS[weights], alpha=alpha)


@given(
    n=st.integers(2, 150),
    alpha=st.integers(1, 4),
    exponents=st.lists(st.floats(-14, 3), min_size=9, max_size=9),
    kind=st.sampled_from(["product", "pod", "spod"]),
)
def test_random_requests(n, alpha, exponents, kind):
    values = [10**exponent for exponent in exponents]
    gamma = [values[0:2], values[2:4], values[4:6]] if kind == "spod" else values[:3]
    weights = {"type": kind, "gamma": gamma} | ({} if kind == "product" else {"order": values[4:]})
    check_integration(None, LatticeRule(n, alpha=alpha), weights, 3, alpha=alpha)


@pytest.mark.parametrize("weights", ["product", "equal", "tiny", "pod", "spod"])
@pytest.mark.parametrize(("degree", "interlacing"), [(1, 1), (7, 1), (6, 2), (5, 3), (4, 4)])
def test_polynomial_lattices(backend, weights, degree, interlacing):
    modulus = smallest_irreducible(degree)
    rule = (
        PolynomialRule(modulus, interlacing)
        if interlacing > 1
        else PolynomialRule(modulus, 2, Fraction(1, 3))
    )
    dimension = {1: 4, 2: 3}.get(interlacing, 2)
    result = check_integration(backend, rule, WEIGHTS[weights], dimension, interlacing)
    assert close(assess(result, backend, weights=WEIGHTS[weights]).criterion_value, result.criterion_value)


def test_a_modulus_that_is_irreducible_but_not_primitive(backend):
    check_integration(backend, PolynomialRule(0b1_0001_1011, 2, Fraction(1, 3)), WEIGHTS["product"], 3)


@pytest.mark.parametrize("n", [12, 16, 67])
@pytest.mark.parametrize("weights", ["tiny", "gap"])
def test_distinct_repeats_nothing_while_candidates_remain(backend, n, weights):
    rule = LatticeRule(n)
    result = check_integration(backend, rule, WEIGHTS[weights], distinct=True)
    assert len(set(result.z)) == min(4, len(rule.candidates))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("n", "alpha"), [(45, 1), (64, 2), (139, 4)])
def test_approximation(backend, weights, n, alpha):
    rule, weights = LatticeRule(n, alpha=alpha), WEIGHTS[weights]
    fields = {"alpha": alpha, "weights": weights, "criterion": "approximation"}

    def criterion(z):
        return oracle.approximation(rule, weights, z, 3)

    result = build(backend, n=n, dimension=3, **fields)
    assert result.z == exhaustive(rule.candidates, 3, lambda z: criterion(z) - criterion(z[:-1]))
    for d, value in enumerate(result.criterion_by_dimension, 1):
        assert close(value, criterion(result.z[:d]))
    assert close(assess(result, backend, **fields).criterion_value, criterion(result.z))


@pytest.mark.parametrize("weights", ["product", "equal", "tiny", "order_dependent", "pod", "spod"])
@pytest.mark.parametrize(
    ("criterion", "alpha", "sizes"),
    [
        ("integration", 1, (4, 8, 16, 32, 64)),
        ("integration", 4, (64, 128, 256)),
        ("approximation", 2, (16, 32, 64)),
    ],
)
def test_embedded(backend, weights, criterion, alpha, sizes):
    weights, rules = WEIGHTS[weights], [LatticeRule(n, alpha=alpha) for n in sizes]
    dimension = 4 if criterion == "integration" else 3

    def value(rule, z):
        if criterion == "integration":
            return oracle.integration(rule, weights, z)
        return oracle.approximation(rule, weights, z, dimension)

    best = []
    for rule in rules:
        z = exhaustive(rule.candidates, dimension, lambda z, rule=rule: value(rule, z) - value(rule, z[:-1]))
        best.append([value(rule, z[:d]) for d in range(dimension + 1)])

    def ratios(z, d):
        return [value(rule, z) / values[d] for rule, values in zip(rules, best, strict=True)]

    result = build(
        backend,
        n=sizes[-1],
        n_min=sizes[0],
        dimension=dimension,
        alpha=alpha,
        weights=weights,
        criterion=criterion,
    )
    assert result.z == exhaustive(
        rules[-1].candidates, dimension, lambda z: max(ratios(z, len(z))) - max(ratios(z[:-1], len(z)))
    )
    assert list(result.loss_by_level) == list(sizes)
    assert all(map(close, [loss**2 for loss in result.loss_by_level.values()], ratios(result.z, dimension)))
