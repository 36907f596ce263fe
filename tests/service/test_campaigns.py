"""Campaigns over HTTP, in the client and on the command line."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

from lowdisc import Campaign, Conflict
from tests.campaigns.support import BEAM, moments, points
from tests.service.support import finished, refused
from tests.service.test_commands import invoke

BOREHOLE = Path(__file__).parents[2] / "examples" / "borehole"
NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}


def test_a_campaign_over_http(client):
    made = client.post("/v1/campaigns", json=BEAM | {"name": "beam"})
    url = made.headers["location"]
    assert (made.status_code, url) == (201, f"/v1/campaigns/{made.json()['id']}")
    runs = client.post(f"{url}/runs", json={"count": 12}).json()["runs"]
    assert [(one["run"], *one["x"]) for one in runs] == [(run, "load", "span") for run in range(12)]
    header, line = client.post(f"{url}/runs", json={}, headers={"Accept": "text/csv"}).text.splitlines()
    assert header == "run,load,span"
    refused(client.post(f"{url}/reports", json={}), 409, "at least 4 runs")
    refused(client.post(f"{url}/runs", json={"count": 10**6}), 422, code="past_limit")

    results = [{"run": one["run"], "moment": one["x"]["load"] * one["x"]["span"]} for one in runs]
    status = client.post(f"{url}/results", json=results[1:]).json()
    assert status == {"pending": 2, "done": 11, "failed": 0, "added": 0, "recorded": 11}
    assert client.post(f"{url}/results", content=f"{header},moment\n{line},\n").json()["failed"] == 1
    refused(client.post(f"{url}/results", json={"run": 1, "moment": 0}), 409, "correction")
    page = client.get(f"{url}/runs", params={"state": "pending", "limit": 5})
    assert ([one["run"] for one in page.json()["runs"]], page.json()["next"]) == ([0], 5)
    assert "start=5" in page.links["next"]["url"]
    listed = client.get("/v1/campaigns").json()["items"][0]
    assert (listed["name"], listed["done"], client.get(f"{url}/status").json()["done"]) == ("beam", 11, 11)

    # The job follows the results, and nothing else.
    body, reports = {"thresholds": [40]}, f"{url}/reports"
    job = finished(client, body, reports)
    client.post(f"{url}/runs", json={})
    client.post(f"{url}/results", json=results[1:])
    assert finished(client, body, reports)["id"] == job["id"]
    client.post(f"{url}/results", json=results)
    report = finished(client, body, reports)["result"]
    assert (job["result"]["done"], report["done"]) == (11, 12)
    assert report["outputs"]["moment"]["mean"]["estimate"] == pytest.approx(28, rel=0.02)
    assert "P(moment > 40)" in client.get(f"/v1/reports/{report['id']}?format=text").text
    refused(client.delete(f"/v1/surrogates/{report['surrogate']}"), 409, "reports/")

    assert client.delete(url).status_code == 204
    refused(client.post(f"{url}/results", json=results), 404)
    assert client.get(f"/v1/reports/{report['id']}").status_code == 200


def test_the_client_and_a_folder_agree_on_the_way_to_a_goal(lab, tmp_path):
    settings = {"inputs": {"load": NORMAL, "span": NORMAL}, "outputs": ["moment"], "name": "twin"}
    settings["goal"] = {"threshold": 4, "pilot": 16}
    found = []
    for campaign in (Campaign(tmp_path, **settings), lab.campaign(lab.campaign(**settings).id)):
        campaign.tell(moments(campaign.ask(16)))
        campaign.add({"load": 1, "span": 2, "moment": 2})
        campaign.tell(moments(placed := campaign.ask(3)))
        with pytest.raises(Conflict):
            campaign.tell({"run": 0, "moment": 99})
        report = campaign.report()
        assert report.model.predict([[1, -1]]).mean == pytest.approx(-1, abs=0.01)
        assert [one.source for one in campaign.runs()][15:18] == ["sequence", "added", "placed"]
        found.append((points(placed), report.goal.probability.estimate))
    for ours, theirs in zip(*found, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3)
    assert abs(points(placed).prod(axis=1) - 4).max() < 1
    own = inspect.signature(Campaign).parameters.keys() - {"folder", "progress"}
    assert own == inspect.signature(lab.campaign).parameters.keys() - {"id"}


def test_runs_that_are_still_being_placed_answer_with_their_job(client, lab):
    campaign = lab.campaign(**BEAM, goal={"threshold": 50, "pilot": 8})
    campaign.tell(moments(campaign.ask(8)))
    url = f"/v1/campaigns/{campaign.id}/runs"
    waiting = client.post(url, json={"count": 2}, params={"wait": 0})
    assert (waiting.status_code, waiting.json()["kind"]) == (202, "placement")
    lab.wait(waiting.json()["id"])
    answer = client.post(url, json={"count": 2, "format": "csv"}, params={"wait": 0})
    assert [line.split(",")[0] for line in answer.text.splitlines()] == ["run", "8", "9"]


def test_acknowledged_results_outlive_the_store_and_the_api(lab, running):
    campaign = lab.campaign(**BEAM)
    results = moments(campaign.ask(4))
    campaign.tell(results[:3])
    running.redis().kill()
    running.api().kill()
    assert [one.y["moment"] for one in campaign.runs("done")] == [one["moment"] for one in results[:3]]
    assert campaign.tell(results).recorded == 1


@pytest.mark.slow
def test_the_borehole_example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(BOREHOLE, tmp_path / "borehole"))
    said = invoke("run borehole.toml", None)
    assert "64 of 64 runs finished" in said.stderr
    assert "P(flow > 200)" in said.stdout
    flow = json.loads(invoke("report borehole.toml --get outputs.flow", None).stdout)
    assert flow["exceedance"][0]["lower"] < 8.8e-4 < flow["exceedance"][0]["upper"] < 2e-3
    assert flow["sensitivity"]["total"][0] == pytest.approx(0.694, abs=0.01)


@pytest.mark.parametrize("on_service", [False, True])
def test_ask_and_tell_as_commands(on_service, client, running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = {"command": ["sh", "-c", 'echo "$0"', "{load}", "{span}"]}
    Path("beam.json").write_text(json.dumps(BEAM | {"program": command, "report": {"gain": False}}))
    invoke("status beam.json", None, status=3)
    header, *lines = invoke("ask beam.json -n 4", running.url if on_service else None).stdout.splitlines()
    # From here on, the folder knows where the campaign is.
    rows = [f"{line},{line.split(',')[1]}" for line in lines[1:]]
    assert (
        invoke("tell beam.json - --get done", None, stdin="\n".join([f"{header},moment", *rows])).stdout
        == "3\n"
    )
    invoke("tell beam.json -", None, stdin="run,moment\n1,0\n", status=4)
    assert invoke("ask beam.json -n 9 --again", None).stdout.splitlines()[1:] == lines[:1]
    said = invoke("run beam.json -n 10 -j 3 --get done", None)
    assert (said.stdout, "1 pending runs" in said.stderr) == ("9\n", True)
    said = invoke("report beam.json --quantile 0.1,0.9 --get outputs.moment.quantiles", None)
    assert [one["probability"] for one in json.loads(said.stdout)] == [0.1, 0.9]
    status = json.loads(invoke("status beam.json", None).stdout)
    assert ("id" in status, Path("beam.campaign/journal.jsonl").exists()) == (on_service, not on_service)
    assert json.loads(invoke("learn beam.json --from moment", None).stdout)["load"] == 0.3
    if on_service:
        joined = invoke(
            f"run beam.json -n 10 --again --folder b --campaign {status['id']} --get done", running.url
        )
        assert joined.stdout == "10\n"
    assert invoke("status beam.json --table", None).stdout.splitlines()[2].endswith(",done")
    Path("beam.json").write_text(json.dumps(BEAM | {"seed": 4}))
    assert "seed: " in invoke("ask beam.json", None, status=4).stderr


@pytest.mark.parametrize(("rel_tol", "runs", "status"), [(0.5, 16, 0), (1e-9, 18, 8)])
def test_the_command_stops_at_its_goal_or_its_budget(rel_tol, runs, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    goal = {"threshold": 3, "pilot": 12, "rel_tol": rel_tol}
    fields = {"inputs": {"a": NORMAL}, "outputs": ["y"], "goal": goal, "program": {"command": ["echo"]}}
    Path("a.json").write_text(json.dumps(fields))
    assert invoke("run a.json -n 18 --get done", None, status=status).stdout == f"{runs}\n"


def test_the_tutorial_shows_the_example():
    page = (BOREHOLE.parents[1] / "docs" / "tutorial.md").read_text()
    assert (BOREHOLE / "borehole.py").read_text() in page
    assert (BOREHOLE / "borehole.toml").read_text().partition("\n")[2] in page
