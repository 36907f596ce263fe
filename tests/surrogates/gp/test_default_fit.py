"""The default `gp`: its accuracy, its intervals, and the data that it takes."""

import json

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lowdisc
from benchmarks.accuracy.further import FURTHER
from benchmarks.accuracy.standard import STANDARD
from lowdisc import Design, fit
from lowdisc.errors import PastLimit
from lowdisc.surrogates.gp import choice
from lowdisc.surrogates.gp.dense import search

CASES = {case.name: case for case in STANDARD + FURTHER}
RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.random((200, 3)), RANDOM.random((400, 30))


def smooth(x):
    return np.exp(x[:, 0]) * np.sin(3 * x[:, 1]) + x[:, 2] ** 2


def judged(model, function, new=None):
    """The error at new points over the function's spread, and the share of them in their intervals."""
    new = NEW[:, : model.dimension] if new is None else new
    found, truth = model.predict(new, variance=True), function(new)
    error = np.sqrt(np.mean((found.mean - truth) ** 2)) / truth.std()
    return error, np.mean((found.lower <= truth) & (truth <= found.upper))


def on(generator, case, n, seed=1, **more):
    design = Design(generator=generator, n=n, dimension=case.dimension, seed=seed, **more)
    return fit(case.runs(design.points(), seed), design=design)


# The least error of scikit-learn's Gaussian processes and OpenTURNS' chaos, at these 256 points.
@pytest.mark.parametrize(
    ("name", "peer", "ratio"),
    [
        ("wing", 3.04e-3, 0.1),  # Needs the warping.
        ("piston", 1.73e-2, 0.1),  # Needs the ridges.
        ("sobol_g", 0.147, 0.3),  # Needs the polynomials.
        ("franke", 7.97e-4, 1.5),  # Needs the stationary kernel.
        ("noisy_borehole", 0.02, 1.1),
    ],
)
def test_it_beats_the_peers_and_knows_its_error(name, peer, ratio):
    case = CASES[name]
    model = on("sobol", case, 256)
    error, coverage = judged(model, case)
    assert error < ratio * peer
    assert coverage >= 0.9
    assert 1 / 3 < model.result.estimated_error / (error * case(NEW[:, : case.dimension]).std()) < 3


def test_the_estimated_error_counts_a_heavy_tail():
    inputs = {name: {"distribution": "lognormal", "log_mean": 0, "log_sd": 1.2} for name in "abc"}
    new = Design(generator="iid", n=20_000, seed=9, inputs=inputs).points()

    def heavy(x):
        return x[:, 0] * x[:, 1] / x[:, 2] + x[:, 1]

    model = fit(heavy, n=256, inputs=inputs)
    # One or two points decide either figure. Without the tail, the ratio is 0.05 at most.
    assert 1 / 4 < model.result.estimated_error / np.std(model.predict(new).mean - heavy(new)) < 40


def test_ishigami_on_a_tent_lattice_has_its_true_indices():
    model = on("lattice", CASES["ishigami"], 128, 4, transform="tent")
    found, variance = model.result.sensitivity, 49 / 8 + 0.1 * np.pi**4 / 5 + 0.01 * np.pi**8 / 18 + 0.5
    first, second = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2 / variance, 49 / 8 / variance
    both = 1 - first - second
    for kind, truth in (("main", [first, second, 0]), ("total", [first + both, second, both])):
        lower, upper = np.transpose(found[f"{kind}_interval"])
        assert (lower - 1e-9 <= truth).all()
        assert (truth <= upper).all()
        assert (upper - lower).max() < 0.01
    assert found.pairs[0].inputs == [0, 2]
    assert found.pairs[0].lower <= both <= found.pairs[0].upper
    assert model.result.integral.lower <= 3.5 <= model.result.integral.upper


@pytest.mark.parametrize(
    ("name", "n", "transform"),
    [
        ("periodic", 128, None),  # Inputs that move in step.
        ("equal_g", 256, "tent"),  # Each value comes twice.
        ("sobol_g", 64, "tent"),  # The same, with few runs.
    ],
)
def test_intervals_hold_where_a_lattice_hides_the_error(name, n, transform):
    assert judged(on("lattice", CASES[name], n, 2, transform=transform), CASES[name])[1] > 0.85


def test_intervals_hold_with_as_many_hyperparameters_as_runs():
    case = CASES["oscillator"]
    assert np.mean([judged(on("sobol", case, 32, seed), case)[1] for seed in range(2, 5)]) >= 0.9


def test_a_dozen_runs_make_no_bold_claim():
    assert judged(fit(smooth, n=12, dimension=3), smooth)[1] > 0.85


def test_the_fast_family_is_kept_where_it_wins():
    def steps(x):
        return np.floor(8 * x[:, 0]) % 3 + (x[:, 1] > 0.25)

    model = fit(steps, n=256, dimension=2)
    assert model.result.family == "fast"
    assert (
        judged(model, steps)[0] < 0.5 * judged(fit(steps, n=256, dimension=2, family="stationary"), steps)[0]
    )


@pytest.mark.parametrize("family", ["polynomial", "stationary"])
@pytest.mark.parametrize("measure", ["uniform", "normal", "chebyshev", "brownian"])
def test_gradients_and_exports(family, measure):
    model = fit(
        lambda x: np.exp(np.sin(x[:, 0]) + x[:, 0] * x[:, 1] / 3),
        n=24,
        dimension=2,
        measure=measure,
        family=family,
    )
    x = 0.99 * Design(generator="iid", n=5, dimension=2, seed=3, measure=measure).points()
    assert model.result.family == family
    slopes = [
        (model.predict(x + step).mean - model.predict(x - step).mean) / 4e-3 for step in 2e-3 * np.eye(2)
    ]
    assert_allclose(model.gradient(x)[:, 0], np.transpose(slopes), rtol=2e-3, atol=2e-4)
    found = model.predict(x, variance=True)
    assert_allclose(model.covariance(x).diagonal(), found.variance, rtol=1e-6)
    assert_allclose(lowdisc.load(model.export()).predict(x, variance=True), found, rtol=1e-6)
    session = onnxruntime.InferenceSession(model.export("onnx"))
    assert_allclose(session.run(None, {"x": x})[0][:, 0], found.mean, rtol=1e-6)


def test_order_repeats_and_failed_runs_change_nothing():
    plain = fit(smooth(X), x=X, family="polynomial")
    x = np.vstack([X[::-1], X[:40], X[:2]])
    messy = fit(np.append(smooth(x[:-2]), [np.nan, np.nan]), x=x, family="polynomial")
    assert messy.result.missing == [240, 241]
    assert_array_equal(messy.predict(NEW[:, :3]).mean, plain.predict(NEW[:, :3]).mean)
    assert judged(plain, smooth)[0] < 1e-5


def test_the_noise_of_each_run_is_weighed():
    noise = np.where(np.arange(len(X)) % 2, 0.5, 1e-3) ** 2
    values = smooth(X) + np.sqrt(noise) * np.random.default_rng(1).normal(size=len(X))
    error, coverage = judged(fit(values, x=X, noise=noise), smooth)
    assert error < 0.005
    assert coverage >= 0.9


def test_a_factorial_grid_is_not_overfitted():
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, 6)] * 3), axis=-1).reshape(-1, 3)
    error, coverage = judged(fit(smooth(x), x=x), smooth)
    assert error < 0.01
    assert coverage >= 0.9


@pytest.mark.parametrize(
    "values",
    [np.zeros(20), (X[:20, 0] + 1) - X[:20, 0], np.array([2.5])],
    ids=["zero", "rounding", "one run"],
)
def test_constant_values_have_no_indices_and_some_doubt(values):
    model = fit(values, x=X[: len(values)])
    found = model.predict(X[:1], variance=True)
    assert_allclose(found.mean, values[0])
    assert found.variance > 0
    assert_array_equal(model.result.sensitivity.total, 0)
    assert model.result.advice == []


@pytest.mark.parametrize("size", [1e-140, 1e140])
def test_units_do_not_matter(size):
    assert judged(fit(size * smooth(X), x=X, family="polynomial"), lambda x: size * smooth(x))[0] < 1e-5


def test_outputs_get_their_own_inputs():
    def outputs(x):
        return np.column_stack([np.sin(5 * x[:, 0]), 1e-9 * x[:, 1] * np.exp(x[:, 2]), 0 * x[:, 0]])

    values = outputs(X)
    values[5, 1] = np.nan
    model = fit(values, x=X)
    assert_allclose(model.predict(NEW[:, :3]).mean / [1, 1e-9, 1], outputs(NEW) / [1, 1e-9, 1], atol=1e-5)
    assert_array_equal(np.array(model.result.sensitivity.total) > 1e-4, [[1, 0, 0], [0, 1, 1], [0, 0, 0]])
    assert model.result.family[2] == "constant"


def test_a_field_goes_through_its_components():
    s = np.linspace(0, 1, 10_000)

    def field(x):
        return s * (1 - s) * (1 + x[:, :1] * np.sin(3 * s)) + s**2 * np.exp(x[:, 1:2] * s / 10)

    model = fit(field(X), x=X)
    error, coverage = judged(model, field, NEW[:50, :3])
    assert error < 1e-5
    assert coverage >= 0.9
    assert model.result.components.count < 8
    assert len(json.dumps(model.result)) < 600_000
    first, second = (np.var(field(X * mask), axis=0).sum() for mask in ([1, 0, 0], [0, 1, 0]))
    assert_allclose(model.result.sensitivity.main, np.array([first, second, 0]) / (first + second), atol=0.02)
    x = NEW[:3, :3]
    assert_allclose(lowdisc.load(model.export()).gradient(x), model.gradient(x))
    assert_allclose(model.gradient(x)[:, :, 0], np.tile(s * (1 - s) * np.sin(3 * s), (3, 1)), atol=1e-5)
    session = onnxruntime.InferenceSession(model.export("onnx"))
    assert_allclose(session.run(None, {"x": x})[0], model.predict(x).mean, atol=1e-7)


@pytest.fixture
def few_centres(monkeypatch):
    """What otherwise begins at 4,096 runs."""
    for module in (search, choice):
        monkeypatch.setattr(module, "MAX_CENTRES", 256)
    monkeypatch.setattr(search, "_SECOND_RUNS", 64)
    monkeypatch.setattr(search, "_FIRST_RUNS", 64)


def test_many_runs_resolve_a_kink_beyond_the_usual_degrees():
    def kink(x):
        return abs(x[:, 0] - 0.3) - abs(x[:, 0] - 0.7) + x[:, 0]

    model = fit(kink, n=1300, dimension=1, family="polynomial")
    assert judged(model, kink)[0] < 1.5e-3  # Degree 32 leaves 2.5e-3.
    assert_allclose(lowdisc.load(model.export()).predict(X[:, :1]).mean, model.predict(X[:, :1]).mean)


@pytest.mark.usefixtures("few_centres")
def test_past_the_dense_size_the_error_keeps_falling():
    case, x = CASES["hartmann"], np.random.default_rng(2).random((3000, 3))
    (small, _), (large, coverage) = (
        judged(fit(case(x[:n]), x=x[:n], family="stationary"), case) for n in (256, 3000)
    )
    assert large < 0.7 * small
    assert coverage >= 0.9


@pytest.mark.usefixtures("few_centres")
def test_a_dense_model_is_joined_to_a_fast_one_of_its_residual():
    mixed, design = CASES["sobol_g"], Design(generator="sobol", n=4096, dimension=8, seed=1)
    model = fit(mixed, design=design)
    assert model.result.family.endswith("+fast")
    error, coverage = judged(model, mixed)
    assert error < 0.5 * judged(fit(mixed, design=design, family="fast"), mixed)[0]
    assert coverage >= 0.9
    x = NEW[:9, :8]
    assert_allclose(lowdisc.load(model.export()).predict(x, variance=True), model.predict(x, variance=True))


def test_too_many_points_are_refused_before_the_function_runs():
    with pytest.raises(PastLimit, match="100,000 runs"):
        fit(pytest.fail, design={"generator": "iid", "n": 100_001, "dimension": 2, "seed": 1})


def test_progress_rises_and_can_cancel():
    seen = []
    fit(smooth(X[:20]), x=X[:20], progress=seen.append)
    assert seen == sorted(seen)
    assert len(set(seen)) > 50
    assert seen[-1] <= 1

    def cancel(done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(smooth(X[:20]), x=X[:20], progress=cancel)


def test_on_either_device(backend):
    model = fit(smooth(X), x=X, device=backend.name)
    assert model.backend is backend
    assert judged(model, smooth)[0] < 1e-5
