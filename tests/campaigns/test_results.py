import numpy as np
import pytest

from lowdisc.campaigns.campaign import Campaign
from lowdisc.campaigns.run_tables import records_csv, runs_csv
from lowdisc.errors import InvalidRequest
from tests.campaigns.support import BEAM


@pytest.fixture
def campaign(tmp_path):
    found = Campaign(tmp_path / "beam", **BEAM)
    found.ask(3)
    return found


def values(campaign):
    return {one.run: [*one.y.values()] for one in campaign.runs() if one.y}


@pytest.mark.parametrize(
    "results",
    [
        "run,moment\n2,1.5\n0,\n",
        "Results of Monday\r\n\r\nRun no.;host;Moment (kNm);seconds\r\n2;a;1,5;7\r\n0;b;#N/A;8\r\n",
        "\ufeffmoment\trun\n1.5D+00\trun_002\nfailed\trun_000\n",
        "# run moment\n2 1.5\n0 nan\n",
        '{"run": 2, "moment": 1.5}\n{"run": 0, "moment": null}\n',
        {"results": [{"run": 2, "y": {"moment": 1.5}}, {"run": 0, "y": None, "error": "no mesh"}]},
        [{"run": 2, "moment": 1.5}, {"run": 0, "moment": None, "status": 3}],
        {"run": np.array([2, 0]), "moment": np.array([1.5, np.nan])},
        [{"run": np.int64(2), "moment": np.float32(1.5)}, {"run": 0, "moment": None}],
    ],
)
def test_results_as_people_write_them(campaign, results):
    campaign.tell(results)
    assert values(campaign) == {0: [None], 2: [1.5]}


@pytest.mark.parametrize(
    "results",
    ["run,moment\n1,\n", "run,moment\n1,failed\n", "run;moment;note\n1;;x\n", {"run": 1, "moment": None}],
)
def test_a_failure_alone(campaign, results):
    assert campaign.tell(results).failed == 1


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ("0,1.5\n1,2.5\n", "needs a header"),
        ("id,moment\n0,1.5\n", "no column `run`, only id, moment"),
        ("run,momnet\n0,1.5\n", "no column `moment`, only run, momnet"),
        ("run,moment\n0,1.5\n1,diverged\n", "line 3.*'diverged' is not plainly a number"),
        ("run,moment\n0,1.5\n1,inf\n", "line 3.* is inf"),
        ("run,moment\n0.5,1.5\n", "not a run's number"),
        ({"run": True, "moment": 1}, "not a run's number"),
        ("run,moment\n-1,1.5\n", "not a run's number"),
        ("run,moment,a\n0,1.5,1\n,2.5,1\n", "line 3.* not a run's number"),
        ("run,moment,moment\n0,1.5,2.5\n", "both `moment`"),
        ([{"run": 0, "moment": 1.5}, {"run": 1, "Moment": 2.5}], "'Moment' spells `moment` otherwise"),
        ([{"run": 0, "moment": 1.5}, {"run": 1, "y": {"moment": 2.5}}], "'y.moment' spells"),
        ([{"run": 0, "moment": 1.5}, {"run": 1, "momnet": 2.5}], "record 1 .* has `momnet` but no `moment`"),
        ([{"run": 0, "y": {"momnet": 1}}, {"run": 1, "y": {"moment": 2}}], "`y.momnet` but no `y.moment`"),
        ('{"run": 0, "moment": 1.5}\n{"run": 1}\n', "record 1 .* has no `moment`"),
        ("run,run,moment\n0,1,2.5\n", "two columns are named `run`"),
        ("absent.csv", "cannot read absent.csv"),
        (b"", "no numbers"),
    ],
)
def test_an_unclear_table_is_refused(campaign, results, words):
    with pytest.raises(InvalidRequest, match=words):
        campaign.tell(results)
    assert not values(campaign)


@pytest.mark.parametrize("spec", ["", ".3g", ".1f", ".6e"])
def test_inputs_in_a_table_are_checked_however_they_were_rounded(campaign, spec):
    runs = list(campaign.runs())
    rows = [f"{one.x['load']:{spec}},{one.x['span']:{spec}},7" for one in runs]
    shifted = "\n".join(["run,load,span,moment", f"1,{rows[0]}", f"2,{rows[1]}"])
    with pytest.raises(InvalidRequest, match="but run 1 has load = "):
        campaign.tell(shifted)
    assert campaign.tell("\n".join(["run,load,span,moment", *map("{},{}".format, range(3), rows)])).done == 3


def test_odd_names_come_back_from_our_own_tables(tmp_path):
    inputs = {name: {"lower": 0, "upper": 1} for name in ("R", "=x, y")}
    campaign = Campaign(tmp_path / "a", inputs=inputs, outputs=["r", "-drag (N)"])
    assert runs_csv(campaign.ask(2), campaign.settings).startswith(b'run,R,"\'=x, y"\n0,')
    campaign.tell("run,r [m],-drag (N)\n0,5,6\n1,7,\n")
    content = records_csv(campaign.runs(), campaign.settings)
    assert campaign.tell(content).recorded == 0
    other = Campaign(tmp_path / "b", inputs=inputs, outputs=["r", "-drag (N)"])
    other.add(content)
    assert [(one.x, one.y) for one in other.runs()] == [(one.x, one.y) for one in campaign.runs()]


def test_a_whole_discrete_value_is_written_as_a_program_gets_it(tmp_path):
    inputs = {"mesh": {"distribution": "discrete", "values": [2, 2.5]}, "span": {"lower": 3, "upper": 4}}
    campaign = Campaign(tmp_path / "mesh", **BEAM | {"inputs": inputs})
    for table in (
        runs_csv(campaign.ask(4), campaign.settings),
        records_csv(campaign.runs(), campaign.settings),
    ):
        assert {line.split(b",")[1] for line in table.splitlines()[-4:]} == {b"2", b"2.5"}
