"""Studies on the web page."""

from playwright.sync_api import expect

from tests.service.support import finished
from tests.service.web.support import ALGEBRAIC, MARKUP, traces


def test_a_study_whose_label_stays_text(page, client):
    body = ALGEBRAIC | {"dimension": 2, "n": [8, 16], "methods": [{"method": "sobol", "label": MARKUP}]}
    study = finished(client, body, "/v1/studies")["result"]
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/#/studies")
    page.get_by_role("link", name=study["id"][:10]).click()
    assert traces(page)[0]["y"] == study["curves"][0]["error"]
    expect(page.locator(".legendtext")).to_have_text(MARKUP)
    expect(page.locator("td").first).to_have_text(MARKUP)
    assert page.locator("main img, main svg a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(f"/#/studies/{'0' * 32}")
    expect(page.get_by_role("alert")).to_contain_text("0" * 32)
