"""Generators and their points on the web page."""

import re
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.support import eventually, finished, fresh, refused
from tests.service.web.support import card, enter, press, traces


def test_construct_look_and_search(page, client):
    page.goto("/#/construct")
    enter(
        page, {"Points": "2^8", "Dimension": "5", "Embedded from": "100", "Permanent name": "From-the-form"}
    )
    press(page, "Construct")
    expect(page.get_by_role("alert")).to_contain_text("powers of 2")
    enter(page, {"Embedded from": "16", "Decay": "2.25"})
    press(page, "Construct")
    expect(page.locator("h1")).to_have_text("From-the-form")

    stored = client.get("/v1/generators/From-the-form").json()
    assert (stored["n"], stored["n_min"], stored["request"]["weights"]["gamma"]["decay"]) == (256, 16, 2.25)
    assert traces(card(page, "Error by dimension"))[0]["y"] == stored["criterion_by_dimension"]
    enter(page, {"Coordinate up": "4"})
    expect(card(page, "Projection")).to_contain_text("coordinate 4")
    (drawn,), x = traces(card(page, "Projection")), client.get("/v1/points?generator=From-the-form").json()
    assert [drawn["x"], drawn["y"]] == np.array(x["points"]).T[[0, 3]].tolist()

    page.go_back()
    expect(page.get_by_label("Decay", exact=True)).to_have_value("2.25")
    finished(client, fresh())
    page.get_by_role("link", name="Catalogue", exact=True).click()
    enter(page, {"Search": "m-the-F"})
    expect(page.locator("tbody tr")).to_have_text([re.compile("From-the-form")])
    enter(page, {"Dimension": "6"})
    expect(page.locator("main")).to_contain_text("No generator matches")


def test_spod_weights_extend_a_polynomial_lattice(page, client):
    base = finished(client, fresh(n=32, dimension=2, kind="polynomial_lattice", modulus=41))["result"]
    page.goto("/#/construct?kind=polynomial_lattice&type=spod&n=32&dimension=3&name=spod-from-the-form")
    enter(page, {"Modulus": "41", "Extend": base["id"], "Decay": "1", "Scale": "1.5"})
    press(page, "Construct")
    expect(page.locator("h1")).to_have_text("spod-from-the-form")
    request = client.get("/v1/generators/spod-from-the-form").json()["request"]
    assert (request["modulus"], request["extend"]) == (41, base["id"])
    assert request["weights"]["gamma"] == [[1.5, 2.25], [0.75, 0.5625], [0.5, 0.25]]


@pytest.mark.parametrize("disturbance", ["edit", "reload"])
def test_a_name_lands_on_the_vector_that_it_was_asked_for(page, client, running, disturbance):
    name, decay = f"before-the-{disturbance}", 3 + len(disturbance)
    page.goto(f"/#/construct?n=64&dimension=3&decay={decay}&name={name}")
    children = [running.computing(), running.computing(quick=True)]
    with ExitStack() as stack:
        for child in children:
            child.suspend()
            stack.callback(child.resume)
        press(page, "Construct")
        expect(page.locator("main")).to_contain_text(f"will be named {name}")
        enter(page, {"Permanent name": "for-the-next", "Decay": "1.5"})
        if disturbance == "reload":
            page.reload()
    eventually(lambda: client.get(f"/v1/generators/{name}").is_success)
    if disturbance == "edit":
        expect(page.locator("h1")).to_have_text(name)
    stored = client.get(f"/v1/generators/{name}").json()
    assert (stored["names"], stored["request"]["weights"]["gamma"]["decay"]) == ([name], decay)
    refused(client.get("/v1/generators/for-the-next"), 404)


def test_import_a_file_that_needs_its_number_of_points(page):
    page.goto("/#/generators")
    file = {"name": "z.txt", "mimeType": "text/plain", "buffer": b"1 1\n2 55\n"}
    page.locator("input[type=file]").set_input_files(file)
    enter(page, {"The file's points": "144"})
    press(page, "Import")
    expect(page.locator("pre")).to_have_text("1, 55")


def test_a_col_file_is_read_from_its_lowest_bit(page):
    matrices = b"1 2 4\n7 3 5\n"
    page.goto("/#/generators")
    file = {"name": "net.COL", "mimeType": "text/plain", "buffer": matrices}
    with page.expect_response(re.compile("/import")) as answer:
        page.locator("input[type=file]").set_input_files(file)
    assert answer.value.url.endswith("?format=col")
    assert answer.value.json()["matrices"] == [[4, 2, 1], [7, 6, 5]]


def test_import_a_file(page):
    page.goto("/#/generators")
    file = {"name": "z.txt", "mimeType": "text/plain", "buffer": b"# lattice\n2\n89\n1\n34\n"}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("pre")).to_have_text("1, 34")
