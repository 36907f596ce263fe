"""Requests, validation, checkpoints and exports."""

import io

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import expit

from lowdisc import DnnRequest
from lowdisc.backend import get_backend
from lowdisc.backend.hyperbolic import logistic, tanh
from lowdisc.errors import InvalidRequest
from lowdisc.points.generate import points
from lowdisc.surrogates import fit, load
from lowdisc.surrogates.dnn.network import InputMap
from lowdisc.surrogates.dnn.options import DnnOptions
from lowdisc.surrogates.dnn.training import train as train_network
from lowdisc.surrogates.dnn.training_set import NetworkRuns
from tests.surrogates.dnn.definition import Memory

DESIGN = {"generator": "lattice", "n": 32, "dimension": 3, "seed": 1}
X = points(**DESIGN)
VALUES = np.exp(X @ [1, 0.3, 0.1])


def small(**fields):
    return fit(**{"method": "dnn", "design": DESIGN, "values": VALUES} | fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"periodic": True, "design": DESIGN | {"seed": None}}, "design.seed.*coincide"),
        (
            {"periodic": True, "design": DESIGN | {"seed": None, "shift": [0, 0.5, 0]}},
            "design.seed.*coincide",
        ),
        ({"periodic": True, "design": DESIGN | {"measure": "normal"}}, "periodic.*uniform"),
        ({"depth": 3, "width": [4, 4]}, "width: lists 2"),
        ({"depth": 64, "width": 2048}, "limit is 8388608"),
        ({"swish_c": 2}, "swish_c"),
        ({"learning_rate": 0.1}, "learning_rate.*adam"),
        ({"optimizer": "adam"}, "b: tailored"),
        ({"optimizer": "adam", "b": [1, 0, 1]}, "b: term 2 is 0"),
        ({"regularization": "constrained"}, "b: constrained"),
        ({"regularization": "constrained", "b": [1, 1, 1], "activation": "relu"}, "relu"),
        ({"b": [1, 1]}, "b: has 2 terms"),
        ({"validation": {"design": DESIGN, "values": VALUES}}, "validation.design.*training points"),
        (
            {"validation": {"design": DESIGN | {"n": 16}, "values": VALUES[:16]}},
            "validation.design.*training points",
        ),
        ({"validation": {"design": DESIGN | {"seed": 2, "dimension": 2}, "values": VALUES}}, "dimension"),
        (
            {"validation": {"design": DESIGN | {"seed": 2, "upper": 2}, "values": VALUES}},
            "validation.design.*outside",
        ),
        ({"validation": {"design": DESIGN | {"seed": 2}, "values": X}}, "validation.values: has 3 outputs"),
        ({"validation": {"design": DESIGN | {"seed": 2}, "values": VALUES[:9]}}, "validation.values.*9 rows"),
    ],
)
def test_bad_requests_name_their_cause(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        small(**fields)


def test_requests_that_mean_the_same_have_the_same_options():
    common = {"design": DESIGN, "values": VALUES}
    spelled = DnnRequest(**common, width=[32, 32, 32], periodic=False, max_epochs=200)
    assert (
        DnnRequest(**common).options().canonical()
        == spelled.options().canonical()
        != DnnRequest(**common, depth=2).options().canonical()
    )


def test_uploaded_values_have_no_generalisation_error_without_validation():
    assert not {"generalization_error", "gap"} & set(small().result)


def test_training_points_are_left_out_of_the_validation():
    more = points(**DESIGN | {"n": 64})
    values = np.exp(more @ [1, 0.3, 0.1])
    model = small(validation={"design": DESIGN | {"n": 64}, "values": values})
    unseen = np.sqrt(np.mean((model.predict(more[32:]).mean - values[32:]) ** 2))
    assert (model.result["validation_points"], model.result["generalization_error"]) == (
        32,
        pytest.approx(unseen),
    )


def test_an_input_whose_b_is_zero_has_no_effect():
    assert np.abs(small(b=[1, 0.3, 0]).gradient(X)[:, 0, 2]).max() < 1e-20


@pytest.mark.parametrize(
    ("fields", "noise"),
    [
        ({"tolerance": 1e-5}, 0),
        ({}, 0.1),
        ({"optimizer": "adam", "b": [1, 1, 1], "width": [5, 4], "max_epochs": 9000}, 0),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(fields, noise):
    data = NetworkRuns(X, VALUES[:, None] + noise * np.random.default_rng(0).normal(size=(32, 1)))
    arguments = DnnOptions(**fields), InputMap(np.zeros(3), np.ones(3), False), data, get_backend()
    fractions, first = [], Memory()
    whole = train_network(*arguments, fractions.append, first)
    assert fractions == sorted(fractions)
    assert 0 < fractions[-1] <= 1
    for saved in first.all[1], first.all[-2], first.all[-1]:
        second = Memory(saved)
        resumed = train_network(*arguments, checkpoints=second)
        assert all(later["epochs"] >= saved["epochs"] > 1 for later in second.all)
        np.testing.assert_array_equal(resumed.history, whole.history)
        np.testing.assert_array_equal(resumed.network(X, get_backend()), whole.network(X, get_backend()))


@pytest.mark.parametrize(
    "fields",
    [
        {"periodic": True},
        {"activation": "tanh", "design": DESIGN | {"measure": "normal"}},
        {"activation": "swish", "swish_c": 3, "design": DESIGN | {"lower": -2, "upper": [1, 5, 2]}},
        {"activation": "relu", "values": X**2, "width": [7, 3]},
    ],
)
def test_exports_predict_what_the_model_does(fields):
    model = small(max_epochs=5, **fields)
    expected, file = model.predict(X).mean, model.export("onnx")
    onnx.checker.check_model(file, full_check=True)
    (found,) = onnxruntime.InferenceSession(file).run(["y"], {"x": X})
    np.testing.assert_allclose(found, expected.reshape(32, -1), rtol=0, atol=1e-11)
    np.testing.assert_array_equal(load(io.BytesIO(model.export())).predict(X).mean, expected)
    step = 1e-6 * np.eye(3)[1]
    slope = (model.predict(X + step).mean - model.predict(X - step).mean) / 2e-6
    np.testing.assert_allclose(model.gradient(X)[:, :, 1], slope.reshape(32, -1), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_fast_tanh_and_logistic_are_right_to_rounding(dtype):
    sizes = [
        0,
        *np.geomspace(np.finfo(dtype).tiny * 1e4, 1e-3, 50),
        *np.linspace(0.001, 25, 999),
        np.inf,
        np.nan,
    ]
    x, eps = np.outer([1, -1], sizes).astype(dtype).T, np.finfo(dtype).eps
    assert tanh(np, x).dtype == dtype
    np.testing.assert_allclose(tanh(np, x), np.tanh(x.astype(float)), rtol=9 * eps)
    np.testing.assert_allclose(logistic(np, x, 2), expit(2 * x.astype(float)), rtol=0, atol=3 * eps)


def test_a_checkpoint_of_another_version_of_the_default_optimiser_is_set_aside():
    arguments = (
        DnnOptions(),
        InputMap(np.zeros(3), np.ones(3), False),
        NetworkRuns(X, VALUES[:, None]),
        get_backend(),
    )
    first = Memory()
    whole = train_network(*arguments, checkpoints=first)
    other = {name: part for name, part in first.all[1].items() if name != "version"} | {"v3": np.ones(2)}
    np.testing.assert_array_equal(train_network(*arguments, checkpoints=Memory(other)).history, whole.history)
