"""Surrogates of named inputs, in the user's units."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lowdisc
from lowdisc import Design, InvalidRequest
from lowdisc.observations.domain import Domain
from lowdisc.points.inputs import Inputs
from lowdisc.surrogates.common.onnx_graph import Graph
from tests.points.test_inputs import CASES

INPUTS = {
    "load": {"distribution": "lognormal", "log_mean": 2, "log_sd": 0.3},
    "gap": {"distribution": "triangular", "lower": 0, "mode": 1, "upper": 4},
    "wear": {"distribution": "gamma", "shape": 4, "scale": 1},
    "flow": {"distribution": "loguniform", "lower": 0.01, "upper": 1},
}
NAMED = {"inputs": INPUTS, "correlation": [["load", "wear", 0.5]]}
NEW = Design(generator="sobol", n=64, seed=2, **NAMED).points()
NORMAL = {"distribution": "normal", "mean": 5, "sd": 1}


def f(x):
    return np.log(x[:, 0]) * x[:, 1] + np.sqrt(x[:, 2]) + np.log(x[:, 3])


def run(file, x):
    return onnxruntime.InferenceSession(file).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    ("generator", "n", "options", "error"),
    [
        ("sobol", 32, {"family": "polynomial"}, 1e-3),
        ("sobol", 32, {"family": "stationary"}, 0.05),
        ("lattice", 512, {"alpha": 2}, 0.1),
        ("sobol", 64, {"method": "dnn", "max_epochs": 40}, 0.2),
    ],
)
def test_predictions_gradients_and_exports(generator, n, options, error):
    model = lowdisc.fit(f, design=Design(generator=generator, n=n, seed=1, **NAMED), **options)
    mean = model.predict(NEW).mean
    assert np.sqrt(np.mean((mean - f(NEW)) ** 2)) < error
    x = NEW[:4]
    slopes = [
        (model.predict(x * (1 + h)).mean - model.predict(x * (1 - h)).mean) / (2 * x @ h)
        for h in 1e-3 * np.eye(4)
    ]
    assert_allclose(model.gradient(x)[:, 0], np.transpose(slopes), rtol=5e-3, atol=5e-3)
    assert_array_equal(lowdisc.load(model.export()).predict(NEW).mean, mean)
    assert_allclose(run(model.export("onnx"), NEW)[:, 0], mean, atol=1e-4)


def test_a_graph_has_the_coordinates_of_every_distribution():
    cases = [{"distribution": name, **fields} for name, fields, _ in CASES]
    cases += [{"distribution": "discrete", "values": values} for values in ([3], [1, 2, 5], [1, 2, 4, 1000])]
    inputs = Inputs(
        inputs={f"x{j}": one for j, one in enumerate(cases)},
        correlation=[["x0", "x8", 0.4], ["x5", f"x{len(cases) - 1}", -0.3]],
    )
    domain, x = Domain.of_inputs(inputs), Design(generator="sobol", n=256, seed=1, **dict(inputs)).points()
    graph = Graph(domain.dimension)
    both = graph.apply("Concat", graph.unit(domain), graph.scaled(domain.scales), axis=1)
    found = run(graph.serialize(both, 2 * domain.dimension), x)
    assert_allclose(found, np.hstack([domain.to_unit(x), domain.scales(x)]), atol=1e-6)


@pytest.mark.parametrize("family", ["polynomial", "fast"])
def test_correlated_inputs_have_one_index(family):
    inputs = {"a": NORMAL, "b": {"lower": 0, "upper": 6}, "c": NORMAL}
    model = lowdisc.fit(
        lambda x: x.sum(axis=1),
        n=256 if family == "fast" else 32,
        inputs=inputs,
        correlation=[["a", "c", 0.5]],
        groups=[["c", "a"]],
        family=family,
    )
    found, joint = model.result.sensitivity, 2 + 4 * np.sin(np.pi / 12)
    assert found.names == ["a + c", "b"]
    assert_allclose([found.main, found.total], [np.array([joint, 3]) / (joint + 3)] * 2, atol=2e-3)
    assert (len(found.total_interval), found.pairs) == (2, [])
    assert [(one.names, one.inputs) for one in found.groups] == [(["c", "a"], [2, 0])]
    assert model.result.integral.mean == pytest.approx(13, abs=1e-3)


def test_names_of_several_outputs_and_of_unnamed_inputs():
    model = lowdisc.fit(lambda x: np.log(x[:, [0, 3]]), n=256, family="fast", **NAMED)
    assert model.result.sensitivity.names == ["load + wear", "gap", "flow"]
    assert_allclose(model.result.sensitivity.main, [[1, 0, 0], [0, 0, 1]], atol=1e-3)
    for measure, names in (("uniform", ["x1", "x2"]), ("brownian", ["component 1", "component 2"])):
        model = lowdisc.fit(lambda x: x[:, 0], n=16, dimension=2, measure=measure, family="fast")
        assert model.result.sensitivity.names == names


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n": 8, "groups": [["load", "gap"]]}, "`load` is correlated with `wear`"),
        ({"n": 8, "groups": [[2]]}, "`wear` is correlated with `load`"),
        ({"n": 8, "groups": [["gaps"]]}, "no input has the name `gaps`"),
        ({"x": -NEW}, "`load` is -"),
        ({"x": {"load": [1.0]}}, "not `gap` and 2 more"),
        ({"design": {"generator": "sobol", "n": 8, "dimension": 4}}, "as one of its fields"),
    ],
)
def test_refused_before_the_function_is_called(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        lowdisc.fit(lambda x: pytest.fail("it was called"), **NAMED, **fields)


def test_a_design_with_other_distributions_is_predicted_at_its_own_points():
    model = lowdisc.fit(f, n=64, family="fast", **NAMED)
    other = Design(generator="sobol", n=128, seed=0, inputs=INPUTS)
    assert_allclose(model.predict(other).mean, model.predict(other.points()).mean)
    with pytest.raises(InvalidRequest, match="in its order"):
        model.predict(Design(generator="sobol", n=8, seed=0, inputs=dict(reversed(INPUTS.items()))))


def test_discrete_values_are_on_their_own_scale():
    inputs = {"bolts": {"distribution": "discrete", "values": [2, 3, 4, 8]}, "load": NORMAL}
    model = lowdisc.fit(lambda x: x[:, 1] / x[:, 0], n=32, inputs=inputs, family="polynomial")
    assert_allclose(model.predict({"load": 4, "bolts": [2, 8]}).mean, [2, 0.5], atol=1e-3)
    integral = model.result.integral
    assert integral.lower < 5 * np.mean(1 / np.array([2, 3, 4, 8])) < integral.upper < integral.lower + 0.02


def test_an_input_that_never_varies_is_left_out():
    x = np.random.default_rng(0).random((24, 3)) * [1, 0, 1] + [0, 7, 0]
    model = lowdisc.fit(np.exp(x[:, 0]) + x[:, 2], x=x, family="polynomial")
    assert model.result.estimated_error < 1e-3
    assert model.result.sensitivity.total[1] < 1e-6
    assert_array_equal(lowdisc.load(model.export()).gradient(x)[:, 0, 1], 0)
