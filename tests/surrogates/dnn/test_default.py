"""`optimizer: auto`."""

import numpy as np
import pytest
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.generators import Lattice
from lowdisc.observations.domain import Domain
from lowdisc.points.generate import points
from lowdisc.surrogates import fit
from lowdisc.surrogates.dnn.initialization import glorot
from lowdisc.surrogates.dnn.lbfgs import gradient
from lowdisc.surrogates.dnn.least_squares import LeastSquares
from lowdisc.surrogates.dnn.levenberg_marquardt import Linearization
from lowdisc.surrogates.dnn.network import InputMap, Network, convert, forward
from lowdisc.surrogates.dnn.overfitting import advice, choose_network
from lowdisc.surrogates.dnn.training import Holdout, Trained
from tests.surrogates.dnn.definition import ACTIVATIONS, derivative, flatten, outputs

ALGEBRAIC = {"problem": {"name": "algebraic"}}


def smooth(x):
    return np.exp(x @ np.arange(1.0, x.shape[1] + 1) ** -2)


def lattice(n, dimension):
    return {"generator": "lattice", "n": n, "dimension": dimension, "seed": 1}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_gram_matrix_and_the_gradient_are_those_of_the_jacobian(backend, activation):
    random, xp = np.random.default_rng(0), backend.xp
    layers = [(matrix, random.normal(size=len(bias))) for matrix, bias in glorot([3, 5, 4, 2], 1)]
    inputs, targets = random.normal(size=(3, 90)), random.normal(size=(2, 90))
    weights = random.choice([0, 0.5, 2], targets.shape)
    jacobian = derivative(lambda at: (weights * outputs(at, activation, inputs)).ravel(), layers)
    problem = LeastSquares(
        xp.asarray(inputs), xp.asarray(targets), activation, None, 0, 1, backend, weights=xp.asarray(weights)
    )
    start, dual = convert(layers, xp.asarray), random.normal(size=180)

    linear = Linearization(problem, start)
    moved = convert(linear.moved(start, xp.asarray(dual)), backend.to_host)
    step = flatten(moved) - flatten(layers)
    gram = backend.to_host(linear.gram())
    np.testing.assert_allclose((np.tril(gram) + np.tril(gram, -1).T) @ dual, jacobian @ step, atol=1e-10)

    excess = (weights * (forward(np, layers, activation, inputs) - targets)).ravel()
    loss, parts = gradient(problem, start)
    found = [piece.ravel() for part in map(backend.to_host, parts) for piece in (part[:, :-1], part[:, -1])]
    assert loss == pytest.approx(np.mean(excess**2) / 2)
    np.testing.assert_allclose(np.concatenate(found), excess @ jacobian / 180, atol=1e-13)


def test_it_beats_the_recipe_on_the_published_problem(backend):
    common = {"method": "dnn", "design": lattice(1024, 50), "values": ALGEBRAIC, "device": backend.name}
    result, tight = fit(**common).result, fit(**common, tolerance=1e-5).result
    assert (result["parameters"], result["converged"], result["validation_points"]) == (3777, True, 1 << 15)
    assert result["epochs"] < 20
    assert result["generalization_error"] < 1e-3
    assert tight["generalization_error"] < 1e-3 / 20
    assert result["gap"] == abs(result["generalization_error"] - result["training_error"]) > 0


def test_the_deep_network_trains_too():
    result = fit(method="dnn", design=lattice(256, 50), values=ALGEBRAIC, depth=12, width=30).result
    assert (result["parameters"], result["converged"]) == (11791, True)
    assert result["generalization_error"] < 3e-3


def test_steering_by_b_lowers_the_error():
    standard, tailored = (
        fit(method="dnn", design=lattice(128, 50), values=ALGEBRAIC, regularization=kind).result
        for kind in ("standard", "tailored")
    )
    assert tailored["generalization_error"] < standard["generalization_error"] / 10


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "swish", "relu"])
def test_every_activation_fits_several_outputs(train, activation):
    model = train(lambda x: np.column_stack([smooth(x), x[:, 1] ** 2]), activation=activation, width=[24, 16])
    assert model.result["converged"] or activation == "relu"
    assert model.result["generalization_error"] < (0.03 if activation == "relu" else 0.005)


@pytest.mark.parametrize(("factor", "offset"), [(1e-8, 0), (1, 1e6), (1e-200, 0), (1e140, 0)])
def test_the_units_of_the_values_do_not_matter(train, factor, offset):
    x = points("iid", n=20, dimension=4, seed=0)
    plain, other = train(smooth), train(lambda x: factor * smooth(x) + offset)
    np.testing.assert_allclose((other.predict(x).mean - offset) / factor, plain.predict(x).mean, atol=1e-6)
    assert other.result["training_error"] / factor == pytest.approx(plain.result["training_error"], rel=1e-3)


def test_each_output_may_have_its_own_unit(train):
    def pascals_and_metres(x):
        return np.column_stack([2e8 * smooth(x), 1e-3 * x[:, 3] ** 2, np.full(len(x), 0.1)])

    x = points("iid", n=200, dimension=4, seed=0)
    errors = train(pascals_and_metres).predict(x).mean - pascals_and_metres(x)
    assert (errors.std(axis=0) < 0.03 * pascals_and_metres(x).std(axis=0))[:2].all()
    assert np.abs(errors[:, 2]).max() < 1e-6


def test_the_units_of_the_points_do_not_matter(train):
    box = train(lambda x: smooth((x - 1e4) / 500), design={"lower": 1e4, "upper": 1e4 + 500})
    assert box.result["generalization_error"] == pytest.approx(
        train(smooth).result["generalization_error"], rel=1e-3
    )


def test_without_b_it_finds_inputs_that_no_regression_would(train):
    def hidden(x):
        return 4 * (x[:, 7] - 0.5) * (x[:, 2] - 0.5) + 4 * (x[:, 9] - 0.5) ** 2

    found, blind = train(hidden, 256, 12).result, train(hidden, 256, 12, regularization="standard").result
    assert np.flatnonzero(np.array(found["importance"]) > 0.1).tolist() == [2, 7, 9]
    assert found["generalization_error"] < blind["generalization_error"] / 5


def test_noise_is_smoothed_when_the_tolerance_is_its_size(train):
    noisy = smooth(points(**lattice(512, 4))) + 0.01 * np.random.default_rng(0).normal(size=512)
    assert train(smooth, 512, values=noisy, tolerance=0.011).result["generalization_error"] < 0.007


def test_a_given_tolerance_is_pursued_even_into_the_noise(train):
    def noisy(x):
        return smooth(x) + 0.05 * np.random.default_rng(0).normal(size=len(x)) * (len(x) == 256)

    result, close = (train(noisy, 256, width=16, tolerance=tolerance).result for tolerance in (None, 1e-3))
    assert not result["converged"]
    assert "held out" in result["advice"][0]
    assert result["generalization_error"] < min(0.03, close["generalization_error"] / 3)


@pytest.mark.parametrize(
    ("distance", "may_reject", "rejected"), [(0.3, True, True), (0.2, True, False), (0.3, False, False)]
)
def test_a_final_network_far_from_the_holdout_fit_is_rejected(distance, may_reject, rejected):
    x, inputs = np.eye(2), InputMap(np.zeros(2), np.ones(2), False)
    first, (matrix, bias) = glorot([2, 3, 1], 0)
    holdout, final = (Network(inputs, [first, (matrix, bias + d)], ACTIVATIONS[0]) for d in (0, distance))
    trained = Trained(final, 1e-3, np.zeros((1, 2)), None, Holdout(holdout, 0.1, lambda x: 1), False)
    choice = choose_network(trained, Domain.around(x), x, get_backend(), 1, may_reject)
    assert choice.network is (holdout if rejected else final)
    assert choice.error == pytest.approx(0.1 if rejected else distance)
    assert ("a part of the points" in advice(choice, False, 1e-3, choice.error, 1)[0]) == rejected


def test_a_large_error_between_the_points_is_reported_without_validation(train):
    def singular(x):
        return np.cos(np.linalg.norm(ndtri(x), axis=1))

    measured, blind = train(singular, 64, 3).result, train(singular, 64, 3, validation=None).result
    assert 0.3 < blind["estimated_error"] / measured["generalization_error"] < 3
    assert blind["advice"]
    assert not train(smooth, validation=None).result["advice"]


def test_constant_values_give_that_constant(train):
    model = train(lambda x: np.full((len(x), 2), [0.1, -7]), 16)
    assert model.predict([[0.3] * 4]).mean.tolist() == [[0.1, -7]]
    assert (model.result["training_error"], model.result["converged"]) == (0, True)


def test_the_whole_solution_of_the_pde_is_fitted_by_the_first_order_method(backend):
    values = {"problem": {"name": "elliptic", "output": "solution"}}
    model = fit(method="dnn", design=lattice(256, 10), values=values, device=backend.name)
    assert (model.outputs, model.result["converged"]) == (33, True)
    assert model.result["history"][-1]["training_error"] == pytest.approx(
        model.result["training_error"], 0.01
    )
    assert model.result["generalization_error"] < 3 * model.result["tolerance"] < 3e-5


def test_rows_in_linear_order_are_spread_before_the_first_are_taken():
    design = {"generator": Lattice(n=1021, dimension=3, z=(1, 374, 428)), "seed": 1}
    result = fit(method="dnn", design=design, values=ALGEBRAIC, max_epochs=8).result
    assert result["generalization_error"] < 0.003


def test_a_tolerance_out_of_reach_ends_when_nothing_more_is_gained(train):
    result = train(smooth, width=2, depth=1, tolerance=0, max_epochs=10_000).result
    assert not result["converged"]
    assert result["epochs"] < 500


def test_a_seed_reproduces_a_run(train, backend):
    first, again, other = (train(smooth, seed=seed, device=backend.name) for seed in (3, 3, 4))
    assert first.result == again.result != other.result
    assert get_backend(backend.name) is first.backend
