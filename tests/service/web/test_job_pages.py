"""Jobs on the web page."""

from playwright.sync_api import expect

from tests.service.support import endless, under_way
from tests.service.web.support import press


def test_watch_and_cancel_jobs(page, client):
    page.goto("/#/construct?n=2^20&dimension=50000&decay=2.125")
    press(page, "Construct")
    expect(page.locator(".badge")).to_have_text("running")
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")

    job = under_way(client, endless())
    page.get_by_role("link", name="Jobs").click()
    row = page.locator("tr", has_text=job["id"][:10])
    press(row, "Cancel")
    expect(row).to_contain_text("cancelled")
    assert client.get(f"/v1/jobs/{job['id']}").json()["state"] == "cancelled"
