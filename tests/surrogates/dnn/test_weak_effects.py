"""What the default optimiser must fit (symmetric inputs, small outputs) and what it must not (noise)."""

import numpy as np
import pytest

from lowdisc.points.generate import points
from lowdisc.surrogates import fit

NEW = np.random.default_rng(9).random((500, 7))


def trend(x):
    return np.exp(x[:, :3] @ [1, 0.6, 0.3])


def fitted(function, n, seed=1, noise=0, **fields):
    """The model, and each output's RMS error at new points over its standard deviation."""
    design = {"generator": "sobol", "n": n, "dimension": 7, "seed": seed}
    values, truth = function(points(**design)), function(NEW)
    values = values + noise * np.random.default_rng(seed).normal(size=values.shape)
    model = fit(method="dnn", design=design, values=values, **fields)
    return model, np.sqrt(np.mean((model.predict(NEW).mean - truth) ** 2, axis=0)) / truth.std(axis=0)


@pytest.mark.parametrize(
    "effect",
    [
        lambda y: 0.5 * y[:, 5] ** 2,
        lambda y: 0.03 * np.cos(2 * np.pi * y[:, 5]),
        lambda y: 0.3 * y[:, 4] * y[:, 6],
        lambda y: 2 * y[:, 0] * (y[:, 5] ** 2 - 1 / 12),
        lambda y: 1.5 * y[:, 3:6].prod(axis=1),
        lambda y: 0.3 * (y[:, 3:] ** 2).sum(axis=1),
    ],
)
def test_a_weak_symmetric_effect_is_fitted(effect):
    size = effect(NEW - 0.5).std() / trend(NEW).std()
    assert fitted(lambda x: trend(x) + effect(x - 0.5), 256)[1] < size / 5


def test_a_symmetric_effect_is_found_among_too_many_inputs_to_treat_alike():
    def function(x):
        return trend(x) + 0.5 * (x[:, 30] - 0.5) ** 2

    design, new = (
        {"generator": "sobol", "n": 256, "dimension": 40, "seed": 1},
        points("iid", n=500, dimension=40, seed=2),
    )
    model = fit(method="dnn", design=design, values=function(points(**design)))
    assert np.std(model.predict(new).mean - function(new)) < np.std(function(new) - trend(new)) / 5


@pytest.mark.parametrize(("n", "seed"), [(64, 1), (64, 2), (256, 1), (256, 2), (256, 3)])
def test_unknown_noise_is_smoothed(n, seed):
    model, error = fitted(trend, n, seed, noise=0.1 * trend(NEW).std())
    assert error < (0.1 if n == 64 else 0.06)
    assert not model.result["converged"]
    assert "noisy" in model.result["advice"][0]


def test_each_of_many_outputs_may_have_its_own_unit():
    def function(x):
        large = [1e6 * trend(x) ** (1 + k / 20) for k in range(20)]
        return np.column_stack([*large, 1e-3 * x[:, 3], 1e-9 * (x[:, 4] - 0.5) * (x[:, 5] - 0.5)])

    assert fitted(function, 256)[1].max() < 0.02


def test_a_fields_faint_noise_and_tails_are_not_magnified():
    def bump(x):
        return np.exp(-(((np.linspace(0, 4, 40) - 0.3 * x[:, :1]) / 0.4) ** 2))

    for noise in 0, 1e-8:
        model, _ = fitted(bump, 128, noise=noise)
        assert model.result["converged"]
        assert model.result["epochs"] < 20
        assert np.abs(model.predict(NEW).mean - bump(NEW)).max() < 2e-3
