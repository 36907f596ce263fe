"""Extreme weights, extension, progress, checkpoints, memory and refusals."""

import tracemalloc
from math import log, pi

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import zeta

from lowdisc.backend import get_backend
from lowdisc.common.integers import totient
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.build import construct, evaluate, warm
from lowdisc.construction.groups import IntegerGroup
from lowdisc.construction.plan import plan_construction
from lowdisc.construction.search.cbc import Search
from lowdisc.construction.search.runner import SearchRunner, SearchState
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.model import NO_CHECKPOINTS, no_progress
from lowdisc.spaces.requests import GeneratorRequest
from tests.construction import oracle
from tests.construction.oracle import assess, build, power_law

POD = {"type": "pod", "gamma": {"scale": 0.1, "decay": 4}, "order": {"factorial_power": 2}}


def pod_error(n, z, log_gamma, power):
    """The recursion of the definition, with every order, in long doubles scaled by Γ."""
    rows = np.zeros((len(z) + 1, n), np.longdouble)
    rows[0] = 1
    ratios = np.arange(1, len(z) + 1, dtype=np.longdouble)[:, None] ** power
    for j, component in enumerate(z):
        x = (np.arange(n) * component % n).astype(np.longdouble) / n
        rows[1 : j + 2] += (
            ratios[: j + 1] * rows[: j + 1] * np.exp(log_gamma[j]) * 2 * pi**2 * (x * x - x + 1 / 6)
        )
    return float(rows[1:].sum() / n)


@pytest.mark.parametrize(("dimension", "scale", "decay", "power"), [(300, 0.1, 4, 2), (1200, 0.02, 1, 1)])
def test_pod_weights_whose_factorials_overflow(backend, dimension, scale, decay, power):
    weights = {"type": "pod", "gamma": {"scale": scale, "decay": decay}, "order": {"factorial_power": power}}
    result = build(backend, n=64, dimension=dimension, weights=weights)
    log_gamma = log(scale) - decay * np.log(np.arange(1, dimension + 1))
    assert result.criterion_value == pytest.approx(pod_error(64, result.z, log_gamma, power), rel=5e-7)
    assert result.criterion_value < result.theoretical_bound


def test_a_weight_of_zero_chooses_as_a_tiny_one(backend):
    zero, tiny = (
        build(backend, n=1021, dimension=5, weights={"type": "product", "gamma": [1, 0.5, weight, 0.2, 0.1]})
        for weight in (0, 1e-17)
    )
    assert zero.z == tiny.z
    assert zero.criterion_by_dimension[2] == zero.criterion_by_dimension[1]
    assert zero.criterion_value == pytest.approx(tiny.criterion_value)


@pytest.mark.parametrize("fields", [{}, {"n_min": 8}, {"criterion": "approximation"}])
@pytest.mark.parametrize("weights", [power_law(2, 0), {"type": "order_dependent", "order": [0, 0, 0, 1]}])
def test_weights_that_are_all_zero(fields, weights):
    result = build(n=64, dimension=3, weights=weights, **fields)
    assert (result.z, result.criterion_value) == ((1, 1, 1), 0)


def test_huge_errors_are_finite_or_refused_by_name(backend):
    result = build(backend, n=256, dimension=400, weights=power_law(0))
    assert log(result.criterion_value) == pytest.approx(400 * log(1 + pi**2 / 3) - log(256), rel=1e-3)
    with pytest.raises(InvalidRequest, match=r"weights: the criterion would overflow, at about 1e632"):
        plan_construction(GeneratorRequest(n=256, dimension=1000, weights=power_law(0)))
    with pytest.raises(InvalidRequest, match="too small to report"):
        build(backend, n=256, dimension=2, weights=power_law(0, 1e-300))


def test_an_error_near_1e_minus_40(backend):
    weights = {"type": "product", "gamma": [1e-3, 1e-4]}
    result = build(backend, n=1 << 16, dimension=2, alpha=4, weights=weights)
    exact = oracle.integration(oracle.LatticeRule(1 << 16, alpha=4), weights, result.z)
    assert 1e-42 < exact < 1e-38
    assert result.criterion_value == pytest.approx(float(exact), rel=5e-7, abs=0)


@pytest.mark.parametrize(
    "weights",
    [
        {"type": "product", "gamma": [0.5, 0.1, 0.02]},
        {"type": "pod", "gamma": [0.5, 0.1, 0.02], "order": [1, 2, 6]},
    ],
)
def test_the_theoretical_bound(weights):
    def log_bound(lam):
        terms = [
            float(oracle.subset_weight(weights, u)) ** lam * (2 * zeta(4 * lam)) ** len(u)
            for u in oracle.subsets(range(3))
        ]
        return log(sum(terms[1:]) / totient(1000)) / lam

    least = np.exp(minimize_scalar(log_bound, bounds=(0.25, 1)).fun)
    assert least <= build(n=1000, dimension=3, alpha=2, weights=weights).theoretical_bound <= 1.01 * least


def test_the_theoretical_bound_covers_high_orders():
    """With Γ_ℓ = 0.3^ℓ in 600 dimensions, most of the sum lies beyond the orders that are summed."""
    order = [0.3**ell for ell in range(1, 601)]
    ours = build(n=16, dimension=600, weights={"type": "order_dependent", "order": order}).theoretical_bound
    exact = build(n=16, dimension=600, weights=power_law(0, 0.3)).theoretical_bound
    assert exact <= ours <= 1e4 * exact


@pytest.mark.parametrize(
    "fields",
    [{"n": 1000}, {"n": 512, "n_min": 32}, {"n": 256, "kind": "polynomial_lattice", "interlacing": 2}],
)
def test_extending_gives_what_a_longer_construction_does(backend, fields):
    short, long = (build(backend, dimension=dimension, weights=POD, **fields) for dimension in (3, 7))
    extended = build(backend, base=short, dimension=7, weights=POD, **fields)
    assert extended.z == long.z
    assert extended.criterion_by_dimension == pytest.approx(long.criterion_by_dimension, rel=5e-7, abs=0)


def test_extending_a_poor_vector_guarantees_nothing():
    result = build(base=Lattice(n=1024, dimension=2, z=(1, 1023)), n=1024, dimension=3, weights=power_law(2))
    assert result.z[:2] == (1, 1023)
    assert result.theoretical_bound is None


def test_evaluating_a_smaller_rule_of_a_sequence(backend):
    sequence = build(backend, n=1024, n_min=64, dimension=4, weights=power_law(2))
    plain = build(backend, n=128, dimension=4, weights=power_law(2))
    part = assess(sequence, backend, n=128, weights=power_law(2))
    assert part.error_bound / plain.error_bound == pytest.approx(sequence.loss_by_level[128])


def test_the_published_embedded_vector_minimises_our_criterion():
    """Cools, Kuo and Nuyens (2006): order-2 weights, 2^10 to 2^20 points."""
    published = [1, 182667, 469891, 498753, 110745, 446247]
    weights = {"type": "order_dependent", "order": [1, 1]}
    request = GeneratorRequest(n=1 << 20, dimension=6, space="sobolev", weights=weights)
    plan = plan_construction(request)
    work = SearchRunner(plan.recurrence, plan.size, plan.memory, "cpu", no_progress, NO_CHECKPOINTS)
    plain = [
        work.complete(SearchState([1]), IntegerGroup(work.backend, 1 << m)).history for m in range(10, 21)
    ]
    best = np.array([[tally.totals for tally in history] for history in plain]).T

    def worst_ratio(z):
        vector = Lattice(n=request.n, dimension=len(z), z=z)
        return max(
            assess(vector, n=1 << m, space="sobolev", weights=weights).criterion_value / least
            for m, least in zip(range(10, 21), best[len(z) - 1], strict=True)
        )

    for d in range(2, 7):
        base = Lattice(n=request.n, dimension=d - 1, z=published[: d - 1])
        ours = build(base=base, n=request.n, n_min=1 << 10, dimension=d, space="sobolev", weights=weights)
        assert worst_ratio(published[:d]) == pytest.approx(max(ours.loss_by_level.values()) ** 2, rel=1e-7)
        assert max(ours.loss_by_level.values()) <= 1.405
        assert d < 4 or ours.z[-1] == published[d - 1]


@pytest.mark.parametrize("fields", [{}, {"weights": POD}, {"weights": POD, "criterion": "approximation"}])
def test_steps_do_not_depend_on_how_many_are_prepared_at_once(monkeypatch, fields):
    fields = {"n": 509, "dimension": 40, "weights": power_law(1)} | fields
    whole = build(**fields)
    monkeypatch.setattr("lowdisc.construction.criteria.recurrence._INSTRUCTIONS", 1)
    parts = build(**fields)
    assert parts.z == whole.z
    assert parts.criterion_by_dimension == pytest.approx(whole.criterion_by_dimension, rel=1e-9)


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 2003},
        {"n": 1024, "weights": POD},
        {"n": 243, "weights": power_law(0, 0.5)},  # Most candidates tie.
        {"n": 509, "criterion": "approximation"},
        {"n": 256, "kind": "polynomial_lattice", "interlacing": 2},
        {"n": 1021, "weights": {"type": "product", "gamma": [0.5, 0.1, 0, 1e-9, 2] * 12}},
    ],
)
def test_the_compiled_loop_chooses_as_python_does(monkeypatch, fields):
    fields, add, by_python = {"dimension": 60, "weights": power_law(2)} | fields, Search.add, []
    monkeypatch.setattr(Search, "add", lambda *arguments: by_python.append(add(*arguments)))
    quick = build(**fields)
    assert len(by_python) < len(quick.z) / 4
    monkeypatch.setattr(Search, "add_clear", lambda search: [])
    slow = build(**fields)
    assert quick.z == slow.z
    assert quick.criterion_by_dimension == pytest.approx(slow.criterion_by_dimension, rel=5e-7, abs=0)


def test_the_compiled_loop_does_not_try_again_a_step_that_it_left_in_doubt(monkeypatch):
    stops, take = [], FloatMachine.take_clear_steps

    def watched(machine, most, *rest):
        found = take(machine, most, *rest)
        if found is not None and len(found) < most:
            stops.append(len(machine._workspace.components) + len(found))
        return found

    monkeypatch.setattr(FloatMachine, "take_clear_steps", watched)
    gamma = {"scale": 0.05, "decay": 0.5}
    construct(n=4096, dimension=4000, weights={"type": "product", "gamma": gamma}, device="cpu")
    assert stops
    assert len(stops) == len(set(stops))


def test_a_rule_does_not_compute_the_weights_of_its_request_again(monkeypatch):
    request = GeneratorRequest(n=64, dimension=3, weights=POD)
    monkeypatch.setattr(GeneratorRequest, "setting", None)
    assert Lattice.placeholder(request).with_components([1, 19, 27]).request is request


def test_the_library_takes_fields_as_the_client_does():
    fields = {"n": 64, "dimension": 3, "weights": POD}
    whole, start = construct(fields), construct(fields, dimension=2)
    assert construct(**fields, extend=start).z == whole.z == construct(GeneratorRequest(**fields)).z
    assert evaluate(whole, weights=POD).criterion_value == pytest.approx(whole.criterion_value, rel=1e-6)
    with pytest.raises(InvalidRequest, match="device: must be one of auto, cpu, gpu, not 'cuda'"):
        get_backend("cuda")


class Saved:
    def __init__(self):
        self.arrays = None

    def load(self):
        return self.arrays

    def due(self):
        return True

    def save(self, arrays):
        self.arrays = arrays


@pytest.mark.parametrize("fields", [{}, {"n_min": 64}, {"criterion": "approximation"}])
@pytest.mark.parametrize("stop", [0.3, 0.9])
def test_a_cancelled_construction_resumes_with_the_same_result(fields, stop):
    request = GeneratorRequest(n=2048, dimension=20, alpha=3, weights=POD, distinct=True, **fields)
    checkpoints, seen = Saved(), []

    def cancel(fraction):
        if fraction > stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        construct(request, None, cancel, checkpoints)
    assert construct(request, None, seen.append, checkpoints) == construct(request)
    assert seen == sorted(seen)
    assert stop <= seen[0] < 1


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 1 << 20},
        {"n": 1_048_343},
        {"n": 1_000_000},
        {"n": 1 << 19, "alpha": 3},
        {"n": 1 << 19, "alpha": 2, "weights": POD, "n_min": 1 << 17, "criterion": "approximation"},
        {"n": 1 << 18, "kind": "polynomial_lattice", "interlacing": 3, "dimension": 2},
    ],
)
def test_the_memory_estimate_covers_the_peak(fields):
    warm("cpu")
    request = GeneratorRequest(**({"dimension": 4, "weights": power_law(2)} | fields))
    tracemalloc.start()
    construct(request)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= plan_construction(request).memory <= 2.5 * peak
    assert len(fields) > 1 or peak <= 64 * request.n


def test_work_beyond_the_memory_is_refused_with_the_estimate():
    with pytest.raises(InvalidRequest, match=r"this needs about \d+\.\d GiB"):
        build(n=1 << 31, dimension=5000, alpha=4, weights=POD | {"gamma": {"scale": 0.01, "decay": 2}})


def test_spellings_of_one_request_mean_the_same():
    def cache_key(**fields):
        return GeneratorRequest(**({"n": 64, "dimension": 3, "weights": power_law(2)} | fields)).cache_key()

    listed = {"type": "product", "gamma": [1, 1 / 4, 1 / 9, 7]}
    assert cache_key() == cache_key(weights=listed) == cache_key(space="korobov", alpha=1, device="cpu")
    for change in ({"alpha": 2}, {"weights": power_law(2.001)}, {"n_min": 32}, {"distinct": True}):
        assert cache_key() != cache_key(**change)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n": 1}, "greater than or equal to 2"),
        ({"dimension": True}, "not a number"),
        ({"alpha": 5}, "less than or equal to 4"),
        ({"space": "sobolev", "alpha": 2}, "take the korobov space"),
        ({"space": "sobolev", "criterion": "approximation"}, "approximation needs a lattice in the korobov"),
        ({"space": "lognormal"}, "needs `regularity` weights"),
        ({"weights": {"type": "product", "gamma": [1, 1]}}, "gamma has 2 terms, but dimension is 3"),
        ({"weights": {"type": "product", "gamma": [1, -1, 1]}}, "greater than or equal to 0"),
        ({"weights": {"type": "product", "gamma": [1, float("nan"), 1]}}, "finite"),
        ({"n_min": 24}, "must both be powers of 2"),
        ({"n_min": 128}, "must not exceed n"),
        ({"interlacing": 2}, "needs kind = polynomial_lattice"),
        ({"modulus": 67}, "needs kind = polynomial_lattice"),
        ({"kind": "polynomial_lattice", "n": 100}, "power of 2, such as 64"),
        ({"kind": "polynomial_lattice", "modulus": 65}, "is reducible; take 67"),
        ({"kind": "polynomial_lattice", "modulus": 37}, r"must have degree log2\(n\) = 6"),
        ({"kind": "polynomial_lattice", "n_min": 8}, "only a lattice can be embedded"),
        ({"kind": "polynomial_lattice", "space": "korobov"}, "takes sobolev or walsh"),
        ({"kind": "polynomial_lattice", "alpha": 2, "interlacing": 3}, "must equal interlacing"),
    ],
)
def test_bad_requests_name_their_cause(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        construct(**({"n": 64, "dimension": 3, "weights": power_law(2)} | fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n": 128}, "n must be 64"),
        ({"dimension": 2}, "must exceed the 2"),
        ({"kind": "polynomial_lattice"}, "is a lattice"),
    ],
)
def test_bad_extensions_name_their_cause(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        build(
            base=Lattice(n=64, dimension=2, z=(1, 19)), **({"n": 64, "dimension": 3, "weights": POD} | fields)
        )
