"""Gaussian processes with the runs of cheaper models."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import lowdisc
from lowdisc import Design, InvalidRequest, fit

NEW = np.random.default_rng(0).random((400, 3))
LATTICE = {"generator": "lattice", "dimension": 3, "seed": 2}


def hard(x):
    return 1 / (1.6 + np.sin(2 * np.pi * x) @ [0.7, 0.4, 0.3])


def easy(x):
    return 3 * np.cos(2 * np.pi * x[:, 0])


def dear(x):
    return 2 * hard(x) + easy(x)


def cheap(x):
    """Plain least squares would give it the weight 0.7, and not 2."""
    return hard(x) + easy(x)


def judged(model, function=dear, x=NEW):
    found, truth = model.predict(x, variance=True), function(x)
    return np.sqrt(np.mean((found.mean - truth) ** 2)), np.mean(
        (found.lower <= truth) & (truth <= found.upper)
    )


def fast(*fidelities, values=dear, **fields):
    return fit(values, design=LATTICE | {"n": 128} | fields, fidelities=fidelities, family="fast")


def test_the_model_is_the_recursion_of_the_definition():
    model = fast({"values": cheap, "n": 2048})
    weight = model.result.fidelities[0].weight
    assert weight == pytest.approx(2, abs=0.01)
    below = fit(cheap, design=LATTICE | {"n": 2048}, family="fast")
    rest = fit(lambda x: dear(x) - weight * cheap(x), design=LATTICE | {"n": 128}, family="fast")
    found, first, second = (one.predict(NEW, variance=True) for one in (model, below, rest))
    assert_allclose(found.mean, weight * first.mean + second.mean, atol=1e-9)
    assert_allclose(found.variance, weight**2 * first.variance + second.variance, 1e-3)
    assert_allclose(model.covariance(NEW[:4]).diagonal(), found.variance[:4], 1e-3)


@pytest.mark.parametrize("fields", [{}, {"generator": "sobol"}, {"transform": "tent"}, {"count": 120}])
def test_on_lattices_and_nets_it_saves_runs_and_its_intervals_hold(fields, backend):
    model = fast({"values": cheap, "n": 2048}, **fields)
    error, coverage = judged(model)
    assert error < 0.4 * judged(fast(**fields))[0]
    assert coverage > 0.9
    truth, result = fit(dear, design=LATTICE | {"n": 8192}, family="fast").result, model.result
    assert result.integral.lower <= truth.integral.mean <= result.integral.upper
    lower, upper = np.array(result.sensitivity.total_interval).T
    assert (lower <= truth.sensitivity.total).all()
    assert (truth.sensitivity.total <= upper).all()


def test_files_and_designs_give_the_same_predictions():
    model = fast({"values": cheap, "n": 512})
    design = Design(**LATTICE | {"n": 1024, "seed": 5})
    found = model.predict(design.points(), variance=True)
    assert_allclose(lowdisc.load(model.export()).predict(design, variance=True), found, 1e-4, 1e-8)
    exported = onnxruntime.InferenceSession(model.export("onnx")).run(None, {"x": design.points()})[0]
    assert_allclose(exported[:, 0], found.mean, atol=1e-7)


def test_a_useless_model_is_left_out_in_any_order():
    useless = {"values": lambda x: np.sin(2 * np.pi * (3 * x[:, 1] + x[:, 2])), "n": 512}
    model = fast(useless)
    assert_allclose(model.predict(NEW).mean, fast().predict(NEW).mean)
    assert "fidelities[0] does not improve" in model.result.advice[-1]
    both = fast(useless, {"values": cheap, "n": 2048}).result.fidelities
    assert [(one.n, one.used) for one in both] == [(512, False), (2048, True)]


def test_designs_need_not_be_nested_and_a_poor_cheap_fit_widens_the_intervals():
    model = fast({"values": cheap, "design": LATTICE | {"n": 2048, "seed": 9}})
    error, coverage = judged(model)
    assert error < 0.5 * judged(fast())[0]
    assert coverage > 0.9
    assert model.result.estimated_error > 1.9 * model.result.fidelities[0].estimated_error


def test_a_cheap_model_that_is_exact_gives_its_own_accuracy():
    model = fast({"values": dear, "n": 2048})
    assert model.result.estimated_error == pytest.approx(model.result.fidelities[0].estimated_error, 0.01)


def test_forresters_pair_needs_few_dear_runs_at_any_points():
    def forrester(x):
        return (6 * x[:, 0] - 2) ** 2 * np.sin(12 * x[:, 0] - 4)

    x, more = np.array([[0.05], [0.2], [0.4], [0.6], [0.8], [0.95]]), np.linspace(0, 1, 21)[:, None]
    level = {"x": more, "values": forrester(more) / 2 + 10 * more[:, 0] - 10}
    model = fit(forrester(x), x=x, fidelities=[level], family="stationary")
    error, coverage = judged(model, forrester, NEW[:, :1])
    assert (model.result.lower, model.result.upper) == ([0], [1])
    assert model.result.fidelities[0].weight == pytest.approx(2, abs=0.01)
    assert error < 0.02
    assert coverage > 0.9


def test_several_outputs_have_their_own_weights():
    level = {"values": lambda x: np.column_stack([cheap(x), hard(x)]), "n": 2048}
    model = fast(level, values=lambda x: np.column_stack([dear(x), easy(x) - hard(x)]))
    assert_allclose([one[0]["weight"] for one in model.result.fidelities], [2, -1], atol=1e-2)
    assert_allclose(lowdisc.load(model.export()).predict(NEW).mean, model.predict(NEW).mean)


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (
            {"values": cheap, "design": LATTICE | {"n": 64, "upper": 2}},
            r"\[0\]: its inputs have other bounds",
        ),
        ({"values": np.ones(64), "design": LATTICE | {"n": 64, "dimension": 2}}, r"\[0\]: its points have 2"),
        ({"values": np.ones((64, 2)), "n": 64}, r"\[0\]: it has 2 outputs"),
        ({"values": np.ones(63), "n": 64}, r"\[0\].values: there are 63 rows for 64"),
        ({"values": np.ones(400), "x": NEW + 1}, r"\[0\].x: in row 0"),
        ({"values": np.ones(400), "x": NEW}, r"\[0\].design: family = fast needs a lattice"),
        ({"values": cheap, "n": 0.5}, r"\[0\].n: must be a whole number"),
        ({"n": 64}, r"\[0\].values: give a function"),
        (cheap, ": give a list"),
    ],
)
def test_mistakes_are_named(level, message):
    with pytest.raises(InvalidRequest, match=f"fidelities{message}"):
        fast(level)


def test_hyperparameters_cannot_be_fixed_for_all_levels_at_once():
    with pytest.raises(InvalidRequest, match="hyperparameters: with fidelities"):
        fit(dear, n=8, dimension=3, fidelities=[{"values": cheap, "n": 16}], hyperparameters={"scale": 1})


@pytest.mark.parametrize(
    ("file", "design", "message"), [("typo.csv", {}, "cannot read"), ("y.csv", {"sede": 1}, "sede")]
)
def test_no_cheaper_model_is_run_for_values_that_cannot_be_read(tmp_path, file, design, message):
    (tmp_path / "y.csv").write_text("".join(f"{value}\n" for value in range(8)))
    level = {"values": lambda x: pytest.fail("these runs would be lost"), "design": LATTICE | {"n": 16}}
    with pytest.raises(InvalidRequest, match=message):
        fit(tmp_path / file, design=LATTICE | {"n": 8} | design, fidelities=[level])
