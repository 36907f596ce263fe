"""The SVG picture of a study."""

from xml.etree import ElementTree

import numpy as np

from lowdisc.studies.plot import plot
from lowdisc.studies.results import Curve

SVG = "{http://www.w3.org/2000/svg}"


def curve(x, error, label="lattice", variable="n"):
    common = {"method": "lattice", "quantity": "approximation", "seconds": (), "rate": None, "details": ()}
    return Curve(label=label, variable=variable, x=x, error=error, **common)


def test_each_point_lies_at_the_ticks_of_its_values():
    svg = ElementTree.fromstring(plot([curve((16, 64, 128, 256), (1e-1, 1e-2, 0, 1e-5))], "title"))
    ticks = {"".join(text.itertext()): text.attrib for text in svg.iter(f"{SVG}text")}
    points = [pair.split(",") for pair in svg.find(f"{SVG}polyline").get("points").split()]
    expected = [(ticks[f"2{i}"]["x"], float(ticks[f"10−{j}"]["y"]) - 4) for i, j in [(4, 1), (6, 2), (8, 5)]]
    np.testing.assert_allclose(np.array(points, float), np.array(expected, float))


def test_errors_of_zero_a_single_size_and_control_characters_give_a_valid_file():
    svg = ElementTree.fromstring(plot([curve((8,), (0,), "a\x00b"), curve((1,), (0,), "c", "cells")], "\x1b"))
    assert {"a\ufffdb", "c", "points n", "cells a side (1/h)"} <= set(svg.itertext())


def test_the_most_methods_that_a_study_takes_differ_in_colour():
    svg = ElementTree.fromstring(plot([curve((8, 16), (1, 0.5), str(k)) for k in range(16)], "title"))
    assert len({line.get("stroke") for line in svg.iter(f"{SVG}polyline")}) == 16
