"""The built-in lattices are data that points URLs depend on."""

import hashlib

import numpy as np

from benchmarks.builtin_lattice import losses
from lowdisc import Lattice, construct, evaluate, fit
from lowdisc.generators import builtin
from lowdisc.points.data import make_lattice2
from lowdisc.points.data.make_lattice import REQUEST
from lowdisc.points.generate import points


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def test_it_never_changes():
    assert digest(np.array(builtin("lattice").z, "<i8")) == "2a08e9896cd26bd0"
    assert digest(points("lattice", n=1024, dimension=8, seed=7).astype("<f8")) == "4d6e2150bc240dae"


def test_it_is_large_and_repeats_no_component():
    lattice = builtin("lattice")
    assert (lattice.n, lattice.dimension, lattice.request) == (1 << 22, 10_000, REQUEST)
    assert len({min(z, lattice.n - z) for z in lattice.z}) == 10_000
    assert list(lattice.loss_by_level) == [1 << m for m in range(5, 23)]


def test_its_command_gives_its_first_components():
    assert construct(REQUEST.model_copy(update={"dimension": 6})).z == builtin("lattice").z[:6]


def test_lattice2_never_changes():
    assert digest(np.array(builtin("lattice2").z, "<i8")) == "7d1cdf5e35efd186"
    assert digest(points("lattice2", n=1024, dimension=8, seed=7).astype("<f8")) == "d9f0556c5a321103"


def test_lattice2_repeats_no_component_before_it_must():
    for n in 2 ** np.arange(3, 23):
        z = np.array(builtin("lattice2").z[: n // 4]) % n
        assert len(set(np.minimum(z, n - z))) == len(z)


def test_lattice2_is_near_tailored_rules_for_smooth_functions():
    found = losses(["lattice2"], range(5, 17))[0]
    assert found[..., 4:].max() < 5
    assert found.max() < 6.9


def test_the_search_scores_candidates_by_their_true_errors():
    for space in (make_lattice2.ROUGH[0], make_lattice2.SMOOTH[0]):
        found = make_lattice2.Criteria.of(space, [0, 13, 6], 7).candidates()
        weights = {"type": "product", "gamma": {"scale": space.scale, "decay": space.decay}}
        for level, c in [(5, 3), (7, 0), (7, 21)]:
            rule = Lattice(n=2**level, dimension=4, z=[pow(5, e, 2**level) for e in (0, 13, 6, c)])
            wanted = evaluate(rule, alpha=space.alpha, weights=weights).criterion_value
            np.testing.assert_allclose(found[level][c], wanted, rtol=1e-9)


def test_the_search_gives_the_component_after_lattice2s_first_ten():
    first = [0, 190839, 227682, 126709, 31185, 115134, 84803, 1412, 79053, 74315]
    assert make_lattice2.search(first, 11) == builtin("lattice2").z[:11]


def test_lattice2_is_the_default_of_a_kernel_fit_and_gives_it_weights():
    model = fit(lambda x: np.sin(2 * np.pi * x[:, 0]), n=64, dimension=2, method="kernel")
    assert model.result.design.generator == "lattice2"
    np.testing.assert_allclose(model.predict([[0.25, 0.6]]).mean, 1, atol=0.05)
