"""Generators and their points on the web page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.support import eventually, finished, fresh, refused
from tests.service.web.support import card, enter, held, press, traces, upload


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
    with held(running):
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


def test_a_file_that_lacks_its_number_of_points_is_asked_for_it(page):
    page.goto("/#/generators")
    for content, z in [
        (b"1 1\n2 55\n", "1, 55"),
        (b"1 1\n2 89\n3 11\n4 7\n", "1, 89, 11, 7"),
        (b"1\n5\n7\n", "1, 5, 7"),
    ]:
        upload(page, "two columns.txt", content)
        expect(page.get_by_label("The file's points")).to_be_focused()
        page.keyboard.type("144\n")
        expect(page.locator("pre")).to_have_text(z)
        expect(page.locator("h1")).to_have_text(
            re.compile(r"^two-columns\.txt" + ("$" if z == "1, 55" else r"\.\w+$"))
        )
        page.go_back()


def test_a_col_file_is_read_from_its_lowest_bit(page):
    page.goto("/#/generators")
    with page.expect_response(re.compile("/import")) as answer:
        upload(page, "net.COL", b"1 2 4\n7 3 5\n")
    assert answer.value.url.endswith("?format=col")
    assert answer.value.json()["matrices"] == [[4, 2, 1], [7, 6, 5]]
    expect(page.locator("h1")).to_have_text("net.COL")


def test_a_dropped_file_shows_its_progress_and_can_be_named_and_deleted(page, client):
    waiting = []
    page.route("**/import", lambda route: waiting.append(route))
    page.goto("/#/generators")
    dropped = page.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            data.items.add(new File(["# lattice\\n2\\n89\\n1\\n34\\n"], "fibonacci.txt"));
            return data;
        }"""
    )
    with page.expect_request("**/import"):
        page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    expect(page.locator(".drop")).to_contain_text("fibonacci.txt")
    waiting.pop().continue_()
    expect(page.locator("pre")).to_have_text("1, 34")

    page.get_by_label("New name").fill("../a")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("New name: start with")
    page.get_by_label("New name").fill("golden")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("fibonacci.txt, golden")
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Delete")
    assert client.get("/v1/generators/golden").is_success
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Catalogue")
    refused(client.get("/v1/generators/golden"), 404)


def test_generators_side_by_side(page, client):
    mine = finished(client, fresh(n=256, dimension=4, n_min=16))["result"]["id"]
    page.goto("/#/generators?n=64")  # It is embedded, so it serves these.
    page.get_by_role("link", name=mine[:10]).click()
    page.locator("main").get_by_role("link", name="Compare").click()
    expect(page.get_by_label("Generators")).to_have_value(f"{mine[:10]}, lattice2, sobol")
    press(page, "Compare")
    expect(page.locator("h1")).to_have_text("Generators compared")

    ranked = client.get(f"/v1/rankings/{page.url.rpartition('/')[2]}").json()
    order = [one["generator"][:10] for one in ranked["ranking"]]
    expect(page.locator(".list td:first-child")).to_have_text(order)
    curves = traces(card(page, "Error by dimension"))
    assert [curve["name"] for curve in curves] == order
    assert [curve["y"][-1] for curve in curves] == pytest.approx(
        [one["criterion_value"] for one in ranked["ranking"]]
    )
    pairs = {"n": 256, "dimension": 4, "orders": [2], "weights": ranked["request"]["weights"]}
    for name, criterion in [(mine[:10], "spectral"), ("sobol", "t_value")]:
        found = finished(client, pairs | {"criterion": criterion}, f"/v1/generators/{name}/evaluate")[
            "result"
        ]
        worst = [one["coordinates"] for one in found["worst_projections"][:5]]
        expect(card(page, name).locator("td button")).to_have_text([f"{i} and {j}" for i, j in worst])
    i, j = worst[-1]
    press(card(page, "sobol"), f"{i} and {j}")
    expect(card(page, "sobol").locator(".xtitle, .ytitle")).to_have_text(
        [f"coordinate {i}", f"coordinate {j}"]
    )
    x = np.array(client.get("/v1/points?generator=sobol&n=256&dimension=4").json()["points"])
    (drawn,) = traces(card(page, "sobol"))
    assert [drawn["x"], drawn["y"]] == x.T[[i - 1, j - 1]].tolist()
