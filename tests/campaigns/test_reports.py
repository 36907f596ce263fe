from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

from lowdisc.campaigns import analysis, rules
from lowdisc.campaigns.campaign import Campaign
from lowdisc.campaigns.folder import FolderLedger
from lowdisc.campaigns.ledger import as_of
from lowdisc.campaigns.report_text import goal_text
from lowdisc.campaigns.settings import ReportRequest
from lowdisc.errors import Conflict, InvalidRequest
from tests.campaigns.support import BEAM, add, ask, beam, moments, points, tell

NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}


def holds(interval, true):
    return interval.lower <= true <= interval.upper


def test_a_report_from_results_with_gaps_failures_and_added_runs(tmp_path, monkeypatch):
    campaign = Campaign(tmp_path, inputs={"a": NORMAL, "b": NORMAL}, outputs=["sum", "square"])
    runs = campaign.ask(44)
    with pytest.raises(Conflict, match=r"at least 4 runs.*44 pending"):
        campaign.report()

    def results(a, b):
        return {"sum": a + 2 * b, "square": b * b} if a < 1 else {"sum": None, "square": None}

    campaign.tell([{"run": one.run, **results(**one.x)} for one in runs[2:]])
    campaign.add({"a": 0, "b": 3, **results(0, 3)})
    with pytest.raises(InvalidRequest, match="thresholds: must be one of the outputs"):
        campaign.report(thresholds={"summ": [1]})
    report = campaign.report(thresholds={"sum": [5]}, quantiles=np.array([0.9]))
    total, square = report.outputs.values()
    assert report.done + report.failed == 43
    assert not square.exceedance
    assert total.exceedance[0].estimate == pytest.approx(norm.sf(5**0.5), rel=0.1)
    assert square.mean.estimate == pytest.approx(1, rel=0.02)
    assert total.sensitivity["names"] == ["a", "b"]
    assert total.sensitivity["total"] == pytest.approx([0.2, 0.8], abs=0.02)
    assert square.sensitivity["main"] == pytest.approx([0, 1], abs=0.02)
    assert total.gain.more_runs == 2 * report.done
    assert total.gain.error_at_more <= total.estimated_error
    assert report.model.predict([[0.5, 1]]).mean[0] == pytest.approx([2.5, 1], abs=0.02)
    assert [part.input for part in report.failures.region] == ["a"]
    assert "WARNING: Failures cluster where a ≥ 1." in str(report)
    assert "P(sum > 5)" in str(report)

    # More runs that are only pending change nothing, so nothing is computed.
    campaign.ask(5)
    monkeypatch.setattr(analysis, "make_report", lambda *_: pytest.fail("computed"))
    again = campaign.report(thresholds={"sum": [5]}, quantiles=[0.9])
    assert again.model_dump() == report.model_dump()
    assert Path(again.surrogate).is_file()
    campaign.tell({"run": 0, **results(0, 0)})
    with pytest.raises(pytest.fail.Exception):
        campaign.report(thresholds={"sum": [5]}, quantiles=[0.9])


def test_a_report_sees_only_the_results_of_its_revision(tmp_path):
    ledger = FolderLedger(tmp_path, beam())
    results = moments(ask(ledger, 14))
    tell(ledger, results[:12])
    state = rules.current(ledger)
    tell(ledger, [{"run": run, "moment": 0} for run in range(14)], correction=True)
    report, _, _ = analysis.make_report(ledger, state, ReportRequest())
    assert report.done == 12
    assert report.outputs["moment"].gain is None
    assert report.outputs["moment"].mean.estimate == pytest.approx(28, rel=0.02)


def test_each_value_is_fitted_at_its_own_point(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "_MANY_RUNS", 8)
    ledger = FolderLedger(tmp_path, beam())

    def fitted():
        state = rules.current(ledger)
        request = analysis.fit_request_of(ledger.settings, state, as_of(ledger.scan(), state.revision), "cpu")
        x, values = request.design.points() if request.design else request.x, request.values[:, 0]
        assert np.array_equal(x.prod(axis=1)[~np.isnan(values)], values[~np.isnan(values)])
        return request.design is not None, len(x), int(np.isnan(values).sum())

    results = moments(ask(ledger, 20))
    for part, expected in [
        (slice(5), (True, 5, 0)),
        (slice(6, 8), (False, 7, 0)),
        (slice(9, 12), (True, 12, 2)),
    ]:
        tell(ledger, results[part])
        assert fitted() == expected
    add(ledger, "load,span,moment\n7,3,21\n")
    assert fitted() == (False, 11, 0)


def test_a_goal_is_met_by_runs_near_its_threshold(tmp_path):
    goal = {"threshold": -5, "side": "below", "pilot": 12, "rel_tol": 1e6}
    campaign = Campaign(tmp_path, inputs={"a": NORMAL, "b": NORMAL}, outputs="margin", goal=goal)
    for count in (12, 4):
        if count == 4:  # However narrow the interval is, no run has passed the threshold.
            assert not campaign.report().goal.met
        runs = campaign.ask(count)
        campaign.tell([{"run": one.run, "margin": one.x["a"] + one.x["b"]} for one in runs])
    assert np.abs(points(runs).sum(axis=1) + 5).max() < 1
    assert [one.source for one in campaign.runs()][11:] == ["sequence"] + 4 * ["placed"]
    found = campaign.report().goal
    assert found.met
    assert found.probability.estimate == pytest.approx(norm.cdf(-5 / 2**0.5), rel=0.1)


def test_runs_that_never_come_back_from_a_region_are_reported(tmp_path):
    campaign = Campaign(tmp_path, **BEAM)
    campaign.tell(moments([one for one in campaign.ask(32) if one.x["span"] < 3.75]))
    (note,) = campaign.report(gain=False).notes
    assert note.startswith("Pending runs cluster where span ≥ 3.7")
    assert "8 of 8 runs there, against 0 of 24" in note


def test_a_campaign_goes_on_with_a_learned_lattice(tmp_path):
    unit = {"lower": 0, "upper": 1}
    campaign = Campaign(tmp_path, inputs=dict.fromkeys("abc", unit), outputs=["y"])

    def make(count):
        runs = campaign.ask(count)
        campaign.tell([{"run": one.run, "y": one.x["b"] + 3 * one.x["c"]} for one in runs])
        return points(runs)

    make(16)
    assert campaign.learn() == pytest.approx({"a": 0, "b": 0.3 / 9, "c": 0.3}, abs=0.003)
    # The input that matters most has the component 1, and the points are a shifted group.
    assert rules.current(FolderLedger(tmp_path)).stages[1].generator.z[2] % 32 == 1
    x = make(16)
    steps = {tuple(row) for row in np.round(16 * (x - x[0])).astype(int) % 16}
    assert steps == {tuple((np.add(row, other)) % 16) for row in steps for other in steps}
    assert campaign.report(gain=False).outputs["y"].mean.estimate == pytest.approx(2, abs=1e-3)


def test_an_output_that_never_changes(tmp_path):
    campaign = Campaign(tmp_path, **BEAM, goal={"threshold": 9})
    campaign.tell([{"run": one.run, "moment": 0} for one in campaign.ask(16)])
    report = campaign.report()
    assert holds(report.outputs["moment"].mean, 0)
    assert not report.goal.met
    assert "does not yet meet the goal" in str(report)


@pytest.mark.parametrize(("upper", "told"), [(0.0105, True), (0.02, False)])
def test_a_narrow_interval_that_misses_the_goal_says_why(upper, told):
    goal = {"output": "y", "side": "above", "threshold": 1, "rel_tol": 0.1, "met": False}
    text = goal_text(goal | {"probability": {"estimate": 0.01, "lower": 0.0095, "upper": upper}})
    assert ("all runs lie on one side" in text) == told


def test_an_input_that_no_run_has_varied_is_not_called_slight(tmp_path):
    rare = {"distribution": "discrete", "values": [0, 10], "probabilities": [0.97, 0.03]}
    campaign = Campaign(tmp_path, inputs={"load": {"lower": 2, "upper": 3}, "fault": rare}, outputs=["y"])
    campaign.add([{"load": load, "fault": 0, "y": load} for load in np.linspace(2, 3, 12)])
    report = campaign.report()
    assert holds(report.outputs["y"].mean, 2.8)
    assert "Under 0.1%" not in str(report)
