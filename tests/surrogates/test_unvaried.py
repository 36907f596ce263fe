import numpy as np
import pytest

import lowdisc

RARE = {"distribution": "discrete", "values": [0, 10], "probabilities": [0.97, 0.03]}
LOAD = {"lower": 2, "upper": 3}
X = np.c_[np.linspace(2, 3, 12), np.zeros(12)]


def test_intervals_allow_for_a_value_that_no_run_has_had():
    fitted = lowdisc.fit(X.sum(axis=1), x=X, inputs={"load": LOAD, "fault": RARE})
    model = lowdisc.load(fitted.export())
    result, size = model.result, np.sqrt(np.mean(X[:, 0] ** 2))
    assert result["integral"]["lower"] < 2.8 < result["integral"]["upper"]
    assert result["estimated_error"] == pytest.approx(size * 0.03**0.5, rel=0.01)
    assert result["sensitivity"]["total_interval"][1][1] > 0.6
    points = [[2.5, 0], [2.5, 10], [2.7, 10]]
    variance = model.predict(points, variance=True).variance
    assert variance == pytest.approx([0, size**2, size**2], abs=0.01)
    assert model.covariance(points) == pytest.approx(np.sqrt(np.outer(variance, variance)), abs=0.01)
    summary = lowdisc.summarize(model, quantiles=[], thresholds=[4]).outputs[0]
    assert summary.mean.lower < 2.8 < summary.mean.upper
    assert summary.exceedance[0].upper > 0.02
    assert summary.sd.upper > 0.5


def test_only_the_output_whose_runs_lack_the_value_is_widened():
    x = np.r_[X, [[2.2, 10], [2.8, 10]]]
    values = np.c_[x.sum(axis=1), np.where(x[:, 1], np.nan, x[:, 0])]
    model = lowdisc.fit(values, x=x, inputs={"load": LOAD, "fault": RARE})
    assert (model.predict([[2.2, 10]], variance=True).variance[0] > 1).tolist() == [False, True]
    assert lowdisc.summarize(model, quantiles=[], thresholds=[4]).outputs[1].exceedance[0].upper > 0.025


def test_a_setting_held_fixed_counts_only_if_it_is_named():
    named = lowdisc.fit(X[:, 0], x=X, inputs={"load": LOAD, "gap": {"lower": -1, "upper": 1}})
    assert (named.predict([[2.5, 0], [2.5, 0.9]], variance=True).variance > 1).tolist() == [False, True]
    assert named.result["estimated_error"] > 1
    estimate = lowdisc.summarize(named, quantiles=[0.9]).outputs[0].quantiles[0]
    assert estimate.upper > 5
    assert lowdisc.fit(X[:, 0], x=X).result["estimated_error"] < 0.01


def test_the_fast_family_allows_for_it_too():
    inputs = {"load": LOAD, "fault": RARE | {"probabilities": [0.9999, 0.0001]}}
    design = {"generator": "sobol", "n": 32, "seed": 1, "inputs": inputs}
    model = lowdisc.fit(lambda x: x.sum(axis=1), design=design, family="fast")
    assert lowdisc.load(model.export()).predict([[2.5, 10]], variance=True).variance[0] > 6
    assert model.result["estimated_error"] > 0.025
