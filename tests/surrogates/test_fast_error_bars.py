"""The fast family's intervals and its estimated error, on cases where the plain posterior is too sure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lowdisc.generators import Lattice
from tests.surrogates.dense import fit, points_of

LATTICE, SOBOL = {"generator": "lattice"}, {"generator": "sobol"}
TENT = LATTICE | {"transform": "tent"}


def ishigami(u):
    x = np.pi * (2 * u.T - 1)
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def g_function(u):
    return ((abs(4 * u - 2) + 1) / 2).prod(axis=1)


def welch(u):
    """Welch and others (1992). Its mean is 41/48."""
    x = u.T - 0.5
    slopes = np.array([0, 5, 8, 0, 100, -3, 3, 0, -9, -1, -7, 0, 0, -4, 6, 0, -1, -3, -500, 0]) / 100
    return 5 * x[11] / (1 + x[0]) + 5 * (x[3] - x[19]) ** 2 + 40 * x[18] ** 3 + x[12] ** 2 / 4 + slopes @ x


def kink(u):
    return abs(u.sum(axis=1) - 1.4)


def waves(u):
    return np.exp(np.cos(2 * np.pi * u + 1) @ (1 / np.arange(1, u.shape[1] + 1)))


def fits(function, design, seeds, **options):
    for seed in seeds:
        seeded = design | {"seed": seed}
        yield fit(design=seeded, values=function(points_of(seeded)), **options)


def inside(value, lower, upper):
    return (lower <= value) & (value <= upper)


@pytest.mark.parametrize(
    ("function", "design", "n", "dimension", "spread"),
    [
        (welch, TENT, 1024, 20, 1.6),
        (welch, SOBOL, 1024, 20, 1.6),
        (kink, LATTICE, 1024, 3, 3),
        (waves, LATTICE, 1024, 4, 1.6),
        (ishigami, TENT, 128, 3, 1.6),
        (g_function, SOBOL, 256, 8, 1.6),
    ],
)
def test_predictions_are_covered_without_being_vague(function, design, n, dimension, spread):
    """`spread` is the factor within which the estimated error must meet the true one."""
    x, found = np.random.default_rng(0).random((300, dimension)), []
    for model in fits(function, design | {"n": n, "dimension": dimension}, range(3)):
        mean, variance, lower, upper = model.predict(x, variance=True)
        error = np.sqrt(np.mean((mean - function(x)) ** 2))
        covered = inside(function(x), lower, upper).mean()
        found.append([covered, np.sqrt(np.median(variance)) / error, model.result["estimated_error"] / error])
    covered, width, estimate = np.mean(found, axis=0)
    assert covered >= 0.9
    assert width < 2.5
    assert 1 / spread < estimate < spread


@pytest.mark.parametrize(
    ("function", "design", "truth"),
    [
        (welch, TENT | {"n": 1024, "dimension": 20}, 41 / 48),
        (g_function, LATTICE | {"n": 256, "dimension": 8}, 1),
        (lambda z: np.exp(2 * z), SOBOL | {"n": 256, "dimension": 1, "measure": "normal"}, np.exp(2)),
        (lambda z: np.exp(2 * z), TENT | {"n": 64, "dimension": 1, "measure": "normal"}, np.exp(2)),
    ],
)
def test_the_integral_is_covered(function, design, truth):
    found = [model.result["integral"] for model in fits(function, design, range(10))]
    assert sum(inside(truth, one["lower"], one["upper"]) for one in found) >= 9
    monte_carlo = function(points_of(design | {"seed": 0})).std() / np.sqrt(design["n"])
    assert np.sqrt(np.median([one["variance"] for one in found])) < monte_carlo


ISHIGAMI = [0.3139, 0.4424, 0, 0.5576, 0.4424, 0.2437]
G_FUNCTION = np.repeat([1, (13 / 12) ** 7], 8) / 12 / ((13 / 12) ** 8 - 1)


@pytest.mark.parametrize(
    ("function", "design", "truth"),
    [
        (ishigami, TENT | {"n": 1024}, ISHIGAMI),
        (ishigami, TENT | {"n": 128}, ISHIGAMI),
        (g_function, TENT | {"n": 256}, G_FUNCTION),
        (g_function, SOBOL | {"n": 256}, G_FUNCTION),
        (lambda u: waves(u[:, :1]), {"generator": Lattice(n=64, dimension=3, z=(1, 27, 63))}, [1, 0, 0] * 2),
    ],
)
def test_sobol_indices_are_covered(function, design, truth):
    found = [
        m.result["sensitivity"] for m in fits(function, design | {"dimension": len(truth) // 2}, range(2, 6))
    ]
    lower, upper = np.transpose([one["main_interval"] + one["total_interval"] for one in found], (2, 0, 1))
    assert inside(np.array(truth), lower - 1e-4, upper + 1e-4).mean() >= 0.9


def test_pairs_groups_and_the_explained_share():
    (model,) = fits(ishigami, LATTICE | {"n": 4096, "dimension": 3}, [1], groups=[[0, 2], [1, 2]])
    found = model.result["sensitivity"]
    assert found["pairs"][0]["inputs"] == [0, 2]
    assert_allclose([pair["estimate"] for pair in found["pairs"]], [0.2437, 0, 0], atol=1e-3)
    groups = [[group[key]["estimate"] for key in ("main", "total")] for group in found["groups"]]
    assert_allclose(groups, [[0.5576, 0.5576], [0.4424, 0.6861]], atol=1e-3)
    assert np.ptp(found["total_interval"], axis=1).max() < 1e-3
    assert 0.999 < found["explained"] < 1
    assert model.summary.variance[0] == pytest.approx(13.845, rel=1e-3)


def test_many_outputs_pool_their_sensitivity():
    sizes = np.linspace(0, 1, 300)
    (model,) = fits(lambda u: u[:, :1] + sizes * u[:, 1:], SOBOL | {"n": 64, "dimension": 2}, [1])
    share = 1 / np.mean(1 + sizes**2)
    assert_allclose(model.result["sensitivity"]["main"], [share, 1 - share], atol=1e-6)


@pytest.mark.parametrize("given", [{}, {"hyperparameters": {"nugget": 0.01}}])
def test_noise_is_no_part_of_the_estimated_error(given):
    rng = np.random.default_rng(0)
    design, x = LATTICE | {"n": 1024, "dimension": 2}, rng.random((300, 2))
    (model,) = fits(lambda u: waves(u) + rng.normal(0, 0.1, len(u)), design, [1], **given)
    assert 0.6 < model.result["estimated_error"] / np.std(model.predict(x).mean - waves(x)) < 1.7


def test_a_fit_reports_progress_at_every_evaluation():
    calls = []
    list(fits(kink, SOBOL | {"n": 64, "dimension": 3}, [1], progress=calls.append))
    assert len(calls) > 50


def test_a_small_effect_that_aliases_to_a_strong_input_is_found():
    """On this design the square of Welch's 13th input looks like a high frequency of the 4th."""
    (model,) = fits(welch, TENT | {"n": 1024, "dimension": 20}, [1025])
    x = np.random.default_rng(0).random((100, 20))
    assert np.std(model.predict(x).mean - welch(x)) < 0.005
