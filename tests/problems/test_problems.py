import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice, builtin
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet
from lowdisc.points.sine import sine
from lowdisc.problems.evaluate import evaluate
from lowdisc.problems.models import Algebraic, Asian, Elliptic, Keister, Problem
from lowdisc.spaces.requests import WeightsRequest

SOBOL = {"n": 64, "dimension": 5, "seed": 3}
KEISTER = {
    1: 1.38038844704314297,
    2: 1.80818642926361987,
    3: 2.16830910216548066,
    4: 2.16592930257450635,
    5: 1.13532399101249241,
    8: -30.6090750035585627,
    10: -154.193885622218090,
    25: -1356914.09789791876,
}


def values(problem, backend=None, progress=lambda _: None, generator="sobol", **design):
    backend = backend or get_backend()
    chosen = PointSet(builtin(generator), Design(generator=generator, **design), backend)
    return backend.to_host(evaluate(problem, chosen, progress))


@pytest.mark.parametrize(("dimension", "integral"), KEISTER.items())
def test_keister_integral(dimension, integral):
    assert Keister().exact(dimension) == pytest.approx(integral, rel=1e-13)


def test_published_periodic_model():
    problem = Algebraic()
    assert problem.exact(50) == pytest.approx(1.16563356103352127, rel=1e-14)
    assert (problem.b.scale, problem.b.decay) == pytest.approx((0.5 / 0.32925637137454141, 2.5), rel=1e-14)
    squares = values(problem, n=1 << 14, dimension=50, seed=1) ** 2
    assert squares.mean() == pytest.approx(1.59418798300270152, rel=1e-4)


def test_algebraic_integrals_in_one_dimension():
    assert Algebraic(scale=0.99, decay=9).exact(1) == pytest.approx((1 - 0.99**2) ** -0.5, rel=1e-13)
    affine = Algebraic(model="affine", scale=1.9, decay=9)
    assert affine.exact(1) == pytest.approx(np.log(1.95 / 0.05) / 1.9, rel=1e-13)


def test_negligible_terms_leave_the_integral_alone():
    assert Algebraic(decay=9).exact(100_000) == pytest.approx(Algebraic(decay=9).exact(20), rel=1e-15, abs=0)


def test_values_follow_the_definitions(backend):
    u, terms = points("sobol", **SOBOL), 0.3 * np.arange(1, 6) ** -2.0
    keister = np.pi**2.5 * np.cos(np.linalg.norm(ndtri(u), axis=1) / np.sqrt(2))
    np.testing.assert_allclose(values(Keister(), backend, **SOBOL), keister, atol=1e-13)
    for model, y in (("affine", u - 0.5), ("periodic", np.sin(2 * np.pi * u))):
        found = values(Algebraic(model=model, scale=0.3, decay=2), backend, **SOBOL)
        np.testing.assert_allclose(found, 1 / (1 + y @ terms), rtol=1e-14)


@pytest.mark.parametrize("construction", ["pca", "bridge", "steps"])
def test_asian_follows_its_definition(backend, construction):
    path = {"measure": "brownian", "construction": construction}
    times = 2 * np.arange(1, 6) / 5
    prices = 90 * np.exp((0.03 - 0.4**2 / 2) * times + 0.4 * np.sqrt(2) * points("sobol", **SOBOL, **path))
    problem = Asian(spot=90, strike=95, rate=0.03, volatility=0.4, maturity=2, construction=construction)
    expected = np.exp(-0.06) * np.maximum(prices.mean(axis=1) - 95, 0)
    np.testing.assert_allclose(values(problem, backend, **SOBOL, **path), expected, atol=1e-11)


@pytest.mark.parametrize(
    "fields",
    [{"average": "geometric", "output": output} for output in ("call", "put", "average")]
    + [{"output": "average"}],
)
def test_asian_formulas(fields):
    problem = Asian(strike=104, maturity=1.5, **fields)
    assert values(problem, n=1 << 16, dimension=7, seed=1).mean() == pytest.approx(problem.exact(7), abs=2e-3)


def test_sine_is_accurate(backend):
    turns = np.linspace(-3, 3, 4097)
    expected = np.sin(2 * np.pi * (turns - np.round(turns)))
    np.testing.assert_allclose(
        backend.to_host(sine(backend, backend.xp.array(turns))), expected, atol=7e-16, rtol=0
    )


def test_batches_keep_the_rows_in_order(backend):
    design = {"n": 1 << 13, "dimension": 40, "seed": 2, "replications": 3, "transform": "tent"}
    design |= {"start": 5, "count": 5000}
    seen, problem = [], Algebraic(model="affine")
    found = values(problem, backend, seen.append, **design)
    np.testing.assert_allclose(
        found, 1 / (1 + (points("sobol", **design) - 0.5) @ problem.terms(40)), rtol=1e-14
    )
    assert seen == sorted(seen) != []


def test_progress_cancels_early():
    def cancel(fraction):
        if fraction > 0:
            raise InterruptedError(fraction)

    with pytest.raises(InterruptedError) as stopped:
        values(Algebraic(), progress=cancel, n=1 << 22, dimension=500, seed=1)
    assert stopped.value.args[0] < 0.1


@pytest.mark.parametrize(
    ("problem", "measure"),
    [(Keister(), {"measure": "normal"}), (Algebraic(model="affine"), {"lower": -0.5, "upper": 0.5})],
)
def test_a_design_may_show_the_problems_own_variables(problem, measure):
    np.testing.assert_array_equal(values(problem, **SOBOL, **measure), values(problem, **SOBOL))


@pytest.mark.parametrize(
    ("problem", "design", "words"),
    [
        (Keister(), {"n": 8, "dimension": 2}, "give a seed"),
        (Keister(), SOBOL | {"measure": "chebyshev"}, "design.measure"),
        (Algebraic(), SOBOL | {"upper": 2}, "design.measure"),
        (Asian(), SOBOL | {"measure": "brownian", "construction": "steps"}, "design.measure"),
        (Keister(), SOBOL | {"dimension": 501}, "limit is 500"),
    ],
)
def test_unsuitable_designs(problem, design, words):
    with pytest.raises(InvalidRequest, match=words):
        values(problem, **design)


@pytest.mark.parametrize("problem", [Keister(), Asian(output="put"), Elliptic(model="lognormal")])
def test_a_shift_onto_the_boundary_is_refused(problem):
    chosen = PointSet(Lattice(n=8, dimension=2, z=(1, 3)), Design(generator="", shift=(0.5, 0.1)))
    with pytest.raises(InvalidRequest, match="seed"):
        evaluate(problem, chosen)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "algebraic", "scale": 0.75}, "reach zero.*below 0.745441"),
        ({"name": "elliptic", "scale": 1.3, "decay": 2}, "reach zero.*below 1.21585"),
        ({"name": "algebraic", "decay": 1}, "greater than 1"),
        ({"name": "elliptic", "point": [0.5]}, "output = point"),
        ({"name": "elliptic", "space_dimension": 2, "region": [[0, 1]]}, "1 entries"),
        ({"name": "elliptic", "region": [[0.6, 0.4]]}, "region"),
        ({"name": "elliptic", "space_dimension": 2, "cells": 512}, "limit"),
    ],
)
def test_bad_parameters(fields, words):
    with pytest.raises(ValidationError, match=words):
        TypeAdapter(Problem).validate_python(fields)


@pytest.mark.parametrize(
    "problem", [Keister(), Algebraic(), Elliptic(), Elliptic(model="lognormal"), Asian()]
)
def test_weights_follow_from_the_name(problem):
    plan = WeightsRequest(dimension=6, weights=problem.regularity()).explain()
    assert plan.space == {"affine": "sobolev", "periodic": "korobov", "lognormal": "lognormal"}[problem.law]
