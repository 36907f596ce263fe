import numpy as np
import pytest

import lowdisc
from lowdisc import Design, construct, evaluate
from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.model.learned_weights import learned_weights

SLOPES = np.array([0.02, 0.3, 0.001, 1, 0.1])
ORDER = [3, 1, 4, 0, 2]


def function(u):
    return np.exp(u @ SLOPES)


@pytest.fixture(scope="module")
def model():
    return lowdisc.fit(function, n=128, dimension=5, family="fast")


def test_the_lattice_is_that_of_the_sorted_inputs_in_the_users_order(model):
    rule = construct(n=1024, n_min=64, dimension=5, weights={"type": "learned", "surrogate": model})
    gamma = np.array(rule.request.weights.gamma)
    assert (np.argsort(-gamma).tolist(), gamma.max(), rule.request.weights.surrogate) == (ORDER, 0.3, None)
    product = {"type": "product", "gamma": gamma[ORDER].tolist()}
    assert (
        tuple(np.take(rule.z, ORDER)) == construct(n=1024, n_min=64, dimension=5, weights=product, alpha=2).z
    )
    found = evaluate(rule, weights={"type": "product", "gamma": gamma.tolist()}, alpha=2)
    assert rule.criterion_by_dimension == pytest.approx(found.criterion_by_dimension, rel=1e-5)
    assert rule.criterion_value == pytest.approx(found.criterion_value, rel=1e-5)
    assert construct(rule.request) == rule


def test_it_integrates_the_function_better_than_the_built_in_lattice(model):
    def error(generator, n):
        design = Design(generator=generator, n=n, dimension=5, seed=1, replications=16, transform="tent")
        return lowdisc.integrate(function, design=design).standard_error

    rule = construct(n=4096, n_min=256, dimension=5, weights=model.learned_weights())
    assert np.prod([error(rule, n) / error("lattice", n) for n in (256, 1024, 4096)]) < 1


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "polynomial_lattice", "interlacing": 2},
        {"kind": "sobol", "tries": 4},
        {"criterion": "approximation"},
        {"criterion": "spectral", "tries": 4},
        {"space": "sobolev"},
        {"search": "korobov"},
    ],
)
def test_other_kinds_and_criteria_keep_their_value_in_the_users_order(model, fields):
    weights = model.learned_weights()
    rule = construct(n=64, dimension=5, weights=weights, **fields)
    space = {name: fields[name] for name in ("criterion", "space") if name in fields}
    assert evaluate(rule, weights=weights, **space).criterion_value == pytest.approx(
        rule.criterion_value, rel=1e-5
    )


def test_an_extended_generator_keeps_its_components(model):
    base = construct(n=256, dimension=2, weights={"type": "product", "gamma": [1, 1]})
    assert construct(n=256, dimension=5, weights=model.learned_weights(), extend=base).z[:2] == base.z


def test_outputs_groups_and_unexplained_variance():
    two = {"outputs": 2, "sensitivity": {"total": [[0.9, 0.1, 0], [0, 0.45, 0]], "explained": [1, 1]}}
    assert learned_weights(two).gamma == (0.3, 0.15, 3e-7)
    assert learned_weights(two, 1).gamma == (3e-7, 0.3, 3e-7)
    inputs = [{"name": name, "distribution": "uniform", "lower": 0, "upper": 1} for name in "abc"]
    grouped = {"inputs": inputs, "correlation": [["a", "c", 0.5]], "outputs": 1}
    assert learned_weights(grouped | {"sensitivity": {"total": [0, 0.9], "explained": 0.8}}).gamma == (
        0.03,
        0.3,
        0.03,
    )
    assert learned_weights({"sensitivity": {"total": [0, 0], "explained": 0}}).gamma == (0.3, 0.3)


def test_mistakes(model):
    other = lowdisc.fit(function, n=16, dimension=5, method="trig")
    for weights, dimension, words in [
        ({"surrogate": model}, 4, "^dimension: the surrogate has 5 inputs, not 4"),
        ({"surrogate": model}, 6, "^dimension: the surrogate has 5 inputs, not 6"),
        ({"surrogate": model, "output": 1}, 5, "numbered from 0 to 0"),
        ({"surrogate": other}, 5, "fit a gp"),
        ({"surrogate": "0123abcd"}, 5, "only a service knows an id"),
        ({}, 5, "give either a surrogate"),
    ]:
        with pytest.raises(InvalidRequest, match=words):
            construct(n=64, dimension=dimension, weights={"type": "learned"} | weights)
