"""What the contract does not ask of `halton`, `faure`, `kronecker` and `latin`."""

from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, qmc

import lowdisc
from lowdisc.generators import builtin
from lowdisc.generators.primes import digit_counts, primes
from lowdisc.points.generate import points
from tests.points import definitions

NAMES = ("halton", "faure", "kronecker", "latin")


def test_primes_and_their_digits():
    assert primes()[: len(definitions.PRIMES)].tolist() == definitions.PRIMES
    assert len(primes()) == builtin("halton").dimension
    bases = [2, 3, 5, 8191, 165_133, 165_161, 1_299_709]
    for number in [0, 1, 2**63, *(b**k - less for b in bases for k in (1, 2, 3) for less in (0, 1)), 3**39]:
        assert digit_counts(bases, number).tolist() == [len(definitions.digits_of(number, b)) for b in bases]


@pytest.mark.parametrize(("n", "dimension"), [(1, 1), (3000, 40), (3, 3000)])
def test_plain_halton_points_are_scipys_to_the_bit(n, dimension):
    wanted = qmc.Halton(dimension, scramble=False).random(n)
    assert_array_equal(points("halton", n=n, dimension=dimension), wanted)


@pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name in NAMES for seed in (3, None) if seed or name != "latin"]
)
def test_far_rows_follow_the_definition(name, seed):
    """Among them are those where a carry runs through all digits."""
    generator, definition = builtin(name), getattr(definitions, f"{name}_coordinate")
    for start in (generator.n - 3, 3**25 - 2, 2**39 - 2):
        fields = {"n": generator.n, "dimension": 3, "start": start, "count": 3, "seed": seed}
        design = lowdisc.Design(generator=name, **fields).resolve(generator)
        assert_array_equal(design.points(), definitions.unit_points(generator, design, definition))
        assert design.points().max() < 1


@pytest.mark.parametrize("name", NAMES)
def test_the_largest_dimension(name):
    x = points(name, n=2, dimension=100_000, seed=1)
    assert abs(x.mean() - 0.5) < 0.005


def test_kronecker_points_are_multiples_of_roots_with_any_shift():
    x = points("kronecker", n=100, dimension=3, shift=[0.1, 0.5, 0.9])
    assert_allclose(x, (np.arange(100)[:, None] * np.sqrt([2, 3, 5]) + [0.1, 0.5, 0.9]) % 1, atol=1e-13)


@pytest.mark.parametrize("randomize", [None, "lms", "digital_shift"])
def test_every_elementary_box_has_one_point(randomize):
    design = {"randomize": randomize, "seed": randomize and 1}
    faure = points("faure", n=250, start=125, dimension=4, **design) + 1e-12
    for depths in product(range(4), repeat=4):
        if sum(depths) == 3:
            assert len(np.unique(np.floor(faure * 5 ** np.array(depths)), axis=0)) == 125
    halton = points("halton", n=367, start=7, dimension=3, **design) + 1e-12
    assert len(np.unique(np.floor(halton * [8, 9, 5]), axis=0)) == 360


def test_a_linear_scramble_has_the_variance_of_stratified_sampling():
    means = points("halton", n=27, dimension=2, seed=1, replications=20_000)[..., 1].mean(axis=1)
    assert means.var() * 12 * 27**3 == pytest.approx(1, rel=0.15)


def test_a_latin_hypercube_of_any_size_has_one_point_in_each_cell():
    for n in [*range(1, 70), 257, 4097, 100_003]:
        cells = np.sort(np.floor(points("latin", n=n, dimension=3, seed=n) * n), axis=0)
        assert (cells == np.arange(n)[:, None]).all()


@pytest.mark.parametrize("n", [3, 4, 5])
def test_every_small_permutation_is_as_likely(n):
    cells = (points("latin", n=n, dimension=12_000, seed=1) * n).astype(int)
    counts = np.unique(cells, axis=1, return_counts=True)[1]
    assert len(counts) == len(list(permutations(range(n))))
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("n", [16, 17, 100, 1024])
def test_any_two_rows_of_a_latin_hypercube_have_a_uniform_gap(n):
    cells = (points("latin", n=n, count=min(n, 33), dimension=40_000, seed=1) * n).astype(int)
    for row in (1, 4, -1):
        assert chisquare(np.bincount((cells[row] - cells[0]) % n, minlength=n)[1:]).pvalue > 1e-4


def exponential(x):
    return np.exp(x @ [1, 0.5, 0.25])


INTEGRAL = np.prod(np.expm1([1, 0.5, 0.25]) / [1, 0.5, 0.25])


@pytest.mark.parametrize("name", NAMES)
def test_intervals_hold_and_beat_independent_points(name):
    def results(name, seeds):
        design = {"generator": name, "n": 100, "dimension": 3, "replications": 16}
        return [lowdisc.integrate(exponential, design=design | {"seed": seed}) for seed in range(seeds)]

    found, plain = results(name, 100), results("iid", 1)[0]
    assert np.mean([one.lower <= INTEGRAL <= one.upper for one in found]) >= 0.89
    assert np.median([one.upper - one.lower for one in found]) < (plain.upper - plain.lower) / 3


@pytest.mark.parametrize("name", NAMES[:3])
def test_a_sequence_grows_to_a_tolerance_and_extends_a_fit(name):
    found = lowdisc.integrate(exponential, dimension=3, generator=name, abs_tol=1e-3)
    assert found.converged
    assert abs(found.estimate - INTEGRAL) < 1e-3
    design = {"generator": name, "dimension": 3, "seed": 1}
    model = lowdisc.fit(exponential, design=design | {"n": 12}, family="polynomial").extend(exponential)
    assert (model.result.design.n, model.result.design.count) == (24, 24)
    x = points("iid", n=20, dimension=3, seed=2)
    assert_allclose(model.predict(x).mean, exponential(x), rtol=0.02)


def test_a_latin_hypercube_is_fitted_but_does_not_grow():
    design = {"generator": "latin", "n": 24, "dimension": 3, "seed": 1}
    model, x = lowdisc.fit(exponential, design=design), points("iid", n=20, dimension=3, seed=2)
    assert_allclose(model.predict(x).mean, exponential(x), rtol=0.02)
    with pytest.raises(lowdisc.InvalidRequest, match=r"other points for another n.*as x"):
        model.extend(exponential)
    with pytest.raises(lowdisc.InvalidRequest, match=r"other points for another n.*a design"):
        lowdisc.integrate(exponential, dimension=3, generator="latin", abs_tol=1e-3)


def test_a_formula_has_no_file():
    with pytest.raises(lowdisc.InvalidRequest, match="no vector or matrices"):
        lowdisc.write_lddata(builtin("halton"))
