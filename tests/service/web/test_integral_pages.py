"""Integrals on the web page."""

import numpy as np
import pytest
from playwright.sync_api import expect

import lowdisc
from lowdisc.problems.models import Asian
from tests.service.web.support import MARKUP, card, enter, press, traces, upload


def test_a_problem_converges_as_the_stopping_rule_did(page):
    page.goto("/#/integrals")
    page.get_by_label("Problem").select_option("asian")
    page.get_by_label("Average").select_option("geometric")
    enter(page, {"Strike": "95", "Relative tolerance": "3e-4", "Seed": str(2**64 - 1)})
    press(page, "Integrate")
    expect(page.locator("h1")).to_have_text("Integral of asian")

    problem = Asian(average="geometric", strike=95)
    rule = lowdisc.StoppingRule(dimension=5, rel_tol=3e-4, seed=2**64 - 1)
    rule.run(problem)
    assert len(rule.history) > 1
    estimates, exact = traces(card(page, "Convergence"))
    assert estimates["x"] == [step.evaluations for step in rule.history]
    assert estimates["y"] == pytest.approx([step.estimate for step in rule.history], rel=1e-12)
    assert exact["y"] == pytest.approx([problem.exact(5)] * 2)
    halves = [max(step.upper - step.estimate, step.estimate - step.lower) for step in rule.history]
    assert traces(card(page, "Convergence"), 1)[0]["y"] == pytest.approx(halves)

    short = page.url.rpartition("/")[2][:10]
    page.goto("/#/integrals?search=asian")
    expect(page.locator("tr", has_text=short)).to_contain_text("asian")


def test_values_of_downloaded_points(page):
    page.goto("/#/integrals?source=values&n=64&dimension=2&replications=4&upper=2")
    press(page, "Integrate these values")
    expect(page.get_by_role("alert")).to_contain_text("Choose the file")
    with page.expect_download() as download:
        press(page, "Download")
    x = np.loadtxt(download.value.path(), delimiter=",")
    values = np.column_stack([x.prod(axis=1), np.exp(x[:, 0]), x[:, 1] ** 2])
    rows = [";".join(map(str, row)) for row in np.hstack([x, values])[::-1]]
    name = MARKUP.replace('"', "")
    page.route("**/v1/arrays", lambda route: None, times=1)  # A slow upload, which the next one replaces.
    with page.expect_request("**/v1/arrays"):
        upload(page, "wrong.csv", b"1\n2\n")
    with page.expect_event("requestfailed"):
        upload(page, "runs.csv", "\n".join([f"x1;x2;stress;{name};seconds", *rows]).encode())
    expect(page.locator("main")).to_contain_text("runs.csv has 256 rows")
    page.get_by_label("stress").check()
    page.reload()
    page.get_by_label(name).check()
    press(page, "Integrate these values")

    expect(page.locator("h1")).to_have_text(f"Integral of stress, {name}")
    page.get_by_label("Output").select_option(label=name)
    expect(page.locator(".facts")).to_contain_text("Estimate3.19")
    (estimates,) = traces(card(page, "Convergence"))
    assert estimates["x"] == [64, 128, 256]
    assert estimates["y"] == pytest.approx([values[:, 1].reshape(4, 64)[:, :n].mean() for n in (16, 32, 64)])
    assert page.locator("main img").count() == 0
