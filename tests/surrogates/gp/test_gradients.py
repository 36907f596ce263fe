"""Gaussian processes with derivatives: the dense kernels against their definition, and whole fits."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import lowdisc
from lowdisc import Design, InvalidRequest, fit
from lowdisc.errors import PastLimit
from lowdisc.observations.domain import Domain
from lowdisc.surrogates.gp.dense import derivative_fitting
from lowdisc.surrogates.gp.dense.coordinates import Coordinates
from lowdisc.surrogates.gp.dense.derivative_fitting import solve_by_runs
from lowdisc.surrogates.gp.dense.derivative_kernels import DERIVATIVE_KERNELS
from lowdisc.surrogates.gp.dense.derivative_runs import DerivativeRuns
from lowdisc.surrogates.gp.dense.likelihood import Hypothesis, Likelihood
from lowdisc.surrogates.gp.dense.posterior import kernel_class
from lowdisc.surrogates.gp.dense.warping import Warping

RANDOM = np.random.default_rng(0)
Y, NEW = np.vstack([np.zeros(3), RANDOM.uniform(-1, 1, (7, 3))]), RANDOM.random((300, 3))


def smooth(x):
    return np.exp(x[:, 0]) * np.sin(3 * x[:, 1]) + x[:, 2] ** 2 / (2 + x[:, 0])


def slopes(function, x):
    """By complex steps, which are exact."""
    return np.stack([function(x + 1e-30j * e).imag * 1e30 for e in np.eye(x.shape[1])], axis=-1)


def error(model, function=smooth, x=NEW):
    return np.sqrt(np.mean((model.predict(x).mean - function(x)) ** 2))


@pytest.fixture(params=DERIVATIVE_KERNELS)
def kernel(request, backend):
    """With a ridge, if the family has them, and no two hyperparameters alike."""
    kind, random = DERIVATIVE_KERNELS[request.param], np.random.default_rng(1)
    start = kind.starts(3)[0]
    start = np.insert(start, -3, [0.5, -0.3, 0.2]) if request.param == "stationary" else start
    return kind(start + random.normal(0, 0.2, len(start)), 3, "uniform", backend)


def some_runs(backend, noise=None):
    gradients = slopes(smooth, Y)
    gradients[2, 1] = gradients[5] = np.nan
    return DerivativeRuns.of(Y, smooth(Y), noise, gradients, backend)


def by_definition(kernel, a, b, step=1e-4):
    """The plain family's kernel, differentiated by central differences as the rows (y, j) say."""
    backend = kernel.backend
    plain = kernel_class(kernel.family)(kernel.parameters[:-3], 3, "uniform", backend)

    def stencil(rows):
        shift = step * (rows[:, 3:] == np.arange(3))
        signs = np.where(rows[:, 3] < 0, 0.5, np.array([[0.5], [-0.5]]) / step)
        return zip([rows[:, :3] + shift, rows[:, :3] - shift], signs, strict=True)

    return sum(
        np.outer(u, v) * backend.to_host(plain.matrix(backend.xp.asarray(p), backend.xp.asarray(q)))
        for p, u in stencil(a)
        for q, v in stencil(b)
    )


def test_the_posterior_is_that_of_the_definition(kernel):
    backend, runs = kernel.backend, some_runs(kernel.backend)
    solved = Likelihood(Hypothesis(kernel, log_nugget=-6), runs)
    kernel, rows = solved.hypothesis.kernel, backend.to_host(runs.y)
    posterior, checked, *_ = solve_by_runs(solved, 0)
    noise = np.append(np.exp(kernel.parameters[-3:]), 0)[rows[:, 3].astype(int)]
    matrix = by_definition(kernel, rows, rows) + np.diag(solved.nugget + noise)
    ones = 1.0 * (rows[:, 3] < 0)

    def mean(known, across):
        inverse = np.linalg.inv(matrix[np.ix_(known, known)])
        centre = ones[known] @ inverse @ runs.values[known] / (ones[known] @ inverse @ ones[known])
        return centre + across[..., known] @ inverse @ (runs.values - centre * ones)[known]

    new, every = np.column_stack([NEW[:5], -np.ones(5)]), np.arange(len(rows))
    across, device = by_definition(kernel, new, rows), backend.xp.asarray(NEW[:5])
    assert_allclose(posterior.mean(device), mean(every, across), atol=1e-4)
    covariance = by_definition(kernel, new, new) - across @ np.linalg.solve(matrix, across.T)
    assert_allclose(posterior.covariance(device, 0) / posterior.scale, covariance, atol=1e-6)
    new[:, 3] = 1
    assert_allclose(
        posterior.gradient(device)[:, 1],
        mean(every, by_definition(kernel, new, rows)) - solved.centre,
        atol=1e-3,
    )
    left_out = [mean(np.flatnonzero(runs.owners != i), matrix[i]) for i in range(len(Y))]
    assert_allclose(checked.residuals, runs.values[: len(Y)] - left_out, atol=1e-3)
    assert_allclose(backend.to_host(kernel.diagonal(runs.y)), matrix.diagonal() - solved.nugget - noise, 1e-3)


@pytest.mark.parametrize("noise", [None, np.full(len(Y), 1e-3)])
def test_the_likelihood_has_the_gradient_of_its_differences(kernel, noise):
    runs = some_runs(kernel.backend, noise)
    solved = Likelihood(Hypothesis(kernel, Warping.start(smooth(Y)), -5), runs)
    here, free = solved.hypothesis.parameters, solved.prior.lower < solved.prior.upper

    def loss(parameters):
        return Likelihood(solved.hypothesis.at(parameters), runs, solved.prior).loss

    differences = [(loss(here + step) - loss(here - step)) / 2e-5 for step in 1e-5 * np.eye(len(here))[free]]
    assert_allclose(solved.slopes.gradient[free], differences, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "fields",
    [
        {"lower": [-3, 0, 10], "upper": [1, 1e-3, 20]},
        {"measure": "normal"},
        {"measure": "chebyshev"},
        {"measure": "brownian"},
        {"inputs": {name: {"distribution": "lognormal", "log_mean": 2, "log_sd": 0.3} for name in "abc"}},
    ],
)
def test_derivatives_reach_the_kernel_by_the_chain_rule(fields):
    design = Design(generator="sobol", n=8, dimension=3, seed=1, **fields)
    x = design.points()
    coordinates = Coordinates.of(Domain.of_design(design.resolve(lowdisc.generators.builtin("sobol"))), x)
    steps = 1e-6 * np.diag(np.ptp(x, axis=0))
    given = np.column_stack(
        [(smooth(coordinates(x + e)) - smooth(coordinates(x - e))) / (2 * e.sum()) for e in steps]
    )
    assert_allclose(coordinates.push_forward(x, given), slopes(smooth, coordinates(x)), 1e-4, 1e-6)


@pytest.mark.parametrize("family", DERIVATIVE_KERNELS)
def test_gradients_save_runs_and_the_model_keeps_its_predictions_in_files(family):
    model = fit(lambda x: (smooth(x), slopes(smooth, x)), n=16, dimension=3, gradients=True, family=family)
    found, result = model.predict(NEW, variance=True), model.result
    assert result.gradients == {"given": 48, "used": 48}
    assert error(model) < 0.1 * result.error_alone
    assert np.mean((found.lower <= smooth(NEW)) & (smooth(NEW) <= found.upper)) > 0.9
    integral = (np.e - 1) * (1 - np.cos(3)) / 3 + np.log(1.5) / 3
    assert result.integral.lower < integral < result.integral.upper < integral + 0.01
    assert_allclose(model.gradient(NEW)[:, 0], slopes(smooth, NEW), atol=0.1)
    assert_allclose(lowdisc.load(model.export()).predict(NEW, variance=True), found, 1e-6)
    exported = onnxruntime.InferenceSession(model.export("onnx")).run(None, {"x": NEW})[0]
    assert_allclose(exported[:, 0], found.mean, atol=1e-7)


def test_wrong_gradients_are_left_out_and_reported():
    model = fit(smooth, n=24, dimension=3, gradients=lambda x: -slopes(smooth, x), family="polynomial")
    assert error(model) < 1.2 * error(fit(smooth, n=24, dimension=3, family="polynomial"))
    assert model.result.gradients.used == 0
    assert "signs" in model.result.advice[0]


def test_failed_runs_repeats_gaps_and_more_derivatives_than_fit(monkeypatch):
    monkeypatch.setattr(derivative_fitting, "MAX_CENTRES", 60)
    monkeypatch.setattr(derivative_fitting, "_FIRST_ROWS", 30)
    monkeypatch.setattr(derivative_fitting, "_SECOND_ROWS", 45)
    x = np.vstack([NEW[:24], NEW[:2]])
    values, gradients = smooth(x), slopes(smooth, x)
    values[7] = gradients[3] = gradients[9, 0] = np.nan
    model = fit(values, x=x, gradients=gradients, family="polynomial")
    assert model.result.gradients == {"given": 74, "used": 37}
    assert error(model, x=NEW[:100] * 0.8 + 0.1) < 1e-3
    assert "Only some" in model.result.advice[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gradients": np.ones((3, 8))}, r"gradients: the shape is \(3, 8\), not 8 runs × 3 inputs"),
        ({"gradients": np.full((8, 3), np.inf)}, "gradients.*row 0"),
        ({"gradients": True}, "gradients: the values are no function"),
        ({"gradients": Y, "method": "dnn"}, "gradients: unknown field"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(InvalidRequest, match=message):
        fit(smooth(Y), x=Y, **keywords)


def test_a_function_is_refused_before_its_first_call_or_for_what_it_returns():
    with pytest.raises(PastLimit, match="3,072 runs"):
        fit(lambda x: pytest.fail("it was called"), n=4096, dimension=3, gradients=True)
    with pytest.raises(InvalidRequest, match="must return the pair"):
        fit(smooth, n=8, dimension=3, gradients=True)
    with pytest.raises(InvalidRequest, match=r"the gradients \(3, 8\)"):
        fit(smooth, n=8, dimension=3, gradients=lambda x: x.T)
