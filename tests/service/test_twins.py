"""One suite for the library and the client: each test runs on both, with the same arguments."""

import inspect
import json
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lowdisc
from lowdisc import Design, InvalidRequest
from lowdisc.points.generate import points
from lowdisc.problems.models import Keister

CALLS = ("construct", "evaluate", "points", "fit", "integrate", "distribution")
LIBRARY = SimpleNamespace(**{name: points if name == "points" else getattr(lowdisc, name) for name in CALLS})
WEIGHTS = {"type": "product", "gamma": {"decay": 2}}
BOX = {"dimension": 2, "lower": [-1, 2], "upper": [1, 3]}
DESIGN = {"generator": "sobol", "n": 32, "seed": 3, **BOX}
X = Design(**DESIGN).points()
OTHER = Design(generator="iid", n=20, seed=1, **BOX).points()


@pytest.fixture(params=["library", "client"])
def api(request):
    if request.param == "library":
        yield LIBRARY
        return
    with lowdisc.Client(request.getfixturevalue("running").url, "") as client:
        request.getfixturevalue("client")
        yield client


pytestmark = pytest.mark.xdist_group("service")


def quick_fit(api, values, **keywords):
    """Where the kernel does not matter, one family saves the choice among them."""
    return api.fit(values, family="polynomial", **keywords)


def f(x):
    return np.exp(x[:, 0] / 2) + x[:, 1] ** 2


def two(x):
    return np.column_stack([f(x), x[:, 0]])


def never(x):
    pytest.fail("the function was called")


def spy(seen):
    return lambda x: seen.append(x.copy()) or f(x)


def same(model, other):
    assert_allclose(model.predict(OTHER).mean, other.predict(OTHER).mean, 1e-6)


@pytest.mark.parametrize("name", [*CALLS, "predict", "gradient", "covariance", "extend", "export", "save"])
def test_the_keywords_are_explicit_and_the_same(name):
    pair = (LIBRARY, lowdisc.Client) if name in CALLS else (lowdisc.Surrogate, lowdisc.RemoteSurrogate)
    here, there = (inspect.signature(getattr(owner, name)).parameters for owner in pair)
    assert all(one.kind != one.VAR_KEYWORD for one in (*here.values(), *there.values()))
    only_here = {"progress", "checkpoints", "base", "source"} | {
        "points": {"device"},
        "distribution": {"variable"},
    }.get(name, set())
    assert here.keys() - only_here - {"self"} == there.keys() - {"self", "recompute", "name"}


def test_generators_and_points(api):
    rule = api.construct(n=64, n_min=16, dimension=2, weights=WEIGHTS)
    assert isinstance(rule, lowdisc.Lattice)
    assert api.construct(n=64, n_min=16, dimension=3, weights=WEIGHTS, extend=rule).z[:2] == rule.z
    found = api.evaluate(rule, weights=WEIGHTS)
    assert isinstance(found, lowdisc.Evaluation)
    assert found.criterion_value == pytest.approx(rule.criterion_value)
    expected = np.outer(np.arange(64), rule.z) % 64 / 64
    assert_array_equal(api.points(rule, order="linear"), expected)
    assert_array_equal(api.points(Design(generator=rule, order="linear"), count=5), expected[:5])


def test_integrals(api):
    exact = 2 * np.sinh(0.5) + 19 / 3
    for found in (
        api.integrate(f, abs_tol=1e-3, **BOX),
        api.integrate(f, design=Design(**DESIGN, replications=8)),
        api.integrate(f(X), design=DESIGN, method="bayesian"),
    ):
        assert isinstance(found, lowdisc.Integral)
        assert found.estimate == pytest.approx(exact, abs=0.05)
    found = api.integrate(Keister(), dimension=2, abs_tol=1e-3)
    assert found.estimate == pytest.approx(found.exact, abs=1e-3)


def test_a_distribution(api):
    design = {"generator": "lattice", "n": 128, "dimension": 3, "seed": 5, "replications": 4}
    found = api.distribution(problem={"name": "algebraic"}, design=design, t=[1.0])
    assert isinstance(found, lowdisc.Distribution)
    assert found.cdf[0] == pytest.approx(0.5, abs=0.01)
    assert (found.n, found.replications) == (128, 4)
    found = api.distribution({"name": "algebraic"}, 1.0, dimension=2, n=64)
    assert (found.t, found.n, found.replications) == ((1.0,), 64, 16)


def test_a_function_its_values_and_their_file_give_one_surrogate(api, tmp_path):
    model = api.fit(f, design=Design(**DESIGN), family="fast")
    assert isinstance(model, lowdisc.BaseSurrogate)
    assert (model.method, model.runs, model.dimension, model.outputs) == ("gp", 32, 2, 1)
    assert_array_equal(model.design.points(), X)
    np.savetxt(
        tmp_path / "y.csv", np.c_[X, f(X), X[:, 0] * 7][::-1], delimiter=",", header="a,b,y,z", comments=""
    )
    same(api.fit(values=f(X), design=DESIGN, family="fast"), model)
    same(api.fit(tmp_path / "y.csv", design=DESIGN, columns=["y"], family="fast"), model)
    same(api.fit(lowdisc.GpRequest(design=DESIGN, values=f(X), family="fast")), model)


def test_a_result_is_typed_and_still_a_dict(api):
    result = api.fit(f, design=DESIGN).result
    assert isinstance(result, lowdisc.FitResult)
    assert result.loo.rmse == result["loo"]["rmse"] == json.loads(json.dumps(result))["loo"]["rmse"]
    assert (result.n, result.missing, result.design["seed"]) == (32, [], 3)
    assert result.get("epochs") is None
    assert {"sensitivity", "integral"} <= set(result) <= set(dir(result))
    with pytest.raises(AttributeError, match="sensitivity"):
        result.epochs  # noqa: B018


def test_predictions_gradients_and_exports(api, tmp_path):
    model, design = quick_fit(api, two, design=DESIGN), Design(generator="iid", n=20, seed=1, **BOX)
    found = model.predict(OTHER, variance=True, confidence=0.9)
    assert isinstance(found, lowdisc.Prediction)
    assert_allclose(found.mean, two(OTHER), atol=0.05)
    for where in (design, design.model_dump()):
        assert_allclose(model.predict(where, variance=True, confidence=0.9), found, 1e-6, 1e-12)
    assert (model.gradient(OTHER).shape, model.covariance(OTHER[:3]).shape) == ((20, 2, 2), (2, 3, 3))
    assert_allclose(model.gradient(OTHER)[:, 0, 1], 2 * OTHER[:, 1], 0.1)
    model.save(tmp_path / "model")
    loaded = lowdisc.load(tmp_path / "model")
    same(loaded, model)
    assert loaded.result.items() <= model.result.items()


@pytest.mark.parametrize("arguments", [{"n": 20, **BOX}, {"design": {"n": 20, **BOX}}])
def test_with_no_generator_a_function_gets_scrambled_sobol_points(api, arguments):
    seen = []
    model = quick_fit(api, spy(seen), **arguments)
    assert_array_equal(np.concatenate(seen), points("sobol", n=32, count=20, seed=0, **BOX))
    assert model.runs == 20
    assert quick_fit(api, {"problem": {"name": "keister"}}, n=10, dimension=2, seed=4).design.seed == 4


def test_points_without_a_design(api, tmp_path):
    model = quick_fit(api, f(X), x=X)
    assert (model.design, model.result.design, model.runs) == (None, None, 32)
    assert_array_equal([model.result.lower, model.result.upper], [X.min(axis=0), X.max(axis=0)])
    assert_allclose(model.predict(OTHER).mean, f(OTHER), 0.01)
    assert_allclose(model.predict(DESIGN).mean, f(X), 0.01)
    same(quick_fit(api, f, x=X), model)
    same(lowdisc.load(model.export()), model)
    file = tmp_path / "runs.csv"
    np.savetxt(file, np.c_[2 * f(X), X], delimiter=",", header="y,a,b", comments="")
    from_file = quick_fit(api, file, x={"array": file, "columns": ["a", "b"]})
    assert (from_file.result.columns["x"], from_file.result.columns["outputs"]) == (["a", "b"], ["y"])
    assert_allclose(from_file.predict(OTHER).mean, 2 * f(OTHER), 0.01)


@pytest.mark.parametrize("method", [{}, {"method": "dnn", "max_epochs": 2}])
def test_a_function_may_fail(api, method):
    model = api.fit(lambda x: np.where(x[:, 0] > 0.8, np.nan, f(x)), design=DESIGN, batch=1, **method)
    assert model.result.missing == np.flatnonzero(X[:, 0] > 0.8).tolist() != []
    assert np.isfinite(model.predict(OTHER).mean).all()
    assert model.extend([None, 5.0]).result.missing == [*model.result.missing, 32]


def test_an_extension_continues_the_sequence(api):
    seen, whole = [], points(DESIGN, n=128)
    model = quick_fit(api, f, design=DESIGN).extend(spy(seen)).extend(spy(seen), count=3)
    assert_array_equal(np.concatenate(seen), whole[32:67])
    model = model.extend(f(whole[67:69])).extend(f(whole[72:68:-1]), x=whole[72:68:-1].round(5))
    assert (model.design.n, model.design.count, model.runs, "added" in model.result) == (128, 73, 73, False)
    same(model, quick_fit(api, f, design=DESIGN | {"n": 128, "count": 73}))


def test_an_extension_takes_any_points_and_keeps_the_measure(api):
    design = {"generator": "sobol", "n": 32, "dimension": 2, "seed": 3, "measure": "normal"}
    x = np.array([[4.0, 4.0], [3.5, -3.0], [4.0, 3.0]])
    model = quick_fit(api, f, design=design).extend(f, x=x[:2]).extend(f(x[2:]), x=x[2]).extend(f, count=2)
    assert (model.runs, model.result.added, model.design.count, model.design.measure) == (37, 3, 34, "normal")
    assert_allclose(model.predict(x).mean, f(x), 0.01)
    assert model.result.integral.mean == pytest.approx(np.exp(1 / 8) + 1, abs=0.1)


def test_a_round_point_is_not_taken_for_the_designs_next(api):
    model = quick_fit(api, f, design=DESIGN)
    near = points(DESIGN, n=64, start=32, count=1).round(1)
    assert model.extend(f(near), x=near).result.added == 1


@pytest.mark.slow
def test_points_without_a_design_are_extended(api):
    model = quick_fit(api, f(X[:20]), x=X[:20], noise=1e-6)
    same(model.extend(f(X[20:]), x=X[20:]), quick_fit(api, f(X), x=X, noise=1e-6))
    with pytest.raises(InvalidRequest, match="no design"):
        model.extend(never)


@pytest.mark.slow
def test_replications_are_extended_side_by_side(api):
    design = DESIGN | {"n": 8, "replications": 2}
    model = quick_fit(api, two, design=design).extend(two, count=3)
    assert model.runs == 22
    same(model, quick_fit(api, two, design=design | {"n": 16, "count": 11}))


def test_an_export_is_extended_with_its_own_generator(api):
    rule = api.construct(n=64, n_min=16, dimension=2, weights=WEIGHTS)
    model = api.fit(f, design={"generator": rule, "n": 16, "seed": 1, **BOX}, method="kernel")
    same(lowdisc.load(model.export()).extend(f), model.extend(f))
    with pytest.raises(InvalidRequest, match="needs all 32"):
        model.extend(never, count=3)
    network = api.fit(f, design=DESIGN, method="dnn", max_epochs=2)
    with pytest.raises(InvalidRequest, match="does not keep its runs"):
        lowdisc.load(network.export()).extend(never)


def test_an_extension_keeps_a_networks_validation(api, tmp_path):
    other = {"generator": "iid", "n": 20, "seed": 1, **BOX}
    np.savetxt(tmp_path / "held.csv", f(OTHER))
    np.savetxt(tmp_path / "more.csv", f(points(DESIGN, n=64, start=32, count=5)))
    validation = {"design": other, "values": tmp_path / "held.csv"}
    model = api.fit(f, design=DESIGN, method="dnn", max_epochs=2, validation=validation).extend(
        tmp_path / "more.csv"
    )
    error = np.sqrt(np.mean((model.predict(OTHER).mean - f(OTHER)) ** 2))
    assert (model.runs, model.result.generalization_error) == (37, pytest.approx(error))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "n and dimension: required"),
        ({"design": DESIGN, "n": 4}, "n: with a design"),
        ({"design": DESIGN, "x": X}, "leave x out"),
        ({"design": DESIGN, "alpah": 2}, "alpah: unknown"),
        ({"design": DESIGN, "method": "spline"}, "method"),
        ({"design": DESIGN, "alpha": 2, "family": "stationary"}, "belongs to family = fast"),
        ({"design": DESIGN, "groups": [[0, 2]]}, "groups"),
        ({"design": DESIGN, "noise": -1}, "noise"),
        ({"design": DESIGN, "device": "tpu"}, "device"),
        ({"design": DESIGN, "method": "dnn", "validation": {"values": [1]}}, "validation"),
        ({"design": DESIGN | {"generator": "iid"}, "method": "trig"}, "needs a lattice"),
        ({"design": DESIGN | {"n": 100}}, "powers of 2"),
    ],
)
def test_a_bad_fit_costs_no_evaluation(api, arguments, words):
    with pytest.raises(InvalidRequest, match=words):
        api.fit(never, **arguments)


@pytest.mark.parametrize(
    ("values", "arguments", "words"),
    [
        (never, {"count": 0}, "count"),
        (never, {"alpha": 2}, "alpha: unknown"),
        (never, {"x": [[0, 9]]}, "coordinate 2 is 9"),
        (never, {"x": [[0, 2, 2]]}, "shape"),
        ([1.0], {"x": [[0, 9]]}, "coordinate 2 is 9"),
        ([1.0, 2.0], {"count": 3}, "2 rows for 3"),
        ([[1.0, 2.0]] * 3, {}, "values"),
        ([1.0], {"noise": 0.1}, "earlier runs have none"),
    ],
)
def test_a_bad_extension(api, values, arguments, words):
    with pytest.raises(InvalidRequest, match=words):
        quick_fit(api, f, design=DESIGN).extend(values, **arguments)


def test_given_values_get_no_default_design(api):
    with pytest.raises(InvalidRequest, match="generator"):
        api.fit(f(X), design={"n": 32, "dimension": 2})
    with pytest.raises(InvalidRequest, match="whole design"):
        api.fit(f(X), n=32, dimension=2)
    with pytest.raises(lowdisc.NotFound):
        api.fit(f(X), design=DESIGN | {"generator": "nobody"})


def test_no_value_is_lost(api):
    with pytest.raises(InvalidRequest, match="mean") as refused:
        api.fit(f, design=DESIGN, hyperparameters={"mean": [1, 2]})
    assert_array_equal(refused.value.values[:, 0], f(X))
    batches = [f(X[:10]), f(X[10:20])]
    with pytest.raises(IndexError) as stopped:
        api.fit(lambda x: batches.pop(0), design=DESIGN, batch=10)
    model = api.fit(stopped.value.values, design=stopped.value.design)
    assert model.result.missing == list(range(20, 32))
