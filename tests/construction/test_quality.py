"""`evaluate` and `rank`, against the definitions and against values that LatNet Builder publishes."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from lowdisc import Design, DigitalNet, InvalidRequest, Lattice, PastLimit, PolynomialLattice
from lowdisc.construction.build import construct, evaluate
from lowdisc.construction.plan import plan_evaluation
from lowdisc.construction.ranking import rank
from lowdisc.generators import builtin
from lowdisc.generators.prime_net import PrimeNet
from lowdisc.generators.sobol import joe_kuo, sobol_columns
from lowdisc.spaces.requests import EvaluateRequest
from tests.construction import definitions as slow
from tests.construction.oracle import power_law

PRODUCT = {"type": "product", "gamma": [1, 0.5, 0.25, 0.125]}
POD = {"type": "pod", "gamma": [1, 0.5, 0.25, 0.125], "order": [1, 2, 6]}
SPOD = {"type": "spod", "gamma": [[1, 0.5], [0.5, 0.1], [0.2], [0.1, 0.3]], "order": [1, 2, 3, 0.5, 1]}
LISTED = {
    "type": "projections",
    "projections": [
        {"coordinates": [2], "weight": 3},
        {"coordinates": [3, 1], "weight": 2},
        {"coordinates": [1, 2, 4], "weight": 5},
        {"coordinates": [3, 4], "weight": 0.5},
    ],
}
EVERY = [PRODUCT, POD, SPOD, LISTED, LISTED | {"base": PRODUCT}, LISTED | {"base": SPOD}]


def constant(gamma, dimension):
    return {"type": "product", "gamma": [gamma] * dimension}


@pytest.mark.parametrize("weights", EVERY)
def test_the_error_of_any_net(backend, weights):
    reducible = PolynomialLattice(n=16, dimension=4, modulus=21, z=(1, 7, 11, 2))
    for net in (slow.random_net(0, 4, 4), slow.random_net(1, 5, 4, bits=20), reducible):
        found = evaluate(net, weights=weights, device=backend.name)
        expected = slow.squared_error(slow.net_kernels(slow.net_points(net)), weights)
        assert found.criterion_value == pytest.approx(expected, rel=1e-6)
        assert found.error_bound == pytest.approx(expected**0.5, rel=1e-6)


@pytest.mark.parametrize(("interlacing", "weights"), [(2, SPOD), (3, LISTED), (4, EVERY[4])])
def test_the_error_of_interlaced_sobol_points(interlacing, weights):
    kernels = slow.net_kernels(slow.net_points(builtin("sobol"), 32, 4 * interlacing), interlacing)
    found = evaluate("sobol", n=32, dimension=4, weights=weights, interlacing=interlacing)
    assert found.error_bound == pytest.approx(slow.squared_error(kernels, weights), rel=1e-6)


def test_a_net_keeps_six_digits_where_float64_has_none():
    rule = construct(kind="polynomial_lattice", n=1 << 16, dimension=1, interlacing=4, weights=PRODUCT)
    matrices = (rule.columns(4, rule.n).T >> np.uint64(48)).tolist()
    net = DigitalNet(n=rule.n, dimension=4, bits=16, matrices=matrices)
    assert rule.criterion_value < 1e-15
    found = evaluate(net, interlacing=4, weights=PRODUCT).criterion_value
    assert found == pytest.approx(rule.criterion_value, rel=1e-6, abs=0)


@pytest.mark.parametrize("weights", EVERY[3:])
def test_projection_weights_on_a_lattice(backend, weights):
    rule = slow.random_lattice(0, 60, 4)
    found = evaluate(rule, weights=weights, space="sobolev", device=backend.name).criterion_value
    assert found == pytest.approx(slow.squared_error(slow.lattice_kernels(60, rule.z), weights), rel=1e-6)


def test_all_projections_listed_are_the_weights_themselves():
    every = [
        {"coordinates": [j + 1 for j in u], "weight": float(slow.weight(POD, u))}
        for u in slow.subsets(range(4))[1:]
    ]
    fields = {"n": 4096, "dimension": 4, "alpha": 4}
    listed = construct(weights={"type": "projections", "projections": every}, **fields)
    usual = construct(weights=POD, **fields)
    assert listed.z == usual.z
    assert listed.criterion_by_dimension == pytest.approx(usual.criterion_by_dimension, rel=1e-6, abs=0)


@pytest.mark.parametrize(("weights", "anchor"), [(PRODUCT, 1), (POD, 0.5), (SPOD, 0.25), (POD, 0)])
def test_the_anchored_sobolev_space(backend, weights, anchor):
    rule, net = slow.random_lattice(1, 31, 4), slow.random_net(2, 4, 4)
    for generator, kernels in [
        (rule, slow.lattice_kernels(31, rule.z)),
        (net, slow.net_kernels(slow.net_points(net))),
    ]:
        found = evaluate(generator, weights=weights, anchor=anchor, device=backend.name)
        assert found.criterion_value == pytest.approx(slow.squared_error(kernels, weights, anchor), rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_t_values_whole_and_by_projection(backend, seed):
    net = slow.random_net(seed, 6, 4, bits=9) if seed else builtin("sobol")
    points = slow.net_points(net, 64, 4)
    fields = {"n": 64, "dimension": 4, "criterion": "t_value", "worst": 100, "device": backend.name}
    whole = evaluate(net, **fields)
    assert whole.criterion_by_dimension == tuple(slow.t_value(points[:j]) for j in range(1, 5))
    assert whole.error_bound is None
    assert list(whole.worst_by_order) == [2, 3]
    found = evaluate(net, orders=[1, 2, 3], **fields)
    expected = {
        tuple(j + 1 for j in u): slow.t_value([points[j] for j in u]) for u in slow.projections(4, [1, 2, 3])
    }
    assert {one.coordinates: one.value for one in found.worst_projections} == expected
    assert [one.value for one in found.worst_projections] == sorted(expected.values(), reverse=True)
    assert found.criterion_value == max(expected.values())


@pytest.mark.parametrize(("base", "count", "digits"), [(3, 4, 4), (3, 3, 30), (5, 3, 5), (101, 1, 2)])
def test_nets_in_an_odd_base(backend, base, count, digits):
    matrices = np.random.default_rng(digits).integers(base**digits, size=(4, count)).tolist()
    net = PrimeNet(n=base**count, dimension=4, base=base, digits=digits, matrices=matrices)
    points = slow.prime_net_points(net, net.n, 4)
    found = evaluate(net, criterion="t_value", device=backend.name)
    assert found.criterion_by_dimension == tuple(slow.t_value(points[:j], base) for j in range(1, 5))
    for one in found.worst_projections:
        assert one.value == slow.t_value([points[j - 1] for j in one.coordinates], base)
    kernels = [[slow.shifted_kernel(x, base) for x in column] for column in points]
    for weights in (POD, LISTED):
        found = evaluate(net, weights=weights, device=backend.name)
        assert found.criterion_value == pytest.approx(slow.squared_error(kernels, weights), rel=1e-6)


def test_faures_points():
    for n, dimension in [(1024, 2), (3**8, 3), (11**4, 10)]:
        assert evaluate("faure", n=n, dimension=dimension, criterion="t_value").criterion_value == 0
    assert evaluate("faure", n=5, dimension=4, criterion="t_value").repeated_components == ((1, 2, 3, 4),)
    # In two dimensions they are Sobol's.
    faure, sobol = (evaluate(name, n=256, dimension=2, weights=POD) for name in ("faure", "sobol"))
    assert faure.criterion_value == pytest.approx(sobol.criterion_value)
    with pytest.raises(InvalidRequest, match="its base 5, such as 125"):
        evaluate("faure", n=128, dimension=4, weights=POD)
    assert rank(n=125, dimension=4, weights=POD).ranking[0].generator == "faure"


def test_an_odd_base_keeps_six_digits():
    # Hammersley's net has two coordinates whose first digits are the last and the first of the index.
    base, count = 3, 11
    ascending = [base**c for c in range(count)]
    net = PrimeNet(n=base**count, dimension=2, base=base, digits=count, matrices=[ascending, ascending[::-1]])
    # The points with i zeros and then a digit in one, and k in the other, are counted, not listed.
    ends = [
        (i, slow.shifted_kernel(Fraction(d, base ** (i + 1)), base)) for i in range(count) for d in (1, 2)
    ]
    total = Fraction(1, 36)
    for (i, one), (k, other) in product(ends, ends):
        total += (
            one * other * (base ** (count - i - k - 2) if i + k < count - 1 else Fraction(i + k < count, 2))
        )
    found = evaluate(net, weights={"type": "order_dependent", "order": [0, 1]}).criterion_value
    assert found == pytest.approx(float(total / net.n), rel=1e-6, abs=0)


def test_the_t_value_is_that_of_the_interlaced_points():
    points = Design(generator="sobol", n=128, dimension=3, interlacing=2).points().T.tolist()
    found = evaluate("sobol", n=128, dimension=3, interlacing=2, criterion="t_value")
    assert found.criterion_value == slow.t_value(points)


@pytest.mark.parametrize("n", [2, 19, 60, 1024, 4093])
def test_the_spectral_test(backend, n):
    rule = slow.random_lattice(n, n, 5)
    found = evaluate(rule, criterion="spectral", orders=[1, 2, 3, 4, 5], worst=100, device=backend.name)
    assert len(found.worst_projections) == 31
    for one in found.worst_projections:
        z = [rule.z[j - 1] for j in one.coordinates]
        assert one.value == pytest.approx(slow.spectral_value(n, z))
        assert np.dot(one.dual_vector, z) % n == 0
        assert one.spacing * np.linalg.norm(one.dual_vector) == pytest.approx(1)
    assert found.criterion_value == found.worst_projections[0].value


def test_the_spectral_test_at_the_largest_n():
    # The squared lengths for RANDU's 65539 and for 16807 are those of Knuth's table.
    for n, a, lengths in [
        (1 << 29, 65539, [536936458, 118, 116]),
        (2**31 - 1, 16807, [282475250, 408197, 21682]),
    ]:
        for size, length in enumerate(lengths, 2):
            rule = Lattice(n=n, dimension=size, z=[pow(a, j, n) for j in range(size)])
            found = evaluate(rule, criterion="spectral", orders=[size]).worst_projections[0]
            assert found.spacing**-2 == pytest.approx(length, rel=1e-12)


@pytest.mark.parametrize("weights", EVERY)
def test_weights_order_the_projections(weights):
    rule = slow.random_lattice(3, 61, 4)
    kernels = slow.lattice_kernels(61, rule.z)
    for fields, value in [
        ({"criterion": "spectral"}, lambda u: slow.spectral_value(61, [rule.z[j] for j in u])),
        ({"space": "sobolev"}, lambda u: slow.term(kernels, u)),
    ]:
        found = evaluate(rule, weights=weights, orders=[2, 3], worst=100, **fields).worst_projections
        expected = {
            tuple(j + 1 for j in u): float(slow.weight(weights, u) * value(u))
            for u in slow.projections(4, [2, 3])
        }
        assert {one.coordinates: one.weighted_value for one in found} == pytest.approx(
            {u: v for u, v in expected.items() if v}
        )
        assert found[0].weighted_value == pytest.approx(max(expected.values()))


def test_the_terms_of_a_net_sum_to_its_error():
    found = evaluate("sobol", n=64, dimension=4, weights=POD, interlacing=2, orders=[1, 2, 3], worst=100)
    assert sum(one.weighted_value for one in found.worst_projections) == pytest.approx(found.criterion_value)


def test_repeated_components():
    rule = Lattice(n=64, dimension=6, z=(1, 19, 63, 3, 19, 33))
    assert evaluate(rule, weights=power_law(2)).repeated_components == ((1, 3), (2, 5))
    assert evaluate(rule, n=32, criterion="spectral").repeated_components == ((1, 3, 6), (2, 5))
    assert evaluate("sobol", n=4, dimension=4, criterion="t_value").repeated_components == ((2, 3, 4),)
    assert evaluate("sobol", n=64, dimension=4, criterion="t_value").repeated_components == ()


def test_values_that_latnet_builder_publishes():
    """From the example outputs of github.com/umontreal-simul/latnetbuilder at 39dd60f."""
    found = evaluate("sobol", n=1 << 15, dimension=15, weights=constant(12 * 0.7, 15)).criterion_by_dimension
    assert [found[j] for j in (0, 1, 4, 9, 14)] == pytest.approx(
        [1.30385e-9, 4.55044e-8, 0.000130962, 0.158913, 15.2705], rel=5e-6
    )
    assert evaluate("sobol", n=1 << 15, dimension=10, criterion="t_value").criterion_value == 9

    pairs_and_triples = {"criterion": "t_value", "weights": {"type": "order_dependent", "order": [0, 1, 1]}}
    numbers = [
        "1",
        "1",
        "1 1",
        "1 3 1",
        "1 1 7",
        "1 3 1 15",
        "1 3 1 15",
        "1 3 3 1 9",
        "1 1 3 7 3",
        "1 3 7 15 11",
    ]
    columns = sobol_columns(
        joe_kuo()[0][:10], [[*map(int, row.split()), 0, 0, 0, 0][:5] for row in numbers], 16
    )
    net = DigitalNet(n=1 << 16, dimension=10, bits=16, matrices=columns.tolist())
    assert evaluate(net, **pairs_and_triples).criterion_value == 5
    z = (1, 52453, 29874, 12667, 26826, 34163, 23637, 39782, 33727, 25042)
    rule = PolynomialLattice(n=1 << 16, dimension=10, modulus=66525, z=z)
    assert evaluate(rule, **pairs_and_triples).criterion_value == 6
    rule = PolynomialLattice(n=1024, dimension=5, modulus=1033, z=(1, 800, 324, 132, 168))
    found = evaluate(rule, criterion="t_value", weights=constant(0.7, 5), orders=[2, 3, 4, 5])
    assert found.criterion_value == pytest.approx(1.029)

    for z, merit in [((1, 1, 1), 5.37513), ((1, 2, 4), 2.15005), ((1, 4, 16), 1.07503), ((1, 7, 11), 1.0257)]:
        found = evaluate(Lattice(n=19, dimension=3, z=z), criterion="spectral", weights=constant(0.7**0.5, 3))
        assert found.criterion_value**2 == pytest.approx(merit, rel=5e-6)


@pytest.mark.parametrize(
    ("generator", "fields", "error", "message"),
    [
        ("sobol", {"criterion": "t_value"}, PastLimit, "n: give one"),
        ("sobol", {"n": 48, "criterion": "t_value"}, InvalidRequest, "must divide"),
        ("sobol", {"n": 64}, InvalidRequest, "weights: .*required"),
        ("sobol", {"n": 64, "criterion": "spectral"}, InvalidRequest, "spectral for lattices"),
        ("lattice", {"criterion": "t_value"}, InvalidRequest, "t_value is for digital nets"),
        ("lattice", {"criterion": "spectral"}, PastLimit, "projections .* limit"),
        ("sobol", {"n": 1 << 30, "dimension": 20, "criterion": "t_value", "orders": [8]}, PastLimit, "steps"),
        (
            "lattice",
            {"dimension": 2, "criterion": "spectral", "orders": [3]},
            InvalidRequest,
            "no projection",
        ),
        (
            "lattice",
            {"dimension": 2, "criterion": "spectral", "alpha": 2},
            InvalidRequest,
            "alpha: .* has none",
        ),
        (
            "lattice",
            {"dimension": 2, "criterion": "spectral", "weights": constant(0, 2)},
            InvalidRequest,
            "are 0",
        ),
        ("lattice", {"dimension": 999, "weights": power_law(2), "orders": [2]}, PastLimit, "steps"),
        ("lattice", {"dimension": 4, "weights": PRODUCT, "worst": 3}, InvalidRequest, "give `orders`"),
        (
            "lattice",
            {"dimension": 4, "weights": POD, "orders": [2], "anchor": 1},
            InvalidRequest,
            "a term for",
        ),
        ("lattice", {"dimension": 3, "weights": LISTED}, InvalidRequest, "beyond dimension"),
        ("lattice", {"dimension": 4, "weights": LISTED, "anchor": 1}, InvalidRequest, "neither"),
        (
            "lattice",
            {"dimension": 4, "weights": POD, "anchor": 1, "space": "korobov"},
            InvalidRequest,
            "anchor",
        ),
        (
            "lattice",
            {"weights": LISTED | {"projections": LISTED["projections"] * 2}},
            InvalidRequest,
            "twice",
        ),
        ("sobol", {"n": 64, "dimension": 4, "weights": POD, "alpha": 2}, InvalidRequest, "interlacing"),
        ("iid", {"criterion": "t_value"}, InvalidRequest, "only a lattice or a digital net"),
    ],
)
def test_refusals(generator, fields, error, message):
    with pytest.raises(error, match=message):
        evaluate(generator, **fields)


def test_the_whole_t_value_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr("lowdisc.construction.quality.t_values.MAX_WHOLE_STEPS", 1000)
    with pytest.raises(PastLimit, match="beyond 3 coordinates, where it is 1"):
        evaluate("sobol", n=1 << 16, dimension=10, criterion="t_value")


def test_requests_with_different_results_have_different_meanings():
    variants = [
        {"criterion": "t_value"} | more for more in ({}, {"orders": [2, 3]}, {"worst": 3}, {"interlacing": 2})
    ]
    variants += [
        {"weights": weights} | more
        for weights in EVERY
        for more in ({}, {"criterion": "t_value"}, {"orders": [2]})
    ]
    variants += [{"weights": POD, "anchor": anchor} for anchor in (0, 0.5)]
    requests = [EvaluateRequest(n=64, dimension=4, **fields) for fields in variants]
    assert len({repr(plan_evaluation(one, builtin("sobol")).cache_key()) for one in requests}) == len(
        variants
    )


@pytest.mark.parametrize("fields", [{"criterion": "t_value"}, {"weights": POD, "orders": [2, 3]}])
def test_progress_rises(fields):
    seen = []
    evaluate("sobol", n=64, dimension=4, progress=seen.append, **fields)
    assert seen == sorted(seen)
    assert seen[0] == 0 < 0.5 < seen[-1] <= 1


def test_a_ranking_compares_lattices_and_nets_in_one_space():
    fields = {"n": 64, "dimension": 4, "weights": POD}
    generators = {
        "poor": Lattice(n=64, dimension=4, z=(1, 1, 3, 63)),
        "tailored": construct(**fields, space="sobolev"),
        "sobol": "sobol",
        "other n": slow.random_lattice(0, 128, 4),
        "short": slow.random_net(0, 6, 3),
        "interlaced": construct(**fields, kind="polynomial_lattice", interlacing=2),
    }
    found = rank(generators, **fields)
    expected = {
        name: evaluate(generators[name], **fields, space="sobolev").error_bound
        for name in list(generators)[:3]
    }
    assert [(one.generator, one.error_bound) for one in found.ranking] == sorted(
        expected.items(), key=lambda one: one[1]
    )
    assert (found.space, found.ranking[-1].repeated_coordinates) == ("sobolev", 2)
    assert list(found.skipped) == ["other n", "short", "interlaced"]

    def taking_part(**more):
        return {one.generator for one in rank(generators, **fields | more).ranking}

    assert taking_part(alpha=2) == taking_part(criterion="spectral") == {"poor", "tailored"}
    assert taking_part(weights={"type": "learned", "gamma": [1, 1, 1, 1]}) == {"poor", "tailored"}
    assert taking_part(interlacing=2) == {"sobol", "interlaced"}
    assert taking_part(criterion="t_value", weights=None) == {"sobol"}
    assert (
        taking_part(weights={"type": "regularity", "model": "affine", "b": {"decay": 2}}) == expected.keys()
    )
    assert {"lattice", "sobol"} <= {one.generator for one in rank(**fields).ranking}
    with pytest.raises(InvalidRequest, match="4 terms"):
        rank(**fields | {"dimension": 5})
