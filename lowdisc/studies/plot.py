"""A study's curves as an SVG picture with logarithmic axes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from lowdisc.studies.results import Curve

_AXES = {
    "n": "points n",
    "dimension": "dimension",
    "cells": "cells a side (1/h)",
    "cost": "cost, in solves on level 0",
}
_COLOURS = (
    "#1f6fb4",
    "#e07b1a",
    "#1f9d55",
    "#d1383f",
    "#8064d8",
    "#8c5a3c",
    "#c8459b",
    "#777",
    "#8a9420",
    "#1aa3c4",
    "#003f5c",
    "#f2a6c2",
    "#5a1a6e",
    "#0b5d3b",
    "#d9b310",
    "#7a0c1e",
)
# Paths around the origin: a disc, a square, a diamond, and triangles that point up and down.
_MARKERS = (
    "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "M-3-3h6v6h-6z",
    "M0-4l4 4-4 4-4-4z",
    "M0-4l4 7h-8z",
    "M0 4l4-7h-8z",
)
# In pixels: the panels' margins and height, a row of the legend, and about the width of a letter.
_LEFT, _TOP, _GAP, _HEIGHT, _ROW, _LETTER = 70, 40, 30, 340, 18, 7
_MOST_TICKS = 12
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _Axis:
    """From base^low at the pixel `start` to base^high at `end`."""

    base: int
    low: int
    high: int
    start: float
    end: float

    @staticmethod
    def around(values: Iterable[float], base: int, start: float, end: float) -> "_Axis":
        powers = [round(log(value, base), 9) for value in values] or [0]
        low = floor(min(powers))
        return _Axis(base, low, max(ceil(max(powers)), low + 1), start, end)

    def at_power(self, power: float) -> float:
        return round(self.start + (self.end - self.start) * (power - self.low) / (self.high - self.low), 1)

    def at(self, value: float) -> float:
        return self.at_power(log(value, self.base))

    @property
    def ticks(self) -> range:
        return range(self.low, self.high + 1, ceil((self.high - self.low) / _MOST_TICKS))


def _add(parent: Element, tag: str, text: str = "", **attributes: Any) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(v) for name, v in attributes.items()})
    element.text = _NOT_IN_XML.sub("\ufffd", text)
    return element


def _power_label(svg: Element, base: int, power: int, **place: Any) -> None:
    _add(_add(svg, "text", str(base), **place), "tspan", str(power).replace("-", "−"), dy=-5, font_size=9)


def _draw(svg: Element, curve: Curve, number: int, points: Sequence[tuple[float, float]]) -> None:
    colour = _COLOURS[number % len(_COLOURS)] if curve.method else "black"
    dashes = "6 3" if curve.quantity == "approximation" else "none"
    path = " ".join(f"{x},{y}" for x, y in points)
    _add(svg, "polyline", points=path, fill="none", stroke=colour, stroke_width=1.5, stroke_dasharray=dashes)
    for x, y in points:
        _add(svg, "path", d=_MARKERS[number % len(_MARKERS)], transform=f"translate({x} {y})", fill=colour)


def _legend_text(curve: Curve) -> str:
    return curve.label + ("" if curve.rate is None else f": rate {curve.rate:z.2f}")


def _panel(svg: Element, curves: Sequence[Curve], labels: list[str], across: _Axis, up: _Axis) -> None:
    left, right, bottom = across.start, across.end, up.start
    for power in across.ticks:
        _add(svg, "path", d=f"M{across.at_power(power)} {_TOP}V{bottom}", stroke="#e5e5e5")
        _power_label(svg, 2, power, x=across.at_power(power), y=bottom + 20, text_anchor="middle")
    for power in up.ticks:
        _add(svg, "path", d=f"M{left} {up.at_power(power)}H{right}", stroke="#e5e5e5")
    _add(svg, "rect", x=left, y=_TOP, width=right - left, height=_HEIGHT, fill="none", stroke="black")
    _add(svg, "text", _AXES[curves[0].variable], x=(left + right) / 2, y=bottom + 40, text_anchor="middle")
    for row, curve in enumerate(curves):
        shown = [
            (across.at(x), up.at(error)) for x, error in zip(curve.x, curve.error, strict=True) if error > 0
        ]
        number, y = labels.index(curve.label), bottom + 64 + _ROW * row
        _draw(svg, curve, number, shown)
        _draw(svg, curve, number, [(left + 4, y), (left + 34, y)])
        _add(svg, "text", _legend_text(curve), x=left + 46, y=y + 4)


def plot(curves: Sequence[Curve], title: str) -> bytes:
    """An SVG file with one log-log panel for each variable that the study changes.

    Surrogates are dashed, and the model's own errors are black. Equal curves give equal bytes.

    Args:
        curves: A study's `curves`.
        title: The heading of the picture.
    """
    panels = [own for variable in _AXES if (own := [curve for curve in curves if curve.variable == variable])]
    labels, count = list(dict.fromkeys(curve.label for curve in curves)), max(len(panels), 1)
    longest = max((len(_legend_text(curve)) for curve in curves), default=0)
    step = max(340 + 200 // count, 46 + _LETTER * longest, (_LETTER + 1) * len(title) // count) + _GAP
    width, height = _LEFT + step * count, _TOP + _HEIGHT + 64 + _ROW * max(map(len, panels), default=0)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif", "font-size": "12"}
    _add(svg, "rect", width=width, height=height, fill="white")
    _add(svg, "text", title, x=width / 2, y=24, text_anchor="middle", font_size=14)

    up = _Axis.around(
        (error for curve in curves for error in curve.error if error > 0), 10, _TOP + _HEIGHT, _TOP
    )
    for power in up.ticks:
        _power_label(svg, 10, power, x=_LEFT - 8, y=up.at_power(power) + 4, text_anchor="end")
    turned = f"translate(18 {_TOP + _HEIGHT / 2}) rotate(-90)"
    _add(svg, "text", "root mean square error", transform=turned, text_anchor="middle")
    for number, own in enumerate(panels):
        left = _LEFT + step * number
        across = _Axis.around((x for curve in own for x in curve.x), 2, left, left + step - _GAP)
        _panel(svg, own, labels, across, up)
    return bytes(tostring(svg, encoding="utf-8", xml_declaration=True))
