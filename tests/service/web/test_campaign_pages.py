"""A campaign on the web page, from its form to its report as a file."""

import csv
import io
import re
from itertools import pairwise

from playwright.sync_api import expect

from tests.service.support import finished
from tests.service.web.support import MARKUP, PHONE, card, enter, fits_the_screen, leave, press, upload

BEAM = {"inputs": {"load": {"lower": 1, "upper": 2}}, "outputs": ["moment"]}


def type_in(page, *texts):
    """Into the field that has the focus, and those after it."""
    for text in texts:
        page.keyboard.type(text)
        page.keyboard.press("Tab")


def drop(page, text):
    upload(page, "results.csv", text.encode())


def counts(page):
    return page.locator(".facts dd")


def test_from_the_form_to_a_saved_report_on_a_phone(page, client):
    page.set_viewport_size(PHONE)
    page.goto("/#/campaigns")
    press(page, "New campaign")
    page.get_by_label("Campaign's name").focus()
    type_in(page, MARKUP, "moment", MARKUP, "kN", "Logn", "8", "2", "", "")
    page.keyboard.press("Enter")  # On "Add an input", which leads to the new one's name.
    type_in(page, "span", "m", "", "5", "4")
    first, second = (page.get_by_role("group", name=f"Input {k}", exact=True) for k in (1, 2))
    expect(first.locator(".chart")).to_contain_text("95% from 4.78 to 12.6")
    page.reload()
    second.get_by_label("Upper").press("Enter")
    expect(page.get_by_role("alert")).to_have_text(
        "Input 2, span. Lower must be less than Upper, but they are 5 and 4"
    )
    assert fits_the_screen(page)
    enter(second, {"Lower": "3"})
    page.keyboard.press("Enter")

    enter(page, {"New runs": "14"})
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    runs = list(csv.DictReader(io.StringIO(download.value.path().read_text())))
    assert [int(one["run"]) for one in runs] == list(range(14))
    rows = [f"{one['run']};{float(one[MARKUP]) * float(one['span'])}".replace(".", ",") for one in runs]
    drop(page, "\n".join(["Run;Moment (kNm)", "0;failed", *rows[1:13]]))
    expect(counts(page)).to_have_text(["12", "1", "1"])
    page.get_by_label("Show").select_option("pending")
    expect(card(page, "Runs").locator("tbody td:first-child")).to_have_text(["13"])
    assert fits_the_screen(page)

    press(page, "Make the report")
    expect(page.locator("h1")).to_have_text(f"Report on {MARKUP}")
    page.reload()
    enter(page, {"Thresholds of moment": "40"})
    page.keyboard.press("Enter")
    expect(page.locator(".report")).to_contain_text("P(moment > 40)")
    expect(page.locator(".verdict")).to_contain_text("Good fit")
    assert fits_the_screen(page)
    with page.expect_download() as download:
        press(page, "Download the report")
    shown, saved = page.locator(".report").inner_text(), download.value.path().read_text()
    assert len(saved) < 60_000
    assert not re.search(r"<(script|link|img|a)\b|url\(", re.sub(r'aria-label="[^"]*"', "", saved))

    page.goto("about:blank")
    page.context.set_offline(True)
    page.set_content(saved)
    assert page.locator(".report").inner_text() == shown
    expect(page.locator("h1")).to_have_text(f"Report on {MARKUP}")
    expect(page.locator(".indices tbody th")).to_have_text([f"{MARKUP} (kN)", "span (m)"])
    assert page.locator(".square circle").count() == 12
    assert page.locator(".square > svg").bounding_box()["height"] > 200
    # The load has 90% of the variance, and the moment passes 40 with a probability of 6.5%.
    expect(page.locator(".indices td.number").first).to_have_text(re.compile(r"^(89|90)"))
    expect(page.locator("tr", has_text="P(moment").locator("strong")).to_have_text(re.compile(r"^6\.\d+%"))


def test_results_late_answers_and_a_correction(page, client):
    id_ = client.post("/v1/campaigns", json=BEAM).json()["id"]
    client.post(f"/v1/campaigns/{id_}/runs", json={"count": 2})
    page.goto(f"/#/campaigns/{id_}")
    press(page, "Make the report")
    expect(page.get_by_role("alert")).to_contain_text("at least 4 runs")
    drop(page, "run,moment\n1,failed\n")
    expect(card(page, "Runs").locator("tbody td:nth-child(3)")).to_have_text(["", "none"])
    expect(page.get_by_role("alert")).to_have_count(0)

    # An answer from before the next file comes after it.
    late = []
    page.route("**/status", lambda route: late.append((route, route.fetch())), times=1)
    drop(page, "run,moment\n1,failed\n")
    while not late:
        page.wait_for_timeout(20)
    drop(page, "run,moment\n0,1.5\n")
    expect(counts(page)).to_have_text(["1", "0", "1"])
    late[0][0].fulfill(response=late[0][1])
    page.evaluate("fetch('/v1/health').then((answer) => answer.text())")  # By then the page has read it.
    assert counts(page).all_inner_texts() == ["1", "0", "1"]

    drop(page, "run,moment\n0,2.5\n")
    expect(page.get_by_role("alert")).to_contain_text("send it as “Corrections”")
    page.get_by_label("The file has").select_option("correction")
    waiting = []
    page.route("**/results?*", lambda route: waiting.append(route))
    with page.expect_request("**/results?*"):
        drop(page, "run,moment\n0,2.5\n")
    leave(page)
    with page.expect_response("**/results?*"):
        waiting.pop().continue_()
    assert client.get(f"/v1/campaigns/{id_}/runs").json()["runs"][0]["y"] == {"moment": 2.5}


def test_a_report_keeps_names_that_look_like_numbers_or_lists(page, client):
    inputs = {"Re, inlet (x)": {"lower": 1.55e6, "upper": 2.45e6}, "Re": {"lower": 1, "upper": 2}}
    id_ = client.post("/v1/campaigns", json={"inputs": inputs, "outputs": ["600", "300"]}).json()["id"]
    runs = client.post(f"/v1/campaigns/{id_}/runs", json={"count": 4}).json()["runs"]
    results = [{"run": one["run"], "600": one["x"]["Re"], "300": -one["x"]["Re"]} for one in runs]
    client.post(f"/v1/campaigns/{id_}/results", json=results)
    report = finished(client, {}, f"/v1/campaigns/{id_}/reports")["result"]
    page.route("**/v1/validations*", lambda route: route.fulfill(status=422, json={}))  # To save its fits.
    page.goto(f"/#/reports/{report['id']}?inputs=Re, inlet (x), Re")
    expect(page.locator(".output > h2")).to_have_text(["600", "300"])
    slices = page.locator(".slices").first
    expect(slices.locator(".across")).to_have_text(list(inputs))
    ticks = slices.locator(".chart").first.locator("text[y='100%']").all()
    boxes = [tick.bounding_box() for tick in ticks]
    assert len(boxes) > 1
    assert all(left["x"] + left["width"] + 4 < right["x"] for left, right in pairwise(boxes))


def test_the_placing_of_runs_outlasts_a_reload(page, client):
    id_ = client.post("/v1/campaigns", json=BEAM | {"goal": {"threshold": 3, "pilot": 4}}).json()["id"]
    runs = client.post(f"/v1/campaigns/{id_}/runs", json={"count": 4}).json()["runs"]
    results = [{"run": one["run"], "moment": one["x"]["load"] ** 2} for one in runs]
    client.post(f"/v1/campaigns/{id_}/results", json=results)
    page.route("**/v1/jobs/*", lambda route: route.abort())  # The page never sees the job end.
    page.goto(f"/#/campaigns/{id_}")
    press(page, "Download new runs")
    expect(page.locator(".job")).to_be_visible()
    with page.expect_download() as download:
        page.reload()
        page.unroute("**/v1/jobs/*")
    assert [line[0] for line in download.value.path().read_text().splitlines()[1:]] == list("4567")
