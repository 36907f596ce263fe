"""Runs as users bring them: scattered, failed, repeated, noisy, and with many outputs."""

import json

import numpy as np
import pytest

from benchmarks.accuracy.standard import ishigami
from lowdisc.errors import InvalidRequest
from lowdisc.points.generate import points
from lowdisc.surrogates import fit
from lowdisc.surrogates.dnn.training_set import NetworkRuns

NEW = np.random.default_rng(9).uniform(0.02, 0.98, (400, 3))
ADAM = {"optimizer": "adam", "regularization": "standard", "width": [8], "learning_rate": 1e-2}


def smooth(x):
    return np.exp(x @ [1, 0.5, 0.2])


def pair(x):
    return np.column_stack([smooth(x), np.sin(3 * x[:, 2])])


def field(x, size):
    place = np.linspace(0.01, 1, size)
    return np.exp(-(1 + x[:, :1]) * place) + 0.5 * x[:, 1:2] * np.sin(3 * place)


def scattered(count):
    return np.random.default_rng(count).random((count, 3))


def network(**fields):
    return fit(method="dnn", **fields)


def errors(model, function):
    """The RMS error of each output at new points, over its standard deviation."""
    truth = function(NEW)
    return np.sqrt(np.mean((model.predict(NEW).mean - truth) ** 2, axis=0)) / truth.std(axis=0)


def test_the_order_of_scattered_points_changes_nothing(backend):
    x = scattered(333)
    ordered = x[np.argsort(x[:, 0])]
    one, other = (network(x=part, values=smooth(part), device=backend.name) for part in (x, ordered))
    np.testing.assert_allclose(one.predict(NEW).mean, other.predict(NEW).mean, rtol=1e-9)
    assert errors(other, smooth) < 0.002
    assert other.result["estimated_error"] < 0.01 * smooth(x).std()


def test_scattered_points_may_have_any_units_and_an_input_that_never_varies():
    def placed(x):
        return np.column_stack([x * [1e-6, 1e5, 1] + [0, 3e8, -7], np.full(len(x), 42.0)])

    model = network(x=placed(scattered(100)), values=smooth(scattered(100)))
    np.testing.assert_allclose(model.predict(placed(NEW)).mean, smooth(NEW), rtol=0.01)
    assert not model.gradient(placed(NEW))[:, :, 3].any()


@pytest.mark.parametrize("count", [1, 2, 3, 11, 12, 13])
def test_very_few_runs_are_fitted(count):
    x = scattered(count)
    np.testing.assert_allclose(network(x=x, values=smooth(x)).predict(x).mean, smooth(x), rtol=0.02)


@pytest.mark.parametrize(("fields", "accuracy"), [({}, 0.003), (ADAM | {"max_epochs": 3000}, 0.05)])
def test_an_output_is_fitted_where_it_did_not_fail(backend, fields, accuracy):
    design = {"generator": "sobol", "n": 256, "count": 150, "dimension": 3, "seed": 1}
    values = pair(points(**design))
    values[[0, 77]] = values[1::3, 0] = values[2::3, 1] = np.nan
    model = network(design=design, values=values, device=backend.name, **fields)
    assert errors(model, pair).max() < accuracy
    misfit = model.predict(points(**design)).mean - values
    assert model.result["training_error"] == pytest.approx(np.sqrt(np.nanmean(misfit**2)))


def test_a_field_with_holes_everywhere_is_fitted():
    x = scattered(96)
    values = field(x, 200)
    values[1:][np.random.default_rng(0).random((95, 200)) < 0.1] = np.nan
    assert errors(network(x=x, values=values), lambda x: field(x, 200)).max() < 0.01


def test_repeated_runs_become_their_weighted_mean():
    x = np.array([[0.5], [0.0], [0.5], [-0.0], [0.7]])
    values = np.array([[1, 5], [2, np.nan], [4, np.nan], [3, np.nan], [9, 9]])
    plain = NetworkRuns(x, values).merged()
    np.testing.assert_array_equal(plain.values, [[2.5, 5], [2.5, np.nan], [9, 9]])
    np.testing.assert_array_equal(plain.repeats, [[2, 1], [2, 0], [1, 1]])
    weighted = NetworkRuns(x, values, np.array([[1.0, 1], [0, 0], [2, 0], [5, 0], [3, 3]])).merged()
    np.testing.assert_allclose(weighted.values, [[2, 5], [2, np.nan], [9, 9]])
    np.testing.assert_allclose(weighted.noise, [[2 / 3, 1], [0, 0], [3, 3]])


@pytest.mark.parametrize(("generator", "has_gaps"), [("lattice", True), ("lattice2", False)])
def test_a_lattice_with_few_planes_does_not_flatter_the_estimated_error(generator, has_gaps):
    model = fit(ishigami, design={"generator": generator, "n": 1024, "dimension": 3, "seed": 1}, method="dnn")
    error = np.sqrt(np.mean((model.predict(NEW).mean - ishigami(NEW)) ** 2))
    assert 1 / 3 < model.result["estimated_error"] / error < 6
    assert any("gaps" in sentence for sentence in model.result["advice"]) == has_gaps


def test_repeated_points_do_not_flatter_the_estimated_error():
    x = np.tile(scattered(40), (6, 1))
    model = network(x=x, values=np.sin(9 * x).prod(axis=1))
    truth = np.sin(9 * NEW).prod(axis=1)
    assert model.result["estimated_error"] > np.sqrt(np.mean((model.predict(NEW).mean - truth) ** 2)) / 3


def test_a_replicated_design_is_fitted():
    design = {"generator": "lattice", "n": 16, "replications": 7, "dimension": 3, "seed": 1}
    assert errors(network(design=design, values=smooth(points(**design))), smooth) < 0.003


@pytest.mark.parametrize(("fields", "accuracy"), [({}, 0.01), (ADAM, 0.05)])
def test_noisy_runs_count_less_than_exact_ones(backend, fields, accuracy):
    x = scattered(160)
    deviations = np.where(np.arange(160) % 2, 0.5, 0.002)
    values = smooth(x) + deviations * np.random.default_rng(0).normal(size=160)
    model = network(x=x, values=values, noise=deviations**2, device=backend.name, **fields)
    assert errors(model, smooth) < accuracy
    assert model.result["converged"]


def test_training_stops_at_a_known_noise():
    x = scattered(200)
    result = network(
        x=x, values=smooth(x) + 0.05 * np.random.default_rng(0).normal(size=200), noise=0.05**2
    ).result
    assert 0.04 < result["training_error"] < result["tolerance"] < 0.06
    assert (result["converged"], result["advice"]) == (True, [])


def test_a_noisy_output_does_not_spoil_an_exact_one():
    x, noise = scattered(200), np.tile([0, 0.1**2], (200, 1))
    values = pair(x) + np.sqrt(noise) * np.random.default_rng(0).normal(size=(200, 2))
    assert (errors(network(x=x, values=values, noise=noise), pair) < [0.005, 0.15]).all()


def test_a_field_of_ten_thousand_outputs_and_one_small_quantity_has_a_small_result():
    def function(x):
        return np.column_stack([field(x, 9999), 1e-7 * np.sin(3 * x[:, 2])])

    model = network(x=scattered(170), values=function(scattered(170)))
    assert errors(model, function).max() < 0.02
    assert len(json.dumps(model.result)) < 10_000


def test_validation_needs_no_design_and_may_have_failed_runs():
    x, values = scattered(60), smooth(NEW)
    values[5] = np.nan
    validation = {"x": np.vstack([NEW, x[:9]]), "values": np.append(values, smooth(x[:9]))}
    model = network(x=x, values=smooth(x), validation=validation)
    expected = np.sqrt(np.nanmean((model.predict(NEW).mean - values) ** 2))
    assert model.result["generalization_error"] == pytest.approx(expected)
    assert model.result["validation_points"] == len(NEW) - 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"periodic": True}, "periodic: needs a design"),
        ({"validation": {"x": scattered(9), "values": np.ones(9)}}, "validation.x: all its points"),
        ({"validation": {"x": NEW[:, :2], "values": NEW[:, 0]}}, "validation.x: its dimension"),
    ],
)
def test_data_that_cannot_be_fitted_is_refused(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        network(**{"x": scattered(9), "values": smooth(scattered(9))} | fields)
