"""The bounds, against Cauchy's formula and sums written from their definitions."""

from functools import cache
from itertools import product
from math import comb, factorial, prod

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import stirling2

from lowdisc.spaces.weights import PowerLaw
from lowdisc.surrogates import fit
from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.constraints import project_rows
from lowdisc.surrogates.dnn.initialization import glorot
from lowdisc.surrogates.dnn.network import InputMap, Network
from lowdisc.surrogates.dnn.regularity import dnn_space, log_norm, report
from tests.surrogates.dnn.definition import outputs

SMOOTH = [Activation("sigmoid"), Activation("tanh"), Activation("swish"), Activation("swish", 2.5)]


def random_network(activation, periodic, sizes=(2, 3, 2, 2)):
    random = np.random.default_rng(1)
    layers = [(matrix, random.normal(size=len(bias))) for matrix, bias in glorot(sizes, 2)]
    return Network(InputMap(np.zeros(sizes[0]), np.ones(sizes[0]), periodic), layers, activation)


@pytest.mark.parametrize(("activation", "periodic"), list(zip(SMOOTH, [True, False] * 2, strict=True)))
def test_no_derivative_exceeds_its_bound(activation, periodic):
    network = random_network(activation, periodic)
    found, y = report(network, None, None, None), np.random.default_rng(0).uniform(-0.5, 0.5, (400, 2))

    # Taylor's coefficients at each point, from the values on two small circles around it.
    radius, circle = 0.01, np.exp(2j * np.pi * np.arange(10) / 10)
    z = (
        y.T[:, :, None, None] + radius * np.array(np.meshgrid(circle, circle, indexing="ij"))[:, None]
    ).reshape(2, -1)
    values = outputs(network.layers, activation, np.sin(2 * np.pi * z) if periodic else z)
    taylor = np.fft.fft2(values.reshape(2, len(y), 10, 10)).real / 100
    assert np.abs(taylor[..., 0, 0]).max() <= found.supremum <= found.C_L
    slopes = np.stack([taylor[..., 1, 0].T, taylor[..., 0, 1].T], axis=-1) / radius
    np.testing.assert_allclose(network.gradient(y), slopes, atol=1e-9)
    for nu in product(range(4), repeat=2):
        if 0 < sum(nu) <= 3:
            derivatives = taylor[..., *nu] * prod(map(factorial, nu)) / radius ** sum(nu)
            assert np.abs(derivatives).max() <= found.derivative_bound(nu, periodic)


def test_the_first_bound_is_attained_by_one_tanh_up_to_tau():
    layers = [(np.array([[0.3]]), np.zeros(1)), (np.array([[5.0]]), np.zeros(1))]
    network = Network(InputMap(np.zeros(1), np.ones(1), True), layers, Activation("tanh"))
    found = report(network, None, None, None)
    assert found.derivative_bound([1], True) == pytest.approx(2 * network.gradient(np.zeros((1, 1))).item())
    assert found.derivative_bound([2], True) == pytest.approx(4 * np.pi**2 * (10 * 0.3 + 40 * 0.3**2))


@pytest.mark.parametrize("activation", SMOOTH)
def test_the_closed_form_is_the_recursion(activation):
    found = report(random_network(activation, False, (2, 3, 4, 3, 1)), None, None, None)
    xi, tau = activation.growth

    @cache
    def bell(n, k, layer):
        if k == 1:
            return gamma(n, layer)
        return sum(comb(n - 1, i) * gamma(n - i, layer) * bell(i, k - 1, layer) for i in range(k - 1, n))

    def gamma(n, layer):
        if layer == 1:
            return xi * tau**n * factorial(n)
        return sum(gamma(k, 1) * found.R[layer - 2] ** k * bell(n, k, layer - 1) for k in range(1, n + 1))

    assert found.derivative_bounds == pytest.approx([found.R[-1] * gamma(n, 3) for n in range(1, 7)])


@pytest.mark.parametrize(("periodic", "offset"), list(product([False, True], [0, 1])))
def test_the_norm_is_the_sum_over_subsets(periodic, offset):
    space, b = dnn_space(PowerLaw(scale=0.4, decay=2), periodic, 3), np.array([0.5, 0.07, 0.02])
    alpha, total = space.gamma.shape[1], 0
    assert alpha == (2 if periodic else 1)
    for size in range(8):
        u, root, weight = [j for j in range(3) if size >> j & 1], 0, 0
        for m in product(range(1, alpha + 1), repeat=len(u)):
            pairs = list(zip(u, m, strict=True))
            root += factorial(sum(m) + offset) * prod(b[j] ** k * stirling2(alpha, k) for j, k in pairs)
            weight += np.exp(space.order[sum(m)] + sum(space.gamma[j, k - 1] for j, k in pairs))
        total += root**2 / weight
    found = np.exp(2 * log_norm(space, np.log(b), offset))
    assert total <= found <= 1.2 * total if periodic else found == pytest.approx(total)


def test_the_conditions_are_those_of_the_weights():
    network = random_network(SMOOTH[0], True)
    bare = report(network, None, None, None)
    least = bare.S_L * np.array(bare.beta)
    assert not bare.conditions_hold
    assert report(network, 1.001 * least, None, 1.001 * bare.C_L).conditions_hold
    assert report(network, 1.001 * least, None, 0.999 * bare.C_L).reasons == ("C_L is above the constant",)
    tight = report(network, least * [1.001, 0.999], None, None)
    assert not tight.conditions_hold
    assert tight.worst_ratio == pytest.approx(1 / 0.999)
    assert "input 2" in tight.reasons[0]


def test_relu_has_no_bounds():
    found = report(random_network(Activation("relu"), False), np.ones(2), None, None)
    assert (found.conditions_hold, found.S_L, found.derivative_bounds) == (False, None, None)


def test_the_projection_is_the_nearest_point_of_the_ball():
    row = np.array([0.9, -0.6, 0.05, 0.4])
    inside = {"type": "ineq", "fun": lambda sizes: 1 - sizes.sum()}
    nearest = minimize(
        lambda s: np.sum((s - abs(row)) ** 2), 0 * row, bounds=[(0, 1)] * 4, constraints=inside, tol=1e-14
    )
    found = project_rows(np, np.array([row, row / 10]), 1)
    np.testing.assert_allclose(found, [np.sign(row) * nearest.x, row / 10], atol=1e-6)


@pytest.mark.parametrize(
    "fields",
    [{"activation": "tanh"}, {"activation": "swish", "swish_c": 2, "width": [20, 9, 12]}, {"constant": 500}],
)
def test_constrained_training_meets_the_conditions_and_fits(backend, fields):
    design = {"generator": "lattice", "n": 128, "dimension": 5, "seed": 1}
    values = {"problem": {"name": "algebraic", "model": "affine"}}
    model = fit(
        method="dnn",
        design=design,
        values=values,
        regularization="constrained",
        device=backend.name,
        **fields,
    )
    found = model.result["regularity"]
    assert found["conditions_hold"]
    assert found["worst_ratio"] <= 1
    assert 0 < found["norm_bound"] < found["residual_norm_bound"]
    assert model.result["generalization_error"] < 0.03
