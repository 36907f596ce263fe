"""Studies on the web page."""

from playwright.sync_api import expect

from lowdisc.studies.requests import INTEGRATORS
from lowdisc.surrogates.methods import METHODS
from tests.service.support import finished
from tests.service.web.support import ALGEBRAIC, MARKUP, PHONE, fits_the_screen, traces


def test_a_study_whose_labels_stay_text_and_whose_colours_differ(page, client):
    body = ALGEBRAIC | {"dimension": 2, "n": [8, 16], "methods": [{"method": "sobol", "label": MARKUP}]}
    body["methods"] += [{"method": "sobol", "label": str(k)} for k in range(15)]
    study = finished(client, body, "/v1/studies")["result"]
    page.set_viewport_size(PHONE)
    page.goto("/#/studies")
    page.get_by_role("link", name=study["id"][:10]).click()
    assert traces(page)[0]["y"] == study["curves"][0]["error"]
    expect(page.locator(".legendtext").first).to_have_text(MARKUP)
    lines = page.locator(".scatterlayer .js-line").evaluate_all("all => all.map((line) => line.style.stroke)")
    assert len(set(lines)) == 16
    expect(page.locator("td").first).to_have_text(MARKUP)
    assert page.locator("main img, main svg a").count() == 0
    assert fits_the_screen(page)

    page.goto(f"/#/studies/{'0' * 32}")
    expect(page.get_by_role("alert")).to_contain_text("0" * 32)


def test_every_method_can_be_ticked(page):
    page.goto("/#/studies")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(3)
    offered = page.get_by_role("checkbox").evaluate_all("all => all.map((box) => box.value)")
    assert sorted(offered) == sorted([*INTEGRATORS, *METHODS])
