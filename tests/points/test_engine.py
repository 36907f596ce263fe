"""The SciPy engine, with no service."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import qmc_quad

from lowdisc import Engine, InvalidRequest, Lattice
from lowdisc.generators import BUILT_IN_NAMES
from lowdisc.points.generate import points

RULE = Lattice(n=13, dimension=2, z=(1, 5))


@pytest.mark.parametrize("name", BUILT_IN_NAMES)
def test_it_gives_the_designs_rows_and_serves_scipy(name):
    engine = Engine(name, dimension=2, seed=1, n=1024)
    rows = np.vstack([engine.random(3), engine.random(np.int64(1021))])
    assert_array_equal(rows, points(name, n=1024, dimension=2, seed=1))
    found = qmc_quad(lambda x: np.exp(x.sum(axis=0)), [0, 0], [1, 1], qrng=engine.reset())
    assert 0 < abs(found.integral - (np.e - 1) ** 2) < 5 * found.standard_error


@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.parametrize("name", ["sobol", "lattice2", "halton"])
def test_a_distribution_samples_from_it(name, seed):
    engine = Engine(name, dimension=1, seed=seed)
    x = stats.Normal().sample((8, 2), rng=engine)
    assert_array_equal(np.sort(np.floor(stats.norm.cdf(x) * 8), axis=0), np.arange(8).repeat(2).reshape(8, 2))
    assert len(np.unique([x, stats.Normal().sample((8, 2), rng=engine)])) == 32
    assert_array_equal(stats.Normal().sample((8, 2), rng=engine.reset()), x)


def test_a_distribution_gets_this_engines_generator():
    x = stats.Uniform(a=0, b=1).sample(13, rng=Engine(RULE, seed=1))
    assert_allclose(np.diff(np.sort(x)), 1 / 13)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
@pytest.mark.parametrize("generator", ["sobol", RULE])
def test_a_copy_goes_on_from_the_same_row(generator, clone):
    engine = Engine(generator, dimension=2, seed=1)
    first, twin = engine.random(5), clone(engine)
    assert_array_equal(twin.random(4), engine.random(4))
    assert_array_equal(*(stats.Normal().sample(4, rng=one) for one in (twin, engine)))
    assert_array_equal(clone(twin).reset().random(5), first)


def test_without_n_each_draw_is_a_latin_hypercube():
    engine = Engine("latin", dimension=2, seed=1)
    draws = [engine.random(10), engine.random(10)]
    assert_array_equal(draws[0], points("latin", n=10, dimension=2, seed=1))
    assert (np.sort(np.floor(draws[1] * 10), axis=0) == np.arange(10)[:, None]).all()
    assert len(np.unique(draws)) == 40


def test_it_refuses_what_it_cannot_give():
    with pytest.raises(InvalidRequest, match="dimension: required"):
        Engine("sobol")
    with pytest.raises(InvalidRequest, match=r"measure: .* unit cube"):
        Engine("sobol", dimension=2, measure="normal")
