"""A study's curves as a picture. Importing this loads Matplotlib."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from lowdisc.studies.results import Curve

_AXES = {"n": "points n", "dimension": "dimension", "cells": "cells a side (1/h)"}
_MARKERS = "osD^v<>ph*X"


def plot(curves: Sequence[Curve], title: str, format: str = "svg") -> bytes:
    """One log-log panel for each variable. Surrogates are dashed, and the model's own errors are black."""
    variables = [variable for variable in _AXES if any(curve.variable == variable for curve in curves)]
    labels = list(dict.fromkeys(curve.label for curve in curves))
    # Text stays text, and equal curves give equal bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lowdisc"}):
        figure = Figure((3 + 3.5 * len(variables), 4.6 + 0.2 * len(labels)), layout="constrained")
        figure.suptitle(title, parse_math=False)
        panels = figure.subplots(1, len(variables), sharey=True, squeeze=False)[0]
        for variable, axes in zip(variables, panels, strict=True):
            lines, names = [], []
            for curve in (curve for curve in curves if curve.variable == variable):
                shown = [(x, error) for x, error in zip(curve.x, curve.error, strict=True) if error > 0]
                number = labels.index(curve.label)
                lines += axes.plot(
                    [x for x, _ in shown],
                    [error for _, error in shown],
                    "--" if curve.quantity == "approximation" else "-",
                    color=f"C{number}" if curve.method else "black",
                    marker=_MARKERS[number % len(_MARKERS)],
                    markersize=4,
                )
                names.append(curve.label + ("" if curve.rate is None else f": rate {curve.rate:z.2f}"))
            axes.set_xscale("log", base=2)
            if any(error > 0 for curve in curves for error in curve.error):
                axes.set_yscale("log")
            axes.set_xlabel(_AXES[variable])
            axes.yaxis.set_minor_locator(NullLocator())
            axes.grid(color="0.9")
            legend = axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.5, -0.14), frameon=False)
            for text in legend.get_texts():
                text.set_parse_math(False)
        panels[0].set_ylabel("root mean square error")
        file = io.BytesIO()
        figure.savefig(
            file, format=format, metadata={"Date": None, "Creator": None} if format == "svg" else None
        )
    return file.getvalue()
