"""The searches beside fast CBC, and the further weights, each against trying every candidate."""

from functools import reduce
from itertools import product
from math import gcd

import numpy as np
import pytest
from scipy.special import zeta

from lowdisc import Design, DigitalNet, InvalidRequest, Lattice, PastLimit, PolynomialLattice
from lowdisc.common import gf2
from lowdisc.construction.arithmetic.machine import Workspace
from lowdisc.construction.arithmetic.screen import Screen
from lowdisc.construction.build import construct, evaluate
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.groups import IntegerGroup
from lowdisc.construction.search.candidates import SobolCandidates, vector_candidates
from lowdisc.construction.search.cbc import Search
from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.generators import builtin
from lowdisc.generators.sobol import joe_kuo, sobol_columns
from lowdisc.spaces.requests import GeneratorRequest, WeightsRequest
from tests.construction import definitions as slow
from tests.construction.oracle import power_law
from tests.construction.test_quality import EVERY, LISTED, POD, PRODUCT, SPOD, constant


def units(n):
    return [a for a in range(1, n // 2 + 1) if gcd(a, n) == 1]


def first_least(values):
    """The first key whose value ties with the least."""
    return next(key for key, value in values.items() if value <= min(values.values()) * (1 + 1e-9))


def korobov(n, a, dimension=4):
    return Lattice(n=n, dimension=dimension, z=[pow(a, j, n) for j in range(dimension)])


@pytest.mark.parametrize(
    ("n", "weights", "anchor"), [(31, PRODUCT, None), (60, SPOD, 1), (32, EVERY[4], None)]
)
def test_the_best_korobov_rule(backend, n, weights, anchor):
    errors = {
        a: slow.squared_error(slow.lattice_kernels(n, korobov(n, a).z), weights, anchor) for a in units(n)
    }
    found = construct(
        n=n,
        dimension=4,
        weights=weights,
        space="sobolev",
        anchor=anchor,
        search="korobov",
        device=backend.name,
    )
    assert found.z == korobov(n, first_least(errors)).z
    assert found.criterion_value == pytest.approx(min(errors.values()), rel=1e-6)


@pytest.mark.parametrize(
    ("n", "dimension", "fields"),
    [
        (101, 24, {"weights": power_law(2)}),
        (105, 4, {"weights": POD, "criterion": "approximation", "alpha": 2}),
        (257, 2, {"weights": PRODUCT, "alpha": 4}),  # Float64 cannot rank these.
    ],
)
def test_dropping_multipliers_early_loses_none(n, dimension, fields):
    errors = {a: evaluate(korobov(n, a, dimension), **fields).criterion_value for a in units(n)}
    found = construct(n=n, dimension=dimension, search="korobov", **fields)
    assert found.z[1] == min(a for a in errors if errors[a] <= min(errors.values()) * (1 + 1e-6))


def test_a_polynomial_korobov_rule():
    def rule(a):
        z = reduce(lambda z, _: [*z, gf2.multiply(z[-1], a, 37)], range(7), [1])
        return PolynomialLattice(n=32, dimension=4, modulus=37, interlacing=2, z=z)

    errors = {a: evaluate(rule(a), weights=POD).criterion_value for a in range(1, 32)}
    found = construct(
        kind="polynomial_lattice", n=32, dimension=4, interlacing=2, weights=POD, search="korobov"
    )
    assert found.z == rule(first_least(errors)).z


@pytest.mark.parametrize("n", [3 * 1021, 1 << 14])
def test_the_screen_is_within_its_error(backend, n):
    recurrence = make_criterion(GeneratorRequest(n=n, dimension=4, weights=SPOD, alpha=3).setting())
    group, vectors = (
        IntegerGroup(backend, n),
        np.array([slow.random_lattice(seed, n, 4).z for seed in range(3)]),
    )
    screen = Screen(Workspace(group, recurrence, lambda: None))
    for z, value in zip(vectors.tolist(), screen.values(vectors), strict=True):
        search = Search(group, recurrence, lambda: None, tolerance=1e-13)
        for component in z:
            search.add(component)
        assert abs(value - search.criterion.totals) < screen.error / 4 < 1e-12


def test_korobov_rules_that_latnet_builder_publishes():
    found = construct(n=256, dimension=3, weights=constant(0.7, 3), search="korobov")
    assert (found.z, found.criterion_value) == ((1, 37, 89), pytest.approx(0.0235313, rel=5e-6))
    found = construct(
        n=19, dimension=3, weights=constant(0.7**0.5, 3), search="korobov", criterion="spectral"
    )
    assert (found.z, found.criterion_value**2) == ((1, 7, 11), pytest.approx(1.0257, rel=5e-6))


@pytest.mark.parametrize(
    ("weights", "anchor"), [(EVERY[4], None), (EVERY[5], None), (POD, 1), (PRODUCT, 0.5)]
)
def test_cbc_takes_the_best_component(weights, anchor):
    rule = construct(n=31, dimension=4, weights=weights, space="sobolev", anchor=anchor, distinct=False)
    for j in range(1, 4):
        # A kernel of 0 integrates the later coordinates exactly.
        rest = [[0] * 31] * (3 - j)
        errors = {
            z: slow.squared_error(slow.lattice_kernels(31, [*rule.z[:j], z]) + rest, weights, anchor)
            for z in units(31)
        }
        assert rule.z[j] == first_least(errors)
        assert rule.criterion_by_dimension[j] == pytest.approx(errors[rule.z[j]], rel=1e-6)
    assert anchor is None or rule.criterion_value < rule.theoretical_bound


@pytest.mark.parametrize(
    "more", [{}, {"n_min": 32}, {"kind": "polynomial_lattice"}, {"kind": "sobol"}, {"criterion": "spectral"}]
)
def test_a_coordinate_at_which_no_projection_ends_is_still_chosen_well(more):
    listed = [{"coordinates": u, "weight": 1} for u in ([2], [1, 2, 4])]
    weights = {"type": "projections", "projections": listed}
    rule = construct(n=256, dimension=5, weights=weights, **more)
    found = evaluate(rule, weights=weights, criterion=more.get("criterion"))
    assert found.repeated_components == ()
    assert found.criterion_value == pytest.approx(rule.criterion_value, rel=1e-6)


def sobol_matrices(j, digits):
    """Every choice of direction numbers for a coordinate."""
    polynomial = int(joe_kuo()[0][j])
    numbers = list(product(*(range(1, 2 << c, 2) for c in range(polynomial.bit_length() - 1))))
    return [tuple(row) for row in sobol_columns([polynomial] * len(numbers), numbers, digits).tolist()]


def with_matrix(net, j, matrix):
    return DigitalNet(n=net.n, dimension=j + 1, bits=net.bits, matrices=[*net.matrices[:j], matrix])


def test_sobol_direction_numbers_by_the_weighted_criterion(backend):
    weights = {"type": "pod", "gamma": [1, 0.8, 0.6, 0.4, 0.3], "order": [1, 2, 6]}
    net = construct(kind="sobol", n=32, dimension=5, weights=weights, device=backend.name)
    for j in range(1, 5):
        nets = {matrix: with_matrix(net, j, matrix) for matrix in sobol_matrices(j, 5)}
        errors = {
            key: slow.squared_error(slow.net_kernels(slow.net_points(one)), weights)
            for key, one in nets.items()
        }
        assert errors[net.matrices[j]] == pytest.approx(min(errors.values()))
        assert net.criterion_by_dimension[j] == pytest.approx(min(errors.values()), rel=1e-6)
    assert Design(generator=net, n=8).points().shape == (8, 5)


def score(values, j):
    own = [value for u, value in values.items() if u[-1] == j]
    return round(max(own), 9), round(sum(own), 9)


def test_sobol_direction_numbers_by_t_values():
    net = construct(kind="sobol", n=64, dimension=5, criterion="t_value")
    for j in range(1, 5):
        scores = {}
        for matrix in sobol_matrices(j, 6):
            points = slow.net_points(with_matrix(net, j, matrix))
            ending = [u for u in slow.projections(j + 1, [2, 3]) if u[-1] == j]
            scores[matrix] = score({u: slow.t_value([points[i] for i in u]) for u in ending}, j)
        assert scores[net.matrices[j]] == min(scores.values())
    assert net.criterion_value == evaluate(net, criterion="t_value", orders=[2, 3]).criterion_value
    assert read_generator(write_lddata(net).encode()).matrices == net.matrices


def test_one_try_gives_joe_and_kuos_numbers():
    net = construct(kind="sobol", n=256, dimension=30, criterion="t_value", orders=[2], tries=1)
    assert (net.columns(30, 256) == builtin("sobol").columns(30, 256)).all()


def test_sampled_candidates_are_valid_and_follow_the_seed():
    for kind, highest in [("lattice", 512), ("polynomial_lattice", 1023)]:
        fields = {"kind": kind, "n": 1024, "dimension": 3, "weights": POD, "search": "korobov", "tries": 200}
        first, again, other = (
            vector_candidates(GeneratorRequest(**fields, seed=seed), 1) for seed in (1, 1, 2)
        )
        assert first.tolist() == again.tolist() != other.tolist()
        assert len(set(first)) == 200
        assert 1 <= first.min() < first.max() <= highest
        assert kind != "lattice" or (first % 2).all()
    sampled = (SobolCandidates(8, 20, 0).matrices(5) >> np.uint64(56)).tolist()
    assert len(set(map(tuple, sampled))) > 10
    assert set(map(tuple, sampled)) <= set(sobol_matrices(5, 8))


@pytest.mark.parametrize("tries", [20, 1000])
def test_random_cbc_by_the_spectral_test(backend, tries):
    request = GeneratorRequest(
        n=101, dimension=4, criterion="spectral", weights=POD, tries=tries, device=backend.name
    )
    rule = construct(request)
    for j in range(1, 4):
        scores = {}
        for z in units(101) if tries > 50 else vector_candidates(request, j).tolist():
            vector = np.array([*rule.z[:j], z])
            ending = [u for u in slow.projections(j + 1, [2, 3]) if u[-1] == j]
            scores[z] = score(
                {u: slow.weight(POD, u) * slow.spectral_value(101, vector[list(u)]) for u in ending}, j
            )
        assert rule.z[j] == min(scores, key=scores.get)


@pytest.mark.parametrize("search", ["cbc", "korobov"])
def test_polynomial_lattices_by_t_values(search):
    rule = construct(kind="polynomial_lattice", n=64, dimension=3, criterion="t_value", search=search)

    def t_value(z):
        return slow.t_value(slow.net_points(rule.model_copy(update={"z": z})))

    others = [
        (*rule.z[:2], a) if search == "cbc" else (1, a, gf2.multiply(a, a, rule.modulus))
        for a in range(1, 64)
    ]
    assert rule.criterion_value == t_value(rule.z) == min(map(t_value, others))


class Memory:
    saved = None

    def load(self):
        return self.saved

    def due(self):
        return True

    def save(self, arrays):
        self.saved = {name: np.copy(array) for name, array in arrays.items()}


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "sobol", "criterion": "t_value"},
        {"kind": "sobol", "weights": power_law(1)},
        {"criterion": "spectral"},
        {"search": "korobov", "weights": power_law(1)},
    ],
)
def test_a_search_reports_progress_and_resumes(fields):
    request, seen, checkpoints = GeneratorRequest(n=256, dimension=8, tries=9, **fields), [], Memory()
    whole = construct(request, progress=seen.append)
    assert np.diff(seen).min() > -1e-12
    assert seen[0] < 0.2 < 0.8 < seen[-1] <= 1

    def stop(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        construct(request, progress=stop, checkpoints=checkpoints)
    assert construct(request, checkpoints=checkpoints) == whole


def test_extending_by_a_figure_continues_the_search():
    fields = {"n": 512, "criterion": "spectral", "tries": 10, "seed": 4}
    assert (
        construct(dimension=6, extend=construct(dimension=3, **fields), **fields).z
        == construct(dimension=6, **fields).z
    )


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"tries": 5}, InvalidRequest, "scans every candidate"),
        ({"orders": [2]}, InvalidRequest, "only the criteria"),
        ({"search": "korobov", "n_min": 8}, InvalidRequest, "only fast CBC"),
        (
            {"search": "korobov", "extend": Lattice(n=64, dimension=1, z=(1,))},
            InvalidRequest,
            "constructed whole",
        ),
        ({"search": "korobov", "kind": "sobol"}, InvalidRequest, "korobov needs"),
        ({"search": "korobov", "n": 1 << 24}, PastLimit, r"give tries = \d+ or fewer"),
        (
            {"search": "korobov", "weights": {"type": "regularity", "model": "lognormal", "b": {"decay": 2}}},
            InvalidRequest,
            "lognormal",
        ),
        ({"kind": "sobol", "n": 60}, InvalidRequest, "power of 2"),
        ({"kind": "sobol", "interlacing": 2}, InvalidRequest, "interlacing"),
        ({"kind": "sobol", "dimension": 30_000}, PastLimit, "21201"),
        ({"kind": "sobol", "n": 1 << 30}, PastLimit, "steps"),
        ({"kind": "sobol", "criterion": "t_value", "n": 1 << 20, "dimension": 250}, PastLimit, "steps"),
        ({"criterion": "t_value"}, InvalidRequest, "for digital nets"),
    ],
)
def test_refusals(fields, error, message):
    with pytest.raises(error, match=message):
        construct(**{"n": 64, "dimension": 4, "weights": power_law(2)} | fields)


def test_too_many_exact_evaluations_are_refused(monkeypatch):
    monkeypatch.setattr("lowdisc.construction.search.korobov.MAX_EXACT_WORK", 1 << 14)
    with pytest.raises(PastLimit, match="cannot tell"):
        construct(n=1021, dimension=2, weights=PRODUCT, alpha=4, search="korobov")


def test_searches_with_different_results_have_different_meanings():
    variants = [
        {},
        {"anchor": 1},
        {"space": "sobolev"},
        {"weights": LISTED},
        {"kind": "sobol"},
        {"kind": "polynomial_lattice"},
    ]
    variants += [{"search": "korobov"} | more for more in ({}, {"tries": 3}, {"tries": 3, "seed": 1})]
    variants += [{"criterion": "spectral"} | more for more in ({}, {"orders": [2]}, {"weights": None})]
    requests = [GeneratorRequest(**{"n": 64, "dimension": 4, "weights": POD} | one) for one in variants]
    assert len({repr(one.cache_key()) for one in requests}) == len(variants)
    assert (
        GeneratorRequest(n=64, dimension=4, weights=POD, search="cbc").cache_key() == requests[0].cache_key()
    )


def explained(lam=None, **fields):
    weights = {"type": "regularity", "model": "affine", "b": {"decay": 2}} | fields.pop("weights", {})
    return WeightsRequest(dimension=3, weights=weights | ({"lambda": lam} if lam else {}), **fields).explain()


def test_a_given_lambda():
    found, b = explained(0.8), np.array([1, 1 / 4, 1 / 9])
    rho = 2 * zeta(1.6) / (2 * np.pi**2) ** 0.8
    assert found.weights.gamma == pytest.approx((b / rho**0.5) ** (2 / 1.8))
    assert (found.lambda_, found.rate, found.weights.order.factorial_power) == pytest.approx(
        (0.8, 1 / 1.6, 2 / 1.8)
    )
    periodic = explained(0.4, weights={"model": "periodic"})
    assert (periodic.alpha, periodic.rate) == (2, pytest.approx(1.25))
    assert periodic.weights.gamma[1] == pytest.approx(
        (np.array([1 / 4, 1 / 16]) / (2 * zeta(1.6)) ** 0.5) ** (2 / 1.4)
    )
    # These decay too slowly for the rate that λ stands for.
    assert explained(0.3, weights={"model": "periodic", "goal": "dnn"}).rate is None
    assert explained(1, weights={"b": {"decay": 0.5}}).rate is None


@pytest.mark.parametrize("model", ["affine", "lognormal", "periodic"])
def test_the_chosen_lambda_gives_the_same_weights(model):
    usual = explained(weights={"model": model})
    again = explained(usual.lambda_, weights={"model": model})
    assert (again.weights, again.alpha, again.rate) == (usual.weights, usual.alpha, pytest.approx(usual.rate))


def test_lambda_is_checked_and_is_stored_only_if_given():
    with pytest.raises(ValueError, match=r"must exceed 0\.5"):
        explained(0.5)
    with pytest.raises(ValueError, match=r"must exceed 0\.25"):
        explained(0.2, alpha=2, weights={"model": "periodic"})
    with pytest.raises(ValueError, match="have none"):
        explained(0.8, kind="polynomial_lattice")
    weights = {"type": "regularity", "model": "affine", "b": {"decay": 2}}
    without, given = (
        GeneratorRequest(n=8, dimension=2, weights=weights | more) for more in ({}, {"lambda": 0.9})
    )
    assert "lambda" not in without.model_dump_json()
    assert GeneratorRequest.model_validate_json(given.model_dump_json()) == given != without
    assert given.model_dump()["weights"]["lambda"] == 0.9
