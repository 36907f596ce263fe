"""`optimizer: adam`, against the recipe written out in NumPy."""

from pathlib import Path

import numpy as np
import pytest

from lowdisc.backend import get_backend
from lowdisc.backend.cpu import Cpu
from lowdisc.errors import LowdiscError
from lowdisc.points.generate import points
from lowdisc.surrogates import fit
from lowdisc.surrogates.dnn.full_batch import FullBatch, pack, unpack
from lowdisc.surrogates.dnn.initialization import glorot
from lowdisc.surrogates.dnn.least_squares import LeastSquares
from lowdisc.surrogates.dnn.network import InputMap
from lowdisc.surrogates.dnn.options import DnnOptions
from lowdisc.surrogates.dnn.training import train
from lowdisc.surrogates.dnn.training_set import NetworkRuns
from tests.surrogates.dnn.definition import ACTIVATIONS, Memory, derivative, flatten, outputs

DESIGN = {"generator": "lattice", "n": 32, "dimension": 3, "seed": 1}
B = np.array([0.5, 0.1, 0.02])
INPUTS = np.sin(2 * np.pi * points(**DESIGN))
VALUES = 1 / (1 + INPUTS @ B)


def adam(**fields):
    common = {"design": DESIGN, "values": VALUES, "b": B.tolist(), "periodic": True, "width": [5, 4]}
    return fit(method="dnn", optimizer="adam", **common | fields)


def by_hand(epochs, step, l2, tailored, power=6):
    weights = [part for layer in glorot([3, 5, 4, 1], 0) for part in layer]
    first, second = [0] * 6, [0] * 6
    for t in range(1, epochs + 1):
        taken = [INPUTS]
        for i in 0, 2:
            taken.append(1 / (1 + np.exp(-taken[-1] @ weights[i].T - weights[i + 1])))
        back = 2 * (taken[2] @ weights[4].T + weights[5] - VALUES[:, None]) / len(VALUES)
        gradient = []
        for i in 2, 1, 0:
            gradient[:0] = back.T @ taken[i], back.sum(axis=0)
            back = back @ weights[2 * i] * taken[i] * (1 - taken[i])
        gradient[0] += tailored * power * (2 / B) ** power * weights[0] ** (power - 1) / weights[0].size
        for i in range(6):
            total = gradient[i] + 2 * l2 * weights[i]
            first[i], second[i] = 0.9 * first[i] + 0.1 * total, 0.999 * second[i] + 0.001 * total**2
            size = np.sqrt(second[i] / (1 - 0.999**t)) + 1e-8
            weights[i] = weights[i] - step * first[i] / (1 - 0.9**t) / size
    return weights


@pytest.mark.parametrize(
    ("fields", "constants", "accuracy"),
    [
        ({}, (1e-4, 1e-8, 1e-8), 2e-5),
        ({"regularization": "standard"}, (1e-4, 1e-8, 0), 2e-5),
        ({"tailored_power": 2, "tailored_penalty": 1e-3}, (1e-4, 1e-8, 1e-3, 2), 2e-5),
        ({"tailored_power": 12}, (1e-4, 1e-8, 1e-8, 12), 2e-5),
        # A tolerance that float32 cannot reach selects float64.
        (
            {"learning_rate": 3e-3, "l2_penalty": 0.02, "tailored_penalty": 1e-5, "tolerance": 1e-12},
            (3e-3, 0.02, 1e-5),
            1e-11,
        ),
    ],
)
def test_it_is_the_published_recipe(backend, fields, constants, accuracy):
    model = adam(max_epochs=300, device=backend.name, **fields)
    found = [part for layer in model.network.layers for part in layer]
    for ours, expected in zip(found, by_hand(300, *constants), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=accuracy)
    assert (model.result["epochs"], model.result["converged"]) == (300, False)


@pytest.mark.parametrize(("count", "width", "weighted"), [(7, 1, False), (2051, 2, True)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_gradient_is_that_of_the_definition(backend, activation, count, width, weighted):
    random, xp, sizes = np.random.default_rng(0), backend.xp, [2, 3, 2, width]
    layers = [(matrix, random.normal(size=len(bias))) for matrix, bias in glorot(sizes, 1)]
    inputs, targets = random.normal(size=(2, count)), random.normal(size=(width, count))
    weights = random.choice([0, 0.5, 2], targets.shape) if weighted else None

    def squares(at):
        return np.sum(
            ((1 if weights is None else weights) * (outputs(at, activation, inputs) - targets)) ** 2
        )

    problem = LeastSquares(inputs, targets, activation, None, 0, 1, backend, weights=weights)
    total, gradient = FullBatch(problem, sizes, xp.asarray(pack(layers)))()
    assert total == pytest.approx(squares(layers), rel=1e-13)
    found = flatten(unpack(backend.to_host(gradient), sizes))
    np.testing.assert_allclose(2 * found, derivative(squares, layers), rtol=1e-11, atol=1e-12)


def test_the_number_of_threads_changes_no_bit():
    x = points("iid", n=5000, dimension=3, seed=0)
    options = DnnOptions(optimizer="adam", regularization="standard", max_epochs=5)
    arguments = options, InputMap(np.zeros(3), np.ones(3), False), NetworkRuns(x, x[:, :1])
    one, three = (flatten(train(*arguments, Cpu(threads)).network.layers) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_checkpoint_of_release_0_1_0_goes_on_as_the_recipe():
    with np.load(Path(__file__).with_name("adam-0.1.0.npz")) as file:
        saved = dict(file)
    # With another seed, a run that began again would end elsewhere.
    options = DnnOptions(optimizer="adam", b=B.tolist(), width=[5, 4], max_epochs=300, seed=1)
    data, inputs = NetworkRuns(points(**DESIGN), VALUES[:, None]), InputMap(np.zeros(3), np.ones(3), True)
    trained = train(options, inputs, data, get_backend(), checkpoints=Memory(saved))
    assert (saved["epochs"], trained.history[-1, 0]) == (120, 300)
    expected = flatten([by_hand(300, 1e-4, 1e-8, 1e-8)])
    np.testing.assert_allclose(flatten(trained.network.layers), expected, rtol=0, atol=2e-5)


def test_glorot_weights_have_their_variance():
    (matrix, bias), _ = glorot([300, 100, 1], 5)
    assert matrix.var() == pytest.approx(2 / 400, rel=0.02)
    assert np.abs(matrix).max() <= np.sqrt(6 / 400)
    assert not bias.any()


def test_it_stops_at_the_first_epoch_within_the_tolerance():
    result = adam(learning_rate=1e-2, tolerance=0.05).result
    assert result["converged"]
    assert result["history"][-1] == {
        "epoch": result["epochs"],
        "training_error": pytest.approx(result["training_error"], rel=1e-4),
    }
    earlier = adam(learning_rate=1e-2, tolerance=0.05, max_epochs=result["epochs"] - 1).result
    assert result["training_error"] <= 0.05 < earlier["training_error"]


def test_the_history_of_a_long_run_is_short():
    epochs = [entry["epoch"] for entry in adam(max_epochs=12_345, tolerance=0).result["history"]]
    assert epochs == [
        *range(100),
        *range(100, 1000, 10),
        *range(1000, 10_000, 100),
        10_000,
        11_000,
        12_000,
        12_345,
    ]


def test_a_penalty_too_large_for_float32_still_moves_the_weights():
    before = np.abs(glorot([3, 5, 4, 1], 0)[0][0][:, 2]).max()
    model = adam(b=[0.5, 0.1, 1e-9], max_epochs=100)
    assert model.result["regularity"]["beta"][2] == pytest.approx(before - 100 * 1e-4, abs=5e-4)


@pytest.mark.parametrize("step", [1e4, 1e30, 1e300])
def test_divergence_is_an_error_with_a_reason(step):
    with pytest.raises(LowdiscError, match=r"diverged.*lower learning_rate"):
        adam(learning_rate=step)


def test_constrained_adam_keeps_the_conditions():
    result = adam(regularization="constrained", constant=1, learning_rate=1e-2, max_epochs=500).result
    report = result["regularity"]
    assert report["conditions_hold"]
    assert 0.9 < report["C_L"] <= 1
    assert (report["S_L"] * np.array(report["beta"]) <= B).all()
    assert result["training_error"] < result["history"][0]["training_error"]
