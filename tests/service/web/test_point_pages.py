"""Points on the web page: their projections and their files."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.support import finished, fresh
from tests.service.web.support import card, enter, leave, press, traces


def imported(client, **fields):
    return client.post("/v1/generators/import", json=fields).raise_for_status().json()["id"]


def all_points(client, generator, **design):
    raw = client.get("/v1/points", params={"generator": generator, "format": "raw", **design}).content
    return np.frombuffer(raw).reshape(design["n"], -1)


def test_large_rules_fill_the_square_and_a_corner_has_all_its_points(page, client):
    polynomial = finished(client, fresh(n=1 << 15, dimension=2, kind="polynomial_lattice"))["result"]["id"]
    prime = imported(client, n=32771, z=[1, 12517])
    for generator, n in [(prime, 32771), (polynomial, 1 << 15)]:
        leave(page)
        page.goto(f"/#/points?generator={generator[:10]}&n={n}&dimension=2")
        expect(page.locator("main")).to_contain_text("picked at random")
        x, (drawn,) = all_points(client, generator, n=n), traces(page)
        assert len(set(zip(drawn["x"], drawn["y"], strict=True)) & set(map(tuple, x))) == 4096
        assert np.histogram2d(drawn["x"], drawn["y"], 4, [[0, 1]] * 2)[0].min() > 128
    press(page, "Show a corner with all its points")
    expect(page.locator("main")).to_contain_text("every one in this corner")
    (drawn,) = traces(page)
    assert set(zip(drawn["x"], drawn["y"], strict=True)) == set(map(tuple, x[(x < 0.25).all(axis=1)]))


@pytest.mark.parametrize("kind", ["lattice", "net"])
def test_a_corner_is_that_of_the_whole_set(page, client, kind):
    """Also where coordinates repeat, mirror one another, or share a factor with n."""
    if kind == "lattice":
        n, z = 3600, [1, 1, 3599, 1091, 12, 450, 0]
        x = np.outer(np.arange(n), z) % n / n
    else:
        n, x = 4096, all_points(client, "sobol", n=4096, dimension=7).copy()
        x[:, 1] = x[:, 0]
    pairs = [(i, j) for i in range(7) for j in range(7) if i != j]
    basis = x[1:2] if kind == "lattice" else x[1 << np.arange(12)]
    leave(page)
    corners = page.evaluate(
        """async ([n, bases]) => {
            const { latticePattern, netPattern } = await import("/static/views/patterns.js");
            const pattern = (rows) => rows.length > 1 ? netPattern(rows) : latticePattern(BigInt(n), rows[0]);
            return JSON.stringify(bases.map((rows) => pattern(rows).corner(64)));
        }""",
        [n, [basis[:, pair].tolist() for pair in pairs]],
    )
    for pair, corner in zip(pairs, json.loads(corners), strict=True):
        inside = set(map(tuple, x[:, pair][(x[:, pair] < corner["width"]).all(axis=1)]))
        assert set(map(tuple, corner["points"])) == inside
        assert len(inside) <= 128


def test_the_points_of_any_large_import_are_offered(page, client):
    polynomial = {"kind": "polynomial_lattice", "n": 1 << 21, "modulus": (1 << 21) + 5, "z": [1, 1234567]}
    rules = [{"n": (1 << 21) + 17, "z": [1, 801001]}, polynomial, {"n": 1 << 22, "z": [1, 1234567]}]
    for rule, n in zip(rules, [(1 << 21) + 17, 1 << 21, 1 << 20], strict=True):
        leave(page)
        # With no such coordinate to draw, the generator's own page costs nothing.
        page.goto(f"/#/generators/{imported(client, **rule)[:10]}?up=0")
        address = page.get_by_role("link", name="Get points").get_attribute("href")
        assert f"&n={n}&" in address
        assert client.head(address.replace("#", "/v1")).is_success
    leave(page)
    page.goto(f"/#/generators/{imported(client, **rules[0])}?up=0")
    page.get_by_role("link", name="Get points").click()
    expect(page.locator("main")).to_contain_text("4,096 of the 2,097,169 points")


def test_the_preview_and_the_command_are_those_of_the_design(page, client):
    page.goto("/#/points?generator=faure&n=49&dimension=7&lower=1&upper=2 3 4 5 6 7 8")
    x = all_points(client, "faure", n=49, dimension=7, seed=1, lower=1, upper="2,3,4,5,6,7,8")
    (drawn,) = traces(page)
    assert [drawn["x"], drawn["y"]] == x.T[:2].tolist()

    press(page, "Copy curl")
    expect(card(page, "File")).to_contain_text("Copied.")
    enter(page, {"Upper bounds": "2"})
    expect(page.locator("pre").or_(page.get_by_text("Copied."))).to_have_count(0)

    enter(page, {"Generator": "sobol", "Points": "64", "Dimension": "30000"})
    expect(page.get_by_role("alert")).to_contain_text("Dimension: 30000 is more than")


def test_a_download_over_the_limit_is_refused_before_it_starts(page):
    asked = []
    page.on(
        "request", lambda sent: "count=" not in sent.url and "/v1/points" in sent.url and asked.append(sent)
    )
    page.goto("/#/points?n=2^20&dimension=65&up=0")
    for format_ in ("csv", "npy"):
        page.get_by_label("Format").select_option(format_)
        press(page, "Download")
        expect(card(page, "File").get_by_role("alert")).to_contain_text("limit of 512 MiB")
    assert not asked
