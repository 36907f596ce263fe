"""`validate`: the runs are really held out, and a poor fit is called poor."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lowdisc
from lowdisc import Design, InvalidRequest
from lowdisc.backend import get_backend
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.points.inputs import Inputs
from lowdisc.problems.models import Keister
from lowdisc.validation.held_out import folds_of
from lowdisc.validation.spread import on_spread
from lowdisc.validation.validate import grade_of

SPACE = {"alpha": 2, "weights": {"type": "product", "gamma": [1, 1]}}
LATTICE = Design(generator="lattice", n=512, dimension=2, seed=1)


def waves(x):
    return np.sin(2 * np.pi * x) @ [1, 2]


def test_each_prediction_is_that_of_a_fit_without_its_fold():
    x = Design(generator="sobol", n=32, dimension=2, seed=1)
    y = np.column_stack([np.exp(x.points()).prod(axis=1), abs(x.points()[:, 0] - 0.4)])
    y[3], y[5, 1] = np.nan, np.nan
    model = lowdisc.fit(y, design=x, family="fast", alpha=1)
    found = lowdisc.validate(model, outputs=[1])
    (one,) = found.outputs
    assert (found.method, one.output) == ("cross-validation", 1)
    assert sorted(one.observed) == sorted(y[~np.isnan(y[:, 1]), 1])

    rows = folds_of(model.training.observations(model.backend, None))[0]
    rest = y.copy()
    rest[rows] = np.nan
    rows = rows[~np.isnan(y[rows, 1])]
    expected = lowdisc.fit(rest, design=x, family="fast", alpha=1).predict(x.points()[rows]).mean[:, 1]
    assert_allclose(one.predicted[: len(rows)], expected)
    assert one.error == pytest.approx(np.sqrt(np.mean(np.subtract(one.predicted, one.observed) ** 2)))


def test_runs_at_one_point_are_held_out_together():
    half = Design(generator="lattice", n=32, dimension=2, transform="tent").points()
    data = Observations.scattered(half, half[:, :1], get_backend())
    folds = folds_of(data)
    assert sorted(np.concatenate(folds)) == list(range(32))
    for rows in folds:
        others = np.delete(half, rows, axis=0)
        assert abs(half[rows][:, None] - others).max(axis=2).min() > 1e-3
    with pytest.raises(InvalidRequest, match="fewer than 4"):
        folds_of(replace(data, points=np.repeat(half[:2], 16, axis=0)))


def test_an_effect_that_the_fit_has_missed_shows_as_unexplained():
    """The second input has half of the variance, and varies too fast for the runs."""
    model = lowdisc.fit(
        lambda x: 6**0.5 * x[:, 0] + np.sin(997 * x[:, 1] ** 2), n=128, dimension=2, family="fast", alpha=2
    )
    (found,) = lowdisc.validate(model).outputs
    assert found.grade == "poor"
    assert found.explained == pytest.approx(0.5, abs=0.2)
    for lower, upper in found.sensitivity["total_interval"]:
        assert lower < 0.5 < upper
    assert sum(found.sensitivity["main"]) <= found.explained + 1e-9


@pytest.mark.parametrize("transform", [None, "tent"])
def test_an_interpolant_is_checked_by_leaving_each_run_out(transform):
    design = LATTICE.model_copy(update={"transform": transform} if transform else {})
    model = lowdisc.fit(waves, design=design, method="kernel", **SPACE)
    found = lowdisc.validate(model)
    (one,) = found.outputs
    assert found.method == "leave-one-out"
    assert_allclose(sorted(one.observed), sorted(waves(design.points())), atol=1e-12)
    assert one.error == pytest.approx(model.result.loo.rmse, rel=1e-3)
    assert_allclose(one.sensitivity["total"], [0.2, 0.8], atol=0.05)


def test_an_input_that_its_lattice_takes_for_another_is_not_trusted():
    """Ishigami's second input has 44% of the variance. This fit gives it none, and predicts every run."""
    design = Design(generator="lattice", n=32, dimension=3, seed=1, lower=-np.pi, upper=np.pi)
    a, b, c = design.points().T
    model = lowdisc.fit(np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2, design=design, family="fast")
    (found,) = lowdisc.validate(model).outputs
    assert model.result.sensitivity.total_interval[1][1] < 0.4
    assert (found.grade, found.explained > 0.9) == ("poor", True)
    assert found.sensitivity["total_interval"][1][1] > 0.44


def test_what_cannot_be_checked_is_never_called_good():
    series = lowdisc.fit(waves, design=LATTICE, method="trig", **SPACE)
    found = lowdisc.validate(series)
    assert (found.method, found.outputs[0].grade, found.outputs[0].observed) == ("none", "unchecked", ())
    assert "every point" in found.description

    helped = lowdisc.fit(
        waves, design=LATTICE, family="fast", gradients=lambda x: np.cos(2 * np.pi * x) * [2, 4] * np.pi
    )
    assert "gradients" in lowdisc.validate(helped).description
    (constant,) = lowdisc.validate(lowdisc.fit(np.ones(512), design=LATTICE)).outputs
    assert (constant.grade, constant.explained, constant.sensitivity) == ("unchecked", None, None)
    assert [grade_of(*case) for case in [(1, 10), (1, 9), (0.9, 99), (0.7, 0)]] == [
        "good",
        "rough",
        "rough",
        "poor",
    ]


def test_a_built_in_problem_is_evaluated_at_new_points():
    model = lowdisc.fit(Keister(), design=LATTICE, method="trig", **SPACE)
    found = lowdisc.validate(model, problem=Keister())
    (one,) = found.outputs
    assert (found.method, len(one.observed)) == ("new runs", 512)
    other = Design(generator="sobol", n=4096, dimension=2, seed=2)
    truth = lowdisc.fit(Keister(), design=other, family="fast", alpha=1).training.values[:, 0]
    assert one.error == pytest.approx(np.sqrt(np.mean((model.predict(other).mean - truth) ** 2)), rel=0.3)


def test_runs_that_do_not_follow_the_inputs_are_pointed_out():
    normal = {name: {"distribution": "normal", "mean": 0, "sd": 1} for name in "abc"}
    stated = {"inputs": normal, "correlation": [["a", "c", 0.8]]}
    x = Design(generator="iid", n=200, seed=1, **stated).points()
    assert on_spread(Domain.of_inputs(Inputs(**stated)), x) == []
    (note,) = on_spread(Domain.of_inputs(Inputs(inputs=normal)), x)
    assert "a and c are correlated" in note
    (note,) = on_spread(Domain.around(own := np.column_stack([np.exp(x[:, 0]), np.arange(200)])), own)
    assert "of x1 do not follow" in note


def test_failed_runs_that_cluster_get_a_warning():
    x = LATTICE.points()
    model = lowdisc.fit(np.where(x[:, 1] > 0.8, np.nan, waves(x)), design=LATTICE, family="fast", alpha=2)
    (note,) = lowdisc.validate(model).notes
    assert note.startswith("Failures cluster where x2 ≥ 0.8")
