"""Jobs on the web page."""

import re

from playwright.sync_api import expect

from tests.service.support import endless, under_way
from tests.service.web.support import DESKTOP, PHONE, fits_the_screen, held, press


def test_a_job_outlives_a_reload_and_a_visit_to_another_tab(page, running):
    page.goto("/#/studies?dimension=3&from=8&to=16&methods=sobol")
    with held(running):
        press(page, "Run")
        expect(page.locator(".badge")).to_be_visible()
        page.get_by_role("link", name="Jobs").click()
        page.reload()
        page.get_by_role("link", name="Studies").click()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.get_by_role("link", name="Open the study").click()
    expect(page.locator("h1")).to_have_text("Study of algebraic")

    # Last, since cancelling may replace a process that `held` would need.
    page.goto("/#/construct?n=2^20&dimension=50000&decay=2.125")
    press(page, "Construct")
    expect(page.locator(".badge")).to_have_text("running")
    page.reload()
    expect(page.locator(".badge")).to_have_text("running")
    expect(page.locator("main")).to_contain_text("dimension 50,000")
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")


def test_no_row_moves_under_the_pointer(page, client):
    def row(job):
        return page.locator("tr", has_text=job["id"][:10])

    def submit():
        return client.post("/v1/generators", json=endless()).json()

    under_way(client, endless())
    for screen, route in [(DESKTOP, "jobs"), (PHONE, "jobs?state=queued")]:
        aimed, above = submit(), submit()
        page.set_viewport_size(screen)
        page.goto(f"/#/{route}")
        cancel = row(aimed).get_by_role("button", name="Cancel")
        expect(row(aimed)).to_contain_text(aimed["description"])
        expect(row(aimed)).to_contain_text(re.compile(r"of about \d+ (s|min|h)"))
        expect(cancel).to_be_in_viewport(ratio=1)
        assert fits_the_screen(page)
        box = cancel.bounding_box()

        client.post(f"/v1/jobs/{above['id']}/cancel")
        new = submit()
        expect(row(above)).to_contain_text("cancelled")
        expect(page.get_by_role("button", name="Show 1 new job")).to_be_visible()
        assert cancel.bounding_box() == box
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        expect(row(aimed)).to_contain_text("cancelled")
        assert client.get(f"/v1/jobs/{new['id']}").json()["state"] == "queued"
        press(page, "Show 1 new job")
        expect(page.locator("tbody tr").first).to_contain_text(new["id"][:10])
