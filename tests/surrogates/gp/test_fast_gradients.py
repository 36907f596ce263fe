"""The fast family with gradients, against the dense posterior of the definition."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import lowdisc
from lowdisc import Design, InvalidRequest, fit
from lowdisc.surrogates.gp.fast.derivative_solver import DerivativeSolver
from tests.surrogates.gp.test_gradients import slopes

UPPER = np.array([1, 4.0])
DESIGN = {"generator": "lattice", "n": 16, "dimension": 2, "seed": 1, "upper": UPPER.tolist()}
NEW = np.random.default_rng(0).random((200, 2)) * UPPER


def periodic(x):
    return np.exp(np.sin(2 * np.pi * x / UPPER) @ [1, 0.5])


def fitted(function=periodic, **keywords):
    keywords = {"design": DESIGN, "family": "fast", "gradients": lambda x: slopes(function, x)} | keywords
    return fit(function, **keywords)


def by_definition(a, b, alpha, gamma, kinds):
    """Between the first `kinds` of observation at a and all at b, from the kernel's Fourier series."""
    k = np.arange(1, 3000)

    def factor(j, left, right):
        waves = np.exp(2j * np.pi * np.subtract.outer(a[:, j], b[:, j])[..., None] / UPPER[j] * k)
        rate = 2j * np.pi * k / UPPER[j]
        series = 2 * (waves @ (rate**left * (-rate) ** right / k ** (2.0 * alpha))).real
        return (not left and not right) + gamma[j] * series

    return np.block(
        [[factor(0, p == 1, q == 1) * factor(1, p == 2, q == 2) for q in range(3)] for p in range(kinds)]
    )


@pytest.mark.parametrize("order", ["linear", "gray"])
def test_the_posterior_is_that_of_the_definition(order, backend):
    design = DESIGN | {"order": order}
    model, x, new = fitted(design=design, alpha=3, device=backend.name), Design(**design).points(), NEW[:6]
    found = model.result.hyperparameters
    observed = np.append(periodic(x) - found.mean, slopes(periodic, x).T)
    matrix, across = by_definition(x, x, 3, found.gamma, 3), by_definition(new, x, 3, found.gamma, 3)
    weights = np.linalg.solve(matrix, observed)
    mean, *gradient = (across @ weights).reshape(3, -1)
    assert model.result.gradients.used == 32
    assert_allclose(model.predict(new).mean, found.mean + mean, atol=1e-6)
    assert_allclose(model.gradient(new)[:, 0].T, gradient, atol=1e-5)
    prior = by_definition(new, new, 3, found.gamma, 1)[:, :6]
    covariance = prior - across[:6] @ np.linalg.solve(matrix, across[:6].T)
    assert_allclose(model.covariance(new) / model.spread, covariance, atol=1e-7)
    assert model.result.integral.mean == pytest.approx(found.mean + weights[:16].sum())
    others = [np.arange(48) % 16 != i for i in range(16)]
    misses = [
        observed[i] - matrix[i, rest] @ np.linalg.solve(matrix[np.ix_(rest, rest)], observed[rest])
        for i, rest in enumerate(others)
    ]
    assert model.result.loo.rmse == pytest.approx(np.sqrt(np.mean(np.square(misses))), 1e-4)


def test_the_likelihood_has_the_gradient_of_its_differences():
    group, logs = fitted().solver.group, np.array([-1.0, -2.0])
    numbers = np.random.default_rng(0).normal(size=(3, 16))

    def loss(logs):
        solver = DerivativeSolver(group, 2, np.exp(logs))
        return solver.loss(solver.forward(numbers))

    differences = [(loss(logs + step)[0] - loss(logs - step)[0]) / 2e-5 for step in 1e-5 * np.eye(2)]
    assert_allclose(loss(logs)[1], differences, 1e-5)


def test_it_saves_runs_and_keeps_its_predictions_in_files():
    model = fitted(design=DESIGN | {"n": 128})
    found, truth = model.predict(NEW, variance=True), periodic(NEW)
    assert np.sqrt(np.mean((found.mean - truth) ** 2)) < 0.1 * model.result.error_alone
    assert np.mean((found.lower <= truth) & (truth <= found.upper)) > 0.9
    assert model.result.integral.lower < np.i0(1) * np.i0(0.5) < model.result.integral.upper
    assert_allclose(lowdisc.load(model.export()).predict(NEW, variance=True), found)
    exported = onnxruntime.InferenceSession(model.export("onnx")).run(None, {"x": NEW})[0]
    assert_allclose(exported[:, 0], found.mean, atol=1e-8)


def test_a_function_that_is_not_periodic_is_fitted_to_its_values():
    result = fitted(lambda x: np.exp(x[:, 0]) + x[:, 1], design=DESIGN | {"n": 128}).result
    assert result.gradients.used == 0
    assert "periodic" in result.advice[-1]


def test_with_a_cheaper_model():
    level = {"values": periodic, "gradients": lambda x: slopes(periodic, x), "n": 256}
    model = fitted(lambda x: 2 * periodic(x) + np.cos(2 * np.pi * x[:, 0]), fidelities=[level])
    assert model.result.fidelities[0].weight == pytest.approx(2, abs=0.01)
    assert_allclose(model.predict(NEW).mean, 2 * periodic(NEW) + np.cos(2 * np.pi * NEW[:, 0]), atol=0.01)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"design": DESIGN | {"generator": "sobol"}}, "a lattice with the uniform measure"),
        ({"design": DESIGN | {"transform": "tent"}}, "no transform"),
        ({"design": DESIGN | {"count": 15}}, "at every point"),
        ({"gradients": np.full((16, 2), [1, np.nan])}, "whole gradient"),
        ({"alpha": 1}, "alpha from 2 to 4"),
        ({"design": DESIGN | {"n": 1 << 20, "dimension": 20, "upper": 1}}, "up to 134,217,728"),
    ],
)
def test_what_it_cannot_take_is_refused(keywords, message):
    with pytest.raises(InvalidRequest, match=f"gradients: family = fast.*{message}"):
        fitted(**keywords)
