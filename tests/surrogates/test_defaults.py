"""What a user gets without asking for anything."""

import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lowdisc.construction.build import construct
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.points.generate import points
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc.surrogates import load
from tests.surrogates.dense import BIG, design_of, fit, points_of, smooth

KINDS = {
    "lattice": {"generator": BIG},
    "tent": {"generator": BIG, "transform": "tent"},
    "net": {"generator": "sobol"},
}


def periodic(x):
    return np.exp(np.cos(2 * np.pi * x + 1) @ (1 / np.arange(1, x.shape[1] + 1)))


def rational(x):
    return 1 / (1 + (x - 0.5) @ np.arange(1.0, x.shape[1] + 1) ** -2)


def fitted(kind, function, n, dimension, changes=None, **fields):
    """The model, and fresh points."""
    design = KINDS[kind] | {"n": n, "dimension": dimension, "seed": n} | (changes or {})
    fresh = points_of(design | {"generator": "iid", "n": 500, "seed": n, "transform": None})
    return fit(design=design, values=function(points_of(design)), **fields), fresh


def relative_error(model, function, x):
    return np.sqrt(np.mean((model.predict(x).mean - function(x)) ** 2)) / function(x).std()


@pytest.mark.parametrize(("n", "dimension"), [(64, 2), (512, 3), (1024, 6)])
@pytest.mark.parametrize("function", [periodic, rational])
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover(backend, kind, function, n, dimension):
    model, x = fitted(kind, function, n, dimension, device=backend.name)
    found = model.predict(x, variance=True)
    assert np.mean((found.lower <= function(x)) & (function(x) <= found.upper)) >= 0.9
    assert np.sqrt(np.median(found.variance)) < 20 * np.sqrt(np.mean((found.mean - function(x)) ** 2))


def test_intervals_cover_where_leave_one_out_sees_no_error():
    model, x = fitted("lattice", periodic, 16384, 4)
    found = model.predict(x, variance=True)
    assert model.result["loo"]["rmse"] < 0.1 * np.std(found.mean - periodic(x))
    assert np.mean((found.lower <= periodic(x)) & (periodic(x) <= found.upper)) >= 0.9


@pytest.mark.parametrize(("n", "seed"), [(512, 518), (1024, 1030), (256, None)])
def test_a_trend_does_not_grow_between_the_planes_of_a_poor_lattice(n, seed):
    """At these sizes 2x + y + 3z takes six values, so a polynomial of degree 6 vanishes on the design."""

    def function(x):
        return np.exp(x.sum(axis=1))

    model, x = fitted("lattice", function, n, 3, {"generator": "lattice", "seed": seed})
    found = model.predict(x, variance=True)
    assert relative_error(model, function, x) < 0.01
    assert np.mean((found.lower <= function(x)) & (function(x) <= found.upper)) >= 0.9


def test_shuffled_values_get_advice():
    design = {"generator": "sobol", "n": 256, "dimension": 3, "seed": 1}
    values = points(**design).sum(axis=1)
    assert not fit(design=design, values=values).result["advice"]
    shuffled = np.random.default_rng(0).permutation(values)
    assert "another order" in fit(design=design, values=shuffled).result["advice"][0]


def test_a_function_that_is_not_periodic_gets_a_trend():
    model, x = fitted("lattice", rational, 1024, 4)
    plain, _ = fitted("lattice", rational, 1024, 4, trend=False)
    assert relative_error(model, rational, x) < 0.01 < 0.1 < relative_error(plain, rational, x)
    assert model.result["advice"] == []


@pytest.mark.parametrize("method", ["kernel", "trig"])
def test_the_advice_to_take_a_tent_helps(method):
    fields = {"method": method, "weights": {"type": "product", "gamma": {"decay": 2}}}
    model, x = fitted("lattice", rational, 256, 2, **fields)
    assert "tent" in model.result["advice"][0]
    advised, _ = fitted("tent", rational, 256, 2, **fields)
    assert relative_error(advised, rational, x) < relative_error(model, rational, x) / 2
    assert not fitted("lattice", periodic, 256, 2, **fields)[0].result["advice"]


def test_the_advice_to_construct_a_lattice_helps():
    model, x = fitted("lattice", periodic, 1024, 4, {"generator": "lattice"})
    assert "constructed" in model.result["advice"][0]
    weights = {"type": "product", "gamma": {"decay": 2}}
    built = construct(GeneratorRequest(n=1024, dimension=4, weights=weights))
    advised, _ = fitted("lattice", periodic, 1024, 4, {"generator": built})
    assert relative_error(advised, periodic, x) < relative_error(model, periodic, x) / 2
    assert not advised.result["advice"]


@pytest.mark.parametrize(("function", "tolerance"), [(rational, 0.01), (periodic, 0.15)])
def test_the_gradient_on_a_net_estimates_the_functions(function, tolerance):
    model, x = fitted("net", function, 1024, 2)
    expected = np.transpose([(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(2)])
    assert np.linalg.norm(model.gradient(x)[:, 0] - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"lower": [-3, 10], "upper": [1, 11]},
        {"measure": "normal"},
        {"measure": "chebyshev"},
        {"measure": "brownian"},
        {"transform": "tent"},
    ],
)
@pytest.mark.parametrize("kind", ["lattice", "net"])
def test_predictions_are_in_the_users_coordinates(kind, changes):
    def function(x):
        return np.sin(x[:, 0] / 2) + x[:, 0] * x[:, 1] / 10

    model, x = fitted(kind, function, 128, 2, changes, alpha=2)
    assert relative_error(model, function, x) < 0.01


@pytest.mark.parametrize(("factor", "offset"), [(1e-8, 0), (1, 1e6), (-1e100, 0)])
@pytest.mark.parametrize("kind", KINDS)
def test_units_do_not_matter(kind, factor, offset):
    model, x = fitted(kind, periodic, 128, 3)
    other, _ = fitted(kind, lambda x: factor * periodic(x) + offset, 128, 3)
    found, expected = other.predict(x, variance=True), model.predict(x, variance=True)
    assert_allclose((found.mean - offset) / factor, expected.mean, atol=1e-4)
    assert_allclose(found.variance / factor**2, expected.variance, rtol=1e-3)


def test_outputs_keep_their_own_units():
    def field(x):
        nodes = np.linspace(0, 1, 200)
        return (
            np.sin(np.pi * nodes)
            * (nodes < 1)
            * 10 ** (12 * nodes)
            / (1 + np.outer(x[:, 0], nodes) + x[:, 1:2] / 3)
        )

    model, x = fitted("net", field, 256, 3)
    found, truth = model.predict(x, variance=True), field(x)
    assert found.mean.shape == found.variance.shape == (500, 200)
    assert (np.std(found.mean - truth, axis=0) <= 1e-3 * truth.std(axis=0)).all()
    assert np.mean((found.lower <= truth) & (truth <= found.upper), axis=0).min() >= 0.9
    assert np.shape(model.result["sensitivity"]["total"]) == (200, 3)


def test_sensitivities_of_the_ishigami_function():
    def ishigami(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    model, _ = fitted("lattice", ishigami, 4096, 3, {"lower": -np.pi, "upper": np.pi})
    assert_allclose(model.result["sensitivity"]["main"], [0.3139, 0.4424, 0], atol=2e-3)
    assert_allclose(model.result["sensitivity"]["total"], [0.5576, 0.4424, 0.2437], atol=2e-3)


def test_variables_that_move_in_step_are_named():
    changes = {"generator": Lattice(n=64, dimension=3, z=(1, 27, 63))}
    model, x = fitted("lattice", lambda x: periodic(x[:, :2]), 64, 3, changes)
    assert "Variables 1 and 3" in model.result["advice"][-1]
    found = model.predict(x, variance=True)
    assert np.mean((found.lower <= periodic(x[:, :2])) & (periodic(x[:, :2]) <= found.upper)) >= 0.9


def test_sensitivities_in_many_dimensions():
    sizes = np.linspace(1, 2, 150)
    design = {"generator": Lattice(n=601, dimension=150, z=range(1, 151)), "seed": 1}
    y = np.sin(2 * np.pi * points_of(design)) @ sizes
    given = {"gamma": 1e-6, "nugget": 0}
    result = fit(design=design, values=y, alpha=4, hyperparameters=given, trend=False).result
    assert_allclose(result["sensitivity"]["main"], sizes**2 / (sizes**2).sum(), rtol=0.02)


@pytest.mark.parametrize("loss", ["mll", "gcv"])
def test_noise_is_found_and_smoothed(loss):
    def noisy(x):
        return periodic(x) + np.random.default_rng(0).normal(0, 0.1, len(x))

    model, x = fitted("lattice", noisy, 1024, 2, loss=loss)
    found = model.predict(x, variance=True)
    assert model.result["hyperparameters"]["nugget"] == pytest.approx(0.01, rel=0.25)
    assert np.std(found.mean - periodic(x)) < 0.04
    assert found.variance.max() < 0.01


def test_what_is_given_stays_fixed_and_the_rest_is_best():
    design = design_of("lattice")
    y = periodic(points_of(design))

    def result(**given):
        return fit(design=design, values=y, alpha=2, trend=False, hyperparameters=given).result

    best = result(nugget=0.02)
    found = best["hyperparameters"]
    assert found["nugget"] == 0.02
    assert result(**found)["log_likelihood"] == pytest.approx(best["log_likelihood"])
    for factor in (0.8, 1.25):
        for change in (
            {"scale": factor * found["scale"]},
            {"gamma": np.multiply(found["gamma"], [1, factor, 1]).tolist()},
        ):
            assert result(**found | change)["log_likelihood"] < best["log_likelihood"]


def test_integral_is_that_of_the_mean():
    design = {"generator": BIG, "n": 16, "dimension": 1, "seed": 0}
    y = 3 + np.sin(2 * np.pi * points_of(design))
    model = fit(design=design, values=y, alpha=2, hyperparameters={"gamma": 1, "scale": 4, "mean": 0})
    mean = model.predict((np.arange(4000) + 0.5) / 4000).mean
    assert mean.shape == (4000,)
    assert model.result["integral"]["mean"] == pytest.approx(3, abs=1e-3)
    assert model.result["integral"]["mean"] == pytest.approx(mean.mean(), abs=1e-7)


def test_no_noise_gives_a_floor_and_no_negative_variance():
    design = {"generator": BIG, "n": 1024, "dimension": 1}
    y = periodic(x := points_of(design))
    model = fit(design=design, values=y, alpha=3, hyperparameters={"nugget": 0})
    found, result = model.predict(x, variance=True), model.result
    assert ((found.variance >= 0) & (found.variance < 1e-10)).all()
    assert_allclose(found.mean, y, atol=1e-7)
    assert result["nugget_at_floor"]
    assert result["hyperparameters"]["nugget"] == result["nugget_floor"] > 0


@pytest.mark.parametrize("value", [0, 0.1, -7e20])
@pytest.mark.parametrize("n", [2, 4, 16])
@pytest.mark.parametrize("kind", KINDS)
def test_constant_values_leave_room_for_what_was_missed(kind, n, value):
    model, x = fitted(kind, lambda x: np.full((len(x), 1), value), n, 2)
    found = load(io.BytesIO(model.export())).predict(x, variance=True)
    assert_array_equal(found.mean, np.full(500, value))
    assert np.sqrt(np.median(found.variance)) > 0.1 * (abs(value) or 1)
    assert model.result["integral"]["upper"] - value == pytest.approx(
        (abs(value) or 1) * min(3 / n, (3 / n) ** 0.5)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_values_that_are_constant_but_for_rounding_depend_on_nothing(kind):
    def function(x):
        return np.c_[np.sin(9 * x[:, 0]) ** 2 + np.cos(9 * x[:, 0]) ** 2, 1 + 1e-11 * x[:, 0]]

    model, x = fitted(kind, function, 64, 2)
    assert np.ptp(function(x)[:, 0]) > 0
    assert_allclose(model.result["sensitivity"]["total"], [[0, 0], [1, 0]], atol=1e-6)


@pytest.mark.parametrize("method", ["gp", "kernel", "trig"])
def test_a_saved_model_predicts_the_same(tmp_path, method):
    fields = {} if method == "gp" else {"weights": {"type": "pod", "gamma": {"decay": 2}, "order": [1, 2]}}
    model, x = fitted("tent", rational, 128, 3, {"lower": 0.1, "upper": 0.9}, method=method, **fields)
    model.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz")
    assert again.result == model.result
    for found, expected in zip(*(m.predict(x, variance=method == "gp") for m in (again, model)), strict=True):
        assert_array_equal(found, expected)
    with pytest.raises(InvalidRequest, match="not the npz file"):
        load(io.BytesIO(b"something else"))
    if method == "gp":
        model.save(tmp_path / "model.onnx")
        assert (tmp_path / "model.onnx").read_bytes() == model.export("onnx")


@pytest.mark.parametrize(("space", "alpha", "factor"), [("korobov", 2, 1), ("sobolev", 1, 2 * np.pi**2)])
def test_weights_default_to_the_generators(space, alpha, factor):
    weights = {"type": "pod", "gamma": [0.9, 0.4, 0.1], "order": [1, 2, 6]}
    request = GeneratorRequest(n=61, dimension=3, space=space, alpha=alpha, weights=weights)
    design = {"generator": construct(request), "dimension": 2}
    fields = {"method": "kernel", "design": design, "values": periodic(points_of(design))}
    explicit = fit(alpha=alpha, weights=weights | {"gamma": [0.9 / factor, 0.4 / factor]}, **fields)
    assert_allclose(fit(**fields).predict([0.3, 0.6]).mean, explicit.predict([0.3, 0.6]).mean)


WIDE = {"generator": Lattice(n=64, dimension=1000, z=(1,) * 1000), "dimension": 1000}


@pytest.mark.parametrize(
    ("changes", "fields", "message"),
    [
        ({"randomize": "owen"}, {}, "digital_shift"),
        ({"generator": "iid"}, {}, "needs a lattice or a digital net"),
        ({"replications": 2}, {}, "one point set"),
        ({"count": 60}, {"method": "kernel"}, "all 64 points"),
        ({}, {"method": "trig"}, "trig needs a lattice"),
        ({}, {"method": "kernel"}, "weights: this generator"),
        ({}, {"alpha": [1, 2]}, "each of 3 dimensions"),
        ({}, {"hyperparameters": {"mean": [1, 2]}}, "each of 1 outputs"),
        (WIDE, {"hyperparameters": {"gamma": 1}}, "let them decay"),
        (WIDE, {"method": "kernel", "weights": {"type": "product", "gamma": {"decay": 0}}}, "let them decay"),
    ],
)
def test_refusals_name_the_remedy(changes, fields, message):
    with pytest.raises(InvalidRequest, match=message):
        fit(design=design_of("net", **changes), values=np.arange(64.0), **fields)


def test_points_outside_the_domain_are_refused():
    model = fit(design=design_of("net"), values=smooth(points_of(design_of("net"))), alpha=2, trend=False)
    assert np.isfinite(model.predict([[0, 1, 1]], variance=True)).all()
    with pytest.raises(InvalidRequest, match=r"row 1 .* coordinate 2 is 1.25"):
        model.predict([[0.5, 0.5, 0.5], [0.5, 1.25, 0.5]])


def test_requests_load_without_numba():
    code = (
        "import sys, lowdisc.surrogates.methods, lowdisc.surrogates.model.queries;"
        " sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
